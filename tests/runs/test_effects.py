"""A setting that the user gave acts, or is refused with what would make it act."""

import shutil
from pathlib import Path

import pytest

import volery
from benchmarks.calibration import stepped
from volery.runs.controller import entered
from volery.runs.effects import check_experiments
from volery.runs.experiment import Experiment
from volery.support.tables import write_table
from volery.tasks import catalog
from volery.tasks.follow.flight_log import LEADER, OWN

FORMAT_1 = Path(__file__).parents[1] / "formats/1"

OWN_CODE = """
from functools import lru_cache
from typing import Literal

import volery
from volery.search.antithetic import AntitheticES


@lru_cache
def pull_of(task):
    return task.stiffness if task.tie == "spring" else 0.0


class Tied(volery.SwarmTask):
    tie: Literal["none", "spring"] = "none"
    stiffness: float = 1.0
    forgotten: float = 1.0
    caption: str = ""

    def swarm_size(self):
        return 1

    def start(self, me):
        me.position, me.push = [1, 0], [0, 0]

    def move(self, me):
        me.position += self.dt * (me.push - pull_of(self) * me.position)

    def sense(self, me):
        return {}

    def control(self, board, inputs):
        return {"push": board.genes("push", 2)}

    def judge(self, me):
        return {"distance": volery.cost(volery.length(me.position))}

    def explain(self, genome):
        return self.caption


class Restarting(AntitheticES):
    jumps: bool = False
    jump_size: float = 1.0
    late_jump: float = 1.0

    def ask(self, space, state, rng):
        jump = self.late_jump if state["steps"] > 50 else self.jump_size if self.jumps else 0
        return super().ask(space, state, rng) + jump
"""


def check(source, *changes):
    check_experiments([Experiment.load(source, changes)])


@pytest.mark.parametrize(
    ("controller", "changes", "message"),
    [
        (
            "follow-link",
            "wind.east=10",
            "task.wind.east: has no effect.*dynamics=rigid-body, or with --simulator mujoco",
        ),
        ("follow-link", "airframe.mass=0.5", "task.airframe.mass: has no effect.*dynamics=rigid-body"),
        (
            "follow-link",
            "wind.east=25 dynamics=rigid-body",
            "cannot hold its place: task.airframe.max_airspeed is 11",
        ),
        (
            "follow-link",
            "conditions=thesis longest_gap=3",
            "longest_gap: has no effect.*task.gap_rate above 0",
        ),
        ("follow-link", "safety_weight=3", "only in the metric 'merit'"),
        (
            "follow-link",
            "leader_speed=[1.5,2]",
            "asks 2 m/s of the leader, which task.max_speed holds to 0.6",
        ),
        ("follow-link", "max_speed=3", "keeps its own limit of 0.6.*task.controller.max_speed"),
        ("facade", "lose_after=0.2", "lose_after: has no effect.*task.lose above 0"),
    ],
)
def test_a_refusal_names_what_would_make_the_setting_act(controller, changes, message):
    with pytest.raises(volery.InputError, match=message):
        entered(f"builtin:{controller}", None, [f"task.{change}" for change in changes.split()])


def test_wind_acts_in_an_outside_simulator_and_a_default_is_no_change():
    assert (
        entered("builtin:follow-link", None, ["task.wind.east=10"], simulator="mujoco").task.wind.east == 10
    )
    assert entered("builtin:follow-link", None, ["task.wind.east=0"]).task.wind.east == 0
    with pytest.raises(volery.InputError, match="max_airspeed"):
        entered("builtin:follow-link", None, ["task.wind.east=25"], simulator="mujoco")


def test_a_setting_need_act_at_only_one_point_of_a_grid():
    options = {"trials": 1, "progress": False, "settings": ["task.duration=1", "task.start_circle=5"]}
    assert len(volery.evaluate("builtin:follow-link", grid=["task.formation=chain,circle"], **options)) == 2
    with pytest.raises(volery.InputError, match="start_circle: has no effect"):
        volery.evaluate("builtin:follow-link", grid=["task.followers=1,2"], **options)


