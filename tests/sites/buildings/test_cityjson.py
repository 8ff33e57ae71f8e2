import json
from itertools import pairwise

import numpy as np
import pytest

from tests.tasks.facade.sites import wall_area, walls_of
from volery.sites.buildings.blocks import inside
from volery.sites.buildings.reading import read_estate
from volery.support.errors import InputError

LABELS = [{"type": name} for name in ("GroundSurface", "RoofSurface", "WallSurface", "Window", "Door")]
GROUND, ROOF, WALL, WINDOW, DOOR = range(5)
PLAN = [(0, 0), (12, 0), (12, 8), (0, 8)]


def cuboid(height=6, plan=PLAN, bottom=0):
    """Faces as (rings of points, label), with the south wall first."""
    edges = zip(plan, [*plan[1:], plan[0]], strict=True)
    walls = [([[(*a, bottom), (*b, bottom), (*b, height), (*a, height)]], WALL) for a, b in edges]
    return [*walls, ([[(*p, bottom) for p in plan[::-1]]], GROUND), ([[(*p, height) for p in plan]], ROOF)]


def south(left, bottom, right, top, depth=0):
    return [(left, depth, bottom), (right, depth, bottom), (right, depth, top), (left, depth, top)]


class City:
    def __init__(self, folder):
        self.path, self.vertices, self.objects, self.extras = folder / "town.city.json", [], {}, {}

    def geometry(self, faces, lod="2", kind="MultiSurface", labelled=True):
        boundaries = [[[self.index(point) for point in ring] for ring in rings] for rings, _ in faces]
        values = [label for _, label in faces]
        for _ in range({"Solid": 1, "CompositeSolid": 2}.get(kind, 0)):
            boundaries, values = [boundaries], [values]
        semantics = {"semantics": {"surfaces": LABELS, "values": values}} if labelled else {}
        return {"type": kind, "lod": lod, "boundaries": boundaries, **semantics}

    def index(self, point):
        self.vertices.append([round(1000 * value) for value in point])
        return len(self.vertices) - 1

    def add(self, *geometries, name="house", kind="Building", **members):
        self.objects[name] = {"type": kind, "geometry": list(geometries), **members}
        return self

    def document(self):
        transform = {"scale": [0.001] * 3, "translate": [2_600_000, 1_200_000, 287]}
        body = {"CityObjects": self.objects, "vertices": self.vertices}
        return {"type": "CityJSON", "version": "2.0", "transform": transform, **body, **self.extras}

    def read(self, *ids):
        self.path.write_text(json.dumps(self.document()))
        return read_estate(self.path, ids)


@pytest.fixture
def city(tmp_path):
    return City(tmp_path)


def is_solid(estate, *points):
    return inside(
        [block for each in estate.buildings for block in each.blocks], np.array(points, float)
    ).tolist()


@pytest.mark.parametrize("kind", ["MultiSurface", "Solid", "CompositeSolid"])
@pytest.mark.parametrize("labelled", [True, False])
def test_walls_by_label_or_by_normal(city, kind, labelled):
    estate = city.add(city.geometry(cuboid(), kind=kind, labelled=labelled)).read()
    assert wall_area(estate) == pytest.approx(240)
    assert estate.origin == (2_600_000, 1_200_000, 287)
    assert is_solid(estate, (6, 4, 3), (6, 4, 6.1), (6, -0.1, 3)) == [True, False, False]


def test_odd_labels_and_indices_written_as_floats(city):
    geometry = city.geometry(cuboid())
    geometry["semantics"]["surfaces"] = [{"type": name} for name in ("+Slab", "Dach", "wallsurface ")]
    geometry["boundaries"] = np.array(geometry["boundaries"], float).tolist()
    assert wall_area(city.add(geometry).read()) == pytest.approx(240)


def test_faces_wound_inwards_are_turned(city):
    faces = [([ring[::-1] for ring in rings], label) for rings, label in cuboid()]
    for wall in walls_of(city.add(city.geometry(faces)).read()):
        assert (wall.origin - (6, 4, 3)) @ wall.axes[2] > 0


def test_triangles_in_one_plane_are_one_wall_and_walls_run_round(city):
    faces = [([[ring[0], *ring[n : n + 2]]], label) for (ring,), label in cuboid() for n in (1, 2)]
    walls = walls_of(city.add(city.geometry(faces[::-1])).read())
    assert [wall.opaque.area for wall in walls] == pytest.approx([72, 48, 72, 48])
    for wall, following in pairwise(walls):
        assert following.axes[2] == pytest.approx(wall.axes[0])


def test_a_recessed_window_is_glass_and_a_door_is_nothing(city):
    holes = [south(1, 1, 3, 3)[::-1], south(6, 0.5, 7, 3)[::-1]]
    openings = [([south(1, 1, 3, 3, 0.2)], WINDOW), ([south(6, 0.5, 7, 3, 0.2)], DOOR)]
    estate = city.add(city.geometry([([south(0, 0, 12, 6), *holes], WALL), *cuboid()[1:], *openings])).read()
    assert wall_area(estate) == pytest.approx(240 - 4 - 2.5)
    assert sorted(wall.glass.area for wall in walls_of(estate)) == pytest.approx([0, 0, 0, 4])


def test_eaves_hang_and_roofs_slope(city):
    slope = [(-1, -1, 6), (13, -1, 6), (13, 9, 11), (-1, 9, 11)]
    estate = city.add(city.geometry([*cuboid()[:5], ([slope], ROOF)])).read()
    points = np.array([(6, -0.5, 6.25), (6, -0.5, 4), (6, 7, 9.9), (6, 1, 8.2)]) + np.array([1, 1, 0])
    assert is_solid(estate, *points) == [True, False, True, False]


