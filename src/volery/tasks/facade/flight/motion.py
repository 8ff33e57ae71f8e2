"""Flight in closed form: straight legs from rest to rest, under a first-order response to the command.

The command is full speed ahead, and then full speed astern until the drone stands at the leg's end. So a leg
takes its *cruise* time (its length at full speed) and twice the braking time.
"""

import math
from typing import Annotated

import numpy as np

from volery.engine.jit import jit
from volery.sites.airspace import cruise_time
from volery.sites.model import MAX_WAYPOINTS, Point
from volery.tasks.facade.flight.geometry import apart_squared, between, highest, lowest, minus, miss_squared
from volery.tasks.facade.records import Record, Records, Rules

MAX_KNOTS = 2 * MAX_WAYPOINTS + 10
"""For a flight with two routes through open air: to a shaft, and from it."""

_SHORTEST_LEG = 1e-6
"""Seconds of cruise below which two points count as one."""


class Knot(Record):
    """The start of a leg."""

    time: float
    east: float
    north: float
    up: float
    cruise: float
    """0 for a stop."""
    pace: float
    """1 / the leg's duration."""
    slack: float
    """The leg's `stray`, in metres."""


class Flight(Record):
    """Leg k runs from knot k to knot k + 1, for k up to `last`.

    Leg 0 is the wait before leaving, and leg `last` is the stay at the end, which lasts for ever.
    """

    last: int
    knots: Annotated[Records[Knot], (Knot, MAX_KNOTS)]


@jit(inline=True, allocates=False)
def spot(knot: Knot) -> Point:
    return knot.east, knot.north, knot.up


@jit(inline=True, allocates=False)
def _stop_at(knot: Knot, time: float, where: Point) -> None:
    knot.time, knot.cruise, knot.pace, knot.slack = time, 0.0, 0.0, 0.0
    knot.east, knot.north, knot.up = where


@jit(inline=True, allocates=False)
def leg_time(cruise: float, lag: float) -> float:
    return cruise + 2 * lag * np.log(1 + np.sqrt(1 - np.exp(-cruise / lag)))


@jit(inline=True, allocates=False)
def progress(elapsed: float, duration: float, cruise: float, lag: float) -> float:
    """The part of a leg that is flown after `elapsed` of its `duration`."""
    braking = np.maximum(elapsed - (duration + cruise) / 2, 0.0)
    ahead = elapsed - lag * (1 - np.exp(-elapsed / lag))
    astern = braking - lag * (1 - np.exp(-braking / lag))
    return (ahead - 2 * astern) / cruise


@jit(inline=True, allocates=False)
def stray(cruise: float, lag: float) -> float:
    """The most, as a part of a leg, by which `progress` differs from flying it at one speed."""
    return min(lag / cruise, 0.2)


@jit(inline=True, allocates=False)
def _steady(start: Knot, end: Knot, time: float) -> Point:
    """Where a leg would be if it were flown at one speed."""
    return between(spot(start), spot(end), (time - start.time) * start.pace)


@jit(inline=True, allocates=False)
def may_meet(a: Knot, b: Knot, c: Knot, d: Knot, first: float, final: float, distance: float) -> bool:
    """False if the legs a-b and c-d surely stay this far apart between two times."""
    # Against a drone at rest, the distance from the whole leg needs no slack. So an exit is never blocked.
    if not c.cruise:
        if miss_squared(spot(c), spot(a), spot(b)) >= distance**2:
            return False
        if not a.cruise:
            return True
    elif not a.cruise and miss_squared(spot(a), spot(c), spot(d)) >= distance**2:
        return False
    if min(a.up, b.up) - max(c.up, d.up) >= distance or min(c.up, d.up) - max(a.up, b.up) >= distance:
        return False
    opening = minus(_steady(a, b, first), _steady(c, d, first))
    closing = minus(_steady(a, b, final), _steady(c, d, final))
    if miss_squared((0.0, 0.0, 0.0), opening, closing) >= (distance + a.slack + c.slack) ** 2:
        return False
    # Slack lies along a leg, so it need not part two drones that pass in the columns of a courtyard.
    upright = a.east == b.east and a.north == b.north and c.east == d.east and c.north == d.north
    return not upright or opening[0] ** 2 + opening[1] ** 2 < distance**2


@jit(inline=True, allocates=False)
def stand(flight: Flight, where: Point, now: float) -> None:
    """Begin a flight that goes nowhere yet."""
    flight.last = 1
    _stop_at(flight.knots[0], now, where)
    _stop_at(flight.knots[1], now, where)
    _stop_at(flight.knots[2], math.inf, where)


@jit(allocates=False)
def extend(flight: Flight, rules: Rules, to: Point) -> None:
    """Add a leg."""
    end = flight.knots[flight.last]
    cruise = cruise_time(rules, spot(end), to)
    if cruise > _SHORTEST_LEG:
        duration = leg_time(cruise, rules.lag)
        end.cruise, end.pace = cruise, 1 / duration
        end.slack = stray(cruise, rules.lag) * math.sqrt(apart_squared(spot(end), to))
        flight.last += 1
        _stop_at(flight.knots[flight.last], end.time + duration, to)
        _stop_at(flight.knots[flight.last + 1], math.inf, to)


@jit(allocates=False)
def cut_short(flight: Flight, last: int) -> None:
    """End a flight at one of its knots."""
    end = flight.knots[last]
    flight.last = last
    _stop_at(end, end.time, spot(end))
    _stop_at(flight.knots[last + 1], math.inf, spot(end))


@jit(inline=True, allocates=False)
def put_off(flight: Flight, seconds: float) -> None:
    """Leave this much later, or sooner if it is negative."""
    for knot in range(1, flight.last + 1):
        flight.knots[knot].time += seconds


@jit(inline=True, allocates=False)
def departure(flight: Flight) -> float:
    return flight.knots[1].time


@jit(inline=True, allocates=False)
def arrival(flight: Flight) -> float:
    return flight.knots[flight.last].time


@jit(inline=True, allocates=False)
def destination(flight: Flight) -> Point:
    return spot(flight.knots[flight.last])


@jit(inline=True, allocates=False)
def copy_flight(source: Flight, target: Flight) -> None:
    target.last, knots = source.last, target.knots
    for index in range(source.last + 2):
        knots[index] = source.knots[index]


@jit(inline=True, allocates=False)
def extent(flight: Flight) -> tuple[Point, Point]:
    """The lowest and the highest corner of the box round a flight."""
    low = high = spot(flight.knots[1])
    for index in range(2, flight.last + 1):
        where = spot(flight.knots[index])
        low, high = lowest(low, where), highest(high, where)
    return low, high


@jit(allocates=False)
def position(flight: Flight, lag: float, time: float) -> Point:
    """Where a flight is at a time."""
    leg = flight.last
    while leg and flight.knots[leg].time > time:
        leg -= 1
    start, end = flight.knots[leg], flight.knots[leg + 1]
    if not start.cruise:
        return spot(start)
    return between(
        spot(start), spot(end), progress(time - start.time, end.time - start.time, start.cruise, lag)
    )
