"""The hand-made steering laws that evolved ones are measured against. Their constants are genes."""

from abc import abstractmethod
from typing import Literal

import casadi as ca
from pydantic import Field

from volery.compiler.onboard import Board
from volery.models.planar import direction, left_of, rotation, wrapped
from volery.models.relative import Belief, Readings, first_pose
from volery.tasks.follow.follower import Follower


class HandMade(Follower):
    weave: bool = False
    """Add a sideways sine, the usual cure for a bearing that cannot be observed."""

    @abstractmethod
    def pursue(self, board: Board, belief: Belief, readings: Readings) -> ca.SX:
        """The velocity wanted, before any weave."""

    def steer(self, board: Board, belief: Belief, readings: Readings) -> ca.SX:
        command = self.pursue(board, belief, readings)
        if self.weave:
            phase = board.recall("phase", 0)
            board.keep(
                "phase", wrapped(phase + board.dt * board.genes("weave_rate", low=0.2, high=6, start=1.5))
            )
            size = board.genes("weave_speed", low=0, high=0.6, start=0.15, scale=0.3)
            command += size * ca.sin(phase) * left_of(direction(belief.position))
        return command


class FixedOffset(HandMade):
    """Holds a fixed distance behind the leader's recent course, by feed-forward and a P term."""

    kind: Literal["fixed-offset"] = "fixed-offset"
    """Which steering law."""

    def pursue(self, board: Board, belief: Belief, readings: Readings) -> ca.SX:
        velocity = rotation(belief.heading) @ belief.leader_velocity
        course = board.recall("course", [0, 0])
        rate = board.genes("course_rate", low=0.02, high=5, start=0.5, scale=0.5)
        course += board.dt * (rate * (velocity - course) - readings.own.yaw_rate * left_of(course))
        board.keep("course", course)
        # A leader at rest has no course, and is then watched from where the follower is.
        lean = board.genes("sight_weight", low=0.001, high=1, start=0.05, scale=0.2)
        behind = direction(course + lean * direction(belief.position))
        error = belief.position - board.genes("distance", low=0.8, high=2.2, start=1.3, scale=0.5) * behind
        feed_forward = board.genes("feed_forward", low=0, high=1.5, start=1.0, scale=0.5)
        return feed_forward * velocity + board.genes("gain", low=0, high=3, start=0.5, scale=0.5) * error


class DelayedPath(HandMade):
    """Flies the path that the leader flew some seconds ago (van der Helm et al. 2020)."""

    kind: Literal["delayed-path"] = "delayed-path"
    """Which steering law."""
    delay: float = Field(default=4.0, gt=0, le=20)
    """How far behind its leader a follower flies, s (van der Helm)."""

    def pursue(self, board: Board, belief: Belief, readings: Readings) -> ca.SX:
        # The past is kept in a frame that does not turn, fixed by the follower's own dead reckoning.
        heading = wrapped(board.recall("heading", 0) + board.dt * readings.own.yaw_rate)
        to_fixed = rotation(heading)
        place = board.recall("place", [0, 0]) + board.dt * (to_fixed @ belief.own_velocity)
        clock = ca.fmin(board.recall("clock", 0) + board.dt, self.delay)
        for name, value in {"heading": heading, "place": place, "clock": clock}.items():
            board.keep(name, value)
        leader_to_fixed = to_fixed @ rotation(belief.heading)
        now = [
            place + to_fixed @ belief.position,
            leader_to_fixed @ belief.leader_velocity,
            leader_to_fixed @ readings.leader.acceleration,
        ]
        target, velocity, acceleration = ca.vertsplit(
            board.delayed("path", now, round(self.delay / board.dt)), 2
        )
        # Until the delay has passed, the leader is taken to have come straight from where the follower began.
        start = board.recall("start", first_pose(board)[0])
        early = clock < self.delay
        target = ca.if_else(early, start * clock / self.delay, target)
        velocity = ca.if_else(early, start / self.delay, velocity)

        lag = board.genes("lag", low=0, high=1, start=0.36, scale=0.3)
        stiffness = board.genes("stiffness", low=0, high=8, start=1.5, scale=2)
        friction = board.genes("friction", low=0, high=8, start=3, scale=2)
        trust = board.genes("acceleration_weight", low=0, high=1.5, start=1)
        own = to_fixed @ belief.own_velocity
        return to_fixed.T @ (
            own + lag * (trust * acceleration + stiffness * (target - place) + friction * (velocity - own))
        )
