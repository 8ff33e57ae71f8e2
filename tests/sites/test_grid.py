import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from volery.sites.buildings.model import Wall
from volery.sites.grid import Grid


@given(seed=st.integers(0, 2**32), cell=st.sampled_from([0.6, 1.0, 1.5]), whole=st.booleans())
def test_clipped_areas_and_centres_are_those_of_an_overlay(seed, cell, whole):
    random = np.random.default_rng(seed)

    def blob(size):
        points = random.uniform(-size, size, (7, 2))
        return shapely.multipoints(np.round(points) if whole else points).convex_hull

    shapes = np.array([(blob(5) - blob(2)) | shapely.box(6, 0, 7, 1) for _ in range(3)])
    grid = Grid.over([Wall(np.zeros(3), np.eye(3), shape) for shape in shapes], cell)
    wall, column, row = grid.slots()
    corners = grid.corner[wall] + cell * np.column_stack([column, row])
    clipped = shapely.intersection(shapes[wall], shapely.box(*corners.T, *(corners + cell).T))
    share, *moments = grid.cover(shapes)

    assert share * cell**2 == pytest.approx(shapely.area(clipped), abs=1e-9)
    some = share > 1e-3
    centres = corners[some] + cell * np.transpose(moments)[some] / share[some, None]
    assert centres == pytest.approx(shapely.get_coordinates(shapely.centroid(clipped[some])), abs=1e-6)
