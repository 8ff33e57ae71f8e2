"""The processes of a chain: the leader's, and one for each follower."""

from typing import Any

from numpy.typing import NDArray

from volery.deploy.ros.launch import LaunchDescription
from volery.deploy.ros.settings import Ros
from volery.simulation.scenarios import Scenarios
from volery.tasks.follow.ros.drones import FollowerNode, LeaderNode
from volery.tasks.follow.ros.swarm import FollowSwarm
from volery.tasks.follow.task import Follow


def launch_description(
    task: Follow, genome: NDArray[Any], ros: Ros, scenario: Scenarios, real: bool
) -> LaunchDescription:
    hovers = ros.stack == "crazyswarm2"
    settings = {
        **dict.fromkeys(("range_topic", "radio_topic", "first_pose_topic", "estimate_topic"), ""),
        **dict.fromkeys(("hover_topic", "height"), "" if hovers else "ros.stack=crazyswarm2"),
        **dict.fromkeys(("imu_topic", "command_topic"), "another ros.stack" if hovers else ""),
        "leader_position": "" if real else "--real, since the simulated swarm gives the first pose",
        "leader_heading": "" if ros.leader_position else "ros.leader_position",
    }
    return LaunchDescription(
        task.dt,
        ros.fleet(task.swarm_size()),
        lambda bus, number: (
            FollowerNode(bus, ros, task, genome, number) if number else LeaderNode(bus, ros, task)
        ),
        lambda bus: FollowSwarm(bus, ros, task, genome, scenario),
        settings,
    )
