"""How one drone moves relative to another, and what a follower measures and believes of it."""

from abc import abstractmethod
from typing import NamedTuple

import casadi as ca
from pydantic import Field

from volery.compiler.onboard import Board
from volery.models.kalman import Gaussian
from volery.models.planar import left_of, rotation, wrapped
from volery.support.settings import Settings


class Motion(NamedTuple):
    """What a drone measures of itself, in its own level frame, and sends to its follower."""

    velocity: ca.SX
    acceleration: ca.SX
    yaw_rate: ca.SX

    @classmethod
    def unpacked(cls, x: ca.SX) -> "Motion":
        return cls(x[0:2], x[2:4], x[4])


class Readings(NamedTuple):
    """One step's measurements. A part whose flag is 0 is finite, and means nothing."""

    own: Motion
    leader: Motion
    range: ca.SX
    has_own: ca.SX
    has_leader: ca.SX
    has_range: ca.SX
    silence: ca.SX
    """Seconds since the leader's last message."""
    heading: ca.SX | None = None
    """The difference of the two compasses, where the drones have them."""


class Belief(NamedTuple):
    """What a filter gives a controller. Each velocity is in its owner's frame."""

    position: ca.SX
    heading: ca.SX
    own_velocity: ca.SX
    leader_velocity: ca.SX
    position_covariance: ca.SX
    heading_variance: ca.SX
    surprise: ca.SX = ca.SX(0)
    """By how much the ranges have lately been longer than expected, m."""


class RelativeState(NamedTuple):
    """The leader's pose in the follower's level frame, and both velocities (the thesis's equation 1.6)."""

    position: ca.SX
    heading: ca.SX
    own_velocity: ca.SX
    leader_velocity: ca.SX

    @classmethod
    def unpacked(cls, x: ca.SX) -> "RelativeState":
        return cls(x[0:2], x[2], x[3:5], x[5:7])


class Inertial(NamedTuple):
    """The inputs that drive the state (equation 1.7)."""

    own_acceleration: ca.SX
    leader_acceleration: ca.SX
    own_yaw_rate: ca.SX
    leader_yaw_rate: ca.SX

    @classmethod
    def unpacked(cls, u: ca.SX) -> "Inertial":
        return cls(u[0:2], u[2:4], u[4], u[5])


def relative_motion(x: RelativeState, u: Inertial) -> ca.SX:
    """The state's time derivative (equation 1.8, after van der Helm et al. 2020)."""
    return ca.vertcat(
        rotation(x.heading) @ x.leader_velocity - x.own_velocity - u.own_yaw_rate * left_of(x.position),
        u.leader_yaw_rate - u.own_yaw_rate,
        u.own_acceleration - u.own_yaw_rate * left_of(x.own_velocity),
        u.leader_acceleration - u.leader_yaw_rate * left_of(x.leader_velocity),
    )


class RelativeFilter(Settings):
    """Estimates where the leader is. A noise that is left out is taken from the task, and then kept."""

    kind: str
    """Which filter."""
    range_noise: float | None = Field(default=None, gt=0)
    """The standard deviation that the filter assumes, m."""
    velocity_noise: float | None = Field(default=None, gt=0)
    """The same, m/s."""
    yaw_rate_noise: float | None = Field(default=None, gt=0)
    """The same, rad/s."""
    compass_noise: float | None = Field(default=None, gt=0)
    """Give this, in rad, to measure the heading too. The drones then need compasses."""

    @abstractmethod
    def track(self, board: Board, readings: Readings) -> Belief:
        """One step of the filter."""

    def with_compass(self, estimate: Gaussian, readings: Readings) -> Gaussian:
        """The estimate, corrected by the compasses if the filter uses them. Its third state is the heading."""
        if self.compass_noise is None:
            return estimate
        heading = estimate.mean[2]
        nearest = heading + wrapped(readings.heading - heading)
        return estimate.corrected(lambda x: x[2], nearest, self.compass_noise**2, readings.has_leader)


def first_pose(board: Board) -> tuple[ca.SX, ca.SX]:
    """The leader's position and heading, as the follower is told them before take-off."""
    return board.told("leader_position", [1.0, 0.0]), board.told("leader_heading", 0.0)
