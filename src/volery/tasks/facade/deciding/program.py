"""One decision: a program, the drone's own knowledge and its battery go in, and a place to go comes out."""

import math

from volery.engine.jit import jit
from volery.search.gp.interpreter import Machine, answer, argument, begin, provide, uniform, wanted
from volery.sites.airspace import cruise_time
from volery.sites.model import NONE
from volery.tasks.facade.deciding.codes import Code, Reading
from volery.tasks.facade.deciding.memory import Memory, is_open, is_taken, nearest_open, open_at, open_before
from volery.tasks.facade.flight.course import flight_time, over_the_top, time_home
from volery.tasks.facade.flight.geometry import apart_squared, point
from volery.tasks.facade.records import BASE, SLOTS, Chart, Record

_QUEUE_SECONDS, _LONGEST_QUEUE = 6.0, 16
"""What `spare` allows for each drone within radio range, since it may be ahead on the way home."""

_PLENTY = 0.25
"""Up to this, `spare` is exact. That is more than the furthest cell within reach leaves of a full battery."""

_NO_TRIP = 60.0
"""The minutes that `trip` gives for no cell: further than any battery lasts."""


@jit(inline=True, allocates=False)
def _dirt(mind: Record, memory: Memory, rules: Record, cell: int) -> float:
    if cell == NONE or (rules.remembers and not is_open(memory, mind.drone, cell)):
        return 0.0
    for slot in range(SLOTS):
        if mind.slots[slot] == cell:
            return mind.seen[slot]
    return 1.0


@jit(inline=True, allocates=False)
def _dirtiest_between(mind: Record, one: float, other: float) -> int:
    best, most = NONE, -1.0
    for slot in range(SLOTS):
        dirt = mind.seen[slot]
        if mind.slots[slot] != NONE and dirt > most and (one <= dirt <= other or other <= dirt <= one):
            best, most = mind.slots[slot], dirt
    return best


@jit(inline=True, allocates=False)
def _best_in_view(
    mind: Record, memory: Memory, chart: Chart, rules: Record, here: Record, nearest: bool
) -> int:
    best, least = NONE, math.inf
    for slot in range(SLOTS):
        cell = mind.slots[slot]
        if cell != NONE and is_open(memory, mind.drone, cell) and not is_taken(mind, cell):
            rank = -mind.seen[slot]
            if nearest:
                rank = cruise_time(rules, point(here.position), point(chart.places[cell].position))
            if rank < least:
                best, least = cell, rank
    return best


@jit(allocates=False)
def _once_home(
    draft: Record, chart: Chart, rules: Record, place: Record, pad: Record, battery: float, plenty: float
) -> float:
    """If over `plenty` is left even by way of the rooftops, that is given, and the route is not worked out."""
    if place.grounded:
        return battery
    spare = battery - over_the_top(chart.ceiling, rules, place, pad) / rules.endurance
    if spare > plenty:
        return spare
    return battery - time_home(draft, chart.obstacles, rules, place, pad) / rules.endurance


@jit(allocates=False)
def spare_battery(
    draft: Record,
    chart: Chart,
    rules: Record,
    here: Record,
    pad: Record,
    cell: int,
    dirt: float,
    battery: float,
    plenty: float,
) -> float:
    """The battery left after flying to a cell, cleaning it and flying home; with no cell, just the last.

    Above `plenty`, the answer may be too low.
    """
    if cell == NONE:
        return _once_home(draft, chart, rules, here, pad, battery, plenty)
    there = chart.places[cell]
    at_most = over_the_top(chart.ceiling, rules, here, there) + over_the_top(chart.ceiling, rules, there, pad)
    washed = battery - dirt * there.share * rules.clean_time / rules.endurance
    if washed - at_most / rules.endurance > plenty:
        return washed - at_most / rules.endurance
    direct = _once_home(draft, chart, rules, here, pad, battery, plenty)
    washed -= flight_time(draft, chart.obstacles, rules, here, there) / rules.endurance
    # The cell may be refused, and from deep in a courtyard the way home can be longer than the way by that cell.
    return min(direct, _once_home(draft, chart, rules, there, pad, washed, plenty))


@jit(inline=True, allocates=False)
def _spare(
    mind: Record,
    memory: Memory,
    chart: Chart,
    rules: Record,
    here: Record,
    pad: Record,
    cell: int,
    battery: float,
    plenty: float,
) -> float:
    queue = 0.0 if here.grounded else min(mind.crowd, _LONGEST_QUEUE) * _QUEUE_SECONDS / rules.endurance
    dirt = _dirt(mind, memory, rules, cell)
    return spare_battery(mind.draft, chart, rules, here, pad, cell, dirt, battery, plenty + queue) - queue


