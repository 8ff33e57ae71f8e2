"""What one agent computes for itself, as pure functions that see nothing but their named inputs."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import casadi as ca
import numpy as np
from numpy.typing import ArrayLike, NDArray

from volery.compiler.symbols import column, delay_steps
from volery.support.errors import InputError


@dataclass(frozen=True)
class Genes:
    """A named part of the genome. A matrix is stored row by row."""

    name: str
    shape: tuple[int, ...]
    low: float
    high: float
    start: NDArray[np.float64]
    """Where a search that moves one point begins."""
    scatter: float = 0.0
    """The standard deviation of the random offset from `start`."""
    scale: float = 1.0
    """How far a search steps in these genes, against others."""
    options: tuple[float, ...] = ()
    """If there are any, the only values allowed."""

    @property
    def size(self) -> int:
        return math.prod(self.shape)


class Board:
    """The controller's own computer. Genes and memory come into being as the equations ask for them."""

    def __init__(self, dt: float) -> None:
        self.dt = dt
        """Seconds between two steps."""
        self._genes: dict[str, tuple[Genes, ca.SX]] = {}
        self._told: dict[str, tuple[NDArray[np.float64], ca.SX]] = {}
        self._memory: dict[str, tuple[ca.SX, ca.SX]] = {}
        self._kept: dict[str, ca.SX] = {}
        self._delays: dict[str, tuple[int, ca.SX, ca.SX]] = {}

    def genes(
        self,
        name: str,
        *shape: int,
        low: float = -5.0,
        high: float = 5.0,
        start: ArrayLike | None = None,
        scatter: float = 0.0,
        scale: float = 1.0,
    ) -> ca.SX:
        """Numbers that evolution chooses: one, a column or a matrix."""
        centre = np.broadcast_to((low + high) / 2 if start is None else start, shape).astype(float)
        if not (low <= high and np.isfinite(centre).all()):
            raise InputError(
                f"the genes {name!r} need a low that is no more than their high, and a finite start"
            )
        flat = self._add(Genes(name, shape, low, high, centre, scatter, scale))
        return ca.reshape(flat, shape[1], shape[0]).T if len(shape) == 2 else flat

    def choice(self, name: str, options: Sequence[float]) -> ca.SX:
        """One of `options`, which evolution chooses."""
        return self._add(
            Genes(name, (), min(options), max(options), np.array(options[0]), options=tuple(options))
        )

    def told(self, name: str, default: ArrayLike) -> ca.SX:
        """Something known before take-off, for use in the first value of a memory."""
        values = np.atleast_1d(np.asarray(default, float))
        return self._told.setdefault(name, (values, ca.SX.sym(name, len(values))))[1]

    def recall(self, name: str, first: Any) -> ca.SX:
        """What the last step kept under this name, and `first` in the first step."""
        first = column(first)
        return ca.SX(_declare(self._memory, "memory", name, (first, ca.SX.sym(name, first.numel())))[1])

    def keep(self, name: str, value: Any) -> None:
        """Leave a value for the next step to recall."""
        value = column(value)
        if name not in self._memory or value.numel() != self._memory[name][0].numel():
            raise InputError(f"the memory {name!r} must be recalled, at the same size, before it is kept")
        self._kept[name] = value

    def delayed(self, name: str, value: Any, steps: int) -> ca.SX:
        """What `value` was `steps` ago, and zero until then."""
        value = column(value)
        if (steps := delay_steps(steps)) == 0:
            return value
        return _declare(self._delays, "delay", name, (steps, value, ca.SX.sym(name, value.numel())))[2]

    def _add(self, genes: Genes) -> ca.SX:
        return _declare(self._genes, "genes", genes.name, (genes, ca.SX.sym(genes.name, genes.size)))[1]


def _declare(table: dict[str, Any], kind: str, name: str, entry: Any) -> Any:
    if name in table:
        raise InputError(f"the name {name!r} is used twice for {kind}")
    table[name] = entry
    return entry


Control = Callable[[Board, Any], Mapping[str, Any]]
"""From the board and an object with an attribute for each input, the named outputs."""


class Onboard:
    """A controller, traced. Each dict gives the parts, in order, of one argument or result of its functions.

    `begin(genome, told)` gives the first memory.
    `step(genome, memory, delayed, inputs)` gives `(memory, to_delay, outputs)`.
    """

    def __init__(self, control: Control, inputs: Mapping[str, int], dt: float) -> None:
        board = Board(dt)
        sensed = {name: ca.SX.sym(name, size) for name, size in inputs.items()}
        outputs = {name: column(x) for name, x in control(board, SimpleNamespace(**sensed)).items()}
        self.dt = dt
        self.genes = [genes for genes, _ in board._genes.values()]
        self.told = {name: default for name, (default, _) in board._told.items()}
        self.memory = {name: first.numel() for name, (first, _) in board._memory.items()}
        self.delays = {name: (steps, value.numel()) for name, (steps, value, _) in board._delays.items()}
        """The steps and the size of each delay line."""
        self.inputs = dict(inputs)
        self.outputs = {name: value.numel() for name, value in outputs.items()}

        genome, told, memory, delayed = (
            column([entry[-1] for entry in table.values()])
            for table in (board._genes, board._told, board._memory, board._delays)
        )
        first = [first for first, _ in board._memory.values()]
        kept = [board._kept.get(name, symbol) for name, (_, symbol) in board._memory.items()]
        to_delay = [value for _, value, _ in board._delays.values()]
        self.begin = _pure(
            "begin", [genome, told], [first], "the first value of a memory may use genes and what is told"
        )
        self.step = _pure(
            "step",
            [genome, memory, delayed, column(list(sensed.values()))],
            [kept, to_delay, list(outputs.values())],
            "a controller's step may use its inputs, genes and memory",
        )

    def standalone_memory(
        self, genome: NDArray[np.float64], told: Mapping[str, ArrayLike]
    ) -> NDArray[np.float64]:
        """The first memory for `standalone_step`. What `told` leaves out has its default."""
        known = np.hstack([[], *(told.get(name, default) for name, default in self.told.items())])
        lines = sum(steps * size for steps, size in self.delays.values())
        return np.pad(self.begin(genome, known).full().ravel(), (0, lines))

    def standalone_step(self) -> ca.Function:
        """`(genome, memory, inputs)` to `(memory, outputs)`, for use outside the engine.

        The delay lines are shift registers at the end of this memory, and start as zeros.
        """
        genome, memory, _, inputs = self.step.sx_in()
        lines = [ca.SX.sym(name, size, steps) for name, (steps, size) in self.delays.items()]
        kept, to_delay, outputs = self.step(genome, memory, column([line[:, 0] for line in lines]), inputs)
        newest = split(to_delay, {name: size for name, (_, size) in self.delays.items()}).values()
        shifted = [ca.horzcat(line, new)[:, 1:] for line, new in zip(lines, newest, strict=True)]
        return ca.Function(
            "step", [genome, column([memory, *lines]), inputs], [column([kept, *shifted]), outputs]
        )


def _pure(name: str, arguments: list[ca.SX], results: list[list[ca.SX]], rule: str) -> ca.Function:
    function = ca.Function(name, arguments, [column(parts) for parts in results], {"allow_free": True})
    if function.has_free():
        raise InputError(f"{rule}, and nothing else")
    return function


def split(joined: Any, sizes: Mapping[str, int]) -> dict[str, Any]:
    """The named parts of a column or array."""
    parts, first = {}, 0
    for name, size in sizes.items():
        parts[name] = joined[first : (first := first + size)]
    return parts
