"""The task's own vehicles, sensors and pilot, behind the topics of real drones."""

import math
from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import pdist, squareform

from volery.deploy.ros import messages
from volery.deploy.ros.autopilot import Odometry
from volery.deploy.ros.bus import Bus
from volery.deploy.ros.frames import level_attitude, turned
from volery.deploy.ros.messages import fill
from volery.deploy.ros.nodes import SimulatedRun, SimulatedSwarm
from volery.deploy.ros.settings import Ros, topic
from volery.deploy.ros.stand_in import StandIn, own_topic
from volery.models.vehicles import FLIGHT_HEIGHT
from volery.simulation.scenarios import Scenarios
from volery.simulation.task import Trace
from volery.tasks.follow.messages import HEARD_SIZE, Mode
from volery.tasks.follow.ros.broadcast import mode_of
from volery.tasks.follow.task import Follow

_KEPT = ("heading", "velocity", "command")
_COLUMNS = ("heading", "vx", "vy", "command_vx", "command_vy")
_FIELDS = (*_KEPT, "position", "measured", "leader_position", "leader_heading")
_SECONDS_BETWEEN_LINES = 10
_ALOFT = 0.2
"""m. A drone that is lower has landed."""


class _SimulatedDrones(SimulatedSwarm):
    fields: ClassVar[tuple[str, ...]]
    scripted: ClassVar[int]
    """How many of the first drones the engine flies itself."""

    def __init__(self, bus: Bus, ros: Ros, task: Follow, genome: NDArray[Any], scenario: Scenarios) -> None:
        super().__init__(bus, "swarm")
        self._names = names = ros.fleet(task.swarm_size())
        self._task, self._episode = task, task.live(genome, scenario, (*_FIELDS, *self.fields))
        self._drones = [
            StandIn(bus, ros, name, level=True, commanded=rank >= self.scripted)
            for rank, name in enumerate(names)
        ]
        self.pose_topics = [drone.pose_topic for drone in self._drones]
        self._first_poses = [
            bus.publisher(own_topic(ros.first_pose_topic, name), messages.POSE, frame=f"{name}/level")
            for name in names[self.scripted :]
        ]
        self._heights, self._climbs = np.full(len(names), FLIGHT_HEIGHT), np.zeros(len(names))
        self._least_gap, self._nearest, self._furthest = math.inf, math.inf, 0.0
        self._rows: list[NDArray[np.float64]] = []
        self._keep()

    @abstractmethod
    def _send_radios(self) -> None: ...

    @abstractmethod
    def _gaps(self, distances: NDArray[np.float64]) -> NDArray[np.float64]:
        """From the distances between all, each follower's to the drone that it must stay near."""

    def _completed(self) -> bool:
        return self._episode.over

    def _failures(self) -> dict[str, bool]:
        return {
            "collision": self._least_gap < self._task.collision_distance,
            "lost": self._furthest > self._task.lost_distance,
            "fell": any(drone.fell for drone in self._drones),
            "landed": bool(self._heights.min() < _ALOFT),
        }

    def tick(self) -> None:
        episode = self._episode
        if episode.ticks == 0:
            # After a blind start these are NaN, which tells a process nothing.
            told = np.hstack([episode["leader_position"], episode["leader_heading"]])[self.scripted :]
            for publisher, (*position, heading) in zip(self._first_poses, told.tolist(), strict=True):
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
        self._send_radios()

    def obey(self) -> None:
        # Whatever the engine's own copy of the controller wanted is written over.
        commands, headings = self._episode["command"].copy(), self._episode["heading"][:, 0].tolist()
        for number, drone in list(enumerate(self._drones))[self.scripted :]:
            forward, left, self._climbs[number] = turned(drone.command(), -headings[number])
            commands[number] = forward, left
        self._episode["command"] = commands
        gaps = self._keep()
        self.over = self._episode.over or self._completed()
        if gaps.size and self._episode.ticks % max(round(_SECONDS_BETWEEN_LINES / self._task.dt), 1) == 0:
            self.state = ""
            self.say(f"followers are {gaps.min():.2f} to {gaps.max():.2f} m from the drone ahead")

    def result(self) -> SimulatedRun:
        rows, failures = np.array(self._rows), self._failures()
        times = np.arange(len(rows)) * self._task.dt
        return SimulatedRun.of(
            Trace(times, rows[:, :, :3], {name: rows[:, :, 3 + n] for n, name in enumerate(_COLUMNS)}),
            failed=any(failures.values()) or not self._completed(),
            completed=self._completed(),
            **failures,
            least_range=self._nearest,
            greatest_range=self._furthest,
        )

    def _positions(self) -> NDArray[np.float64]:
        return np.column_stack([self._episode["position"], self._heights])

    def _keep(self) -> NDArray[np.float64]:
        self._least_gap = pdist(positions := self._positions()).min(initial=self._least_gap)
        self._rows.append(np.hstack([positions, *(self._episode[name] for name in _KEPT)]))
        gaps = self._gaps(squareform(pdist(positions[:, :2])))
        self._nearest, self._furthest = gaps.min(initial=self._nearest), gaps.max(initial=self._furthest)
        return gaps


