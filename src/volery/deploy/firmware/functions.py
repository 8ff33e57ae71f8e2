"""The bodies of `volery_init` and `volery_step`.

They are printed from the graph that the engine compiles, with its polynomials for tanh, exp and sin and its
fused multiply-adds. So a drone rounds as evolution did, and links no double-precision routine.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import casadi as ca
import numpy as np
from numpy.typing import NDArray

from volery.compiler.c_operations import ON_BITS, ON_MASKS, ON_REALS
from volery.compiler.graph import Graph, Kind, Node, reachable
from volery.compiler.lowering import lower
from volery.compiler.onboard import Onboard
from volery.compiler.symbols import column
from volery.deploy.firmware.interface import Interface, Member, members
from volery.deploy.firmware.names import identifiers

_TYPES = {Kind.REAL: "float", Kind.BITS: "uint32_t", Kind.MASK: "bool"}
_FORMS = {
    Kind.REAL: ON_REALS
    | {op: "MATH({})({}".format(*ON_REALS[op].split("(")) for op in ("fma", "abs", "sqrt", "copysign")}
    | {"min": "LESSER({}, {})", "max": "GREATER({}, {})", "reinterpret": "AS_BITS({})"},
    Kind.MASK: ON_MASKS,
    Kind.BITS: ON_BITS | {
        "signed_shr": "(uint32_t)((int32_t){} >> {})", "count": "(float)(int32_t){}", "reinterpret": "AS_FLOAT({})",
    },
}  # fmt: skip
"""By the kind of an operation's first argument. The macros are in the template."""


class Ring(NamedTuple):
    """A delay line: a row for each step, and the number of the oldest, which the next step replaces."""

    rows: str
    oldest: str
    steps: int
    size: int

    def oldest_row(self) -> list[str]:
        return [f"state->{self.rows}[state->{self.oldest}][{n}]" for n in range(self.size)]


class Functions(NamedTuple):
    memory: list[Member]
    rings: list[Ring]
    init: list[str]
    step: list[str]


def c_functions(onboard: Onboard, genome: NDArray[Any], interface: Interface) -> Functions:
    memory = list(members(onboard.memory).values())
    lines = [f"{name}_{part}" for name in onboard.delays for part in ("history", "oldest")]
    ring_names = identifiers([*onboard.memory, *lines])[len(onboard.memory) :]
    rings = [
        Ring(rows, oldest, *shape)
        for rows, oldest, shape in zip(
            ring_names[::2], ring_names[1::2], onboard.delays.values(), strict=True
        )
    ]
    genes = [float(gene) for gene in genome]
    kept = [element for member in memory for element in member.elements("state->")]
    delayed = [element for ring in rings for element in ring.oldest_row()]

    told: list[str | float] = []
    for name, default in onboard.told.items():
        told += [e for member in interface.told.get(name, []) for e in member.elements()] or default.tolist()
    inputs, outputs = (
        [element for name, size in sizes.items() if size for element in table[name].elements(prefix)]
        for sizes, table, prefix in (
            (onboard.inputs, interface.inputs, "in->"),
            (onboard.outputs, interface.outputs, "out->"),
        )
    )
    return Functions(
        memory,
        rings,
        list(_statements(onboard.begin, [*genes, *told], kept)),
        list(_statements(onboard.step, [*genes, *kept, *delayed, *inputs], [*kept, *delayed, *outputs])),
    )


def _statements(
    function: ca.Function, arguments: Sequence[str | float], places: Sequence[str]
) -> Iterator[str]:
    """Each element of the arguments is a number or a C expression; each of the results goes to a place."""
    graph = Graph()
    given = [graph.leaf(x) if isinstance(x, str) else graph.constant(x) for x in arguments]
    symbols = function.sx_in()
    results = lower(graph, column(symbols), given, column(function.call(symbols)))
    destinations: dict[Node, list[str]] = defaultdict(list)
    for place, result in zip(places, results, strict=True):
        if result is not graph.leaf(place):
            destinations[result].append(place)
    needed = dict.fromkeys(reachable(destinations))
    variables: dict[Node, str] = {}

    def text(node: Node) -> str:
        return _literal(node) if node.op == "constant" else variables[node]

    def define(node: Node) -> Iterator[str]:
        if node.op != "constant" and node not in variables:
            for arg in node.args:
                yield from define(arg)
            variables[node] = f"v{len(variables)}"
            yield f"const {_TYPES[node.kind]} {variables[node]} = {_expression(node, [*map(text, node.args)])};"

    # Reading late and storing at once keeps few values alive, and so the stack small.
    for node in needed:
        if node.args or node in destinations:
            yield from define(node)
        for place in destinations.get(node, ()):
            if (old := graph.leaf(place)) in needed:
                yield from define(old)
            yield f"{place} = {text(node)};"


def _expression(node: Node, args: Sequence[str]) -> str:
    return str(node.detail) if node.op == "leaf" else _FORMS[node.args[0].kind][node.op].format(*args)


def _literal(constant: Node) -> str:
    if constant.kind is not Kind.REAL:
        return f"{constant.detail:#x}u"
    if math.isfinite(constant.detail):
        return f"{np.float32(constant.detail)!s}f"
    return {math.inf: "INFINITY", -math.inf: "-INFINITY"}.get(constant.detail, "NAN")
