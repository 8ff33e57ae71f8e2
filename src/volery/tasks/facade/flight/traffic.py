"""Traffic: grants places and timed flights so that drones stay apart. It knows requests, and never dirt.

Each drone has one granted flight, which ends in a stay without end at the place that it holds.

- **No contact.** A flight is granted only if it stays `separation` from every granted flight at all times.
- **No deadlock.** A place is granted only if it lies clear of every other held place's exit (the leg to its
  gate), and its own exit clear of them. Nobody stops in open air. So the way by the gates meets no stay, and
  all else in its way ends: a long enough wait always frees it. A drone can thus always go home. Drones that
  keep asking for each other's places form a ring, and the one that finds the ring is told to give way. So
  is one that loiters where it holds another up.

The paper's programs, which choose no cell from afar and may ignore their batteries, fly without these two:

- **Jams clear.** When a drone with a memory leaves a jam for home, nobody takes off for a place in that jam until
  it has landed and swapped. Otherwise fresh drones would refill the jam as fast as it is sent home.
- **Batteries are spared.** The way home has as many lanes as it needs, and any other flight gets a long wait or
  detour only if the battery covers it.
"""

import math
from typing import NamedTuple

import numpy as np

from volery.engine.jit import jit
from volery.sites.model import NONE
from volery.sites.obstacles import Obstacles
from volery.tasks.facade.flight.course import DRAFT, STRAIGHT, flight_time, plot, plot_climb, time_home
from volery.tasks.facade.flight.geometry import (
    Boxes,
    highest,
    lowest,
    miss_squared,
    new_boxes,
    overlapping,
    point,
    set_box,
)
from volery.tasks.facade.flight.motion import FLIGHT, arrival, copy_flight, extent, may_meet, stand
from volery.tasks.facade.records import PLACE, Record, Records, fields

GRANTED, REFUSED, GIVE_WAY = range(3)
"""The answers to a request. A drone that must give way should ask for its base, which is never refused."""

GRANT = fields(
    flight=FLIGHT,
    place=PLACE,
    pad=PLACE,
    blocker=int,  # The drone whose place ruled out its last request.
    idle=int,  # Pauses since its last flight.
    in_the_way=bool,  # Whether it has blocked another since then,
    stuck_with=int,  # and the last drone that has blocked it.
    thwarted=int,  # Times that it was blocked, counted on from look to look while each ends so.
    given_up=PLACE,  # Where it last left a jam.
    closed_until=float,
    took_off=float,
)

_PATIENCE = 8
"""Pauses in a row after which a drone may be told to give way."""
_DANCE = 32
"""Refusals after which the same holds for one that keeps looking from elsewhere, and so never pauses for long."""
_JAM_REACH = 4.0
"""Separations from the place of a drone in a jam, or from its exit, within which the others are taken to be."""
_LANES = 6
_LATE_HOME = 20.0
"""Seconds of delay on the way home that any reserve should cover."""
_CLIMBS = (0.5, 0.0, 0.25, 0.75)
"""The parts of the way to its gate from which a drone that is held up tries to climb."""
_SHORT_WAIT = 3.0
"""Seconds. Beyond this, the next lane may be the quicker."""
_LONG_WAIT, _OVERDUE_WAIT = 8.0, 40.0
"""Seconds that a flight is booked ahead at most, so that those going home, which have no limit, queue little.
A drone that has been refused several times may book further, or newcomers could always get in first."""
_LEAST_WAIT = 0.25
"""Seconds by which a flight is put off at a time; a long wait grows by a twelfth."""
_TOLERANCE = 1e-3
"""Metres that a flight may come nearer than a place may, so that rounding never blocks an exit."""


class Traffic(NamedTuple):
    grants: Records
    boxes: Boxes
    """Round each drone's flight and exit."""
    draft: Record


def new_traffic(drones: int) -> Traffic:
    return Traffic(np.zeros(drones, GRANT), new_boxes(drones), np.zeros(1, DRAFT)[0])


@jit(inline=True, allocates=False)
def _copy_place(source: Record, target: Record) -> None:
    for axis in range(3):
        target.position[axis], target.gate[axis] = source.position[axis], source.gate[axis]
    target.grounded, target.wall = source.grounded, source.wall


@jit(inline=True, allocates=False)
def _hold(traffic: Traffic, drone: int, place: Record) -> None:
    grant = traffic.grants[drone]
    _copy_place(place, grant.place)
    grant.blocker = NONE
    if place.grounded or place.share > 0 or grant.stuck_with == NONE:
        grant.thwarted = 0
    if grant.flight.last > 1 or place.grounded:
        grant.idle, grant.in_the_way, grant.stuck_with = 0, False, NONE
    low, high = extent(grant.flight)
    set_box(traffic.boxes, drone, lowest(low, point(place.gate)), highest(high, point(place.gate)))


