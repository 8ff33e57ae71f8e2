"""The baseline for swarms: Li et al.'s method (arXiv 2003.05853), with its constants as genes.

Each drone keeps a plain extended Kalman filter of every neighbour's position and heading. A random flight starts
the filters, and a proportional law then steers. Two additions give it its best chance here: a push away from
neighbours, and some of the random flight kept up throughout.
"""

import math
from typing import Any, Literal

import casadi as ca

from volery.compiler.onboard import Board
from volery.compiler.symbols import column
from volery.models.kalman import Gaussian
from volery.models.planar import axes, direction, left_of, length, rotation, unit, wrapped
from volery.models.relative import Motion, first_pose
from volery.tasks.follow.follower import estimate_outputs, is_range, screened
from volery.tasks.follow.formations import Formation
from volery.tasks.follow.messages import Heard, Message, Mode
from volery.tasks.follow.swarm.member import AssumedNoise, Member, Place, link_inputs, standing, usable
from volery.tasks.follow.swarm.signals import eased

_NEVER = 1e3
_SIZES = [0, 3, 9, 11, 12, 13, 14]
"""A neighbour's row: its pose, that covariance, its velocity and yaw rate, its silence, and its mode."""


class Pairwise(Member):
    """Li et al.'s swarm: a plain filter for each neighbour, a random start, and a proportional law."""

    kind: Literal["pairwise"] = "pairwise"
    """Which steering law."""
    filter: AssumedNoise = AssumedNoise()
    """The noise that its filters assume."""

    def member_step(
        self, board: Board, inputs: Any, heard: ca.SX, formation: Formation, me: Place
    ) -> dict[str, ca.SX]:
        def gene(name: str, start: float, low: float, high: float) -> ca.SX:
            return board.genes(name, low=low, high=high, start=start, scale=(high - low) / 2)

        dt, ranks, news = board.dt, board.numbers(heard.size1()), board.table(heard)
        own = Motion.unpacked(
            usable(ca.vertcat(inputs.own_velocity, inputs.own_acceleration, inputs.own_yaw_rate))
        )
        factors = ca.exp(
            board.genes("log_variances", 5, low=-6, high=8, start=[1, 7, 1.9, -3.2, 1.2], scale=2)
        )
        noises = factors * ca.DM(
            [0.25**2, *map(self.filter.variance, ("yaw_rate_noise", "range_noise")), 10, 1]
        )
        position, heading = first_pose(board)
        blind = ca.vertcat(1, 0, 0, noises[3], 0, noises[3], 0, 0, noises[4], 0, 0, 0, _NEVER, 0)
        typed = ca.vertcat(position, heading, 0.04, 0, 0.04, 0, 0, 0.04, blind[9:])
        first = [
            ca.if_else(me.is_typed * (me.told_rank == n + 1), typed, blind) for n in range(heard.size1())
        ]
        last = board.table(ca.reshape(board.recall("neighbours", first), _SIZES[-1], -1).T)
        rows = ranks.map(lambda n: _tracked(last[n], Heard.unpacked(news[n]), own, noises, dt)).matrix()
        board.keep("neighbours", rows.T)
        tracks = board.table(rows)
        room, push_gain = gene("room", 1.24, 0.5, 2.5), gene("push", 2.45, 0, 3)

        def gathered(rank: ca.SX, so_far: ca.SX) -> ca.SX:
            offset, row = tracks[rank][:2], tracks[rank]
            flies = ca.logic_and(row[12] < self.message_timeout - dt / 2, row[13] != Mode.LANDING)
            before = ca.logic_and(flies, rank < me.rank)
            push = flies * ca.fmax(room - length(offset), 0) * direction(offset)
            ahead = ca.if_else(before, ca.vertcat(rank, row, news[rank]), so_far[4:])
            return ca.vertcat(so_far[:4] + ca.vertcat(flies, before, -push), ahead)

        found = ranks.fold(gathered, [0, 0, 0, 0, -1, 1] + [0] * (_SIZES[-1] - 1 + heard.size2()))
        others, before, push, followed = found[0], found[1], found[2:4], found[4]
        ahead, from_ahead = found[5 : 5 + _SIZES[-1]], Heard.unpacked(found[5 + _SIZES[-1] :])
        guide = ahead if formation.is_chain else rows[0, :].T
        velocity = eased(board, "guide", rotation(guide[2]) @ guide[9:11], gene("smoothing", 2.3, 0.2, 10))
        gain, distance = gene("gain", 0.32, 0, 3), gene("distance", 1.8, 1.0, 2.0)
        matches = ca.vertcat(gene("match", 0.64, 0, 1.5), gene("side_match", 1.06, -0.5, 1.5))
        if formation.is_chain:
            sight = axes(direction(guide[:2]))
            law = sight @ (matches * (sight.T @ velocity)) + gain * (guide[:2] - distance * sight[:, 0])
        else:
            place = rotation(guide[2]) @ formation.place(board, before, others + 1)
            law = matches[0] * velocity + gain * (guide[:2] + place)

        # Out for a moment in a new direction, and back again.
        clock = ca.fmod(board.recall("clock", 0) + dt, _NEVER)
        board.keep("clock", clock)
        legs = clock / gene("leg_time", 1.2, 0.4, 2.5) + 0.37 * me.rank
        course = math.tau * ca.fmod(0.618 * (ca.floor(legs / 2) + 1) ** 2 * (me.rank + 1.3), 1)
        wander = gene("start_speed", 0.46, 0.1, 0.8) * (1 - 2 * ca.fmod(ca.floor(legs), 2)) * unit(course)
        is_ready = ca.logic_or(board.recall("is_ready", me.is_typed), clock > gene("start_time", 28.5, 4, 29))
        board.keep("is_ready", is_ready)

        _, silences = screened(board, link_inputs(inputs, from_ahead))
        stalled = self.is_stalled(silences, dt, me.rank, followed)
        mode, unled = standing(
            board,
            me.rank,
            heard,
            from_ahead,
            is_ready=is_ready,
            must_land=inputs.land,
            stalled=stalled,
            patience=me.patience,
        )
        wanted = ca.if_else(
            is_ready,
            ca.if_else(me.rank == 0, usable(inputs.pilot_velocity), law)
            + push_gain * push
            + gene("kept_up", 0.49, 0, 1.2) * wander,
            wander,
        )
        command, hovering = self.commanded(wanted, stalled, mode)
        covariance = ca.blockcat([[ahead[3], ahead[4]], [ahead[4], ahead[5]]])
        return {
            "command": command,
            **estimate_outputs(ahead[:2], ahead[2], hovering, covariance),
            "mode": mode,
            "followed": followed,
            "message": Message(column(own), mode, unled).packed(),
        }


