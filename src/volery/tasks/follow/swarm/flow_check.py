"""Notices that the velocity estimate has lost its scale, as optical flow does over a plain floor.

The autopilot then flies the drone faster than it is told, and only the accelerometer can tell. Ordinary flow errors
move the drone too, but not in step with its commands. So the test looks for the very mismatch that the commands
would cause in a failed drone, and adds up the evidence for it (Page's CUSUM).
"""

from typing import NamedTuple

import casadi as ca

from volery.compiler.onboard import Board
from volery.models.planar import clip, left_of
from volery.models.relative import Readings
from volery.tasks.follow.swarm.signals import eased, timed

_FAILED_SCALE = 0.3
_LAG = 0.41
"""Of the autopilot, s. The test is not sensitive to it."""
_CORNER = 0.65
"""Below this, in rad/s, the accelerometer's own drift hides the mismatch."""
_SMOOTHING, _NOISE_RATE = 3.0, 0.05
"""1/s."""
_LEAST_NOISE, _FIRST_NOISE = 0.004, 0.04
"""m2/s2. The first is high, since the accelerometer's bias is not yet known."""
_SAMPLES, _QUICKEST = 2.0, 20.0
"""Independent samples of the mismatch in a second, and the most evidence that a second can bring."""
_SUSPICIOUS, _CERTAIN = 1.2, 10.0
"""Logarithms of the odds of a failure. They are no genes: evolution would trade a rare false alarm for speed."""
_PROBE = 0.45
"""m/s."""


class FlowCheck(NamedTuple):
    probe: ca.SX
    """By how much to widen the weave, which settles a suspicion sooner, m/s."""
    failed: ca.SX


def checked_flow(board: Board, readings: Readings, command: ca.SX) -> FlowCheck:
    """`command` is the last step's."""
    dt, own = board.dt, readings.own

    def mismatch(name: str, velocity: ca.SX, acceleration: ca.SX) -> ca.SX:
        """The velocity, less what the accelerometer makes of it."""
        inertial, bias = ca.vertsplit(board.recall(f"{name}_inertial", [0, 0, 0, 0]), 2)
        inertial += dt * (acceleration - bias - own.yaw_rate * left_of(inertial))
        miss = ca.if_else(readings.has_own, velocity - inertial, 0)
        board.keep(f"{name}_inertial", [inertial + 1.4 * _CORNER * dt * miss, bias - _CORNER**2 * dt * miss])
        return eased(board, f"{name}_mismatch", miss, _SMOOTHING)

    if_failed = eased(board, "velocity_if_failed", command / _FAILED_SCALE, _FAILED_SCALE / _LAG)
    seen = mismatch("seen", own.velocity, own.acceleration)
    expected = mismatch("expected", (_FAILED_SCALE - 1) * if_failed, ca.SX.zeros(2))

    if_sound, if_not = ca.sumsqr(seen), ca.sumsqr(seen - expected)
    noise = _LEAST_NOISE + eased(board, "flow_noise", ca.fmin(if_sound, if_not), _NOISE_RATE, _FIRST_NOISE)
    evidence = timed(board, "flow_evidence", clip(_SAMPLES * (if_sound - if_not) / (2 * noise), _QUICKEST))
    return FlowCheck(_PROBE * ca.fmin(evidence / _SUSPICIOUS, 1) ** 2, evidence > _CERTAIN)