@jit(allocates=False)
def _along_sweep(
    machine: Machine, mind: Record, memory: Memory, chart: Chart, rules: Record, code: int
) -> int:
    """The open cell that one of the sweep's primitives names."""
    count, step, end = memory.open_counts[mind.drone, 1], 1, chart.cells
    if code == Code.FAIR_OPEN:
        rank = int((mind.drone + 0.5) * count / rules.drones)
    elif code == Code.RANDOM_OPEN:
        rank = int(uniform(machine) * count)
    else:
        start = mind.anchor
        if code == Code.OWN_OPEN or start == NONE:
            start = mind.drone * chart.cells // rules.drones
        if code == Code.OWN_OPEN:
            end = (mind.drone + 1) * chart.cells // rules.drones
        rank = open_before(memory, mind.drone, start)
        if code == Code.PREVIOUS_OPEN:
            rank, step = rank - 1, -1
    cell = open_at(memory, mind, rank, step)
    return cell if cell < end else NONE


@jit(inline=True, allocates=False)
def _neighbour(mind: Record, chart: Chart, direction: int) -> int:
    return NONE if mind.vantage == NONE else chart.places[mind.vantage].neighbour[direction]


@jit(inline=True, allocates=False)
def decide(
    machine: Machine, mind: Record, memory: Memory, chart: Chart, rules: Record, pad: Record, battery: float
) -> tuple[int, int]:
    """The place to ask for, and the cell that the drone is after, if any.

    The place is a cell to clean, a vantage point, `BASE`, or `NONE` if the action is invalid.
    """
    if mind.steps_back:
        mind.steps_back = False
        if 0 <= mind.place < chart.cells and mind.vantage != NONE:
            return mind.vantage, NONE
    if mind.place == BASE and (mind.scatters or not rules.remembers):
        return chart.cells + int(uniform(mind) * (len(chart.places) - chart.cells)), NONE

    here = pad if mind.place == BASE else chart.places[mind.place]
    provide(machine, Reading.BATTERY.value, battery)
    if rules.remembers:
        provide(machine, Reading.AT_BASE.value, 1.0 if here.grounded else 0.0)
        provide(machine, Reading.LUCK.value, mind.luck)
        provide(machine, Reading.OPEN_SHARE.value, memory.open_counts[mind.drone, 1] / chart.cells)
    machine.random = mind.random
    nearest = BASE  # Not yet searched for.
    target = float(NONE)
    at = begin(machine)
    while True:
        code, first = int(wanted(machine, at)), argument(machine, at, 0)
        if code >= Code.CLEAN:
            break
        cell = int(first)
        if code < Code.DIRT:
            value = float(mind.slots[code])
        elif code == Code.DIRT:
            value = _dirt(mind, memory, rules, cell)
        elif code == Code.SPARE:
            value = _spare(mind, memory, chart, rules, here, pad, cell, battery, _PLENTY)
        elif code == Code.HAS_CELL or code == Code.CELL_IN:
            cell = _dirtiest_between(mind, first, argument(machine, at, 1))
            value = float(cell if code == Code.CELL_IN else cell != NONE)
        elif code == Code.HAS_NEIGHBOUR:
            value = 0.0 if _neighbour(mind, chart, cell) == NONE else 1.0
        elif code == Code.DISTANCE_TO_BASE:
            value = math.sqrt(apart_squared(point(here.position), point(pad.position)))
        elif code == Code.EXISTS:
            value = 0.0 if cell == NONE else 1.0
        elif code == Code.EITHER:
            value = first if cell != NONE else argument(machine, at, 1)
        elif code == Code.AIM:
            value = target = first
        elif code == Code.TARGET:
            value = target
        elif code == Code.SEEN:
            value = 0.0
            for slot in range(SLOTS):
                value += cell != NONE and mind.slots[slot] == cell
        elif code == Code.TRIP:
            value = _NO_TRIP
            if cell != NONE:
                value = cruise_time(rules, point(here.position), point(chart.places[cell].position)) / 60
        elif code == Code.NEAREST_DIRTY or code == Code.DIRTIEST:
            value = float(_best_in_view(mind, memory, chart, rules, here, code == Code.NEAREST_DIRTY))
        elif code == Code.NEAREST_OPEN:
            if nearest == BASE:
                nearest = nearest_open(memory, chart, rules, mind, point(here.position))
            value = float(nearest)
        else:
            value = float(_along_sweep(machine, mind, memory, chart, rules, code))
        at = answer(machine, at, value)

    cell = int(first)
    mind.random = machine.random
    mind.steps_back, mind.scatters = code == Code.CLEAN, code == Code.RECHARGE
    if code >= Code.WASH_OR_SWAP:
        reserve = argument(machine, at, 1)
        if not _spare(mind, memory, chart, rules, here, pad, cell, battery, reserve) >= reserve:
            return BASE, NONE
        if code == Code.LOOK_OR_SWAP and cell != NONE:
            # A vantage point a few metres from its cell can lie deeper in a courtyard, and far further from home.
            lookout = chart.places[cell].lookout
            if spare_battery(mind.draft, chart, rules, here, pad, lookout, 0.0, battery, reserve) < reserve:
                return BASE, NONE
    if code == Code.CLEAN or code == Code.WASH or code == Code.WASH_OR_SWAP:
        return cell, cell
    if code == Code.MOVE:
        return _neighbour(mind, chart, cell), NONE
    if code == Code.LOOK or code == Code.LOOK_OR_SWAP:
        return (NONE if cell == NONE else chart.places[cell].lookout), cell
    return BASE, NONE
