"""A leader's path from a CSV file."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from volery.support.tables import read_series

_UNDER_WAY = 0.25
"""The first course points at the first waypoint that is this far from the start, m."""


@dataclass(frozen=True)
class Waypoints:
    """Straight legs, from the origin at time zero. The leader hovers at the last point."""

    times: NDArray[np.float64]
    points: NDArray[np.complex128]

    @classmethod
    def read(cls, path: Path) -> "Waypoints":
        table = read_series(path, required=("x", "y"))
        points = table["x"] + 1j * table["y"]
        return cls(table["t"] - table["t"][0], points - points[0])

    @property
    def first_course(self) -> float:
        return float(np.angle(self.points[np.argmax(np.abs(self.points) > _UNDER_WAY)]))

    def schedule(self, dt: float, ticks: int, first: int) -> NDArray[np.float64]:
        """Rows of x, y, and the velocity that leads on to the next row, from tick `first`."""
        places = np.interp(np.arange(first, first + ticks + 1) * dt, self.times, self.points)
        return np.stack([places[:-1], np.diff(places) / dt], axis=1).view(float)