def test_files_and_their_stages_are_checked(tmp_path):
    mine = tmp_path / "mine.toml"

    def written(text):
        mine.write_text(f'extends = "follow-link"\n{text}')
        return mine

    check(written("task.stop_time = [1, 2]\ntask.airframe.kind = 'crazyflie'"))  # Its training has stops.
    assert entered("builtin:follow-link", mine, None).task.stop_time == (1, 2)
    with pytest.raises(volery.InputError, match=r"mine\.toml: stages\.1\.training\.damping: has no effect"):
        volery.evolve(written("[[stages]]\nname = 'a'\ntraining.damping = 2"), tmp_path / "run")
    assert not (tmp_path / "run").exists()
    with pytest.raises(
        volery.InputError, match=r"search\.sigma: has no effect, since every stage sets its own"
    ):
        check(written("search.sigma = 0.3\n[[stages]]\nname = 'a'\nsearch.sigma = 0.2"))


def test_a_users_own_task_and_search_are_checked(tmp_path):
    (tmp_path / "own.py").write_text(OWN_CODE)
    (own := tmp_path / "own.toml").write_text(
        'task.name = "own.py:Tied"\nsearch.algorithm = "own.py:Restarting"'
    )
    check(own, "task.tie=spring", "task.stiffness=2", "task.caption=hello", "search.late_jump=2")
    check(
        own, "task.tie=spring", "task.stiffness=2", "task.caption=hello"
    )  # Now `pull_of` has seen its like.
    for change, message in {
        "task.stiffness=2": "acts with task.tie=spring",
        "task.forgotten=2": "no code reads it",
        "search.jump_size=2": "acts with search.jumps=true",
    }.items():
        with pytest.raises(volery.InputError, match=message):
            check(own, change)


def test_what_a_run_stored_is_never_refused_but_an_edit_of_it_is(tmp_path):
    run = shutil.copytree(FORMAT_1 / "runs/follow", tmp_path / "run")
    text = (run / "experiment.toml").read_text()
    (tmp_path / "old.toml").write_text(windy := text.replace("east = 0.0", "east = 9.0"))
    shutil.copytree(run / "inputs", tmp_path / "inputs")
    check(tmp_path / "old.toml")
    for edited, message in (
        (windy, "wind.east: has no effect"),
        (text.replace('conditions = "field"', 'conditions = "harsh"'), "Put back 'field'"),
    ):
        (run / "experiment.toml").write_text(edited)
        with pytest.raises(volery.InputError, match=message):
            check(run / "experiment.toml")


@pytest.mark.parametrize("preset", sorted(catalog.presets()))
def test_a_preset_holds_no_setting_without_effect(preset, tmp_path):
    (tmp_path / "mine.toml").write_text(volery.init(preset))
    check(tmp_path / "mine.toml")


def test_localize_refuses_what_its_filter_is_not_told(tmp_path):
    log = stepped(0.4, seconds=5)
    log |= {"range": 1 + log["t"] / 100} | {leader: log[own] for leader, own in zip(LEADER, OWN, strict=True)}
    write_table(path := tmp_path / "log.csv", list(log), [log])
    assert len(volery.localize(path, start=(1, 0, 0), settings=["task.range_noise=0.3"]).times) > 90
    with pytest.raises(volery.InputError, match=r"task\.lag: has no effect"):
        volery.localize(path, settings=["task.lag=0.3"])
    with pytest.raises(volery.InputError, match=r"task\.range_noise: has no effect.*task\.controller"):
        volery.localize(path, controller="builtin:follow-link", settings=["task.range_noise=0.3"])


def test_a_shown_program_loads_again_on_the_task_that_it_had(tmp_path):
    changes = ["task.vehicle=ardrone", "task.cell_size=1.5", "task.controller.max_nodes=99"]
    (tmp_path / "program.txt").write_text(volery.show("builtin:greedy", settings=changes))
    assert entered(tmp_path / "program.txt", None, None).task == entered("builtin:greedy", None, changes).task
    assert "# set" not in volery.show("builtin:7c4c8923")
