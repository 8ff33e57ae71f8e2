"""The thesis's two neural steering laws."""

from typing import Literal

import casadi as ca
from pydantic import Field, PositiveFloat

from volery.compiler.onboard import Board
from volery.models.relative import Belief, Readings
from volery.policies.networks import Network
from volery.tasks.follow.follower import Follower


class Recurrent(Follower):
    """The thesis's recurrent network. Inputs: p - v2, v1 and v2 from the filter. Its rate, in Hz, is a gene."""

    kind: Literal["recurrent"] = "recurrent"
    """Which steering law."""
    network: Network = Network(recurrent=True)
    """The network's shape."""
    rates: tuple[PositiveFloat, ...] = Field(default=(20.0, 10.0, 5.0, 1.0), min_length=1)
    """The rates that evolution chooses from, Hz (thesis). Each is rounded to a whole number of ticks."""

    def steer(self, board: Board, belief: Belief, readings: Readings) -> ca.SX:
        countdown = board.recall("countdown", 0)
        awake = countdown < 0.5
        inputs = ca.vertcat(
            belief.position - belief.leader_velocity, belief.own_velocity, belief.leader_velocity
        )
        fresh = self.max_speed * self.network(board, inputs, 2, awake=awake)
        period = ca.floor(1 / (board.choice("rate", self.rates) * board.dt) + 0.5)
        board.keep("countdown", ca.if_else(awake, period, countdown) - 1)
        command = ca.if_else(awake, fresh, board.recall("command", [0, 0]))
        board.keep("command", command)
        return command


class FeedForward(Follower):
    """Chapter 5's two networks, one for the first follower and one for the rest. Inputs: p and v2 - v1."""

    kind: Literal["feed-forward"] = "feed-forward"
    """Which steering law."""
    network: Network = Network()
    """The shape of each network."""

    def steer(self, board: Board, belief: Belief, readings: Readings) -> ca.SX:
        rank = board.recall("rank", board.told("rank", 2))
        inputs = ca.vertcat(belief.position, belief.leader_velocity - belief.own_velocity)
        first, rest = (self.network(board, inputs, 2, name=name) for name in ("first", "rest"))
        # Two selections, so that the engine skips whichever network this drone does not use.
        return self.max_speed * (ca.if_else(rank < 1.5, first, 0) + ca.if_else(rank > 1.5, rest, 0))
