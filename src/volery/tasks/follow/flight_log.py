"""A recorded flight of one drone, and what it heard of its leader, as columns in its level frame."""

import numpy as np
from numpy.typing import NDArray

from volery.support.errors import InputError

Floats = NDArray[np.float64]
Planar = NDArray[np.complex128]
"""Level vectors as x + iy, so that a turn is a product."""
FlightLog = dict[str, Floats]
"""`t` and any of `COLUMNS`, with NaN where a value is missing. Reading adds `heading`, and perhaps:

- `height`, and `airborne`, which is 0 or 1
- `body_ax` and `body_ay`: what the accelerometer read, where the tilt is unknown
- `turn`: the angle from the motion capture's frame to that of `heading`
- `differenced`: present if the velocity is the change of position, by the log's own clock
- `relayed`: present if the leader's motion did not come by Volery's radio, so that its gaps say nothing of that
"""

TICK = 0.05
"""The default `dt` and `radio_tick`, s."""
MOTION = ("vx", "vy", "ax", "ay", "yaw_rate")
OWN = tuple(f"own_{name}" for name in MOTION)
LEADER = tuple(f"leader_{name}" for name in MOTION)
TRUTH = ("true_x", "true_y", "true_heading")
TRUE_VELOCITY = ("true_vx", "true_vy")
COMMAND = ("command_vx", "command_vy")
COLUMNS = (*OWN, "range", *LEADER, *TRUTH, *TRUE_VELOCITY, *COMMAND, "height_difference")

NEEDS = {
    "velocity": OWN[:2],
    "acceleration": OWN[2:4],
    "yaw_rate": OWN[4:],
    "command": COMMAND,
    "range": ("range",),
    "leader": LEADER,
}
ADVICE = {need: f"add the column{'s' * (len(names) > 1)} {', '.join(names)}" for need, names in NEEDS.items()}

_GLITCH = 100.0
"""In SI units, a velocity, acceleration or yaw rate so large counts as missing."""
_MOVING = 0.1
"""m/s, over a second."""


def has(log: FlightLog, need: str) -> bool:
    return all(name in log and np.isfinite(log[name]).any() for name in NEEDS[need])


def completed(log: FlightLog) -> FlightLog:
    """With a heading, and with each range horizontal and counted once."""
    for pair in (OWN[:2], OWN[2:4], TRUTH[:2], TRUE_VELOCITY, COMMAND):
        if (pair[0] in log) != (pair[1] in log):
            raise InputError(f"should have both of the columns {' and '.join(pair)}, or neither")
    t = log["t"]
    if "heading" not in log:
        rates = log.get("own_yaw_rate", np.zeros(len(t)))
        known = np.abs(rates) < _GLITCH
        turned = np.interp(t, t[known], rates[known]) * np.diff(t, prepend=t[0]) if known.any() else 0 * t
        log["heading"] = np.cumsum(turned)
    if "range" in log:
        heard = np.flatnonzero(log["range"] > 0)
        log["range"][heard[~fresh(log["range"][heard])]] = np.nan
    if {"range", "height_difference"} <= log.keys() and (
        known := np.isfinite(log["height_difference"])
    ).any():
        height = np.interp(t, t[known], log["height_difference"][known])
        # Noise can make a slant range shorter than the height; that, like a range of zero, is no range.
        log["range"] = np.sqrt(np.where(log["range"] > np.abs(height), log["range"] ** 2 - height**2, np.nan))
    return log


def in_flight(log: FlightLog) -> NDArray[np.bool_]:
    """The rows with a sound velocity, from the first motion to the last. At rest, every sensor looks better."""
    rows = (np.abs([log[name] for name in OWN if name in log]) >= _GLITCH).sum(axis=0) == 0
    rows &= np.isfinite(log[OWN[0]] + log[OWN[1]]) & (log.get("airborne", 1) == 1)
    second = round(min(1 / np.median(np.diff(log["t"])), len(rows)))
    speeds = np.abs(means(np.where(rows, log[OWN[0]] + 1j * log[OWN[1]], 0), max(second, 1)))
    if len(moving := np.flatnonzero(speeds > _MOVING)) >= 10 * second > 0:
        rows[: moving[0]] = rows[moving[-1] + 1 :] = False
    return rows


def means(values: Planar, width: int) -> Planar:
    """Of so many rows round each. NaN near a missing row, and near the ends."""
    if len(values) < width:
        return np.full(len(values), np.nan, complex)
    inner = np.convolve(values, np.full(width, 1 / width), "valid")
    return np.pad(inner, (width // 2, (width - 1) // 2), constant_values=np.nan)


def fresh(*axes: Floats) -> NDArray[np.bool_]:
    """Which rows are new readings: a logger that runs faster than a sensor repeats its last one."""
    changed = np.ones(len(axes[0]), bool)
    changed[1:] = (np.diff(axes) != 0).any(axis=0)
    return changed
