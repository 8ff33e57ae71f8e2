"""What every drone of a swarm does, whatever steers it: it counts its silences, and hovers or lands."""

import math
from abc import abstractmethod
from types import SimpleNamespace
from typing import Any, NamedTuple

import casadi as ca
from pydantic import Field

from volery.compiler.onboard import Board
from volery.models.planar import clip
from volery.models.relative import Motion
from volery.support.settings import Settings
from volery.tasks.follow.follower import Guards, Silences
from volery.tasks.follow.formations import Formation
from volery.tasks.follow.messages import Heard, Message, Mode, heard_rows

_GONE = 1e3
"""What a leader that lands reports as `unled`, s. All who hear that land too, and pass it on."""
_LARGEST_INPUT = 100.0
_OF_A_SWARM = ("mode", "followed", "message")


class AssumedNoise(Settings):
    """A noise that is left out is taken from the task, and then kept."""

    range_noise: float | None = Field(default=None, gt=0)
    """The standard deviation that the filter assumes, m."""
    yaw_rate_noise: float | None = Field(default=None, gt=0)
    """The same, rad/s."""

    def variance(self, name: str) -> float:
        return float(getattr(self, name)) ** 2


class Place(NamedTuple):
    """A drone's place in its swarm. What is `told_` or `is_typed` serves only for the first value of a memory."""

    rank: ca.SX
    told_rank: ca.SX
    is_typed: ca.SX
    """Whether it is told where the drone before it is."""
    drones: ca.SX
    patience: float
    """How long it hovers before it lands, s."""
    in_swarm: bool = True
    """False over a single link, where there is no one to talk to and no way to land."""


class Member(Guards):
    """A controller that every drone runs, the leader too, on the messages of all the others."""

    @abstractmethod
    def member_step(
        self, board: Board, inputs: Any, heard: ca.SX, formation: Formation, me: Place
    ) -> dict[str, ca.SX]:
        """`heard` has a row for each rank."""

    def swarm_step(self, board: Board, inputs: Any, formation: Formation) -> dict[str, ca.SX]:
        rank, drones = told_once(board, "rank", 1), told_once(board, "drones", 2)
        me = Place(rank, board.told("rank", 1), board.told("typed", 0), drones, self.hover_timeout)
        return self.member_step(board, inputs, heard_rows(inputs), formation, me)

    def step(self, board: Board, inputs: Any) -> dict[str, ca.SX]:
        """Over a single link: as the second of two drones, whose first sends no more than what it measures."""
        motion = ca.vertcat(inputs.leader_velocity, inputs.leader_acceleration, inputs.leader_yaw_rate)
        received = ca.logic_and(inputs.received, ca.sumsqr(motion) < _LARGEST_INPUT**2)
        message = Message(ca.if_else(received, motion, 0), Mode.FLYING)
        heard = ca.vertcat(received, inputs.range, message.packed()).T
        alone = SimpleNamespace(**vars(inputs), pilot_velocity=ca.SX.zeros(2), land=ca.SX(0))
        me = Place(ca.SX(1), ca.SX(1), ca.SX(1), ca.SX(2), math.inf, in_swarm=False)
        outputs = self.member_step(board, alone, heard, Formation(), me)
        return {name: value for name, value in outputs.items() if name not in _OF_A_SWARM}

    def is_stalled(self, silences: Silences, dt: float, rank: ca.SX, ahead: ca.SX) -> ca.SX:
        """Whether it lacks its own sensors, or any drone `ahead`, or that drone's range."""
        # Half a tick's margin keeps rounding in the sum of ticks from moving the moment.
        unlinked = ca.logic_or(ahead < 0, silences.range > self.range_timeout - dt / 2)
        return ca.logic_or(silences.own > self.message_timeout - dt / 2, ca.logic_and(rank > 0, unlinked))

    def commanded(self, wanted: ca.SX, stalled: ca.SX, mode: ca.SX) -> tuple[ca.SX, ca.SX]:
        """The command, and whether a guard holds it at zero."""
        # Scaled, not clipped, since clipping each axis would turn the command.
        wanted *= self.max_speed / ca.fmax(ca.mmax(ca.fabs(wanted)), self.max_speed)
        hovering = ca.logic_or(
            ca.logic_or(stalled, mode == Mode.LANDING), ca.logic_not(ca.sumsqr(wanted) < ca.inf)
        )
        return ca.if_else(hovering, 0, clip(wanted, self.max_speed)), hovering


def told_once(board: Board, name: str, default: float) -> ca.SX:
    return board.recall(f"own_{name}", board.told(name, default))


def link_inputs(inputs: Any, news: Heard) -> SimpleNamespace:
    """The inputs of a single link, to the drone that `news` came from."""
    leader = Motion.unpacked(news.message.motion)
    return SimpleNamespace(
        **{f"own_{name}": getattr(inputs, f"own_{name}") for name in Motion._fields},
        **{f"leader_{name}": value for name, value in leader._asdict().items()},
        received=news.received,
        range=news.range,
    )


def usable(value: ca.SX) -> ca.SX:
    """Zeros, if any part is absurd or no number."""
    return ca.if_else(ca.sumsqr(value) < _LARGEST_INPUT**2, value, 0)


def standing(
    board: Board,
    rank: ca.SX,
    heard: ca.SX,
    ahead: Heard,
    *,
    is_ready: Any,
    must_land: Any,
    stalled: Any,
    patience: float,
) -> tuple[ca.SX, ca.SX]:
    """Its mode, and for how long it has been unled. It flies once it `is_ready`.

    It lands, for good, when it must, or has been `stalled` or unled for `patience` seconds.
    """
    mode, unled, waited = board.recall("standing", [Mode.FINDING, 0, 0]).elements()
    reports = (
        board.table(heard).map(lambda row: ca.if_else(row[0], Heard.unpacked(row).message.unled, 0)).max(0)
    )
    all_land = ca.fmax(unled, reports) >= _GONE
    unled = ca.if_else(ahead.received, ahead.message.unled, ca.fmin(unled + board.dt, _GONE / 2))
    unled = ca.if_else(rank > 0, ca.if_else(all_land, _GONE, unled), 0)
    waited = ca.if_else(stalled, ca.fmin(waited + board.dt, _GONE), 0)
    lands = ca.logic_or(must_land, ca.fmax(unled, waited) > patience)
    mode = ca.fmax(mode, ca.if_else(lands, Mode.LANDING, ca.if_else(is_ready, Mode.FLYING, Mode.FINDING)))
    unled = ca.if_else(rank > 0, unled, _GONE * (mode == Mode.LANDING))
    board.keep("standing", [mode, unled, waited])
    return mode, unled
