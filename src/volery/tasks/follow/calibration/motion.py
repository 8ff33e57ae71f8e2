"""The vehicle's lag and the errors of its motion sensors."""

import math
from collections.abc import Mapping

import numpy as np

from volery.support.errors import InputError
from volery.tasks.follow.calibration import velocity as velocity_errors
from volery.tasks.follow.calibration.lag import Response, fitted_lag
from volery.tasks.follow.calibration.result import Calibration
from volery.tasks.follow.calibration.scatter import FEWEST_SAMPLES, SLOWEST_SAMPLING, scatter
from volery.tasks.follow.flight_log import (
    COMMAND,
    OWN,
    TICK,
    TRUE_VELOCITY,
    FlightLog,
    Planar,
    fresh,
    has,
    in_flight,
)
from volery.tasks.follow.logs.units import check_accelerations, check_gyro_noise

_FEWEST_READINGS = 10
"""Different ones. A column with fewer was only filled in."""
_VAGUEST_LAG = 0.25
"""A lag whose standard error is a larger share of it is no result."""
_LEAST_CHANGE = 0.05
"""m/s. Commands that vary less only hold a place, and the velocity is their cause, not their effect."""
_NO_TRUTH = "they need motion capture; give it as a second file"
_FILTERED = "a filter hides errors from sample to sample"
_ONE_DRONE = "this is one drone of a fleet"
_CONSTANT = "its columns hardly ever change, so they hold no measurement"


def fit_motion(calibration: Calibration, whole_log: FlightLog, advice: Mapping[str, str]) -> None:
    if not has(whole_log, "velocity"):
        names = ("lag", "velocity_noise", *velocity_errors.SETTINGS, "acceleration_noise", "yaw_rate_noise")
        calibration.lack(names, f"the log has no velocity; {advice['velocity']}")
        return
    rows = in_flight(whole_log)
    if rows.sum() < FEWEST_SAMPLES:
        grounded = "airborne" in whole_log and (whole_log["airborne"] == 1).sum() < FEWEST_SAMPLES
        raise InputError(
            f"needs {FEWEST_SAMPLES} rows with a velocity, in flight, and has {rows.sum()}"
            + "; did it leave the ground?" * bool(grounded)
        )
    if (step := np.median(np.diff(whole_log["t"][rows]))) > SLOWEST_SAMPLING:
        raise InputError(f"its rows are {step:g} s apart, and should be about {TICK} s; is t in seconds?")
    log = {name: column[rows] for name, column in whole_log.items()}
    check_accelerations(log)
    _fit_velocity(calibration, log, max(1, round(TICK / step)))
    _fit_gyro(calibration, log, advice)
    _fit_accelerometer(calibration, log, advice, _fit_lag(calibration, log, advice))


def _vector(log: FlightLog, names: tuple[str, ...]) -> Planar:
    return log[names[0]] + 1j * log[names[1]] if names[0] in log else np.full(len(log["t"]), np.nan, complex)


def _is_measured(values: np.ndarray) -> bool:
    return fresh(values[np.isfinite(values)]).sum() >= _FEWEST_READINGS


def _fit_velocity(calibration: Calibration, log: FlightLog, stride: int) -> None:
    t, velocity, true = log["t"][::stride], _vector(log, OWN)[::stride], _vector(log, TRUE_VELOCITY)[::stride]
    seconds = np.isfinite(true).sum() * np.median(np.diff(t)) if len(t) > 1 else 0
    if not _is_measured(velocity):
        calibration.lack(("velocity_noise", *velocity_errors.SETTINGS), _CONSTANT)
    elif seconds >= velocity_errors.SHORTEST:
        velocity_errors.fit_velocity(calibration, t, velocity, true, "differenced" in log)
    else:
        calibration.add_least("velocity_noise", scatter(log["t"], log[OWN[0]], log[OWN[1]]), "m/s", _FILTERED)
        short = f"they need {velocity_errors.SHORTEST:g} s of flight with motion capture, and have {seconds:.0f} s"
        calibration.lack(velocity_errors.SETTINGS, short if seconds else _NO_TRUTH)


