"""Mow all 64 squares of a lawn whose edges wrap round, with one run of one program."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from volery.engine.compute import Compute
from volery.search.base import Genomes
from volery.search.gp.language import Primitive, Type, symbols
from volery.search.gp.space import ProgramSpace
from volery.simulation.scenarios import Scenarios
from volery.simulation.task import Metric, Scores, Task, Trace
from volery.support.limits import MAX_PROGRAM_DEPTH, MAX_PROGRAM_NODES
from volery.support.settings import Settings
from volery.tasks.lawnmower import lawn

VECTOR = Type("vector", tuple(f"[{ahead},{left}]" for ahead in range(lawn.SIDE) for left in range(lawn.SIDE)))
PRIMITIVES = (
    Primitive("left", VECTOR, code=lawn.LEFT, about="turn left; gives [0,0]"),
    Primitive("mow", VECTOR, code=lawn.MOW, about="go one square ahead and mow it; gives [0,0]"),
    Primitive("frog", VECTOR, (VECTOR,), code=lawn.FROG, about="jump [ahead,left] and mow; gives the vector"),
    Primitive("v8a", VECTOR, (VECTOR, VECTOR), code=lawn.V8A, effect=False, about="the sum, modulo 8"),
    Primitive(
        "progn",
        VECTOR,
        (VECTOR, VECTOR),
        code=lawn.PROGN,
        effect=False,
        about="one, then the other; gives the second",
    ),
    symbols(VECTOR),
)
_STEP_SECONDS = 0.05  # The problem has no clock; a trace shows one turn or move in each of its rows.
_PROGRAMS_PER_THREAD = 250  # With fewer, waking a thread takes longer than mowing.


class MowerProgram(Settings):
    """The limits on an evolved program."""

    max_depth: int = Field(default=17, ge=1, le=MAX_PROGRAM_DEPTH)
    """The deepest tree (Koza's value)."""
    max_nodes: int = Field(default=MAX_PROGRAM_NODES, ge=1, le=MAX_PROGRAM_NODES)
    """The largest tree."""


class Lawnmower(Task):
    """The mower starts on square (4, 4), facing north. Nothing is random, so every scenario is the same."""

    name: str = "lawnmower"
    """Which task."""
    controller: MowerProgram = MowerProgram()
    """The limits on an evolved program."""
    turns: int = Field(default=100, ge=1, le=MAX_PROGRAM_NODES)
    """The mower stops after this many left turns (Koza's value)."""
    moves: int = Field(default=100, ge=1, le=MAX_PROGRAM_NODES)
    """It also stops after this many mows and jumps (Koza's value)."""

    def space(self) -> ProgramSpace:
        return _space(self.controller.max_depth, self.controller.max_nodes)

    def metrics(self) -> Mapping[str, Metric]:
        return {
            "mown": Metric("squares mown, of 64", "higher", least=0, most=lawn.SQUARES),
            "solved": Metric("the whole lawn is mown", "higher", binary=True),
            "moves": Metric("mows and jumps made", "lower", least=0),
        }

    def score(
        self, genomes: Genomes, scenarios: Scenarios, metrics: Sequence[str], compute: Compute
    ) -> Scores:
        totals = np.empty((len(genomes), 3), np.int64)

        def work(worker: int, workers: int) -> None:
            share = slice(len(genomes) * worker // workers, len(genomes) * (worker + 1) // workers)
            self._mow(genomes[share], totals[share], np.empty((0, 3), np.int64))

        compute.in_parallel(work, len(genomes) // _PROGRAMS_PER_THREAD)
        mown, _, moves = totals.T
        figures = {"mown": mown, "solved": mown == lawn.SQUARES, "moves": moves}
        return {
            name: np.repeat(figures[name][:, None].astype(float), len(scenarios), axis=1) for name in metrics
        }

    def trace(self, genome: NDArray[Any], scenario: Scenarios) -> Trace:
        totals = np.empty((1, 3), np.int64)
        trail = np.zeros((self.turns + self.moves + 1, 3), np.int64)
        trail[0, 0] = lawn.START
        self._mow(genome[None], totals, trail)
        _, turns, moves = totals[0]
        square, turned, mown = trail[: turns + moves + 1, None].transpose(2, 0, 1)
        positions = np.stack([*np.divmod(square, lawn.SIDE), 0 * square], axis=-1).astype(float)
        heading = (1 + turned) % 4 * np.pi / 2
        return Trace(
            np.arange(len(square), dtype=np.float64) * _STEP_SECONDS,
            positions,
            {"heading": heading, "mown": mown},
        )

    def explain(self, genome: NDArray[Any]) -> str:
        return self.space().explain(genome)

    def _mow(self, genomes: Genomes, totals: NDArray[np.int64], trail: NDArray[np.int64]) -> None:
        genomes = np.ascontiguousarray(genomes, np.int32)
        lawn.mow(self.space().machine(), genomes, self.turns, self.moves, totals, trail)


@cache
def _space(max_depth: int, max_nodes: int) -> ProgramSpace:
    return ProgramSpace(VECTOR, PRIMITIVES, max_depth=max_depth, max_nodes=max_nodes)
