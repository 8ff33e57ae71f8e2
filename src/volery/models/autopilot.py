"""A quadrotor's inner loops: from a velocity to a tilt, to body rates, to the speeds of its rotors."""

import math

import casadi as ca

from volery.models.planar import clip
from volery.models.quadrotor import GRAVITY, Airframe, Body

STEP = 0.005
"""Seconds between runs of the loops, and of a step of the physics: the AR.Drone 2's 200 Hz."""
LEAST_LAG = 0.15
"""The quickest response to a velocity, s, that these loops give without ringing."""

TILT_GAIN, RATE_GAIN, YAW_RATE_GAIN, ROTOR_GAIN = 10.0, 25.0, 5.0, 60.0
"""1/s. Each loop is about 2.5 times as quick as the one round it (ours)."""
_THRUST_FOR_STEERING = 0.1
"""The share of the thrust that is kept back from accelerating."""
_THRUST_FOR_YAW = 0.1


def acceleration_limits(airframe: Airframe) -> tuple[float, float]:
    """Along each level axis, and up or down, m/s2: what the rotors can give, and no more than 45 degrees."""
    most = GRAVITY / airframe.hover_speed**2 * (1 - _THRUST_FOR_STEERING / 2)
    return min(math.sqrt(most**2 - GRAVITY**2), GRAVITY), min(most - GRAVITY, GRAVITY / 2)


def rotor_commands(
    airframe: Airframe, body: Body, speeds: ca.SX, setpoint: ca.SX, lag: ca.SX, dt: float
) -> ca.SX:
    """Speeds to ask of the rotors. `setpoint` is a velocity in the world's frame, and then a yaw rate."""
    level, vertical = acceleration_limits(airframe)
    wanted = (setpoint[:3] - body.velocity) / lag + airframe.drag[0] * body.velocity
    thrust = clip(wanted, ca.DM([level, level, vertical])) + ca.DM([0, 0, GRAVITY])
    axes = body.axes()
    forward, left, up = ca.vertsplit(axes.T @ thrust)
    tilt_rates = ca.vertcat(-left, forward) * (TILT_GAIN / ca.norm_2(thrust))
    errors = ca.vertcat(tilt_rates, 0) + setpoint[3] * axes[2, :].T - body.rates

    signs, gains = airframe.effects()
    shares = ca.DM([1, RATE_GAIN, RATE_GAIN, YAW_RATE_GAIN] / (4 * gains)) * ca.vertcat(up, errors)
    shares[3] = clip(shares[3], _THRUST_FOR_YAW)
    targets = ca.sqrt(ca.fmax(ca.DM(signs.T) @ shares, 0))
    # A slow motor is overdriven, so that every airframe takes the same gains.
    boost = max(-math.expm1(-ROTOR_GAIN * dt) / airframe.motor_response(dt), 1)
    return ca.fmin(ca.fmax(speeds + boost * (targets - speeds), 0), 1)


def piloted(airframe: Airframe, body: Body, speeds: ca.SX, setpoint: ca.SX, lag: ca.SX, dt: float) -> ca.SX:
    """The rotors' speeds for the coming step."""
    return airframe.spun(speeds, rotor_commands(airframe, body, speeds, setpoint, lag, dt), dt)


def steps_in(seconds: float) -> int:
    """How many steps a tick is cut into, so that none is longer than `STEP`."""
    return math.ceil(seconds / STEP - 1e-9)
