"""Which processes a task needs, and how each is made.

A task's `ros` adapter is a function of the task, the genome, the `Ros` settings, the scenario and whether the drones
are real. It returns a `LaunchDescription`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from volery.deploy.ros.bus import Bus
from volery.deploy.ros.nodes import Node, SimulatedSwarm
from volery.deploy.ros.settings import TRAFFIC, Ros
from volery.runs.controller import Candidate
from volery.simulation.scenarios import Scenarios
from volery.support.errors import InputError


@dataclass(frozen=True)
class LaunchDescription:
    dt: float
    drones: Sequence[str]
    drone: Callable[[Bus, int], Node]
    swarm: Callable[[Bus], SimulatedSwarm]
    traffic: Callable[[Bus], Node] | None = None
    warm_up: Callable[[], None] = lambda: None
    """Compiles what the drones and the traffic service run."""

    @property
    def processes(self) -> list[str]:
        return [*self.drones, *([TRAFFIC] if self.traffic else [])]


def describe_launch(candidate: Candidate, ros: Ros, scenario: Scenarios, real: bool) -> LaunchDescription:
    task = candidate.task
    if (describe := task.adapter("ros")) is None:
        raise InputError(f"the task {task.name!r} has no ROS 2 adapter; use export --target c")
    return describe(task, candidate.genome, ros, scenario, real)
