"""The legs from one place to another, with no thought for other drones."""

from volery.engine.jit import jit
from volery.tasks.facade.flight.geometry import point
from volery.tasks.facade.flight.motion import FLIGHT, arrival, extend, leg_time, stand
from volery.tasks.facade.records import Record, fields
from volery.tasks.facade.site.airspace import cruise_time, is_clear, route
from volery.tasks.facade.site.model import MAX_WAYPOINTS
from volery.tasks.facade.site.obstacles import Obstacles

DRAFT = fields(flight=FLIGHT, corners=(float, (MAX_WAYPOINTS, 3)))
"""Room to work out a course."""

STRAIGHT, BY_GATES = -1, 0
"""Lanes. Each one after these goes by the gates too, and passes a separation higher."""

_LANE_PITCH = 1.01
"""In separations."""

_HOP_SECONDS = 3.0


@jit(allocates=False)
def plot(
    draft: Record, obstacles: Obstacles, rules: Record, origin: Record, target: Record, now: float, lane: int
) -> int:
    """Draft a flight between two places that leaves `now`, and return its lane.

    That is the lane asked for, or `BY_GATES` if a building is in the straight way. A drone always takes off and
    lands vertically. All that is above open air is open air, so every lane is clear of buildings and places.
    """
    flight = draft.flight
    stand(flight, point(origin.position), now)
    start = point(origin.gate if origin.grounded else origin.position)
    end = point(target.gate if target.grounded else target.position)
    if lane == STRAIGHT and rules.avionics and not is_clear(obstacles, start, end, rules.clearance):
        lane = BY_GATES
    if lane != STRAIGHT:
        start, end = point(origin.gate), point(target.gate)
    extend(flight, rules, start)
    if lane != STRAIGHT:
        corners, lift = draft.corners[:], lane * _LANE_PITCH * rules.separation
        extend(flight, rules, (start[0], start[1], start[2] + lift))
        for corner in range(route(obstacles, start, end, corners)):
            extend(flight, rules, (corners[corner, 0], corners[corner, 1], corners[corner, 2] + lift))
        extend(flight, rules, (end[0], end[1], end[2] + lift))
    extend(flight, rules, end)
    extend(flight, rules, point(target.position))
    return lane


@jit(allocates=False)
def flight_time(draft: Record, obstacles: Obstacles, rules: Record, origin: Record, target: Record) -> float:
    """Seconds from one place to another in an empty sky. A hop along one wall is taken to be straight."""
    cruise = cruise_time(rules, point(origin.position), point(target.position))
    if cruise < _HOP_SECONDS and origin.wall == target.wall:
        return leg_time(cruise, rules.lag)
    plot(draft, obstacles, rules, origin, target, 0.0, STRAIGHT)
    return arrival(draft.flight)


@jit(inline=True, allocates=False)
def over_the_top(ceiling: float, rules: Record, origin: Record, target: Record) -> float:
    """Seconds at full speed by the gates and above all buildings, which no route is slower than."""
    start, end = point(origin.gate), point(target.gate)
    across = cruise_time(rules, (start[0], start[1], ceiling), (end[0], end[1], ceiling))
    exits = cruise_time(rules, point(origin.position), start) + cruise_time(
        rules, end, point(target.position)
    )
    return across + exits + (2 * ceiling - start[2] - end[2]) / rules.vertical_speed