def _slant(level: NDArray[Any], rise: NDArray[Any]) -> NDArray[np.float64]:
    return np.copysign(np.hypot(level, rise), level)


class SimulatedChain(_SimulatedDrones):
    fields, scripted = ("(input) range", "(input) received"), 1

    def __init__(self, bus: Bus, ros: Ros, task: Follow, genome: NDArray[Any], scenario: Scenarios) -> None:
        super().__init__(bus, ros, task, genome, scenario)
        self._ranges = [
            bus.publisher(own_topic(ros.range_topic, name), messages.RANGE, frame=f"{name}/base_link")
            for name in self._names[1:]
        ]

    def _send_radios(self) -> None:
        level = np.where(self._episode["(input) received"], self._episode["(input) range"], math.nan)[1:, 0]
        for publisher, distance in zip(
            self._ranges, _slant(level, np.diff(self._heights)).tolist(), strict=True
        ):
            publisher.message.range, publisher.message.max_range = distance, math.inf
            publisher.send()

    def _gaps(self, distances: NDArray[np.float64]) -> NDArray[np.float64]:
        return distances.diagonal(1)


class SimulatedBroadcast(_SimulatedDrones):
    fields, scripted = ("(input) heard", "(input) pilot_velocity", "mode", "clock", "pilot"), 0

    def __init__(self, bus: Bus, ros: Ros, task: Follow, genome: NDArray[Any], scenario: Scenarios) -> None:
        self._modes = np.zeros((task.swarm_size(), 1))
        super().__init__(bus, ros, task, genome, scenario)
        names = self._names
        self._ranges = [bus.publisher(own_topic(ros.ranges_topic, name), messages.NUMBERS) for name in names]
        self._messages = [bus.subscriber(topic(ros.message_topic, name), messages.NUMBERS) for name in names]
        self._pilot = bus.publisher(topic(ros.pilot_topic), messages.TWIST, frame=f"{names[0]}/level")
        self._asked = self._made = 0.0

    def obey(self) -> None:
        # The pilot waits for the leader's process to report that it flies, not for the engine's copy.
        for mode, subscriber in zip(self._modes, self._messages, strict=True):
            if (message := subscriber.newest()) is not None:
                mode[:] = mode_of(message)
        self._episode["mode"] = self._modes
        wanted = self._episode["pilot"][0] * (self._episode["clock"][0, 0] > 0)
        if speed := math.hypot(*wanted):
            self._asked += speed
            self._made += self._episode["velocity"][0] @ wanted / speed
        super().obey()

    def _send_radios(self) -> None:
        heard = self._episode["(input) heard"].reshape(len(self._names), -1, HEARD_SIZE)
        level = np.where(heard[..., 0], heard[..., 1], math.nan)
        if self._episode.ticks == 1:
            # Real radios range before a flight, too. The self-test wants to see one, and no controller reads it.
            level = np.ones_like(level)
        ranges = _slant(level, self._heights - self._heights[:, None])
        for publisher, row in zip(self._ranges, ranges.tolist(), strict=True):
            publisher.message.data = row
            publisher.send()
        fill(self._pilot.message.twist.linear, self._episode["(input) pilot_velocity"][0])
        self._pilot.send()

    def _gaps(self, distances: NDArray[np.float64]) -> NDArray[np.float64]:
        flying = self._modes[:, 0] != Mode.LANDING
        gaps = np.where(np.tril(np.outer(flying, flying), -1), distances, math.inf).min(axis=1)
        return gaps[gaps < math.inf]

    def _completed(self) -> bool:
        return bool(self._episode["clock"][0, 0] >= round(self._task.duration / self._task.dt))

    def _failures(self) -> dict[str, bool]:
        finding = (self._episode.ticks - self._episode["clock"][0, 0]) * self._task.dt
        return super()._failures() | {
            "landed": bool((self._modes == Mode.LANDING).any()),
            "late": finding > self._task.late_after,
            "slow": self._made < self._task.least_way * self._asked,
        }
