"""What to show of facade cleaning."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from volery.simulation.scenarios import Scenarios
from volery.simulation.task import Trace
from volery.tasks.charts import Curves, Series
from volery.tasks.facade.journal import State
from volery.tasks.facade.replay import Replay
from volery.tasks.facade.scenery import scenery_of
from volery.tasks.facade.task import Facade
from volery.tasks.film import MOST_SAMPLES, Cleanings, Film
from volery.tasks.pictures import Illustrator, spread_over

_SECONDS_PER_FRAME = 0.25
_MOST_BATTERIES = 4


class FacadeIllustrator(Illustrator[Facade]):
    goal = "completed"

    def headline(self) -> Sequence[str]:
        return (next(iter(self.task.metrics())), "completed", "makespan", "remaining", "energy", "drained")

    def film(self, genome: NDArray[Any], scenario: Scenarios, trace: Trace | None = None) -> Film:
        replay = self.task.replay(genome, scenario)
        if trace is None:
            frames = min(int(replay.seconds / _SECONDS_PER_FRAME) + 2, MOST_SAMPLES // replay.drones)
            trace, cleanings = replay.sample(np.linspace(0, replay.seconds, frames)), _recorded(replay)
        else:
            cleanings = _observed(replay, trace, self.task.cell_time)
        # A scenario may have bases of its own, which the site does not know.
        bases = np.unique(replay.journal["origin"][replay.journal["state"] == State.AT_BASE], axis=0)
        names = [self.name(n) for n in range(replay.drones)]
        dirt, batteries = trace.columns["dirt"][:, 0], trace.columns["battery"]
        return Film(
            trace=trace,
            names=names,
            radius=self.task.diameter / 2,
            batteries=batteries,
            activities=trace.columns["state"],
            activity_names=[state.name.lower().replace("_", " ") for state in State],
            scenery=scenery_of(replay.site, bases, self.task, replay.dirt, cleanings),
            curves=[
                Curves(
                    name="dirt",
                    title="Dirt left",
                    x_label="time (s)",
                    y_label="dirt left (%)",
                    series=[Series("", trace.times, 100 * dirt / (dirt[0] or 1))],
                    levels={"": 0.0},
                ),
                Curves(
                    name="batteries",
                    title="Batteries",
                    x_label="time (s)",
                    y_label="battery (%)",
                    colours=replay.drones,
                    series=[
                        Series(names[n], trace.times, 100 * batteries[:, n], n)
                        for n in spread_over(range(replay.drones), _MOST_BATTERIES)
                    ],
                    levels={"": 0.0},
                ),
            ],
            caption="Brown is dirt, and green squares are bases. A ring shows a drone's battery; "
            "a faint drone is behind a building.",
        )


def _cells(replay: Replay, field: str) -> NDArray[np.float64]:
    return np.concatenate([getattr(group.cells, field) for group in replay.site.groups])


def _recorded(replay: Replay) -> Cleanings:
    work = replay.journal[replay.journal["state"] == State.CLEANING]
    return Cleanings(
        work["cell"], work["start"], work["end"], work["removed"] / _cells(replay, "share")[work["cell"]]
    )


def _observed(replay: Replay, trace: Trace, clean_time: float) -> Cleanings:
    """Another simulator gives only its trace, so each spell of cleaning is laid to the nearest cell."""
    from scipy.spatial import KDTree

    turns = np.diff((trace.columns["state"] == State.CLEANING).T.astype(np.int8), prepend=0, append=0)
    (drone, first), (_, after) = np.nonzero(turns == 1), np.nonzero(turns == -1)
    cell = KDTree(_cells(replay, "position")).query(trace.positions[after - 1, drone])[1]
    start, end = trace.times[first], trace.times[np.minimum(after, len(trace.times) - 1)]
    return Cleanings(cell, start, end, (end - start) / clean_time / _cells(replay, "share")[cell])
