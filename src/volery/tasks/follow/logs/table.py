"""Brings a recording's signals to the rows and the level frame of a flight log."""

import numpy as np

from volery.support.errors import InputError
from volery.tasks.follow.flight_log import (
    COLUMNS,
    COMMAND,
    LEADER,
    OWN,
    TICK,
    FlightLog,
    Floats,
    Planar,
    fresh,
)
from volery.tasks.follow.logs.recording import Recording, Series, between, held, rotated

_GAP = 3.0
"""A signal is missing between samples that are this many of its usual intervals apart."""
_SLOWEST_COMMANDS = 0.3
"""s. Between commands further apart, the one in force is unknown."""
_VELOCITIES = ("own_vx", "velocity", "body_velocity", "position")
"""The sources of the drone's own velocity, best first."""
_IN_THE_WORLD = {"velocity", "position", "acceleration", "command"}
_ON_THE_DRONE = {"level_command", *COMMAND, *OWN[2:4]}
_OFF_THE_GROUND = 0.15
"""m."""


def tabulated(recording: Recording) -> FlightLog:
    """Rows about a tick apart. Readings are picked, never averaged: a controller gets them with all their noise."""
    signals = _in_one_frame(recording.signals)
    base = next((signals[name] for name in (*_VELOCITIES, "range") if name in signals), None)
    if base is None:
        raise InputError(f"has no velocity; {recording.advice['velocity']}")
    t = base.t[:: max(1, round(min(TICK / base.interval, len(base.t) / 2)))]
    if differenced := signals.keys() & _VELOCITIES == {"position"}:
        steps = np.diff(t)
        velocity = np.diff(_planar(_nearest(base, t))) / np.where(
            steps < _GAP * np.median(steps), steps, np.nan
        )
        t = t[1:] - steps / 2
        signals = signals | {"velocity": Series(t, np.column_stack([velocity.real, velocity.imag]))}
    if len(t) < 2:
        raise InputError("is too short to hold a flight")

    log = {"t": t} | {name: _nearest(signals[name], t)[:, 0] for name in COLUMNS if name in signals}
    if differenced:
        log["differenced"] = np.ones(len(t))
    if "range" in signals:
        log["range"] = _once_each(signals["range"], t)
    log["heading"] = _heading(signals, t)
    for names, vector in _level_vectors(signals, t, np.exp(-1j * log["heading"])).items():
        if names[0] not in log:
            log |= {names[0]: vector.real, names[1]: vector.imag}
    if "other_velocity" in signals:
        log = _leader(signals["other_velocity"], t) | log
    if signals.keys() & {"other_velocity", "relayed"}:
        log["relayed"] = np.ones(len(t))
    if "height" in signals:
        log["height"] = np.interp(t, signals["height"].t, signals["height"].values[:, 0])
    if "airborne" in signals:
        log["airborne"] = held(signals["airborne"].t, signals["airborne"].values[:, 0], t)
    elif "height" in log and log["height"].any():
        log["airborne"] = (np.abs(log["height"]) > _OFF_THE_GROUND).astype(float)
    return log


def guesses_heading(signals: dict[str, Series]) -> bool:
    """Whether the velocity is in the world's frame, with nothing to say how the drone faced."""
    velocity = next((name for name in _VELOCITIES if name in signals), None)
    return velocity in _IN_THE_WORLD and not signals.keys() & {"attitude", "heading"}


def _in_one_frame(signals: dict[str, Series]) -> dict[str, Series]:
    """Without a heading, vectors in another frame than the velocity's are turned from it by an unknown angle."""
    if signals.keys() & {"attitude", "heading"}:
        return signals
    unusable = _ON_THE_DRONE if guesses_heading(signals) else _IN_THE_WORLD
    return {name: signal for name, signal in signals.items() if name not in unusable}


