"""A stage that trains on several variants of its task."""

import shutil
from collections import Counter

import numpy as np
import pytest

import volery
from tests.runs.gusts import Gusts
from volery.engine.compute import Compute
from volery.runs.effects import check_experiments
from volery.runs.experiment import Experiment
from volery.runs.simulator import BuiltinSimulator
from volery.runs.variants import Dealt
from volery.simulation.scenarios import Purpose, Scenarios

QUIET = {"report": False, "progress": False}
GUSTS = """
task.name = "tests.runs.gusts:Gusts"
search = { algorithm = "es", generations = 6, population = 8, trials = 6, objectives = ["cost"] }
champion = { candidates = 2, trials = 9, final_trials = 5 }
[[stages]]
name = "all"
variants = [{ calm = 1 }, { calm = 2 }, { calm = 3 }]
"""
FOLLOW = """
extends = "follow-link"
task.duration = 1
search = { generations = 1, population = 4, trials = 2 }
champion = { candidates = 1, trials = 2, final_trials = 2 }
[[stages]]
name = "all"
training = { range_noise = 0.3 }
variants = [{ followers = 1 }, { leader = "path.csv", range_noise = 0.2 }]
"""


@pytest.fixture
def written(tmp_path):
    def write(text):
        (folder := tmp_path / "mine").mkdir(exist_ok=True)
        (folder / "path.csv").write_text("t,x,y\n0,0,0\n5,1,0\n")
        (folder / "mine.toml").write_text(text)
        return folder / "mine.toml"

    return write


@pytest.fixture
def trials(monkeypatch):
    """How many of each purpose each variant flies."""
    counts, score = Counter(), BuiltinSimulator.score

    def counted(self, task, genomes, scenarios, metrics):
        counts.update((Purpose(int(key) >> 62), task.calm) for key in scenarios.keys)
        return score(self, task, genomes, scenarios, metrics)

    monkeypatch.setattr(BuiltinSimulator, "score", counted)
    return counts


def test_a_scenario_flies_the_variant_of_its_number_whatever_it_is_flown_with():
    variants = [Gusts(name="gusts", calm=calm) for calm in (-2, -1, 0)]
    scenarios, genomes = (
        Scenarios.draw(Purpose.EVOLUTION, 0, 90),
        np.random.default_rng(0).normal(size=(4, 16)),
    )
    dealt = Dealt(BuiltinSimulator(Compute(1)), variants)
    whole = dealt.score(variants[0], genomes, scenarios, ["cost"])["cost"]
    for turn, variant in enumerate(variants):
        # Each is numbered from 0 again, so that it meets all eight of its own kinds.
        own = Scenarios(scenarios.keys[turn::3], np.arange(30))
        np.testing.assert_array_equal(whole[:, turn::3], variant.score(genomes, own, ["cost"], None)["cost"])
    some = np.array([50, 7, 8])
    np.testing.assert_array_equal(
        dealt.score(variants[0], genomes, scenarios[some], ["cost"])["cost"], whole[:, some]
    )


def test_variants_share_the_training_and_the_selection_and_not_the_final_trials(written, trials, tmp_path):
    volery.evolve(written(GUSTS), tmp_path / "run", **QUIET)
    assert [trials[Purpose.EVOLUTION, calm] for calm in range(4)] == [0, 12, 12, 12]
    assert [trials[Purpose.SELECTION, calm] for calm in range(4)] == [0, 3, 3, 3]
    assert [trials[Purpose.EVALUATION, calm] for calm in range(4)] == [5, 0, 0, 0]


def test_every_variant_is_trained_on_though_a_generation_has_fewer_trials(written, trials, tmp_path):
    volery.evolve(written(GUSTS), tmp_path / "run", settings={"search.trials": 2}, **QUIET)
    assert [trials[Purpose.EVOLUTION, calm] for calm in range(4)] == [0, 4, 4, 4]


def test_a_run_resumes_to_the_same_champion_and_not_with_another_variant(written, tmp_path):
    settings = {"search.replay": 0.5}
    volery.evolve(written(GUSTS), tmp_path / "whole", settings=settings, **QUIET)
    volery.evolve(written(GUSTS), tmp_path / "parts", settings=settings | {"search.generations": 3}, **QUIET)
    with pytest.raises(volery.InputError, match=r"stages\.1\.variants\.2\.calm was 2"):
        volery.evolve(
            written(GUSTS.replace("calm = 2", "calm = 4")), tmp_path / "parts", resume=True, settings=settings
        )
    volery.evolve(written(GUSTS), tmp_path / "parts", resume=True, settings=settings, **QUIET)
    assert len({(tmp_path / run / "controller.json").read_text() for run in ("whole", "parts")}) == 1


def test_a_variant_is_laid_over_the_training_and_set_reaches_every_one(written):
    def variants(*settings):
        (stage,) = Experiment.load(written(FOLLOW), settings).stages
        return [(x.followers, x.range_noise, x.duration) for x in stage.variants]

    assert variants() == [(1, 0.3, 1), (2, 0.2, 1)]
    assert variants("task.followers=5", "task.range_noise=0.05") == [(5, 0.05, 1)] * 2


def test_a_variants_path_sets_its_duration_unless_its_stage_does(written):
    text = FOLLOW.replace("task.duration = 1", "")
    for training, duration in (("range_noise = 0.3", 5), ("duration = 3", 3)):
        (stage,) = Experiment.load(written(text.replace("range_noise = 0.3", training))).stages
        assert stage.variants[1].duration == duration


def test_a_variants_file_goes_with_the_run(written, tmp_path):
    experiment = written(FOLLOW)
    volery.evolve(experiment, tmp_path / "run", **QUIET)
    shutil.rmtree(experiment.parent)
    moved = (tmp_path / "run").rename(tmp_path / "moved")
    assert (
        Experiment.load(moved / "experiment.toml").stages[0].variants[1].leader
        == moved / "inputs" / "path.csv"
    )


def test_what_init_prints_loads_again(written):
    for source in (written(FOLLOW), "follow"):
        before = Experiment.load(source)
        assert Experiment.load(written(volery.init(source))).plan == before.plan


@pytest.mark.parametrize(
    ("variant", "message"),
    [
        ("folowers = 1", "Did you mean 'followers'"),
        ("controller.network.hidden = 3", "task.controller should be the same"),
        ("stop_time = [1, 2]", r"stages\.1\.variants\.1\.stop_time: has no effect"),
    ],
)
def test_a_variant_that_cannot_be_flown_or_has_no_effect_is_refused(written, tmp_path, variant, message):
    with pytest.raises(volery.InputError, match=message):
        volery.evolve(written(FOLLOW.replace("followers = 1", variant)), tmp_path / "run", **QUIET)


def test_a_setting_for_all_variants_need_not_act_in_each():
    vee = {"task.formation": "vee", "stages": [{"name": "both", "variants": [{}, {"single_link": True}]}]}
    check_experiments([Experiment.load("follow", vee)])
    with pytest.raises(volery.InputError, match="flies in a chain"):
        check_experiments([Experiment.load("follow", vee | {"task.single_link": True})])
