"""The usual policy: a task's `control`, whose genome is the numbers that it asks the board for."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import casadi as ca
import numpy as np
from numpy.typing import NDArray

from volery.compiler.agent import TracedAgent
from volery.compiler.onboard import Onboard
from volery.compiler.symbols import column, split
from volery.policies.base import Policy
from volery.search.vectors import VectorSpace


class Equations(Policy):
    def __init__(self, onboard: Onboard, role: str) -> None:
        self.onboard, self.outputs, self._memory = onboard, onboard.outputs, f"(memory) {role}"

    @cached_property
    def _space(self) -> VectorSpace:
        return VectorSpace(self.onboard.genes)

    def space(self) -> VectorSpace:
        return self._space

    def begin(self, me: TracedAgent, briefing: Mapping[str, Any]) -> None:
        told = column([briefing.get(name, default) for name, default in self.onboard.told.items()])
        setattr(me, self._memory, self.onboard.begin(self._genes(me), told))

    def act(self, me: TracedAgent, inputs: Mapping[str, ca.SX]) -> Mapping[str, ca.SX]:
        lines = {f"(onboard) {name}": shape for name, shape in self.onboard.delays.items()}
        delayed = column([me.past(name, size, steps) for name, (steps, size) in lines.items()])
        memory, to_delay, outputs = self.onboard.step(
            self._genes(me), self.memory(me), delayed, column(list(inputs.values()))
        )
        setattr(me, self._memory, memory)
        for name, value in split(to_delay, {name: size for name, (_, size) in lines.items()}).items():
            me.delayed(name, value, lines[name][0])
        return split(outputs, self.outputs)

    def memory(self, me: TracedAgent) -> ca.SX:
        return getattr(me, self._memory)

    def _genes(self, me: TracedAgent) -> ca.SX:
        return me.genome(self.onboard.genome_size, self.onboard.gene_numbers)

    def explain(self, genome: NDArray[Any]) -> str:
        onboard = self.onboard
        looped = len(genome) - len(onboard.gene_numbers)
        lines = [
            f"Runs at {1 / onboard.dt:g} Hz, in {onboard.step.n_instructions():,} operations"
            + (f" and dense layers of {looped:,} genes." if looped else "."),
            f"Inputs:  {_listed(onboard.inputs)}",
            f"Outputs: {_listed(onboard.outputs)}",
            f"Memory:  {_listed(onboard.memory)}",
            f"Genes:   {len(genome)}",
        ]
        for name, values in self._space.named(genome).items():
            if values.size <= 4:
                lines.append(f"  {name}: {' '.join(f'{value:.4g}' for value in values.ravel())}")
            else:
                shape = " x ".join(map(str, values.shape))
                lines.append(f"  {name}: {shape} values, {values.min():.3g} to {values.max():.3g}")
        return "\n".join(lines)

    def exported(self, genome: NDArray[Any]) -> tuple[Onboard, NDArray[np.floating]]:
        return self.onboard, genome


def _listed(sizes: Mapping[str, int]) -> str:
    return ", ".join(f"{name}[{size}]" if size > 1 else name for name, size in sizes.items()) or "none"
