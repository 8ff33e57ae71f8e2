"""The record of an episode, from which traces and replays are made."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from volery.engine.jit import jit
from volery.tasks.facade.flight.motion import Flight, spot
from volery.tasks.facade.records import Coordinates, Int32, Record, Records


class State(IntEnum):
    """What a drone is doing."""

    AT_BASE = 0
    HOVERING = 1
    FLYING = 2
    CLEANING = 3
    SWAPPING = 4
    """Or queueing for a station."""
    OUT = 5
    """Lost, or drained. The entries that follow this one only bring it home."""


class Entry(Record):
    """A drone's state from `start` until its next entry.

    One that is `FLYING` is on a leg that ends at `end`. One that is `CLEANING` takes `removed` (in whole dirty
    cells) off `cell` by `end`.
    """

    drone: Int32
    state: Int32
    start: float
    end: float
    cruise: float
    origin: Coordinates
    destination: Coordinates
    empty_at: float
    """When the battery would run out, in the air from `start` on."""
    cell: int
    removed: float


class Journal(NamedTuple):
    entries: Records[Entry]
    """With no room for any, no journal is kept."""
    written: NDArray[np.int64]
    """One number. Past the room in `entries`, entries are only counted."""


def new_journal(room: int) -> Journal:
    return Journal(Entry.zeros(room), np.zeros(1, np.int64))


@jit(allocates=False)
def note(journal: Journal, drone: int, state: int, flight: Flight, leg: int) -> Entry:
    """Add an entry on one leg of a flight. The caller fills in `empty_at`."""
    entry = journal.entries[min(int(journal.written[0]), len(journal.entries) - 1)]
    journal.written[0] += 1
    entry.drone, entry.state, entry.start = drone, state, flight.knots[leg].time
    entry.end, entry.cruise = flight.knots[leg + 1].time, flight.knots[leg].cruise
    entry.cell, entry.removed = -1, 0.0
    entry.origin[0], entry.origin[1], entry.origin[2] = spot(flight.knots[leg])
    entry.destination[0], entry.destination[1], entry.destination[2] = spot(flight.knots[leg + 1])
    return entry


@jit(allocates=False)
def note_flight(
    journal: Journal, drone: int, flight: Flight, states: tuple[int, int], empty_at: float
) -> None:
    """Add each leg of a flight. `states` are the drone's before it leaves and after it arrives."""
    for leg in range(flight.last + 1):
        state = states[0] if leg == 0 else states[1] if leg == flight.last else State.FLYING.value
        note(journal, drone, state, flight, leg).empty_at = empty_at
