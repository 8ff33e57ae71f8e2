"""What each drone of a swarm broadcasts, and what it reports."""

from enum import IntEnum
from typing import Any, NamedTuple

import casadi as ca

from volery.compiler.symbols import column, split

MOST_RANKS = 255
"""A rank goes on the air as one byte."""


class Mode(IntEnum):
    FINDING = 0
    FLYING = 1
    LANDING = 2


class Message(NamedTuple):
    motion: Any
    """Velocity, acceleration and yaw rate, in the sender's own frame."""
    mode: Any
    unled: Any = 0
    """Seconds since it last had word of the leader, from the leader or passed down the ranks."""
    noise: Any = 0
    """Of its odometry, m2/s2."""
    trouble: Any = 0
    """From 0 to 1: how much it, or a drone behind it, needs the swarm to wait."""
    trust: Any = 0
    """From 0 to 1: how far the next three can be relied on."""
    position: Any = (0, 0)
    heading: Any = 0
    cruise: Any = (0, 0)
    """The velocity that it wants, less its weave. These three are in the frame that the swarm shares."""

    def packed(self) -> ca.SX:
        return column([column(part) for part in self])

    @classmethod
    def unpacked(cls, values: ca.SX) -> "Message":
        return cls(**split(values, MESSAGE_SIZES))


MESSAGE_SIZES = dict.fromkeys(Message._fields, 1) | {"motion": 5, "position": 2, "cruise": 2}
MESSAGE_SIZE = sum(MESSAGE_SIZES.values())


class Heard(NamedTuple):
    """What came from one drone since the last step. Without `received`, the rest means nothing."""

    received: ca.SX
    range: ca.SX
    """Horizontal, m. NaN where the message came without one."""
    message: Message

    @classmethod
    def unpacked(cls, row: ca.SX) -> "Heard":
        return cls(row[0], row[1], Message.unpacked(row[2:]))


HEARD_SIZE = 2 + MESSAGE_SIZE


def heard_rows(inputs: Any) -> ca.SX:
    """The input `heard`, with a row for each rank."""
    return ca.reshape(inputs.heard, HEARD_SIZE, -1).T
