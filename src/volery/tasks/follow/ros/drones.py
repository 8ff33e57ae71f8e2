"""The leader's process, which only tells how it moves, and a follower's, which runs the on-board step."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from volery.compiler.onboard import Onboard, split
from volery.deploy.ros import messages
from volery.deploy.ros.autopilot import Sensors, Setpoints
from volery.deploy.ros.bus import Bus
from volery.deploy.ros.frames import ZERO, heading_of, level_attitude, turned
from volery.deploy.ros.messages import Message, fill, xyz
from volery.deploy.ros.nodes import RosNode
from volery.deploy.ros.settings import Ros, topic
from volery.tasks.follow.deployed import deployed_onboard
from volery.tasks.follow.ros.radio import RadioMessage, Transmitter
from volery.tasks.follow.task import Follow

_LONGEST_CATCH_UP = 400
"""Ticks without input that are made up for after the process itself has stalled."""
_LEAST_HEIGHT, _GREATEST_CLIMB = 0.2, 0.15
"""m and m/s: a drone above this height, and slower than this, has ended its take-off (ours)."""


class LeaderNode(RosNode):
    """A pilot or a planner of the user's flies it."""

    def __init__(self, bus: Bus, ros: Ros, task: Follow) -> None:
        super().__init__(bus, ros.fleet(task.swarm_size())[0])
        self._sensors = Sensors(bus, ros, self.name, level=True)
        self._transmitter = Transmitter(bus, ros, self.name, heard=True)

    def tick(self) -> None:
        odometry = self._sensors.read()
        self._transmitter.send(RadioMessage.of(odometry))
        self.say("leading" if odometry else f"stopping its followers: {self._sensors.fault}")

    def halt(self) -> None:
        self._transmitter.send(RadioMessage.of(None))


class _ControllerState:
    """The controller's step, with its memory."""

    def __init__(self, onboard: Onboard, genome: NDArray[Any], told: Mapping[str, Any]) -> None:
        self._onboard, self._step = onboard, onboard.standalone_step()
        self._genome = np.asarray(genome, float)
        self._memory = onboard.standalone_memory(self._genome, told)

    def step(self, own: RadioMessage, ahead: RadioMessage | None, distance: float) -> dict[str, list[float]]:
        """What is missing goes in as NaN, which the step's own checks flag."""
        leader = ahead or RadioMessage()
        inputs = {
            **{f"own_{name}": value for name, value in own._asdict().items()},
            **{f"leader_{name}": value for name, value in leader._asdict().items()},
            "received": ahead is not None or math.isfinite(distance),
            "range": distance,
            "heading_difference": leader.heading - own.heading,
        }
        packed = np.hstack([inputs[name] for name in self._onboard.inputs], dtype=float)
        self._memory, outputs = self._step(self._genome, self._memory, packed)
        return split(outputs.elements(), self._onboard.outputs)


