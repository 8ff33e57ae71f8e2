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
from volery.tasks.follow.swarm.signals import eased

_FAILED_SCALE = 0.3
_LAG = 0.41
"""Of the autopilot, s. The test is not sensitive to it."""
_CORNER = 0.5
"""Below this, in rad/s, the accelerometer's own drift hides the mismatch."""
_SMOOTHING, _NOISE_RATE, _LEAST_NOISE = 3.0, 0.05, 0.004
_SUSPICIOUS, _CERTAIN = 2.0, 12.0
"""Logarithms of the odds of a failure."""


class FlowCheck(NamedTuple):
    suspicion: ca.SX
    """From 0 to 1. A wider weave then settles the question sooner."""
    failed: ca.SX
    evidence: ca.SX
    noise: ca.SX


def checked_flow(board: Board, readings: Readings, command: ca.SX) -> FlowCheck:
    """`command` is the last step's."""
    dt, own = board.dt, readings.own

    def mismatch(name: str, velocity: ca.SX, acceleration: ca.SX) -> ca.SX:
        """The velocity, less what the accelerometer makes of it."""
        inertial, bias = ca.vertsplit(board.recall(name, [0, 0, 0, 0]), 2)
        inertial += dt * (acceleration - bias - own.yaw_rate * left_of(inertial))
        miss = ca.if_else(readings.has_own, velocity - inertial, 0)
        board.keep(name, [inertial + 1.4 * _CORNER * dt * miss, bias - _CORNER**2 * dt * miss])
        return miss

    if_failed = board.recall("velocity_if_failed", [0, 0])
    if_failed += dt / _LAG * (command - _FAILED_SCALE * if_failed)
    board.keep("velocity_if_failed", if_failed)
    seen = mismatch("inertial", own.velocity, own.acceleration)
    expected = mismatch("inertial_if_failed", (_FAILED_SCALE - 1) * if_failed, ca.SX.zeros(2))

    smooth, wanted = (
        eased(board, name, x, _SMOOTHING) for name, x in (("seen", seen), ("expected", expected))
    )
    unexplained = ca.fmin(ca.sumsqr(smooth), ca.sumsqr(smooth - wanted))
    noise = _LEAST_NOISE + eased(board, "flow_noise", unexplained, _NOISE_RATE, first=0.04)
    gain = clip((ca.dot(wanted, smooth) - ca.sumsqr(wanted) / 2) / noise * 2, 10) * dt
    evidence = ca.fmax(board.recall("flow_evidence", 0) + gain, 0)
    board.keep("flow_evidence", evidence)
    return FlowCheck(ca.fmin(evidence / _SUSPICIOUS, 1) ** 2, evidence > _CERTAIN, evidence, noise)
