import numpy as np
import pytest
import shapely

from volery.sites.buildings.blocks import inside
from volery.sites.buildings.faces import Faces, SurfaceKind, shrunk
from volery.sites.buildings.layers import LAYER, layers


@pytest.mark.parametrize("seed", range(12))
def test_layers_hold_every_point_of_any_faces(seed):
    random = np.random.default_rng(seed)
    sizes = random.choice([0.1, 1, 6], (20, 1, 3)) * (random.random((20, 1, 3)) > 0.2)
    triangles = random.uniform(0, 8, (20, 1, 3)) + sizes * random.normal(size=(20, 3, 3))
    points = np.einsum("npc,nck->npk", random.dirichlet([1, 1, 1], (20, 30)), triangles).reshape(-1, 3)
    blocks, lift = layers(Faces.of_triangles(triangles)), np.array([0, 0, 1e-9])
    assert (inside(blocks, points + lift) | inside(blocks, points - lift)).all()


def test_layers_leave_the_air_round_a_slope_and_in_an_elbow():
    ramp = np.array([(0, 0, 0), (10, 0, 10), (10, 2, 10), (0, 2, 0)], float)
    elbow = np.array([(20, 0, 3), (30, 0, 3), (30, 1, 3), (21, 1, 3), (21, 9, 3), (20, 9, 3)], float)
    blocks = layers(Faces.of([([ramp], SurfaceKind.FIXTURE), ([elbow], SurfaceKind.FIXTURE)]))
    points = np.array([(5, 1, 5), (25, 0.5, 3), (5, 1, 5.1 + LAYER), (5, 1, 4.9 - LAYER), (23, 3, 3)])
    assert inside(blocks, points).tolist() == [True, True, False, False, False]


def test_a_wall_with_a_sliver_between_its_triangles_survives_shrinking():
    for width in np.arange(6, 7.5, 0.01).round(2):
        corners = np.array([(0, 0), (width, 0), (width, 0.02), (width, 2.4), (0, 2.4)])
        triangles = shapely.polygons(
            corners[np.array([(0, 1, 4), (4, 1, 2), (4, 2, 3)])] - (width / 3, 2.4 / 3)
        )
        grown = shapely.union_all(shapely.buffer(triangles, 0.002, join_style="mitre"))
        assert shrunk(grown, 0.002).area == pytest.approx(width * 2.4, abs=1e-3)
