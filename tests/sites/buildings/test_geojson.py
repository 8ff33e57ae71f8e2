import json
import logging

import numpy as np
import pyproj
import pytest
import shapely
from shapely import box

from tests.tasks.facade.sites import WASHER, feature, wall_area, walls_of, write_geojson
from volery.sites.buildings.reading import read_buildings
from volery.sites.buildings.settings import FileSettings
from volery.sites.loading import load_site
from volery.support.errors import InputError

SQUARE = box(0, 0, 10, 10)


@pytest.fixture
def read(tmp_path):
    def read(*features, crs="EPSG:32632", ids=(), **options):
        return read_buildings(
            write_geojson(tmp_path / "town.geojson", features, crs), ids, FileSettings(**options)
        )

    return read


def raw(rings, name="a", kind="Polygon"):
    return {
        "type": "Feature",
        "id": name,
        "properties": {"height": 5},
        "geometry": {"type": kind, "coordinates": rings},
    }


@pytest.mark.parametrize(
    ("tags", "metres"),
    [
        *(
            ({"height": text}, 12.5)
            for text in (12.5, "12.5", " 12,5 ", "12.5 m", "12.5M", "4;12.5", [4, 12.5])
        ),
        *(({"height": text}, 12.192) for text in ("40'", "40 ft", "40\N{RIGHT SINGLE QUOTATION MARK}")),
        ({"height": "40'6\""}, 12.3444),
        ({"HEIGHT": 7}, 7),
        ({"building:levels": "4;5"}, 15),
        ({"height": "", "building:levels": 2}, 6),
        ({"height": 0, "building:levels": 2}, 6),
        ({"height": -1.0, "building:levels": 2}, 6),
        ({"height": 7, "building:levels": 9}, 7),
        ({"tags": {"height": "7"}}, 7),
        ({"height": 10, "min_height": "4 m"}, 6),
    ],
)
def test_heights(read, tags, metres):
    assert wall_area(read(feature(SQUARE, tags))) == pytest.approx(40 * metres)


@pytest.mark.parametrize("value", ["tall", "-3", "1,200", "12 yd", True, float("nan"), 12_500, {"m": 3}])
def test_bad_heights(read, value):
    with pytest.raises(InputError, match=r"town\.geojson: feature 'way/7': height is "):
        read(feature(SQUARE, {"height": value}, "way/7"))


@pytest.mark.parametrize("digits", [400, 5000])
def test_a_number_too_long_for_a_float_is_refused(tmp_path, digits):
    path = tmp_path / "town.geojson"
    path.write_text(json.dumps(raw([[[7, 0], [1, 0], [1, 1], [0, 0]]])).replace("7", "7" * digits))
    with pytest.raises(InputError, match=r"town\.geojson: (feature 'a'|not valid JSON)"):
        read_buildings(path)


def test_a_missing_height_is_refused_unless_there_is_a_default(read):
    features = feature(SQUARE, {"height": 5}, "a"), feature(box(20, 0, 30, 10), {"building": "yes"}, "b")
    with pytest.raises(InputError, match=r"feature 'b': no height.*task\.default_height"):
        read(*features)
    geometry = read(*features, default_height=8)
    assert wall_area(geometry) == 40 * 13
    assert geometry.notes == ["no height, so taken as 8 m: 'b'"]


@pytest.mark.parametrize("turn", [lambda plan: plan, shapely.reverse])
def test_walls_face_the_air_in_either_winding(read, turn):
    plan = box(0, 0, 30, 30) - box(10, 10, 20, 20)
    walls = walls_of(read(feature(turn(plan), {"height": 5})))
    assert len(walls) == 8
    for wall in walls:
        middle = wall.origin + wall.axes[0] * wall.opaque.centroid.x
        assert plan.contains(shapely.Point(middle - wall.axes[2]))
        assert not plan.contains(shapely.Point(middle + wall.axes[2]))


def test_points_along_a_wall_do_not_split_it(read):
    assert len(walls_of(read(feature(shapely.segmentize(SQUARE, 1), {"height": 5})))) == 4


