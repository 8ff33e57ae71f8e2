from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from shapely import box

from tests.tasks.facade.sites import ARDRONE, WASHER, public_file, write_blocks
from volery.sites import layout
from volery.sites.loading import generated_site, load_site
from volery.sites.model import DOWN, LEFT, NONE, RIGHT, UP
from volery.support.errors import InputError
from volery.tasks.facade.two_walls import two_walls

BLOCK = (box(0, 0, 20, 20), 20)
EXAMPLE = Path("builtin:example")


@pytest.fixture
def site_of(tmp_path):
    def load(*blocks, fit=WASHER, drones=2, **options):
        return load_site(write_blocks(tmp_path / "site.geojson", blocks), fit, drones=drones, **options)

    return load


def islands(vantages):
    source, side = np.nonzero(vantages.neighbour != NONE)
    links = coo_array((np.ones(len(source)), (source, vantages.neighbour[source, side])))
    return connected_components(links, connection="strong")[0]


def test_a_free_block_is_all_cleanable(site_of):
    site = site_of(BLOCK)
    assert (site.wall_area, site.cleanable_area, site.excluded) == (1600, pytest.approx(1600), {})
    shares, counts = np.unique(site.groups[0].cells.share.round(6), return_counts=True)
    assert shares == pytest.approx([1 / 9, 1 / 3, 1], abs=1e-6)
    assert counts.tolist() == [4, 4 * 26, 4 * 169]


def test_rows_link_round_corners(site_of):
    (group,) = site_of(BLOCK).groups
    neighbour, at, walls = group.vantages.neighbour, 7, []
    for _ in range(4 * 16):
        assert neighbour[neighbour[at, RIGHT], LEFT] == at
        walls.append(group.cells.wall[group.vantages.view[at].max()])
        at = neighbour[at, RIGHT]
    assert at == 7
    assert walls == [0] * 16 + [1] * 16 + [2] * 16 + [3] * 16


def test_the_papers_walls():
    (group,) = two_walls(ARDRONE, 6, 2).groups
    cells, vantages = group.cells, group.vantages
    assert cells.share.tolist() == [1] * 60
    assert cells.centre[:, 2].min() == pytest.approx(0.9)
    assert cells.centre[:, :2].max(axis=1).min() == pytest.approx(1.1)
    assert cells.position - cells.centre == pytest.approx(0.5 * cells.normal)
    assert len(vantages.view) == 2 * 8 * 6
    assert islands(vantages) == 2
    for slot in range(6):
        assert sorted(set(vantages.view[:, slot]) - {NONE}) == list(range(60))


def test_views_and_directions_are_those_of_one_who_faces_the_wall():
    (group,) = two_walls(ARDRONE, 6, 2).groups
    vantages = group.vantages
    full = np.flatnonzero(
        (vantages.view != NONE).all(axis=1) & (group.cells.normal[vantages.view[:, 0], 0] == 1)
    )[5]
    # Facing west, north is to the right.
    expected = [(-1.5, y, z) for z in (0.3, -0.3) for y in (-0.6, 0, 0.6)]
    assert group.cells.centre[vantages.view[full]] - vantages.position[full] == pytest.approx(
        np.array(expected)
    )
    steps = vantages.position[vantages.neighbour[full, [LEFT, RIGHT, UP, DOWN]]] - vantages.position[full]
    assert steps == pytest.approx(0.6 * np.array([(0, -1, 0), (0, 1, 0), (0, 0, 1), (0, 0, -1)]))


def test_a_party_wall_ends_at_the_lower_roof(site_of):
    site = site_of(BLOCK, (box(20, 4, 30, 13), 6))
    assert site.excluded == {"party_wall": pytest.approx(2 * 9 * 6)}


def test_a_building_that_is_not_picked_still_covers_walls(site_of):
    site = site_of(BLOCK, (box(20, 4, 30, 13), 6), buildings=["0"])
    assert (site.wall_area, site.excluded) == (1600, {"party_wall": pytest.approx(54)})


def test_a_building_mapped_twice_is_cleaned_once(site_of):
    assert site_of(BLOCK, BLOCK).cleanable_area == pytest.approx(1600)


@pytest.mark.parametrize(("gap", "lost"), [(1.0, 2 * 19.5 * 19.5), (1.5, 0)])
def test_an_alley_must_be_wider_than_the_drone(site_of, gap, lost):
    site = site_of(BLOCK, (box(20 + gap, 0, 40, 20), 20))
    assert site.excluded.get("no_room", 0) == pytest.approx(lost)


def test_what_is_too_high_or_too_low_is_excluded(site_of):
    site = site_of((box(0, 0, 6, 6), 90), fit=replace(WASHER, reach=60, floor=3))
    assert site.excluded["too_low"] == pytest.approx(24 * 1.5)
    assert site.excluded["beyond_reach"] == pytest.approx(24 * 30, rel=0.15)
    assert site.groups[0].cells.centre[:, 2].max() < 62


