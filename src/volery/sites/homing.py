"""How long the way home is. Routes are costly, so they are found only where they matter."""

import numpy as np
from numpy.typing import NDArray

from volery.engine.jit import jit
from volery.sites.airspace import (
    CORNER_SECONDS,
    GOOD_ENOUGH,
    HEADROOM,
    cruise_time,
    route,
    route_seconds,
)
from volery.sites.buildings.model import Floats
from volery.sites.model import MAX_WAYPOINTS, Obstacles, Point


def homeward(obstacles: Obstacles, positions: Floats, gates: Floats, home: Floats) -> Floats:
    """Seconds at full speed from each position, through its gate, to the gate `home`."""
    seconds = np.empty(len(positions))
    corners, order = np.empty((MAX_WAYPOINTS, 3)), np.lexsort(gates.T[::-1])
    _homeward(obstacles, positions, gates, order, tuple(home.tolist()), corners, seconds)
    return seconds


def homeward_at_most(obstacles: Obstacles, positions: Floats, gates: Floats, home: Floats) -> Floats:
    """A bound on `homeward`. `route` flies over the roofs unless it has something nearly as quick."""
    over = max(obstacles.skyline["top"][1] + obstacles.open_air + HEADROOM, home[2])

    def seconds(steps: Floats) -> Floats:
        east, north, up = steps.T
        return np.maximum(np.hypot(east, north) / obstacles.level_speed, abs(up) / obstacles.vertical_speed)

    climbs = (abs(over - gates[:, 2]) + over - home[2]) / obstacles.vertical_speed
    return seconds(gates - positions) + GOOD_ENOUGH * (seconds(gates - home) + climbs) + 2 * CORNER_SECONDS


def further_than(
    reach: float, obstacles: Obstacles, positions: Floats, gates: Floats, home: Floats
) -> NDArray[np.bool_]:
    """Whether `homeward` is over `reach` seconds."""
    far = homeward_at_most(obstacles, positions, gates, home) > reach
    if far.any():
        far[far] = homeward(obstacles, positions[far], gates[far], home) > reach
    return far


@jit(allocates=False)
def _homeward(
    obstacles: Obstacles,
    positions: NDArray,
    gates: NDArray,
    order: NDArray,
    home: Point,
    corners: NDArray,
    out: NDArray,
) -> None:
    """`order` brings equal gates together, as those above a column of cells in a courtyard are."""
    routed, seconds = home, 0.0
    for turn in range(len(order)):
        n = order[turn]
        gate = (gates[n, 0], gates[n, 1], gates[n, 2])
        if gate != routed:
            routed, seconds = (
                gate,
                route_seconds(obstacles, gate, home, corners, route(obstacles, gate, home, corners)),
            )
        out[n] = seconds + cruise_time(obstacles, (positions[n, 0], positions[n, 1], positions[n, 2]), gate)
