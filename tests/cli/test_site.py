import json
from xml.etree import ElementTree

import pytest
from shapely import box
from typer.testing import CliRunner

import volery
from tests.tasks.facade.sites import feature, write_geojson
from volery.cli import app


def run(*arguments):
    return CliRunner().invoke(app, ["site", *map(str, arguments)], catch_exceptions=False).stdout


def test_the_table_and_the_json_agree():
    summary = json.loads(run("builtin:example", "--json", "--set", "task.drones=3"))
    assert summary["wall_area"] + summary["glass_area"] == pytest.approx(108 * 16 - 12 + 220 - 14)
    assert summary["cleanable_area"] + sum(summary["excluded"].values()) == pytest.approx(
        summary["wall_area"]
    )
    assert [len(group) for group in summary["bases"]] == [3]
    table = run("builtin:example")
    assert f"{summary['cleanable_area']:,.1f}" in table
    assert f"cells: {summary['cells']:,}" in table
    assert "excluded: party wall" in table


def test_an_id_may_be_a_number(tmp_path):
    features = [feature(box(20 * n, 0, 20 * n + 10, 10), {"height": 5}, 72894 + n) for n in range(3)]
    path = write_geojson(tmp_path / "town.geojson", features)
    assert volery.site(path, settings="task.building=72895").buildings == {"72895": 200}
    assert volery.site(path, settings="task.building=[72894, 72896]").wall_area == 400


def test_a_name_stays_text_in_the_drawing(tmp_path):
    name = r"</svg><b>$\frac$"
    path = write_geojson(tmp_path / "town.geojson", [feature(box(0, 0, 40, 40), {"height": 5}, name)])
    run(path, "--out", tmp_path / "town.SVG", "--set", "task.surfaces=glass")
    texts = set(ElementTree.parse(tmp_path / "town.SVG").getroot().itertext())
    assert {name, "not selected", "town.geojson: 0 of 800 m\N{SUPERSCRIPT TWO} can be cleaned"} <= texts


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"out": "site.bmp"}, r"should end in \.png or \.svg or \.pdf"),
        ({"settings": "search.population=3"}, "only task settings"),
        ({"settings": "task.surface=glass"}, "surfaces"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(volery.InputError, match=message):
        volery.site("builtin:example", **options)
