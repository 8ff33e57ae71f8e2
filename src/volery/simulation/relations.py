"""What an agent reads of others: the first, the one ahead, its nearest, its gap, a path, or any by its number."""

import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Self

from volery.compiler.graph import Kind, Node
from volery.compiler.loops import stored
from volery.compiler.program import Cell, Found, Relation, Scope
from volery.compiler.state import StateLayout, for_each
from volery.compiler.statements import QUAD, Address, Buffer, IfZero, Loop, Statement, Stores

_FURTHEST = 1e38
"""Still finite, so that an agent this far away is found when there is no other."""


@dataclass(frozen=True)
class _OneCell(Relation):
    cell: Cell

    @property
    def heard(self) -> tuple[Cell, ...]:
        return (self.cell,)

    def heard_from(self, copies: Mapping[Cell, Cell]) -> Self:
        return replace(self, cell=copies.get(self.cell, self.cell))


class Ahead(_OneCell):
    """A cell of the agent before this one. The first agent hears itself."""

    @classmethod
    def found(cls, relations: Sequence[Self], scope: Scope) -> Found:
        ahead = (scope.agent - 1).apply("max", 0)
        return Found({relation: scope.state.address(ahead, relation.cell).load() for relation in relations})


class First(_OneCell):
    """A cell of the first agent."""

    @classmethod
    def found(cls, relations: Sequence[Self], scope: Scope) -> Found:
        first = scope.state.graph.index(0)
        return Found({relation: scope.state.address(first, relation.cell).load() for relation in relations})


class OfEach(_OneCell):
    """An array: this cell of every agent."""

    @classmethod
    def found(cls, relations: Sequence[Self], scope: Scope) -> Found:
        def array(cell: Cell) -> Node:
            return stored(scope.state.graph, lambda agent, _: scope.state.address(agent, cell).load())

        return Found({relation: array(relation.cell) for relation in relations})


@dataclass(frozen=True)
class Closest:
    """The search for the other agents whose `place` is closest."""

    place: tuple[Cell, ...]
    among: range
    ended: Cell | None
    """Where agents can end. Those that have come last."""

    @property
    def heard(self) -> tuple[Cell, ...]:
        return (*self.place, *([self.ended] if self.ended else []))

    def heard_from(self, copies: Mapping[Cell, Cell]) -> Self:
        place = tuple(copies.get(cell, cell) for cell in self.place)
        return replace(self, place=place, ended=self.ended and copies.get(self.ended, self.ended))

    def statements(
        self, scope: Scope, result: Address, count: int, key: Callable[[Node, Node], Node], far: float
    ) -> list[Statement]:
        """Stores the `count` smallest of `key(squared distance, other)`. One that has ended is `far`."""
        state, agent = scope.state, scope.agent

        def candidate(other: Node) -> Node:
            offset = _difference(state.point(other, self.place), state.point(agent, self.place))
            distance = _dot(offset, offset)
            if self.ended:
                distance = state.address(other, self.ended).load().equals(0).choose(distance, far)
            return key(distance, other)

        first, end = state.graph.index(self.among.start), state.graph.index(self.among.stop)
        spans = [(first, agent.apply("min", end)), ((agent + 1).apply("max", first), end)]
        return _smallest(result, count, spans, candidate)


@dataclass(frozen=True)
class SquaredGap(Relation):
    """The squared distance to the closest other agent."""

    search: Closest

    @property
    def heard(self) -> tuple[Cell, ...]:
        return self.search.heard

    def heard_from(self, copies: Mapping[Cell, Cell]) -> Self:
        return replace(self, search=self.search.heard_from(copies))

    @property
    def kept(self) -> Mapping[Hashable, int]:
        return {self: 1}

    @classmethod
    def found(cls, relations: Sequence[Self], scope: Scope) -> Found:
        results = {gap: scope.state.address(scope.agent, gap) for gap in relations}
        within = [
            s
            for gap, at in results.items()
            for s in gap.search.statements(scope, at, 1, lambda distance, _: _size_bits(distance), math.inf)
        ]
        return Found({gap: at.load() for gap, at in results.items()}, within=within)