def _fit_gyro(calibration: Calibration, log: FlightLog, advice: Mapping[str, str]) -> None:
    if not has(log, "yaw_rate"):
        calibration.lack(("yaw_rate_noise",), f"the log has no gyro; {advice['yaw_rate']}")
    elif not _is_measured(log["own_yaw_rate"]):
        calibration.lack(("yaw_rate_noise",), _CONSTANT)
    else:
        check_gyro_noise(noise := scatter(log["t"], log["own_yaw_rate"]))
        calibration.add("yaw_rate_noise", noise, "rad/s")
    if "turn" in log and has(log, "yaw_rate"):
        # The gyro's sum should change as the true heading does, which is the log's less the turn between the frames.
        steps = np.diff(log["t"])
        surplus = log["own_yaw_rate"][1:] * steps - np.diff(log["heading"] - log["turn"])
        joined = np.isfinite(surplus) & (steps <= SLOWEST_SAMPLING)
        calibration.add_least(
            "yaw_rate_bias", abs(surplus[joined].sum() / steps[joined].sum()), "rad/s", _ONE_DRONE
        )


def _fit_lag(calibration: Calibration, log: FlightLog, advice: Mapping[str, str]) -> Planar | None:
    """Returns the acceleration that the commands do not explain, if they explain any."""
    if not has(log, "command"):
        calibration.lack(("lag",), f"the log has no commands; {advice['command']}")
        return None
    scale, command = calibration.value("velocity_scale"), _vector(log, COMMAND)
    response = Response(log["t"], command, _vector(log, OWN), scale * _vector(log, OWN[2:]), log["heading"])
    lag, error, unexplained = fitted_lag(response)
    if np.nanstd(command) < _LEAST_CHANGE or not error < _VAGUEST_LAG * (lag + TICK):
        calibration.lack(("lag",), "the commands change too little, or the velocity does not follow them")
        return None
    # An estimate that reads too high reaches its command sooner, by that factor.
    lag = max((lag + TICK) * scale - TICK, 0.0)
    calibration.add("lag", lag, f"s, with a standard error of {error:.2g}")
    return unexplained / scale


def _fit_accelerometer(
    calibration: Calibration, log: FlightLog, advice: Mapping[str, str], unexplained: Planar | None
) -> None:
    t, names = log["t"], ("acceleration_noise", "acceleration_bias")
    acceleration = _vector(log, OWN[2:] if has(log, "acceleration") else ("body_ax", "body_ay"))
    lacking = f"the log has no level acceleration; {advice['acceleration']}"
    if not _is_measured(acceleration):
        calibration.lack(names, _CONSTANT if has(log, "acceleration") else lacking)
        return
    noise = scatter(t, acceleration.real, acceleration.imag)
    if unexplained is not None and np.isfinite(unexplained).sum() >= FEWEST_SAMPLES:
        # Restless commands make the true acceleration look like noise, until the model takes it out.
        noise = min(noise, scatter(t, unexplained.real, unexplained.imag))
    calibration.add_least("acceleration_noise", noise, "m/s2", _FILTERED)
    velocity, to_world, steps = _vector(log, OWN), np.exp(1j * log["heading"]), np.diff(t)
    surplus = acceleration[1:] * steps - np.diff(velocity * to_world) / to_world[1:]
    joined = np.isfinite(surplus) & (steps <= SLOWEST_SAMPLING)
    if has(log, "acceleration") and _is_measured(velocity) and joined.any():
        bias = abs(surplus[joined].sum() / steps[joined].sum()) / math.sqrt(2)
        calibration.add_least("acceleration_bias", bias, "m/s2", _ONE_DRONE)
    else:
        calibration.lack(names[1:], _CONSTANT if has(log, "acceleration") else lacking)
