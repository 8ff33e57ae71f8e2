"""The motion that keeps bearings observable: a weave across the line of sight, which opens to a circle in need."""

import casadi as ca

from volery.compiler.onboard import Board
from volery.models.planar import axes, clip, direction, left_of
from volery.tasks.follow.swarm.constants import Constants
from volery.tasks.follow.swarm.neighbours import BASELINE_RATE
from volery.tasks.follow.swarm.signals import eased, ramp

_RESPONSE_RATE = 1.8
"""How soon a command shows in a smoothed range, 1/s."""
_FACING_RATE = 2.0
_LEAST_SWAY = 0.002
"""m2."""


class Weave:
    def __init__(self, board: Board, c: Constants, clock: ca.SX) -> None:
        self._board, self._c = board, c
        self._sway, self._power = board.recall("sway", [0, 0]), board.recall("sway_power", 0.01)
        self.sway = self._sway / (self._power + _LEAST_SWAY)
        """What a range is multiplied by, to find the direction in which it falls."""
        self.slope_rate = c.slope_rate + 1 / (clock + 1)
        """At which that product is averaged, 1/s. At first, all that there is counts alike."""

    def velocity(
        self, odd: ca.SX, toward: ca.SX, size: ca.SX, roundness: ca.SX, urge: ca.SX, theirs: ca.SX
    ) -> ca.SX:
        """Across `toward`, which has no length while it is unknown. `theirs` is the weave of the drone ahead."""
        board, c, dt = self._board, self._c, self._board.dt
        searching = eased(board, "searching", ramp(urge), c.searching_rate)
        facing, phase = board.recall("facing", [1, 0]), board.recall("phase", [1, 0])
        aside = ca.dot(toward, facing) * ca.dot(toward, left_of(facing))
        facing = direction(facing + dt * _FACING_RATE * aside * left_of(facing))

        # In a search, the two ends of a link turn at different rates. At ease, each falls in against the one ahead.
        against = clip(-c.weave_lock * ca.dot(left_of(facing), theirs) * phase[0], 2)
        at_ease, in_search = (ca.if_else(odd, *rates) for rates in (c.weave_rates, c.search_rates))
        phase = axes(phase) @ ca.vertcat(
            1, dt * ((1 - searching) * (at_ease + against) + searching * in_search)
        )
        phase *= 1.5 - 0.5 * ca.sumsqr(phase)
        sizes = (1 - searching) * size * ca.vertcat(roundness, 1) + searching * ca.if_else(
            odd, *c.search_weaves
        )
        weave = axes(facing) @ (sizes * phase)

        sway = self._sway + dt * (eased(board, "swaying", weave, _RESPONSE_RATE) - BASELINE_RATE * self._sway)
        power = self._power + self.slope_rate * dt * (ca.sumsqr(sway) / 2 - self._power)
        for name, value in {"facing": facing, "phase": phase, "sway": sway, "sway_power": power}.items():
            board.keep(name, value)
        return weave
