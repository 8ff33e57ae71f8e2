"""Runs a program for any number of genomes and scenarios, on SIMD lanes and threads."""

import ctypes
import math
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from volery.compiler.cuda import LANES, CudaKernel
from volery.compiler.episode import KEY_WORDS, Episode, Layout
from volery.compiler.native import compile_function, host_lanes
from volery.compiler.program import Cell, Program
from volery.compiler.statements import ARGUMENTS, Buffer
from volery.compiler.vector_code import ENTRY, vector_module
from volery.engine.compute import Compute
from volery.support.errors import InputError

Floats = NDArray[np.float32]

JOB_ARGUMENTS = (ctypes.c_void_p,) * (len(ARGUMENTS) + 1) + (ctypes.c_int64,) * 2
_ALIGNMENT = 64
_STEPS_PER_CALL = 2_000_000
"""Agent-ticks that a thread runs before it returns to Python, where Ctrl-C is heard: about half a second."""
_OWN_NOISE_COST = 1.25
"""What a lane pays for a scenario of its own, against a shared one."""


class Kernel:
    """Machine code for one choice of outputs and layout."""

    def __init__(self, program: Program, outputs: Sequence[Cell], layout: Layout) -> None:
        episode = Episode(program, outputs, layout)
        self._program, self._lanes, self._state_rows = program, layout.lanes, episode.state_rows
        self._genome_lanes, self._scenario_lanes = (
            (layout.lanes, 1) if layout.lanes_are_genomes else (1, layout.lanes)
        )
        self._shape = (program.ticks + 1 if layout.every_tick else 1, program.agents, len(outputs))
        strides = {
            Buffer.GENES: program.genes * self._genome_lanes,
            Buffer.GIVEN: (KEY_WORDS + program.agents * len(program.given)) * self._scenario_lanes,
            Buffer.OUTPUT: math.prod(self._shape) * layout.lanes,
        }
        self._run_jobs = compile_function(
            vector_module(episode.statements, layout.lanes, strides), ENTRY, JOB_ARGUMENTS
        )

    def __call__(self, genomes: Floats, scenarios: Floats, compute: Compute) -> Floats:
        """The outputs, shaped (genomes, scenarios, moments, agents, outputs)."""
        genes, given = _grouped(genomes, self._genome_lanes), _grouped(scenarios, self._scenario_lanes)
        output = _aligned(len(given), len(genes), *self._shape, self._genome_lanes, self._scenario_lanes)
        table = np.ascontiguousarray(self._program.table, np.float32)
        shared = [array.ctypes.data for array in (genes, given, table, output)]
        next_job = ctypes.c_int64()

        def work(_worker: int, _workers: int) -> None:
            state = _aligned(self._state_rows, self._lanes)
            self._run_jobs(state.ctypes.data, *shared, ctypes.addressof(next_job), last_job, len(genes))

        jobs = len(given) * len(genes)
        at_once = compute.threads * max(1, _STEPS_PER_CALL // (self._program.ticks * self._program.agents))
        for first in range(0, jobs, at_once):
            next_job.value, last_job = first, min(jobs, first + at_once)
            compute.in_parallel(work, most=last_job - first)
        by_genome = output.transpose(1, 5, 0, 6, 2, 3, 4)
        flat = by_genome.reshape(
            len(genes) * self._genome_lanes, len(given) * self._scenario_lanes, *self._shape
        )
        return flat[: len(genomes), : len(scenarios)]


def _aligned(*shape: int) -> Floats:
    count = math.prod(shape)
    spare = np.empty(count + _ALIGNMENT, np.float32)
    start = -spare.ctypes.data % _ALIGNMENT // spare.itemsize
    return spare[start : start + count].reshape(shape)


def _grouped(rows: Floats, lanes: int) -> Floats:
    """(groups, values, lanes). Spare lanes repeat the last row, so they take no branch that it would not."""
    groups = -(-len(rows) // lanes)
    padded = rows if len(rows) % lanes == 0 else rows[np.minimum(np.arange(groups * lanes), len(rows) - 1)]
    grouped = _aligned(groups, rows.shape[1], lanes)
    grouped[:] = padded.reshape(groups, lanes, rows.shape[1]).transpose(0, 2, 1)
    return grouped


class Simulation:
    """A program with the kernels compiled for it so far. All of them give the same bits for an episode."""

    def __init__(self, program: Program, lanes: int | None = None) -> None:
        self.program = program
        self._lanes = lanes or host_lanes()
        self._kernels: dict[tuple[tuple[str, ...], Layout], Kernel | CudaKernel] = {}

    def final(
        self, fields: Sequence[str], genomes: NDArray[np.floating], scenarios: Floats, compute: Compute
    ) -> dict[str, Floats]:
        """Each field at the end of the episode, shaped (genomes, scenarios, agents, size)."""
        layout = self._cheapest_layout(len(genomes), len(scenarios), compute.device == "cuda")
        return {
            name: x[:, :, 0] for name, x in self._run(fields, layout, genomes, scenarios, compute).items()
        }

    def history(
        self, fields: Sequence[str], genome: NDArray[np.floating], scenarios: Floats, compute: Compute
    ) -> dict[str, Floats]:
        """Each field at the start and after every tick, shaped (scenarios, ticks + 1, agents, size)."""
        layout = Layout(lanes=1, lanes_are_genomes=False, every_tick=True)
        return {name: x[0] for name, x in self._run(fields, layout, genome[None], scenarios, compute).items()}

    def scenarios(self, keys: NDArray[np.uint64], given: Mapping[str, NDArray[np.floating]]) -> Floats:
        """A row for each scenario, from its key and its given values, each (scenarios, agents, size)."""
        rows = np.empty((len(keys), KEY_WORDS + self.program.agents * len(self.program.given)), np.float32)
        rows.view("<u4")[:, :KEY_WORDS] = keys.astype("<u8").view("<u4").reshape(-1, KEY_WORDS)
        for column, cell in enumerate(self.program.given):
            try:
                rows[:, KEY_WORDS + column :: len(self.program.given)] = given[cell.field][:, :, cell.element]
            except (LookupError, TypeError, ValueError):
                size = sum(other.field == cell.field for other in self.program.given)
                raise InputError(
                    f"for me.given, scenery should return {cell.field!r} as an array shaped "
                    f"(scenarios, {self.program.agents} drones, {size})"
                ) from None
        return rows

    def _cheapest_layout(self, genomes: int, scenarios: int, on_gpu: bool) -> Layout:
        """A GPU's thread with a scenario of its own needs no others beside it."""
        sharing, alone = (LANES, 1) if on_gpu else (self._lanes, self._lanes)
        by_genome = math.ceil(genomes / sharing) * sharing * scenarios
        by_scenario = math.ceil(scenarios / alone) * alone * genomes * _OWN_NOISE_COST
        shares = by_genome < by_scenario
        return Layout(sharing if shares else alone, lanes_are_genomes=shares, lanes_are_threads=on_gpu)

    def _run(
        self,
        fields: Sequence[str],
        layout: Layout,
        genomes: NDArray[np.floating],
        scenarios: Floats,
        compute: Compute,
    ) -> dict[str, Floats]:
        if genomes.shape[1:] != (self.program.genes,):
            raise ValueError(
                f"genomes should be rows of {self.program.genes} genes, not shaped {genomes.shape}"
            )
        if (key := (tuple(fields), layout)) not in self._kernels:
            cells = [cell for name in fields for cell in self.program.cells(name)]
            self._kernels[key] = (CudaKernel if layout.lanes_are_threads else Kernel)(
                self.program, cells, layout
            )
        values = self._kernels[key](genomes.astype(np.float32, copy=False), scenarios, compute)
        results, first = {}, 0
        for name in fields:
            results[name] = values[..., first : (first := first + self.program.sizes[name])]
        return results
