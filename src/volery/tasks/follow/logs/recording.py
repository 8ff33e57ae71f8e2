"""What every reader of a log returns: signals on one clock, each at its own rate."""

import io
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from volery.support.errors import InputError, missing_extra
from volery.support.limits import MAX_EPISODE_SECONDS
from volery.tasks.follow.flight_log import Floats, Planar

_ABSURD = 1e9
"""No reading is this large in any unit, but damage can make it so."""
_FEWEST_SAMPLES = 2
_NEIGHBOURS = 2


class Series(NamedTuple):
    t: Floats
    """s, rising."""
    values: Floats
    """(times, components), all finite."""

    @property
    def interval(self) -> float:
        return float(np.median(np.diff(self.t)))


def series(t: ArrayLike, *components: ArrayLike) -> Series | None:
    """Without the samples that are missing, absurd or out of order. None if hardly any are left."""
    times, values = np.asarray(t, float), np.column_stack(components).astype(float)
    sound = np.isfinite(times) & (np.abs(values) < _ABSURD).all(axis=1)
    if sound.sum() < _FEWEST_SAMPLES:
        return None
    times, values = times[sound], values[sound]
    # A rising time is the median of its neighbours. One wild time would otherwise hide all that follow it.
    around = sliding_window_view(np.pad(times, _NEIGHBOURS, "edge"), 2 * _NEIGHBOURS + 1)
    sound = (np.abs(times - np.median(around, axis=1)) < 1) & (
        np.abs(times - np.median(times)) < MAX_EPISODE_SECONDS
    )
    times, values = times[sound], values[sound]
    if (np.diff(times) < -1).any():
        raise InputError("its clock runs backwards, as after a restart; give one flight at a time")
    rising = times > np.maximum.accumulate(np.append(-np.inf, times))[:-1]
    return Series(times[rising], values[rising]) if rising.sum() >= _FEWEST_SAMPLES else None


@dataclass
class Recording:
    """In SI units. The world's z points up, and the body's frame is forward-left-up.

    | signal | components | frame |
    |---|---|---|
    | `position` | x, y | world |
    | `height` | above the ground | |
    | `airborne` | 0 or 1 | |
    | `velocity`, `acceleration`, `command` | x, y | world |
    | `body_velocity`, `force` (what an accelerometer reads) | x, y, z | body |
    | `level_command` | x, y | level |
    | `attitude` | a quaternion: x, y, z, w | body to world |
    | `heading` | one | world |
    | `other_velocity` | the leader's x, y | world |
    | any column of a `FlightLog` | one | as there |

    Commands are samples of a signal that runs straight from one to the next.
    """

    advice: Mapping[str, str]
    """What to record in this kind of log, for each of a flight log's `NEEDS`."""
    signals: dict[str, Series] = field(default_factory=dict)
    tracks: dict[str, Series] = field(default_factory=dict)
    """True positions by the body's name, where the log itself has them."""

    def add(self, name: str, t: ArrayLike, *components: ArrayLike) -> None:
        """The first source of a signal is kept, so add the best one first."""
        if name not in self.signals and (found := series(t, *components)):
            self.signals[name] = found

    def add_track(self, name: str, t: ArrayLike, *position: ArrayLike) -> None:
        if found := series(t, *position):
            self.tracks[name] = found


def between(times: Floats, values: Planar, t: Floats, longest_gap: float) -> Planar:
    """Interpolated, and NaN in a longer gap and past the ends."""
    gaps = np.diff(times)[np.searchsorted(times, t).clip(1, len(times) - 1) - 1]
    return np.where(gaps <= longest_gap, np.interp(t, times, values, np.nan, np.nan), np.nan)


def held(times: Floats, values: Floats, t: Floats) -> Floats:
    """The latest value at each of `t`, and NaN before the first."""
    latest = np.searchsorted(times, t, "right") - 1
    return np.where(latest >= 0, values[latest], np.nan)


def from_down(x: Any, y: Any, z: Any) -> tuple[Any, Any, Any]:
    """From forward-right-down to forward-left-up, or from north-east-down to north-west-up."""
    return x, -y, -z


def quaternion(roll: Floats, pitch: Floats, yaw: Floats) -> tuple[Floats, ...]:
    """x, y, z and w of a turn about z, then the new y, then the new x. The angles are in degrees."""
    half = np.radians([roll, pitch, yaw]) / 2
    (cr, cp, cy), (sr, sp, sy) = np.cos(half), np.sin(half)
    return (
        sr * cp * cy - cr * sp * sy,
        cr * sp * cy + sr * cp * sy,
        cr * cp * sy - sr * sp * cy,
        cr * cp * cy + sr * sp * sy,
    )


def rotated(attitudes: Floats, vectors: Floats) -> Floats:
    """From the body's frame to the world's. Both are (times, components)."""
    twice = 2 * np.cross(attitudes[:, :3], vectors)
    return vectors + attitudes[:, 3:] * twice + np.cross(attitudes[:, :3], twice)


@contextmanager
def makers_reader(kind: str, module: str) -> Iterator[None]:
    """For the calls to another project's reader, which may print, and may raise anything on a damaged file."""
    if find_spec(module) is None:
        raise missing_extra(f"reading {kind}", "logs")
    try:
        with redirect_stdout(io.StringIO()):
            yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"cannot be read as {kind}; is it damaged? {module} says: {error!r:.200}") from None
