"""In a swarm, every drone's process runs the swarm's core on the messages and ranges of all the others."""

import math
import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from volery.compiler.onboard import split
from volery.deploy.ros import messages
from volery.deploy.ros.bus import Bus
from volery.deploy.ros.messages import Message, blank, xyz
from volery.deploy.ros.settings import Ros, topic
from volery.tasks.follow.deployed import swarm_core
from volery.tasks.follow.messages import HEARD_SIZE, MESSAGE_SIZE, MESSAGE_SIZES, Mode
from volery.tasks.follow.ros.member import STILL, Command, MemberNode, RunningController, level_range
from volery.tasks.follow.ros.radio import RadioMessage
from volery.tasks.follow.task import Follow

_RANGE_LIFE = 0.2
"""Seconds for which a range waits for a message from the same drone, since the core takes the two together."""
_LARGEST_NUMBER = 1e6


def mode_of(message: Message) -> float:
    return float(split(message.data[:MESSAGE_SIZE], MESSAGE_SIZES)["mode"][0])


class SwarmNode(MemberNode):
    def __init__(self, bus: Bus, ros: Ros, task: Follow, genome: NDArray[Any], rank: int) -> None:
        drones = task.swarm_size()
        super().__init__(bus, ros, task, RunningController(swarm_core(task, drones), genome), rank)
        self._timeout = ros.timeout
        self._transmitter = bus.publisher(topic(ros.message_topic, self.name), messages.NUMBERS)
        # Drones with another controller or formation would misread each other.
        self._label = blank("std_msgs/msg/MultiArrayDimension")
        self._label.label = (
            f"volery-{zlib.crc32(genome.tobytes() + repr((drones, task.formation)).encode()):08x}"
        )
        self._label.size = self._label.stride = MESSAGE_SIZE + 1
        self._transmitter.message.layout.dim = [self._label]
        self._others = {
            other: bus.subscriber(topic(ros.message_topic, name), messages.NUMBERS)
            for other, name in enumerate(self.names)
            if other != rank
        }
        self._ranges = bus.subscriber(topic(ros.ranges_topic, self.name), messages.NUMBERS, depth=drones)
        self._pilot = bus.subscriber(topic(ros.pilot_topic), messages.TWIST)
        self._heard = np.zeros((drones, HEARD_SIZE))
        self._slant, self._ranged = np.full(drones, math.nan), np.full(drones, -math.inf)
        self._wish, self._piloted = STILL, -math.inf
        self._mode, self._followed = Mode.FINDING, -1

    @property
    def doing(self) -> str:
        if self._mode == Mode.FINDING:
            return "finding its bearings"
        return f"following {self.names[self._followed]}" if self.rank else "leading"

    def listen(self, own: RadioMessage) -> str:
        now = self.bus.now
        self.read_first_pose()
        if (wish := self._pilot.newest()) is not None:
            self._wish, self._piloted = xyz(wish.twist.linear)[:2], now
        for message in self._ranges.arrived():
            if len(ranges := np.array(message.data)) == len(self.names):
                new = (ranges > 0) & (ranges < math.inf)
                self._slant[new], self._ranged[new] = ranges[new], now
        self._slant[now - self._ranged > _RANGE_LIFE] = math.nan
        self._heard[:] = 0
        for other, subscriber in self._others.items():
            for message in filter(self._is_sound, subscriber.take()):
                *numbers, height = message.data
                self._heard[other] = 1, level_range(self._slant[other], height - own.height), *numbers
            if self._heard[other, 0]:
                self._slant[other] = math.nan
        return "" if self.controller.started else self._self_test()

    def steer(self, own: RadioMessage) -> tuple[Command, str]:
        now, patience = self.bus.now, self.task.controller.hover_timeout
        if not self.controller.started:
            self.start_controller()
            self._slant[:] = math.nan
        if self.rank == 0 and now - self._piloted > patience:
            self.landing = self.landing or f"nothing on {self._pilot.topic} for {patience:g} s"
        wish = self._wish if self.rank == 0 and now - self._piloted <= self._timeout else STILL
        inputs = {"heard": self._heard.ravel(), "pilot_velocity": wish, "land": bool(self.landing)}
        outputs = self.controller.step(now, own, inputs)
        self._transmitter.message.data = [*outputs["message"], own.height]
        self._transmitter.send()
        if not np.isfinite([*outputs["command"], *outputs["mode"], *outputs["followed"]]).all():
            self.landing = self.landing or "its controller gives no number"
            return STILL, ""
        self._mode, self._followed = Mode(round(outputs["mode"][0])), round(outputs["followed"][0])
        if self._mode == Mode.LANDING:
            self.landing = self.landing or "the leader is down, or its links or sensors cannot be trusted"
        if self.rank:
            self.publish_estimate(outputs)
        forward, left = outputs["command"]
        return (forward, left), "no message or no range from a drone before it" * bool(outputs["hovering"][0])

    def _self_test(self) -> str:
        neighbour = self.rank - 1 if self.rank else 1
        if self.bus.now - self._ranged[neighbour] > self.task.controller.message_timeout:
            return f"no range to {self.names[neighbour]} on {self._ranges.topic}"
        if self.bus.now - self._piloted > self._timeout:
            return f"ready for a velocity on {self._pilot.topic}"
        return ""

    def _is_sound(self, message: Message) -> bool:
        """The core passes over a motion that is no number. Any other would spoil its memory."""
        labels = [dimension.label for dimension in message.layout.dim]
        if labels != [self._label.label] or len(message.data) != MESSAGE_SIZE + 1:
            return False
        return all(abs(number) < _LARGEST_NUMBER for number in message.data[MESSAGE_SIZES["motion"] : -1])
