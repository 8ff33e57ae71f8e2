"""The task's own vehicles, sensors and leader, behind the topics of real drones."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from volery.deploy.ros import messages
from volery.deploy.ros.autopilot import Odometry
from volery.deploy.ros.bus import Bus
from volery.deploy.ros.frames import level_attitude, turned
from volery.deploy.ros.messages import fill
from volery.deploy.ros.nodes import SimulatedRun, SimulatedSwarm
from volery.deploy.ros.settings import Ros
from volery.deploy.ros.stand_in import StandIn, own_topic
from volery.models.vehicles import FLIGHT_HEIGHT
from volery.simulation.scenarios import Scenarios
from volery.simulation.task import Trace
from volery.tasks.follow.task import Follow

_KEPT = ("position", "heading", "velocity", "command")
_COLUMNS = ("heading", "vx", "vy", "command_vx", "command_vy")
_FIELDS = (*_KEPT, "measured", "leader_position", "leader_heading", "(input) range", "(input) received")
_SECONDS_BETWEEN_LINES = 10


class FollowSwarm(SimulatedSwarm):
    def __init__(self, bus: Bus, ros: Ros, task: Follow, genome: NDArray[Any], scenario: Scenarios) -> None:
        super().__init__(bus, "swarm")
        names = ros.fleet(task.swarm_size())
        self._task, self._episode = task, task.live(genome, scenario, _FIELDS)
        self._drones = [StandIn(bus, ros, name, level=True, commanded=name != names[0]) for name in names]
        self.pose_topics = [drone.pose_topic for drone in self._drones]
        self._ranges = [
            bus.publisher(own_topic(ros.range_topic, name), messages.RANGE, frame=f"{name}/base_link")
            for name in names[1:]
        ]
        self._first_poses = [
            bus.publisher(own_topic(ros.first_pose_topic, name), messages.POSE, frame=f"{name}/level")
            for name in names[1:]
        ]
        self._rows: list[NDArray[np.float32]] = []
        self._keep()

    def tick(self) -> None:
        episode = self._episode
        if episode.ticks == 0:
            told = zip(episode["leader_position"][1:], episode["leader_heading"][1:, 0], strict=True)
            for publisher, (position, heading) in zip(self._first_poses, told, strict=True):
                fill(publisher.message.pose.position, position)
                fill(publisher.message.pose.orientation, level_attitude(heading))
                publisher.send()
        episode.tick()
        states = np.hstack([episode["position"], episode["heading"], episode["measured"]]).tolist()
        for drone, (east, north, heading, vx, vy, ax, ay, yaw_rate) in zip(self._drones, states, strict=True):
            velocity, acceleration = turned((vx, vy, 0.0), heading), turned((ax, ay, 0.0), heading)
            drone.publish(Odometry((east, north, FLIGHT_HEIGHT), heading, velocity, acceleration, yaw_rate))
        ranges = np.where(episode["(input) received"], episode["(input) range"], math.nan)[1:, 0]
        for publisher, distance in zip(self._ranges, ranges.tolist(), strict=True):
            publisher.message.range, publisher.message.max_range = distance, math.inf
            publisher.send()

    def obey(self) -> None:
        # Whatever the engine's own copy of the controller wanted is written over.
        commands, headings = self._episode["command"].copy(), self._episode["heading"][:, 0].tolist()
        for number, drone in list(enumerate(self._drones))[1:]:
            commands[number] = turned(drone.command(), -headings[number])[:2]
        self._episode["command"] = commands
        self._keep()
        self.over = self._episode.over
        if self._episode.ticks % max(round(_SECONDS_BETWEEN_LINES / self._task.dt), 1) == 0:
            gaps = np.linalg.norm(np.diff(self._episode["position"], axis=0), axis=1)
            self.state = ""
            self.say(f"followers are {gaps.min():.2f} to {gaps.max():.2f} m from the drone ahead")

    def result(self) -> SimulatedRun:
        rows = np.array(self._rows)
        positions = np.dstack([rows[:, :, :2], np.full(rows.shape[:2], FLIGHT_HEIGHT)])
        times = np.arange(len(rows)) * self._task.dt
        gaps = np.linalg.norm(np.diff(positions, axis=1), axis=2)
        return SimulatedRun.of(
            Trace(times, positions, {name: rows[:, :, 2 + n] for n, name in enumerate(_COLUMNS)}),
            least_range=gaps.min(),
            greatest_range=gaps.max(),
        )

    def _keep(self) -> None:
        self._rows.append(np.hstack([self._episode[name] for name in _KEPT]))
