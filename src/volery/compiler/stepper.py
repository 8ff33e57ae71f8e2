"""Runs a program one tick at a time, so that something outside can read and set its fields in between."""

import ctypes
from collections.abc import Callable, Sequence
from dataclasses import replace

import casadi as ca
import numpy as np
from numpy.typing import ArrayLike, NDArray

from volery.compiler.episode import Episode, Layout
from volery.compiler.graph import Graph
from volery.compiler.kernel import JOB_ARGUMENTS, Floats
from volery.compiler.lowering import lower
from volery.compiler.native import compile_function
from volery.compiler.program import Own, Phase, Program
from volery.compiler.statements import Block, Buffer, Place
from volery.compiler.vector_code import ENTRY, vector_module
from volery.support.errors import InputError, suggestion

_ONE_LANE = Layout(lanes=1, lanes_are_genomes=False, stepwise=True)


class Stepper:
    """Machine code for episodes whose `fields` are open to the outside. Left alone, they give `Simulation`'s bits."""

    def __init__(self, program: Program, fields: Sequence[str]) -> None:
        cells = [cell for name in fields for cell in program.cells(name)]
        # As results of a phase, the open fields are never taken for constants and read just once.
        opened = Phase(range(program.agents), {cell: program.graph.leaf(Own(cell)) for cell in cells})
        self.program = program
        self.episode = Episode(replace(program, tick=[opened, *program.tick]), cells, _ONE_LANE)
        self.rows = {name: self.episode.rows_of(program.cells(name)) for name in fields}
        strides = dict.fromkeys((Buffer.GENES, Buffer.GIVEN, Buffer.OUTPUT), 0)
        source = vector_module(self.episode.statements, 1, strides, job_counter=self.episode.moment)
        self.run_jobs = compile_function(source, ENTRY, JOB_ARGUMENTS)

    def start(self, genome: NDArray[np.floating], scenario: Floats) -> "LiveEpisode":
        """Set an episode up. `scenario` is one row of `Simulation.scenarios`."""
        return LiveEpisode(self, genome, scenario)


def row_function(symbols: ca.SX, values: ca.SX) -> Callable[..., None]:
    """`vector_code`'s `run_jobs`, where a job makes a row of `values` in the output from a given row of `symbols`."""
    graph = Graph()
    first = graph.index(0)
    nodes = lower(
        graph, symbols, [Place(Buffer.GIVEN, first, n).load() for n in range(symbols.numel())], values
    )
    block = Block({Place(Buffer.OUTPUT, first, n): node for n, node in enumerate(nodes)})
    strides = {Buffer.GENES: 0, Buffer.GIVEN: symbols.numel(), Buffer.OUTPUT: len(nodes)}
    return compile_function(vector_module([block], 1, strides), ENTRY, JOB_ARGUMENTS)


class LiveEpisode:
    """One episode in progress. `episode[field]` is shaped (agents, size), and can be assigned whole between ticks."""

    def __init__(self, stepper: Stepper, genome: NDArray[np.floating], scenario: Floats) -> None:
        if genome.shape != (stepper.program.genes,):
            raise ValueError(f"the genome should be {stepper.program.genes} genes, not shaped {genome.shape}")
        self._stepper, self._next_job = stepper, ctypes.c_int64()
        self._state = np.zeros(stepper.episode.state_rows, np.float32)
        self._inputs = [np.array(x, np.float32, order="C") for x in (genome, scenario, stepper.program.table)]
        buffers = [array.ctypes.data for array in (self._state, *self._inputs)]
        self._arguments = (*buffers, None, ctypes.addressof(self._next_job))
        self.ticks = -1
        """How many have been run."""
        self.tick()

    @property
    def over(self) -> bool:
        return self.ticks == self._stepper.program.ticks

    def tick(self) -> None:
        if self.over:
            raise ValueError(f"the episode ended after {self.ticks} ticks")
        self.ticks += 1
        self._next_job.value = self.ticks
        self._stepper.run_jobs(*self._arguments, self.ticks + 1, 1)

    def __getitem__(self, field: str) -> Floats:
        values = self._state[self._rows(field)]
        values.flags.writeable = False  # It is a copy, so a change to it would be lost without a word.
        return values

    def __setitem__(self, field: str, values: ArrayLike) -> None:
        self._state[self._rows(field)] = values

    def _rows(self, field: str) -> NDArray[np.int64]:
        if field not in self._stepper.rows:
            raise InputError(f"the field {field!r} was not opened. {suggestion(field, self._stepper.rows)}")
        return self._stepper.rows[field]
