"""The range of each action: what the task's own `control` could return, by interval arithmetic."""

import math
from collections.abc import Callable, Collection, Mapping
from typing import Any

import casadi as ca
import numpy as np

from volery.compiler.arrays import Calls
from volery.compiler.machine import Floats
from volery.compiler.onboard import Onboard
from volery.compiler.symbols import column, split
from volery.models.vehicles import Vehicle
from volery.search.vectors import VectorSpace
from volery.simulation.swarm import SwarmTask

_Range = tuple[float, float]
_ANY: _Range = (-math.inf, math.inf)
_DEEPEST = 40
"""How far back from an output a limit is looked for. It is nearly always among the last few operations."""
_FLAT_OUT = 1e9
"""m/s: a command past any limit."""
_WHATEVER_THE_ARGUMENTS: dict[int, _Range] = {
    **dict.fromkeys((ca.OP_TANH, ca.OP_SIN, ca.OP_COS, ca.OP_ERF, ca.OP_SIGN), (-1, 1)),
    **dict.fromkeys((ca.OP_LT, ca.OP_LE, ca.OP_EQ, ca.OP_NE, ca.OP_NOT, ca.OP_AND, ca.OP_OR), (0, 1)),
    **dict.fromkeys((ca.OP_EXP, ca.OP_SQRT, ca.OP_HYPOT), (0, math.inf)),
    ca.OP_ATAN: (-math.pi / 2, math.pi / 2),
    ca.OP_ATAN2: (-math.pi, math.pi),
}


def _hull(*numbers: float) -> _Range:
    return min(numbers), max(numbers)


def _product(a: _Range, b: _Range) -> _Range:
    return _hull(*(x * y if x and y else 0 for x in a for y in b))


def _size(a: _Range) -> _Range:
    return max(a[0], -a[1], 0), max(-a[0], a[1])


_FROM_THE_ARGUMENTS: dict[int, Callable[..., _Range]] = {
    ca.OP_ADD: lambda a, b: (a[0] + b[0], a[1] + b[1]),
    ca.OP_SUB: lambda a, b: (a[0] - b[1], a[1] - b[0]),
    ca.OP_NEG: lambda a: (-a[1], -a[0]),
    ca.OP_TWICE: lambda a: _product(a, (2, 2)),
    ca.OP_MUL: _product,
    ca.OP_DIV: lambda a, b: _product(a, (1 / b[1], 1 / b[0])) if b[0] > 0 else _ANY,
    ca.OP_INV: lambda a: (1 / a[1], 1 / a[0]) if a[0] > 0 else _ANY,
    ca.OP_FABS: _size,
    ca.OP_SQ: lambda a: _product(_size(a), _size(a)),
    ca.OP_FMIN: lambda a, b: (min(a[0], b[0]), min(a[1], b[1])),
    ca.OP_FMAX: lambda a, b: (max(a[0], b[0]), max(a[1], b[1])),
    ca.OP_IF_ELSE_ZERO: lambda _, a: _hull(*a, 0),
}


class _ShownActivations(Calls):
    """A looped layer would hide its activation, which is what limits a network's outputs."""

    def dense(
        self, weights: int, biases: Any, inputs: ca.SX, units: int, activation: Callable[[ca.SX], ca.SX]
    ) -> ca.SX:
        sums = super().dense(weights, biases, inputs, units, lambda x: x)
        return column([activation(unit) for unit in sums.elements()])


def action_bounds(task: SwarmTask, role: str, inputs: Mapping[str, int]) -> tuple[Floats, Floats]:
    """The least and the most of each of the role's outputs, joined. Infinite where no limit is found."""
    onboard = Onboard(task.swarm_roles()[role].control or task.control, inputs, task.dt, _ShownActivations())
    arguments, space = onboard.step.sx_in(), VectorSpace(onboard.genes)
    known: dict[int, _Range] = {
        symbol.element_hash(): (float(space.low[number]), float(space.high[number]))
        for symbol, number in zip(arguments[0].elements(), onboard.gene_numbers, strict=True)
    }
    outputs = onboard.step.call(arguments)[-1]
    bounds = np.array([_range_of(x, known, _DEEPEST) for x in outputs.elements()], np.float32).reshape(-1, 2)
    command = split(bounds, onboard.outputs).get("command")
    if isinstance(task, Vehicle) and command is not None:
        command[:] = np.clip(command, *(_fastest(task, len(command), sign)[:, None] for sign in (-1, 1)))
    return bounds[:, 0], bounds[:, 1]


def joint_bounds(bounds: Collection[tuple[Floats, Floats]]) -> tuple[Floats, Floats]:
    """The one range that holds those of all roles, for actions that are padded to the widest."""
    low, high = np.full((2, max(len(low) for low, _ in bounds)), [[np.inf], [-np.inf]], np.float32)
    for own_low, own_high in bounds:
        own = slice(len(own_low))
        low[own], high[own] = np.minimum(low[own], own_low), np.maximum(high[own], own_high)
    return low, high


def _fastest(vehicle: Vehicle, size: int, sign: int) -> Floats:
    """What it flies when told to go flat out along each axis in turn. Infinite where nothing holds it back.

    `limited` is tried, since interval arithmetic cannot see a limit on a vector's length.
    """
    flown = [ca.evalf(column(vehicle.limited(ca.SX(row)))).full() for row in sign * _FLAT_OUT * np.eye(size)]
    speeds = np.hstack(flown).diagonal()
    return np.where(np.abs(speeds) < _FLAT_OUT / 1000, speeds, sign * np.inf).astype(np.float32)


def _range_of(x: ca.SX, known: dict[int, _Range], depth: int) -> _Range:
    if x.is_constant():
        return _hull(float(x)) if math.isfinite(float(x)) else _ANY
    if (key := x.element_hash()) in known:
        return known[key]
    if x.op() not in _FROM_THE_ARGUMENTS or not depth:
        return _WHATEVER_THE_ARGUMENTS.get(x.op(), _ANY)
    if _is_choice(x):
        known[key] = _hull(*(end for n in range(2) for end in _range_of(x.dep(n).dep(1), known, depth - 1)))
    else:
        known[key] = _FROM_THE_ARGUMENTS[x.op()](
            *(_range_of(x.dep(n), known, depth - 1) for n in range(x.n_dep()))
        )
    return known[key]


def _is_choice(x: ca.SX) -> bool:
    """CasADi writes `if_else(c, a, b)` as `(c ? a : 0) + (!c ? b : 0)`."""
    if x.op() != ca.OP_ADD or not x.dep(0).op() == x.dep(1).op() == ca.OP_IF_ELSE_ZERO:
        return False
    return bool(ca.is_equal(ca.logic_not(x.dep(0).dep(0)), x.dep(1).dep(0), 2))