@jit(allocates=False)
def admit(traffic: Traffic, drone: int, pad: Record) -> None:
    """Start a drone on its pad."""
    stand(traffic.grants[drone].flight, point(pad.position), 0.0)
    traffic.grants[drone].closed_until = 0.0
    _copy_place(pad, traffic.grants[drone].pad)
    _hold(traffic, drone, pad)


@jit(inline=True, allocates=False)
def _rules_out(held: Record, place: Record, separation: float) -> bool:
    """Whether either place lies in the other's exit."""
    here, there = point(place.position), point(held.position)
    miss = min(miss_squared(there, here, point(place.gate)), miss_squared(here, there, point(held.gate)))
    return miss < separation**2


@jit(inline=True, allocates=False)
def _holder(traffic: Traffic, rules: Record, drone: int, place: Record) -> int:
    """A drone whose place rules this one out, or `NONE`."""
    last = traffic.grants[drone].blocker
    if last != NONE and _rules_out(traffic.grants[last].place, place, rules.separation):
        return last
    here, gate = point(place.position), point(place.gate)
    low, high = lowest(here, gate), highest(here, gate)
    for index in range(overlapping(traffic.boxes, drone, low, high, rules.separation)):
        other = traffic.boxes.found[index]
        if _rules_out(traffic.grants[other].place, place, rules.separation):
            return other
    return NONE


@jit(inline=True, allocates=False)
def _is_closed(grants: Records, rules: Record, place: Record, now: float) -> bool:
    """Whether a place lies in a jam that a drone has just left."""
    reach = _JAM_REACH * rules.separation
    for other in range(len(grants)):
        if now < grants[other].closed_until and _rules_out(grants[other].given_up, place, reach):
            return True
    return False


@jit(inline=True, allocates=False)
def _clash(mine: Record, theirs: Record, rules: Record) -> int:
    """The first leg of `theirs` that `mine` may come too near, or `NONE`. A wait to leave is always safe."""
    least = rules.separation - _TOLERANCE
    my_leg, their_leg = 1, 0
    while my_leg <= mine.last:
        a, b = mine.knots[my_leg], mine.knots[my_leg + 1]
        c, d = theirs.knots[their_leg], theirs.knots[their_leg + 1]
        first, final = max(a.time, c.time), min(b.time, d.time)
        if first < final and may_meet(a, b, c, d, first, final, least):
            return their_leg
        if b.time <= d.time:
            my_leg += 1
        else:
            their_leg += 1
    return NONE


@jit(inline=True, allocates=False)
def _fit_in(traffic: Traffic, rules: Record, drone: int, longest_wait: float) -> bool:
    """Put the draft off until it meets nobody. False if that takes too long, or a stay is in its way."""
    flight = traffic.draft.flight
    low, high = extent(flight)
    count = overlapping(traffic.boxes, drone, low, high, rules.separation)
    waited, passed, index = 0.0, 0, 0
    while passed < count:
        theirs = traffic.grants[traffic.boxes.found[index]].flight
        leg = _clash(flight, theirs, rules)
        if leg == NONE:
            passed += 1
            index = index + 1 if index + 1 < count else 0
            continue
        wait = max(_LEAST_WAIT, waited / 12)
        if leg == theirs.last or waited + wait > longest_wait:
            return False
        waited, passed = waited + wait, 0
        for knot in range(1, flight.last + 1):
            flight.knots[knot].time += wait
    return True


@jit(inline=True, allocates=False)
def _too_late(
    traffic: Traffic, obstacles: Obstacles, rules: Record, grant: Record, place: Record, now: float
) -> bool:
    """Whether a flight takes much longer than the drone could foresee, and its battery does not cover that."""
    arrives = arrival(grant.flight)
    if arrives - now <= _LONG_WAIT:
        return False
    if arrives - now <= _LONG_WAIT + flight_time(traffic.draft, obstacles, rules, grant.place, place):
        return False
    home = time_home(traffic.draft, obstacles, rules, place, grant.pad)
    # It may have a whole cell to clean there, and then have to queue.
    return arrives + rules.clean_time + _OVERDUE_WAIT + home > grant.took_off + rules.endurance


