"""Our swarm controller: one drone's step, from what it hears to what it commands and says."""

from typing import Any, Literal

import casadi as ca
from pydantic import Field

from volery.compiler.onboard import Board
from volery.compiler.symbols import column
from volery.models.planar import direction, length, rotation
from volery.models.relative import Motion
from volery.policies.networks import Network
from volery.tasks.follow.follower import estimate_outputs, screened
from volery.tasks.follow.formations import Formation
from volery.tasks.follow.messages import Heard, Message, Mode
from volery.tasks.follow.swarm.constants import Constants
from volery.tasks.follow.swarm.flow_check import checked_flow
from volery.tasks.follow.swarm.frame import Frame
from volery.tasks.follow.swarm.link import tracked
from volery.tasks.follow.swarm.link_filter import LinkFilter, Ranging
from volery.tasks.follow.swarm.member import Member, Place, link_inputs, standing, usable
from volery.tasks.follow.swarm.neighbours import Neighbours, Own
from volery.tasks.follow.swarm.odometry import USUAL_NOISE, odometry
from volery.tasks.follow.swarm.signals import eased, greatest, latest, limited, ramp
from volery.tasks.follow.swarm.steering import pursuit, to_place
from volery.tasks.follow.swarm.weave import Weave

_CRUISE_RATE = 0.8
"""Over a single link, the other's cruise is its velocity smoothed at this rate, 1/s."""
_READY, _ENOUGH_HEARD = 0.2, 4
"""The leader sets off once the swarm's trouble is below this, and it hears all or this many."""


