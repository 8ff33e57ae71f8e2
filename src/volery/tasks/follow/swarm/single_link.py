"""A follower that hears only the drone ahead, as a member of a swarm: so that one interface serves every kind."""

from typing import Any

import casadi as ca

from volery.compiler.onboard import Board, Control
from volery.models.planar import clip
from volery.tasks.follow.follower import Follower
from volery.tasks.follow.messages import Heard, Message, Mode, heard_rows
from volery.tasks.follow.swarm.member import link_inputs, standing, told_once, usable

_ABSURD = 1e6
"""In place of a reading that is no number. Whoever hears it takes it for missing."""


def chain_step(follower: Follower, board: Board, inputs: Any, control: Control) -> dict[str, ca.SX]:
    """It cannot close up, so it lands when the drone ahead does."""
    rank = told_once(board, "rank", 1)
    news = Heard.unpacked(ca.if_else(rank > 0, board.table(heard_rows(inputs))[rank - 1], 0))
    outputs = dict(control(board, link_inputs(inputs, news)))
    stalled = ca.logic_and(rank > 0, outputs["hovering"])
    ahead_lands = ca.logic_and(news.received, news.message.mode == Mode.LANDING)
    mode, unled = standing(
        board,
        rank,
        heard_rows(inputs),
        news,
        is_ready=1,
        must_land=ca.logic_or(inputs.land, ahead_lands),
        stalled=stalled,
        patience=follower.hover_timeout,
    )
    command = ca.if_else(
        rank > 0, outputs["command"], clip(usable(inputs.pilot_velocity), follower.max_speed)
    )
    hovering = ca.logic_or(stalled, mode == Mode.LANDING)
    motion = ca.vertcat(inputs.own_velocity, inputs.own_acceleration, inputs.own_yaw_rate)
    has_motion = ca.sumsqr(motion) < ca.inf
    return outputs | {
        "command": ca.if_else(hovering, 0, command),
        "hovering": hovering,
        "mode": mode,
        "followed": rank - 1,
        "message": Message(ca.if_else(has_motion, motion, _ABSURD), mode, unled).packed(),
    }