def test_a_storey_that_juts_out_is_solid(city):
    upper = cuboid(9, [(0, 0), (18, 0), (18, 8), (0, 8)], bottom=4)
    soffit = ([[(12, 0, 4), (12, 8, 4), (18, 8, 4), (18, 0, 4)]], None)
    estate = city.add(city.geometry([*cuboid(4)[:5], *upper[:4], upper[5], soffit])).read()
    assert is_solid(estate, (15, 4, 6), (15, 4, 3), (6, 4, 3)) == [True, False, True]


def test_walls_with_no_roof_or_floor_are_solid(city):
    assert is_solid(city.add(city.geometry(cuboid()[:4])).read(), (6, 4, 5)) == [True]


def test_the_highest_level_of_detail_and_parts(city):
    annex = [(12, 0), (16, 0), (16, 8), (12, 8)]
    city.add(city.geometry(cuboid(20), lod=1), children=["main", "annex"])
    city.add(
        city.geometry(cuboid(9), "1.2"), city.geometry(cuboid(), "2.2"), name="main", kind="BuildingPart"
    )
    city.add(city.geometry(cuboid(3, annex)), name="annex", kind="BuildingPart", parents=["house"])
    assert wall_area(city.read()) == wall_area(city.read("house")) == pytest.approx(240 + 72)
    assert wall_area(city.read("annex")) == pytest.approx(72)
    assert sum((wall.shared & wall.opaque).area for wall in walls_of(city.read())) == pytest.approx(48)


def test_a_balcony_from_a_template_is_only_in_the_way(city):
    template = City(city.path)
    shape = template.geometry(cuboid(1, [(0, 0), (1, 0), (1, 1), (0, 1)]))
    city.extras["geometry-templates"] = {
        "templates": [shape],
        "vertices-templates": (np.array(template.vertices) / 1000).tolist(),
    }
    matrix = [3, 0, 0, 1, 0, 2, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1]
    instance = {
        "type": "GeometryInstance",
        "template": 0,
        "boundaries": [city.index((2, 8, 3))],
        "transformationMatrix": matrix,
    }
    city.add(city.geometry(cuboid())).add(
        instance, name="balcony", kind="BuildingInstallation", parents=["house"]
    )
    estate = city.read()
    assert wall_area(estate) == pytest.approx(240)
    assert is_solid(estate, (5.5, 10, 3.5), (2.5, 10, 3.5), (5.5, 10, 2)) == [True, False, False]


def test_feet(city):
    city.extras["metadata"] = {"referenceSystem": "https://www.opengis.net/def/crs/EPSG/0/2263"}
    assert wall_area(city.add(city.geometry(cuboid())).read()) == pytest.approx(240 * 0.3048**2, rel=1e-4)
    footprint = city.geometry(cuboid()[4:5], lod="0")
    for attributes, metres in (({"measuredHeight": 20}, 6.096), ({"storeysAboveGround": 2}, 6)):
        estate = city.add(footprint, attributes=attributes).read()
        assert wall_area(estate) == pytest.approx(40 * 0.3048 * metres, rel=1e-4)


def test_a_footprint_needs_a_height(city):
    footprint = city.geometry(cuboid()[4:5], lod="0")
    assert wall_area(city.add(footprint, attributes={"measuredHeight": 5}).read()) == pytest.approx(200)
    with pytest.raises(InputError, match="city object 'house': no height"):
        city.add(footprint).read()


def test_a_sequence(city):
    document = city.add(city.geometry(cuboid())).document()
    feature = {"type": "CityJSONFeature", "CityObjects": city.objects, "vertices": city.vertices}
    lines = [json.dumps(document | {"CityObjects": {}, "vertices": []}), json.dumps(feature)]
    city.path.write_text("\n".join(lines))
    assert wall_area(read_estate(city.path)) == pytest.approx(240)
    city.path.write_text(lines[1])
    with pytest.raises(InputError, match="must begin with its CityJSON line"):
        read_estate(city.path)


def test_what_is_left_out_is_noted(city):
    city.add(name="plan only").add(city.geometry(cuboid()), name="oak", kind="SolitaryVegetationObject")
    with pytest.raises(
        InputError, match=r"no buildings; .*no surfaces: 'plan only'.*1 SolitaryVegetationObject"
    ):
        city.read()
    assert len(city.add(city.geometry(cuboid())).read().notes) == 2


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"boundaries": [[[0, 1]]] * 6}, "broken ring"),
        ({"boundaries": [[[0, 1, 999]]] * 6}, "a vertex or label that is not there"),
        ({"boundaries": [[[0, 1, -1]]] * 6}, "a vertex or label that is not there"),
        ({"boundaries": [[[0, 1, 2]]]}, "6 values for 1 boundaries"),
        ({"boundaries": [[0, 1, 2]] * 6}, "not nested as its type requires"),
        ({"type": "Mesh"}, "unknown geometry type 'Mesh'"),
    ],
)
def test_broken_geometry(city, change, cause):
    with pytest.raises(InputError, match=f"city object 'house': .*{cause}"):
        city.add(city.geometry(cuboid()) | change).read()


def test_an_unknown_crs(city):
    city.extras["metadata"] = {"referenceSystem": "urn:ogc:def:crs:EPSG::0"}
    with pytest.raises(InputError, match="unknown CRS 'urn:ogc:def:crs:EPSG::0'"):
        city.add(city.geometry(cuboid())).read()
