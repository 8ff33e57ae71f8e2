"""The compiled interpreter. It runs until it needs one of the task's primitives, and then hands back.

A task's kernel drives it, so no function is passed at run time and the whole can be cached:

    load(machine, genome)                       # once a genome; machine = space.machine(), one a thread
    machine.random = key                        # once an episode: the stream behind `random`
    provide(machine, BATTERY, level)            # before a run: each `reading` terminal
    at = begin(machine)
    while at != DONE:
        code = wanted(machine, at)
        value = gap(world, int(argument(machine, at, 0))) if code == GAP else ...
        at = answer(machine, at, value)
    action = result(machine)

The task may leave the loop at any point; `begin` always starts afresh. Nothing allocates.

`load` turns node k into instruction k + 1, which writes one register and names the instruction to run next
for a true and for a false value. So `if`, `and` and `or` cost nothing in flight, and nor do constants and
readings that are arguments.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from volery.engine.jit import jit, keep_branch
from volery.search.gp.nodes import (
    DECIMALS_MASK,
    DECIMALS_SHIFT,
    DIGITS_SHIFT,
    MAX_ARGUMENTS,
    MAX_DECIMALS,
    MAX_INPUTS,
    MAX_PRIMITIVES,
    PRIMITIVE_MASK,
    Operation,
)
from volery.support.limits import MAX_PROGRAM_DEPTH, MAX_PROGRAM_NODES

DONE = 0
"""Where a program stands once it has ended. Instruction 0 also receives the root's value."""

_signed: Any = np.int64  # In compiled code, `int` keeps a narrow type.
_INSTRUCTIONS = MAX_PROGRAM_NODES + 1
_POWERS_OF_TEN = np.array([float(10**decimals) for decimals in range(MAX_DECIMALS + 1)])

# One record, so that a kernel passes a single pointer. Indices are unsigned to spare the test for negatives.
MACHINE = np.dtype(
    [
        ("random", np.uint64),
        ("registers", np.float64, MAX_INPUTS + _INSTRUCTIONS),
        ("entry", np.uint16),
        ("operation", np.uint16, _INSTRUCTIONS),
        ("code", np.uint16, _INSTRUCTIONS),
        ("operands", np.uint16, _INSTRUCTIONS * MAX_ARGUMENTS),
        ("target", np.uint16, _INSTRUCTIONS),
        ("if_true", np.uint16, _INSTRUCTIONS),
        ("if_false", np.uint16, _INSTRUCTIONS),
        ("unfilled", np.uint16, (MAX_PROGRAM_DEPTH + 2) * MAX_ARGUMENTS),
        ("primitive_operation", np.uint16, MAX_PRIMITIVES + 1),
        ("primitive_code", np.uint16, MAX_PRIMITIVES + 1),
        ("primitive_arity", np.uint16, MAX_PRIMITIVES + 1),
    ],
    align=True,
)
Machine = Any
"""A record of `MACHINE`, from `ProgramSpace.machine`."""


@jit(inline=True, allocates=False)
def length(genome: NDArray[np.int32]) -> int:
    """The number of nodes before the padding."""
    low, high = 0, len(genome)
    while low < high:
        middle = (low + high) >> 1
        if genome[np.uint64(middle)]:
            low = middle + 1
        else:
            high = middle
    return low


@jit(inline=True, allocates=False)
def constant(node: int) -> float:
    """The value that a node holds."""
    return (node >> DIGITS_SHIFT) / _POWERS_OF_TEN[node >> DECIMALS_SHIFT & DECIMALS_MASK]


