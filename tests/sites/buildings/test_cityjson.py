import json
from itertools import pairwise

import numpy as np
import pytest
import shapely

from tests.tasks.facade.fleet import MEMORY, all_safe_and_done, check_flight, fly, genome, scenarios
from tests.tasks.facade.sites import WASHER, distance_to, wall_area, walls_of
from volery.sites.buildings.blocks import inside
from volery.sites.buildings.reading import read_buildings
from volery.sites.layout import lay_out
from volery.support.errors import InputError
from volery.tasks.facade.task import Facade

LABELS = [{"type": name} for name in ("GroundSurface", "RoofSurface", "WallSurface", "Window", "Door")]
LABELS += [{"type": name} for name in ("OuterCeilingSurface", "ClosureSurface", "InteriorWallSurface")]
GROUND, ROOF, WALL, WINDOW, DOOR, SOFFIT, CLOSURE, INNER_WALL = range(8)
PLAN = [(0, 0), (12, 0), (12, 8), (0, 8)]


def cuboid(height=6, plan=PLAN, bottom=0):
    """Faces as (rings of points, label), with the south wall first."""
    edges = zip(plan, [*plan[1:], plan[0]], strict=True)
    walls = [([[(*a, bottom), (*b, bottom), (*b, height), (*a, height)]], WALL) for a, b in edges]
    return [*walls, ([[(*p, bottom) for p in plan[::-1]]], GROUND), ([[(*p, height) for p in plan]], ROOF)]


def square(half, east=0):
    return [(east - half, -half), (east + half, -half), (east + half, half), (east - half, half)]


def south(left, bottom, right, top, depth=0):
    return [(left, depth, bottom), (right, depth, bottom), (right, depth, top), (left, depth, top)]


class City:
    def __init__(self, folder):
        self.path, self.vertices, self.objects, self.extras = folder / "town.city.json", [], {}, {}
        self.corner = [2_600_000, 1_200_000, 287]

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
        transform = {"scale": [0.001] * 3, "translate": self.corner}
        body = {"CityObjects": self.objects, "vertices": self.vertices}
        return {"type": "CityJSON", "version": "2.0", "transform": transform, **body, **self.extras}

    def read(self, *ids):
        self.path.write_text(json.dumps(self.document()))
        return read_buildings(self.path, ids)


@pytest.fixture
def city(tmp_path):
    return City(tmp_path)


def is_solid(geometry, *points):
    return inside(
        [block for each in geometry.buildings for block in each.blocks], np.array(points, float)
    ).tolist()


@pytest.mark.parametrize("kind", ["MultiSurface", "Solid", "CompositeSolid"])
@pytest.mark.parametrize("labelled", [True, False])
def test_walls_by_label_or_by_normal(city, kind, labelled):
    geometry = city.add(city.geometry(cuboid(), kind=kind, labelled=labelled)).read()
    assert wall_area(geometry) == pytest.approx(240)
    assert geometry.origin == (2_600_000, 1_200_000, 287)
    assert is_solid(geometry, (6, 4, 3), (6, 4, 6.1), (6, -0.1, 3)) == [True, False, False]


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
    geometry = city.add(
        city.geometry([([south(0, 0, 12, 6), *holes], WALL), *cuboid()[1:], *openings])
    ).read()
    assert wall_area(geometry) == pytest.approx(240 - 4 - 2.5)
    assert sorted(wall.glass.area for wall in walls_of(geometry)) == pytest.approx([0, 0, 0, 4])


def test_eaves_hang_and_roofs_slope(city):
    slope = [(-1, -1, 6), (13, -1, 6), (13, 9, 11), (-1, 9, 11)]
    geometry = city.add(city.geometry([*cuboid()[:5], ([slope], ROOF)])).read()
    points = np.array([(6, -0.5, 6.25), (6, -0.5, 4), (6, 7, 9.9), (6, 1, 8.2)]) + np.array([1, 1, 0])
    assert is_solid(geometry, *points) == [True, False, True, False]


def test_a_storey_that_juts_out_is_solid(city):
    upper = cuboid(9, [(0, 0), (18, 0), (18, 8), (0, 8)], bottom=4)
    soffit = ([[(12, 0, 4), (12, 8, 4), (18, 8, 4), (18, 0, 4)]], None)
    geometry = city.add(city.geometry([*cuboid(4)[:5], *upper[:4], upper[5], soffit])).read()
    assert is_solid(geometry, (15, 4, 6), (15, 4, 3), (6, 4, 3)) == [True, False, True]


def test_walls_with_no_roof_or_floor_are_solid(city):
    assert is_solid(city.add(city.geometry(cuboid()[:4])).read(), (6, 4, 5)) == [True]


def test_the_highest_level_of_detail_and_parts(city):
    annex = [(12, 0), (16, 0), (16, 8), (12, 8)]
    city.add(city.geometry(cuboid(7), lod=1), children=["main", "annex"])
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
    geometry = city.read()
    assert wall_area(geometry) == pytest.approx(240)
    assert is_solid(geometry, (5.5, 10, 3.5), (2.5, 10, 3.5), (5.5, 10, 2)) == [True, False, False]


