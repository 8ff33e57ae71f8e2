"""Training on several variants of a task at once, so that one controller learns to pass them all."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from volery.runs.simulator import Simulator
from volery.search.base import Genomes
from volery.simulation.scenarios import Scenarios
from volery.simulation.task import Scores, Task, Trace


@dataclass(frozen=True)
class Dealt:
    """A simulator that deals the scenarios out to `variants` by their numbers, whatever task it is asked to fly."""

    simulator: Simulator
    variants: Sequence[Task]

    def score(self, task: Task, genomes: Genomes, scenarios: Scenarios, metrics: Sequence[str]) -> Scores:
        scores = {name: np.empty((len(genomes), len(scenarios))) for name in metrics}
        rounds, turns = np.divmod(scenarios.numbers, len(self.variants))
        for turn in np.unique(turns):
            own = np.flatnonzero(turns == turn)
            # Numbered afresh, so that a variant can deal out its own kinds of scenario too.
            theirs = Scenarios(scenarios.keys[own], rounds[own])
            for name, values in self.simulator.score(self.variants[turn], genomes, theirs, metrics).items():
                scores[name][:, own] = values
        return scores

    def trace(self, task: Task, genome: NDArray[Any], scenario: Scenarios) -> Trace:
        rounds, (turn,) = np.divmod(scenario.numbers, len(self.variants))
        return self.simulator.trace(self.variants[turn], genome, Scenarios(scenario.keys, rounds))
