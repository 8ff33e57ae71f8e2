"""What holds in every episode, checked on traces at 20 Hz against plain geometry."""

import numpy as np
import pytest
import shapely
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests.sites.test_guarantees import random_blocks
from tests.tasks.facade.fleet import (
    MEMORY,
    PAPER,
    PAPER_PROGRAMS,
    PLANNER,
    all_safe_and_done,
    check_flight,
    closest_approach,
    fly,
    genome,
    scenarios,
    two_walls,
)
from tests.tasks.facade.sites import UTM, distance_to, write_blocks
from volery.engine.compute import Compute
from volery.search.base import stack
from volery.tasks.facade.journal import State
from volery.tasks.facade.task import Facade

ROAMING = """
    if has_neighbour(left) and random < 0.5 then move(left)
    else if has_neighbour(right) then move(right)
    else recharge
"""


def random_programs(task, seed, count):
    return task.space().sample(count, np.random.default_rng(seed))


@settings(max_examples=24)
@given(st.integers(0, 2**32), st.integers(1, 32), st.sampled_from([PAPER, MEMORY]))
@example(0, 32, PAPER)
@example(0, 1, MEMORY)
def test_any_program_flies_within_the_limits_and_cleans_at_the_set_rate(seed, drones, controller):
    # A short battery and quick cleaning put drains, swaps and finished cells into a short trace.
    task = two_walls(drones, 150, controller, endurance=100, clean_time=10, leave_out=0.9)
    programs, scenario = random_programs(task, seed, 30), scenarios(1, seed)
    scores = task.score(programs, scenario, ["crashed", "makespan", "swaps", "remaining"], Compute(1))
    assert not scores["crashed"].any()
    assert not (scores["makespan"] > 150).any()

    # Most random programs do little, so the trace is of the busiest.
    busiest = np.argmax(scores["swaps"] / drones - 20 * scores["remaining"])
    replay = task.replay(programs[busiest], scenario)
    trace = replay.trace()
    check_flight(task, trace)
    end = 0.8 + 1.8 * drones
    walls = [(shapely.box(-0.2, -0.2, end, 0), 3.6), (shapely.box(-0.2, -0.2, 0, end), 3.6)]
    assert (
        distance_to(walls, trace.positions[trace.positions[..., :2].min(axis=-1) < 1]).min(initial=1) >= 0.26
    )

    dirt, cleaning = trace.columns["dirt"][:, 0], trace.columns["state"] == State.CLEANING
    assert dirt[0] == pytest.approx(len(replay.dirt) / 2)
    assert dirt[-1] == pytest.approx(dirt[0] * scores["remaining"][busiest, 0], abs=1e-6)
    spells = (replay.journal["state"] == State.CLEANING).sum()
    assert (dirt[0] - dirt[-1]) * 10 == pytest.approx(cleaning.sum() * 0.05, abs=0.05 * spells + 1e-6)


@pytest.mark.parametrize("controller", [PAPER, MEMORY])
def test_no_random_program_crashes_in_a_whole_episode(controller):
    task = two_walls(8, 1500, controller)
    scores = task.score(random_programs(task, 1, 200), scenarios(), ["crashed", "remaining"], Compute(1))
    assert not scores["crashed"].any()
    assert scores["remaining"].min() < 0.8


@settings(max_examples=8)
@given(st.integers(0, 2**32), st.integers(2, 12), st.sampled_from(["facade", "greedy", "planner"]))
def test_on_random_footprints_every_cell_is_reached_and_no_building_entered(
    tmp_path_factory, seed, drones, name
):
    blocks = random_blocks(seed, 1)
    path = write_blocks(tmp_path_factory.mktemp("site") / "blocks.geojson", blocks)
    task = Facade(site=path, drones=drones, clean_time=1, controller=PLANNER if name == "planner" else MEMORY)
    assert all_safe_and_done(fly(task, f"builtin:{name}"))
    replay = task.replay(genome(task, f"builtin:{name}"), scenarios())
    assert set(replay.journal["cell"]) == set(range(-1, len(replay.dirt)))
    trace = replay.trace()
    check_flight(task, trace)
    offset = np.array([*(replay.site.geometry.origin[:2] - UTM), 0])
    assert distance_to(blocks, trace.positions[::4] + offset).min() >= task.diameter / 2


@pytest.mark.parametrize(
    "program", [ROAMING, "builtin:7c4c8923", "builtin:3cee58e6"], ids=["roaming", "sweep", "restart"]
)
def test_without_avionics_the_contact_check_agrees_with_the_trace(program):
    task = two_walls(4, 100, avionics=False, clean_time=20)
    scores = fly(task, program, 12)
    closest = np.array(
        [closest_approach(task.trace(genome(task, program), scenarios(12)[n : n + 1])) for n in range(12)]
    )
    assert scores["crashed"].any()
    assert scores["crashed"][closest < 0.52].all()
    assert not scores["crashed"][closest > 0.55].any()
    safe = fly(two_walls(4, 100, clean_time=20), program, 12)
    assert not safe["crashed"].any()
    assert (scores["penalty"] > safe["penalty"] + 2000)[scores["crashed"] == 1].all()


def test_a_score_depends_on_nothing_else_in_the_call():
    for task in two_walls(), two_walls(controller=MEMORY), Facade(drones=3, time_limit=300):
        names = PAPER_PROGRAMS if task.controller.primitives == "paper" else ("greedy", "facade")
        programs = stack([*(genome(task, f"builtin:{n}")[None] for n in names), random_programs(task, 0, 3)])
        together = task.score(programs, scenarios(3), ["penalty"], Compute(2))["penalty"]
        for row, column in np.ndindex(together.shape):
            alone = task.score(
                programs[row : row + 1], scenarios(3)[column : column + 1], ["penalty"], Compute(1)
            )
            assert alone["penalty"] == together[row, column]


def test_a_simplified_program_flies_the_same():
    for task in two_walls(2, 300), two_walls(2, 300, MEMORY):
        programs = random_programs(task, 2, 60)
        shown = stack([task.space().decode(task.explain(program))[None] for program in programs])
        before, after = (task.score(each, scenarios(), ["penalty"], Compute(1)) for each in (programs, shown))
        assert np.array_equal(before["penalty"], after["penalty"])


def test_the_battery_falls_in_the_air_and_is_full_after_a_swap():
    task = two_walls(1, 200)
    trace = task.trace(genome(task, "if battery < 0.9 then recharge else clean(cell_in(0, 1))"), scenarios())
    battery, state = trace.columns["battery"][:, 0], trace.columns["state"][:, 0]
    swapping = np.flatnonzero(state == State.SWAPPING)
    assert battery[: swapping[0]] == pytest.approx(1 - trace.times[: swapping[0]] / 1200, abs=1e-6)
    assert len(swapping) == pytest.approx(10 / 0.05, abs=1)
    assert (trace.positions[swapping, 0] == trace.positions[0, 0]).all()
    assert battery[swapping[-1] + 1] == pytest.approx(1, abs=1e-4)
