"""MuJoCo and Gazebo as simulators of whole tasks."""

from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from typing import Any

from numpy.typing import NDArray

from volery.deploy.physics.scene import Backend
from volery.deploy.physics.swarm import with_outside_motion
from volery.engine.compute import Compute
from volery.models.autopilot import LEAST_LAG
from volery.models.vehicles import Vehicle
from volery.runs.simulator import OutsideSimulator
from volery.search.base import Genomes
from volery.simulation.scenarios import Scenarios
from volery.simulation.swarm import SwarmTask
from volery.simulation.task import Metric, Scores, Task, Trace
from volery.support.errors import InputError, missing_extra


class PhysicsSimulator(OutsideSimulator):
    def __init__(self, name: str, tasks: Sequence[Task], compute: Compute) -> None:
        """Refuses at once if the simulator is missing, or cannot fly one of `tasks`."""
        self.name, self.compute, self._backend = name, compute, backend_named(name)
        self._twins: dict[int, tuple[Task, Any]] = {}
        for task in tasks:
            self._twin(task)

    def metrics(self, task: Task) -> Mapping[str, Metric]:
        return self._twin(task).metrics()

    def score(self, task: Task, genomes: Genomes, scenarios: Scenarios, metrics: Sequence[str]) -> Scores:
        return self._twin(task).score(genomes, scenarios, metrics, self.compute)

    def trace(self, task: Task, genome: NDArray[Any], scenario: Scenarios) -> Trace:
        return self._twin(task).trace(genome, scenario)

    def _twin(self, task: Task) -> Any:
        if id(task) not in self._twins:
            # The task is kept, so that no other can take its id.
            self._twins[id(task)] = task, self._new_twin(task)
        return self._twins[id(task)][1]

    def _new_twin(self, task: Task) -> Any:
        if getattr(task, "lag", LEAST_LAG) < LEAST_LAG:
            raise InputError(
                f"task.lag: should be at least {LEAST_LAG} s for a rigid body, which must tilt first"
            )
        if isinstance(task, SwarmTask) and isinstance(task, Vehicle):
            return with_outside_motion(task, self._backend)
        from volery.tasks.facade.physics.flight import Facade, FacadeInPhysics

        if isinstance(task, Facade):
            return FacadeInPhysics(task, self._backend)
        raise InputError(f"--simulator {self.name}: cannot fly {task.name!r}, whose drones are no Vehicle")


def backend_named(name: str) -> Backend:
    if name == "gazebo":
        from volery.deploy.physics.gazebo import find_gazebo

        return find_gazebo()
    if find_spec("mujoco") is None:
        raise missing_extra("--simulator mujoco", "mujoco")
    from volery.deploy.physics.mujoco_physics import MujocoPhysics

    return MujocoPhysics
