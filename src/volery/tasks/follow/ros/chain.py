"""Over a single link: the leader's process only tells how it moves, and a follower's hears the drone ahead."""

import math
from typing import Any

from numpy.typing import NDArray

from volery.deploy.ros import messages
from volery.deploy.ros.autopilot import Sensors
from volery.deploy.ros.bus import Bus
from volery.deploy.ros.messages import Message
from volery.deploy.ros.nodes import RosNode
from volery.deploy.ros.settings import Ros, topic
from volery.support.errors import InputError
from volery.tasks.follow.deployed import deployed_onboard
from volery.tasks.follow.ros.member import STILL, Command, MemberNode, RunningController, level_range
from volery.tasks.follow.ros.radio import RadioMessage, Transmitter
from volery.tasks.follow.task import Follow

_INPUTS = (
    *(f"{whose}_{name}" for whose in ("own", "leader") for name in RadioMessage._fields),
    *("received", "range", "heading_difference"),
)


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


class FollowerNode(MemberNode):
    def __init__(self, bus: Bus, ros: Ros, task: Follow, genome: NDArray[Any], rank: int) -> None:
        onboard = deployed_onboard(task)
        if extra := [name for name in onboard.inputs if name not in _INPUTS]:
            raise InputError(f"the follower has inputs that no topic carries: {', '.join(extra)}")
        super().__init__(bus, ros, task, RunningController(onboard, genome), rank)
        self._ahead = self.names[rank - 1]
        self._transmitter = Transmitter(bus, ros, self.name, heard=rank < task.followers)
        self._radio = bus.subscriber(topic(ros.radio_topic, self._ahead), messages.RADIO)
        self._ranges = bus.subscriber(topic(ros.range_topic, self.name), messages.RANGE)
        self._news: RadioMessage | None = None
        self._last_message: RadioMessage | None = None
        self._range, self._restarts = math.nan, False
        self._heard = self._ranged = -math.inf
        self._patience = ros.hover_timeout or task.controller.hover_timeout
        self._guided = math.inf
        """When it last followed."""

    @property
    def doing(self) -> str:
        return f"following {self._ahead}"

    def listen(self, own: RadioMessage) -> str:
        self._transmitter.send(own._replace(hovering=own.hovering or self.stopped))
        self._restarts |= self.read_first_pose()
        message = self._radio.newest()
        self._news = message and RadioMessage.read(message)
        if self._news is not None:
            self._last_message, self._heard = self._news, self.bus.now
        rise = self._last_message.height - own.height if self._last_message else math.nan
        self._range = level_range(slant_range(self._ranges.newest()), rise)
        if math.isfinite(self._range):
            self._ranged = self.bus.now
        return "" if self.first_pose else f"give ros.leader_position, or publish {self.first_poses.topic}"

    def steer(self, own: RadioMessage) -> tuple[Command, str]:
        command, reason = self._step(own)
        if not reason:
            self._guided = self.bus.now
        elif self.bus.now - self._guided > self._patience:
            self.landing = self.landing or f"it has hovered for {self._patience:g} s"
        return command, reason

    def halt(self) -> None:
        super().halt()
        self._transmitter.send(RadioMessage.of(None))

    def _step(self, own: RadioMessage) -> tuple[Command, str]:
        if self._last_message is None:
            return STILL, f"nothing on {self._radio.topic}"
        # The first pose holds now: a filter that began earlier would have drifted, with nothing to correct it.
        if self._ranged == -math.inf:
            return STILL, f"nothing usable on {self._ranges.topic}"
        if self._restarts or not self.controller.started:
            self.start_controller()
            self._restarts = False
        leader = self._news or RadioMessage()
        inputs = {
            **{f"leader_{name}": value for name, value in leader._asdict().items()},
            "received": self._news is not None or math.isfinite(self._range),
            "range": self._range,
            "heading_difference": leader.heading - own.heading,
        }
        outputs = self.controller.step(self.bus.now, own, inputs)
        self.publish_estimate(outputs)
        if outputs["hovering"][0] and self.bus.now - self._heard > self.task.controller.message_timeout / 2:
            return STILL, f"nothing on {self._radio.topic}"
        if self._last_message.hovering:
            return STILL, f"{self._ahead} has stopped"
        if outputs["hovering"][0]:
            return STILL, f"nothing usable on {self._ranges.topic}"
        forward, left = outputs["command"]
        return (forward, left), ""


def slant_range(message: Message | None) -> float:
    """NaN where there is none within the sensor's limits."""
    if message is None or not message.min_range <= message.range <= (message.max_range or math.inf):
        return math.nan
    return float(message.range)
