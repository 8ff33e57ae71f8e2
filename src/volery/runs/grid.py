"""Every combination of several values for several settings."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np

from volery.runs.layers import Table, parsed_value
from volery.support.errors import InputError

Grid = Mapping[str, Sequence[Any]] | Iterable[str] | None
"""Dotted keys with their values, or texts of the form `KEY=A,B`."""

_MAX_POINTS = 10_000


def grid_points(grid: Grid) -> list[Table]:
    """With no grid, one point that changes nothing."""
    axes: dict[str, list[Any]] = {}
    texts = [grid] if isinstance(grid, str) else grid or ()
    for key, values in grid.items() if isinstance(grid, Mapping) else map(_axis, texts):
        if key in axes:
            raise InputError(f"--grid: names {key} twice; list all its values once, as {key}=A,B")
        if isinstance(values, str) or not isinstance(values, Iterable):
            raise InputError(f"--grid: {key} should have a list of values, not {values!r}")
        axes[key] = [value.item() if isinstance(value, np.generic) else value for value in values]
    if not 1 <= (count := math.prod(map(len, axes.values()))) <= _MAX_POINTS:
        raise InputError(f"--grid: should have 1 to {_MAX_POINTS:,} points, not {count:,}")
    return [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]


def _axis(text: str) -> tuple[str, list[Any]]:
    key, _, listed = text.partition("=")
    if not key.strip() or not listed.strip():
        raise InputError(f"--grid {text}: should be KEY=A,B, such as task.duration=60,120")
    values = parsed_value(f"[{listed}]")
    return key.strip(), values if isinstance(values, list) else [
        parsed_value(part) for part in listed.split(",")
    ]
