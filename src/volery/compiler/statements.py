"""The loops and stores of a kernel: all that a code writer has to print, beside the graph's operations."""

from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

from volery.compiler.graph import Kind, Node

QUAD = 4
"""Lanes that one load can fill."""


class Buffer(Enum):
    """A kernel's float32 arrays, in the order of its arguments."""

    STATE = "state"
    GENES = "genes"
    GIVEN = "given"
    TABLE = "table"
    OUTPUT = "output"
    LOCAL = "local"
    """No argument: a few variables at fixed offsets, which end up in registers."""


ARGUMENTS: tuple[Buffer, ...] = tuple(buffer for buffer in Buffer if buffer is not Buffer.LOCAL)


class Place(NamedTuple):
    """Row `base + offset` of a buffer. A row is a value for each lane."""

    buffer: Buffer
    base: Node
    offset: int = 0

    def load(self) -> Node:
        """The row. With `BITS` for a base, each lane reads its own value from a row of its own."""
        return self._read("gather" if self.base.kind is Kind.BITS else "load")

    def broadcast(self) -> Node:
        """Counting in single values, not rows: that one value in every lane."""
        return self._read("broadcast")

    def quads(self, lane: int) -> Node:
        """Each four lanes read their values together, from the row that the `lane`th of them has for a base."""
        return self.base.graph.node("quads", Kind.REAL, self.base, detail=(self.buffer, self.offset, lane))

    def _read(self, op: str) -> Node:
        return self.base.graph.node(op, Kind.REAL, self.base, detail=(self.buffer, self.offset))


@dataclass(frozen=True)
class Block:
    """Stores that happen as one: every value is computed from memory as it was before."""

    stores: dict[Place, Node]


@dataclass(frozen=True)
class Loop:
    """Runs `body` with `counter` at `start`, `start + 1`, and so on below `stop`."""

    counter: Node
    start: Node
    stop: Node
    body: list["Statement"]


@dataclass(frozen=True)
class IfZero:
    index: Node
    body: list["Statement"]


Statement = Block | Loop | IfZero
