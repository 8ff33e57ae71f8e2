"""The state of an episode in progress, and what it leaves behind."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from volery.tasks.facade.deciding.agent import AGENT
from volery.tasks.facade.deciding.memory import Memory, new_memory
from volery.tasks.facade.deciding.planner import Tour, new_tour
from volery.tasks.facade.flight.contact import CollisionMonitor, new_monitor
from volery.tasks.facade.flight.traffic import Traffic, new_traffic
from volery.tasks.facade.journal import ENTRY
from volery.tasks.facade.records import SLOTS, Record, Records, fields

READY, TO_LOOK, TO_CLEAN, TO_LAND, TO_SWAP, TO_RETIRE, GONE = range(7)
"""What a drone will have done when it is next due. One that is out ends its flight, and is brought home."""

BODY = fields(
    errand=int,
    took_off=float,  # Infinite while it is on the ground.
    arrives=float,
    tank=float,  # Seconds of cleaning left.
    lost=bool,
    acted=bool,
    sight=(float, SLOTS),
)

OUTCOME = fields(
    # Set before the first group is flown:
    time_limit=float,
    dirt=float,  # On the whole site, in whole dirty cells.
    lose_below=float,  # The dirt left at which drones are lost.
    lowest_battery=float,
    # Added up over the groups:
    seconds=float,
    unfinished=int,  # Dirty cells left in the group flown last.
    clock=float,  # Seconds, over the drones.
    airborne=float,
    late=int,
    static=int,
    drained=int,
    crashed=int,
    invalid=int,
    swaps=int,
    decisions=int,
    entries=int,  # In the journal of the group flown last.
)


class World(NamedTuple):
    """Room for one episode at a time on one group of buildings."""

    dirt: NDArray[np.float64]
    """Each cell's true dirt, from 0 to 1."""
    bodies: Records
    due: NDArray[np.float64]
    """When each drone must next be attended to; padded to a power of two."""
    event_queue: NDArray[np.int64]
    """A knock-out tree over `due`: node 1 holds the drone that is due first."""
    stations: NDArray[np.float64]
    """When each swap station is next free."""
    journal: Records
    agents: Records
    memory: Memory
    tour: Tour
    traffic: Traffic
    monitor: CollisionMonitor


def new_world(rules: Record, cells: int, stations: int, journal: int = 0) -> World:
    drones = int(rules["drones"])
    seats = 1 << (drones - 1).bit_length()
    return World(
        dirt=np.zeros(cells),
        bodies=np.zeros(drones, BODY),
        due=np.full(seats, np.inf),
        # Any drone below a node will do to start with, since all get a time before the first is taken.
        event_queue=np.array(
            [0] + [(node << seats.bit_length() - node.bit_length()) - seats for node in range(1, 2 * seats)]
        ),
        stations=np.zeros(min(stations, drones)),
        journal=np.zeros(journal, ENTRY),
        agents=np.zeros(drones, AGENT),
        memory=new_memory(drones, cells if rules["remembers"] else 1),
        tour=new_tour(drones, cells if rules["planned"] else 0),
        traffic=new_traffic(drones),
        monitor=new_monitor(drones),
    )
