"""The programs that a task accepts."""

import re
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from volery.search.base import Genomes, Space
from volery.search.gp import breeding
from volery.search.gp.checking import Checker
from volery.search.gp.expression import Expression, pack, unpack
from volery.search.gp.grammar import simplest, tabulate
from volery.search.gp.interpreter import MACHINE, Machine
from volery.search.gp.language import Primitive, Type
from volery.search.gp.nodes import (
    MAX_ARGUMENTS,
    MAX_DECIMALS,
    MAX_DIGITS,
    MAX_INPUTS,
    MAX_PRIMITIVES,
    Operation,
)
from volery.search.gp.printing import to_text
from volery.search.gp.simplify import simplify
from volery.search.gp.syntax import KEYWORDS, parse
from volery.support.errors import InputError
from volery.support.limits import MAX_PROGRAM_DEPTH, MAX_PROGRAM_NODES

_MAX_REQUIRED = 8
_BROOD = 2_048  # Children bred in one call: their scratch space, at the size limit, is 16 MB.
_NAME = re.compile(r"[a-z_][a-z0-9_]*|\[[-a-z0-9_,]{1,40}\]")


class ProgramSpace(Space):
    """Trees of type `root`. A lone terminal has depth 0 and size 1.

    Evolution keeps to `max_depth` and `max_nodes`, and puts each primitive named in `required` in every
    program. Text is held only to `volery.support.limits`, so that any well-typed program of a user's can be flown.
    """

    def __init__(
        self,
        root: Type,
        primitives: Iterable[Primitive],
        required: Iterable[str] = (),
        max_depth: int = MAX_PROGRAM_DEPTH,
        max_nodes: int = MAX_PROGRAM_NODES,
    ) -> None:
        self.root, self.primitives, self.required = root, tuple(primitives), tuple(dict.fromkeys(required))
        self.max_depth, self.max_nodes = max_depth, max_nodes
        if not (0 <= max_depth <= MAX_PROGRAM_DEPTH and 1 <= max_nodes <= MAX_PROGRAM_NODES):
            raise InputError(
                f"programs may have at most {MAX_PROGRAM_NODES:,} nodes and depth {MAX_PROGRAM_DEPTH}"
            )
        if len(self.primitives) > MAX_PRIMITIVES or len(self.required) > _MAX_REQUIRED:
            raise ValueError(
                f"a space has at most {MAX_PRIMITIVES} primitives, {_MAX_REQUIRED} of them required"
            )
        if unknown := set(self.required) - {primitive.name for primitive in self.primitives}:
            raise ValueError(f"required, but not among the primitives: {', '.join(sorted(unknown))}")
        for primitive in self.primitives:
            _check(primitive)
        self._checker = Checker(self.primitives)

    def encode(self, genome: NDArray[Any]) -> str:
        """The program as text, node for node."""
        return to_text(unpack(self.primitives, genome))

    def decode(self, data: Any) -> NDArray[np.int32]:
        if not isinstance(data, str):
            raise InputError("expected a program as text")
        return pack(self.primitives, self._checker.check(parse(data), self.root))

    def simplified(self, genome: NDArray[Any]) -> NDArray[np.int32]:
        """The program without its dead branches. It behaves the same, random numbers included."""
        return pack(self.primitives, simplify(self.primitives, unpack(self.primitives, genome)))

    def explain(self, genome: NDArray[Any]) -> str:
        """The simplified program as text, with what its primitives mean as comments below."""
        tree = unpack(self.primitives, self.simplified(genome))
        used = {node.primitive for node in tree.nodes()}
        legend = [
            f"# {_usage(p)}: {' '.join(p.about.split())}" for p in self.primitives if p in used and p.about
        ]
        return "\n".join([to_text(tree), "", *legend]).rstrip()

    def outline(self, genome: NDArray[Any]) -> dict[str, Any]:
        """The tree as JSON data, for drawing: each node has a `label`, a `type` and `children`."""

        def nest(tree: Expression) -> dict[str, Any]:
            children = [nest(argument) for argument in tree.arguments]
            return {"label": tree.label, "type": tree.primitive.result.name, "children": children}

        return nest(unpack(self.primitives, genome))

    def traits(self, genomes: Genomes) -> dict[str, NDArray[Any]]:
        genomes = np.ascontiguousarray(genomes, np.int32)
        sizes, depths = self.sizes(genomes), np.empty(len(genomes), np.int64)
        breeding.measure_depths(self._grammar.copy(), genomes, sizes, depths)
        return {"depth": depths, "size": sizes}

    def sizes(self, genomes: Genomes) -> NDArray[np.int64]:
        """The number of nodes in each program."""
        sizes = np.empty(len(genomes), np.int64)
        breeding.count_nodes(np.ascontiguousarray(genomes, np.int32), sizes)
        return sizes

    def machine(self) -> Machine:
        """A new interpreter for this language. Each thread needs its own."""
        machine = np.zeros(1, MACHINE)[0]
        places = slice(1, len(self.primitives) + 1)
        machine["primitive_operation"][places] = [p.operation for p in self.primitives]
        machine["primitive_code"][places] = [p.code for p in self.primitives]
        machine["primitive_arity"][places] = [len(p.arguments) for p in self.primitives]
        return machine

    def sample(self, count: int, rng: np.random.Generator, depths: tuple[int, int] = (2, 6)) -> Genomes:
        """Random legal programs, ramped over `depths` as far as the types and limits allow."""
        plan = np.tile([breeding.Operator.GENERATE, 0, 0], (count, 1))
        return self.breed(self._simplest[None], plan, rng, depths)

    def breed(
        self, genomes: Genomes, plan: NDArray[np.int64], rng: np.random.Generator, depths: tuple[int, int]
    ) -> Genomes:
        """A child for each (operator, parent, donor) of `plan`. New subtrees are ramped over `depths`."""
        grammar = self._grammar.copy()
        grammar["random"] = rng.integers(2**64, dtype=np.uint64)
        grammar["shallowest"], grammar["deepest"] = depths
        genomes, plan = np.ascontiguousarray(genomes, np.int32), np.ascontiguousarray(plan, np.int64)
        piece = np.empty(self.max_nodes, np.int32)
        packed = np.empty(min(len(plan), _BROOD) * max(self.max_nodes, genomes.shape[1]), np.int32)
        broods = {}
        for first in range(0, len(plan), _BROOD):
            brood = plan[first : first + _BROOD]
            ends = np.zeros(len(brood) + 1, np.int64)
            breeding.breed(grammar, genomes, brood, piece, packed, ends)
            broods[first] = packed[: ends[-1]].copy(), ends
        width = max(((ends[1:] - ends[:-1]).max() for _, ends in broods.values()), default=1)
        children = np.zeros((len(plan), width), np.int32)
        for first, (programs, ends) in broods.items():
            breeding.spread(programs, ends, children[first : first + _BROOD])
        return children

    @cached_property
    def _grammar(self) -> breeding.Grammar:
        return tabulate(self.primitives, self.required, self.max_depth, self.max_nodes)

    @cached_property
    def _simplest(self) -> NDArray[np.int32]:
        tree = simplest(self.root, self.primitives, self.required, self.max_depth, self.max_nodes)
        if tree is None:
            holding = f" that holds {', '.join(self.required)}" if self.required else ""
            raise InputError(f"no program{holding} fits in {self.max_nodes} nodes and depth {self.max_depth}")
        return pack(self.primitives, tree)


