"""The shapes that a swarm holds. A place is in the leader's frame: x forward and y left."""

import math
from dataclasses import dataclass
from typing import Any, Literal

import casadi as ca
import numpy as np

from volery.models.planar import unit

Shape = Literal["chain", "vee", "ring"]
Places = tuple[tuple[float, float], ...]
SPACING = 1.5
"""Between neighbours in a vee or a ring, m."""
_VEE_HALF_ANGLE = math.radians(30)


@dataclass(frozen=True)
class Formation:
    shape: Shape | Places = "chain"

    @property
    def is_chain(self) -> bool:
        """A chain has no places: it trails behind its leader."""
        return self.shape == "chain"

    def place(self, tables: Any, before: Any, drones: Any) -> ca.SX:
        """Of the drone that has so many before it. `tables` is an agent or a board."""
        if self.shape == "vee":
            row = ca.ceil(before / 2)
            side = 2 * (2 * row - before) - 1
            return SPACING * row * ca.vertcat(-math.cos(_VEE_HALF_ANGLE), side * math.sin(_VEE_HALF_ANGLE))
        if self.shape == "ring":
            step = math.tau / ca.fmax(drones, 2)
            return SPACING / 2 / ca.sin(step / 2) * (unit(before * step) - ca.DM([1, 0]))
        return tables.table(np.array([(0, 0), *self.shape]))[before]

    def places(self, drones: int) -> list[complex]:
        """The leader's first."""
        if isinstance(self.shape, str):
            return [complex(*ca.DM(self.place(None, n, drones)).elements()) for n in range(drones)]
        return [0, *(complex(*place) for place in self.shape)]

    def check(self, drones: int, least_gap: float, most_gap: float) -> None:
        """Each place must be clear of all, and near one of a lower rank."""
        if len(places := self.places(drones)) != drones:
            raise ValueError(f"formation has places for {len(places) - 1} followers, not {drones - 1}")
        for rank, place in enumerate(places[1:], 1):
            gap = min(abs(place - other) for other in places[:rank])
            if not least_gap <= gap <= most_gap:
                raise ValueError(
                    f"formation: follower {rank}'s place is {gap:.3g} m from the nearest of a lower rank, "
                    f"and should be {least_gap:g} to {most_gap:g} m from it"
                )
