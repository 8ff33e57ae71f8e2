"""Square cells laid over walls, with the exact area of a shape in each."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import NDArray

from volery.sites.buildings.model import Floats, Indices, Wall, counting, wall_bounds

_OVERLAP = 1e-6  # cells: a wall this much wider than a whole number of cells gets no further column


@dataclass(frozen=True)
class Grid:
    """A slot for each cell of each wall's bounding rectangle: wall by wall, column by column, upwards."""

    walls: Sequence[Wall]
    cell: float
    corner: Floats
    """(walls, 2): the lower left corner, in the wall's own plane."""
    size: Floats
    """(walls, 2): width and height, in cells."""
    shape: Indices
    """(walls, 2): columns and rows."""
    origin: Floats
    axes: Floats

    @classmethod
    def over(cls, walls: Sequence[Wall], cell: float) -> "Grid":
        bounds = wall_bounds(walls)
        corner, size = bounds[:, :2], (bounds[:, 2:] - bounds[:, :2]) / cell
        # Capped only so that it fits an integer: such a wall is refused by its `size`.
        shape = np.ceil(size - _OVERLAP).clip(1, 2**31).astype(np.intp)
        origin, axes = np.array([wall.origin for wall in walls]), np.array([wall.axes for wall in walls])
        return cls(walls, cell, corner, size, shape, origin, axes)

    def slots(self) -> tuple[Indices, Indices, Indices]:
        """Each slot's wall, column and row."""
        columns, rows = self.shape.T
        wall, place = counting(columns * rows)
        return wall, *np.divmod(place, rows[wall])

    def in_space(self, wall: Indices, at: Floats) -> Floats:
        """Points given in cells from their walls' lower left corners."""
        along, up = self.corner.T.take(wall, axis=1) + at.T * self.cell
        rightwards, upwards = self.axes[:, :2].transpose(1, 2, 0).take(wall, axis=2)
        return np.ascontiguousarray((self.origin.T.take(wall, axis=1) + along * rightwards + up * upwards).T)

    def cover(self, shapes: NDArray[np.object_]) -> Floats:
        """(3, slots): the part of each slot that its wall's shape covers, and that part's moments in x and y.

        By Green's theorem each piece of edge adds the strip beneath it, so the cost is that of the outlines
        plus the slots, however many windows a wall has.
        """
        columns, rows = self.shape.T
        counts = columns * rows
        slots = int(counts.sum())
        wall, edges = self._edges(shapes)
        for axis in (0, 1):
            piece, edges = _cut_at_whole_numbers(edges, axis)
            wall = wall[piece]
        last = (self.shape - 1).T.take(wall, axis=1)
        home = np.maximum(np.minimum(np.floor((edges[0] + edges[1]) / 2).astype(np.intp), last), 0)
        slot = (counts.cumsum() - counts)[wall] + home[0] * rows[wall] + home[1]
        (x0, y0), (x1, y1) = edges - home
        width = x0 - x1

        def summed(mean_along_edge: Floats | float) -> Floats:
            return np.bincount(slot, width * mean_along_edge, slots).astype(float, copy=False)

        # A column's strips sum to nothing, so one running sum serves all columns.
        beneath, beneath_x = -summed(1.0).cumsum(), -summed((x0 + x1) / 2).cumsum()
        return np.array(
            [
                beneath + summed((y0 + y1) / 2),
                beneath_x + summed((x0 * (2 * y0 + y1) + x1 * (y0 + 2 * y1)) / 6),
                beneath / 2 + summed((y0 * y0 + y0 * y1 + y1 * y1) / 6),
            ]
        )

    def _edges(self, shapes: NDArray[np.object_]) -> tuple[Indices, Floats]:
        """Every edge's wall, and (2 ends, 2 axes, edges) in cells, with the inside on its left."""
        parts, wall_of_part = shapely.get_parts(shapely.orient_polygons(shapes), return_index=True)
        rings, part_of_ring = shapely.get_rings(parts, return_index=True)
        points, ring = shapely.get_coordinates(rings, return_index=True)
        wall = wall_of_part[part_of_ring][ring]
        points = (points.T - self.corner.T.take(wall, axis=1)) / self.cell
        points = np.minimum(np.maximum(points, 0, order="C"), self.shape.T.take(wall, axis=1))
        edge = np.flatnonzero((ring[1:] == ring[:-1]) & (points[0, 1:] != points[0, :-1]))
        return wall[edge], np.array([points.take(edge, axis=1), points.take(edge + 1, axis=1)])


def _cut_at_whole_numbers(edges: Floats, axis: int) -> tuple[Indices, Floats]:
    """Each piece's edge, and the pieces."""
    a, b = edges[:, axis]
    first = np.floor(np.minimum(a, b))
    edge, place = counting(np.maximum(np.ceil(np.maximum(a, b)) - first, 1).astype(np.intp))
    start, end = edges.take(edge, axis=2)
    step, line = end - start, first[edge] + place
    level = step[axis] == 0
    enters, leaves = ((at - start[axis]) / (step[axis] + level) for at in (line, line + 1))
    parts = np.array([np.minimum(enters, leaves) * ~level, np.maximum(enters, leaves) + level]).clip(0, 1)
    return edge, start + parts[:, None] * step