def _usage(primitive: Primitive) -> str:
    arguments = ", ".join(kind.name for kind in primitive.arguments)
    return f"{primitive.name}({arguments})" if arguments else primitive.name


def _check(primitive: Primitive) -> None:
    """Refuse what would overrun the interpreter's tables, or could not be written as text."""
    names = [primitive.name] * (primitive.operation in (Operation.CALL, Operation.INPUT))
    codes = MAX_INPUTS if primitive.operation == Operation.INPUT else 2**16
    low, high = (bound * 10**primitive.decimals for bound in primitive.span)
    for sound, rule in (
        (len(primitive.arguments) <= MAX_ARGUMENTS, f"takes more than {MAX_ARGUMENTS} arguments"),
        (0 <= primitive.code < codes, f"needs a code from 0 to {codes - 1}"),
        (0 <= primitive.weight < np.inf, "needs a weight of 0 or more"),
        (0 <= primitive.decimals <= MAX_DECIMALS, f"needs 0 to {MAX_DECIMALS} decimals"),
        (-MAX_DIGITS <= low <= high <= MAX_DIGITS, "needs some values, each of at most 6 digits"),
        (
            all(
                _NAME.fullmatch(name) and name not in KEYWORDS for name in (*names, *primitive.result.symbols)
            ),
            "needs lower-case names and symbols that are not keywords",
        ),
    ):
        if not sound:
            raise ValueError(f"the {primitive.result.name} primitive {primitive.name!r} {rule}")
