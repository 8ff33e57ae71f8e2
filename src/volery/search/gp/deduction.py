"""What can be known of a value without running the program: from its bounds, and from earlier conditions."""

import math
import operator
from collections.abc import Callable, Iterator
from itertools import product

from volery.search.gp.expression import Expression
from volery.search.gp.nodes import Operation

Facts = dict[Expression, bool]
"""Conditions without effects whose outcome is known at some point of a run."""

COMPARE: dict[Operation, Callable[[float, float], bool]] = {
    Operation.LESS: operator.lt,
    Operation.AT_MOST: operator.le,
    Operation.GREATER: operator.gt,
    Operation.AT_LEAST: operator.ge,
    Operation.EQUAL: operator.eq,
    Operation.UNEQUAL: operator.ne,
}
CALCULATE: dict[Operation, Callable[[float, float], float]] = {
    Operation.ADD: operator.add,
    Operation.SUBTRACT: operator.sub,
    Operation.MULTIPLY: operator.mul,
    Operation.DIVIDE: lambda a, b: a / b if b else 1.0,
    Operation.MIN: min,
    Operation.MAX: max,
}


def is_pure(tree: Expression) -> bool:
    return not any(node.primitive.has_effect for node in tree.nodes())


def bounds(tree: Expression) -> tuple[float, float] | None:
    """The least and the most that its value can be, or None if it may be NaN."""
    primitive = tree.primitive
    if primitive.operation == Operation.CONSTANT:
        return tree.value, tree.value
    if primitive.result.symbols:
        return 0, len(primitive.result.symbols) - 1
    if primitive.operation not in (*CALCULATE, Operation.IF):
        return primitive.bounds
    left, right = map(bounds, tree.arguments[-2:])
    if left is None or right is None:
        return None
    ends = [*left, *right]
    if primitive.operation != Operation.IF:
        if not all(map(math.isfinite, ends)):
            return None
        if primitive.operation == Operation.DIVIDE and right[0] <= 0 <= right[1]:
            return -math.inf, math.inf
        # Rounding keeps the order of numbers, so the extremes still lie at the corners.
        ends = [CALCULATE[primitive.operation](a, b) for a, b in product(left, right)]
    return min(ends), max(ends)


def surviving(facts: Facts, evaluated: Expression) -> Facts:
    """Any effect but a random draw may change what the task's primitives give."""
    effects = (node.primitive for node in evaluated.nodes() if node.primitive.has_effect)
    return {} if facts and any(effect.operation != Operation.RANDOM for effect in effects) else facts


def learn(facts: Facts, condition: Expression, truth: bool) -> Facts:
    """What is known once `condition` has come out as `truth`."""
    operation = condition.primitive.operation
    if operation == Operation.NOT:
        return learn(facts, condition.arguments[0], not truth)
    if operation == (Operation.AND if truth else Operation.OR):
        left, right = condition.arguments
        return learn(learn(facts, left, truth), right, truth)
    if not is_pure(condition):
        return surviving(facts, condition)
    facts = {**facts, condition: truth}
    # If `a and b` is false and one of them is true, the other is false. Likewise for a true `or`.
    for junction, outcome in facts.items():
        if junction.primitive.operation in (Operation.AND, Operation.OR):
            for one, other in (junction.arguments, junction.arguments[::-1]):
                if deduce(facts, one) == (not outcome):
                    return learn({k: x for k, x in facts.items() if k != junction}, other, outcome)
    return facts


def deduce(facts: Facts, condition: Expression) -> bool | None:
    """The outcome of a condition without effects, if it can have only one."""
    operation = condition.primitive.operation
    if condition in facts:
        return facts[condition]
    if operation == Operation.NOT:
        inner = deduce(facts, condition.arguments[0])
        return None if inner is None else not inner
    if operation not in COMPARE:
        return None
    left, right = condition.arguments
    outcomes = {COMPARE[operation](a, b) for a, b in _possible_pairs(facts, left, right)}
    return outcomes.pop() if len(outcomes) == 1 else None


def _possible_pairs(facts: Facts, left: Expression, right: Expression) -> Iterator[tuple[float, float]]:
    """Values of the two sides that fit the facts: a few that stand for every way in which they can compare."""
    sides = {left: bounds(left), right: bounds(right)}
    relevant = {
        fact: truth
        for fact, truth in facts.items()
        if fact.primitive.operation in COMPARE
        and all(side in sides or _is_constant(side) for side in fact.arguments)
    }
    marks = {side.value for fact in relevant for side in fact.arguments if _is_constant(side)}
    marks |= {end for ends in sides.values() for end in ends or (0.0,)}
    # An outcome can change only at a mark. Two values on each side of it allow for either order between marks.
    near = {math.nextafter(mark, far) for mark in marks for far in (-math.inf, math.inf)} | marks
    near |= {math.nextafter(value, far) for value in near for far in (-math.inf, math.inf)}

    def fits(values: dict[Expression, float]) -> bool:
        return all(
            COMPARE[fact.primitive.operation](*(values.get(side, side.value) for side in fact.arguments))
            == truth
            for fact, truth in relevant.items()
            if all(side in values or _is_constant(side) for side in fact.arguments)
        )

    def alone(side: Expression) -> list[float]:
        ends = sides[side]
        within = [x for x in near if ends[0] <= x <= ends[1]] if ends else [*near, math.nan]
        return [x for x in within if fits({side: x})]

    for values in product(*map(alone, sides)):
        if fits(chosen := dict(zip(sides, values, strict=True))):
            yield chosen[left], chosen[right]


def _is_constant(tree: Expression) -> bool:
    return tree.primitive.operation == Operation.CONSTANT
