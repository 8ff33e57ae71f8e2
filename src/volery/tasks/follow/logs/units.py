"""Refuses a flight log in other units or another frame, from which a fit would be confident and wrong."""

import numpy as np

from volery.support.errors import InputError
from volery.tasks.follow.flight_log import LEADER, OWN, FlightLog

_MOTION_BELOW = [(20.0, "m/s")] * 2 + [(20.0, "m/s2")] * 2 + [(3.0, "rad/s")]
_USUALLY_BELOW = {**dict(zip(OWN + LEADER, _MOTION_BELOW * 2, strict=True)), "range": (100.0, "m")}
"""What nine values in ten stay under, in any flight that a follower could be fitted to (ours)."""
_SPAN = 0.5
"""Seconds over which a change of velocity is compared with the acceleration."""
_CLEARLY_RELATED = 0.6
"""A correlation. Under it, the two are mostly noise and say nothing of units."""
_MOST_DISAGREEMENT = 3.0
"""A factor."""
_CLEAR_CHANGE = 0.05
"""m/s in a span, beyond the noise. An accelerometer must show a fair part of it, related or not."""
_LEAST_SHOWN = 0.2
_NOISIEST_GYRO = 0.3
"""rad/s. No gyro that flies is this noisy, but an ordinary one in deg/s reads so."""


def check_sizes(log: FlightLog) -> None:
    for name, (limit, unit) in _USUALLY_BELOW.items():
        values = np.abs(log[name][np.isfinite(log[name])]) if name in log else np.array([])
        if len(values) and (usual := np.quantile(values, 0.9)) > limit:
            raise InputError(f"{name} is often {usual:.3g} or more; is it in {unit}?")


def check_gyro_noise(noise: float) -> None:
    if noise > _NOISIEST_GYRO:
        raise InputError(f"own_yaw_rate scatters by {noise:.2g} from row to row; is it in rad/s, not deg/s?")


def check_accelerations(log: FlightLog) -> None:
    """Along each axis, the acceleration should add up to the change in velocity."""
    rows = np.isfinite([log.get(name, np.nan * log["t"]) for name in OWN]).all(axis=0)
    if rows.sum() < 2:
        return
    t = log["t"][rows]
    vx, vy, ax, ay, yaw_rate = (log[name][rows] for name in OWN)
    steps = np.diff(t, prepend=t[0])
    span = min(max(round(_SPAN / np.median(steps)), 1), len(t) // 2)
    unbroken = t[span:] - t[:-span] < 2 * _SPAN
    for axis, velocity, turning, acceleration in (
        ("x", vx, -yaw_rate * vy, ax),
        ("y", vy, yaw_rate * vx, ay),
    ):
        seen, felt = (
            (total[span:] - total[:-span])[unbroken]
            for total in (velocity + np.cumsum(turning * steps), np.cumsum(acceleration * steps))
        )
        if len(seen) < 10 * span or not (seen.std() and felt.std()):
            continue
        correlation = np.corrcoef(seen, felt)[0, 1]
        change = np.sqrt(max(seen.var() - np.diff(velocity)[steps[1:] < 2 * _SPAN].var(), 0))
        too_small = change > _CLEAR_CHANGE and felt.std() < _LEAST_SHOWN * change
        related = abs(correlation) > _CLEARLY_RELATED and seen.std() > _CLEAR_CHANGE
        ratio = felt.std() / seen.std() * (np.sign(correlation) if related else 1)
        if too_small or (related and not 1 / _MOST_DISAGREEMENT < ratio < _MOST_DISAGREEMENT):
            raise InputError(
                f"own_a{axis} is about {ratio:.2g} times the rate at which own_v{axis} changes;"
                " they should be in m/s2 (not g) and m/s, with x forward and y left."
                " If they are, the drone's estimator had failed"
            )
