"""A flight stack's own end of the topics, for a simulated drone, with the faults that the real one has."""

import math

from volery.deploy.ros import messages
from volery.deploy.ros.autopilot import GRAVITY, Odometry, command_topic, full_battery, sensor_topics
from volery.deploy.ros.bus import Bus
from volery.deploy.ros.frames import ZERO, Vector, level_attitude, rolled_over, turned
from volery.deploy.ros.messages import Message, fill, xyz
from volery.deploy.ros.settings import Ros, topic
from volery.deploy.ros.watchdog import Watchdog
from volery.support.errors import InputError

_KEEPS_A_COMMAND = {"mavros": 3.0, "aerostack2": math.inf, "crazyswarm2": 2.0}
"""Seconds. Then ArduPilot stops, which PX4 does sooner, and a Crazyflie cuts its motors."""
_FALL = (0.0, 0.0, -5.0)
"""m/s."""
_HEIGHT_LAG = 0.5
"""Seconds in which a Crazyflie closes on the height of a `Hover`."""


class StandIn:
    """It also runs the drone's watchdog, which for a real drone is a process of its own."""

    def __init__(self, bus: Bus, ros: Ros, drone: str, *, level: bool, commanded: bool = True) -> None:
        self._bus, self._ros, self._watchdog = bus, ros, Watchdog(ros)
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
        self._battery = None
        if not level and ros.stack != "crazyswarm2":
            self._battery = bus.publisher(own_topic(ros.battery_topic, drone), messages.BATTERY)
        self._command, self._heard = ZERO, math.inf
        self._odometry = Odometry(ZERO, 0.0, ZERO, ZERO, 0.0)
        self.fell = False
        """Whether its motors stopped in the air."""

    def publish(self, odometry: Odometry) -> None:
        """As a drone that does not tilt."""
        self._odometry = odometry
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
                force = (*turned(odometry.acceleration, -odometry.heading)[:2], GRAVITY)
                rates = (0.0, 0.0, odometry.yaw_rate)
                if self._ros.stack == "aerostack2":  # As its Pixhawk platform.
                    force, rates = rolled_over(force), rolled_over(rates)
                fill(message.linear_acceleration, force)
                fill(message.angular_velocity, rates)
            else:
                east, north, _ = odometry.acceleration
                turn = math.degrees(odometry.yaw_rate)
                message.values = [*odometry.velocity, east / GRAVITY, north / GRAVITY, turn]
            publisher.send()

    def publish_charge(self, charge: float) -> None:
        if self._battery is not None:
            self._battery.message.percentage = charge * full_battery(self._ros)
            self._battery.send()

    def command(self) -> Vector:
        """The velocity wanted, in the world's frame."""
        if self._subscriber is None:
            return ZERO
        now, height = self._bus.now, self._odometry.position[2]
        if (message := self._subscriber.newest()) is not None:
            self._command, self._heard = self._velocity(message), now
            self._watchdog.feed(now, height, 0.0)
        elif (climb := self._watchdog.climb(now, not self._subscriber.partners, height)) is not None:
            self._command, self._heard = (0.0, 0.0, climb), now
        expired = now - self._heard > _KEEPS_A_COMMAND[self._ros.stack]
        if self._ros.stack == "crazyswarm2" and (expired or self._watchdog.landed or self.fell):
            self.fell |= self._odometry.velocity[2] < _FALL[2] / 4
            return _FALL
        return ZERO if expired else self._command

    def _velocity(self, message: Message) -> Vector:
        if self._kind == messages.HOVER:
            climb = (message.z_distance - self._odometry.position[2]) / _HEIGHT_LAG
            return turned((message.vx, message.vy, climb), self._odometry.heading)
        return xyz(message.twist.linear if self._kind == messages.TWIST else message.vel)


def own_topic(template: str, drone: str) -> str:
    if "{drone}" not in template:
        raise InputError(
            f"the topic {template!r} should contain {{drone}}, since the swarm has several drones"
        )
    return topic(template, drone)
