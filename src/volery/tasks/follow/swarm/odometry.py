"""A drone's own motion, from a velocity estimate that wobbles and an accelerometer that does not."""

from typing import NamedTuple

import casadi as ca

from volery.compiler.onboard import Board
from volery.models.planar import clip, left_of
from volery.models.relative import Motion
from volery.tasks.follow.swarm.constants import Constants
from volery.tasks.follow.swarm.signals import eased

USUAL_NOISE = 0.01
"""`Odometry.noise` of a Flow deck over a good floor."""
_FIRST_VARIANCES = (0.02, 0.0, 0.01)
"""Of the velocity, of it with the accelerometer's bias, and of that bias."""
_BIAS_DRIFT = 1e-7
_JUMP = 0.4
"""A larger error is a jump of the estimate, and counts as only this much noise, m/s."""
_WOBBLE_RATE, _NOISE_RATE = 3.0, 0.1


class Odometry(NamedTuple):
    motion: Motion
    noise: ca.SX
    """The mean square of the estimate's wobble against the accelerometer, m2/s2."""


def odometry(board: Board, c: Constants, name: str, reading: Motion, valid: ca.SX) -> Odometry:
    """A Kalman filter of the velocity and the accelerometer's bias. Both axes have the one covariance."""
    dt = board.dt
    velocity, bias = ca.vertsplit(board.recall(f"{name}_motion", [0, 0, 0, 0]), 2)
    of_velocity, shared, of_bias = board.recall(f"{name}_variances", _FIRST_VARIANCES).elements()
    noise = board.recall(f"{name}_noise", USUAL_NOISE)

    acceleration = ca.if_else(valid, reading.acceleration - bias, 0)
    velocity += dt * (acceleration - reading.yaw_rate * left_of(velocity))
    unheard = ca.if_else(valid, c.accelerometer_variance, 2.0)
    of_velocity = ca.fmin(of_velocity + dt * (dt * (of_bias + unheard) - 2 * shared), 1)
    shared, of_bias = clip(shared - dt * of_bias, 0.01), of_bias + _BIAS_DRIFT

    wobble = eased(board, f"{name}_wobble", valid * clip(reading.velocity - velocity, _JUMP), _WOBBLE_RATE)
    miss = clip(reading.velocity - velocity, c.flow_gate + 3 * ca.sqrt(of_velocity))
    weight = valid / (of_velocity + c.flow_variance * noise)
    velocity, bias = velocity + weight * of_velocity * miss, bias + weight * shared * miss
    kept = 1 - weight * of_velocity
    board.keep(f"{name}_motion", [velocity, bias])
    board.keep(f"{name}_variances", [kept * of_velocity, kept * shared, of_bias - weight * shared**2])

    noise += valid * _NOISE_RATE * dt * (ca.sumsqr(wobble) - noise)
    noise = ca.fmin(ca.fmax(noise, USUAL_NOISE / 10), 4 * USUAL_NOISE)
    board.keep(f"{name}_noise", noise)
    return Odometry(Motion(velocity, acceleration, reading.yaw_rate), noise)
