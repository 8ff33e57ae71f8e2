"""Each drone's map of the *open* cells, which it does not know to be clean, and how news spreads.

A map is a bit for each cell, in tiles along the sweep, under a binary tree of counts. So every question costs
the tree's depth, and not a pass over the site. A drone logs each open cell that it finds or makes clean.
Others know some beginning of that log, so two that meet pass on only the entries that are new.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from volery.engine.jit import jit, trailing_zeros
from volery.sites.model import NONE, Point
from volery.tasks.facade.deciding.state import AgentState
from volery.tasks.facade.flight.geometry import highest, lowest, point
from volery.tasks.facade.records import Rules, SiteMap

TILE = 16
"""Cells in a leaf of the tree."""


class Memory(NamedTuple):
    open_bits: NDArray[np.uint16]
    """(drones, leaves)"""
    open_counts: NDArray[np.int32]
    """(drones, nodes): node 1 is the root, and node k has the children 2k and 2k + 1."""
    logs: NDArray[np.int32]
    """(drones, cells)"""
    heard: NDArray[np.int32]
    """(drones + 1, drones): how much of each log a drone knows. The last row is the bases' notice board."""


def leaves_for(cells: int) -> int:
    return 1 << ((cells - 1) // TILE).bit_length()


def new_memory(drones: int, cells: int) -> Memory:
    leaves = leaves_for(cells)
    return Memory(
        np.zeros((drones, leaves), np.uint16),
        np.zeros((drones, 2 * leaves), np.int32),
        np.empty((drones, cells), np.int32),  # Pages that no drone writes take no memory.
        np.zeros((drones + 1, drones), np.int32),
    )


@jit(allocates=False)
def forget(memory: Memory, drone: int) -> None:
    """Make every cell open again."""
    leaves, counts = memory.open_bits.shape[1], memory.open_counts[drone]
    for leaf in range(leaves):
        cells = min(max(memory.logs.shape[1] - leaf * TILE, 0), TILE)
        memory.open_bits[drone, leaf] = (1 << cells) - 1
        counts[leaves + leaf] = cells
    for node in range(leaves - 1, 0, -1):
        counts[node] = counts[2 * node] + counts[2 * node + 1]
    for listener in range(len(memory.heard)):
        memory.heard[listener, drone] = 0


@jit(inline=True, allocates=False)
def is_open(memory: Memory, drone: int, cell: int) -> bool:
    return memory.open_bits[drone, cell // TILE] >> (cell % TILE) & 1 == 1


@jit(allocates=False)
def _read_log(memory: Memory, drone: int, author: int, until: int) -> None:
    closed = 0
    for entry in range(memory.heard[drone, author], until):
        cell: Any = np.int64(memory.logs[author, entry])
        leaf = cell // TILE
        closed += is_open(memory, drone, cell)
        memory.open_bits[drone, leaf] &= ~(1 << cell % TILE)
        if entry + 1 == until or memory.logs[author, entry + 1] // TILE != leaf:
            node = memory.open_bits.shape[1] + leaf
            while node and closed:
                memory.open_counts[drone, np.uint64(node)] -= closed
                node >>= 1
            closed = 0


@jit(allocates=False)
def found_clean(memory: Memory, drone: int, cell: int) -> None:
    if is_open(memory, drone, cell):
        written: Any = np.int64(memory.heard[drone, drone])
        memory.logs[drone, written] = cell
        _read_log(memory, drone, drone, written + 1)
        memory.heard[drone, drone] += 1


@jit(allocates=False)
def swap_news(memory: Memory, one: int, other: int) -> None:
    """Two drones tell each other what they know. `other` may be the number of drones: the notice board."""
    ours, theirs = memory.heard[one], memory.heard[other]
    for author in range(len(ours)):
        if ours[author] != theirs[author]:
            until: Any = np.int64(max(ours[author], theirs[author]))
            behind = one if ours[author] < until else other
            if behind < len(ours):
                _read_log(memory, behind, author, until)
            ours[author] = theirs[author] = until


@jit(inline=True, allocates=False)
def is_taken(agent: AgentState, cell: int) -> bool:
    """Whether the drone has been told that another is at this cell, or has just been refused it."""
    taken = False
    for index in range(agent.taken_count):
        taken |= agent.taken[index] == cell
    return taken


@jit(allocates=False)
def open_before(memory: Memory, drone: int, cell: int) -> int:
    """How many open cells come before this one in the sweep."""
    count = 0
    for earlier in range(cell - cell % TILE, cell):
        count += is_open(memory, drone, earlier)
    node = memory.open_bits.shape[1] + cell // TILE
    while node > 1:
        count += memory.open_counts[drone, node - 1] * (node & 1)
        node >>= 1
    return count


@jit(allocates=False)
def open_at(memory: Memory, agent: AgentState, rank: int, step: int) -> int:
    """The open cell of this rank in the sweep or, if it is taken, the next by `step`; or `NONE`."""
    leaves, counts = memory.open_bits.shape[1], memory.open_counts[agent.drone]
    while 0 <= rank < counts[1]:
        node, left = 1, rank
        while node < leaves:
            node *= 2
            if left >= counts[node]:
                left -= counts[node]
                node += 1
        cell = (node - leaves) * TILE - 1
        while left >= 0:
            cell += 1
            left -= is_open(memory, agent.drone, cell)
        if not is_taken(agent, cell):
            return cell
        rank += step
    return NONE


@jit(inline=True, allocates=False)
def _effort(here: Point, there: Point, steepness: float) -> float:
    """Grows with the cruise time between two points, and takes no root."""
    level = (here[0] - there[0]) ** 2 + (here[1] - there[1]) ** 2
    return max(level, ((here[2] - there[2]) * steepness) ** 2)


@jit(inline=True, allocates=False)
def _effort_to_box(here: Point, boxes: NDArray[np.float64], node: int, steepness: float) -> float:
    at = np.uint64(node)
    low, high = (boxes[at, 0], boxes[at, 1], boxes[at, 2]), (boxes[at, 3], boxes[at, 4], boxes[at, 5])
    return _effort(here, lowest(highest(here, low), high), steepness)


@jit(allocates=False)
def nearest_open(memory: Memory, site_map: SiteMap, rules: Rules, agent: AgentState, here: Point) -> int:
    """The open cell, not taken, that a straight flight would reach soonest; or `NONE`."""
    bits, counts = memory.open_bits[agent.drone], memory.open_counts[agent.drone]
    leaves, steepness = len(bits), rules.level_speed / rules.vertical_speed
    best, least = NONE, math.inf
    # From the leaf of the last cell aimed at, up through each sibling: the first finds rule out most of the rest.
    climber = leaves + max(agent.anchor, 0) // TILE
    agent.stack[0], depth = climber, 1
    while depth or climber > 1:
        if depth:
            depth -= 1
            node = agent.stack[np.uint64(depth)]
        else:
            node, climber = climber ^ 1, climber >> 1
        if not counts[np.uint64(node)] or _effort_to_box(here, site_map.bounds, node, steepness) >= least:
            continue
        if node < leaves:
            left = _effort_to_box(here, site_map.bounds, 2 * node, steepness)
            nearer = 2 * node + (_effort_to_box(here, site_map.bounds, 2 * node + 1, steepness) < left)
            agent.stack[np.uint64(depth)], agent.stack[np.uint64(depth + 1)] = nearer ^ 1, nearer
            depth += 2
            continue
        remaining = np.int64(bits[node - leaves])
        while remaining:
            cell = (node - leaves) * TILE + trailing_zeros(remaining)
            remaining &= remaining - 1
            effort = _effort(here, point(site_map.places[np.uint64(cell)].position), steepness)
            if effort < least and not is_taken(agent, cell):
                best, least = cell, effort
    return best
