"""How near a point or a straight leg comes to the buildings."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from volery.engine.jit import jit
from volery.sites.model import Point

NOTHING_MET = 0
TOLERANCE = 1e-6
"""A leg may come this many m nearer than was asked."""
ANY, FIRST = np.False_, np.True_
"""Which prism is wanted. Numba would compile once for each of Python's own truth values."""


@jit(inline=True, allocates=False)
def offset_from(prism: Any, point: Point) -> Point:
    """From the prism's nearest point to `point`."""
    x, y, z = point
    up = z - min(max(z, prism.bottom), prism.top)
    least, east, north = math.inf, 0.0, 0.0
    for corner in range(4):
        from_x, from_y = x - prism.x[corner], y - prism.y[corner]
        edge_x, edge_y = (
            prism.x[(corner + 1) & 3] - prism.x[corner],
            prism.y[(corner + 1) & 3] - prism.y[corner],
        )
        if edge_x * from_y < edge_y * from_x:
            part = min(
                max((from_x * edge_x + from_y * edge_y) / (edge_x * edge_x + edge_y * edge_y), 0.0), 1.0
            )
            from_x, from_y = from_x - part * edge_x, from_y - part * edge_y
            if from_x * from_x + from_y * from_y < least:
                least, east, north = from_x * from_x + from_y * from_y, from_x, from_y
    return east, north, up


@jit(inline=True, allocates=False)
def _to_one_side(prism: Any, start: Point, step_x: float, step_y: float, reach: float) -> bool:
    """Whether, seen from above, all corners are on one side of a leg's line, by `reach` over its length."""
    least, most = math.inf, -math.inf
    for corner in range(4):
        aside = step_x * (prism.y[corner] - start[1]) - step_y * (prism.x[corner] - start[0])
        least, most = min(least, aside), max(most, aside)
    return least > reach or most < -reach


@jit(allocates=False)
def meets(tree: NDArray, a: Point, b: Point, radius: float, first: np.bool_) -> int:
    """A prism that a sphere meets on its way from `a` to `b`, or `NOTHING_MET`."""
    step_x, step_y, step_z = b[0] - a[0], b[1] - a[1], b[2] - a[2]
    west, east = min(a[0], b[0]) - radius, max(a[0], b[0]) + radius
    south, north = min(a[1], b[1]) - radius, max(a[1], b[1]) + radius
    bottom, top = min(a[2], b[2]) - radius, max(a[2], b[2]) + radius
    met, soonest = NOTHING_MET, 1.0
    reach = radius * math.sqrt(step_x * step_x + step_y * step_y)
    at = 1
    while True:
        node = tree[at]
        if (
            (node.west < east) & (node.east > west) & (node.south < north) & (node.north > south)
            & (node.bottom < top) & (node.top > bottom)
        ) and (
            # Seen from above, the box is not wholly to one side of the leg.
            abs(step_x * (node.south + node.north - 2 * a[1]) - step_y * (node.west + node.east - 2 * a[0]))
            <= abs(step_x) * (node.north - node.south) + abs(step_y) * (node.east - node.west) + 2 * reach
        ):  # fmt: skip
            if 2 * at < len(tree):
                at *= 2
                continue
            # Distance from a convex body is convex along a line, so Newton's steps never pass a contact.
            part = math.inf if _to_one_side(node, a, step_x, step_y, reach) else 0.0
            while part <= soonest:
                here = (a[0] + part * step_x, a[1] + part * step_y, a[2] + part * step_z)
                away_x, away_y, away_z = offset_from(node, here)
                distance = math.sqrt(away_x * away_x + away_y * away_y + away_z * away_z)
                if distance < radius - TOLERANCE / 2:
                    if part == 0.0 or not first:
                        return at
                    met, soonest = at, part
                    break
                closing = -(away_x * step_x + away_y * step_y + away_z * step_z)
                if not closing > 0.0:
                    break
                part += (distance - radius + TOLERANCE) * distance / closing
        at += 1
        while not at & 1:
            at >>= 1
        if at == 1:
            return met
