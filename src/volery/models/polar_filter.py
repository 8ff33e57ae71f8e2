"""Our filter: range, bearing and heading, in which a doubt about the bearing keeps its shape.

In x and y that doubt is an arc, which a filter can only hold as a straight ellipse. Each correction turns
the line of sight against the ellipse, so the next range seems to measure the bearing, and the filter grows
sure of a wrong one. In polar form the range measures the range and nothing else.
"""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import casadi as ca
from pydantic import Field

from volery.compiler.onboard import Board
from volery.models.kalman import Gaussian
from volery.models.planar import axes, clip, left_of, length, rotation, unit, wrapped
from volery.models.relative import Belief, Motion, Readings, RelativeFilter, first_pose

_SHORTEST_RANGE = 0.2
"""The bearing's rate is divided by the range, so the estimate stays above this, m."""

Tuned = Callable[[str, Any], ca.SX]


class Polar(NamedTuple):
    """The leader as the follower sees it, and the biases of each drone's gyro and of their link."""

    range: ca.SX
    bearing: ca.SX
    heading: ca.SX
    own_bias: ca.SX
    leader_bias: ca.SX
    range_bias: ca.SX


def polar_motion(x: Polar, own: Motion, leader: Motion, noise: ca.SX) -> ca.SX:
    """The state's time derivative. `noise` is along and across the line of sight, then on each gyro."""
    along, across, on_own_gyro, on_leader_gyro = noise.elements()
    parting = rotation(x.bearing).T @ (rotation(x.heading) @ leader.velocity - own.velocity)
    own_turn = own.yaw_rate - x.own_bias + on_own_gyro
    return ca.vertcat(
        parting[0] + along,
        (parting[1] + across) / x.range - own_turn,
        leader.yaw_rate - x.leader_bias + on_leader_gyro - own_turn,
        0,
        0,
        0,
    )


def _reading(state: ca.SX) -> ca.SX:
    x = Polar(*state.elements())
    return x.range + x.range_bias