@jit(allocates=False)
def _climb_past(
    traffic: Traffic, obstacles: Obstacles, rules: Record, drone: int, now: float, due: float
) -> None:
    """While a flight home lands after `due`, try others that climb nearer to the wall."""
    grant, draft = traffic.grants[drone], traffic.draft.flight
    for lane in range(_LANES):
        for part in _CLIMBS:
            if arrival(grant.flight) <= due:
                return
            if plot_climb(traffic.draft, obstacles, rules, grant.place, grant.pad, now, part, lane):
                gain = arrival(grant.flight) - arrival(draft)
                if gain > 0 and _fit_in(traffic, rules, drone, gain):
                    copy_flight(draft, grant.flight)


@jit(inline=True, allocates=False)
def _leave_jam(grants: Records, drone: int, swapped: float) -> None:
    """Close a drone's surroundings to take-offs, and give those that it was stuck with time to use the room."""
    grant = grants[drone]
    _copy_place(grant.place, grant.given_up)
    grant.closed_until = swapped
    for other in range(len(grants)):
        if other == grant.stuck_with or grants[other].stuck_with == drone:
            grants[other].idle = grants[other].thwarted = 0


@jit(inline=True, allocates=False)
def _refuse(grants: Records, rules: Record, drone: int, blocker: int) -> int:
    grant = grants[drone]
    grant.blocker = blocker
    grant.idle += 1
    if blocker != NONE:
        grants[blocker].in_the_way, grant.stuck_with = True, blocker
        grant.thwarted += rules.remembers and not grant.place.grounded
    if (grant.idle % _PATIENCE and grant.thwarted < _DANCE) or grant.place.grounded:
        return REFUSED
    for _ in range(len(grants)):
        if blocker == NONE:
            return REFUSED
        blocker = grants[blocker].blocker
    return GIVE_WAY


@jit(inline=True, allocates=False)
def request(
    traffic: Traffic, obstacles: Obstacles, rules: Record, drone: int, place: Record, now: float
) -> int:
    """Ask for a place, once the last flight has ended. If `GRANTED`, fly `traffic.grants[drone].flight`."""
    grant, draft = traffic.grants[drone], traffic.draft.flight
    if grant.place.grounded and _is_closed(traffic.grants, rules, place, now):
        return _refuse(traffic.grants, rules, drone, NONE)
    blocker = _holder(traffic, rules, drone, place) if rules.avionics else NONE
    lane, soonest, unhindered = STRAIGHT, math.inf, math.inf
    overdue = grant.idle >= _PATIENCE // 2 and not grant.place.grounded
    most = math.inf if place.grounded else _OVERDUE_WAIT if overdue else _LONG_WAIT
    # The search for a quicker way home ends by itself, at the first lane whose climb takes longer than the wait.
    tireless = place.grounded and rules.spares_batteries
    while blocker == NONE and (lane < _LANES or (tireless and soonest < math.inf)):
        lane = plot(traffic.draft, obstacles, rules, grant.place, place, grant.pad, now, lane)
        unhindered = min(unhindered, arrival(draft))
        longest_wait = min(_SHORT_WAIT if lane == STRAIGHT else most, soonest - arrival(draft))
        if longest_wait <= 0:
            break
        if not rules.avionics or _fit_in(traffic, rules, drone, longest_wait):
            copy_flight(draft, grant.flight)
            soonest = arrival(draft)
            if draft.knots[1].time <= now + _SHORT_WAIT:
                break
        lane += 1
    if soonest == math.inf:
        return _refuse(traffic.grants, rules, drone, blocker)
    if grant.place.grounded:
        grant.took_off = grant.flight.knots[1].time
    elif place.grounded:
        if tireless and soonest > unhindered + _LATE_HOME:
            _climb_past(traffic, obstacles, rules, drone, now, unhindered + _LATE_HOME)
        jammed = grant.stuck_with != NONE and (grant.idle >= _PATIENCE or grant.thwarted >= _DANCE)
        if jammed and rules.remembers:
            _leave_jam(traffic.grants, drone, arrival(grant.flight) + rules.swap_time)
    elif rules.spares_batteries and _too_late(traffic, obstacles, rules, grant, place, now):
        stand(grant.flight, point(grant.place.position), now)
        return _refuse(traffic.grants, rules, drone, NONE)
    _hold(traffic, drone, place)
    return GRANTED


@jit(inline=True, allocates=False)
def loiter(traffic: Traffic, drone: int) -> int:
    """Say that a drone has chosen to stay where it is. If that keeps holding another up, it must `GIVE_WAY`."""
    grant = traffic.grants[drone]
    grant.blocker = NONE
    grant.idle += 1
    return GIVE_WAY if grant.idle >= _PATIENCE and grant.in_the_way else GRANTED