@pytest.mark.parametrize(("surfaces", "walls", "glass"), [("both", 1, 1), ("walls", 1, 0), ("glass", 0, 1)])
def test_surfaces(surfaces, walls, glass):
    site = load_site(EXAMPLE, WASHER, drones=2, surfaces=surfaces, buildings=["workshop"])
    assert (site.wall_area, site.glass_area) == pytest.approx((2 * 60 + 2 * 50 - 14 - 15, 15))
    assert (site.cleanable_area, site.cleanable_glass_area) == pytest.approx((141 * walls, 15 * glass))
    assert site.groups[0].cells.share.sum() * 2.25 == pytest.approx(141 * walls + 15 * glass)
    assert sum(site.excluded.values()) == pytest.approx(191 - 141 * walls)


def test_glass_where_there_is_none_leaves_no_group(site_of):
    site = site_of(BLOCK, surfaces="glass")
    assert (site.groups, site.excluded) == ((), {"not_selected": 1600})


def test_far_buildings_get_bases_of_their_own(site_of):
    site = site_of(BLOCK, (box(50, 0, 60, 10), 6), (box(900, 0, 910, 10), 6))
    assert [group.cells.wall.max() + 1 for group in site.groups] == [8, 4]
    assert [group.homeward().max() < 60 for group in site.groups] == [True, True]


def test_a_users_bases_serve_the_whole_site(site_of):
    site = site_of(BLOCK, (box(2000, 0, 2010, 10), 6), bases=[(-8, 0), (-8, 2), (-8, 4)])
    assert site.groups[0].pads.position.tolist() == [[-8, 0, 0], [-8, 2, 0]]
    assert site.excluded == {"beyond_reach": pytest.approx(240)}


@pytest.mark.parametrize(
    ("bases", "message"),
    [
        ([(-8, 0)], "2 drones need a base each"),
        ([(-8, 0), (10, 10)], r"\(10, 10\) is too near '0'"),
        ([(-8, 0), (-5, 5)], "needs 5.5 m"),
        ([(-8, 0), (-8, 1)], "1 and 2 are 1.00 m apart"),
        ([(-8, 0), (-8,)], r"\[east, north\]"),
        ([(-8, 0), (5e5, 54e5)], "from the site's origin"),
    ],
)
def test_bad_bases(site_of, bases, message):
    with pytest.raises(InputError, match=message):
        site_of(BLOCK, bases=bases)


def test_too_many_cells_are_refused_before_any_is_made(site_of, monkeypatch):
    monkeypatch.delattr(layout.Tiles, "of")
    with pytest.raises(InputError, match=r"about 1,066,667 cells of 1\.5 m, and the limit is 1,000,000"):
        site_of((box(0, 0, 1000, 1000), 600))


def test_clipped_cells_count_towards_the_limit(site_of, monkeypatch):
    monkeypatch.setattr(layout, "MAX_CELLS", 783)
    with pytest.raises(InputError, match="784 cells"):
        site_of(BLOCK)


def test_generated_sites_vary_and_repeat():
    sites = [generated_site(number, WASHER, drones=2) for number in range(40)]
    cells = [len(site.groups[0].cells.share) for site in sites]
    assert 120 < min(cells) < 300 < 900 < max(cells) < 1700
    assert {len(site.geometry.buildings) for site in sites} >= {1, 2, 3}
    assert any("party_wall" in site.excluded for site in sites)
    assert any(block.outline.interiors for site in sites for block in site.geometry.buildings[0].blocks)
    assert all(site.cleanable_glass_area > 0 for site in sites)
    assert np.array_equal(
        generated_site(7, WASHER, drones=2).groups[0].cells.gate, sites[7].groups[0].cells.gate
    )


@pytest.mark.parametrize(
    ("name", "gross", "least_share"),
    [
        ("delft_subset.city.jsonl", 2129.41, 0.99),
        ("3dbag_b2.city.json", 805.17, 0.98),
        ("building_with_innerring.city.json", 2802.43, 0.99),
        ("texture4.city.json", 357.50, 0.9),
        ("ny.geojson", 3522.53, 0.75),
        # The long sides, and 0.18 m of a wall's end at each corner, 3 m high but for one window.
        ("IfcOpenHouse_IFC4.ifc", 85.62 + 0.18 * (4 * 3 - 1.6), 0.99),
    ],
)
def test_public_files(name, gross, least_share):
    site = load_site(public_file(name), WASHER, drones=4)
    assert site.wall_area == pytest.approx(gross, rel=1e-4)
    assert site.excluded.get("party_wall", 0) == pytest.approx(675.36 * (name == "ny.geojson"), abs=0.1)
    assert site.cleanable_area + sum(site.excluded.values()) == pytest.approx(site.wall_area)
    assert site.cleanable_area > least_share * gross