class PolarFilter(RelativeFilter):
    """Range, bearing, heading and three biases, driven by smoothed velocities. Its tuning is in the genome."""

    kind: Literal["polar"] = "polar"
    """Which filter."""
    first_position_error: float | None = Field(default=None, gt=0)
    """The standard deviation that the filter assumes of its first estimate, m."""
    first_heading_error: float | None = Field(default=None, gt=0)
    """The same, rad."""
    yaw_rate_bias: float | None = Field(default=None, ge=0)
    """The standard deviation that it assumes of each gyro's bias, rad/s."""
    range_bias: float | None = Field(default=None, ge=0)
    """The standard deviation that it assumes of the link's bias, m."""

    def track(self, board: Board, readings: Readings) -> Belief:
        dt = board.dt
        of_range, of_velocity, of_yaw_rate = (
            ca.DM([self.range_noise, self.velocity_noise, self.yaw_rate_noise]) ** 2
        ).elements()

        def tuned(name: str, value: Any) -> ca.SX:
            """A gene is the logarithm of a factor on each figure."""
            return value * ca.exp(board.genes(f"filter_{name}", low=-4, high=4))

        own = _smoothed(board, "own", readings.own, readings.has_own, tuned)
        leader = _smoothed(board, "leader", readings.leader, readings.has_leader, tuned)
        estimate = self._first(board, tuned).recalled(board)

        # Ranges that keep surprising the filter in one direction mean that it is wrong, so it doubts more.
        surprise = board.recall("surprise", 0)
        unheard = tuned("silence", 1.0) * readings.silence**2
        # The range's rate is not linear in the two angles, by about the square of their errors.
        curvature = tuned("curvature", 1.0) * (estimate.covariance[1, 1] + estimate.covariance[2, 2]) ** 2
        variances = ca.vertcat(
            tuned("along", 2 * of_velocity) + unheard + curvature + tuned("along_doubt", 10.0) * surprise**2,
            tuned("across", 2 * of_velocity) + unheard + tuned("across_doubt", 10.0) * surprise**2,
            tuned("own_gyro", of_yaw_rate),
            tuned("leader_gyro", of_yaw_rate) + tuned("heading_doubt", 0.3) * surprise**2,
        )
        estimate = estimate.predicted(
            lambda x, noise: dt * polar_motion(Polar(*x.elements()), own, leader, noise),
            ca.SX.zeros(4),
            variances,
            second_order=True,
        )

        # A reflected signal makes a range too long, never too short.
        expected = _reading(estimate.mean)
        of_range = tuned("range", of_range)
        usual = ca.sqrt(estimate.covariance[0, 0] + of_range)
        miss = ca.fmin(
            ca.fmax(readings.range - expected, -tuned("short_gate", 3.0) * usual),
            tuned("long_gate", 2.0) * usual,
        )
        board.keep(
            "surprise",
            surprise + readings.has_range * tuned("surprise_rate", 0.05) * (clip(miss, 1) - surprise),
        )
        estimate = estimate.corrected(_reading, expected + miss, of_range, readings.has_range)
        estimate = self.with_compass(estimate, readings)

        x = Polar(*estimate.mean.elements())
        x = x._replace(
            range=ca.fmax(x.range, _SHORTEST_RANGE), bearing=wrapped(x.bearing), heading=wrapped(x.heading)
        )
        restart = Gaussian(ca.SX([1, 0, 0, 0, 0, 0]), ca.diag(ca.SX([1, 1, 1, 0, 0, 0])))
        estimate = Gaussian(ca.vertcat(*x), estimate.covariance).or_else(restart)
        estimate.keep(board)

        x, covariance = Polar(*estimate.mean.elements()), estimate.covariance
        to_plane = axes(unit(x.bearing)) @ ca.diag(ca.vertcat(1, x.range))
        spread = to_plane @ covariance[:2, :2] @ to_plane.T
        return Belief(
            x.range * unit(x.bearing),
            x.heading,
            own.velocity,
            leader.velocity,
            spread,
            covariance[2, 2],
            surprise,
        )

    def _first(self, board: Board, tuned: Tuned) -> Gaussian:
        position, heading = first_pose(board)
        distance = length(position, _SHORTEST_RANGE / 10)
        off, bias = tuned("first_position", self.first_position_error), tuned("bias", self.yaw_rate_bias)
        deviations = Polar(
            off, off / distance, tuned("first_heading", self.first_heading_error), bias, bias, self.range_bias
        )
        mean = Polar(distance, ca.atan2(position[1], position[0]), heading, 0, 0, 0)
        return Gaussian(ca.vertcat(*mean), ca.diag(ca.vertcat(*deviations) ** 2))


def _smoothed(board: Board, name: str, reading: Motion, valid: ca.SX, tuned: Tuned) -> Motion:
    """A drone's motion, with the accelerometer taking the noise out of its velocity, and coasting through gaps.

    Noise in the velocities would look to the filter like the sideways motion that reveals the bearing.
    """
    dt = board.dt
    velocity = board.recall(f"{name}_velocity", board.told(f"{name}_velocity", [0.0, 0.0]))
    bias = board.recall(f"{name}_accelerometer_bias", [0, 0])
    usual_yaw_rate = board.recall(f"{name}_yaw_rate", 0)
    yaw_rate = ca.if_else(valid, reading.yaw_rate, usual_yaw_rate)
    acceleration = ca.if_else(valid, reading.acceleration - bias, 0)
    velocity += dt * (acceleration - yaw_rate * left_of(velocity))

    time = tuned(f"{name}_smoothing", 0.4)
    correction = ca.if_else(valid, reading.velocity - velocity, 0) * (dt / (dt + time))
    velocity += correction
    board.keep(f"{name}_velocity", velocity)
    board.keep(f"{name}_accelerometer_bias", bias - correction * tuned(f"{name}_bias_rate", 0.5))
    board.keep(f"{name}_yaw_rate", usual_yaw_rate + (yaw_rate - usual_yaw_rate) * (dt / (dt + 1)))
    return Motion(velocity, acceleration, yaw_rate)