def test_feet(city):
    city.corner = [984_250, 200_000, 30]
    city.extras["metadata"] = {"referenceSystem": "https://www.opengis.net/def/crs/EPSG/0/2263"}
    assert wall_area(city.add(city.geometry(cuboid())).read()) == pytest.approx(240 * 0.3048**2, rel=1e-4)
    footprint = city.geometry(cuboid()[4:5], lod="0")
    for attributes, metres in (({"measuredHeight": 20}, 6.096), ({"storeysAboveGround": 2}, 6)):
        geometry = city.add(footprint, attributes=attributes).read()
        assert wall_area(geometry) == pytest.approx(40 * 0.3048 * metres, rel=1e-4)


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
    assert wall_area(read_buildings(city.path)) == pytest.approx(240)
    city.path.write_text(lines[1])
    with pytest.raises(InputError, match="must begin with its CityJSON line"):
        read_buildings(city.path)


def test_what_is_left_out_is_noted(city):
    city.add(name="plan only").add(city.geometry(cuboid()[4:5]), name="hill", kind="TINRelief")
    with pytest.raises(InputError, match=r"no buildings; .*no outer surfaces: 'plan only'.*1 TINRelief"):
        city.read()
    assert len(city.add(city.geometry(cuboid())).read().notes) == 2


def laid_out(city):
    return lay_out(city.read(), WASHER, drones=2)


@pytest.mark.parametrize(
    ("own", "part", "gross", "party"),
    [
        (cuboid(30, square(5)), cuboid(10, square(5, 10)), 1600, 200),
        (cuboid(30, square(5), bottom=4), cuboid(4, square(10)), 26 * 40 + 320, 0),
        (cuboid(10, square(5)), cuboid(10, square(5)), 400, 0),
    ],
    ids=["annex", "podium", "repeat"],
)
@pytest.mark.parametrize("lods", ["12", "22", "21"])
def test_a_building_and_its_part_both_count_unless_they_are_one_shape(city, own, part, gross, party, lods):
    city.add(city.geometry(own, lods[0]), children=["wing"])
    site = laid_out(city.add(city.geometry(part, lods[1]), name="wing", kind="BuildingPart"))
    assert (site.wall_area, site.cleanable_area) == pytest.approx((gross, gross - party))


def tower(city, deck, form):
    """A deck on a shaft on a podium. Returns the three as (outline, top, bottom) from the site's origin."""
    levels = [(10, 0, 4), (3, 4, 16), (deck, 16, 19)]
    podium, shaft, top = (cuboid(high, square(half), low) for half, low, high in levels)
    if form == "parts":
        city.add()
        for name, faces in {"podium": podium, "shaft": shaft, "deck": top}.items():
            city.add(city.geometry(faces, labelled=False), name=name, kind="BuildingPart", parents=["house"])
    elif form == "solids":
        solids = [city.geometry(faces, kind="Solid")["boundaries"] for faces in (podium, shaft, top)]
        city.add({"type": "CompositeSolid", "lod": "2", "boundaries": solids})
    else:
        roof = ([podium[5][0][0], shaft[4][0][0]], ROOF)
        soffit = ([top[4][0][0], shaft[5][0][0]], SOFFIT)
        faces = [*podium[:5], roof, *shaft[:4], soffit, *top[:4], top[5]]
        if form == "inside out":
            faces = [([ring[::-1] for ring in rings], label) for rings, label in faces]
        city.add(city.geometry(faces, labelled=form == "labelled"))
    middle = max(deck, 10)
    return [
        (shapely.Point(middle, middle).buffer(half, cap_style="square"), high, low)
        for half, low, high in levels
    ]


@pytest.mark.parametrize("deck", [10, 40])
@pytest.mark.parametrize("form", ["labelled", "unlabelled", "inside out", "parts", "solids"])
def test_a_shaft_under_a_deck_is_cleanable(city, deck, form):
    volumes = tower(city, deck, form)
    site = laid_out(city)
    assert site.cleanable_area == pytest.approx(80 * 4 + 24 * 12 + 8 * deck * 3)
    points = np.random.default_rng(0).uniform(0, (2 * deck, 2 * deck, 21), (2000, 3))
    assert is_solid(site.geometry, *points) == (distance_to(volumes, points) == 0).tolist()


def test_drones_clean_under_a_deep_deck_and_touch_nothing(city):
    volumes = tower(city, 22, "labelled")
    city.read()
    task = Facade(site=city.path, controller=MEMORY, drones=6)
    assert all_safe_and_done(fly(task, "builtin:greedy", 5))
    trace = task.replay(genome(task, "builtin:greedy"), scenarios()).trace()
    check_flight(task, trace)
    positions = trace.positions[::10]
    assert distance_to(volumes, positions).min() >= task.diameter / 2
    assert ((distance_to(volumes[1:2], positions) < 1.5) & (positions[..., 2] > 8)).any()


