"""What to show of a task in continuous time that has no pictures of its own."""

from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from volery.simulation.scenarios import Scenarios
from volery.simulation.swarm import SwarmTask
from volery.simulation.task import Trace
from volery.tasks.charts import Curves, Series
from volery.tasks.film import Film
from volery.tasks.pictures import Illustrator

SwarmT = TypeVar("SwarmT", bound=SwarmTask)

_MOST_TICKS = 4_000_000
"""Of all drones together. A trace of more takes over a gigabyte to draw."""
_MOMENTS = 300


class SwarmIllustrator(Illustrator[SwarmT]):
    def can_film(self) -> bool:
        return self.task.ticks * self.task.swarm_size() <= _MOST_TICKS

    def film(self, genome: NDArray[Any], scenario: Scenarios, trace: Trace | None = None) -> Film:
        film = super().film(genome, scenario, trace)
        return replace(film, curves=[_spacing(film.trace)]) if len(film.names) > 1 else film


def _spacing(trace: Trace) -> Curves:
    from scipy.spatial import KDTree

    every = -(-len(trace.times) // _MOMENTS)
    nearest = np.array(
        [
            KDTree(now).query(now, k=2)[0][:, 1] if np.isfinite(now).all() else np.full(len(now), np.nan)
            for now in trace.positions[::every]
        ]
    )
    times = trace.times[::every]
    return Curves(
        name="spacing",
        title="Spacing",
        caption="From each drone to its nearest neighbour.",
        x_label="time (s)",
        y_label="nearest neighbour (m)",
        series=[
            Series("mean", times, nearest.mean(axis=1), 6),
            Series("least", times, nearest.min(axis=1), 4),
        ],
    )