class Swarm(Member):
    """Finds its neighbours from ranges alone, follows in a chain or holds a place, and keeps clear of all."""

    kind: Literal["swarm"] = "swarm"
    """Which steering law."""
    filter: LinkFilter = LinkFilter()
    """How it estimates where the drone ahead is."""
    network: Network = Network(hidden=6)
    """The shape of the network that adjusts the pursuit and the weave."""
    longest_search: float = Field(default=29.0, gt=0)
    """The leader waits at most this long for the swarm to find its bearings, s."""

    def member_step(
        self, board: Board, inputs: Any, heard: ca.SX, formation: Formation, me: Place
    ) -> dict[str, ca.SX]:
        c = Constants(board, formation.is_chain)
        dt, rank, leads = board.dt, me.rank, me.rank == 0
        heard = heard if me.in_swarm else _as_if_from_a_member(board, c, Heard.unpacked(heard.T))
        frame, weave = Frame(board, c), Weave(board, c)
        cruise, last_command = board.recall("cruise", [0, 0]), board.recall("command", [0, 0])
        own = Own(rank, frame.position, frame.to_shared @ cruise, frame.trust, weave.sway)
        neighbours = Neighbours(board, c, heard, own, self.message_timeout)
        ahead, news = neighbours.ahead()
        readings, silences = screened(board, link_inputs(inputs, news))
        mine = odometry(board, c, "own", readings.own, readings.has_own)
        flow = checked_flow(board, readings, last_command)

        linked, message = readings.has_leader, news.message
        followed = board.recall("followed", me.told_rank - 1)
        switches = ca.logic_and(linked, ahead != followed)
        board.keep("followed", followed := ca.if_else(linked, ahead, followed))
        said = latest(
            board,
            "said_ahead",
            column([*readings.leader, message.noise, rotation(-message.heading) @ message.cruise]),
            linked,
        )
        other, other_noise, other_cruise = Motion.unpacked(said), said[5], said[6:]
        other = other._replace(velocity=other.velocity + ca.fmin(silences.leader, 0.4) * other.acceleration)
        # Messages and ranges are a step old.
        then = Motion.unpacked(board.delayed("own_motion", column(mine.motion), int(me.in_swarm)))
        ranging = Ranging(
            then, other, readings.range, readings.has_range, silences.leader, mine.noise + other_noise
        )
        link = tracked(board, c, self.filter, ranging, me.is_typed, switches, frame.pose_of(message))
        around, lifeline = neighbours.surroundings(followed, formation.is_chain), neighbours.lifeline()
        frame.advance(mine.motion, cruise, link, message, linked, around, leads)

        cruise_ahead, push = rotation(link.heading) @ other_cruise, frame.own(around.push)
        senses = ca.vertcat(
            2 * (link.range - c.distance),
            4 * link.sight.T @ cruise_ahead,
            4 * link.sight.T @ cruise,
            8 * ca.sqrt(ca.fabs(link.variances[1])) - 1,
            ramp(2 - around.nearest),
            ca.fmin(mine.noise / USUAL_NOISE, 3) - 1,
        )
        nudges = self.network(board, senses, 3)
        stray = ramp((lifeline.range - c.stray_range) / c.stray_width)
        trouble = greatest(1 - link.settled, link.alarm, stray)
        estimate = link.position
        if formation.is_chain:
            goal, size = pursuit(c, link, cruise_ahead, nudges[:2]), c.weave * (1 + nudges[2])
        else:
            leader = neighbours.leader
            heading = latest(
                board,
                "heading_of_leader",
                neighbours.from_leader.message.heading,
                neighbours.from_leader.received,
            )
            place = formation.place(board, around.before, around.others + 1)
            miss = frame.own(leader.position + rotation(heading) @ place - frame.position)
            assembling = ramp(
                (
                    link.studied
                    - c.finding_time
                    - c.assembly_delay
                    - c.assembly_stagger * (around.before - (c.assembly_stagger < 0) * around.others)
                )
                / 2
            )
            goal = frame.own(leader.cruise) + assembling * to_place(
                c, miss, push, frame.own(lifeline.offset), lifeline.range
            )
            size = c.weave
            trouble = ca.fmax(
                trouble, 1.5 * _READY * (leader.mode == Mode.FINDING) * ramp(length(miss) - c.placed)
            )
            estimate = latest(
                board,
                "estimate_in_frame",
                frame.own(message.position + dt * message.cruise - frame.position),
                linked,
            )

        behind = ca.fmax(around.trouble, board.recall("trouble_behind", 1 - me.is_typed) - dt)
        board.keep("trouble_behind", behind)
        trouble = ca.if_else(leads, behind, ca.fmax(trouble, behind))
        stalled = self.is_stalled(silences, dt, rank, ahead)
        clock = ca.fmin(board.recall("clock", 0) + dt, 1e3)
        board.keep("clock", clock)
        gathered = ca.logic_and(behind < _READY, around.others >= ca.fmin(me.drones - 1, _ENOUGH_HEARD))
        is_ready = ca.if_else(leads, ca.logic_or(gathered, clock > self.longest_search), link.settled >= 1)
        must_land = ca.logic_or(inputs.land, flow.failed * me.in_swarm)
        mode, unled = standing(
            board, rank, news, is_ready=is_ready, must_land=must_land, stalled=stalled, patience=me.patience
        )
        piloted = (mode == Mode.FLYING) * (1 - ramp(c.waiting * behind)) * usable(inputs.pilot_velocity)

        goal = ca.if_else(leads, piloted, link.found * goal) + c.push * push
        goal += c.escape * around.escape + c.recall * stray * limited(lifeline.slope, 1)
        cruise += ca.fmin(c.cruise_rate * dt, 1) * (goal - cruise)
        board.keep("cruise", cruise)
        wanted = (
            cruise
            + c.haste * (goal - cruise)
            + weave.velocity(
                ca.fmod(around.before, 2),
                ca.if_else(leads, direction(cruise, 0.1), link.settled * link.sight[:, 0]),
                ca.if_else(leads, c.leader_weave, size)
                * ca.fmin(mine.noise / USUAL_NOISE, 1.3) ** c.noise_weave,
                ca.if_else(leads, c.leader_roundness, c.roundness),
                greatest(
                    c.trouble_weave * trouble,
                    flow.suspicion * me.in_swarm,
                    c.danger_weave * (c.guard_range - around.nearest),
                ),
                rotation(link.heading) @ (other.velocity - other_cruise),
            )
        )

        command, hovering = self.commanded(wanted, stalled, mode)
        board.keep("command", command)
        said = Message(
            column(mine.motion),
            mode,
            unled,
            mine.noise,
            trouble,
            frame.trust,
            frame.position,
            frame.heading,
            frame.to_shared @ cruise,
        )
        return {
            "command": command,
            **estimate_outputs(estimate, link.heading, hovering, link.position_covariance()),
            "mode": mode,
            "followed": followed,
            "message": said.packed(),
            "debug": ca.vertcat(
                flow.evidence,
                flow.noise,
                mine.noise,
                link.alarm,
                link.variances[1],
                trouble,
                frame.heading,
                frame.position,
            ),
        }


def _as_if_from_a_member(board: Board, c: Constants, news: Heard) -> ca.SX:
    """A single link carries only raw readings, so the work that a sender does in a swarm is done here."""
    other = odometry(board, c, "leader", Motion.unpacked(news.message.motion), news.received)
    cruise = eased(board, "leader_cruise", other.motion.velocity, _CRUISE_RATE)
    message = Message(column(other.motion), Mode.FLYING, noise=other.noise, trust=1, cruise=cruise)
    return ca.vertcat(news.received, news.range, message.packed()).T
