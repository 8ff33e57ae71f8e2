"""What a set of primitives can build within the limits, worked out once for the operators."""

from collections.abc import Sequence

import numpy as np

from volery.search.gp.breeding import GRAMMAR, PLACES, Grammar
from volery.search.gp.expression import Expression
from volery.search.gp.language import NUMBER, Primitive, Type
from volery.search.gp.nodes import MAX_ARGUMENTS, Operation
from volery.support.limits import MAX_PROGRAM_NODES

_IMPOSSIBLE = 2 * MAX_PROGRAM_NODES


def tabulate(
    primitives: Sequence[Primitive], required: Sequence[str], max_depth: int, max_nodes: int
) -> Grammar:
    """The tables that `breeding` reads. A type that no primitive gives is type 0, which has no tree."""
    types = {kind: number for number, kind in enumerate(dict.fromkeys(p.result for p in primitives), 1)}
    signatures = [(p.result, p.arguments) for p in primitives]
    grammar = np.zeros(1, GRAMMAR)[0]
    grammar["primitives"], grammar["max_depth"], grammar["max_nodes"] = len(primitives), max_depth, max_nodes
    grammar["all_required"] = 2 ** len(required) - 1
    arguments = grammar["arguments"].reshape(PLACES, MAX_ARGUMENTS)
    for number, primitive in enumerate(primitives, 1):
        is_constant = primitive.operation == Operation.CONSTANT
        for table, value in {
            "weight": primitive.weight,
            "required": _bit(primitive, required),
            "lowest": round(primitive.span[0] * 10**primitive.decimals),
            "highest": round(primitive.span[1] * 10**primitive.decimals),
            "decimals": primitive.decimals,
            "is_constant": is_constant,
            "is_number": is_constant and primitive.result == NUMBER,
            "arity": len(primitive.arguments),
            "result": types[primitive.result],
            "signature": signatures.index((primitive.result, primitive.arguments)),
        }.items():
            grammar[table][number] = value
        arguments[number, : len(primitive.arguments)] = [types.get(kind, 0) for kind in primitive.arguments]

    of_type, under = (grammar[table].reshape(-1, PLACES) for table in ("fewest_of_type", "fewest_under"))
    taken = np.arange(MAX_ARGUMENTS) < grammar["arity"][:, None]
    below = np.full(PLACES, _IMPOSSIBLE)
    of_type[:] = _IMPOSSIBLE
    for depth in range(max_depth + 1):
        under[depth] = np.where(
            grammar["weight"] > 0, 1 + (below[arguments] * taken).sum(axis=1), _IMPOSSIBLE
        )
        np.minimum.at(of_type[depth], grammar["result"], under[depth])
        below = of_type[depth]
    return grammar


def simplest(
    root: Type, primitives: Sequence[Primitive], required: Sequence[str], max_depth: int, max_nodes: int
) -> Expression | None:
    """A program within the limits that holds every required primitive, if there is one."""
    everything = 2 ** len(required) - 1
    # For each type, and each set of required primitives as bits: the smallest tree so far, and its size.
    smallest: dict[Type, dict[int, tuple[int, Expression]]] = {}
    for _ in range(max_depth + 1):
        shallower = {kind: dict(trees) for kind, trees in smallest.items()}
        for primitive in primitives:
            if primitive.weight == 0:
                continue
            lowest = round(primitive.span[0] * 10**primitive.decimals) / 10**primitive.decimals
            partial = {_bit(primitive, required): (1, Expression(primitive, (), lowest))}
            for kind in primitive.arguments:
                longer: dict[int, tuple[int, Expression]] = {}
                for held, (size, tree) in partial.items():
                    for more, (extra, argument) in shallower.get(kind, {}).items():
                        if size + extra < longer.get(held | more, (max_nodes + 1,))[0]:
                            longer[held | more] = (
                                size + extra,
                                Expression(primitive, (*tree.arguments, argument)),
                            )
                partial = longer
            trees = smallest.setdefault(primitive.result, {})
            for held, found in partial.items():
                if held not in trees or found[0] < trees[held][0]:
                    trees[held] = found
        if everything in smallest.get(root, {}):
            return smallest[root][everything][1]
    return None


def _bit(primitive: Primitive, required: Sequence[str]) -> int:
    return 1 << required.index(primitive.name) if primitive.name in required else 0