def _tracked(row: ca.SX, news: Heard, own: Motion, noises: ca.SX, dt: float) -> ca.SX:
    pose, triangle, velocity, yaw_rate, silence, mode = ca.vertsplit(row, _SIZES)
    theirs = Motion.unpacked(usable(news.message.motion))
    velocity, yaw_rate, mode = (
        ca.if_else(news.received, new, old)
        for new, old in ((theirs.velocity, velocity), (theirs.yaw_rate, yaw_rate), (news.message.mode, mode))
    )

    def change(x: ca.SX, u: ca.SX) -> ca.SX:
        return dt * ca.vertcat(rotation(x[2]) @ u[3:5] - u[:2] - u[2] * left_of(x[:2]), u[5] - u[2])

    estimate = Gaussian.unpacked(pose, triangle).predicted(
        change, ca.vertcat(own.velocity, own.yaw_rate, velocity, yaw_rate), noises[[0, 0, 1, 0, 0, 1]]
    )
    ranged = ca.logic_and(news.received, is_range(news.range))
    estimate = estimate.corrected(
        lambda x: length(x[:2]), ca.if_else(ranged, news.range, 0), noises[2], ranged
    )
    estimate = estimate.or_else(Gaussian(ca.SX([1, 0, 0]), ca.diag(noises[[3, 3, 4]])))
    silence = ca.if_else(news.received, 0, ca.fmin(silence + dt, _NEVER))
    return column(
        [
            estimate.mean[:2],
            wrapped(estimate.mean[2]),
            *estimate.triangle(),
            velocity,
            yaw_rate,
            silence,
            mode,
        ]
    )
