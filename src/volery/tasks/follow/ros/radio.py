"""The message that each drone of a chain sends to the one behind."""

import math
from typing import NamedTuple

from volery.deploy.ros import messages
from volery.deploy.ros.autopilot import Odometry
from volery.deploy.ros.bus import Bus
from volery.deploy.ros.frames import heading_of, level_attitude, turned
from volery.deploy.ros.messages import Message, blank, fill, xyz
from volery.deploy.ros.settings import Ros, topic

_FLYING, _HOVERING = "flying", "hovering"


class RadioMessage(NamedTuple):
    """Vectors are in the sender's own level frame. It never tells where the sender is over the ground."""

    velocity: tuple[float, float] = (math.nan, math.nan)
    acceleration: tuple[float, float] = (math.nan, math.nan)
    yaw_rate: float = math.nan
    height: float = math.nan
    heading: float = math.nan
    hovering: bool = False
    """A guard has stopped the sender, so those behind it stop too."""

    @classmethod
    def of(cls, odometry: Odometry | None) -> "RadioMessage":
        if odometry is None:
            return cls(hovering=True)
        velocity, acceleration = (
            turned(v, -odometry.heading)[:2] for v in (odometry.velocity, odometry.acceleration)
        )
        return cls(velocity, acceleration, odometry.yaw_rate, odometry.position[2], odometry.heading)

    @classmethod
    def read(cls, message: Message) -> "RadioMessage | None":
        try:
            (point,) = message.points
            (place,), (motion,), (change,) = point.transforms, point.velocities, point.accelerations
        except ValueError:
            return None
        return cls(
            xyz(motion.linear)[:2],
            xyz(change.linear)[:2],
            motion.angular.z,
            place.translation.z,
            heading_of((*xyz(place.rotation), place.rotation.w)),
            _HOVERING in message.joint_names,
        )


class Transmitter:
    def __init__(self, bus: Bus, ros: Ros, drone: str, heard: bool) -> None:
        """`heard` is false for the last of the chain."""
        self._publisher = bus.publisher(
            topic(ros.radio_topic, drone), messages.RADIO, frame=f"{drone}/level", needed=heard
        )
        point = blank(f"{messages.RADIO}Point")
        self._place = blank("geometry_msgs/msg/Transform")
        self._motion, self._change = blank("geometry_msgs/msg/Twist"), blank("geometry_msgs/msg/Twist")
        point.transforms, point.velocities, point.accelerations = (
            [self._place],
            [self._motion],
            [self._change],
        )
        self._publisher.message.points = [point]

    def send(self, radio: RadioMessage) -> None:
        fill(self._motion.linear, radio.velocity)
        fill(self._change.linear, radio.acceleration)
        fill(self._place.rotation, level_attitude(radio.heading))
        self._motion.angular.z, self._place.translation.z = radio.yaw_rate, radio.height
        self._publisher.message.joint_names = [_HOVERING if radio.hovering else _FLYING]
        self._publisher.send()
