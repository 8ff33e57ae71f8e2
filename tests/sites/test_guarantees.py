"""What the traffic relies on, checked on random footprints against plain geometry."""

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from shapely import affinity

from tests.tasks.facade.sites import ARDRONE, UTM, WASHER, along, distance_to, public_file, write_blocks
from volery.sites.airspace import route
from volery.sites.homing import homeward_at_most
from volery.sites.hovering import play
from volery.sites.loading import generated_site, load_site
from volery.sites.model import MAX_WAYPOINTS, NONE

ROUNDING = 1e-5


def random_blocks(seed, scale):
    """Stars, courtyards and boxes that overlap, touch, jut out over each other or leave alleys."""
    random = np.random.default_rng(seed)
    blocks = []
    for number in range(random.integers(1, 5)):
        corners = random.integers(4, 10)
        angles = (np.arange(corners) + random.uniform(0, 0.8, corners)) * 2 * np.pi / corners
        star = shapely.Polygon(
            random.uniform(2, 9, (corners, 1)) * np.column_stack([np.cos(angles), np.sin(angles)])
        )
        box = shapely.box(0, 0, *random.integers(4, 14, 2))
        yard = shapely.box(-2, -2, 15, 15) - box
        plan = affinity.translate((star, box, yard)[random.integers(3)], *random.integers(-12, 12, 2))
        top = random.uniform(3, 18)
        lifted = [top * scale / 2] if number and random.random() < 0.2 else []
        blocks.append((affinity.scale(plan, scale, scale, origin=(0, 0)), top * scale, *lifted))
    return blocks


def check(site, blocks, fit, drones, slack=ROUNDING):
    assert site.cleanable_area + sum(site.excluded.values()) == pytest.approx(site.wall_area, abs=1e-3)
    shares = sum(group.cells.share.sum() for group in site.groups)
    assert shares * fit.cell**2 == pytest.approx(site.cleanable_area + site.cleanable_glass_area)
    for group in site.groups:
        cells, vantages, pads = group.cells, group.vantages, group.pads
        position, gate = (
            np.vstack([cells.position, vantages.position]),
            np.vstack([cells.gate, vantages.gate]),
        )
        assert distance_to(blocks, along(position, gate, 6)).min() >= fit.clearance - slack
        assert distance_to(blocks, position).max() <= fit.look_distance + slack
        assert position[:, 2].min() >= fit.floor - slack
        assert distance_to(blocks, gate).min() >= fit.open_air - slack
        assert gate[:, 2].min() >= pads.position[:, 2].max() + fit.separation - slack

        nozzle = np.linalg.norm(cells.position - cells.centre, axis=1)
        assert nozzle.max() <= np.linalg.norm([1.5 * fit.clean_distance, play(fit), play(fit)]) + slack
        assert ((cells.position - cells.centre) * cells.normal).sum(axis=1).min() >= fit.clearance - slack
        assert set(vantages.view.ravel()) - {NONE} == set(range(len(cells.share)))
        assert (vantages.view.max(axis=1) != NONE).all()

        assert len(pads.position) == drones
        assert distance_to(blocks, pads.position).min() >= fit.open_air + fit.separation - slack
        gaps = np.linalg.norm(pads.position[:, None] - pads.position, axis=2)
        assert gaps[~np.eye(drones, dtype=bool)].min() >= 2 * fit.separation
        columns, exits = along(pads.position, pads.gate, 3), along(position, gate, 6)
        assert (
            np.linalg.norm(columns.reshape(-1, 1, 3) - exits.reshape(-1, 3), axis=2).min()
            >= fit.separation - 0.01
        )

        # Every cell can be reached from the base, and from any other place, through open air alone.
        others = gate[np.random.default_rng(0).integers(len(gate), size=len(cells.gate))]
        legs, seconds = [], []
        corners = np.empty((MAX_WAYPOINTS, 3))
        for start, other in zip(cells.gate.tolist(), others.tolist(), strict=True):
            for end in (other, pads.gate[0].tolist()):
                count = route(group.obstacles, tuple(start), tuple(end), corners)
                assert 0 <= count <= MAX_WAYPOINTS
                path = np.array([start, *corners[:count], end])
                legs.append(np.stack([path[:-1], path[1:]], axis=1))
            seconds.append(flying_seconds(path[:-1], path[1:], fit).sum())
        starts, ends = np.unique(np.concatenate(legs), axis=0)[::3].swapaxes(0, 1)
        assert distance_to(blocks, along(starts, ends, 9)).min() >= fit.open_air - slack
        assert min(starts[:, 2].min(), ends[:, 2].min()) >= pads.gate[0, 2] - slack
        assert group.homeward() == pytest.approx(seconds + flying_seconds(cells.position, cells.gate, fit))
        assert group.homeward().max() <= fit.reach
        bound = homeward_at_most(group.obstacles, cells.position, cells.gate, pads.gate[0])
        assert (group.homeward() <= bound).all()


def flying_seconds(starts, ends, fit):
    east, north, up = (ends - starts).T
    return np.maximum(np.hypot(east, north) / fit.level_speed, np.abs(up) / fit.vertical_speed)


def check_random(folder, seed, fit, drones):
    blocks = random_blocks(seed, fit.cell / WASHER.cell)
    site = load_site(write_blocks(folder / "site.geojson", blocks), fit, drones=drones)
    shift = UTM - site.geometry.origin[:2]
    assert site.groups
    check(site, [(affinity.translate(plan, *shift), *rest) for plan, *rest in blocks], fit, drones)


@settings(max_examples=20)
@given(seed=st.integers(0, 2**32), fit=st.sampled_from([WASHER, ARDRONE]), drones=st.integers(2, 9))
def test_random_footprints(tmp_path_factory, seed, fit, drones):
    check_random(tmp_path_factory.mktemp("site"), seed, fit, drones)


def blocks_of(site):
    return [(b.outline, b.top, b.bottom) for building in site.geometry.buildings for b in building.blocks]


@pytest.mark.parametrize("number", [0, 1, 2, 2**64 - 1])
def test_generated_sites(number):
    site = generated_site(number, WASHER, drones=3)
    assert len(site.groups) == 1
    check(site, blocks_of(site), WASHER, 3)


@pytest.mark.parametrize("name", ["3dbag_b2.city.json", "IfcOpenHouse_IFC4.ifc"])
def test_public_files_with_roofs_and_eaves(name):
    site = load_site(public_file(name), WASHER, drones=2)
    check(site, blocks_of(site), WASHER, 2)
