"""Fits the task's settings to a recorded flight: the vehicle's lag, the sensors' noise and the radio's faults."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.ndimage import median_filter

from volery.support.errors import InputError
from volery.tasks.follow.flight_log import COMMAND, LEADER, OWN, TRUTH, FlightLog, fresh
from volery.tasks.follow.lag_fit import Response, fitted_lag
from volery.tasks.follow.log_units import check_accelerations, check_gyro_noise, check_sizes

Floats = NDArray[np.float64]

_TICK = 0.05
"""The default `radio_tick`, s."""
_FEWEST_SAMPLES = 50
_FEWEST_READINGS = 10
"""Different ones. A column with fewer was only filled in."""
_SLOWEST_SAMPLING = 0.5
"""Samples further apart than this, in s, differ by the motion as much as by the noise."""
_VAGUEST_LAG = 0.25
"""A lag whose standard error is a larger share of it is no result."""
_OUTLIER = 3.5
"""Standard deviations."""
_MAD_OF_NORMAL = 0.6745
_GLITCH = 100.0
"""In SI units, a velocity, acceleration or yaw rate so large counts as missing."""
_OUTAGE = 1.0
"""A silence of this many seconds is an outage, and a shorter one a gap."""


class Fitted(NamedTuple):
    value: float
    note: str
    """The unit, and what the value rests on."""


@dataclass(frozen=True)
class Calibration:
    fitted: dict[str, Fitted] = field(default_factory=dict)
    missing: dict[str, str] = field(default_factory=dict)
    """Why the log cannot give each of the other settings."""

    @property
    def settings(self) -> dict[str, float]:
        """As the `settings` argument of `evolve` and `evaluate` takes them."""
        return {f"task.{name}": fitted.value for name, fitted in self.fitted.items()}

    def to_toml(self) -> str:
        """An experiment file."""
        lines = [f"{name} = {value!r}  # {note}" for name, (value, note) in self.fitted.items()]
        lines += [f"# {name} is not fitted: {why}" for name, why in self.missing.items()]
        return "\n".join(['extends = "follow"', "", "[task]", *lines])

    def add(self, name: str, value: float, note: str) -> None:
        self.fitted[name] = Fitted(value if isinstance(value, int) else round(float(f"{value:.3g}"), 6), note)


def calibrated(log: FlightLog) -> Calibration:
    check_sizes(log)
    whole: NDArray[np.bool_] = np.abs([log[name] for name in OWN]).max(axis=0) < _GLITCH
    if whole.sum() < _FEWEST_SAMPLES:
        raise InputError(
            f"needs {_FEWEST_SAMPLES} rows with all the own_ columns filled, and has {whole.sum()}"
        )
    if (step := np.median(np.diff(log["t"][whole]))) > _SLOWEST_SAMPLING:
        raise InputError(f"its rows are {step:g} s apart, and should be about {_TICK} s; is t in seconds?")
    check_accelerations(log, whole)
    calibration = Calibration()
    _fit_motion(calibration, log, whole)
    _fit_ranges(calibration, log)
    _fit_gaps(calibration, log)
    return calibration


def _fit_motion(calibration: Calibration, log: FlightLog, whole: NDArray[np.bool_]) -> None:
    t = log["t"][whole]
    vx, vy, ax, ay, yaw_rate = (log[name][whole] for name in OWN)
    velocity, acceleration = vx + 1j * vy, ax + 1j * ay
    acceleration_noise, yaw_rate_noise = _scatter(t, ax, ay), _scatter(t, yaw_rate)
    check_gyro_noise(yaw_rate_noise)

    if COMMAND[0] in log:
        command = (log[COMMAND[0]] + 1j * log[COMMAND[1]])[whole]
        lag, error, rest = fitted_lag(Response(t, command, velocity, acceleration, yaw_rate))
        if error < _VAGUEST_LAG * (lag + _TICK):
            calibration.add("lag", lag, f"s, with a standard error of {error:.2g}")
            # Restless commands make the true acceleration look like noise, until the model takes it out.
            acceleration_noise = min(acceleration_noise, _scatter(t, rest.real, rest.imag))
        else:
            calibration.missing["lag"] = (
                "the commands change too little, or the velocity does not follow them"
            )
    else:
        calibration.missing["lag"] = f"the log has no {' and '.join(COMMAND)}"

    for name, noise, unit, axes in (
        ("velocity_noise", _scatter(t, vx, vy), "m/s", (vx, vy)),
        ("acceleration_noise", acceleration_noise, "m/s2", (ax, ay)),
        ("yaw_rate_noise", yaw_rate_noise, "rad/s", (yaw_rate,)),
    ):
        if fresh(*axes).sum() < _FEWEST_READINGS:
            calibration.missing[name] = "its columns hardly ever change, so they hold no measurement"
        else:
            calibration.add(name, noise, unit)
    if calibration.missing.keys() & {"velocity_noise", "acceleration_noise"}:
        calibration.missing["acceleration_bias"] = "it needs a measured velocity and acceleration"
        return
    steps = np.diff(t)
    unexplained = (acceleration - 1j * yaw_rate * velocity)[1:] * steps - np.diff(velocity)
    joined = steps <= _SLOWEST_SAMPLING
    bias = abs(unexplained[joined].sum() / steps[joined].sum()) / math.sqrt(2)
    calibration.add("acceleration_bias", bias, "m/s2, from this one drone: keep the largest of your fleet")


def _fit_ranges(calibration: Calibration, log: FlightLog) -> None:
    ranges = log.get("range", np.full_like(log["t"], np.nan))
    usable = np.flatnonzero(ranges > 0)
    if len(usable) < _FEWEST_SAMPLES:
        calibration.missing["range_noise"] = (
            f"the log has {len(usable)} ranges, and {_FEWEST_SAMPLES} are needed"
        )
        return
    t, ranges = log["t"][usable], ranges[usable]
    spacing = float(np.median(np.diff(t)))
    errors = (
        ranges - np.hypot(*(log[name][usable] for name in TRUTH[:2])) if TRUTH[0] in log else np.array([])
    )
    if len(errors := errors[np.isfinite(errors)]) >= _FEWEST_SAMPLES:
        bias = float(np.median(errors))
        noise = _deviation(errors - bias)
        too_long = errors - bias > _OUTLIER * noise
        calibration.add("range_bias", abs(bias), "m, from this one link: keep the largest of your fleet")
    elif spacing <= _SLOWEST_SAMPLING:
        too_long = ranges - median_filter(ranges, 9, mode="mirror") > _OUTLIER * _scatter(t, ranges, order=2)
        noise = _scatter(t[~too_long], ranges[~too_long], order=2)
    else:
        noise = math.nan
        calibration.missing["range_noise"] = (
            f"ranges {spacing:.2g} s apart need true_x and true_y beside them"
        )
    if noise >= 0:
        calibration.add("range_noise", noise, "m")
        calibration.add("outlier_rate", too_long.mean(), f"{too_long.sum()} of {len(too_long)} ranges")
    calibration.add("range_every", max(1, round(spacing / _TICK)), "ticks between ranges")


def _fit_gaps(calibration: Calibration, log: FlightLog) -> None:
    heard = log["t"][np.isfinite(log[LEADER[0]])] if LEADER[0] in log else np.array([])
    if len(heard) < _FEWEST_SAMPLES:
        calibration.missing["gap_rate"] = "the log has too few of the leader's messages"
        return
    # A stretch that the logger itself skipped says nothing about the radio.
    steps = np.diff(log["t"])
    clock = np.concatenate([[0], np.cumsum(np.minimum(steps, 1.5 * np.median(steps)))])
    waits = np.diff(clock[np.isfinite(log[LEADER[0]])])
    skipped_rows = np.diff(np.flatnonzero(np.isfinite(log[LEADER[0]]))) > 1
    ticks = np.round(waits[skipped_rows] / _TICK) - max(1, round(np.median(steps) / _TICK))
    gaps, outages = ticks[(ticks >= 1) & (ticks < _OUTAGE / _TICK)], ticks[ticks >= _OUTAGE / _TICK]
    chances = waits.sum() / _TICK - gaps.sum() - outages.sum() + len(gaps)
    calibration.add(
        "gap_rate", min(1, len(gaps) / chances), f"for each tick; {len(gaps)} gaps in the messages"
    )
    if len(gaps):
        calibration.add("longest_gap", round(2 * gaps.mean() - 1), "ticks, for the same mean length")
    if len(outages):
        calibration.add("outage", outages.max() * _TICK, "s, the longest silence")


def _scatter(t: Floats, *axes: Floats, order: int = 6) -> float:
    """The noise on a smooth signal, from divided differences, which allow uneven times.

    A higher order lets less of a brisk motion through, and spreads each outlier over more samples.
    """
    new = fresh(*axes)
    if new.sum() <= order:
        return 0.0
    times = sliding_window_view(t[new], order + 1).T
    weights = np.array([1 / np.delete(time - times, n, axis=0).prod(axis=0) for n, time in enumerate(times)])
    weights /= np.linalg.norm(weights, axis=0)
    return _deviation(
        np.hstack([(weights * sliding_window_view(x[new], order + 1).T).sum(axis=0) for x in axes])
    )


def _deviation(errors: Floats) -> float:
    """The standard deviation about zero, without the outliers."""
    errors = np.abs(errors[np.isfinite(errors)])
    if not len(errors):
        return 0.0
    return math.sqrt(np.mean(errors[errors <= _OUTLIER * np.median(errors) / _MAD_OF_NORMAL] ** 2))
