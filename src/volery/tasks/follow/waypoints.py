"""A leader's path from a CSV file."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from volery.support.tables import read_series

_UNDER_WAY = 0.25
"""The first course points at the first waypoint that is this far from the start, m."""
_SPEED_SPAN = 1.0


@dataclass(frozen=True)
class Waypoints:
    """Straight legs, from time zero. The leader hovers at the last point."""

    origin: complex
    """The first point. The others are relative to it, since float32 cannot hold a step at map coordinates."""
    times: NDArray[np.float64]
    points: NDArray[np.complex128]

    @classmethod
    def read(cls, path: Path) -> "Waypoints":
        table = read_series(path, required=("x", "y"))
        points = table["x"] + 1j * table["y"]
        return cls(complex(points[0]), table["t"] - table["t"][0], points - points[0])

    @property
    def first_course(self) -> float:
        return float(np.angle(self.points[np.argmax(np.abs(self.points) > _UNDER_WAY)]))

    def top_speed(self, duration: float) -> float:
        """Over any one second of the first `duration`, so that a recorded path's jitter does not count, m/s."""
        end = min(duration, self.times[-1])
        span = min(_SPEED_SPAN, end)
        starts = np.clip(np.concatenate([self.times, self.times - span]), 0, end - span)
        before, after = (np.interp(t, self.times, self.points) for t in (starts, starts + span))
        return float(np.abs(after - before).max() / span) if span else 0.0

    def schedule(self, dt: float, ticks: int, first: int) -> NDArray[np.float64]:
        """Rows of x, y, and the velocity that leads on to the next row, from tick `first`."""
        places = np.interp(np.arange(first, first + ticks + 1) * dt, self.times, self.points)
        return np.stack([places[:-1], np.diff(places) / dt], axis=1).view(float)
