"""Prints stores as the body of a C99 function that needs no heap: for firmware, which runs one agent on one lane."""

import math
import textwrap
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from volery.compiler.c_operations import ON_BITS, ON_MASKS, ON_REALS
from volery.compiler.expansion import Expansion
from volery.compiler.graph import Graph, Kind, Node, reachable, substituted
from volery.compiler.loops import Constants, Reader, stored
from volery.compiler.onboard import Onboard
from volery.compiler.statements import Address, Buffer, Loop, Statement, Stores

_TYPES = {Kind.REAL: "float", Kind.BITS: "uint32_t", Kind.MASK: "bool", Kind.INDEX: "int32_t"}
_ON_INTEGERS = ON_BITS | {
    "signed_shr": "(uint32_t)((int32_t){} >> {})", "count": "(float)(int32_t){}", "reinterpret": "AS_FLOAT({})",
    "div": "{} / {}", "lt": "(int32_t){} < (int32_t){}", "spread": "(uint32_t){}", "most": "(int32_t){}",
    "min": "(int32_t){0} < (int32_t){1} ? {0} : {1}", "max": "(int32_t){0} > (int32_t){1} ? {0} : {1}",
}  # fmt: skip
_FORMS = {
    Kind.REAL: ON_REALS
    | {op: "MATH({})({}".format(*ON_REALS[op].split("(")) for op in ("fma", "abs", "sqrt", "copysign")}
    | {"min": "LESSER({}, {})", "max": "GREATER({}, {})", "reinterpret": "AS_BITS({})"},
    Kind.MASK: ON_MASKS | {"any": "{}"},
    Kind.BITS: _ON_INTEGERS,
    Kind.INDEX: _ON_INTEGERS,
}  # fmt: skip
"""By the kind of an operation's first argument. The file round the function defines the macros."""


def c_body(graph: Graph, stores: Mapping[str, Node], onboard: Onboard, genome: NDArray[Any]) -> list[str]:
    """The keys of `stores`, and what its leaves stand for, are C expressions. `genome` is this controller's own."""

    def numbers(start: int) -> Reader:
        return lambda element, more: Address(Buffer.FIXED, element, start + more).load()

    def of_constants(node: Node) -> Node | None:
        if not isinstance(node.detail, Constants):
            return None
        tables.append(onboard.calls.constants[node.detail.number].ravel())
        return stored(graph, numbers(sum(map(len, tables[:-1]))))

    tables = [genome]
    writer, new = _CWriter(), substituted(stores.values(), of_constants)
    changed = {place: new[value] for place, value in stores.items() if value is not graph.leaf(place)}
    expansion = Expansion(graph, numbers(-onboard.first_gene), writer.reserve)
    lines = list(writer.lines(expansion.alone(changed)))
    return [*writer.declarations(np.concatenate(tables)), *lines]


class _CWriter:
    def __init__(self) -> None:
        self._scratch, self._variables, self._reads_numbers = 0, 0, False
        self._locals: dict[str, None] = {}
        self._names: dict[Node, str] = {}

    def reserve(self, length: int) -> int:
        self._scratch += length
        return self._scratch - length

    def declarations(self, numbers: NDArray[Any]) -> Iterator[str]:
        if self._reads_numbers:
            yield f"static const float numbers[{len(numbers)}] = {{"
            yield from _indented(textwrap.wrap(", ".join(map(_real, numbers)), 110, break_on_hyphens=False))
            yield "};"
        if self._scratch:
            yield f"float scratch[{self._scratch}];"
        yield from (f"float {name} = 0;" for name in self._locals)

    def lines(self, statements: Sequence[Statement]) -> Iterator[str]:
        for statement in statements:
            self._names = {}
            if isinstance(statement, Stores):
                yield from self._block(statement)
            else:
                assert isinstance(statement, Loop)
                yield from self._loop(statement)

    def _loop(self, loop: Loop) -> Iterator[str]:
        yield from self._define(loop.start, loop.stop)
        name = loop.counter.detail
        yield f"for (int32_t {name} = {self._text(loop.start)}; {name} < {self._text(loop.stop)}; {name}++) {{"
        if loop.proceed is not None:
            self._names = {}
            yield from _indented(self._define(loop.proceed))
            yield f"  if (!{self._text(loop.proceed)}) break;"
        yield from _indented(self.lines(loop.body))
        yield "}"

    def _block(self, block: Stores) -> Iterator[str]:
        destinations: dict[Node, list[Address | str]] = defaultdict(list)
        for place, value in block.stores.items():
            destinations[value].append(place)
        needed = dict.fromkeys(reachable(destinations))
        # Reading late and storing at once keeps few values alive, and so the stack small.
        for node in needed:
            if (node.args and node.kind is not Kind.INDEX and node.op != "load") or node in destinations:
                yield from self._define(node)
            for place in destinations.get(node, ()):
                if (old := node.graph.leaf(place) if isinstance(place, str) else place.load()) in needed:
                    yield from self._define(old)
                if isinstance(place, Address) and place.buffer is not Buffer.LOCAL:
                    yield from self._define(place.base)
                yield f"{place if isinstance(place, str) else self._place(place)} = {self._text(node)};"

    def _define(self, *nodes: Node) -> Iterator[str]:
        for node in nodes:
            if not node.is_number and node.op != "counter" and node not in self._names:
                yield from self._define(*node.args)
                expression = self._expression(node)
                self._names[node], self._variables = f"v{self._variables}", self._variables + 1
                yield f"const {_TYPES[node.kind]} {self._names[node]} = {expression};"

    def _text(self, node: Node) -> str:
        if not node.is_number:
            return node.detail if node.op == "counter" else self._names[node]
        if node.kind is Kind.REAL:
            return _real(node.detail)
        return str(node.detail) if node.kind is Kind.INDEX else f"{node.detail % 2**32:#x}u"

    def _expression(self, node: Node) -> str:
        if node.op in ("load", "gather"):
            return self._place(Address(node.detail[0], node.args[0], node.detail[1]))
        return (
            node.detail
            if node.op == "leaf"
            else _FORMS[node.args[0].kind][node.op].format(*map(self._text, node.args))
        )

    def _place(self, address: Address) -> str:
        if address.buffer is Buffer.LOCAL:
            self._locals[name := f"local{address.offset}"] = None
            return name
        self._reads_numbers |= address.buffer is Buffer.FIXED
        array = "numbers" if address.buffer is Buffer.FIXED else "scratch"
        return f"{array}[{self._text(address.base)} + {address.offset}]"


def _indented(lines: Any) -> Iterator[str]:
    return (f"  {line}" for line in lines)


def _real(value: float) -> str:
    if math.isfinite(value):
        return f"{np.float32(value)!s}f"
    return {math.inf: "INFINITY", -math.inf: "-INFINITY"}.get(value, "NAN")
