"""The interface of a simulator that moves the drones in place of a task's own equations."""

from collections.abc import Collection, Mapping
from typing import Any, Protocol

from volery.compiler.builder import ProgramBuilder
from volery.compiler.kernel import Simulation
from volery.simulation.agent import Agent
from volery.simulation.tallies import Measure, Tally


class OutsideMotion(Protocol):
    supplied: Collection[str]
    """The fields that it sets between ticks. After `start`, the task's own changes to them are dropped."""
    measures: Mapping[str, Measure]
    """The metrics that follow from its own scores."""

    def start(self, me: Agent) -> None:
        """Runs after the task's own `start`."""

    def judge(self, me: Agent) -> Mapping[str, Tally]:
        """Scores that only it can give."""

    def simulation(self, task: Any, builder: ProgramBuilder) -> Simulation:
        """What flies the program. It may add phases of its own first."""
