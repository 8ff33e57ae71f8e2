"""Long curves cut down to what can be seen."""

import numpy as np

from volery.tasks.charts import Values

_STRETCHES = 750
_SMOOTH_POINTS = 200


def downsampled(x: Values, y: Values) -> tuple[Values, Values]:
    """The ends, and the lowest and highest point of each short stretch. A gap stays a gap."""
    length = -(-len(y) // _STRETCHES)
    if length <= 2:
        return x, y
    rows = np.pad(y, (0, -len(y) % length), "edge").reshape(-1, length)
    starts = np.arange(len(rows)) * length
    kept = np.concatenate([[0, len(y) - 1], starts + rows.argmin(axis=1), starts + rows.argmax(axis=1)])
    kept = np.unique(np.minimum(kept, len(y) - 1))
    return x[kept], y[kept]


def envelope(x: Values, low: Values, high: Values) -> tuple[Values, Values, Values]:
    """A band that holds this one."""
    starts = np.arange(0, len(x), -(-len(x) // _STRETCHES))
    return x[starts], np.minimum.reduceat(low, starts), np.maximum.reduceat(high, starts)


def smoothing_window(generations: int) -> int:
    """Each generation meets new scenarios, so a long history drawn in full is a blot of noise."""
    return -(-generations // _SMOOTH_POINTS)


def smoothed(values: Values, window: int) -> Values:
    """The first value, then the mean of each `window` values, along the last axis."""
    count = values.shape[-1]
    starts = np.append(0, np.arange(1, count, window))
    return np.add.reduceat(values, starts, axis=-1) / np.diff(starts, append=count)


def smoothing_note(window: int) -> str:
    return f" Each point is the mean of {window:,} generations." if window > 1 else ""
