"""A Gazebo system that halts the world at each tick, reports the drones, and waits to be told what they do next.

Its standard input is a socket. It greets with one byte, and is told the number of drones and the steps in a tick.
From then on a message is a row of doubles for each drone.
It sends: position, attitude, velocity and angular velocity, all in the world's frame, and whether it touched.
It receives: velocity in its own frame, yaw rate, and a force in the world's frame.
"""

import os
import socket
import traceback
from array import array
from contextlib import suppress
from pathlib import Path
from typing import Any

from gz.math import Vector3d
from gz.msgs.twist_pb2 import Twist
from gz.sim import Link, Model, World
from gz.transport import Node, SubscribeOptions

_ORDER_SIZE = 7


class Lockstep:
    def configure(self, entity: int, _sdf: Any, _ecm: Any, _events: Any) -> None:
        self._world, self._node, self._step = World(entity), Node(), 0
        self._forces: list[Any] = []
        _confine_discovery()

    def pre_update(self, _info: Any, ecm: Any) -> None:
        try:
            if self._step == 0:
                self._connect(ecm)
            if self._step % self._steps == 0:
                self._report(ecm)
                self._obey()
            for hull, force in zip(self._hulls, self._forces, strict=True):
                hull.add_world_force(ecm, force)
            self._step += 1
        except Exception:
            # Gazebo would log it and fly on for ever.
            traceback.print_exc()
            os._exit(1)

    def _connect(self, ecm: Any) -> None:
        self._line = socket.socket(fileno=0).makefile("rwb")
        self._line.write(b"!")
        self._line.flush()
        drones, self._steps = map(int, self._receive(2))
        models = [Model(self._world.model_by_name(ecm, f"drone{n}")) for n in range(drones)]
        self._hulls = [Link(model.link_by_name(ecm, "hull")) for model in models]
        self._publishers = [self._node.advertise(f"/drone{n}/twist", Twist) for n in range(drones)]
        self._touched: set[int] = set()
        for n, hull in enumerate(self._hulls):
            hull.enable_velocity_checks(ecm, True)
            self._node.subscribe_raw(
                f"/drone{n}/contact",
                lambda *_, n=n: self._touched.add(n),
                "gz.msgs.Contacts",
                SubscribeOptions(),
            )

    def _receive(self, count: int) -> "array[float]":
        values = array("d")
        values.fromfile(self._line, count)
        return values

    def _report(self, ecm: Any) -> None:
        touched, self._touched = self._touched, set()
        values = array("d")
        for n, hull in enumerate(self._hulls):
            pose = hull.world_pose(ecm)
            turn = pose.rot()
            values.extend(
                (*_parts(pose.pos()), turn.w(), *_parts(turn), *_parts(hull.world_linear_velocity(ecm)))
            )
            values.extend((*_parts(hull.world_angular_velocity(ecm)), n in touched))
        values.tofile(self._line)
        self._line.flush()

    def _obey(self) -> None:
        self._forces = []
        for publisher in self._publishers:
            order, twist = self._receive(_ORDER_SIZE), Twist()
            twist.linear.x, twist.linear.y, twist.linear.z, twist.angular.z = order[:4]
            # Within one process this calls the controller at once, so no command can miss its step.
            publisher.publish(twist)
            self._forces.append(Vector3d(*order[4:]))


def _confine_discovery() -> None:
    """Connect Gazebo's UDP sockets to themselves on loopback, after which they hear from nobody else."""
    for descriptor in Path("/dev/fd").iterdir():
        with suppress(OSError), socket.fromfd(int(descriptor.name), socket.AF_INET, socket.SOCK_DGRAM) as udp:
            if udp.getsockopt(socket.SOL_SOCKET, socket.SO_TYPE) == socket.SOCK_DGRAM:
                udp.connect(("127.0.0.1", udp.getsockname()[1]))


def _parts(vector: Any) -> tuple[float, float, float]:
    return vector.x(), vector.y(), vector.z()


def get_system() -> Lockstep:
    return Lockstep()