@dataclass(frozen=True)
class Neighbour(Relation):
    """A cell of the agent that is ranked so among the `count` closest."""

    cell: Cell
    search: Closest
    count: int
    rank: int

    @property
    def heard(self) -> tuple[Cell, ...]:
        return (self.cell, *self.search.heard)

    def heard_from(self, copies: Mapping[Cell, Cell]) -> Self:
        return replace(self, cell=copies.get(self.cell, self.cell), search=self.search.heard_from(copies))

    @property
    def kept(self) -> Mapping[Hashable, int]:
        return {(self.search, self.count): self.count}

    @classmethod
    def found(cls, relations: Sequence[Self], scope: Scope) -> Found:
        """An agent's index rides in the last bits of its squared distance, so sorting moves one value, not two."""
        state, agent = scope.state, scope.agent
        mask = 2 ** (state.agents - 1).bit_length() - 1

        def tagged(distance: Node, other: Node) -> Node:
            return _size_bits(distance, dropped=mask) | other.spread()

        packets = _Packets(state, (relation.cell for relation in relations)) if scope.loads_quads else None
        before: list[Statement] = (
            [for_each(agent, range(state.agents), [packets.write(agent)])] if packets else []
        )
        for search, count in dict.fromkeys((relation.search, relation.count) for relation in relations):
            # In a loop of its own, so that the phase's loads need not wait for it.
            ranking = search.statements(
                scope, state.address(agent, (search, count)), count, tagged, _FURTHEST
            )
            before.append(for_each(agent, scope.agents, ranking))

        def value(relation: Neighbour) -> Node:
            first = state.address(agent, (relation.search, relation.count))
            tag = first._replace(offset=first.offset + relation.rank).load().reinterpreted(Kind.BITS) & mask
            # Whatever NaN may have left in the tag, the gather stays inside the buffer.
            other = tag.apply("min", state.agents - 1)
            return (
                packets.read(other, relation.cell) if packets else state.address(other, relation.cell).load()
            )

        return Found({relation: value(relation) for relation in relations}, before)


