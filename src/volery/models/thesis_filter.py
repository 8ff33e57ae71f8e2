"""The thesis's seven-state filter (Lourenço 2020, equations 1.6 to 1.11)."""

from typing import Literal

import casadi as ca
from pydantic import Field

from volery.compiler.onboard import Board
from volery.models.kalman import Gaussian
from volery.models.planar import length
from volery.models.relative import (
    Belief,
    Inertial,
    Readings,
    RelativeFilter,
    RelativeState,
    first_pose,
    relative_motion,
)


class ThesisFilter(RelativeFilter):
    """Accelerations and yaw rates drive an Euler step; the range and both velocities correct it."""

    kind: Literal["thesis"] = "thesis"
    """Which filter."""
    acceleration_noise: float | None = Field(default=None, gt=0)
    """The standard deviation that the filter assumes, m/s2."""

    def track(self, board: Board, readings: Readings) -> Belief:
        deviations = ca.vertcat(
            self.range_noise, self.velocity_noise, self.acceleration_noise, self.yaw_rate_noise
        )
        variances = board.recall("variances", deviations**2 * board.told("tuning", [1.0] * 4))
        of_range, of_velocity, of_acceleration, of_yaw_rate = variances.elements()
        own, leader = readings.own, readings.leader
        leader_yaw_rate = ca.if_else(readings.has_leader, leader.yaw_rate, board.recall("leader_yaw_rate", 0))
        board.keep("leader_yaw_rate", leader_yaw_rate)

        velocities = board.told("own_velocity", [0.0, 0.0]), board.told("leader_velocity", [0.0, 0.0])
        first = Gaussian(ca.vertcat(*first_pose(board), *velocities), ca.SX.eye(7))
        estimate = first.recalled(board).predicted(
            lambda x, u: board.dt * relative_motion(RelativeState.unpacked(x), Inertial.unpacked(u)),
            ca.vertcat(*Inertial(own.acceleration, leader.acceleration, own.yaw_rate, leader_yaw_rate)),
            ca.vertcat(*[of_acceleration] * 4, *[of_yaw_rate] * 2),
        )
        estimate = estimate.corrected(
            lambda x: length(RelativeState.unpacked(x).position), readings.range, of_range, readings.has_range
        )
        for name, reading, valid in (
            ("own_velocity", own.velocity, readings.has_own),
            ("leader_velocity", leader.velocity, readings.has_leader),
        ):
            for axis in range(2):
                estimate = estimate.corrected(
                    lambda x: getattr(RelativeState.unpacked(x), name)[axis],  # noqa: B023 - called at once
                    reading[axis],
                    of_velocity,
                    valid,
                )
        estimate = self.with_compass(estimate, readings)
        estimate = estimate.or_else(Gaussian(ca.SX([1, 0, 0, 0, 0, 0, 0]), ca.SX.eye(7)))
        estimate.keep(board)
        return Belief(
            *RelativeState.unpacked(estimate.mean), estimate.covariance[:2, :2], estimate.covariance[2, 2]
        )
