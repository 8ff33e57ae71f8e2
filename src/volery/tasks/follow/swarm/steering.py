"""Where a follower wants to go: after the drone ahead, or to its place. Vectors are in its own frame."""

import casadi as ca

from volery.compiler.onboard import Board
from volery.models.planar import clip, direction, left_of, rotation
from volery.tasks.follow.formations import Formation
from volery.tasks.follow.swarm.constants import Constants
from volery.tasks.follow.swarm.frame import Frame
from volery.tasks.follow.swarm.link import Link
from volery.tasks.follow.swarm.neighbours import Lifeline, Neighbours, Surroundings
from volery.tasks.follow.swarm.signals import latest, limited, ramp

_NUDGE = 0.15
"""The most that the network adds, m/s."""
_CLOSE = 0.25
"""Within about this of its place, a drone is held there more firmly, m."""
_EASING_IN = 2.0
"""s."""


def pursuit(c: Constants, link: Link, nudges: ca.SX) -> ca.SX:
    """It matches more of the other's velocity along the line of sight than across it, and so falls in behind."""
    along, across = (link.sight.T @ link.cruise).elements()
    excess = link.range - c.distance - c.wary_distance * link.wary
    closing = clip(c.pull * (1 - c.wary_pull * link.wary) * excess + c.stiffening * excess**3, c.pull_limit)
    return link.sight @ (ca.vertcat(c.match * along + closing, c.side_match * across) + _NUDGE * nudges)


def offset_of_place(
    board: Board, formation: Formation, neighbours: Neighbours, around: Surroundings, frame: Frame
) -> ca.SX:
    """The drones that still fly take the first places, and so close up when one leaves."""
    news = neighbours.from_leader
    heading = latest(board, "heading_of_leader", news.message.heading, news.received)
    place = rotation(heading) @ formation.place(board, around.before, around.others + 1)
    return frame.own(neighbours.leader.position + place - frame.position)


def to_place(c: Constants, miss: ca.SX, push: ca.SX, lifeline: Lifeline, link: Link, frame: Frame) -> ca.SX:
    """Round whatever pushes back, always by the same hand, and never far from some drone of a lower rank."""
    approach = limited(c.place_pull * miss + c.place_grip * direction(miss, _CLOSE), c.place_speed)
    onward = direction(approach, 0.05)
    swerve = c.swerve * ca.fmax(-ca.dot(onward, push), 0) * left_of(onward)
    tether = ramp((lifeline.range - c.tether) / c.tether_width)
    homing = c.tether_speed * frame.own(direction(lifeline.offset))
    begun = ramp((link.studied - c.finding_time - c.assembly_delay) / _EASING_IN)
    return begun * ((1 - tether) * approach + tether * homing + swerve)
