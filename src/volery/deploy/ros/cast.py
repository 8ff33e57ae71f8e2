"""Which processes a task needs, and how each is made."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from volery.deploy.ros.bus import Bus
from volery.deploy.ros.roles import Role, Swarm
from volery.deploy.ros.settings import TRAFFIC, Ros
from volery.runs.controller import Candidate
from volery.simulation.scenarios import Scenarios
from volery.support.errors import InputError


@dataclass(frozen=True)
class Cast:
    dt: float
    drones: Sequence[str]
    drone: Callable[[Bus, int], Role]
    swarm: Callable[[Bus], Swarm]
    traffic: Callable[[Bus], Role] | None = None
    warm_up: Callable[[], None] = lambda: None
    """Compiles what the drones and the traffic service run."""

    @property
    def processes(self) -> list[str]:
        return [*self.drones, *([TRAFFIC] if self.traffic else [])]


def cast_of(candidate: Candidate, ros: Ros, scenario: Scenarios, real: bool) -> Cast:
    # By module, since importing either task to ask `isinstance` would cost the other's users a second.
    for ancestor in type(candidate.task).__mro__:
        if make := _CASTS.get(ancestor.__module__):
            return make(candidate, ros, scenario, real)
    raise InputError(
        f"volery ros flies followers and facade programs; for the task {candidate.task.name!r}, use export --target c"
    )


def _follow(candidate: Candidate, ros: Ros, scenario: Scenarios, _real: bool) -> Cast:
    from volery.tasks.follow.ros.drones import Follower, Leader
    from volery.tasks.follow.ros.swarm import FollowSwarm
    from volery.tasks.follow.task import Follow

    task, genome = candidate.task, candidate.genome
    assert isinstance(task, Follow)
    return Cast(
        task.dt,
        ros.fleet(task.swarm_size()),
        lambda bus, number: Follower(bus, ros, task, genome, number) if number else Leader(bus, ros, task),
        lambda bus: FollowSwarm(bus, ros, task, genome, scenario),
    )


def _facade(candidate: Candidate, ros: Ros, scenario: Scenarios, real: bool) -> Cast:
    from volery.tasks.facade.ros import drone, knowledge, service
    from volery.tasks.facade.ros.job import TICK, Job
    from volery.tasks.facade.task import Facade

    assert isinstance(candidate.task, Facade)
    job = Job.laid_out(candidate.task, ros, scenario, real)

    def swarm(bus: Bus) -> Swarm:
        from volery.tasks.facade.ros.swarm import FacadeSwarm

        return FacadeSwarm(bus, job)

    def cleaner(bus: Bus, number: int) -> Role:
        warm_drone()
        return drone.Cleaner(bus, job, candidate.genome, number)

    def traffic(bus: Bus) -> Role:
        service.warm_up(job)
        return service.Service(bus, job)

    def warm_drone() -> None:
        knowledge.warm_up(job, candidate.genome)
        drone.warm_up(job)

    def warm_up() -> None:
        warm_drone()
        service.warm_up(job)

    return Cast(TICK, job.names, cleaner, swarm, traffic, warm_up)


_CASTS = {"volery.tasks.follow.task": _follow, "volery.tasks.facade.task": _facade}
