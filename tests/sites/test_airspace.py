import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.sites.test_guarantees import random_blocks
from tests.tasks.facade.sites import WASHER, along, distance_to
from volery.sites.airspace import is_clear, route, route_seconds
from volery.sites.buildings.model import Block, Building
from volery.sites.model import MAX_WAYPOINTS
from volery.sites.obstacles import index_obstacles

AIR = WASHER.open_air


def obstacles_of(blocks):
    buildings = [
        Building("", 0, [], [Block(plan, *(bottom or [-np.inf]), top)]) for plan, top, *bottom in blocks
    ]
    return index_obstacles(buildings, WASHER)


def routed(blocks, start, end):
    obstacles, corners = obstacles_of(blocks), np.empty((MAX_WAYPOINTS, 3))
    start, end = tuple(map(float, start)), tuple(map(float, end))
    count = route(obstacles, start, end, corners)
    path = np.array([start, *corners[:count], end])
    assert distance_to(blocks, along(path[:-1], path[1:], 200)).min() >= AIR
    return corners[:count], route_seconds(obstacles, start, end, corners, count)


@settings(max_examples=8)
@given(seed=st.integers(0, 2**32))
def test_clearance_is_the_least_distance_along_the_leg(seed):
    blocks, random = random_blocks(seed, 1), np.random.default_rng(seed)
    obstacles = obstacles_of(blocks)
    starts = random.uniform((-20, -20, 0), (25, 25, 20), (60, 3))
    ends = starts + random.normal(size=(60, 3)) * random.choice([0, 1, 8], (60, 1))
    sampled = distance_to(blocks, along(starts, ends, 101)).min(axis=0)
    missed = np.linalg.norm(ends - starts, axis=1) / 200
    for a, b, least, error in zip(map(tuple, starts), map(tuple, ends), sampled, missed, strict=True):
        assert not is_clear(obstacles, a, b, least + 1e-5)
        assert least < error + 1e-5 or is_clear(obstacles, a, b, least - error)


def test_open_air_is_crossed_straight():
    corners, seconds = routed([(shapely.box(0, 0, 20, 20), 20)], (-5, -5, 2), (25, -5, 6))
    assert (len(corners), seconds) == (0, 15)


def test_a_tower_is_passed_on_its_nearer_side():
    corners, seconds = routed([(shapely.box(0, 0, 20, 20), 100)], (-5, 15, 30), (25, 15, 30))
    assert (corners[:, 1] > 20).all()
    assert (corners[:, 2] == 30).all()
    taut = 2 * 5 + 20 + np.pi * AIR
    assert taut / 2 < seconds < 1.12 * taut / 2


def test_a_round_tower_is_passed_in_few_corners():
    corners, seconds = routed([(shapely.Point(0, 0).buffer(40, 32), 200)], (-45, 0, 5), (45, 0, 40))
    assert corners[:, 2].max() <= 40
    assert seconds < 1.1 * np.pi * 45 / 2


def test_a_long_low_shed_is_flown_over():
    corners, seconds = routed([(shapely.box(-100, 0, 100, 10), 4)], (0, -5, 2), (0, 15, 2))
    assert np.abs(corners[:, 0]).max() == 0
    assert seconds <= 2 * (4 + AIR - 2) + 10 + 0.01


def test_a_route_climbs_a_podium_to_pass_its_tower():
    blocks = [(shapely.box(-150, 0, 150, 40), 5), (shapely.box(-10, 10, 10, 30), 120)]
    corners, _ = routed(blocks, (0, -5, 2), (0, 45, 2))
    assert corners[:, 2].max() == pytest.approx(5 + AIR, abs=0.1)
    assert np.abs(corners[:, 0]).max() < 16


def test_a_courtyard_is_left_over_its_roofs():
    corners, _ = routed(
        [(shapely.box(0, 0, 40, 40) - shapely.box(10, 10, 30, 30), 15)], (20, 20, 2), (50, 20, 2)
    )
    assert corners[:, 2].max() == pytest.approx(15 + AIR, abs=0.01)


def test_the_way_back_is_the_way_there():
    blocks, ends = [(shapely.box(0, 0, 30, 12), 25)], [(3, -5, 2), (9, 17, 14)]
    assert routed(blocks, *ends)[0].tolist() == routed(blocks, *ends[::-1])[0][::-1].tolist()


def test_a_route_winds_between_towers():
    towers = [(shapely.Point(x, y).buffer(20, 7), 90) for x in (20, 90, 160) for y in (20, 90, 160)]
    corners, seconds = routed(towers, (117.4, 175, 1.25), (1.9, 71, 71))
    assert corners[:, 2].max() <= 71
    assert seconds < 100


def test_the_mouth_of_a_recess_is_left_sideways():
    plan = shapely.box(0, 0, 20, 20).difference(shapely.box(7, 5, 14, 20))
    corners, seconds = routed([(plan, 100)], (10.5, 22.6, 5), (10, -5, 5))
    assert corners[:, 2].max() == 5 and seconds < 40
