"""The errors of a drone's velocity estimate: its scale, its wobble, its drift and its noise."""

import math

import numpy as np

from volery.support.errors import InputError
from volery.tasks.follow.calibration.result import Calibration
from volery.tasks.follow.calibration.wander import Wander, error_of_means, fitted_wander
from volery.tasks.follow.flight_log import TICK, Floats, Planar, means

PARTS = (("velocity_wobble", "wobble_time"), ("velocity_drift", "drift_time"))
SETTINGS = ("velocity_scale", "velocity_scale_spread", *PARTS[0], *PARTS[1])
SHORTEST = 20.0
"""Seconds of flight with the truth beside it."""
_DRIFT_TIMES = 4
"""A flight shorter than this many times the usual `drift_time` cannot show that the drift is small."""
_SCALES = (0.15, 3.0)
_VAGUEST_SCALE = 0.15
_COVERED = (1, 5)
"""Seconds over which the wobble, and then the drift, must make the mean error as large as the log's."""


def fit_velocity(
    calibration: Calibration, t: Floats, velocity: Planar, true: Planar, differenced: bool
) -> None:
    """Both are in the level frame, on rows about a tick or more apart, and NaN where they are missing."""
    interval = float(np.median(np.diff(t)))
    second = max(1, round(1 / interval))
    # Changes over two seconds hold most of a flight's motion, and little of its drift.
    apart = 2 * second
    _fit_scale(calibration, *(x[apart:] - x[:-apart] for x in (means(velocity, second), means(true, second))))
    errors = velocity - calibration.value("velocity_scale") * true
    known = np.isfinite(errors)
    table = errors[known, None].view(float)
    usual = [Wander(*(calibration.usual[name] for name in names)) for names in PARTS]
    noise, parts = fitted_wander(t[known], table, usual)
    if differenced:
        # The jumps of a position look like white noise, which moves no simulated drone. The real one acts on them.
        noise = min(noise, calibration.usual["velocity_noise"])

    # A real error is not quite the model. A swarm feels its sum over seconds, so the model must cover that.
    seen = {}
    for n, seconds in enumerate(_COVERED):
        if np.isfinite(smooth := means(errors, rows := seconds * second)).any():
            seen[seconds] = math.sqrt(np.nanmean(np.abs(smooth) ** 2) / 2)
            # One standard error is added: the log holds only so many independent means.
            likely = seen[seconds] ** 2 * (1 + math.sqrt(rows / known.sum()))
            lacking = max(likely - error_of_means(noise, parts, interval, rows) ** 2, 0)
            growth = math.sqrt(1 + lacking / error_of_means(0, [parts[n]], interval, rows) ** 2)
            parts[n] = parts[n]._replace(size=parts[n].size * growth)
    wobble, drift = parts

    calibration.add("velocity_noise", noise, "m/s")
    shown = f"; the log's 1 s means err by {seen[1]:.2g}" if 1 in seen else ""
    calibration.add("velocity_wobble", wobble.size, f"m/s{shown}")
    calibration.add("wobble_time", wobble.time, "s")
    if known.sum() * interval < _DRIFT_TIMES * usual[1].time and drift.size <= usual[1].size:
        calibration.lack(PARTS[1], f"the flight is too short; fly for {3 * _DRIFT_TIMES * usual[1].time:g} s")
    else:
        calibration.add("velocity_drift", drift.size, "m/s, the most that the log allows")
        calibration.add("drift_time", drift.time, "s")
    steps = np.diff(t[known], prepend=t[known][0])
    times = np.cumsum(np.where(steps < 2 * max(interval, TICK), steps, interval))
    calibration.errors = {
        "t": times.round(4),
        "error_vx": table[:, 0].round(4),
        "error_vy": table[:, 1].round(4),
    }


def _fit_scale(calibration: Calibration, velocity: Planar, true: Planar) -> None:
    """An error shows in the estimate of a drone that is carried, and in the true velocity of one that acts on it.

    So the scale lies between the slopes of the two regressions.
    """
    both = np.isfinite(velocity + true)
    velocity, true = velocity[both], true[both]
    shared, own, real = (
        np.vdot(a, b).real for a, b in ((true, velocity), (velocity, velocity), (true, true))
    )
    if real and not _SCALES[0] < (ratio := math.sqrt(own / real)) < _SCALES[1]:
        raise InputError(
            f"its velocity is {ratio:.2g} times the true one; motion capture should be in m or mm"
        )
    doubt = (own / shared - shared / real) / 2 if shared > 0 else math.inf
    if doubt > _VAGUEST_SCALE:
        calibration.lack(
            SETTINGS[:2], "the drone hardly moves; fly at 0.3 m/s or more, in changing directions"
        )
        return
    calibration.add(
        "velocity_scale", math.sqrt(own / real), f"of this drone over this floor, within {doubt:.1g}"
    )
    spread = math.hypot(calibration.usual["velocity_scale_spread"], doubt)
    calibration.add("velocity_scale_spread", spread, "the usual one between drones, and that doubt")
