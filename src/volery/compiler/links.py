"""What lies between agents: the loops that find neighbours, gaps and distances to a path."""

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import reduce
from itertools import accumulate
from operator import add

import numpy as np
from numpy.typing import NDArray

from volery.compiler.graph import Graph, Kind, Node
from volery.compiler.program import (
    Cell,
    Nearest,
    Neighbour,
    Own,
    Source,
    SquaredGap,
    SquaredPathDistance,
    cells_heard,
)
from volery.compiler.statements import QUAD, Block, Buffer, IfZero, Loop, Place, Statement


class Rows:
    """Where in the state buffer each agent keeps each thing. What all agents share follows the last."""

    def __init__(self, graph: Graph, agents: int, lengths: dict[Hashable, int]) -> None:
        self.graph, self.agents = graph, agents
        self.offsets = dict(zip(lengths, accumulate(lengths.values(), initial=0), strict=False))
        # An odd stride keeps one cell of successive agents out of the same cache set.
        self._stride = sum(lengths.values()) | 1
        self.total = agents * self._stride
        self._shared: dict[Hashable, int] = {}

    def place(self, agent: Node, key: Hashable) -> Place:
        return Place(Buffer.STATE, agent * self._stride, self.offsets[key])

    def numbers(self, keys: Sequence[Hashable]) -> NDArray[np.int64]:
        return np.add.outer(np.arange(self.agents) * self._stride, [self.offsets[key] for key in keys])

    def shared(self, key: Hashable, length: int, row: Node) -> Place:
        if key not in self._shared:
            self._shared[key] = self.total
            self.total += length
        return Place(Buffer.STATE, row, self._shared[key])

    def point(self, agent: Node, place: Sequence[Cell]) -> list[Node]:
        return [self.place(agent, cell).load() for cell in place]


def rows_needed(source: Source) -> dict[Hashable, int]:
    """What an agent must keep so that `source` can be read."""
    needed: dict[Hashable, int] = dict.fromkeys(cells_heard(source), 1)
    if isinstance(source, Own):
        needed[source.cell] = 1
    elif isinstance(source, Neighbour):
        needed[source.search] = source.search.count
    elif isinstance(source, SquaredGap | SquaredPathDistance):
        needed[source] = 1
    return needed


def _dot(a: Sequence[Node], b: Sequence[Node]) -> Node:
    return reduce(add, (x * y for x, y in zip(a, b, strict=True)))


def _difference(a: Sequence[Node], b: Sequence[Node]) -> list[Node]:
    return [x - y for x, y in zip(a, b, strict=True)]


def _smallest(
    result: Place, count: int, spans: Sequence[tuple[Node, Node]], candidate: Callable[[Node], Node]
) -> list[Statement]:
    """Stores from `result` on the `count` smallest of `candidate(i)`, in order, for i in the spans.

    Candidates are the bits of floats without their sign. As integers these keep their order, with NaN last,
    and a processor compares twice as many integers a cycle.
    """
    graph = result.base.graph
    counter = graph.node("counter", Kind.INDEX, detail="candidate")
    best = [Place(Buffer.LOCAL, graph.index(0), rank) for rank in range(count)]
    sinking = candidate(counter)
    insertion = {}
    for place in best:
        held = place.load().reinterpreted(Kind.BITS)
        insertion[place], sinking = (
            held.apply("min", sinking).reinterpreted(Kind.REAL),
            held.apply("max", sinking),
        )
    return [
        Block(dict.fromkeys(best, graph.constant(math.inf))),
        *(Loop(counter, start, stop, [Block(insertion)]) for start, stop in spans),
        Block(
            {result._replace(offset=result.offset + rank): place.load() for rank, place in enumerate(best)}
        ),
    ]


def _size_bits(value: Node, dropped: int = 0) -> Node:
    return value.reinterpreted(Kind.BITS) & (2**31 - 1 - dropped)


def _closest(
    rows: Rows, agent: Node, search: Nearest | SquaredGap, count: int, key: Callable[[Node, Node], Node]
) -> list[Statement]:
    """The `count` smallest of `key(squared distance, other)`, among the other agents."""

    def candidate(other: Node) -> Node:
        offset = _difference(rows.point(other, search.place), rows.point(agent, search.place))
        return key(_dot(offset, offset), other)

    others = [(rows.graph.index(0), agent), (agent + 1, rows.graph.index(rows.agents))]
    return _smallest(rows.place(agent, search), count, others, candidate)


