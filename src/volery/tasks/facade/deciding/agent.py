"""What one drone knows of the present, and the calls that tell it more. None can read the true dirt."""

import numpy as np
from numpy.typing import NDArray

from volery.engine.jit import jit
from volery.sites.model import NONE
from volery.tasks.facade.deciding.memory import Memory, forget, found_clean, is_open, swap_news
from volery.tasks.facade.flight.course import DRAFT
from volery.tasks.facade.records import BASE, SLOTS, Record, Records, fields

_MOST_TAKEN = 64
_TREE_DEPTH = 24

_LUCK_WEIGHT = 0.1
"""How much the last cell counts in `luck`."""

AGENT = fields(
    drone=int,
    random=np.uint64,
    place=int,  # Where it is, or is flying to.
    aim=int,  # The cell that it set out for, which it tells those in range.
    anchor=int,  # The last such cell.
    vantage=int,  # Where it last looked.
    slots=(int, SLOTS),
    seen=(float, SLOTS),
    luck=float,
    crowd=int,  # The drones within radio range.
    steps_back=bool,  # The paper's `clean` is not over until the drone is back at its vantage point,
    scatters=bool,  # nor its `recharge` until it has left for a random one.
    refused_count=int,  # The first of `taken` are the cells refused since its last flight.
    taken_count=int,
    taken=(int, _MOST_TAKEN),
    stack=(int, _TREE_DEPTH),
    draft=DRAFT,
)


@jit(inline=True, allocates=False)
def landed(agent: Record) -> None:
    agent.vantage = NONE
    for slot in range(SLOTS):
        agent.slots[slot] = NONE


@jit(allocates=False)
def wake(agent: Record, memory: Memory, rules: Record, drone: int, seed: np.uint64) -> None:
    """Start a drone on its base, knowing nothing."""
    agent.drone, agent.random, agent.place, agent.aim, agent.luck = drone, seed, BASE, NONE, 0.5
    agent.anchor, agent.steps_back, agent.scatters = NONE, False, False
    agent.refused_count = agent.taken_count = 0
    landed(agent)
    if rules.remembers:
        forget(memory, drone)


@jit(allocates=False)
def _met(agent: Record, memory: Memory, cell: int, was_dirty: bool, is_dirty: bool) -> None:
    if is_open(memory, agent.drone, cell):
        agent.luck += _LUCK_WEIGHT * (was_dirty - agent.luck)
        if not is_dirty:
            found_clean(memory, agent.drone, cell)


@jit(inline=True, allocates=False)
def looked(agent: Record, memory: Memory, rules: Record, vantage: Record, dirt: NDArray[np.float64]) -> None:
    """The drone has reached its vantage point, and sees this dirt in each slot of the view."""
    agent.vantage = agent.place
    for slot in range(SLOTS):
        agent.slots[slot], agent.seen[slot] = vantage.slots[slot], dirt[slot]
        cell = agent.slots[slot]
        if rules.remembers and cell != NONE:
            _met(agent, memory, cell, dirt[slot] > 0, dirt[slot] > 0)


@jit(inline=True, allocates=False)
def cleaned(agent: Record, memory: Memory, rules: Record, before: float, after: float) -> None:
    """The drone has stopped work on its cell, which had this dirt before and after."""
    for slot in range(SLOTS):
        if agent.slots[slot] == agent.place:
            agent.seen[slot] = after
    if rules.remembers:
        _met(agent, memory, agent.place, before > 0, after > 0)


@jit(inline=True, allocates=False)
def _avoid(agent: Record, cell: int) -> None:
    if cell != NONE and agent.taken_count < _MOST_TAKEN:
        agent.taken[agent.taken_count] = cell
        agent.taken_count += 1


@jit(inline=True, allocates=False)
def confer(agents: Records, memory: Memory, drone: int, in_range: NDArray[np.int64]) -> None:
    """Talk to the drones within radio range and, at the base, read and add to the notice board."""
    agent = agents[drone]
    agent.aim, agent.taken_count, agent.crowd = NONE, agent.refused_count, len(in_range)
    if agent.place == BASE:
        swap_news(memory, drone, len(agents))
    for other in in_range:
        swap_news(memory, drone, other)
        _avoid(agent, agents[other].aim)


@jit(inline=True, allocates=False)
def granted(agent: Record, place: int, aim: int) -> None:
    agent.place, agent.aim, agent.refused_count = place, aim, 0
    agent.anchor = agent.anchor if aim == NONE else aim
    agent.scatters &= place == BASE


@jit(inline=True, allocates=False)
def stayed(agent: Record) -> None:
    """The drone found nothing better to do than to stay, so cells that were refused are worth another try."""
    agent.refused_count = 0


@jit(inline=True, allocates=False)
def refused(agent: Record, aim: int) -> None:
    # The list starts afresh when it is long, or a cell that is free again would be shunned for good.
    agent.taken_count = agent.refused_count % SLOTS
    _avoid(agent, aim)
    agent.refused_count = agent.taken_count
