"""Parts, roofs and all that is not a building, as OpenStreetMap and Overture give them."""

import numpy as np
import pytest
import shapely
from shapely import LineString, Point, affinity, box

from tests.tasks.facade.sites import UTM, WASHER, distance_to, feature, wall_area, walls_of, write_geojson
from volery.sites.buildings.reading import read_buildings
from volery.sites.loading import load_site
from volery.support.errors import InputError

HOUSE, PLOT, TOWER = box(0, 0, 20, 10), box(0, 0, 40, 40), box(15, 15, 25, 25)
OFFICE = feature(box(0, 0, 40, 20), {"building": "office", "height": 30}, "office")


@pytest.fixture
def read(tmp_path):
    return lambda *features, ids=(): read_buildings(write_geojson(tmp_path / "town.geojson", features), ids)


@pytest.fixture
def load(tmp_path):
    def load(*features, drones=4, **options):
        return load_site(write_geojson(tmp_path / "town.geojson", features), WASHER, drones=drones, **options)

    return load


def part(plan, name=None, **tags):
    return feature(plan, {"building:part": "yes", **tags}, name)


def is_solid(geometry, *point):
    blocks = [(b.outline, b.top, b.bottom) for building in geometry.buildings for b in building.blocks]
    return distance_to(blocks, np.subtract(point, (*geometry.origin[:2] - UTM, 0))) == 0


@pytest.mark.parametrize("height", [{}, {"height": 60}])
def test_parts_replace_their_outline(load, height):
    outline = feature(PLOT, {"building": "yes", "name": "Hall", **height}, "o")
    site = load(outline, part(PLOT, height=10), part(TOWER, height=60), buildings=["Hall"])
    assert site.cleanable_area == pytest.approx(160 * 10 + 40 * 50)
    assert {building.id for building in site.geometry.buildings} == {"o"}


def test_overture_parts_name_their_building(read):
    whole = feature(PLOT, {"height": 60, "has_parts": True, "names": {"primary": "Hall"}}, "b")
    podium = feature(PLOT, {"building_id": "b", "num_floors": 3}, "p")
    tower = feature(TOWER, {"building_id": "b", "height": 60, "min_height": 9}, "t")
    cellar = feature(box(50, 0, 60, 10), {"is_underground": True, "height": 4}, "c")
    canopy = feature(box(70, 0, 80, 10), {"subtype": "service", "class": "roof", "height": 4}, "r")
    assert wall_area(read(whole, podium, tower, cellar, canopy)) == pytest.approx(160 * 9 + 40 * 51)
    assert wall_area(read(whole, podium, tower, ids=["t"])) == pytest.approx(40 * 51)
    assert "parts that the file lacks" in read(whole).notes[0]


@pytest.mark.parametrize(
    ("piece", "area"),
    [
        (part(box(0, 0, 5, 10), height=4), 30 * 4 + 50 * 9),
        (part(box(0, 0, 5, 10)), 30 * 9 + 50 * 9),
        (part(box(0, 0, 19.9, 10), height=4), 59.8 * 4),
        (part(box(0, 0, 19, 10), height=4), 58 * 4),
        (part(box(5, 2, 9, 6), height=12, min_height=9), 60 * 9 + 16 * 3),
        (part(HOUSE, **{"building:part": "roof"}, height=9, min_height=6), 60 * 6),
    ],
    ids=["wing", "no height", "sliver", "plinth", "penthouse", "roof"],
)
def test_what_parts_leave_of_an_outline(read, piece, area):
    geometry = read(feature(HOUSE, {"building": "yes", "height": 9}), piece)
    assert wall_area(geometry) == pytest.approx(area)
    assert is_solid(geometry, 19.5, 5, 2)


def test_a_roof_part_has_no_walls(read):
    roof = {"building:part": "roof", "building:levels": 3, "building:min_level": 3, "roof:levels": 1}
    geometry = read(part(HOUSE, **{"building:levels": 3}), feature(HOUSE, roof))
    assert wall_area(geometry) == pytest.approx(60 * 9)
    assert [is_solid(geometry, 5, 5, up) for up in (11.9, 12.1)] == [True, False]


@pytest.mark.parametrize(
    ("tags", "area", "top"),
    [
        ({"height": 21, "roof:height": 15, "roof:shape": "pyramidal"}, 360, 21),
        ({"building:levels": 2, "roof:height": 15, "roof:shape": "pyramidal"}, 360, 21),
        ({"building:levels": 2, "roof:levels": 1, "roof:shape": "hipped"}, 360, 9),
        ({"height": 9, "roof:levels": 1, "roof:shape": "flat"}, 540, 9),
        ({"height": 10, "roof_height": 4, "roof_shape": "gabled"}, 360 + 10 * 4, 10),
        (
            {"height": 10, "roof:height": 4, "roof:shape": "gabled", "roof:orientation": "across"},
            360 + 20 * 4,
            10,
        ),
        ({"height": 10, "roof:height": 4, "roof:shape": "gabled", "roof:direction": "ESE"}, 360 + 20 * 4, 10),
        ({"height": 10, "roof:height": 4, "roof:shape": "half-hipped"}, 360 + 2 * 7.5 * 2, 10),
        ({"height": 10, "roof:height": 4, "roof:shape": "skillion"}, 360 + 20 * 4 + 10 * 4, 10),
        ({"height": 4, "roof:height": 4, "roof:shape": "gabled"}, 10 * 4, 4),
        ({"building:levels": 2, "roof:angle": 45, "roof:shape": "gabled"}, 360 + 10 * 5, 11),
        ({"building:levels": 2, "roof:shape": "gabled"}, 360 + 10 * 3, 9),
        ({"height": 8, "building:levels": 2, "roof:shape": "hipped"}, 360, 8),
    ],
)
def test_walls_end_at_the_roof(read, tags, area, top):
    geometry = read(feature(affinity.rotate(HOUSE, -20), {"building": "yes", **tags}))
    assert wall_area(geometry) == pytest.approx(area)
    assert geometry.buildings[0].blocks[0].top == pytest.approx(top)


