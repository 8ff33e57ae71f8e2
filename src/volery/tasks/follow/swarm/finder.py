"""Finds a neighbour's bearing and heading from ranges, with no first guess.

The range's rate is `theirs . their velocity - ours . our velocity`, where `ours` and `theirs` are the one line of
sight, in each drone's own frame. That is linear in both, so a plain Kalman filter has no wrong answer to settle on,
and no bank of filters is needed. It tells them apart because the two drones circle at different rates.
"""

from typing import NamedTuple

import casadi as ca

from volery.compiler.onboard import Board
from volery.models.kalman import Gaussian
from volery.models.planar import left_of, unit, wrapped
from volery.tasks.follow.swarm.constants import Constants
from volery.tasks.follow.swarm.link_filter import LinkFilter, Pose, Ranging

_SHORTEST_RANGE = 0.5
_UNKNOWN_RANGE, _UNKNOWN_DIRECTION = 400.0, 0.5
"""Variances: of any range within the radio's reach, and of each part of a unit vector."""
_MEMORY = "finder_"


class Sight(NamedTuple):
    range: ca.SX
    ours: ca.SX
    theirs: ca.SX

    @classmethod
    def unpacked(cls, x: ca.SX) -> "Sight":
        return cls(x[0], x[1:3], x[3:5])


def _directions(bearing: ca.SX, heading: ca.SX) -> ca.SX:
    return ca.vertcat(unit(bearing), unit(bearing - heading))


def _started(pose: Pose, is_known: ca.SX) -> Gaussian:
    """The range is left open, since the next one says more than any guess."""
    # Never exactly zero, which has no angle.
    directions = is_known * _directions(pose.bearing, pose.heading) + 1e-6
    variance = ca.if_else(is_known, pose.bearing_variance, _UNKNOWN_DIRECTION)
    return Gaussian(ca.vertcat(pose.range, directions), ca.diag(ca.vertcat(_UNKNOWN_RANGE, *[variance] * 4)))


class Finder:
    def __init__(self, board: Board, c: Constants, estimator: LinkFilter, is_typed: ca.SX) -> None:
        self._board, self._c, self._estimator = board, c, estimator
        self._estimate = _started(Pose.typed(board), is_typed).recalled(board, _MEMORY)

    def step(self, link: Ranging, restarts: ca.SX, start: Pose, is_known: ca.SX) -> None:
        board, c, dt = self._board, self._c, self._board.dt
        own, other = link.own.velocity, link.other.velocity
        estimate = _started(start, is_known).where(restarts, self._estimate)
        last = Sight.unpacked(estimate.mean)
        across = ca.dot(left_of(last.theirs), other) - ca.dot(left_of(last.ours), own)
        swing = across / ca.fmax(last.range, _SHORTEST_RANGE)

        def change(x: ca.SX, noise: ca.SX) -> ca.SX:
            sight = Sight.unpacked(x)
            parting = ca.dot(sight.theirs, other) - ca.dot(sight.ours, own)
            return dt * (ca.vertcat(parting, 0, 0, 0, 0) + noise)

        turning = c.finder_turning + c.finder_swing * swing**2
        variances = ca.vertcat(c.finder_along + link.unheard, *[turning] * 4)
        estimate = estimate.predicted(change, ca.SX.zeros(5), variances)
        # The turning is left out of the covariance, which is nearly round in each direction's two parts.
        turns = [(swing - motion.yaw_rate) * dt for motion in (link.own, link.other)]
        turned = [turn * left_of(x) - turn**2 / 2 * x for turn, x in zip(turns, last[1:], strict=True)]
        estimate = estimate._replace(mean=estimate.mean + ca.vertcat(0, *turned))
        estimate = self._estimator.ranged(board, c, "finder", estimate, link)
        self._estimate = estimate.or_else(_started(Pose.at(ca.SX([1, 0]), ca.SX(0), 1), ca.SX(0)))
        self._estimate.keep(board, _MEMORY)

    def pose(self) -> Pose:
        sight, covariance = Sight.unpacked(self._estimate.mean), self._estimate.covariance
        bearing, back = (ca.atan2(x[1], x[0]) for x in (sight.ours, sight.theirs))
        doubt = self._c.finder_doubt * ca.trace(covariance[1:, 1:]) / 4
        return Pose(ca.fmax(sight.range, _SHORTEST_RANGE), bearing, wrapped(bearing - back), doubt)

    def disagreement(self, bearing: ca.SX, heading: ca.SX) -> ca.SX:
        """How far these are from its own estimate, in squared standard deviations."""
        off = self._estimate.mean[1:] - _directions(bearing, heading)
        return ca.sum1(off**2 / (ca.diag(self._estimate.covariance)[1:] + self._c.finder_slack))
