"""Points, segments, and the search for drones whose boxes overlap."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from volery.engine.jit import jit, trailing_zeros
from volery.sites.model import Point
from volery.tasks.facade.records import Place

_LANES = 16
"""Boxes are tested this many at a time, in vector registers."""


@jit(inline=True, allocates=False)
def point(coordinates: NDArray[np.float64]) -> Point:
    return coordinates[0], coordinates[1], coordinates[2]


@jit(inline=True, allocates=False)
def copy_place(source: Place, target: Place) -> None:
    """All that a flight to or from it needs."""
    for axis in range(3):
        target.position[axis], target.gate[axis] = source.position[axis], source.gate[axis]
    target.grounded, target.wall = source.grounded, source.wall


@jit(inline=True, allocates=False)
def minus(a: Point, b: Point) -> Point:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@jit(inline=True, allocates=False)
def between(a: Point, b: Point, part: float) -> Point:
    return a[0] + part * (b[0] - a[0]), a[1] + part * (b[1] - a[1]), a[2] + part * (b[2] - a[2])


@jit(inline=True, allocates=False)
def lowest(a: Point, b: Point) -> Point:
    return min(a[0], b[0]), min(a[1], b[1]), min(a[2], b[2])


@jit(inline=True, allocates=False)
def highest(a: Point, b: Point) -> Point:
    return max(a[0], b[0]), max(a[1], b[1]), max(a[2], b[2])


@jit(inline=True, allocates=False)
def apart_squared(a: Point, b: Point) -> float:
    return (a[0] - b[0]) ** 2 + (a[1] - b[1]) ** 2 + (a[2] - b[2]) ** 2


@jit(inline=True, allocates=False)
def miss_squared(p: Point, a: Point, b: Point) -> float:
    """The squared distance from `p` to the segment from `a` to `b`."""
    along = (p[0] - a[0]) * (b[0] - a[0]) + (p[1] - a[1]) * (b[1] - a[1]) + (p[2] - a[2]) * (b[2] - a[2])
    return apart_squared(p, between(a, b, min(max(along / max(apart_squared(a, b), 1e-18), 0.0), 1.0)))


class BoundingBoxes(NamedTuple):
    """A box for each drone."""

    sides: NDArray[np.float32]
    """(6, drones padded): the lowest east, north and up, and then the highest. NaN overlaps nothing.

    Single precision loses no overlap, since rounding keeps numbers in their order.
    """
    found: NDArray[np.int64]
    """Where `overlapping` lists its drones."""


def new_boxes(drones: int) -> BoundingBoxes:
    return BoundingBoxes(
        np.full((6, -(-drones // _LANES) * _LANES), np.nan, np.float32), np.zeros(drones, np.int64)
    )


@jit(inline=True, allocates=False)
def set_box(boxes: BoundingBoxes, drone: int, low: Point, high: Point) -> None:
    sides = boxes.sides
    sides[0, drone], sides[1, drone], sides[2, drone] = low
    sides[3, drone], sides[4, drone], sides[5, drone] = high


@jit(inline=True, allocates=False)
def overlapping(boxes: BoundingBoxes, drone: int, low: Point, high: Point, reach: float) -> int:
    """List the other drones whose boxes come within `reach` of this box, and return their number."""
    sides = boxes.sides
    west, south, bottom = np.float32(low[0] - reach), np.float32(low[1] - reach), np.float32(low[2] - reach)
    east, north, top = np.float32(high[0] + reach), np.float32(high[1] + reach), np.float32(high[2] + reach)
    count = 0
    for first in range(0, sides.shape[1], _LANES):
        hits = np.uint32(0)
        for lane in range(_LANES):
            at = np.uint64(first + lane)
            hit = (sides[0, at] <= east) & (sides[1, at] <= north) & (sides[2, at] <= top)
            hit &= (sides[3, at] >= west) & (sides[4, at] >= south) & (sides[5, at] >= bottom)
            hits = np.uint32(hits | np.uint32(1 << lane if hit else 0))
        while hits:
            other = first + np.int64(trailing_zeros(hits))
            hits = np.uint32(hits & (hits - 1))
            if other != drone:
                boxes.found[count] = other
                count += 1
    return count