class FollowerNode(RosNode):
    setpoints: Setpoints

    def __init__(self, bus: Bus, ros: Ros, task: Follow, genome: NDArray[Any], number: int) -> None:
        names = ros.fleet(task.swarm_size())
        super().__init__(bus, names[number])
        self._task, self._genome, self._number, self._ahead = task, genome, number, names[number - 1]
        self._onboard = deployed_onboard(task)
        self._sensors = Sensors(bus, ros, self.name, level=True)
        self.setpoints = Setpoints(bus, ros, self.name, level=True)
        self._transmitter = Transmitter(bus, ros, self.name, heard=number < task.followers)
        self._radio = bus.subscriber(topic(ros.radio_topic, self._ahead), messages.RADIO)
        self._ranges = bus.subscriber(topic(ros.range_topic, self.name), messages.RANGE)
        self._first_poses = bus.subscriber(topic(ros.first_pose_topic, self.name), messages.POSE)
        self._estimate = bus.publisher(
            topic(ros.estimate_topic, self.name), messages.ESTIMATE, frame=f"{self.name}/level", needed=False
        )
        self._first_pose = ros.leader_position and (ros.leader_position, ros.leader_heading)
        # PX4 enters OFFBOARD only once commands come. The other stacks obey at once, and would drop a take-off.
        self._streams_early = ros.stack == "mavros"
        self._controller: _ControllerState | None = None
        self._last_message: RadioMessage | None = None
        self._stepped = self._heard = self._ranged = -math.inf
        self._stopped = self._in_place = False

    def tick(self) -> None:
        odometry = self._sensors.read()
        own = RadioMessage.of(odometry, self._stopped)
        self._transmitter.send(own)
        ahead, distance = self._listen(own)
        if odometry and self._first_pose:
            self._in_place |= (
                odometry.position[2] > _LEAST_HEIGHT and abs(odometry.velocity[2]) < _GREATEST_CLIMB
            )
        command, reason = self._step(own, ahead, distance)
        if odometry is None:
            reason = self._sensors.fault
            self.setpoints.hover()
        elif self._in_place or self._streams_early:
            self.setpoints.fly(ZERO if reason else turned((*command, 0.0), odometry.heading), odometry)
        self._stopped = bool(reason)
        self.say(f"hovering: {reason}" if reason else f"following {self._ahead}")

    def halt(self) -> None:
        self.setpoints.hover()
        self._transmitter.send(RadioMessage.of(None))

    def _listen(self, own: RadioMessage) -> tuple[RadioMessage | None, float]:
        """This tick's message and level range."""
        told = self._first_poses.newest() if self.bus.opening else self._first_poses.last()
        if told is not None:
            heading = heading_of((*xyz(told.pose.orientation), told.pose.orientation.w))
            if math.isfinite(told.pose.position.x + told.pose.position.y + heading):
                self._first_pose, self._controller = (xyz(told.pose.position)[:2], heading), None
        message = self._radio.newest()
        if (ahead := message and RadioMessage.read(message)) is not None:
            self._last_message, self._heard = ahead, self.bus.now
        rise = self._last_message.height - own.height if self._last_message else math.nan
        distance = _level_range(self._ranges.newest(), rise)
        if math.isfinite(distance):
            self._ranged = self.bus.now
        return ahead, distance

    def _step(
        self, own: RadioMessage, ahead: RadioMessage | None, distance: float
    ) -> tuple[tuple[float, float], str]:
        """The command in its own frame, and any reason to hover instead."""
        now, still = self.bus.now, (0.0, 0.0)
        if self._first_pose is None:
            return still, f"give ros.leader_position, or publish {self._first_poses.topic}"
        if not self._in_place:
            return still, f"waiting for its take-off to end, more than {_LEAST_HEIGHT} m up"
        if self._last_message is None:
            return still, f"nothing on {self._radio.topic}"
        if self._controller is None:
            # The first pose holds now: a filter that began earlier would have drifted, with nothing to correct it.
            if self._ranged == -math.inf:
                return still, f"nothing usable on {self._ranges.topic}"
            position, heading = self._first_pose
            told = {"leader_position": position, "leader_heading": heading, "rank": self._number}
            self._controller, self._stepped = _ControllerState(self._onboard, self._genome, told), now
        for _ in range(min(int((now - self._stepped) / self._task.dt + 0.25) - 1, _LONGEST_CATCH_UP)):
            self._controller.step(RadioMessage(), None, math.nan)
        outputs, self._stepped = self._controller.step(own, ahead, distance), now
        self._publish(outputs)
        if outputs["hovering"][0] and now - self._heard > self._task.controller.message_timeout / 2:
            return still, f"nothing on {self._radio.topic}"
        if self._last_message.hovering:
            return still, f"{self._ahead} has stopped"
        if outputs["hovering"][0]:
            return still, f"nothing usable on {self._ranges.topic}"
        forward, left = outputs["command"]
        return (forward, left), ""

    def _publish(self, outputs: Mapping[str, list[float]]) -> None:
        estimate = self._estimate.message.pose
        fill(estimate.pose.position, outputs["leader_position"])
        fill(estimate.pose.orientation, level_attitude(outputs["leader_heading"][0]))
        xx, xy, yy = outputs["position_covariance"]
        estimate.covariance[0:2], estimate.covariance[6:8] = (xx, xy), (xy, yy)
        self._estimate.send()


def _level_range(message: Message | None, rise: float) -> float:
    """A radio measures along the slant. NaN where there is no usable range."""
    if message is None or not message.min_range <= message.range <= (message.max_range or math.inf):
        return math.nan
    return math.sqrt(message.range**2 - rise**2) if abs(rise) < message.range < math.inf else math.nan
