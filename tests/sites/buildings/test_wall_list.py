import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.tasks.facade.sites import wall_area, walls_of
from volery.sites.buildings.blocks import inside
from volery.sites.buildings.reading import read_buildings
from volery.support.errors import InputError

WALL = "[[walls]]\nstart = [5, 5]\nend = [15, 5]\nheight = 6\n"


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "walls.toml").write_text(text)
        return read_buildings(tmp_path / "walls.toml")

    return read


def ring(corners):
    pairs = zip(corners, [*corners[1:], corners[0]], strict=True)
    return "".join(f"[[walls]]\nstart = {start}\nend = {end}\nheight = 6\n" for start, end in pairs)


def test_a_lone_wall_faces_right_and_is_thin(read):
    (building,) = read(
        WALL + "ridge = 8\nwindows = [{at = [1, 1], size = [1, 2], count = [3, 2], step = [3, 2.5]}]"
    ).buildings
    (wall,) = building.walls
    assert wall.axes[2].tolist() == [0, -1, 0]
    assert (wall.opaque.area, wall.glass.area) == pytest.approx((70 - 12, 12))
    assert inside(building.blocks, np.array([(10, y, 3) for y in (4.99, 5.05, 5.5)])).tolist() == [
        False,
        True,
        False,
    ]


@pytest.mark.parametrize("way", [1, -1])
def test_a_ring_is_solid_and_faces_out_whichever_way_it_runs(read, way):
    (building,) = read(ring([[0, 0], [4, 0], [10, 0], [10, 8], [0, 8]][::way])).buildings
    assert len(building.walls) == 4
    assert all((wall.origin - (5, 4, 3)) @ wall.axes[2] > 0 for wall in building.walls)
    assert inside(building.blocks, np.array([(5, 4, 3.0)])).all()


CLOCKWISE = [[0, 0], [0, 10], [20, 10], [20, 0]]


def faces_out(building, middle):
    return all((wall.origin - middle) @ wall.axes[2] > 0 for wall in building.walls)


@pytest.mark.parametrize("end", [[0.004, 0.007], [0.02, 0], [0.3, -0.2], [2.5, 0], [-0.1, 0], [-0.1, -0.1]])
def test_ends_that_nearly_meet_close_a_ring(read, end):
    geometry = read(ring(CLOCKWISE).replace("end = [0, 0]", f"end = {end}"))
    (building,) = geometry.buildings
    assert inside(building.blocks, np.array([(5, 4, 3.0)])).all()
    assert faces_out(building, (10, 5, 3))
    assert not geometry.notes


@settings(max_examples=25)
@given(corners=st.integers(3, 9), seed=st.integers(0, 999))
def test_a_ring_closes_with_a_gap_at_every_corner(tmp_path_factory, corners, seed):
    angles = -np.linspace(0, 2 * np.pi, corners + 1)
    points = 10 * np.column_stack([np.cos(angles), np.sin(angles)])
    ends = np.array([points[:-1], points[1:]]) + np.random.default_rng(seed).uniform(
        -0.05, 0.05, (2, corners, 2)
    )
    path = tmp_path_factory.getbasetemp() / "ring.toml"
    path.write_text(
        "".join(
            f"[[walls]]\nstart = {a}\nend = {b}\nheight = 6\n" for a, b in zip(*ends.tolist(), strict=True)
        )
    )
    assert faces_out(read_buildings(path).buildings[0], (0, 0, 3))


def test_a_wide_gap_stays_open_and_is_said(read):
    geometry = read(ring(CLOCKWISE).replace("end = [0, 0]", "end = [8, 0]"))
    assert not inside(geometry.buildings[0].blocks, np.array([(5, 4, 3.0)])).any()
    assert "close no ring" in geometry.notes[0]


def test_a_wall_over_a_gateway_closes_its_ring(read):
    (building,) = read(ring(CLOCKWISE) + "bottom = 3\n").buildings
    assert faces_out(building, (10, 5, 3))


def test_a_tower_that_starts_inside_its_podium_is_no_courtyard(read):
    tower = ring([[5, 2], [9, 2], [9, 6], [5, 6]]).replace("height = 6", "height = 20\nbottom = 4")
    assert inside(read(ring(CLOCKWISE) + tower).buildings[0].blocks, np.array([(7, 4, 15.0)])).all()


def test_three_walls_close_against_another_building(read):
    annex = ring([[20, 8], [26, 8], [26, 2], [20, 2]]).replace("height", "building = 'annex'\nheight")
    _, building = read(ring(CLOCKWISE) + annex.rpartition("[[walls]]")[0]).buildings
    assert len(building.walls) == 3
    assert faces_out(building, (23, 5, 3))


def test_letter_case_does_not_part_a_building(read):
    assert [each.id for each in read(f"{WALL}building = 'Hall'\n{WALL}building = 'hall. '").buildings] == [
        "Hall"
    ]


def test_a_ring_in_a_ring_is_a_courtyard(read):
    geometry = read(
        ring([[0, 0], [30, 0], [30, 30], [0, 30]]) + ring([[10, 10], [20, 10], [20, 20], [10, 20]])
    )
    assert wall_area(geometry) == pytest.approx(160 * 6)
    assert (
        sorted(((15, 15, 3) - wall.origin) @ wall.axes[2] for wall in walls_of(geometry))
        == [-15] * 4 + [5] * 4
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (WALL + WALL.replace("height", "hieght"), "walls.2.hieght: unknown setting. Did you mean 'height'"),
        (WALL.replace("height = 6", ""), "walls.1.height: is missing"),
        (WALL.replace("6", "nan"), "walls.1.height: .*finite"),
        (WALL.replace("15", "5"), "walls.1: start and end are the same point"),
        (WALL + "bottom = 7", "walls.1: height must be above bottom"),
        (WALL + "doors = [{at = [9, 0], size = [2, 2]}]", "walls.1: its doors reach beyond the wall"),
        (WALL + "doors = [{at = [0, 0], size = [10, 6]}]", "walls.1: its doors leave nothing"),
        (
            WALL + "windows = [{at = [1, 1], size = [1, 1], count = [2, 1]}]",
            "walls.1.windows.1: step must be",
        ),
        (WALL.replace("[[walls]]", "[[wall]]"), "Did you mean 'walls'"),
        ("walls = []", "no buildings"),
        ("[[walls]\n", "not valid TOML.*line 1"),
    ],
)
def test_mistakes(read, text, cause):
    with pytest.raises(InputError, match=rf"walls\.toml: .*{cause}"):
        read(text)
