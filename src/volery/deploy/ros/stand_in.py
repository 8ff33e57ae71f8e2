"""A flight stack's own end of the topics, for a simulated drone."""

import math

from volery.deploy.ros import messages
from volery.deploy.ros.autopilot import GRAVITY, Odometry, command_topic, sensor_topics
from volery.deploy.ros.bus import Bus
from volery.deploy.ros.frames import ZERO, Vector, level_attitude, turned
from volery.deploy.ros.messages import fill, xyz
from volery.deploy.ros.settings import Ros, topic
from volery.support.errors import InputError

_WATCHDOG = 0.5
"""Seconds for which an autopilot keeps to its last command."""


class StandIn:
    def __init__(self, bus: Bus, ros: Ros, drone: str, *, level: bool, commanded: bool = True) -> None:
        self._bus = bus
        self._publishers = {
            kind: bus.publisher(
                own_topic(template, drone),
                kind,
                frame=ros.frame if kind in (messages.POSE, messages.LOG) else f"{drone}/base_link",
            )
            for template, kind in sensor_topics(ros, level).items()
        }
        self.pose_topic = self._publishers[messages.POSE].topic
        template, self._kind = command_topic(ros, level)
        self._subscriber = bus.subscriber(own_topic(template, drone), self._kind) if commanded else None
        self._command, self._heard, self._heading = ZERO, -math.inf, 0.0

    def publish(self, odometry: Odometry) -> None:
        """As a drone that does not tilt."""
        self._heading = odometry.heading
        for kind, publisher in self._publishers.items():
            message = publisher.message
            if kind == messages.POSE:
                fill(message.pose.position, odometry.position)
                fill(message.pose.orientation, level_attitude(odometry.heading))
            elif kind == messages.TWIST:
                fill(message.twist.linear, turned(odometry.velocity, -odometry.heading))
                message.twist.angular.z = odometry.yaw_rate
            elif kind == messages.IMU:
                fill(message.orientation, level_attitude(odometry.heading))
                fill(
                    message.linear_acceleration,
                    (*turned(odometry.acceleration, -odometry.heading)[:2], GRAVITY),
                )
                message.angular_velocity.z = odometry.yaw_rate
            else:
                east, north, _ = odometry.acceleration
                turn = math.degrees(odometry.yaw_rate)
                message.values = [*odometry.velocity, east / GRAVITY, north / GRAVITY, turn]
            publisher.send()

    def command(self) -> Vector:
        """The velocity wanted, in the world's frame."""
        if self._subscriber is not None and (message := self._subscriber.newest()) is not None:
            self._heard = self._bus.now
            if self._kind == messages.HOVER:
                self._command = turned((message.vx, message.vy, 0.0), self._heading)
            else:
                self._command = xyz(message.twist.linear if self._kind == messages.TWIST else message.vel)
        return self._command if self._bus.now - self._heard <= _WATCHDOG else ZERO


def own_topic(template: str, drone: str) -> str:
    if "{drone}" not in template:
        raise InputError(
            f"the topic {template!r} should contain {{drone}}, since the swarm has several drones"
        )
    return topic(template, drone)
