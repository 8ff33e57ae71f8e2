"""The task's own vehicles, sensors and leader, behind the topics of real drones."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import pdist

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

_KEPT = ("heading", "velocity", "command")
_COLUMNS = ("heading", "vx", "vy", "command_vx", "command_vy")
_FIELDS = (
    *_KEPT,
    "position",
    "measured",
    "leader_position",
    "leader_heading",
    "(input) range",
    "(input) received",
)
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
        self._heights, self._climbs = np.full(len(names), FLIGHT_HEIGHT), np.zeros(len(names))
        self._least_gap = math.inf
        self._rows: list[NDArray[np.float64]] = []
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
        self._climbs = np.maximum(self._climbs, -self._heights / self._task.dt)
        self._heights += self._climbs * self._task.dt
        states = np.column_stack([self._positions(), self._climbs, episode["heading"], episode["measured"]])
        for drone, state in zip(self._drones, states.tolist(), strict=True):
            east, north, up, climb, heading, vx, vy, ax, ay, yaw_rate = state
            velocity, acceleration = turned((vx, vy, climb), heading), turned((ax, ay, 0.0), heading)
            drone.publish(Odometry((east, north, up), heading, velocity, acceleration, yaw_rate))
        level = np.where(episode["(input) received"], episode["(input) range"], math.nan)[1:, 0]
        ranges = np.copysign(np.hypot(level, np.diff(self._heights)), level)
        for publisher, distance in zip(self._ranges, ranges.tolist(), strict=True):
            publisher.message.range, publisher.message.max_range = distance, math.inf
            publisher.send()

    def obey(self) -> None:
        # Whatever the engine's own copy of the controller wanted is written over.
        commands, headings = self._episode["command"].copy(), self._episode["heading"][:, 0].tolist()
        for number, drone in list(enumerate(self._drones))[1:]:
            forward, left, self._climbs[number] = turned(drone.command(), -headings[number])
            commands[number] = forward, left
        self._episode["command"] = commands
        self._keep()
        self.over = self._episode.over
        if self._episode.ticks % max(round(_SECONDS_BETWEEN_LINES / self._task.dt), 1) == 0:
            gaps = np.linalg.norm(np.diff(self._episode["position"], axis=0), axis=1)
            self.state = ""
            self.say(f"followers are {gaps.min():.2f} to {gaps.max():.2f} m from the drone ahead")

    def result(self) -> SimulatedRun:
        task, rows = self._task, np.array(self._rows)
        times = np.arange(len(rows)) * task.dt
        gaps = np.linalg.norm(np.diff(rows[:, :, :2], axis=1), axis=2)
        failures = {
            "collision": self._least_gap < task.collision_distance,
            "lost": gaps.max() > task.lost_distance,
            "fell": any(drone.fell for drone in self._drones),
        }
        return SimulatedRun.of(
            Trace(times, rows[:, :, :3], {name: rows[:, :, 3 + n] for n, name in enumerate(_COLUMNS)}),
            failed=any(failures.values()) or not self._episode.over,
            completed=self._episode.over,
            **failures,
            least_range=gaps.min(),
            greatest_range=gaps.max(),
        )

    def _positions(self) -> NDArray[np.float64]:
        return np.column_stack([self._episode["position"], self._heights])

    def _keep(self) -> None:
        self._least_gap = pdist(positions := self._positions()).min(initial=self._least_gap)
        self._rows.append(np.hstack([positions, *(self._episode[name] for name in _KEPT)]))
