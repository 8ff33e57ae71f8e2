"""The link to the one drone ahead: finds it, tracks it, and finds it again when the track has gone wrong."""

from typing import NamedTuple

import casadi as ca

from volery.compiler.onboard import Board
from volery.compiler.symbols import column
from volery.models.planar import axes, rotation, unit
from volery.models.relative import Motion, Readings
from volery.tasks.follow.messages import Message
from volery.tasks.follow.swarm.constants import Constants
from volery.tasks.follow.swarm.finder import Finder
from volery.tasks.follow.swarm.link_filter import LinkFilter, Pose, Ranging, State
from volery.tasks.follow.swarm.member import Place
from volery.tasks.follow.swarm.odometry import Odometry
from volery.tasks.follow.swarm.signals import LONG_AGO, eased, latest, ramp

_LONGEST_COAST = 0.4
"""For this long into a gap, the other drone is taken to keep its acceleration, s."""
_COUNTING_RATE = 0.2
"""Of the running mean of the ranges that come each second, 1/s."""
_RANGING = 0.5
"""Ranges are coming if the last is no older, s."""


class Link(NamedTuple):
    """Vectors are in the drone's own frame."""

    followed: ca.SX
    """The rank of the drone ahead."""
    range: ca.SX
    sight: ca.SX
    """The axes along and across the line to it."""
    heading: ca.SX
    cruise: ca.SX
    weave: ca.SX
    """The two parts of its velocity."""
    variances: ca.SX
    """Of the range and the bearing."""
    wary: ca.SX
    """From 0 to 1: whether ranges have been scarce, or far too long."""
    studied: ca.SX
    """For how long ranges have come, s. Scarce ones count for less."""
    found: ca.SX
    settled: ca.SX
    """From 0 to 1: whether it has a first idea of the bearing, and a good one."""
    doubt: ca.SX
    """From 0 to 1: how much the finder disagrees."""
    alarm: ca.SX
    """1 when the track is thrown away, and then falling to 0."""

    @property
    def position(self) -> ca.SX:
        return self.range * self.sight[:, 0]

    def position_covariance(self) -> ca.SX:
        return self.sight @ ca.diag(self.variances * ca.vertcat(1, self.range**2)) @ self.sight.T


class Candidate(NamedTuple):
    """The drone that should be followed now. What it says counts only if `Readings.has_leader`."""

    rank: ca.SX
    message: Message
    pose: Pose
    """By the shared frame."""
    is_placed: ca.SX
    """Whether that frame can be trusted for both."""


def tracked(
    board: Board,
    c: Constants,
    estimator: LinkFilter,
    me: Place,
    own: Odometry,
    readings: Readings,
    ahead: Candidate,
) -> Link:
    dt, arrived = board.dt, readings.has_leader
    first = [me.told_rank - 1, me.is_typed * LONG_AGO, 0, 0, LONG_AGO]
    followed, studied, mismatch, alarm, unranged = board.recall("link", first).elements()
    switches = ca.logic_and(arrived, ahead.rank != followed)
    studied = ca.if_else(ca.logic_and(switches, ca.logic_not(ahead.is_placed)), 0, studied)

    cruise = rotation(-ahead.message.heading) @ ahead.message.cruise
    said = latest(board, "said_ahead", column([*readings.leader, ahead.message.noise, cruise]), arrived)
    other, noise, cruise = Motion.unpacked(said), said[5], said[6:]
    coasted = other.velocity + ca.fmin(readings.silence, _LONGEST_COAST) * other.acceleration
    # In a swarm, messages and ranges are a step old.
    then = Motion.unpacked(board.delayed("own_motion", column(own.motion), int(me.in_swarm)))
    ranging = Ranging(
        then,
        other._replace(velocity=coasted),
        readings.range,
        readings.has_range,
        readings.silence,
        own.noise + noise,
    )

    finder = Finder(board, c, estimator, me.is_typed)
    finder.step(ranging, switches, ahead.pose, ahead.is_placed)
    gone_wrong = mismatch > c.mismatch_limit
    restarts = ca.logic_or(ca.logic_or(studied < c.finding_time, gone_wrong), switches)
    doubt = ramp((mismatch - c.doubt_from) / c.doubt_width)
    estimate = estimator.track(board, c, ranging, restarts, finder.pose(), doubt)
    x = State.unpacked(estimate.mean)

    mismatch += c.mismatch_rate * dt * (finder.disagreement(x.bearing, x.heading) - mismatch)
    alarm = ca.if_else(gone_wrong, 1, ca.fmax(alarm - dt / c.alarm_time, 0))
    unranged = ca.if_else(readings.has_range, 0, ca.fmin(unranged + dt, LONG_AGO))
    range_rate = eased(board, "range_rate", readings.has_range / dt, _COUNTING_RATE, first=c.wary_range_rate)
    scarce = ramp(c.wary_range_rate - range_rate)
    studied = ca.fmin(studied + dt * (unranged < _RANGING) * (1 - c.wary_patience * scarce), LONG_AGO)
    followed = ca.if_else(arrived, ahead.rank, followed)
    board.keep("link", [followed, studied, ca.if_else(restarts, 0, mismatch), alarm, unranged])
    blocked = ca.fmax(ramp(x.excess / c.wary_excess - 1), board.recall("blocked", 0) - dt / c.wary_time)
    board.keep("blocked", blocked)
    wary = ca.fmax(blocked, scarce)
    to_own = rotation(x.heading)
    return Link(
        followed,
        x.range,
        axes(unit(x.bearing)),
        x.heading,
        to_own @ cruise,
        to_own @ (coasted - cruise),
        ca.diag(estimate.covariance)[:2],
        wary,
        studied,
        ramp((studied - c.first_guess_time) / ca.fmax(c.finding_time - c.first_guess_time, 1)),
        ramp((studied - c.finding_time) / c.settling_time),
        doubt,
        alarm,
    )
