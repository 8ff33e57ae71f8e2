"""Finds a neighbour's bearing and heading from ranges, with no first guess.

The range's rate is `theirs . their velocity - ours . our velocity`, where `ours` and `theirs` are the one line of
sight, in each drone's own frame. That is linear in both, so a plain Kalman filter has no wrong answer to settle on,
and no bank of filters is needed. It tells them apart because the two drones weave at different rates.
"""

from collections.abc import Callable
from typing import NamedTuple

import casadi as ca

from volery.compiler.onboard import Board
from volery.models.kalman import Gaussian
from volery.models.planar import left_of, unit, wrapped
from volery.tasks.follow.swarm.constants import Constants
from volery.tasks.follow.swarm.link_filter import Pose, Ranging

_SHORTEST_RANGE = 0.5
_UNKNOWN_RANGE, _UNKNOWN_DIRECTION = 400.0, 0.5
"""Variances: of any range within the radio's reach, and of each part of a unit vector."""


class Sight(NamedTuple):
    range: ca.SX
    ours: ca.SX
    theirs: ca.SX

    @classmethod
    def unpacked(cls, x: ca.SX) -> "Sight":
        return cls(x[0], x[1:3], x[3:5])


def _unknown() -> Gaussian:
    return Gaussian(ca.SX([2, *[1e-6] * 4]), ca.diag(ca.SX([_UNKNOWN_RANGE, *[_UNKNOWN_DIRECTION] * 4])))


class Finder:
    def __init__(
        self,
        board: Board,
        c: Constants,
        link: Ranging,
        forgets: ca.SX,
        ranged: Callable[[Gaussian], Gaussian],
    ) -> None:
        """Takes one step. `ranged` corrects an estimate whose first state is the range."""
        dt, own, other = board.dt, link.own.velocity, link.other.velocity
        estimate = _unknown().where(forgets, _unknown().recalled(board, "finder_"))
        last = Sight.unpacked(estimate.mean)
        across = ca.dot(left_of(last.theirs), other) - ca.dot(left_of(last.ours), own)
        swing = across / ca.fmax(last.range, _SHORTEST_RANGE)

        def change(x: ca.SX, noise: ca.SX) -> ca.SX:
            sight = Sight.unpacked(x)
            return dt * (
                ca.vertcat(ca.dot(sight.theirs, other) - ca.dot(sight.ours, own), 0, 0, 0, 0) + noise
            )

        turning = c.finder_turning + c.finder_swing * swing**2
        variances = ca.vertcat(c.finder_along + ca.fmin(link.silence, 3) ** 2, *[turning] * 4)
        estimate = estimate.predicted(change, ca.SX.zeros(5), variances)
        # The turning is left out of the covariance, which is nearly round in each direction's two parts.
        turns = [(swing - motion.yaw_rate) * dt for motion in (link.own, link.other)]
        turned = [turn * left_of(x) - turn**2 / 2 * x for turn, x in zip(turns, last[1:], strict=True)]
        estimate = ranged(estimate._replace(mean=estimate.mean + ca.vertcat(0, *turned))).or_else(_unknown())
        estimate.keep(board, "finder_")
        self._c, self._estimate = c, estimate

    def pose(self) -> Pose:
        sight, covariance = Sight.unpacked(self._estimate.mean), self._estimate.covariance
        bearing, back = (ca.atan2(x[1], x[0]) for x in (sight.ours, sight.theirs))
        doubt = self._c.finder_doubt * ca.trace(covariance[1:, 1:]) / 4
        return Pose(ca.fmax(sight.range, _SHORTEST_RANGE), bearing, wrapped(bearing - back), doubt)

    def disagreement(self, bearing: ca.SX, heading: ca.SX) -> ca.SX:
        """How far these are from its own estimate, in squared standard deviations."""
        off = self._estimate.mean[1:] - ca.vertcat(unit(bearing), unit(bearing - heading))
        return ca.sum1(off**2 / (ca.diag(self._estimate.covariance)[1:] + self._c.finder_slack))
