"""A recorded flight of one follower and its leader."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from volery.support.errors import InputError
from volery.support.tables import read_series

MOTION = ("vx", "vy", "ax", "ay", "yaw_rate")
OWN = tuple(f"own_{name}" for name in MOTION)
LEADER = tuple(f"leader_{name}" for name in MOTION)
TRUTH = ("true_x", "true_y", "true_heading")
COMMAND = ("command_vx", "command_vy")

FlightLog = dict[str, NDArray[np.float64]]


def read_flight_log(path: Path, *, needs_leader: bool = True) -> FlightLog:
    """The log's columns, with NaN for an empty cell. `range` comes back horizontal, and each reading once."""
    columns = (*OWN, "range", *LEADER, *TRUTH, *COMMAND, "height_difference")
    required = (*OWN, "range", *LEADER) if needs_leader else OWN
    log = read_series(path, required, columns, may_be_empty=columns)
    for pair in (TRUTH[:2], COMMAND):
        if (pair[0] in log) != (pair[1] in log):
            raise InputError(f"{path}: should have both of the columns {' and '.join(pair)}, or neither")
    if "range" in log:
        heard = np.flatnonzero(log["range"] > 0)
        log["range"][heard[~fresh(log["range"][heard])]] = np.nan
    if {"range", "height_difference"} <= log.keys() and (
        known := np.isfinite(log["height_difference"])
    ).any():
        height = np.interp(log["t"], log["t"][known], log["height_difference"][known])
        # Noise can make a slant range shorter than the height; that, like a range of zero, is no range.
        log["range"] = np.sqrt(np.where(log["range"] > np.abs(height), log["range"] ** 2 - height**2, np.nan))
    return log


def fresh(*axes: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Which rows are new readings: a logger that runs faster than a sensor repeats its last one."""
    changed = np.ones(len(axes[0]), bool)
    changed[1:] = (np.diff(axes) != 0).any(axis=0)
    return changed
