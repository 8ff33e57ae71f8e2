"""The memory and the variables that looped operations work in."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from volery.compiler.graph import Graph, Node
from volery.compiler.statements import Address, Buffer


@dataclass(frozen=True)
class Scratch:
    """An array in the state. It is a `Reader` of itself."""

    start: int
    length: int
    agent: Node
    stride: int
    """From one agent's to the next's. With 0 they use the same in turn."""

    def __call__(self, element: Node, further: int) -> Node:
        return self.place(element + further).load()

    def of(self, agent: Node) -> "Scratch":
        return replace(self, agent=agent)

    def place(self, element: Node | int) -> Address:
        base = self.agent * self.stride if self.stride else self.agent.graph.index(0)
        return Address(Buffer.STATE, base, self.start).moved(element)

    def places(self) -> list[Address]:
        return [self.place(element) for element in range(self.length)]


@dataclass(frozen=True)
class Workspace:
    graph: Graph
    reserve: Callable[[int], int]
    locals: Iterator[int]
    counters: Iterator[int]
    agent: Node | None = None
    copies: int = 0
    """Of each array: one for each agent, or with 0 one for all."""

    def for_agents(self, agent: Node, copies: int) -> "Workspace":
        return replace(self, agent=agent, copies=copies)

    def scratch(self, length: int) -> Scratch:
        # An odd stride keeps successive agents out of the same cache set.
        stride = length | 1 if self.copies else 0
        start = self.reserve(max(length, stride * self.copies))
        return Scratch(start, length, self.agent or self.graph.index(0), stride)

    def local(self) -> Address:
        return Address(Buffer.LOCAL, self.graph.index(0), next(self.locals))

    def counter(self) -> Node:
        return self.graph.counter(f"i{next(self.counters)}")
