"""Straight legs and whole routes among the buildings.

A route keeps to open air, and never passes under anything. It is the quickest of a few candidates: over
everything in the way, or round it on either side at each level that has outlines.
"""

import math
from typing import Any

from numpy.typing import NDArray

from volery.engine.jit import jit
from volery.sites.clearance import ANY, FIRST, NOTHING_MET, TOLERANCE, meets
from volery.sites.model import MAX_WAYPOINTS, NONE, Obstacles, Point

CORNER_SECONDS = 0.7
"""About what braking and speeding up again cost at a corner; it only ranks routes."""
GOOD_ENOUGH = 1.15
"""A candidate is not tried if it cannot be quicker by this factor than the best so far."""
FEW_DETOURS = 2
"""Where the roofs are low for the distance, a route goes round no more outlines than this."""
HEADROOM = 100 * TOLERANCE
"""Gates and corners lie this many m inside open air, so that rounding never shuts a route."""


@jit(inline=True, allocates=False)
def is_clear(obstacles: Obstacles, a: Point, b: Point, radius: float) -> bool:
    """Whether all of the leg from `a` to `b` is at least `radius` from every building."""
    return meets(obstacles.tree, a, b, radius, ANY) == NOTHING_MET


@jit(inline=True, allocates=False)
def in_the_way(obstacles: Obstacles, a: Point, b: Point) -> int:
    """A prism that keeps the leg out of open air, or `NOTHING_MET`."""
    return meets(obstacles.skyline, a, b, obstacles.open_air + 2 * TOLERANCE, ANY)


@jit(inline=True, allocates=False)
def cruise_time(vehicle: Any, a: Point, b: Point) -> float:
    """Seconds at full speed. `vehicle` is whatever holds the two speeds: the obstacles, or an episode's rules."""
    level = math.sqrt((b[0] - a[0]) ** 2 + (b[1] - a[1]) ** 2)
    return max(level / vehicle.level_speed, abs(b[2] - a[2]) / vehicle.vertical_speed)


@jit(allocates=False)
def route_seconds(obstacles: Obstacles, a: Point, b: Point, corners: NDArray, count: int) -> float:
    seconds = 0.0
    for n in range(count):
        corner = _get(corners, n)
        seconds += cruise_time(obstacles, a, corner)
        a = corner
    return seconds + cruise_time(obstacles, a, b)


@jit(allocates=False)
def height_over(obstacles: Obstacles, a: Point, b: Point) -> float:
    """A height, no lower than either end, at which the level leg between them is in open air."""
    height = max(a[2], b[2])
    while True:
        prism = in_the_way(obstacles, (a[0], a[1], height), (b[0], b[1], height))
        if not prism:
            return height
        height = obstacles.skyline[prism].top + obstacles.open_air + HEADROOM


