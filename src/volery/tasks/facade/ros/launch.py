"""The processes of a cleaning fleet: one for each drone, and the traffic service."""

from typing import Any

from numpy.typing import NDArray

from volery.deploy.ros.bus import Bus
from volery.deploy.ros.launch import LaunchDescription
from volery.deploy.ros.nodes import RosNode
from volery.deploy.ros.settings import Ros
from volery.simulation.scenarios import Scenarios
from volery.tasks.facade.ros import drone, knowledge, service
from volery.tasks.facade.ros.deployment import TICK, Deployment
from volery.tasks.facade.ros.swarm import FacadeSwarm
from volery.tasks.facade.task import Facade

_TOPICS = ("battery", "command", "request", "grant", "errand", "report", "news", "dismiss")
_SETTINGS = dict.fromkeys(("origin", "group", *(f"{name}_topic" for name in _TOPICS)), "")


def launch_description(
    task: Facade, genome: NDArray[Any], ros: Ros, scenario: Scenarios, real: bool
) -> LaunchDescription:
    deployment = Deployment.laid_out(task, ros, scenario, real)

    def warm_drone() -> None:
        knowledge.warm_up(deployment, genome)
        drone.warm_up(deployment)

    def warm_up() -> None:
        warm_drone()
        service.warm_up(deployment)

    def cleaner(bus: Bus, number: int) -> RosNode:
        warm_drone()
        return drone.CleanerNode(bus, deployment, genome, number)

    def traffic(bus: Bus) -> RosNode:
        service.warm_up(deployment)
        return service.TrafficNode(bus, deployment)

    return LaunchDescription(
        TICK, deployment.names, cleaner, lambda bus: FacadeSwarm(bus, deployment), _SETTINGS, traffic, warm_up
    )
