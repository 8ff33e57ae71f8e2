"""Where a follower wants to go: after the drone ahead, or to its place. Vectors are in its own frame."""

import casadi as ca

from volery.models.planar import clip, direction, left_of
from volery.tasks.follow.swarm.constants import Constants
from volery.tasks.follow.swarm.link import Link
from volery.tasks.follow.swarm.signals import limited, ramp

_NUDGE = 0.15
"""The most that the network adds, m/s."""
_CLOSE = 0.25
"""Within about this of its place, a drone is held there more firmly, m."""


def pursuit(c: Constants, link: Link, cruise_ahead: ca.SX, nudges: ca.SX) -> ca.SX:
    """It matches more of the other's velocity along the line of sight than across it, and so falls in behind."""
    along, across = (link.sight.T @ cruise_ahead).elements()
    closing = clip(c.pull * (link.range - c.distance), c.pull_limit)
    return link.sight @ (ca.vertcat(c.match * along + closing, c.side_match * across) + _NUDGE * nudges)


def to_place(c: Constants, miss: ca.SX, push: ca.SX, lifeline: ca.SX, lifeline_range: ca.SX) -> ca.SX:
    """Round whatever pushes back, always by the same hand, and never far from some drone of a lower rank."""
    approach = limited(c.place_pull * miss + c.place_grip * direction(miss, _CLOSE), c.place_speed)
    onward = direction(approach, 0.05)
    swerve = c.swerve * ca.fmax(-ca.dot(onward, push), 0) * left_of(onward)
    tether = ramp((lifeline_range - c.tether) / c.tether_width)
    return (1 - tether) * approach + tether * c.tether_speed * direction(lifeline) + swerve
