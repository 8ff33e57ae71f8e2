"""Builds a program by running plain Python once, on an agent whose state is CasADi symbols."""

import math
from collections.abc import Callable, Collection, Iterable
from typing import Any, Literal, TypeVar

import casadi as ca
import numpy as np
from numpy.typing import NDArray

from volery.compiler import noise
from volery.compiler.graph import Node, substituted
from volery.compiler.lowering import lower
from volery.compiler.program import (
    Ahead,
    Cell,
    Counter,
    Delayed,
    Draw,
    Gene,
    Given,
    Nearest,
    Neighbour,
    Noise,
    Own,
    Phase,
    Program,
    Source,
    SquaredGap,
    SquaredPathDistance,
    Tabled,
    cells_heard,
    heard_from,
)
from volery.compiler.pruning import sources
from volery.compiler.symbols import column, delay_steps
from volery.support.errors import InputError, suggestion

T = TypeVar("T")
Reduction = Literal["mean", "min", "max"]
_NEUTRAL = {"mean": 0.0, "min": math.inf, "max": -math.inf}


class _Whole(ca.SX):
    """A field's value. It is a copy, so setting one element would change nothing."""

    def __setitem__(self, _element: Any, _value: Any) -> None:
        raise InputError("a field is set whole, as in me.position = ca.vertcat(x, me.position[1])")


class Heard:
    """Another agent: its fields, as they were when the phase began."""

    def __init__(self, read: Callable[[str], ca.SX]) -> None:
        self._read = read

    def __getattr__(self, name: str) -> ca.SX:
        return self._read(name)


