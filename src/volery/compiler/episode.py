"""Lays a program out as statements: the time loop, the loops over agents, the state, and the noise."""

import math
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import assert_never

import numpy as np
from numpy.typing import NDArray

from volery.compiler import links, noise
from volery.compiler.graph import Kind, Node, substituted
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
)
from volery.compiler.pruning import hoisted, pruned, sources
from volery.compiler.statements import QUAD, Block, Buffer, IfZero, Loop, Place, Statement

KEY_WORDS = 2
"""A scenario's values begin with its key, low word first. Each agent's given values follow."""


@dataclass(frozen=True)
class Layout:
    lanes: int
    lanes_are_genomes: bool
    """Then they share one scenario. Otherwise they are scenarios, and share one genome."""
    every_tick: bool = False
    """Write the outputs at the start and after each tick, not just at the end."""
    stepwise: bool = False
    """Run only what leads to `Episode.moment`: the setup for 0, else one tick. The outputs stay in the state."""
    lanes_are_threads: bool = False
    """As on a GPU, where each lane loads from an address of its own at no extra cost."""

    @property
    def loads_quads(self) -> bool:
        return self.lanes % QUAD == 0 and not self.lanes_are_threads


class Episode:
    """One episode in each lane. The output buffer gets rows in the order (moment, agent, output)."""

    def __init__(self, program: Program, outputs: Sequence[Cell], layout: Layout) -> None:
        self._program, self._layout, self._graph = program, layout, program.graph
        self._tick = self._graph.node("counter", Kind.INDEX, detail="tick")
        self._agent = self._graph.node("counter", Kind.INDEX, detail="agent")
        self.moment = self._graph.node("counter", Kind.INDEX, detail="moment")
        setup, tick = hoisted(*pruned(program, outputs))
        self._rows = links.Rows(self._graph, program.agents, self._kept(outputs, setup + tick))

        def report(moment: Node) -> Statement:
            first = (moment * program.agents + self._agent) * len(outputs)
            stores = {
                Place(Buffer.OUTPUT, first, n): self._own(cell).load() for n, cell in enumerate(outputs)
            }
            return self._for_agents(range(program.agents), [Block(stores)])

        index = self._graph.index
        cells = [key for key in self._rows.offsets if isinstance(key, Cell)]
        fresh = {self._own(cell): self._graph.constant(program.initial.get(cell, math.nan)) for cell in cells}
        before = [self._for_agents(range(program.agents), [Block(fresh)])]
        before += [step for phase in setup for step in self._phase(phase, index(noise.SETUP_TICK))]
        during = [step for phase in tick for step in self._phase(phase, self._tick)]
        if layout.every_tick:
            before.append(report(index(0)))
            during.append(report(self._tick + 1))
        after = [] if layout.every_tick else [report(index(0))]
        self.statements = [*before, Loop(self._tick, index(0), index(program.ticks), during), *after]
        if layout.stepwise:
            one_tick = Loop(self._tick, (self.moment - 1).apply("max", 0), self.moment, during)
            self.statements = [IfZero(self.moment, before), one_tick]
        self.state_rows = self._rows.total

    def rows_of(self, cells: Sequence[Cell]) -> NDArray[np.int64]:
        """Where in the state each agent keeps these outputs: (agents, cells)."""
        return self._rows.numbers(cells)

    def _kept(self, outputs: Sequence[Cell], phases: list[Phase]) -> dict[Hashable, int]:
        """All that an agent keeps in memory, with the rows that each takes."""
        kept: dict[Hashable, int] = dict.fromkeys(outputs, 1)
        for phase in phases:
            kept |= {key: key.ticks if isinstance(key, Delayed) else 1 for key in phase.results}
            for source in sources(phase.results.values()):
                kept |= links.rows_needed(source)
                if isinstance(source, Noise) and self._layout.lanes_are_genomes:
                    kept[source] = 1
        return kept

    def _own(self, key: Hashable) -> Place:
        return self._rows.place(self._agent, key)

    def _for_agents(self, agents: range, body: list[Statement]) -> Statement:
        return Loop(self._agent, self._graph.index(agents.start), self._graph.index(agents.stop), body)

    def _phase(self, phase: Phase, tick: Node) -> list[Statement]:
        needed = sources(phase.results.values())
        first: list[Statement] = []
        body = self._noise_ahead([source for source in needed if isinstance(source, Noise)], tick)
        heard = [source.cell for source in needed if isinstance(source, Neighbour)]
        packets = links.Packets(self._rows, heard) if heard and self._layout.loads_quads else None
        if packets:
            first.append(self._for_agents(range(self._program.agents), [packets.write(self._agent)]))
        for search in dict.fromkeys(s.search if isinstance(s, Neighbour) else s for s in needed):
            if isinstance(search, Nearest):
                # In a loop of its own, so that the phase's loads need not wait for it.
                first.append(
                    self._for_agents(phase.agents, links.find_nearest(self._rows, self._agent, search))
                )
            elif isinstance(search, SquaredGap):
                body += links.find_gap(self._rows, self._agent, search)
            elif isinstance(search, SquaredPathDistance):
                first.append(links.extend_path(self._rows, tick, search))
                body.append(links.find_path_distance(self._rows, self._agent, tick, search))
        new = substituted(
            phase.results.values(), lambda n: self._read(n.detail, tick, packets) if n.op == "leaf" else None
        )
        body.append(Block({self._destination(key, tick): new[value] for key, value in phase.results.items()}))
        return [*first, self._for_agents(phase.agents, body)]

    def _destination(self, key: Cell | Delayed, tick: Node) -> Place:
        place = self._own(key)
        return place._replace(base=place.base + tick % key.ticks) if isinstance(key, Delayed) else place

    def _read(self, source: Source, tick: Node, packets: links.Packets | None) -> Node:
        match source:
            case Own(cell):
                return self._own(cell).load()
            case Ahead(cell):
                return self._rows.place((self._agent - 1).apply("max", 0), cell).load()
            case Neighbour(cell, search, rank):
                other = links.neighbour(self._rows, self._agent, search, rank)
                return packets.read(other, cell) if packets else self._rows.place(other, cell).load()
            case SquaredGap() | SquaredPathDistance():
                return self._own(source).load()
            case Delayed(ticks=ticks):
                return (tick.spread().counted() < ticks).choose(0.0, self._destination(source, tick).load())
            case Gene(number):
                gene = Place(Buffer.GENES, self._graph.index(0), number)
                return gene.load() if self._layout.lanes_are_genomes else gene.broadcast()
            case Given(cell):
                given = self._program.given
                return self._of_scenario(self._agent * len(given), KEY_WORDS + given.index(cell))
            case Tabled(column):
                return Place(
                    Buffer.TABLE, tick.apply("max", 0) * self._program.table.shape[1], column
                ).broadcast()
            case Noise(draw, which) if not self._draws_ahead(tick):
                return self._drawn(draw, tick.spread())[which]
            case Noise():
                row, lanes = self._own(source), self._layout.lanes
                return Place(Buffer.STATE, row.base * lanes + tick % lanes, row.offset * lanes).broadcast()
            case Counter(of):
                return (tick if of == "tick" else self._agent).spread().counted()
        assert_never(source)

    def _of_scenario(self, base: Node, offset: int) -> Node:
        place = Place(Buffer.GIVEN, base, offset)
        return place.broadcast() if self._layout.lanes_are_genomes else place.load()

    def _drawn(self, draw: Draw, ticks: Node) -> tuple[Node, Node]:
        low, high = (
            self._of_scenario(self._graph.index(0), n).reinterpreted(Kind.BITS) for n in range(KEY_WORDS)
        )
        words = noise.threefry((low, high), (ticks, self._agent.spread() + draw.stream))
        return noise.normal_pair(words) if draw.distribution == "normal" else noise.uniform_pair(words)

    def _draws_ahead(self, tick: Node) -> bool:
        return self._layout.lanes_are_genomes and tick is self._tick

    def _noise_ahead(self, values: Iterable[Noise], tick: Node) -> list[Statement]:
        """Lanes that share a scenario share its noise, so they draw the coming ticks, one each."""
        if not self._draws_ahead(tick):
            return []
        ticks = tick.spread() + self._graph.node("lane", Kind.BITS)
        stores = {self._own(value): self._drawn(value.draw, ticks)[value.which] for value in values}
        return [IfZero(tick % self._layout.lanes, [Block(stores)])] if stores else []
