"""From CasADi expressions to the graph, by walking a function's tape."""

import math
import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import casadi as ca

from volery.compiler import maths
from volery.compiler.graph import Graph, Kind, Node
from volery.support.errors import InputError


def truth(x: Node) -> Node:
    if x.op == "select" and [arg.detail for arg in x.args[1:] if arg.is_number] == [1, 0]:
        return x.args[0]
    return x if x.kind is Kind.MASK else ~x.equals(0)


def _number(x: Node) -> Node:
    return x.choose(1.0, 0.0) if x.kind is Kind.MASK else x


def _sum(a: Node, b: Node) -> Node:
    """CasADi writes `if_else(c, x, y)` as `(c ? x : 0) + (!c ? y : 0)`; this makes it one selection again."""
    zero = a.like(0.0)
    if a.op == b.op == "select" and a.args[2] is zero and b.args[2] is zero and ~a.args[0] is b.args[0]:
        return a.args[0].choose(a.args[1], b.args[1])
    return a + b


def _quotient(a: Node, b: Node) -> Node:
    """A power of two stays in the code, where dividing by it becomes a multiplication with the same result."""
    return a / (b.detail if b.op == "parameter" and abs(math.frexp(b.detail)[0]) == 0.5 else b)


_ON_NUMBERS: dict[int, Callable[..., Node]] = {
    ca.OP_ASSIGN: lambda x: x,
    ca.OP_LIFT: lambda x, _guess: x,
    ca.OP_ADD: _sum,
    ca.OP_SUB: operator.sub,
    ca.OP_MUL: operator.mul,
    ca.OP_DIV: _quotient,
    ca.OP_NEG: operator.neg,
    ca.OP_SQ: lambda x: x * x,
    ca.OP_TWICE: lambda x: x * 2,
    ca.OP_INV: lambda x: 1 / x,
    ca.OP_FABS: abs,
    ca.OP_FLOOR: lambda x: x.apply("floor"),
    ca.OP_CEIL: lambda x: x.apply("ceil"),
    ca.OP_FMIN: lambda x, y: x.apply("min", y),
    ca.OP_FMAX: lambda x, y: x.apply("max", y),
    ca.OP_LT: operator.lt,
    ca.OP_LE: operator.le,
    ca.OP_EQ: Node.equals,
    ca.OP_NE: lambda x, y: ~x.equals(y),
    ca.OP_POW: maths.power,
    ca.OP_CONSTPOW: maths.power,
    ca.OP_HYPOT: lambda x, y: maths.sqrt(x * x + y * y),
    ca.OP_TAN: lambda x: maths.sin(x) / maths.cos(x),
    ca.OP_ATAN: lambda x: maths.atan2(x, 1.0),
    ca.OP_ATAN2: maths.atan2,
    ca.OP_SQRT: maths.sqrt,
    ca.OP_SIGN: maths.sign,
    ca.OP_COPYSIGN: maths.copysign,
    ca.OP_FMOD: maths.fmod,
    ca.OP_REMAINDER: maths.remainder,
    ca.OP_EXP: maths.exp,
    ca.OP_EXPM1: maths.expm1,
    ca.OP_LOG: maths.log,
    ca.OP_LOG1P: maths.log1p,
    ca.OP_SIN: maths.sin,
    ca.OP_COS: maths.cos,
    ca.OP_ASIN: maths.asin,
    ca.OP_ACOS: maths.acos,
    ca.OP_SINH: maths.sinh,
    ca.OP_COSH: maths.cosh,
    ca.OP_TANH: maths.tanh,
    ca.OP_ASINH: maths.asinh,
    ca.OP_ACOSH: maths.acosh,
    ca.OP_ATANH: maths.atanh,
    ca.OP_ERF: maths.erf,
}
_ON_TRUTHS: dict[int, Callable[..., Node]] = {
    ca.OP_NOT: operator.invert,
    ca.OP_AND: operator.and_,
    ca.OP_OR: operator.or_,
}


class UnsupportedError(InputError):
    """The equations use an operation that cannot be compiled."""

    def __init__(self, operation: str, message: str) -> None:
        super().__init__(message)
        self.operation = operation


Routine = Callable[["Lowering", list[Node]], list[Node]]
"""What a call of one of `arrays.Calls`' functions stands for: from its arguments to its results."""


@dataclass(frozen=True)
class Lowering:
    graph: Graph
    routines: Mapping[str, Routine] = field(default_factory=dict)
    depth: int = 0
    """How many loops lie round what is being lowered."""

    def __call__(self, symbols: ca.SX, meanings: Sequence[Node], values: ca.SX) -> list[Node]:
        """A node for each element of the column `values`, where each of `symbols` means the node beside it."""
        tape = ca.Function("tape", [symbols], [ca.densify(values)], {"allow_free": True})
        if tape.has_free():
            raise InputError(
                "a value from inside a table's map is used outside it; return it from the map instead"
            )
        work: dict[int, Node] = {}
        results: dict[int, Node] = {}
        expressions = None
        for step in range(tape.n_instructions()):
            op, inputs, outputs = (
                tape.instruction_id(step),
                tape.instruction_input(step),
                tape.instruction_output(step),
            )
            if op == ca.OP_OUTPUT:
                results[outputs[1]] = _number(work[inputs[0]])
            elif op == ca.OP_INPUT:
                work[outputs[0]] = meanings[inputs[1]]
            elif op == ca.OP_CONST:
                work[outputs[0]] = self.graph.parameter(tape.instruction_constant(step))
            elif op == ca.OP_CALL:
                expressions = tape.instructions_sx() if expressions is None else expressions
                routine = self._routine(expressions[step].which_function().name())
                work |= zip(outputs, routine(self, [_number(work[slot]) for slot in inputs]), strict=True)
            else:
                work[outputs[0]] = _operation(op, [work[slot] for slot in inputs])
        return [results[element] for element in range(values.numel())]

    def _routine(self, name: str) -> Routine:
        if name in self.routines:
            return self.routines[name]
        if any(name.endswith(f"_{ours}") for ours in self.routines):
            raise UnsupportedError(
                "jacobian|gradient", "a table or a large dense layer cannot be differentiated"
            )
        raise UnsupportedError(
            name, f"the engine cannot call {name!r}, a CasADi function that is not inlined"
        )


def _operation(op: int, args: list[Any]) -> Node:
    if op == ca.OP_IF_ELSE_ZERO:
        return truth(args[0]).choose(_number(args[1]), 0.0)
    if op in _ON_TRUTHS:
        return _ON_TRUTHS[op](*map(truth, args))
    if op in _ON_NUMBERS:
        return _ON_NUMBERS[op](*map(_number, args))
    name = next(name for name in dir(ca) if name.startswith("OP_") and getattr(ca, name) == op)
    name = name.removeprefix("OP_").lower()
    raise UnsupportedError(name, f"the engine cannot run CasADi's {name} operation")
