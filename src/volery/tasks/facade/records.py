"""The records that the compiled parts share. A record travels as one pointer, however many fields it has."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from volery.sites.model import VIEW_COLUMNS, VIEW_ROWS
from volery.sites.obstacles import Obstacles

Record = Any
Records = NDArray[np.void]

SLOTS = VIEW_COLUMNS * VIEW_ROWS

BASE = -2
"""In place of a place's index: the drone's own base."""


def fields(**types: Any) -> np.dtype[np.void]:
    """A record type. A field is a NumPy type, or `(type, shape)`."""
    return np.dtype(list(types.items()), align=True)


RULES = fields(
    level_speed=float,
    vertical_speed=float,
    lag=float,
    diameter=float,
    separation=float,
    clearance=float,
    endurance=float,
    clean_time=float,
    swap_time=float,
    tank=float,
    pause=float,
    radio_range=float,
    reserve=float,
    patience=float,
    drones=int,
    lost_drones=int,
    avionics=bool,
    remembers=bool,
    planned=bool,
    spares_batteries=bool,  # See `traffic`.
)
"""The settings that hold for a whole episode, named as in `settings`."""

PLACE = fields(
    position=(float, 3),
    gate=(float, 3),
    share=float,
    wall=np.int32,
    lookout=np.int32,
    slots=(np.int32, SLOTS),
    neighbour=(np.int32, 4),
    grounded=bool,
)
"""A cell, vantage point or pad, as in `site.model`. A cell's `lookout` is a vantage point that sees it."""


class SiteMap(NamedTuple):
    """The shape of one group of buildings: all that a drone knows before it takes off."""

    places: Records
    """The cells in the order of the sweep, and then the vantage points."""
    cells: int
    bounds: NDArray[np.float64]
    """(nodes, 6): the box round the cells below each node of the tree that `memory` searches."""
    obstacles: Obstacles
    ceiling: float
    """A height at which all is open air."""