def _level_vectors(signals: dict[str, Series], t: Floats, to_level: Planar) -> dict[tuple[str, ...], Planar]:
    def levelled(name: str, times: Floats) -> Planar:
        vectors = _nearest(signals[name], times)
        if name in ("body_velocity", "force"):
            if "attitude" not in signals:
                return _planar(vectors)
            vectors = rotated(_attitudes(signals["attitude"], times), vectors)
        return _planar(vectors) * to_level

    def first(*names: str) -> str | None:
        return next((name for name in names if name in signals), None)

    vectors: dict[tuple[str, ...], Planar] = {}
    if name := first("velocity", "body_velocity"):
        vectors[OWN[:2]] = levelled(name, t)
    if name := first("acceleration", "force"):
        # A row's acceleration leads up to its velocity, so it is taken from midway, if the sensor is that fast.
        interval = signals[name].interval
        earlier = np.floor(0.4 + np.median(np.diff(t)) / 2 / interval) * interval
        # A tilted drone's accelerometer shows its noise, but not its acceleration.
        is_level = name == "acceleration" or "attitude" in signals
        vectors[OWN[2:4] if is_level else ("body_ax", "body_ay")] = levelled(name, t - earlier)
    if name := first("command", "level_command"):
        # A flight log's command acts from the next row, so a row holds the one in force at the next.
        times, values = signals[name]
        commands = between(times, _planar(values), np.append(t[1:], np.inf), _SLOWEST_COMMANDS)
        vectors[COMMAND] = commands * to_level if name == "command" else commands
    return vectors


def _heading(signals: dict[str, Series], t: Floats) -> Floats:
    """The estimator's, or else the sum of the gyro's readings, from zero as a Crazyflie's estimator starts."""
    if "attitude" in signals:
        times, (x, y, z, w) = signals["attitude"].t, signals["attitude"].values.T
        heading = np.unwrap(np.arctan2(2 * (x * y + z * w), w * w + x * x - y * y - z * z))
    elif "heading" in signals:
        times, heading = signals["heading"].t, np.unwrap(signals["heading"].values[:, 0])
    elif "own_yaw_rate" in signals:
        times, rates = signals["own_yaw_rate"]
        heading = np.cumsum(rates[:, 0] * np.diff(times, prepend=times[0]))
    else:
        return np.zeros(len(t))
    return np.interp(t, times, heading)


def _leader(velocities: Series, t: Floats) -> FlightLog:
    """An autopilot hears its leader's velocity in the world, so the world's frame stands for the leader's."""
    accelerations = Series(velocities.t, np.gradient(velocities.values, velocities.t, axis=0))
    columns = np.column_stack([_nearest(velocities, t), _nearest(accelerations, t), np.zeros(len(t))])
    return dict(zip(LEADER, columns.T, strict=True))


def _planar(vectors: Floats) -> Planar:
    return vectors[:, 0] + 1j * vectors[:, 1]


def _nearest_index(times: Floats, t: Floats) -> np.ndarray:
    return np.searchsorted((times[1:] + times[:-1]) / 2, t)


def _nearest(signal: Series, t: Floats) -> Floats:
    index = _nearest_index(signal.t, t)
    near = np.abs(signal.t[index] - t) < 0.75 * signal.interval + 0.1 * TICK
    return np.where(near[:, None], signal.values[index], np.nan)


def _attitudes(signal: Series, t: Floats) -> Floats:
    """Interpolated, since a tilt that is a little late lets gravity into the acceleration."""
    same_side = np.cumprod(np.append(1, np.where((signal.values[1:] * signal.values[:-1]).sum(1) < 0, -1, 1)))
    blend = np.column_stack([np.interp(t, signal.t, part * same_side) for part in signal.values.T])
    return np.where(
        np.isnan(_nearest(signal, t)), np.nan, blend / np.linalg.norm(blend, axis=1, keepdims=True)
    )


def _once_each(signal: Series, t: Floats) -> Floats:
    """Each new reading, in the row nearest to it."""
    new = fresh(signal.values[:, 0]) & (signal.t > t[0] - TICK) & (signal.t < t[-1] + TICK)
    column = np.full(len(t), np.nan)
    column[_nearest_index(t, signal.t[new])] = signal.values[new, 0]
    return column
