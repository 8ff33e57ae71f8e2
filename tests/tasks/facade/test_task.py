"""Real buildings, the shipped programs, and the operator's settings."""

import numpy as np
import pytest
import shapely
from pydantic import ValidationError
from typer.testing import CliRunner

import volery
from tests.tasks.facade.fleet import MEMORY, PLANNER, all_safe_and_done, check_flight, fly, genome, scenarios
from tests.tasks.facade.sites import public_file, write_blocks
from volery.support.errors import InputError
from volery.tasks.facade.journal import State
from volery.tasks.facade.task import Facade

FLEETS = [("builtin:facade", MEMORY), ("builtin:planner", PLANNER)]


@pytest.fixture(scope="module")
def block(tmp_path_factory):
    return write_blocks(tmp_path_factory.mktemp("site") / "block.geojson", [(shapely.box(0, 0, 15, 12), 12)])


def replay(task, program="builtin:facade"):
    return task.replay(genome(task, program), scenarios())


def test_the_champion_is_short_safe_and_near_the_planner_on_buildings_that_it_never_met():
    task = Facade(dirt="even")
    ours, greedy = (fly(task, f"builtin:{name}", 40, seed=7) for name in ("facade", "greedy"))
    planner = fly(Facade(dirt="even", controller=PLANNER), "builtin:planner", 40, seed=7)
    assert all(map(all_safe_and_done, (ours, greedy, planner)))
    assert (planner["lower_bound"] < np.minimum(planner["makespan"], ours["makespan"])).all()
    assert ours["makespan"].mean() <= min(1.15 * planner["makespan"].mean(), 0.95 * greedy["makespan"].mean())
    assert np.count_nonzero(genome(task, "builtin:facade")) <= 60
    assert all_safe_and_done(fly(Facade(), "builtin:facade", 40, seed=7))


@pytest.mark.parametrize(
    "name",
    [
        "delft_subset.city.jsonl",
        "3dbag_b2.city.json",
        "building_with_innerring.city.json",
        "texture4.city.json",
        "ny.geojson",
        "IfcOpenHouse_IFC4.ifc",
    ],
)
def test_the_champion_cleans_every_public_file(name):
    if name.endswith(".ifc"):
        pytest.importorskip("ifcopenshell")
    for drones in 2, 16:
        assert all_safe_and_done(fly(Facade(site=public_file(name), drones=drones), "builtin:facade", 5))


@pytest.mark.parametrize(("pattern", "share"), [("even", 1), ("patchy", 0.3), ("nearly-clean", 0.05)])
def test_dirt_patterns(block, pattern, share):
    flown = replay(Facade(site=block, dirt=pattern))
    assert (flown.dirt > 0).mean() == pytest.approx(share, abs=0.01)
    assert flown.dirt.max() < 1
    cells = flown.site.groups[0].cells.centre[flown.dirt > 0]
    neighbours = (np.linalg.norm(cells - cells[:, None], axis=-1) < 1.6).sum(axis=1).mean() - 1
    assert (neighbours > 2.5) == (pattern != "nearly-clean")


@pytest.mark.parametrize(("program", "controller"), FLEETS)
def test_half_the_fleet_lost_midway_still_completes(block, program, controller):
    task = Facade(site=block, drones=6, lose=0.5, controller=controller)
    scores, whole = (
        fly(task, program, 10),
        fly(Facade(site=block, drones=6, controller=controller), program, 10),
    )
    assert all_safe_and_done(scores)
    assert scores["makespan"].mean() > 1.3 * whole["makespan"].mean()
    flown = replay(task, program)
    out = flown.journal[flown.journal["state"] == State.OUT]
    assert out["drone"].tolist() == [1, 3, 5]
    assert flown.dirt_left(out["start"]) == pytest.approx(flown.dirt.sum() / 2, rel=0.06)
    trace = flown.trace()
    check_flight(task, trace)
    assert (trace.columns["state"][trace.times >= out["start"][0], 1::2] == State.OUT).all()
    assert (trace.positions[-1, 1::2] == trace.positions[0, 1::2]).all()


def test_one_swap_station_serves_one_drone_at_a_time(block):
    def swaps_end(stations):
        journal = replay(Facade(site=block, drones=4, endurance=300, swap_stations=stations)).journal
        return np.sort(journal["start"][(journal["state"] == State.AT_BASE) & (journal["end"] == np.inf)])

    assert np.diff(swaps_end(1)).min() == pytest.approx(120)
    assert np.diff(swaps_end(None)).min() < 60


