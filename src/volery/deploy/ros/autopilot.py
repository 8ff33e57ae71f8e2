"""A drone's flight stack, as its controller sees it: its own motion comes in, and velocities go out."""

import math
from typing import NamedTuple

from volery.deploy.ros import messages
from volery.deploy.ros.bus import Bus
from volery.deploy.ros.frames import ZERO, Vector, heading_of, to_world, turned
from volery.deploy.ros.messages import Message, fill, xyz
from volery.deploy.ros.settings import Ros, topic

GRAVITY = 9.81
"""m/s2: the unit in which a Crazyflie logs its acceleration."""
_UNIT_TOLERANCE = 0.01


class Odometry(NamedTuple):
    """In the world's frame."""

    position: Vector
    heading: float
    velocity: Vector
    acceleration: Vector
    """Level, and so without gravity."""
    yaw_rate: float


def sensor_topics(ros: Ros, level: bool) -> dict[str, str]:
    """The types of the pose, the velocity and the IMU, by topic. Only `level` flight, a follower's, needs the last."""
    if ros.stack == "crazyswarm2":
        return {ros.pose_topic: messages.POSE, ros.velocity_topic: messages.LOG}
    inertial = {ros.imu_topic: messages.IMU} if level else {}
    return {ros.pose_topic: messages.POSE, ros.velocity_topic: messages.TWIST, **inertial}


def command_topic(ros: Ros, level: bool) -> tuple[str, str]:
    if ros.stack != "crazyswarm2":
        return ros.command_topic, messages.TWIST
    return (ros.hover_topic, messages.HOVER) if level else (ros.command_topic, messages.WORLD_VELOCITY)


class Sensors:
    def __init__(self, bus: Bus, ros: Ros, drone: str, level: bool) -> None:
        self._bus, self._timeout = bus, ros.timeout
        self._subscribers = {
            kind: bus.subscriber(topic(template, drone), kind)
            for template, kind in sensor_topics(ros, level).items()
        }
        self._latest: dict[str, Message] = {}
        self._heard = dict.fromkeys(self._subscribers, -math.inf)
        self.fault = ""
        """Why `read` gave nothing."""

    def read(self) -> Odometry | None:
        """None unless all of it is fresh and sound."""
        for kind, subscriber in self._subscribers.items():
            if (message := subscriber.newest()) is not None:
                self._latest[kind], self._heard[kind] = message, self._bus.now
        stale = [kind for kind, heard in self._heard.items() if self._bus.now - heard > self._timeout]
        if stale:
            self.fault = f"nothing on {', '.join(self._subscribers[kind].topic for kind in stale)}"
            return None
        self.fault = "its own pose or motion is not valid"
        return _converted(self._latest)


def _converted(latest: dict[str, Message]) -> Odometry | None:
    pose = latest[messages.POSE].pose
    attitude = (*xyz(pose.orientation), pose.orientation.w)
    if not abs(math.hypot(*attitude) - 1) < _UNIT_TOLERANCE:
        return None
    force, yaw_rate = ZERO, 0.0
    if messages.LOG in latest:
        if len(values := latest[messages.LOG].values) != 6:
            return None
        velocity = (values[0], values[1], values[2])
        force, yaw_rate = (values[3] * GRAVITY, values[4] * GRAVITY, 0.0), math.radians(values[5])
    else:
        velocity = to_world(attitude, xyz(latest[messages.TWIST].twist.linear))
    if messages.IMU in latest:
        force = to_world(attitude, xyz(latest[messages.IMU].linear_acceleration))
        yaw_rate = to_world(attitude, xyz(latest[messages.IMU].angular_velocity))[2]
    position = xyz(pose.position)
    if not math.isfinite(sum((*position, *velocity, *force, yaw_rate))):
        return None
    return Odometry(position, heading_of(attitude), velocity, (force[0], force[1], 0.0), yaw_rate)


class Setpoints:
    """Sends nothing until the drone has been heard, and never turns it."""

    def __init__(self, bus: Bus, ros: Ros, drone: str, level: bool) -> None:
        template, self._kind = command_topic(ros, level)
        self._publisher = bus.publisher(topic(template, drone), self._kind, frame=ros.frame)
        self._height, self._engaged = ros.height, False

    def fly(self, velocity: Vector, odometry: Odometry) -> None:
        """`velocity` is in the world's frame."""
        if self._height is None:
            self._height = odometry.position[2]
        self._engaged = True
        self._send(velocity, odometry.heading)

    def hover(self, climb: float = 0.0) -> None:
        if self._engaged:
            self._send((0.0, 0.0, climb), 0.0)

    def _send(self, velocity: Vector, heading: float) -> None:
        message = self._publisher.message
        if self._kind == messages.HOVER:
            message.vx, message.vy, _ = turned(velocity, -heading)
            message.z_distance = self._height
        else:
            fill(message.twist.linear if self._kind == messages.TWIST else message.vel, velocity)
        self._publisher.send()