@pytest.mark.parametrize(
    ("crs", "place"),
    [
        (None, (-73.9, 40.7)),
        (None, (18, 69)),
        (None, (179.9999, -17)),
        ("EPSG:3857", (10, 60)),
        ("EPSG:2263", (-73.9, 40.7)),
    ],
)
def test_any_reference_system_gives_metres_on_the_ground(read, crs, place):
    reach = np.full(5, 20 / np.sqrt(2))
    ring = pyproj.Geod(ellps="WGS84").fwd(
        np.full(5, place[0]), np.full(5, place[1]), [45, 135, 225, 315, 45], reach
    )[:2]
    ring = pyproj.Transformer.from_crs("OGC:CRS84", crs or "OGC:CRS84", always_xy=True).transform(*ring)
    assert wall_area(read(raw([np.transpose(ring).tolist()]), crs=crs)) == pytest.approx(400, rel=1e-4)


RING = [[9, 48], [9.0001, 48], [9.0001, 48.0001], [9, 48.0001], [9, 48]]


@pytest.mark.parametrize(
    ("rings", "cause"),
    [
        ([RING[:-1]], "ring 1 is not closed"),
        ([RING, RING[:3]], "ring 2 has 3 positions"),
        ([[RING[n] for n in (0, 2, 1, 3, 0)]], "broken ring: self-intersection at"),
        ([[[9, None], *RING]], "not a number"),
        (RING, "not rings of"),
        ([[[x * 1e5, y * 1e5] for x, y in RING]], "not a longitude and latitude"),
        ([[[0, 0], [20, 0], [20, 20], [0, 0]]], "over 5 km across"),
    ],
)
def test_broken_footprints(read, rings, cause):
    with pytest.raises(InputError, match=f"'way/9'.*{cause}"):
        read(raw([RING]), raw(rings, "way/9"), crs=None)


def test_an_unknown_crs(read):
    with pytest.raises(InputError, match="unknown CRS 'EPSG:99999'"):
        read(raw([RING]), crs="EPSG:99999")


def test_sites_in_different_countries_must_be_picked(read):
    features = raw([RING], "here"), raw([[[x - 100, y] for x, y in RING]], "there")
    with pytest.raises(InputError, match="'here', 'there' are over 100 km apart"):
        read(*features, crs=None)
    assert wall_area(read(*features, crs=None, ids=["there"])) == pytest.approx(
        wall_area(read(features[0], crs=None))
    )


def test_what_is_left_out_is_said(tmp_path, caplog):
    features = [
        feature(SQUARE, {"building": "yes", "height": 5}, "house"),
        feature(box(20, 0, 30, 10), {"leisure": "park"}, "park"),
        feature(shapely.Point(0, 0), {"building": "yes"}, "node"),
    ]
    with caplog.at_level(logging.WARNING):
        load_site(write_geojson(tmp_path / "town.geojson", features), WASHER, drones=1)
    assert "having no footprint: 'node'" in caplog.text
    assert "not being buildings: 'park'" in caplog.text


def test_picking_by_id_or_name(read):
    features = (
        feature(SQUARE, {"height": 5}, 17),
        feature(box(20, 0, 30, 10), {"height": 7, "name": "Town hall"}, 18),
    )
    assert wall_area(read(*features, ids=["17"])) == 200
    assert wall_area(read(*features, ids=["Town hall"])) == 280
    with pytest.raises(InputError, match=r"no building 'town hal'\. Did you mean 'Town hall'"):
        read(*features, ids=["town hal"])


def test_a_sequence_of_features_with_a_byte_order_mark(tmp_path, read):
    features = [raw([RING]), raw([[[[x + 0.001, y] for x, y in RING]]], "b", "MultiPolygon")]
    path = tmp_path / "town.GeoJSONL"
    path.write_text("".join(f"\x1e{json.dumps(each)}\r\n\r\n" for each in features), encoding="utf-8-sig")
    assert wall_area(read_buildings(path)) == pytest.approx(2 * wall_area(read(features[0], crs=None)))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no buildings: the file is empty"),
        ('{"type": "FeatureCollection", "features": []}', "no buildings"),
        ('{"type": "FeatureCollection",\n "features": [', "line 2, column 15: not valid JSON"),
        ('{"type": "Topology"}', "neither CityJSON nor GeoJSON"),
        ("<CityModel/>", "not a building file"),
    ],
)
def test_files_with_no_buildings(tmp_path, text, cause):
    (tmp_path / "town.json").write_text(text)
    with pytest.raises(InputError, match=rf"town\.json: .*{cause}"):
        read_buildings(tmp_path / "town.json")
