"""Follows the one drone ahead: finds it, tracks it, and finds it again when the track has gone wrong."""

from typing import NamedTuple

import casadi as ca

from volery.compiler.onboard import Board
from volery.models.planar import axes, unit
from volery.tasks.follow.swarm.constants import Constants
from volery.tasks.follow.swarm.finder import Finder
from volery.tasks.follow.swarm.link_filter import LinkFilter, Pose, Ranging
from volery.tasks.follow.swarm.signals import ramp

_LONG_AGO = 1e3
"""s. A clock stops here, before float32 loses its ticks."""


class Link(NamedTuple):
    range: ca.SX
    sight: ca.SX
    """The axes along and across the line to the drone ahead, in the drone's own frame."""
    heading: ca.SX
    variances: ca.SX
    """Of the range and the bearing."""
    studied: ca.SX
    """For how long ranges have come, s."""
    found: ca.SX
    settled: ca.SX
    """From 0 to 1: whether it has a first idea of the bearing, and a good one."""
    alarm: ca.SX
    """1 when the track is found wrong, and then falling to 0."""

    @property
    def position(self) -> ca.SX:
        return self.range * self.sight[:, 0]

    def position_covariance(self) -> ca.SX:
        return self.sight @ ca.diag(self.variances * ca.vertcat(1, self.range**2)) @ self.sight.T


def tracked(
    board: Board, c: Constants, filter: LinkFilter, ranging: Ranging, typed: ca.SX, switches: ca.SX, new: Pose
) -> Link:
    """When it `switches` to another drone, it starts from the pose `new`. `typed` is told before the flight."""
    dt = board.dt
    studied, mismatch, alarm, unranged = board.recall("link", [typed * _LONG_AGO, 0, 0, _LONG_AGO]).elements()
    finder = Finder(board, c, ranging, switches, lambda x: filter.ranged(board, c, "finder", x, ranging))
    gone_wrong = mismatch > c.mismatch_limit
    restarts = ca.logic_or(ca.logic_or(studied < c.finding_time, gone_wrong), switches)
    start = Pose(*ca.if_else(switches, ca.vertcat(*new), ca.vertcat(*finder.pose())).elements())
    estimate = filter.track(board, c, ranging, restarts, start)
    distance, bearing, heading = estimate.mean.elements()[:3]

    mismatch += c.mismatch_rate * dt * (finder.disagreement(bearing, heading) - mismatch)
    alarm = ca.if_else(gone_wrong, 1, ca.fmax(alarm - dt / c.alarm_time, 0))
    unranged = ca.if_else(ranging.has_range, 0, ca.fmin(unranged + dt, _LONG_AGO))
    studied = ca.fmin(studied + dt * (unranged < 0.5), _LONG_AGO)
    board.keep("link", [studied, ca.if_else(restarts, 0, mismatch), alarm, unranged])
    return Link(
        distance,
        axes(unit(bearing)),
        heading,
        ca.diag(estimate.covariance)[:2],
        studied,
        ramp((studied - c.first_guess_time) / ca.fmax(c.finding_time - c.first_guess_time, 0.5)),
        ramp((studied - c.finding_time) / c.settling_time),
        alarm,
    )