def find_gap(rows: Rows, agent: Node, gap: SquaredGap) -> list[Statement]:
    return _closest(rows, agent, gap, 1, lambda distance, _: _size_bits(distance))


def _index_mask(rows: Rows) -> int:
    return 2 ** (rows.agents - 1).bit_length() - 1


def find_nearest(rows: Rows, agent: Node, search: Nearest) -> list[Statement]:
    """An agent's index rides in the last bits of its squared distance, so sorting moves one value, not two."""
    mask = _index_mask(rows)
    return _closest(
        rows, agent, search, search.count, lambda size, other: _size_bits(size, mask) | other.spread()
    )


def neighbour(rows: Rows, agent: Node, search: Nearest, rank: int) -> Node:
    """Each lane's index of the agent that `find_nearest` ranked so."""
    first = rows.place(agent, search)
    tag = first._replace(offset=first.offset + rank).load().reinterpreted(Kind.BITS) & _index_mask(rows)
    # Whatever NaN may have left in the tag, the gather stays inside the buffer.
    return tag.apply("min", rows.agents - 1)


def _transposed(quad: Sequence[Node]) -> list[Node]:
    """Each four lanes of these four values, as a 4 by 4 matrix, transposed. Twice changes nothing."""

    def mixed(pairs: Iterable[Sequence[Node]], *patterns: tuple[int, ...]) -> list[Node]:
        return [
            a.graph.node("shuffle", Kind.REAL, a, b, detail=pattern) for a, b in pairs for pattern in patterns
        ]

    half = mixed([quad[:2], quad[2:]], (0, 4, 1, 5), (2, 6, 3, 7))
    return mixed([half[::2], half[1::2]], (0, 1, 4, 5), (2, 3, 6, 7))


class Packets:
    """What agents hear of their neighbours, copied so that each lane's values lie four together.

    Lanes differ in who their neighbours are, so they must load one by one: this way a quarter as often.
    """

    def __init__(self, rows: Rows, cells: Iterable[Cell]) -> None:
        self._rows, self._cells = rows, tuple(dict.fromkeys(cells))

    def write(self, agent: Node) -> Block:
        stores: dict[Place, Node] = {}
        for first in range(0, len(self._cells), QUAD):
            cells = (self._cells[first : first + QUAD] * QUAD)[:QUAD]
            stores |= dict(
                zip(self._places(agent, first), _transposed(self._rows.point(agent, cells)), strict=True)
            )
        return Block(stores)

    def read(self, neighbour: Node, cell: Cell) -> Node:
        packet, part = divmod(self._cells.index(cell), QUAD)
        places = self._places(neighbour, packet * QUAD)
        return _transposed([place.quads(lane) for lane, place in enumerate(places)])[part]

    def _places(self, agent: Node, first: int) -> list[Place]:
        start = self._rows.shared((self._cells, first), QUAD * self._rows.agents, agent * QUAD)
        return [start._replace(offset=start.offset + row) for row in range(QUAD)]


def _sample(rows: Rows, path: SquaredPathDistance, number: Node) -> list[Place]:
    return [rows.shared((path, cell), path.samples, number % path.samples) for cell in path.place]


def extend_path(rows: Rows, tick: Node, path: SquaredPathDistance) -> Statement:
    newest = rows.point(rows.graph.index(0), path.place)
    stores = dict(zip(_sample(rows, path, tick // path.every), newest, strict=True))
    return IfZero(tick % path.every, [Block(stores)])


def find_path_distance(rows: Rows, agent: Node, tick: Node, path: SquaredPathDistance) -> Statement:
    newest = tick // path.every
    oldest = (newest - (path.samples - 1)).apply("max", 0)

    def to_segment(number: Node) -> Node:
        start, end = (
            [p.load() for p in _sample(rows, path, n)] for n in ((number - 1).apply("max", oldest), number)
        )
        along, offset = _difference(end, start), _difference(rows.point(agent, path.place), start)
        # A segment of no length gives NaN here, which max turns into 0.
        share = (_dot(offset, along) / _dot(along, along)).apply("max", 0.0).apply("min", 1.0)
        miss = _difference(offset, [share * x for x in along])
        return _size_bits(_dot(miss, miss))

    return IfZero(
        tick % path.every, _smallest(rows.place(agent, path), 1, [(oldest, newest + 1)], to_segment)
    )