@pytest.mark.parametrize(("program", "controller"), FLEETS)
def test_no_sortie_cleans_for_longer_than_the_tank_lasts(block, program, controller):
    task = Facade(site=block, drones=2, tank=200, controller=controller)
    assert all_safe_and_done(fly(task, program))
    own = replay(task, program).journal
    own = own[own["drone"] == 0]
    per_sortie = np.bincount(np.cumsum(own["state"] == State.SWAPPING), own["removed"] * task.cell_time)
    assert per_sortie.max() == pytest.approx(200)
    assert (per_sortie > 199.9).sum() >= 8


def test_drones_start_from_the_given_bases(block):
    bases = ((30.0, 30.0), (-20.0, 5.0))
    flown = replay(Facade(site=block, bases=bases))
    assert flown.sample(np.zeros(1)).positions[0, :, :2] == pytest.approx(np.array(bases))


def test_buildings_far_apart_are_worked_in_turn(tmp_path):
    houses = [(shapely.box(east, 0, east + 9, 9), 6) for east in (0, 3000)]
    both = Facade(site=write_blocks(tmp_path / "two.geojson", houses))
    one = Facade(site=write_blocks(tmp_path / "one.geojson", houses[:1]))
    times = [fly(task, "builtin:facade", 30)["makespan"].mean() for task in (both, one)]
    assert times[0] == pytest.approx(2 * times[1], rel=0.05)
    flown = replay(both)
    assert flown.seconds == fly(both, "builtin:facade")["makespan"]
    assert set(flown.journal["cell"]) == set(range(-1, len(flown.dirt)))
    cut_short = fly(Facade(site=both.site, time_limit=times[1] / 2), "builtin:facade")
    assert not cut_short["completed"]
    assert 0.7 < cut_short["remaining"] < 0.85


def test_news_travels_only_by_radio_and_the_bases(block):
    def makespan(radio_range):
        return fly(Facade(site=block, drones=8, radio_range=radio_range), "builtin:greedy", 10)[
            "makespan"
        ].mean()

    assert makespan(0) > 1.1 * makespan(10)


def test_harm_costs_more_than_dirt_and_dirt_more_than_time(block):
    task = Facade(site=block, drones=2)
    quick, slow, idle, drained = (
        fly(task, program)["cost"]
        for program in (
            "builtin:facade",
            "if spare(nearest_open) < 0.7 then swap else wash(nearest_open)",
            "swap",
            "wash(nearest_open)",
        )
    )
    assert quick < slow < idle < drained


def test_a_grid_names_the_smallest_fleet_that_meets_a_deadline(block):
    from volery.cli import app

    settings = {"task.site": str(block), "task.deadline": 900}
    grid = {"task.drones": [16, 2, 8, 4]}
    results = volery.evaluate("builtin:facade", settings=settings, grid=grid, trials=20, progress=False)
    assert [result.metrics["makespan"].p95 < 900 for result in results] == [True, False, True, False]
    assert results.smallest("on_time")["builtin:facade"].settings == {"task.drones": 8}
    options = [f"--set={key}={value}" for key, value in settings.items()]
    said = CliRunner().invoke(
        app, ["evaluate", "builtin:facade", *options, "--grid=task.drones=2,4", "--trials=5"]
    )
    assert "The smallest task.drones with on_time in at least 95% of trials" in said.stdout
    assert said.stdout.split()[-2:] == ["builtin:facade", "none"]


def test_a_site_with_nothing_to_clean_is_refused(block):
    with pytest.raises(InputError, match=r"block\.geojson: nothing can be cleaned"):
        fly(Facade(site=block, surfaces="glass"), "builtin:facade")
    with pytest.raises(InputError, match="two walls: nothing can be cleaned"):
        fly(Facade(scene="two-walls", surfaces="glass"), "builtin:facade")


@pytest.mark.parametrize(("program", "controller"), FLEETS)
def test_the_way_home_allows_for_a_base_above_the_roofs(block, program, controller):
    task = Facade(site=block, bases=((-20, -20, 150), (35, 35, 150)), controller=controller)
    assert all_safe_and_done(fly(task, program, 10))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"clean_distance": 0.5}, "half the diameter"),
        ({"clean_time": 1000}, "80% of endurance"),
        ({"building": "a"}, "needs a building file"),
        ({"default_height": 9}, "needs a building file"),
        ({"site": "a.toml", "bases": [(n, 0) for n in range(1025)]}, "1024"),
        ({"lose": 1}, "less than 1"),
        ({"drones": 1025}, "1024"),
    ],
)
def test_settings_that_cannot_work_are_refused(settings, cause):
    with pytest.raises(ValidationError, match=cause):
        Facade(**settings)
