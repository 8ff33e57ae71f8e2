"""The drone's pose in a frame that the whole swarm shares, so that each can tell where any other is.

The link to the drone ahead hands the frame down the ranks. Its errors would add up along the way, so every range to
every other drone also pulls on the pose, like a spring.
"""

import casadi as ca

from volery.compiler.onboard import Board
from volery.models.planar import direction, left_of, rotation, wrapped
from volery.models.relative import Motion
from volery.tasks.follow.messages import Message
from volery.tasks.follow.swarm.constants import Constants
from volery.tasks.follow.swarm.link import Link
from volery.tasks.follow.swarm.link_filter import Pose
from volery.tasks.follow.swarm.neighbours import Surroundings
from volery.tasks.follow.swarm.signals import eased, latest, ramp

_STRAIN_RATE, _FEW_SPRINGS = 1.0, 0.1
_SLOW = 0.05
"""The square of a speed below which a course says little about the heading, m2/s2."""


class Frame:
    def __init__(self, board: Board, c: Constants) -> None:
        """As of the last step, until it is `advanced`."""
        self._board, self._c = board, c
        self.position, self.heading = board.recall("position", [0, 0]), board.recall("heading", 0)
        self.trust = board.recall("trust", 0)
        self.is_torn = ca.SX(0)
        """From 0 to 1: whether the ranges contradict the pose."""
        self.to_shared = rotation(self.heading)

    def own(self, shared: ca.SX) -> ca.SX:
        """The same vector in the drone's own frame."""
        return self.to_shared.T @ shared

    def pose_of(self, other: Message) -> Pose:
        offset = self.own(other.position - self.position)
        return Pose.at(offset, wrapped(other.heading - self.heading), self._c.switch_doubt)

    def advance(
        self,
        motion: Motion,
        link: Link,
        ahead: Message,
        linked: ca.SX,
        around: Surroundings,
        leads: ca.SX,
        pivot: ca.SX | None,
    ) -> None:
        """`ahead` has just come from the drone at the other end of the link, if `linked`.

        A formation has a `pivot`, its leader's position. No spring resists its turning as a whole, so each link
        turns it about that.
        """
        board, c, dt = self._board, self._c, self._board.dt
        unsure = ca.if_else(leads, 0, link.found < c.springs_from)
        coasted = self.position + dt * self.to_shared @ motion.velocity
        offset = ahead.position + dt * ahead.cruise - self.to_shared @ link.position - coasted
        twist = wrapped(ahead.heading - link.heading - self.heading)
        # Springs can hold a part of the swarm in its mirror image. The link has no such fault, and then takes over.
        strain = eased(board, "strain", around.strain, _STRAIN_RATE)
        strain /= eased(board, "stiffness", around.stiffness, _STRAIN_RATE) + _FEW_SPRINGS
        self.is_torn = ramp(strain / c.frame_limit - 1)
        rescue = c.frame_rescue * self.is_torn
        correction = linked * ca.fmin(unsure + dt * (c.link_pull + rescue), 1) * offset
        correction += (1 - unsure) * c.spring * around.stress / (1 + c.spring_sharing * around.stiffness)

        # A wrong heading shows as a steady correction to one side of the velocity.
        course = self.to_shared @ motion.velocity
        turn = (
            (1 - unsure) * c.course_turn * ca.dot(left_of(course), correction) / (ca.sumsqr(course) + _SLOW)
        )
        turn += linked * ca.fmin(unsure + dt * (c.link_turn + rescue), 1) * twist

        if pivot is not None:
            askew = ca.dot(
                left_of(direction(ahead.position - self.position)), self.to_shared @ link.sight[:, 0]
            )
            correction += (
                linked * (1 - unsure) * dt * c.link_rotation * askew * left_of(self.position - pivot)
            )

        self.position = coasted + correction
        self.heading = wrapped(self.heading + dt * motion.yaw_rate + turn)
        self.trust = ca.if_else(
            leads, 1, ca.fmin(link.found, latest(board, "trust_ahead", ahead.trust, linked))
        )
        for name in ("position", "heading", "trust"):
            board.keep(name, getattr(self, name))
