"""An episode as data: phases that each agent runs in turn, and where the values that they read come from."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from volery.compiler.graph import Graph, Node
from volery.support.errors import InputError, suggestion


class Cell(NamedTuple):
    """One number of an agent's state. It is NaN until something sets it."""

    field: str
    element: int


@dataclass(frozen=True)
class Own:
    cell: Cell


@dataclass(frozen=True)
class Ahead:
    """A cell of the agent before this one. The first agent hears itself."""

    cell: Cell


@dataclass(frozen=True)
class Nearest:
    """The search for the `count` other agents whose `place` is closest."""

    place: tuple[Cell, ...]
    count: int


@dataclass(frozen=True)
class Neighbour:
    cell: Cell
    search: Nearest
    rank: int


@dataclass(frozen=True)
class SquaredGap:
    """The squared distance to the closest other agent."""

    place: tuple[Cell, ...]


@dataclass(frozen=True)
class SquaredPathDistance:
    """The squared distance to the first agent's last `samples` places, joined up; renewed `every` ticks."""

    place: tuple[Cell, ...]
    every: int
    samples: int


@dataclass(frozen=True)
class Delayed:
    """What the phase pushed under this name `ticks` ago, and zero before that."""

    cell: Cell
    ticks: int


@dataclass(frozen=True)
class Gene:
    number: int


@dataclass(frozen=True)
class Given:
    """A value that the caller supplies for each scenario and agent."""

    cell: Cell


@dataclass(frozen=True)
class Tabled:
    """This tick's value in a column of `Program.table`."""

    column: int


@dataclass(frozen=True)
class Draw:
    """Two random values, fresh for each agent and tick."""

    distribution: Literal["uniform", "normal"]
    stream: int


@dataclass(frozen=True)
class Noise:
    draw: Draw
    which: int


@dataclass(frozen=True)
class Counter:
    of: Literal["tick", "agent"]


Source = (
    Own
    | Ahead
    | Neighbour
    | SquaredGap
    | SquaredPathDistance
    | Delayed
    | Gene
    | Given
    | Tabled
    | Noise
    | Counter
)


def cells_heard(source: Source) -> tuple[Cell, ...]:
    """The cells of other agents that a source reads."""
    match source:
        case Ahead(cell):
            return (cell,)
        case Neighbour(cell, search):
            return (cell, *search.place)
        case SquaredGap(place) | SquaredPathDistance(place):
            return place
    return ()


def heard_from(source: Source, copies: Mapping[Cell, Cell]) -> Source:
    """The same source, reading these copies of other agents' cells."""
    match source:
        case Ahead(cell):
            return Ahead(copies.get(cell, cell))
        case Neighbour(cell, search, rank):
            place = tuple(copies.get(part, part) for part in search.place)
            return Neighbour(copies.get(cell, cell), replace(search, place=place), rank)
        case SquaredGap(place) | SquaredPathDistance(place):
            return replace(source, place=tuple(copies.get(part, part) for part in place))
    return source


@dataclass(frozen=True)
class Phase:
    """What each of `agents` computes from the state as the phase found it. Every leaf is a `Source`."""

    agents: range
    results: dict[Cell | Delayed, Node]


@dataclass
class Program:
    agents: int
    ticks: int
    graph: Graph = field(default_factory=Graph)
    setup: list[Phase] = field(default_factory=list)
    tick: list[Phase] = field(default_factory=list)
    sizes: dict[str, int] = field(default_factory=dict)
    """The number of cells in each field."""
    initial: dict[Cell, float] = field(default_factory=dict)
    genes: int = 0
    given: list[Cell] = field(default_factory=list)
    table: NDArray[np.float32] = field(default_factory=lambda: np.zeros((1, 0), np.float32))
    """(ticks, columns), the same for every scenario and agent."""

    def cells(self, name: str) -> tuple[Cell, ...]:
        if name not in self.sizes:
            raise InputError(f"the task has no field {name!r}. {suggestion(name, self.sizes)}")
        return tuple(Cell(name, element) for element in range(self.sizes[name]))