def test_a_skillion_roof_is_low_on_the_side_that_it_faces(read):
    tags = {"height": 10, "roof:height": 4, "roof:shape": "skillion", "roof:direction": 180}
    areas = {round(wall.axes[2, 1]): wall.opaque.area for wall in walls_of(read(feature(HOUSE, tags)))}
    assert (areas[-1], areas[1]) == pytest.approx((120, 200))


@pytest.mark.parametrize(
    "tags",
    [
        *({"building": kind, "height": 5} for kind in ("roof", "carport", "ruins", "construction", "no")),
        {"building": "roof"},
        {"building": "yes", "wall": "no", "height": 5},
        {"building": "yes", "layer": "-1", "building:levels": 2},
        {"natural": "wood"},
        {"natural": "wood", "height": "tall"},
        {"barrier": "hedge", "area": "yes", "height": 5},
        {"amenity": "shelter", "building:levels": 2},
        {"subtype": "power", "class": "substation"},
    ],
    ids=str,
)
def test_what_is_not_a_building_is_only_in_the_way(read, tags):
    geometry = read(OFFICE, feature(box(-10, 0, 0, 20), tags))
    assert wall_area(geometry) == pytest.approx(3600)
    assert all(wall.shared.is_empty for wall in walls_of(geometry))
    assert is_solid(geometry, -5, 10, 4)


def test_a_canopy_with_a_height_counts_for_the_origin(read):
    canopy = feature(box(-10, -3, 0, 20), {"building": "roof", "height": 5})
    assert read(OFFICE, canopy).origin == (*UTM - (10, 3), 0)
    assert read(OFFICE, canopy, ids=["office"]).origin == (*UTM, 0)


def test_what_is_underground_is_left_out(read):
    garage = feature(box(-10, 0, 0, 20), {"building": "parking", "location": "underground"})
    tunnel = feature(LineString([(-5, -50), (-5, 50)]), {"railway": "subway", "tunnel": "yes"})
    geometry = read(OFFICE, garage, tunnel)
    assert (len(geometry.buildings), len(geometry.no_landing)) == (1, 0)


def test_a_fence_round_the_plot_is_not_solid(read):
    geometry = read(OFFICE, feature(box(-20, -20, 60, 40), {"barrier": "fence", "landuse": "commercial"}))
    assert [is_solid(geometry, x, 10, 1) for x in (-20, -10)] == [True, False]


def test_a_way_written_as_a_line_and_as_an_area_counts_once(read):
    tags = {"building": "yes", "height": 5}
    both = feature(LineString(HOUSE.exterior), tags), feature(shapely.MultiPolygon([HOUSE.reverse()]), tags)
    assert wall_area(read(*both)) == pytest.approx(300)


def test_drones_keep_clear_of_a_street(load):
    road, rail = LineString([(-90, -8), (90, -8)]), LineString([(-90, 27), (90, 27)])
    wire, pond = LineString([(-4, -40), (-4, 60)]), box(44, -2, 52, 22)
    trees = [Point(x, -2.5) for x in (5, 25)]
    site = load(
        OFFICE,
        feature(road, {"highway": "primary", "width": "11", "height": 4}),
        feature(rail, {"railway": "rail"}),
        feature(pond, {"natural": "water"}),
        feature(wire, {"power": "line", "height": "15"}),
        *(feature(tree, {"natural": "tree", "height": "14", "diameter_crown": "7"}) for tree in trees),
        drones=12,
    )
    (group,) = site.groups
    pads = shapely.points(group.pads.position[:, :2])
    assert shapely.distance(pads, road.buffer(5.5) | rail.buffer(3) | pond).min() > 1
    in_the_way = [(wire.buffer(3), 15 + 3), *((tree.buffer(3.5), 14) for tree in trees)]
    for places in (group.cells, group.vantages, group.pads):
        legs = np.linspace(places.position, places.gate, 9)
        assert distance_to(in_the_way, legs).min() > WASHER.clearance - 1e-6
    assert set(site.excluded) == {"no_room"}
    assert site.cleanable_area > 120 * 10 + 60 * 18


def test_a_ring_of_roads_does_not_send_the_bases_beyond_it(load):
    ring = feature(LineString(box(-15, -15, 55, 35).exterior), {"highway": "residential"})
    pads = load(OFFICE, ring).groups[0].pads.position
    assert shapely.contains_xy(box(-10, -10, 50, 30), *pads[:, :2].T).all()


def test_a_base_on_a_road_is_refused(load):
    road = feature(LineString([(-90, -12), (90, -12)]), {"highway": "residential"}, "High Street")
    with pytest.raises(InputError, match=r"task\.bases: number 1 is within .* of 'High Street'"):
        load(OFFICE, road, drones=1, bases=[(10, -10)])