class Agent:
    """One agent in one phase. Assigning to an attribute makes or changes a field: a column of numbers."""

    def __init__(self, builder: "ProgramBuilder", frozen: Collection[str] = ()) -> None:
        self._builder, self._program, self._frozen = builder, builder.program, frozen
        self._symbols: dict[Source, ca.SX] = {}
        self._assigned: dict[str, ca.SX] = {}
        self._pushed: dict[Delayed, ca.SX] = {}
        self._tallied: dict[Cell, tuple[Reduction, ca.SX]] = {}

    def __getattr__(self, name: str) -> ca.SX:
        return _Whole(self._assigned[name] if name in self._assigned else self._field(name, Own))

    def __setattr__(self, name: str, value: Any) -> None:
        if name.startswith("_"):
            return super().__setattr__(name, value)
        if hasattr(Agent, name):
            raise InputError(f"{name!r} is taken by the engine; give the field another name")
        value = column(value)
        if (size := self._program.sizes.setdefault(name, value.numel())) != value.numel():
            raise InputError(f"the field {name!r} holds {size} numbers, but is given {value.numel()}")
        if name not in self._frozen:
            self._assigned[name] = value
        return None

    @property
    def index(self) -> ca.SX:
        """This agent's number, from 0."""
        return self._read([Counter("agent")])

    @property
    def tick(self) -> ca.SX:
        """The tick's number, from 0. It is -1 before the first."""
        return self._read([Counter("tick")])

    @property
    def ahead(self) -> Heard:
        """The agent before this one. The first agent hears itself."""
        return Heard(lambda name: self._field(name, Ahead))

    def nearest(self, count: int, by: str = "position") -> list[Heard]:
        """The closest other agents, nearest first. Distances within 0.01% may come in either order."""
        if not 0 < count < self._program.agents:
            raise InputError(f"cannot find the {count} nearest among {self._program.agents - 1} others")
        search = Nearest(self._cells(by), count)

        def heard(rank: int) -> Heard:
            return Heard(lambda name: self._field(name, lambda cell: Neighbour(cell, search, rank)))

        return [heard(rank) for rank in range(count)]

    def gap(self, by: str = "position") -> ca.SX:
        """The distance to the closest other agent."""
        return ca.sqrt(self._read([SquaredGap(self._cells(by))]))

    def distance_to_path(self, every: int, samples: int, by: str = "position") -> ca.SX:
        """The distance to the first agent's path: its last `samples` places, `every` ticks apart, joined up.

        It is measured each time the path gains a sample, and held in between.
        """
        return ca.sqrt(self._read([SquaredPathDistance(self._cells(by), every, samples)]))

    def normal(self, name: str, size: int = 1) -> ca.SX:
        """Standard normal noise, fresh for each agent and tick. The same name gives the same values."""
        return self._noise("normal", name, size)

    def uniform(self, name: str, low: Any = 0.0, high: Any = 1.0, size: int = 1) -> ca.SX:
        """Uniform noise, fresh for each agent and tick. The same name gives the same values."""
        return low + (high - low) * self._noise("uniform", name, size)

    def delayed(self, name: str, value: Any, ticks: int) -> ca.SX:
        """What `value` was `ticks` ago, and zero until then."""
        value = column(value)
        if delay_steps(ticks) == 0:
            return value
        for key, element in zip(self._line(name, value.numel(), ticks), value.elements(), strict=True):
            if key in self._pushed and len(set(self._lowered([self._pushed[key], element]))) > 1:
                raise InputError(f"the delay {name!r} is given two values; rename one")
            self._pushed[key] = element
        return self.past(name, value.numel(), ticks)

    def past(self, name: str, size: int, ticks: int) -> ca.SX:
        """What `delayed` will return under this name, for a value that depends on its own past."""
        return self._read(self._line(name, size, ticks))

    def given(self, name: str, size: int = 1) -> ca.SX:
        """Values that the caller lays out for each scenario and agent."""
        cells = [Cell(name, element) for element in range(size)]
        self._program.given += [cell for cell in cells if cell not in self._program.given]
        return self._read(map(Given, cells))

    def scheduled(self, rows: NDArray[np.floating]) -> ca.SX:
        """This tick's row of an array shaped (ticks, size). Before the first tick, the first row."""
        if len(rows) != self._program.ticks:
            raise InputError(
                f"a schedule needs {self._program.ticks} rows, one for each tick, not {len(rows)}"
            )
        old = np.broadcast_to(self._program.table, (len(rows), self._program.table.shape[1]))
        self._program.table = np.hstack([old, np.reshape(rows, (len(rows), -1))], dtype=np.float32)
        return self._read(map(Tabled, range(old.shape[1], self._program.table.shape[1])))

    def genome(self, size: int) -> ca.SX:
        self._program.genes = size
        return self._read(map(Gene, range(size)))

    def tally(self, name: str, value: Any, reduction: Reduction = "mean") -> None:
        """Make the field `name` end the episode as the mean, least or greatest of `value` over the ticks."""
        value = column(value)
        self._program.sizes[name] = value.numel()
        for cell, element in zip(self._program.cells(name), value.elements(), strict=True):
            self._tallied[cell] = (reduction, element)

    def _cells(self, name: str) -> tuple[Cell, ...]:
        if name not in self._program.sizes:
            raise AttributeError(
                f"the field {name!r} is read before it is set. {suggestion(name, self._program.sizes)}"
            )
        return self._program.cells(name)

    def _line(self, name: str, size: int, ticks: int) -> list[Delayed]:
        # A line as long as the episode already gives nothing but zeros.
        length = min(delay_steps(ticks), self._program.ticks)
        return [Delayed(Cell(name, element), length) for element in range(size)]

    def _field(self, name: str, source: Callable[[Cell], Source]) -> ca.SX:
        return self._read(map(source, self._cells(name)))

    def _noise(self, distribution: Literal["uniform", "normal"], name: str, size: int) -> ca.SX:
        draws = [self._builder.draw(distribution, name, pair) for pair in range(-(-size // 2))]
        return self._read(Noise(draws[element // 2], element % 2) for element in range(size))

    def _read(self, wanted: Iterable[Source]) -> ca.SX:
        wanted = list(wanted)
        new = [source for source in wanted if source not in self._symbols]
        self._symbols |= zip(new, ca.SX.sym("x", len(new)).elements(), strict=True)
        return column([self._symbols[source] for source in wanted])

    def _lowered(self, values: list[ca.SX]) -> list[Node]:
        graph = self._program.graph
        leaves = [graph.leaf(source) for source in self._symbols]
        return lower(graph, column(list(self._symbols.values())), leaves, column(values))

    def _results(self) -> dict[Cell | Delayed, Node]:
        values: dict[Cell | Delayed, ca.SX] = dict(self._pushed.items())
        for name, value in self._assigned.items():
            values |= zip(self._program.cells(name), value.elements(), strict=True)
        values |= {cell: value for cell, (_, value) in self._tallied.items()}
        graph = self._program.graph
        results = dict(zip(values, self._lowered(list(values.values())), strict=True))
        for cell, (reduction, _) in self._tallied.items():
            results |= self._reduced(cell, reduction, results[cell])
        unchanged = [
            key for key, node in results.items() if isinstance(key, Cell) and node is graph.leaf(Own(key))
        ]
        return {key: node for key, node in results.items() if key not in unchanged}

    def _reduced(self, cell: Cell, reduction: Reduction, value: Node) -> dict[Cell | Delayed, Node]:
        so_far = value.graph.leaf(Own(cell))
        self._program.initial[cell] = _NEUTRAL[reduction]
        if reduction != "mean":
            # Once NaN it stays so. Otherwise the next tick would wipe out all that went before.
            stands = (so_far <= value if reduction == "min" else value <= so_far) | ~so_far.equals(so_far)
            return {cell: stands.choose(so_far, value)}
        # Kahan's summation, since a plain float32 sum of a million ticks is off by percents.
        carry = cell._replace(field=f"(carry) {cell.field}")
        self._program.initial[carry] = 0.0
        term = value * (1 / self._program.ticks) + value.graph.leaf(Own(carry))
        total = so_far + term
        return {cell: total, carry: term - (total - so_far)}


class ProgramBuilder:
    def __init__(self, agents: int, ticks: int, supplied: Collection[str] = ()) -> None:
        """`supplied` fields come from outside, through a `Stepper`: after setup, assigning them does nothing."""
        self.program = Program(agents, ticks)
        self._supplied = supplied
        self._streams: dict[int, tuple[str, str, int]] = {}

    def setup(self, step: Callable[[Agent], T], agents: range | None = None) -> T:
        """Add a phase that runs once, before the first tick. Returns what `step` does."""
        return self._add(self.program.setup, step, agents)

    def each_tick(self, step: Callable[[Agent], T], agents: range | None = None) -> T:
        """Add a phase to every tick. All of `agents` finish it before any starts the next."""
        return self._add(self.program.tick, step, agents)

    def rehearse(self, step: Callable[[Agent], T]) -> T:
        """What `step` returns, without adding a phase."""
        return step(Agent(self))

    def draw(self, distribution: Literal["uniform", "normal"], name: str, pair: int) -> Draw:
        stream, asker = noise.stream(name, pair), (distribution, name, pair)
        if (owner := self._streams.setdefault(stream, asker)) != asker:
            raise InputError(
                f"the {distribution} noise {name!r} would repeat the {owner[0]} noise {owner[1]!r}; rename one"
            )
        return Draw(distribution, stream)

    def _add(self, phases: list[Phase], step: Callable[[Agent], T], agents: range | None) -> T:
        agent = Agent(self, self._supplied if phases is self.program.tick else ())
        returned = step(agent)
        results = agent._results()
        heard = (cell for source in sources(results.values()) for cell in cells_heard(source))
        # Agents run in turn, so what the phase both changes and hears is heard from a copy made before it.
        if copies := {
            cell: cell._replace(field=f"(heard) {cell.field}") for cell in heard if cell in results
        }:
            leaf = self.program.graph.leaf
            phases.append(Phase(range(self.program.agents), {to: leaf(Own(c)) for c, to in copies.items()}))
            new = substituted(
                results.values(), lambda n: leaf(heard_from(n.detail, copies)) if n.op == "leaf" else None
            )
            results = {key: new[value] for key, value in results.items()}
        agents = range(self.program.agents) if agents is None else agents
        earlier = {key for phase in phases if set(phase.agents) & set(agents) for key in phase.results}
        if line := next((key for key in results if isinstance(key, Delayed) and key in earlier), None):
            raise InputError(f"the delay {line.cell.field!r} is used in two methods; rename one")
        phases.append(Phase(agents, results))
        return returned
