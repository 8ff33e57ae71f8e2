"""Our steering law."""

from typing import Literal

import casadi as ca

from volery.compiler.onboard import Board
from volery.models.planar import axes, direction, length, rotation
from volery.models.relative import Belief, Readings
from volery.policies.networks import Network
from volery.tasks.follow.follower import Follower

_USUAL_SPEED = 0.25
_USUAL_DOUBT = 0.2
_SETTLING_TIME = 5.0
"""The scales of the network's inputs, in m/s, in m or rad, and in s."""


class LineOfSight(Follower):
    """Pursuit along the line of sight, a weave across it, and a network that adjusts both."""

    kind: Literal["line-of-sight"] = "line-of-sight"
    """Which steering law."""
    network: Network = Network(hidden=16)
    """The network's shape."""

    def steer(self, board: Board, belief: Belief, readings: Readings) -> ca.SX:
        def constant(name: str, start: float, low: float, high: float, scale: float = 0.5) -> ca.SX:
            return board.genes(name, low=low, high=high, start=start, scale=scale)

        # Every vector below is (along, across) the line of sight, so no heading can matter to the network.
        sight = axes(direction(belief.position))
        excess = length(belief.position) - constant("distance", 1.4, 0.8, 2.2)
        leader = sight.T @ (rotation(belief.heading) @ belief.leader_velocity)
        own = sight.T @ belief.own_velocity
        trend = board.recall("trend", [0, 0])
        trend += (leader - trend) * (board.dt * constant("trend_rate", 0.7, 0.05, 5))
        across = sight[:, 1]
        variances = ca.vertcat(across.T @ belief.position_covariance @ across, belief.heading_variance)
        settling = board.recall("settling", 1)
        phase = board.recall("phase", [1, 0])

        cruising = ca.vertcat(_USUAL_SPEED, 0)
        inputs = ca.vertcat(
            2 * excess,
            *((velocity - cruising) * (1 / _USUAL_SPEED) for velocity in (leader, own, trend)),
            ca.sqrt(ca.fabs(variances)) * (1 / _USUAL_DOUBT) - 1,
            10 * belief.surprise,
            2 * settling,
            phase,
        )
        along, sideways, hurry, swing = self.network(board, inputs, 4).elements()

        # The weave's phase is a unit vector, turned and brought back to length with no sine or root.
        phase = axes(phase) @ ca.vertcat(
            1, board.dt * constant("weave_rate", 1.5, 0.2, 5, scale=1) * (1 + hurry)
        )
        board.keep("phase", phase * (1.5 - 0.5 * ca.sumsqr(phase)))
        board.keep("trend", trend)
        board.keep("settling", ca.fmax(settling - board.dt / _SETTLING_TIME * settling, 1e-6))

        weave = constant("weave", 0.2, 0, 0.6, scale=0.2) * (1 + swing) * phase[1]
        command = sight @ ca.vertcat(
            constant("match", 0.7, 0, 1.5) * leader[0] + constant("pull", 0.7, 0, 3) * excess + 0.3 * along,
            constant("side_match", 0.2, -1, 1.5) * leader[1] + weave + 0.4 * sideways,
        )
        # Scaled, not clipped, since clipping each axis would turn the command.
        return command * (self.max_speed / ca.fmax(ca.mmax(ca.fabs(command)), self.max_speed))
