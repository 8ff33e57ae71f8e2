"""Tables and dense layers for equations in CasADi, whose symbols are all single numbers.

Each looped operation is traced as a call of a function of its own, which CasADi carries along unopened. Lowering
then asks that function's routine for the node of `loops.py` that it stands for.
"""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import partial
from itertools import count
from typing import Any

import casadi as ca
import numpy as np
from numpy.typing import NDArray

from volery.compiler.graph import Kind, Node
from volery.compiler.loops import Argument, Constants, Dense, Fold, LoopBody, Map, array, elements_of
from volery.compiler.lowering import Lowering, Routine
from volery.compiler.symbols import column
from volery.support.errors import InputError

_SERIAL = count()


class TracedBody:
    """A loop's body: its `results`, in symbols for the row's number and the carried values."""

    def __init__(self, row: ca.SX, carried: ca.SX, results: ca.SX) -> None:
        self._own, self.results = column([row, carried]), results
        own = {symbol.element_hash() for symbol in self._own.elements()}
        self.free = column([x for x in ca.symvar(results) if x.element_hash() not in own])
        """The symbols from outside the loop."""

    def at(self, row: int, carried: ca.SX) -> ca.SX:
        return ca.substitute(self.results, self._own, column([row, carried]))

    def lowered(self, outside: Lowering, free: list[Node]) -> tuple[LoopBody, list[Node]]:
        depth = outside.depth
        own = [Argument(depth, "row"), *(Argument(depth, "carried", n) for n in range(self._own.numel() - 1))]
        meanings = [*(argument.node(outside.graph) for argument in own), *free]
        inside = replace(outside, depth=depth + 1)
        return LoopBody.closed(depth, inside(column([self._own, self.free]), meanings, self.results))


class Calls:
    """Traces looped operations, and keeps the routine of each."""

    def __init__(self) -> None:
        self.routines: dict[str, Routine] = {}
        self.constants: list[NDArray[np.float32]] = []
        """The tables of plain numbers. They lie one after another in memory, and are no part of the code."""

    def row_of_values(self, values: ca.SX, row: ca.SX) -> ca.SX:
        width = values.size2()

        def routine(_: Lowering, args: list[Node]) -> list[Node]:
            whole = array(args[1:])
            return [whole.lookup(args[0], width, n) for n in range(width)]

        return self._call(routine, [row, values.T], width)

    def of_numbers(self, matrix: NDArray[np.float32]) -> Callable[[ca.SX], ca.SX]:
        """From a row's number, that row."""
        earlier = (
            n for n, other in enumerate(self.constants) if np.array_equal(other, matrix, equal_nan=True)
        )
        if (number := next(earlier, len(self.constants))) == len(self.constants):
            self.constants.append(matrix)
        return partial(self.row_of_sources, [Constants(number)], matrix.shape[1])

    def row_of_sources(self, sources: Sequence[Hashable], width: int, row: ca.SX) -> ca.SX:
        """Each source is an array in the kernel's memory, with rows of `width`."""

        def routine(lowering: Lowering, args: list[Node]) -> list[Node]:
            arrays = (lowering.graph.leaf(source, Kind.ARRAY) for source in sources)
            return [whole.lookup(args[0], width, n) for whole in arrays for n in range(width)]

        return self._call(routine, [row], len(sources) * width)

    def map(self, rows: int, traced: TracedBody) -> ca.SX:
        """A matrix whose rows are the body's results."""
        size = rows * traced.results.numel()

        def routine(lowering: Lowering, args: list[Node]) -> list[Node]:
            closed, captured = traced.lowered(lowering, args)
            node = lowering.graph.node("map", Kind.ARRAY, *captured, detail=Map(closed, rows))
            return elements_of(node, range(size))

        return ca.reshape(self._call(routine, [traced.free], size), -1, rows).T

    def fold(self, rows: range, end: ca.SX, start: ca.SX, traced: TracedBody) -> ca.SX:
        """The carried values, from `start`, after each of `rows` that is below `end`.

        The body gives the next ones, and may add one more result: whether the row counts at all.
        """
        size = start.numel()

        def routine(lowering: Lowering, args: list[Node]) -> list[Node]:
            closed, captured = traced.lowered(lowering, args[2 + size :])
            loop = Fold(closed, size, filtered=traced.results.numel() > size)
            node = lowering.graph.node("fold", Kind.ARRAY, *args[: 2 + size], *captured, detail=loop)
            return elements_of(node, range(size))

        return self._call(routine, [rows.start, end, start, traced.free], size)

    def dense(
        self,
        weights: int,
        biases: int | ca.SX,
        inputs: ca.SX,
        units: int,
        activation: Callable[[ca.SX], ca.SX],
    ) -> ca.SX:
        """`weights` is the number of its first gene, and so is `biases` unless it is the values to start from."""
        unit, size = ca.SX.sym("unit"), inputs.numel()
        traced = TracedBody(ca.SX.sym("row"), unit, column(activation(unit)))
        if traced.free.numel() or traced.results.numel() != 1:
            raise InputError("an activation should be a function of one number alone, such as ca.tanh")
        first_bias = biases if isinstance(biases, int) else None

        def routine(lowering: Lowering, args: list[Node]) -> list[Node]:
            layer = Dense(traced.lowered(lowering, [])[0], units, size, weights, first_bias)
            arrays = (array(part) for part in (args[:size], args[size:]) if part)
            return elements_of(lowering.graph.node("dense", Kind.ARRAY, *arrays, detail=layer), range(units))

        return self._call(routine, [inputs, *([biases] if first_bias is None else [])], units)

    def _call(self, routine: Routine, arguments: list[Any], results: int) -> ca.SX:
        given, name = column(arguments), f"looped{next(_SERIAL)}"
        symbols = ca.SX.sym("x", given.numel())
        # Every result hangs on every argument and is NaN, so CasADi can neither drop nor work out the call.
        opaque = ca.repmat(ca.sum1(symbols) + math.nan, results)
        self.routines[name] = routine
        return ca.Function(name, [symbols], [opaque], {"never_inline": True})(given)


class UnrolledCalls(Calls):
    """Writes each loop out, as plain equations that CasADi can evaluate by itself."""

    def row_of_values(self, values: ca.SX, row: ca.SX) -> ca.SX:
        return sum(ca.if_else(row == n, values[n, :].T, 0) for n in range(values.size1()))

    def of_numbers(self, matrix: NDArray[np.float32]) -> Callable[[ca.SX], ca.SX]:
        return partial(self.row_of_values, ca.SX(matrix.astype(float)))

    def map(self, rows: int, traced: TracedBody) -> ca.SX:
        return ca.horzcat(*(traced.at(row, ca.SX(0, 1)) for row in range(rows))).T

    def fold(self, rows: range, end: ca.SX, start: ca.SX, traced: TracedBody) -> ca.SX:
        for row in rows:
            new, wanted = ca.vertsplit(
                column([traced.at(row, start), 1]), [0, start.numel(), traced.results.numel() + 1]
            )
            start = ca.if_else(ca.logic_and(row < end, wanted[0]), new, start)
        return start