@dataclass(frozen=True)
class SquaredPathDistance(Relation):
    """The squared distance to the first agent's last `samples` places, joined up; renewed `every` ticks."""

    place: tuple[Cell, ...]
    every: int
    samples: int

    counts_ticks = True

    @property
    def heard(self) -> tuple[Cell, ...]:
        return self.place

    def heard_from(self, copies: Mapping[Cell, Cell]) -> Self:
        return replace(self, place=tuple(copies.get(cell, cell) for cell in self.place))

    @property
    def kept(self) -> Mapping[Hashable, int]:
        return {self: 1}

    @classmethod
    def found(cls, relations: Sequence[Self], scope: Scope) -> Found:
        return Found(
            {path: scope.state.address(scope.agent, path).load() for path in relations},
            [path._extended(scope) for path in relations],
            [path._measured(scope) for path in relations],
        )

    def _sample(self, state: StateLayout, number: Node) -> list[Address]:
        return [state.shared((self, cell), self.samples, number % self.samples) for cell in self.place]

    def _extended(self, scope: Scope) -> Statement:
        newest = scope.state.point(scope.state.graph.index(0), self.place)
        stores = dict(zip(self._sample(scope.state, scope.tick // self.every), newest, strict=True))
        return IfZero(scope.tick % self.every, [Stores(stores)])

    def _measured(self, scope: Scope) -> Statement:
        state, newest = scope.state, scope.tick // self.every
        oldest = (newest - (self.samples - 1)).apply("max", 0)

        def to_segment(number: Node) -> Node:
            numbers = (number - 1).apply("max", oldest), number
            start, end = ([at.load() for at in self._sample(state, n)] for n in numbers)
            along, offset = _difference(end, start), _difference(state.point(scope.agent, self.place), start)
            # A segment of no length gives NaN here, which max turns into 0.
            share = (_dot(offset, along) / _dot(along, along)).apply("max", 0.0).apply("min", 1.0)
            miss = _difference(offset, [share * x for x in along])
            return _size_bits(_dot(miss, miss))

        result = state.address(scope.agent, self)
        return IfZero(scope.tick % self.every, _smallest(result, 1, [(oldest, newest + 1)], to_segment))


def _dot(a: Sequence[Node], b: Sequence[Node]) -> Node:
    return reduce(add, (x * y for x, y in zip(a, b, strict=True)))


def _difference(a: Sequence[Node], b: Sequence[Node]) -> list[Node]:
    return [x - y for x, y in zip(a, b, strict=True)]


def _size_bits(value: Node, dropped: int = 0) -> Node:
    return value.reinterpreted(Kind.BITS) & (2**31 - 1 - dropped)


def _smallest(
    result: Address, count: int, spans: Sequence[tuple[Node, Node]], candidate: Callable[[Node], Node]
) -> list[Statement]:
    """Stores from `result` on the `count` smallest of `candidate(i)`, in order, for i in the spans.

    Candidates are the bits of floats without their sign. As integers these keep their order, with NaN last,
    and a processor compares twice as many integers a cycle.
    """
    graph = result.base.graph
    counter = graph.counter("other")
    best = [Address(Buffer.LOCAL, graph.index(0), rank) for rank in range(count)]
    sinking = candidate(counter)
    insertion = {}
    for at in best:
        held = at.load().reinterpreted(Kind.BITS)
        insertion[at], sinking = (
            held.apply("min", sinking).reinterpreted(Kind.REAL),
            held.apply("max", sinking),
        )
    return [
        Stores(dict.fromkeys(best, graph.constant(math.inf))),
        *(Loop(counter, start, stop, [Stores(insertion)]) for start, stop in spans),
        Stores({result._replace(offset=result.offset + rank): at.load() for rank, at in enumerate(best)}),
    ]


def _transposed(quad: Sequence[Node]) -> list[Node]:
    """Each four lanes of these four values, as a 4 by 4 matrix, transposed. Twice changes nothing."""

    def mixed(pairs: Iterable[Sequence[Node]], *patterns: tuple[int, ...]) -> list[Node]:
        return [
            a.graph.node("shuffle", Kind.REAL, a, b, detail=pattern) for a, b in pairs for pattern in patterns
        ]

    half = mixed([quad[:2], quad[2:]], (0, 4, 1, 5), (2, 6, 3, 7))
    return mixed([half[::2], half[1::2]], (0, 1, 4, 5), (2, 3, 6, 7))


class _Packets:
    """What agents hear of their neighbours, copied so that each lane's values lie four together.

    Lanes differ in who their neighbours are, so they must load one by one: this way a quarter as often.
    """

    def __init__(self, state: StateLayout, cells: Iterable[Cell]) -> None:
        self._state, self._cells = state, tuple(dict.fromkeys(cells))

    def write(self, agent: Node) -> Stores:
        stores: dict[Address, Node] = {}
        for first in range(0, len(self._cells), QUAD):
            cells = (self._cells[first : first + QUAD] * QUAD)[:QUAD]
            stores |= zip(
                self._addresses(agent, first), _transposed(self._state.point(agent, cells)), strict=True
            )
        return Stores(stores)

    def read(self, neighbour: Node, cell: Cell) -> Node:
        packet, part = divmod(self._cells.index(cell), QUAD)
        addresses = self._addresses(neighbour, packet * QUAD)
        return _transposed([at.quads(lane) for lane, at in enumerate(addresses)])[part]

    def _addresses(self, agent: Node, first: int) -> list[Address]:
        start = self._state.shared((self._cells, first), QUAD * self._state.agents, agent * QUAD)
        return [start._replace(offset=start.offset + row) for row in range(QUAD)]