@jit(allocates=False)
def route(obstacles: Obstacles, a: Point, b: Point, out: NDArray) -> int:
    """Write the corners between two points of open air to `out`, and return how many there are."""
    if not in_the_way(obstacles, a, b):
        return 0
    backwards = (a[2], a[0], a[1]) > (b[2], b[0], b[1])
    low, high = (b, a) if backwards else (a, b)
    over, straight = height_over(obstacles, low, high), cruise_time(obstacles, low, high)
    # Candidates 2 * level and 2 * level + 1 fly round, and the last flies over. It goes first if its climb
    # takes no time from the level flight. One more turn redoes the quickest, if that was written over.
    candidates = 2 * len(obstacles.levels) + 1
    climb_over = _climb_seconds(obstacles, low, high, over)
    first = candidates - 1 if climb_over < straight else 0
    detours = FEW_DETOURS if 2 * climb_over < straight else MAX_WAYPOINTS
    best, least, written, count = 0, math.inf, NONE, 0
    for turn in range(candidates + 1):
        candidate = best if turn == candidates else (first + turn) % candidates
        level = candidate // 2
        height = max(high[2], obstacles.levels[level]) if level < len(obstacles.levels) else over
        if turn == candidates:
            if written == best:
                break
        elif (
            least
            < GOOD_ENOUGH * max(straight, _climb_seconds(obstacles, low, high, height)) + 2 * CORNER_SECONDS
            or (level < len(obstacles.levels) and height >= over)
            or (level + 1 < len(obstacles.levels) and obstacles.levels[level + 1] <= height)
        ):
            continue
        written = candidate
        start, end = (low[0], low[1], height), (high[0], high[1], height)
        if level < len(obstacles.levels):
            most = math.inf if turn == candidates else min(least, straight + climb_over + 2 * CORNER_SECONDS)
            count = _go_round(obstacles, start, end, level, candidate & 1, most, detours, out)
        else:
            _put(out, 0, start)
            _put(out, 1, end)
            count = 2
        if count != NONE:
            count = _shorten(obstacles, low, high, out, count)
            seconds = route_seconds(obstacles, low, high, out, count) + CORNER_SECONDS * count
            if seconds < least:
                best, least = candidate, seconds + 1e-9
    for n in range(count // 2 if backwards else 0):
        corner, other = _get(out, n), _get(out, count - 1 - n)
        _put(out, n, other)
        _put(out, count - 1 - n, corner)
    return count


@jit(inline=True, allocates=False)
def _climb_seconds(obstacles: Obstacles, low: Point, high: Point, height: float) -> float:
    return (2 * height - low[2] - high[2]) / obstacles.vertical_speed


@jit(allocates=False)
def _go_round(
    obstacles: Obstacles,
    start: Point,
    end: Point,
    level: int,
    longer: int,
    most: float,
    detours: int,
    out: NDArray,
) -> int:
    """A level path, ends included, along the outlines that it meets; `NONE` if none takes under `most` s.

    It goes the shorter way round each outline, or the `longer` way round the first, and turns
    only at the last corner that it can see.
    """
    _put(out, 0, start)
    count, here, seconds = 1, start, 0.0
    prism = _first_in_the_way(obstacles, here, end)
    for _ in range(detours + 1):
        if not prism:
            _put(out, count, end)
            return count + 1
        first = obstacles.skyline[prism].outline[level]
        if first == NONE:
            return NONE
        size = obstacles.outlines[first].count
        edge, way_out = _nearest_edge(obstacles.outlines, first, here)
        last_edge, way_in = _nearest_edge(obstacles.outlines, first, end)
        way = 1 if (2 * ((last_edge - edge) % size) <= size) != (longer == 1 and count == 1) else -1
        before, ahead, steps = count, here, (last_edge - edge) * way % size
        if 3 * steps > 2 * size + 1:  # Over two thirds of the way round never pays.
            return NONE
        for step in range(-1, steps + 2):
            corner = obstacles.outlines[first + (edge + way * step + (way > 0)) % size]
            target = end if step > steps else (corner.x, corner.y, start[2])
            # An outline spans the mouth of a recess, where there is open air that sees none of its corners.
            if step == -1 or step == steps:
                target = way_out if step == -1 else way_in
                if target == (here if step == -1 else end):
                    continue
            elif step < steps and not corner.convex:
                continue
            leaving = False
            if ahead != here and _turn(ahead, target, end) * way < 0:
                # The outline bends away from the end here: leave it, unless it is still in the way.
                prism = _first_in_the_way(obstacles, ahead, end)
                leaving = prism == NOTHING_MET or obstacles.skyline[prism].outline[level] != first
            hidden = leaving or in_the_way(obstacles, here, target) != NOTHING_MET
            if hidden and ahead != here:
                seconds += cruise_time(obstacles, here, ahead)
                if count == MAX_WAYPOINTS - 1 or seconds + cruise_time(obstacles, ahead, end) > most:
                    return NONE
                _put(out, count, ahead)
                count, here = count + 1, ahead
                if leaving:
                    break
                hidden = in_the_way(obstacles, here, target) != NOTHING_MET
            if not hidden:
                ahead = target
        else:
            prism = NOTHING_MET if ahead == end else _first_in_the_way(obstacles, here, end)
        if count == before:
            return NONE
    return NONE


@jit(inline=True, allocates=False)
def _first_in_the_way(obstacles: Obstacles, a: Point, b: Point) -> int:
    return meets(obstacles.skyline, a, b, obstacles.open_air + 2 * TOLERANCE, FIRST)


@jit(inline=True, allocates=False)
def _turn(corner: Point, a: Point, b: Point) -> float:
    """Positive if, seen from the corner, `b` is to the left of `a`."""
    return (a[0] - corner[0]) * (b[1] - corner[1]) - (a[1] - corner[1]) * (b[0] - corner[0])


@jit(allocates=False)
def _nearest_edge(outlines: NDArray, first: int, point: Point) -> tuple[int, Point]:
    """And the nearest point that is not inside the outline."""
    size = outlines[first].count
    nearest, least, outside = 0, math.inf, point
    for n in range(size):
        start, end = outlines[first + n], outlines[first + n + 1 if n + 1 < size else first]
        x, y, edge_x, edge_y = point[0] - start.x, point[1] - start.y, end.x - start.x, end.y - start.y
        part = min(max((x * edge_x + y * edge_y) / (edge_x * edge_x + edge_y * edge_y), 0.0), 1.0)
        squared = (x - part * edge_x) ** 2 + (y - part * edge_y) ** 2
        if squared < least:
            nearest, least = n, squared
            foot = start.x + part * edge_x, start.y + part * edge_y, point[2]
            outside = foot if edge_x * y - edge_y * x > 0 and squared > TOLERANCE**2 else point
    return nearest, outside


@jit(allocates=False)
def _shorten(obstacles: Obstacles, low: Point, high: Point, out: NDArray, count: int) -> int:
    """Improve a level path whose ends are straight above `low` and `high`: climb while flying along."""
    level_seconds = route_seconds(obstacles, _get(out, 0), _get(out, count - 1), out, count)
    kept, here, flown, passed = 0, low, 0.0, _get(out, 0)
    for n in range(count):
        corner, ahead = _get(out, n), _get(out, n + 1) if n + 1 < count else high
        flown += cruise_time(obstacles, passed, corner)
        passed = corner
        # A corner between two others is there because they cannot see each other.
        if (n == 0 or n == count - 1) and not in_the_way(obstacles, here, ahead):
            continue
        moved = corner
        for attempt in range(2):
            if n == 0 or n == count - 1:
                # Slide the top of the climb, or of the descent, along the path.
                foot, inward = (low, ahead) if n == 0 else (high, here)
                climb = (corner[2] - foot[2]) / obstacles.vertical_speed
                part = min(climb / cruise_time(obstacles, corner, inward), 0.9) * (1.0 - 0.6 * attempt)
                trial = (
                    corner[0] + part * (inward[0] - corner[0]),
                    corner[1] + part * (inward[1] - corner[1]),
                    corner[2],
                )
            else:
                part = flown / level_seconds
                trial = (
                    corner[0],
                    corner[1],
                    max(here[2], low[2] + (part + (1 - part) * attempt / 2) * (corner[2] - low[2])),
                )
            # What is left of a leg along which a corner slid is known to be open.
            if (n == count - 1 or not in_the_way(obstacles, here, trial)) and (
                n == 0 or not in_the_way(obstacles, trial, ahead)
            ):
                moved = trial
                break
        _put(out, kept, moved)
        kept, here = kept + 1, moved
    return kept


@jit(inline=True, allocates=False)
def _get(corners: NDArray, n: int) -> Point:
    return corners[n, 0], corners[n, 1], corners[n, 2]


@jit(inline=True, allocates=False)
def _put(corners: NDArray, n: int, point: Point) -> None:
    corners[n, 0], corners[n, 1], corners[n, 2] = point
