"""Where the drones really are, and the check for contact, which takes nothing on trust from the traffic.

It looks back: when a drone's flight is replaced, the time since is searched against every other flight, on
the exact motion and the bare diameter. So each moment of each pair is searched once.
"""

import math
from typing import NamedTuple

from volery.engine.jit import jit
from volery.sites.airspace import is_clear
from volery.sites.model import NONE, Obstacles
from volery.tasks.facade.flight.geometry import (
    BoundingBoxes,
    apart_squared,
    new_boxes,
    overlapping,
    set_box,
)
from volery.tasks.facade.flight.motion import Flight, Knot, copy_flight, extent, may_meet, position, spot
from volery.tasks.facade.records import Record, Records, Rules

_FINEST_STEP = 0.005
"""Seconds. A touch that is shorter than this can be missed."""


class Track(Record):
    flight: Flight
    crashed: bool
    silent: bool


class Contact(Record):
    time: float
    """For a building, the start of the leg that touches it."""
    drone: int
    other: int
    """A drone, or `NONE` for a building."""


class CollisionMonitor(NamedTuple):
    tracks: Records[Track]
    boxes: BoundingBoxes
    first: Contact
    """The earliest so far. Its time is infinite if there was none."""


def new_monitor(drones: int) -> CollisionMonitor:
    first = Contact.zeros(1)[0]
    first["time"] = math.inf
    return CollisionMonitor(Track.zeros(drones), new_boxes(drones), first)


@jit(inline=True, allocates=False)
def _report(monitor: CollisionMonitor, time: float, drone: int, other: int) -> None:
    monitor.tracks[drone].crashed = True
    if other != NONE:
        monitor.tracks[other].crashed = True
    if time < monitor.first.time:
        monitor.first.time, monitor.first.drone, monitor.first.other = time, drone, other


@jit(inline=True, allocates=False)
def _top_speed(start: Knot, end: Knot) -> float:
    return math.sqrt(apart_squared(spot(start), spot(end))) / start.cruise


@jit(inline=True, allocates=False)
def _touch(mine: Flight, theirs: Flight, rules: Rules, now: float) -> float:
    """When two flights first touch, or else `now`."""
    my_leg = their_leg = 0
    time = max(mine.knots[0].time, theirs.knots[0].time)
    while time < now:
        while mine.knots[my_leg + 1].time <= time:
            my_leg += 1
        while theirs.knots[their_leg + 1].time <= time:
            their_leg += 1
        a, b = mine.knots[my_leg], mine.knots[my_leg + 1]
        c, d = theirs.knots[their_leg], theirs.knots[their_leg + 1]
        change = min(b.time, d.time)
        if not may_meet(a, b, c, d, time, change, rules.diameter):
            time = change
            continue
        here, there = position(mine, rules.lag, time), position(theirs, rules.lag, time)
        gap = math.sqrt(apart_squared(here, there)) - rules.diameter
        if gap < 0:
            return time
        closing = (_top_speed(a, b) if a.cruise else 0.0) + (_top_speed(c, d) if c.cruise else 0.0)
        time = min(change, time + max(gap / closing, _FINEST_STEP))
    return now


@jit(inline=True, allocates=False)
def review(monitor: CollisionMonitor, obstacles: Obstacles, rules: Rules, drone: int, now: float) -> None:
    """Search a drone's flight up to `now` for contact. Call it before the flight is replaced."""
    flight = monitor.tracks[drone].flight
    for leg in range(1, flight.last):
        start, end = flight.knots[leg], flight.knots[leg + 1]
        if start.time < now and not is_clear(obstacles, spot(start), spot(end), rules.diameter / 2):
            _report(monitor, start.time, drone, NONE)
    low, high = extent(flight)
    for index in range(overlapping(monitor.boxes, drone, low, high, rules.diameter)):
        other = monitor.boxes.found[index]
        time = _touch(flight, monitor.tracks[other].flight, rules, now)
        if time < now:
            _report(monitor, time, drone, other)


@jit(inline=True, allocates=False)
def follow(monitor: CollisionMonitor, drone: int, flight: Flight) -> None:
    """Have a drone fly this flight."""
    copy_flight(flight, monitor.tracks[drone].flight)
    low, high = extent(flight)
    set_box(monitor.boxes, drone, low, high)


@jit(allocates=False)
def in_earshot(monitor: CollisionMonitor, rules: Rules, drone: int, now: float) -> int:
    """List in `monitor.boxes.found` the drones within radio range of one, and return their number."""
    here = position(monitor.tracks[drone].flight, rules.lag, now)
    found, count = monitor.boxes.found, 0
    for index in range(overlapping(monitor.boxes, drone, here, here, rules.radio_range)):
        found[count] = found[index]
        there = position(monitor.tracks[found[index]].flight, rules.lag, now)
        count += (
            apart_squared(here, there) <= rules.radio_range**2 and not monitor.tracks[found[index]].silent
        )
    return count
