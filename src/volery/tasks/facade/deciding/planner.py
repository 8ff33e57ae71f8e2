"""The yardstick: a central planner that knows all the dirt, and where every drone is.

It strings the dirty cells into one tour, starting from the sweep and shortening it by 2-opt (Croes 1958), and
cuts that into one run of equal work for each drone. A drone goes home just before a cell that its battery would
not cover. One whose run is done takes over the far end of the run that would end last, so that both end
together.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from volery.engine.jit import jit
from volery.sites.airspace import cruise_time
from volery.sites.model import NONE
from volery.tasks.facade.deciding.program import spare_battery
from volery.tasks.facade.flight.course import flight_time
from volery.tasks.facade.flight.geometry import point
from volery.tasks.facade.records import BASE, Chart, Record, Records, fields

_WINDOW = 96
"""The longest stretch of the tour, in cells, that 2-opt tries to turn round."""
_PASSES = 3

STEP = fields(cell=int, hop=float, work_before=float)
"""`hop` is the flight from the cell before, in seconds."""
RUN = fields(first=int, end=int)


class Plan(NamedTuple):
    steps: Records
    """The dirty cells, each with the seconds of work that come before it; then one more, for the total."""
    runs: Records


def new_plan(drones: int, cells: int) -> Plan:
    return Plan(np.zeros(cells + 1, STEP), np.zeros(drones, RUN))


@jit(allocates=False)
def _cut(steps: Records, first: int, end: int, work: float) -> int:
    """The place from `first` to `end` where the work before comes nearest to this much."""
    while first < end:
        middle = (first + end) // 2
        if steps[middle].work_before + steps[middle + 1].work_before < 2 * work:
            first = middle + 1
        else:
            end = middle
    return first


@jit(inline=True, allocates=False)
def _turn_round(steps: Records, first: int, last: int) -> None:
    while first < last:
        a, b = steps[first], steps[last]
        a.cell, b.cell = b.cell, a.cell
        steps[first + 1].hop, b.hop = b.hop, steps[first + 1].hop
        first, last = first + 1, last - 1


@jit(inline=True, allocates=False)
def _shorten(steps: Records, count: int, chart: Chart, rules: Record, draft: Record) -> bool:
    """One pass of 2-opt. Returns whether the tour changed."""
    changed = False
    for first in range(1, count - 2):
        for last in range(first + 1, min(first + _WINDOW, count - 1)):
            a, b = chart.places[steps[first - 1].cell], chart.places[steps[first].cell]
            c, d = chart.places[steps[last].cell], chart.places[steps[last + 1].cell]
            now = steps[first].hop + steps[last + 1].hop - 0.01
            # No flight beats its cruise time, and most pairs fail on that without a course being plotted.
            other = cruise_time(rules, point(b.position), point(d.position))
            if cruise_time(rules, point(a.position), point(c.position)) + other >= now:
                continue
            one = flight_time(draft, chart.obstacles, rules, a, c)
            if one + other >= now:
                continue
            other = flight_time(draft, chart.obstacles, rules, b, d)
            if one + other < now:
                _turn_round(steps, first, last)
                steps[first].hop, steps[last + 1].hop, changed = one, other, True
    return changed


@jit(allocates=False)
def share_out(plan: Plan, chart: Chart, rules: Record, dirt: NDArray[np.float64], draft: Record) -> None:
    steps, count, work = plan.steps, 0, 0.0
    for cell in range(chart.cells):
        if dirt[cell] > 0:
            before = chart.places[steps[count - 1].cell if count else cell]
            steps[count].cell = cell
            steps[count].hop = flight_time(draft, chart.obstacles, rules, before, chart.places[cell])
            count += 1
    for _ in range(_PASSES):
        if not _shorten(steps, count, chart, rules, draft):
            break
    for index in range(count):
        step = steps[index]
        step.work_before = work
        work += step.hop + dirt[step.cell] * chart.places[step.cell].share * rules.clean_time
    steps[count].work_before = work
    for drone in range(rules.drones):
        run = plan.runs[drone]
        run.first = plan.runs[drone - 1].end if drone else 0
        run.end = _cut(steps, run.first, count, work * (drone + 1) / rules.drones)


@jit(inline=True, allocates=False)
def _take_over(
    plan: Plan, chart: Chart, rules: Record, drone: int, here: Record, due: NDArray[np.float64], now: float
) -> None:
    steps, most, mine = plan.steps, 0.0, plan.runs[drone]
    helped = cut = NONE
    for other in range(rules.drones):
        run = plan.runs[other]
        if run.first < run.end:
            trip = cruise_time(
                rules, point(here.position), point(chart.places[steps[run.end - 1].cell].position)
            )
            work = steps[run.end].work_before - steps[run.first].work_before
            part = (min(due[other] - now, rules.endurance) + work - trip) / 2
            if due[other] == np.inf:
                part = max(part, work)
            split = _cut(steps, run.first, run.end, steps[run.end].work_before - part)
            if part > most and split < run.end:
                helped, cut, most = other, split, part
    if helped != NONE:
        mine.first, mine.end = cut, plan.runs[helped].end
        plan.runs[helped].end = cut


@jit(allocates=False)
def next_place(
    plan: Plan,
    mind: Record,
    chart: Chart,
    rules: Record,
    pad: Record,
    battery: float,
    dirt: NDArray[np.float64],
    due: NDArray[np.float64],
    now: float,
) -> int:
    """The cell that a drone should clean next, `BASE`, or `NONE` to stand by.

    `due` is when each drone will next be free.
    """
    run = plan.runs[mind.drone]
    here = pad if mind.place == BASE else chart.places[mind.place]
    if run.first == run.end:
        _take_over(plan, chart, rules, mind.drone, here, due, now)
    if mind.refused_count and run.first + 1 < run.end:
        # Another drone is in the way of its next cell, so it tries one a little further on.
        a, b = plan.steps[run.first], plan.steps[min(run.first + mind.refused_count, run.end - 1)]
        a.cell, b.cell = b.cell, a.cell
    cell = plan.steps[run.first].cell if run.first < run.end else NONE
    spare = spare_battery(mind.draft, chart, rules, here, pad, cell, dirt[cell], battery, rules.reserve)
    return BASE if spare < rules.reserve else cell


@jit(inline=True, allocates=False)
def advance(plan: Plan, drone: int, steps: int) -> None:
    """Strike the next cell off a drone's run (1) as it sets out, or put it back (-1) if it is left dirty."""
    plan.runs[drone].first += steps
