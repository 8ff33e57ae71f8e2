"""The processes of a swarm or a chain: one for each drone."""

from typing import Any

from numpy.typing import NDArray

from volery.deploy.ros.bus import Bus
from volery.deploy.ros.launch import LaunchDescription
from volery.deploy.ros.nodes import RosNode
from volery.deploy.ros.settings import Ros
from volery.simulation.scenarios import Scenarios
from volery.support.errors import InputError
from volery.tasks.follow.ros.broadcast import SwarmNode
from volery.tasks.follow.ros.chain import FollowerNode, LeaderNode
from volery.tasks.follow.ros.simulated import SimulatedBroadcast, SimulatedChain
from volery.tasks.follow.task import Follow

_ALWAYS_ACT = (
    *("first_pose_topic", "estimate_topic", "battery_topic"),
    *("fence", "ceiling", "longest_flight", "low_battery"),
)


def launch_description(
    task: Follow, genome: NDArray[Any], ros: Ros, scenario: Scenarios, real: bool
) -> LaunchDescription:
    can_broadcast = task.broadcasts
    # A swarm takes the leader out of its pilot's hands, so among real drones it must be asked for.
    broadcasts = can_broadcast and (not real if ros.broadcast is None else ros.broadcast)
    if can_broadcast and not broadcasts:
        if not task.shape.is_chain:
            raise InputError("task.formation: needs ros.broadcast=true, since single links make only a chain")
        task = task.over_single_link()
    if task.dropout.at is not None:
        raise InputError("task.dropout: has no effect over ROS 2; kill that drone's process instead")
    hovers = ros.stack == "crazyswarm2"
    settings = {
        **dict.fromkeys(_ALWAYS_ACT, ""),
        "broadcast": "" if can_broadcast or not ros.broadcast else "a swarm's controller",
        **dict.fromkeys(
            ("range_topic", "radio_topic", "hover_timeout"), "ros.broadcast=false" if broadcasts else ""
        ),
        **dict.fromkeys(
            ("ranges_topic", "message_topic", "pilot_topic"), "" if broadcasts else "ros.broadcast=true"
        ),
        **dict.fromkeys(("hover_topic", "height"), "" if hovers else "ros.stack=crazyswarm2"),
        **dict.fromkeys(("imu_topic", "command_topic"), "another ros.stack" if hovers else ""),
        "leader_position": "" if real else "--real, since the simulated swarm gives the first pose",
        "leader_heading": "" if ros.leader_position else "ros.leader_position",
    }

    def drone(bus: Bus, rank: int) -> RosNode:
        if broadcasts:
            return SwarmNode(bus, ros, task, genome, rank)
        return FollowerNode(bus, ros, task, genome, rank) if rank else LeaderNode(bus, ros, task)

    simulated = SimulatedBroadcast if broadcasts else SimulatedChain
    return LaunchDescription(
        task.dt,
        ros.fleet(task.swarm_size()),
        drone,
        lambda bus: simulated(bus, ros, task, genome, scenario),
        settings,
    )