@jit(allocates=False)
def load(machine: Machine, genome: NDArray[np.int32]) -> None:
    """Make a legal genome the machine's program."""
    # Reading the postfix backwards meets each node after its parent, and after the node that runs next.
    unfilled = machine.unfilled
    unfilled[0] = 0
    top = 1
    following = DONE
    for place in range(length(genome), 0, -1):
        at = np.uint64(place)
        node = genome[np.uint64(place - 1)]
        primitive = node & PRIMITIVE_MASK
        operation = machine.primitive_operation[primitive]
        code = machine.primitive_code[primitive]
        top -= 1
        slot = unfilled[np.uint64(top)]
        parent, position = np.uint64(slot // MAX_ARGUMENTS), slot % MAX_ARGUMENTS
        own = MAX_INPUTS + place
        source = code if operation == Operation.INPUT else own
        machine.registers[np.uint64(own)] = constant(node)

        above = machine.operation[parent]
        runs = operation < Operation.AND.value
        if above < Operation.AND.value:
            machine.operands[slot] = source
            target, if_true, if_false = own, following, following
            runs &= (operation != Operation.CONSTANT) & (operation != Operation.INPUT)
        else:
            target = machine.target[parent]
            if_true, if_false = machine.if_true[parent], machine.if_false[parent]
            if position == 0 and above == Operation.OR:
                if_false = following
            elif position == 0:
                if_true = following
            elif position == 1 and above == Operation.IF:
                machine.if_false[parent] = following

        machine.operation[at] = operation
        machine.code[at] = code
        machine.operands[np.uint64(place * MAX_ARGUMENTS)] = source
        machine.target[at] = target
        machine.if_true[at] = if_true
        machine.if_false[at] = if_false
        following = place if runs else following
        for position in range(MAX_ARGUMENTS):
            unfilled[np.uint64(top + position)] = place * MAX_ARGUMENTS + position
        top += machine.primitive_arity[primitive]
    machine.entry = following


@jit(inline=True, allocates=False)
def uniform(holder: Any) -> float:
    """The next number in [0, 1) of SplitMix64 (Steele 2014), for any record with a uint64 `random`."""
    holder.random += np.uint64(0x9E3779B97F4A7C15)
    bits = holder.random
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return float((bits ^ bits >> np.uint64(31)) >> np.uint64(11)) * 2.0**-53


@jit(inline=True, allocates=False)
def argument(machine: Machine, at: int, position: int) -> float:
    """An argument of the primitive that is wanted."""
    return machine.registers[machine.operands[np.uint64(at * MAX_ARGUMENTS + position)]]


@jit(inline=True, allocates=False)
def _store(machine: Machine, at: int, value: float) -> int:
    here = np.uint64(at)
    machine.registers[machine.target[here]] = value
    if_true, if_false = _signed(machine.if_true[here]), _signed(machine.if_false[here])
    if if_true != if_false and value == 0.0:
        keep_branch()
        return if_false
    return if_true


@jit(inline=True, allocates=False)
def _advance(machine: Machine, at: int) -> int:
    while True:
        operation = machine.operation[np.uint64(at)]
        if operation == Operation.CALL:
            return at
        a, b = argument(machine, at, 0), argument(machine, at, 1)
        if operation == Operation.LESS:
            value = 1.0 if a < b else 0.0
        elif operation == Operation.GREATER:
            value = 1.0 if a > b else 0.0
        elif operation == Operation.AT_MOST:
            value = 1.0 if a <= b else 0.0
        elif operation == Operation.AT_LEAST:
            value = 1.0 if a >= b else 0.0
        elif operation == Operation.EQUAL:
            value = 1.0 if a == b else 0.0
        elif operation == Operation.UNEQUAL:
            value = 1.0 if a != b else 0.0
        elif operation == Operation.NOT:
            value = 1.0 if a == 0.0 else 0.0
        elif operation == Operation.ADD:
            value = a + b
        elif operation == Operation.SUBTRACT:
            value = a - b
        elif operation == Operation.MULTIPLY:
            value = a * b
        elif operation == Operation.DIVIDE:
            value = a / b if b != 0.0 else 1.0
        elif operation == Operation.MIN:
            value = b if b < a else a
        elif operation == Operation.MAX:
            value = b if b > a else a
        elif operation == Operation.RANDOM:
            value = uniform(machine)
        else:
            value = a
        at = _store(machine, at, value)


@jit(inline=True, allocates=False)
def provide(machine: Machine, slot: int, value: float) -> None:
    """Set a `reading` terminal. It keeps its value until it is set again; do that only between runs."""
    machine.registers[np.uint64(slot)] = value


@jit(inline=True, allocates=False)
def begin(machine: Machine) -> int:
    """Run from the start to the first primitive of the task's, or to `DONE`."""
    return _advance(machine, _signed(machine.entry))


@jit(inline=True, allocates=False)
def wanted(machine: Machine, at: int) -> int:
    """The `code` of the primitive at which the program waits."""
    return machine.code[np.uint64(at)]


@jit(inline=True, allocates=False)
def answer(machine: Machine, at: int, value: float) -> int:
    """Give the wanted primitive's value (0 or 1 for a boolean), and run on to the next one, or to `DONE`."""
    return _advance(machine, _store(machine, at, value))


@jit(inline=True, allocates=False)
def result(machine: Machine) -> float:
    """The value of a program that is `DONE`."""
    return argument(machine, DONE, 0)
