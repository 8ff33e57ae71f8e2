"""Whatever is wrong with a file, the result is a site whose areas add up, or a message."""

import json
import tomllib
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from shapely import box

from tests.damage import JUNK, write_damaged
from tests.sites.buildings.test_cityjson import City, cuboid
from tests.tasks.facade.sites import WASHER, feature, write_geojson
from volery.sites.loading import load_site
from volery.support.errors import InputError

WALLS = """walls = [
    {start = [0, 0], end = [6, 0], height = 4, ridge = 5, doors = [{at = [1, 0], size = [1, 2]}]},
    {start = [6, 0], end = [0, 6], height = 4, windows = [{at = [1, 1], size = [1, 1], count = [2, 1], step = [2, 0]}]},
    {start = [0, 6], end = [0, 0], height = 4, bottom = 0},
]"""


def sound_document(folder, name):
    if name.endswith(".toml"):
        return tomllib.loads(WALLS)
    if name.endswith(".geojson"):
        features = [feature(box(6 * n, 0, 6 * n + 6, 6), {"height": 4, "min_height": n}, n) for n in (0, 1)]
        return json.loads(write_geojson(folder / name, features).read_text())
    city = City(folder)
    city.extras["metadata"] = {"referenceSystem": "EPSG:2056"}
    city.add(city.geometry(cuboid()[4:5], lod="0"), children=["part"], attributes={"measuredHeight": 5})
    city.add(city.geometry(cuboid(3), kind="Solid"), name="part", kind="BuildingPart", parents=["house"])
    return json.loads(json.dumps(city.document()))


def check_damaged(folder, name, where, junk):
    path = Path(folder, name)
    write_damaged(path, sound_document(folder, name), where, junk)
    try:
        site = load_site(path, WASHER, drones=1)
    except InputError as error:
        assert str(error).startswith(f"{path}: ")
    else:
        assert site.cleanable_area + sum(site.excluded.values()) == pytest.approx(site.wall_area, abs=1e-3)


@settings(max_examples=150)
@given(
    name=st.sampled_from(["a.toml", "a.geojson", "a.city.json"]),
    where=st.integers(0, 999),
    junk=st.sampled_from(JUNK),
)
def test_one_damaged_value(tmp_path_factory, name, where, junk):
    check_damaged(tmp_path_factory.getbasetemp(), name, where, junk)
