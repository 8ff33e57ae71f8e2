"""Obstacles from above, as figures and films draw them."""

import numpy as np
from matplotlib.collections import PolyCollection

from volery.reporting.colours import OBSTACLE
from volery.tasks.charts import Footprints, Values

TURN = np.linspace(0, 2 * np.pi, 40)
CIRCLE = np.column_stack([np.sin(TURN), np.cos(TURN)])


def outlines_within(obstacles: Footprints, low: Values, high: Values) -> list[Values]:
    """The outlines of those that reach between two corners, each (points, 2)."""
    circles = obstacles.discs[:, None, :2] + obstacles.discs[:, None, 2:] * CIRCLE
    return [
        outline
        for outlines in (circles, obstacles.corners)
        for outline in outlines[((outlines.max(axis=1) > low) & (outlines.min(axis=1) < high)).all(axis=1)]
    ]


def filled(outlines: list[Values]) -> PolyCollection:
    # The edge keeps a thin wall in sight.
    return PolyCollection(outlines, color=OBSTACLE, linewidths=0.5, zorder=1.8)
