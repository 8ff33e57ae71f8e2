"""Vantage points: what each sees, and which lie next to it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from volery.sites.buildings.model import Floats, Indices, counting
from volery.sites.grid import Grid
from volery.sites.model import DOWN, LEFT, NONE, RIGHT, UP, VIEW_COLUMNS, VIEW_ROWS

CORNER_GAP = 4.0
"""Rows of two walls are linked if they end within this many cells of each other."""
_STEEPNESS = 3.0  # a step up or down counts as this many sideways, when a row looks for its sequel


@dataclass(frozen=True)
class Views:
    """Every placing of the view that holds a cell: wall by wall, column by column, upwards."""

    wall: Indices
    column: Indices
    """Of the view's left column of cells, which may be off the wall."""
    row: Indices
    """Of its lower row."""
    cells: NDArray[np.int32]
    sample: NDArray[np.int32]
    """One of its cells."""

    @classmethod
    def of(cls, grid: Grid, wall: Indices, column: Indices, row: Indices) -> "Views":
        """The views of the cells at these places of the grid."""
        columns, rows = (grid.shape + np.array([VIEW_COLUMNS - 1, VIEW_ROWS - 1])).T
        view_wall, place = counting(columns * rows)
        tall = rows[wall]
        last = (np.cumsum(columns * rows) - columns * rows)[wall] + (column + VIEW_COLUMNS - 1) * tall + row
        cells, numbers = np.full((VIEW_COLUMNS * VIEW_ROWS, len(place)), NONE, np.int32), np.arange(len(wall))
        for slot, seen in enumerate(cells):
            down, right = divmod(slot, VIEW_COLUMNS)
            seen[last - right * tall + down] = numbers
        sample = cells.max(axis=0)
        kept = np.flatnonzero(sample != NONE)
        view_column, view_row = np.divmod(place[kept], rows[view_wall[kept]])
        return cls(
            view_wall[kept],
            view_column - (VIEW_COLUMNS - 1),
            view_row - (VIEW_ROWS - 1),
            cells.T.take(kept, axis=0),
            sample[kept],
        )

    def middles(self, centres: Floats) -> Floats:
        """The middle of each view, drawn in among the `centres` of the cells that it sees; both in cells."""
        seen = centres.T.take(np.where(self.cells.T == NONE, self.sample, self.cells.T), axis=1)
        middle = np.array([self.column + VIEW_COLUMNS / 2, self.row + VIEW_ROWS / 2])
        return np.minimum(np.maximum(middle, seen.min(axis=1)), seen.max(axis=1)).T

    def neighbours(self, grid: Grid, *, round_corners: bool) -> NDArray[np.int32]:
        """The next view each way. A row or a column carries on across an opening in its wall."""
        neighbour = np.full((len(self.wall), 4), NONE, np.int32)
        by_columns, by_rows = np.arange(len(self.wall)), np.lexsort((self.row, self.wall))
        for back, on, line, order in ((DOWN, UP, self.column, by_columns), (LEFT, RIGHT, self.row, by_rows)):
            walls, lines = self.wall[order], line[order]
            joined = np.flatnonzero((walls[:-1] == walls[1:]) & (lines[:-1] == lines[1:]))
            earlier, later = order[joined], order[joined + 1]
            neighbour[earlier, on], neighbour[later, back] = later, earlier
        if round_corners:
            lefts, rights = (np.flatnonzero(neighbour[:, side] == NONE) for side in (LEFT, RIGHT))
            starts = self._row_ends(grid, lefts, self.column[lefts] + VIEW_COLUMNS - 1)
            ends = self._row_ends(grid, rights, self.column[rights] + 1)
            neighbour[rights, RIGHT] = self._sequels(rights, ends, lefts, starts)
            neighbour[lefts, LEFT] = self._sequels(lefts, starts, rights, ends)
        return neighbour

    def _row_ends(self, grid: Grid, views: Indices, column: Indices) -> Floats:
        wall = self.wall[views]
        at = np.column_stack([np.minimum(column, grid.size[wall, 0]), self.row[views] + VIEW_ROWS / 2])
        return grid.in_space(wall, at) * [1, 1, _STEEPNESS] / grid.cell

    def _sequels(self, views: Indices, points: Floats, others: Indices, other_points: Floats) -> Indices:
        """For each of `views`, the nearest of `others` that is on another wall, or `NONE`."""
        from scipy.spatial import KDTree

        _, near = KDTree(other_points).query(points, k=4, distance_upper_bound=CORNER_GAP)
        options = np.append(others, NONE)[near]
        options[self.wall[options] == self.wall[views, None]] = NONE
        return options[np.arange(len(views)), (options != NONE).argmax(axis=1)]
