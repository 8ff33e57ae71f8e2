"""The drone's pose in a frame that the whole swarm shares, so that each can tell where any other is.

The link to the drone ahead hands the frame down the ranks. Its errors would add up along the way, so every range to
every other drone also pulls on the pose, like a spring.
"""

import casadi as ca

from volery.compiler.onboard import Board
from volery.models.planar import left_of, rotation, wrapped
from volery.models.relative import Motion
from volery.tasks.follow.messages import Message
from volery.tasks.follow.swarm.constants import Constants
from volery.tasks.follow.swarm.link import Link
from volery.tasks.follow.swarm.link_filter import Pose
from volery.tasks.follow.swarm.neighbours import Surroundings
from volery.tasks.follow.swarm.signals import latest

_SLOW = 0.05
"""The square of a speed below which a course says little about the heading, m2/s2."""


class Frame:
    def __init__(self, board: Board, c: Constants) -> None:
        """As of the last step, until it is `advanced`."""
        self._board, self._c = board, c
        self.position, self.heading = board.recall("position", [0, 0]), board.recall("heading", 0)
        self.trust = board.recall("trust", 0)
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
        cruise: ca.SX,
        link: Link,
        ahead: Message,
        linked: ca.SX,
        around: Surroundings,
        leads: ca.SX,
    ) -> None:
        """`ahead` has just come from the drone at the other end of the link, if `linked`."""
        board, c, dt = self._board, self._c, self._board.dt
        unsure = ca.if_else(leads, 0, ca.fmax(1 - link.found, link.alarm))
        unsure = ca.fmax(unsure, ca.if_else(leads, 0, link.settled <= 0))
        coasted = self.position + dt * self.to_shared @ motion.velocity
        by_link = ahead.position + dt * ahead.cruise - self.to_shared @ link.position
        correction = linked * ca.fmin(unsure + dt * c.link_pull, 1) * (by_link - coasted)
        correction += (1 - unsure) * c.spring * around.stress / (1 + c.spring_sharing * around.stiffness)

        # A wrong heading shows as a steady correction to one side of the course.
        course = self.to_shared @ cruise
        turn = (
            (1 - unsure) * c.course_turn * ca.dot(left_of(course), correction) / (ca.sumsqr(course) + _SLOW)
        )
        turn += (
            linked
            * ca.fmin(unsure + dt * c.link_turn, 1)
            * wrapped(ahead.heading - link.heading - self.heading)
        )

        self.position = coasted + correction
        self.heading = wrapped(self.heading + dt * motion.yaw_rate + turn)
        self.trust = ca.if_else(
            leads, 1, ca.fmin(link.found, latest(board, "trust_ahead", ahead.trust, linked))
        )
        for name in ("position", "heading", "trust"):
            board.keep(name, getattr(self, name))
