"""A network that was trained elsewhere, and flies in place of a task's `control`. Its weights are genes."""

import math
import operator
import re
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal, Self

import casadi as ca
from pydantic import Field, model_validator

from volery.compiler.onboard import Board
from volery.compiler.symbols import column, split
from volery.support.errors import InputError
from volery.support.settings import Settings

OBSERVATION = "observation"
MAX_UNITS, MAX_LAYERS = 4096, 256
_PIECE = r"(\w+)(?:\[(\d{1,6}):(\d{1,6})\])?"

Operand = Annotated[str, Field(pattern=rf"^{_PIECE}( {_PIECE})*$")]
"""The observation, a memory or an earlier layer, or several or slices of them, joined: "observation layer2[0:8]"."""
_Name = Annotated[str, Field(pattern=r"^[A-Za-z]\w*$")]
_Numbers = Annotated[tuple[float, ...], Field(min_length=1, max_length=MAX_UNITS)]


def _tanh(x: ca.SX) -> ca.SX:
    """The engine's own is off by up to 2e-6, which a wide layer adds up to more than 1e-5."""
    shrunk = ca.expm1(-2 * ca.fabs(x))
    return ca.copysign(shrunk / (shrunk + 2), x)


def _gelu_by_tanh(x: ca.SX) -> ca.SX:
    return 0.5 * x * (1 + _tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))


FUNCTIONS: Mapping[str, Callable[[ca.SX, float], ca.SX]] = {
    "identity": lambda x, _: x,
    "tanh": lambda x, _: _tanh(x),
    "sigmoid": lambda x, _: 1 / (1 + ca.exp(-x)),
    "relu": lambda x, _: ca.if_else(x < 0, 0, x),
    "leaky_relu": lambda x, alpha: ca.if_else(x < 0, alpha * x, x),
    "elu": lambda x, alpha: ca.if_else(x < 0, alpha * ca.expm1(x), x),
    "softplus": lambda x, _: ca.fmax(x, 0) + ca.log1p(ca.exp(-ca.fabs(x))),
    "gelu": lambda x, _: 0.5 * x * (1 + ca.erf(x * math.sqrt(0.5))),
    "gelu_tanh": lambda x, _: _gelu_by_tanh(x),
    "erf": lambda x, _: ca.erf(x),
    "exp": lambda x, _: ca.exp(x),
    "sqrt": lambda x, _: ca.sqrt(x),
    "abs": lambda x, _: ca.fabs(x),
    "neg": lambda x, _: -x,
}
"""Of one number, and of a layer's `alpha`."""
_OF_TWO: Mapping[str, Callable[[ca.SX, ca.SX], ca.SX]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
    # Unlike fmin and fmax, these let the first's NaN through, and do not make a limit of it.
    "min": lambda a, b: ca.if_else(b < a, b, a),
    "max": lambda a, b: ca.if_else(a < b, b, a),
}
_OPERANDS = {"constant": 0, "dense": 1, "copy": 1, "mean": 1} | dict.fromkeys(_OF_TWO, 2)


class Layer(Settings):
    """An operation on columns of numbers, and then `function` of each of its results."""

    name: _Name
    operation: Literal["dense", "constant", "copy", "mean", "add", "sub", "mul", "div", "min", "max"]
    operands: tuple[Operand, ...] = ()
    units: int | None = Field(default=None, ge=1, le=MAX_UNITS)
    """Of a dense layer."""
    limit: float | None = Field(default=None, gt=0)
    """None of a dense layer's weights and biases is larger."""
    values: _Numbers | None = None
    """Of a constant. They are no genes."""
    function: str | None = None
    alpha: float | None = None

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if len(self.operands) != _OPERANDS[self.operation]:
            raise ValueError(f"{self.operation} takes {_OPERANDS[self.operation]} operands")
        for key, owner in {"units": "dense", "limit": "dense", "values": "constant"}.items():
            if (getattr(self, key) is None) == (self.operation == owner):
                raise ValueError(f"{key} goes with the operation {owner}, and with no other")
        if self.function is not None and self.function not in FUNCTIONS:
            raise ValueError(f"function should be one of {', '.join(FUNCTIONS)}")
        return self

    def __call__(self, board: Board, *operands: ca.SX) -> ca.SX:
        def function(x: ca.SX) -> ca.SX:
            return FUNCTIONS[self.function or "identity"](x, self.alpha or 0)

        if self.units and self.limit:
            limits = {"weight_limit": self.limit, "bias_limit": self.limit}
            return board.dense(self.name, operands[0], self.units, function, **limits)
        if self.operation in _OF_TWO:
            if len({x.numel() for x in operands} - {1}) > 1:
                raise InputError(f"task.imported: the operands of {self.name} differ in size")
            return function(_OF_TWO[self.operation](*operands))
        if self.operation == "mean":
            return function(ca.sum1(operands[0]) / operands[0].numel())
        return function(column(self.values or operands))


class RecurrentState(Settings):
    """Its first value, and where each step takes the next from."""

    name: _Name
    first: _Numbers
    next: Operand


class ImportedNetwork(Settings):
    """It reads `sense`'s values joined, with 0 for NaN, and gives `control`'s joined: as in `volery.env`."""

    inputs: tuple[tuple[str, int], ...]
    outputs: tuple[tuple[str, int], ...]
    """The names and sizes that it was imported for. They are lists, since an editor may sort a table's keys."""
    memories: tuple[RecurrentState, ...] = Field(default=(), max_length=MAX_LAYERS)
    layers: tuple[Layer, ...] = Field(max_length=MAX_LAYERS)
    action: Operand

    def check_fits(self, inputs: Mapping[str, int], outputs: Mapping[str, int]) -> None:
        for verb, ours, theirs in (("reads", self.inputs, inputs), ("gives", self.outputs, outputs)):
            if ours != tuple(theirs.items()):
                raise InputError(
                    f"the imported network {verb} {dict(ours)}, but this task has {dict(theirs)}"
                )

    def control(self, board: Board, inputs: Any) -> Mapping[str, ca.SX]:
        observation = column(list(vars(inputs).values()))
        known = {OBSERVATION: ca.if_else(ca.fabs(observation) <= math.inf, observation, 0)}
        known |= {memory.name: board.recall(memory.name, memory.first) for memory in self.memories}
        for layer in self.layers:
            known[layer.name] = layer(board, *(_joined(operand, known) for operand in layer.operands))
        for memory in self.memories:
            board.keep(memory.name, _joined(memory.next, known))
        action, outputs = _joined(self.action, known), dict(self.outputs)
        if action.numel() != sum(outputs.values()):
            raise InputError(f"task.imported: the action should be {sum(outputs.values())} numbers")
        return split(action, outputs)


def _joined(operand: str, known: Mapping[str, ca.SX]) -> ca.SX:
    pieces = []
    for name, start, stop in re.findall(_PIECE, operand):
        size = known[name].numel() if name in known else 0
        if not int(start or 0) < int(stop or size) <= size:
            raise InputError(f"task.imported: {operand!r:.60} names numbers that nothing before it gives")
        pieces.append(known[name][int(start or 0) : int(stop or size)])
    return column(pieces)
