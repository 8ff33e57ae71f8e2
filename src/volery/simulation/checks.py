"""Finds the mistakes in a swarm task's equations that would otherwise fly, and give nonsense."""

import difflib
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import casadi as ca
import numpy as np

from volery.compiler.program import Cell, Own, Program, cells_heard
from volery.compiler.pruning import sources
from volery.support.errors import InputError
from volery.support.mistakes import explained

_TRACED = ("t", "drone", "x", "y", "z")
"""The columns that every trace has."""


def named_values(method: str, returned: Any) -> Mapping[str, Any]:
    if not isinstance(returned, Mapping):
        raise InputError(f'{method} should return a dict of named values, such as {{"name": value}}')
    for name in (name for name in returned if not str(name).isidentifier()):
        raise InputError(f"{method} returns the name {name!r}; use only letters, digits and _, as in Python")
    return returned


@contextmanager
def symbols_are_no_floats() -> Iterator[None]:
    """CasADi turns a symbol into NaN where a float is wanted, as by `math.sin`. In here that is an error."""
    lenient = ca.SX.__float__

    def strict(value: ca.SX) -> float:
        if not value.is_constant():
            raise InputError("a symbol is no Python float. Use CasADi's functions: ca.sin, not math.sin")
        return lenient(value)

    ca.SX.__float__ = strict
    try:
        yield
    finally:
        ca.SX.__float__ = lenient


def _read_and_changed(program: Program) -> tuple[set[str], set[str]]:
    """The fields that anyone reads, and those that a tick changes in a controlled drone."""
    read = {
        cell.field
        for phase in program.setup + program.tick
        for source in sources(phase.results.values())
        for cell in ((source.cell,) if isinstance(source, Own) else cells_heard(source))
    }
    controlled = (phase for phase in program.tick if program.agents - 1 in phase.agents)
    changed = {key.field for phase in controlled for key in phase.results if isinstance(key, Cell)}
    return read | {"position"}, changed


def check_spelling(program: Program, task: object) -> None:
    """Refuse a field that is set and never read, beside one named nearly alike that is read and never changes."""
    read, changed = _read_and_changed(program)
    for name in sorted(changed - read):
        if meant := difflib.get_close_matches(name, sorted(read - changed), n=1, cutoff=0.8):
            with explained(type(task), mentioning=rf"\.{re.escape(name)}\b|[\"']{re.escape(name)}[\"']"):
                raise InputError(f"nothing reads the field {name!r}. Did you mean {meant[0]!r}?")


def check_outputs_are_used(program: Program, outputs: Collection[str]) -> None:
    if name := next((name for name in outputs if name in _TRACED), None):
        raise InputError(f"{name!r} is a column of every trace; give the output another name")
    if outputs and _read_and_changed(program)[0].isdisjoint(outputs):
        raise InputError(
            f"nothing reads the fields that control returns ({', '.join(outputs)}). A Vehicle flies by `command`"
        )


def check_columns(program: Program, columns: Mapping[str, Sequence[str]]) -> None:
    taken = set(_TRACED)
    for field, labels in columns.items():
        if len(labels) > (size := len(program.cells(field))):
            raise InputError(f"the field {field!r} holds {size} numbers, but is given {len(labels)} columns")
        for label in labels:
            if label in taken:
                raise InputError(f"a trace already has a column {label!r}; give this one another name")
            taken.add(label)


def check_measure(name: str, result: Any, episodes: tuple[int, ...]) -> None:
    """One number for a whole population would be handed to every genome, and nothing would evolve."""
    if np.shape(result) != episodes:
        raise InputError(f"the measure {name!r} should reduce only the last axis, the drones: give axis=-1")