def test_a_part_further_up_a_slope_stands_on_the_ground(city):
    city.add(city.geometry(cuboid(9)), children=["upper"])
    upper = cuboid(12, [(12, 0), (20, 0), (20, 8), (12, 8)], bottom=4)
    geometry = city.add(city.geometry(upper), name="upper", kind="BuildingPart").read()
    assert [building.ground for building in geometry.buildings] == [0, 4]
    assert is_solid(geometry, (16, 4, 2)) == [True]


def test_a_narrow_wing_whose_floor_lies_higher_is_solid(city):
    wing = cuboid(6, [(12, 0), (13.5, 0), (13.5, 8), (12, 8)], bottom=1)
    assert is_solid(city.add(city.geometry([*cuboid(), *wing])).read(), (12.7, 4, 3)) == [True]


def test_a_wall_that_runs_on_past_its_building_is_in_the_way(city):
    geometry = city.add(city.geometry([([south(0, 0, 15, 6)], WALL), *cuboid()[1:]])).read()
    assert is_solid(geometry, (14, 0.05, 3), (14, 1, 3)) == [True, False]


def test_solids_that_touch_share_a_party_wall(city):
    solids = [city.geometry(cuboid(6, square(5, east)), kind="Solid")["boundaries"] for east in (0, 10)]
    site = laid_out(city.add({"type": "CompositeSolid", "lod": "2", "boundaries": solids}))
    assert site.excluded == {"party_wall": pytest.approx(120)}


def test_rooms_voids_and_closures_are_not_cleaned(city):
    inner = cuboid(3, [(2, 2), (5, 2), (5, 5), (2, 5)], 1)
    shape = city.geometry([(cuboid()[0][0], CLOSURE), *cuboid()[1:], (inner[0][0], INNER_WALL)], kind="Solid")
    shape["boundaries"].append(city.geometry(inner)["boundaries"])
    shape["semantics"]["values"].append(None)
    city.add(shape).add(city.geometry(inner, "3"), name="room", kind="BuildingRoom", parents=["house"])
    geometry = city.read()
    assert wall_area(geometry) == pytest.approx(240 - 72)
    assert is_solid(geometry, (3, 3, 2), (6, 0.1, 3)) == [True, True]


def test_other_city_objects_are_in_the_way(city):
    def linear(kind, *points):
        corners = [city.index(point) for point in points]
        return {"type": kind, "lod": "1", "boundaries": corners if kind == "MultiPoint" else [corners]}

    city.add(city.geometry(cuboid()))
    city.add(city.geometry(cuboid(9, square(3, -20), 8)), name="bridge", kind="Bridge")
    city.add(linear("MultiLineString", (0, 20, 4), (20, 20, 14)), name="wire", kind="CityFurniture")
    size = {"height": 12, "crownDiameter": 4}
    city.add(linear("MultiPoint", (30, 0, 0)), name="oak", kind="SolitaryVegetationObject", attributes=size)
    city.add(city.geometry(cuboid(1, square(3, 50))[5:]), name="lawn", kind="PlantCover")
    geometry = city.read()
    assert (wall_area(geometry), geometry.origin) == (pytest.approx(240), tuple(city.corner))
    assert all(is_solid(geometry, (-20, 0, 8.5), (10, 20, 9), (31.9, 0, 11.9)))
    assert not any(is_solid(geometry, (-20, 0, 7), (10, 20, 8), (33, 0, 5), (30, 0, 13), (50, 0, 1)))


def test_no_base_stands_on_a_road(city):
    road = [(-30, -12), (40, -12), (40, 0), (-30, 0)]
    city.add(city.geometry(cuboid(6, [(0, 0), (12, 0), (12, 3), (0, 3)])))
    for side in (1, -1):
        plan = [(x, 1.5 + side * y) for x, y in road]
        city.add(city.geometry(cuboid(0, plan)[5:]), name="street", kind="Road")
        pads = laid_out(city).groups[0].pads
        assert not shapely.intersects_xy(shapely.Polygon(plan), pads.position[:, :2]).any()


@pytest.mark.parametrize("north_first", [False, True])
def test_either_order_of_axes(city, north_first):
    order = slice(None, None, -1 if north_first else 1)
    city.extras["metadata"] = {"referenceSystem": "https://www.opengis.net/def/crs/EPSG/0/31467"}
    city.corner = [*(3_500_000, 5_400_000)[order], 0]
    geometry = city.add(city.geometry(cuboid(6, [point[order] for point in PLAN]))).read()
    assert geometry.origin == (3_500_000, 5_400_000, 0)
    assert is_solid(geometry, (11, 7, 3), (7, 11, 3)) == [True, False]


def test_a_ground_height_that_stands_for_no_data_is_named(city):
    with pytest.raises(InputError, match=r"'house'.*-9,?712"):
        city.add(city.geometry(cuboid(bottom=-9999))).read()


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
