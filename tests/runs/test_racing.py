"""`search.race` and `search.replay`: trials go where the failures are."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import volery
from tests.runs.gusts import failure_rate, gusts
from volery.runs import evolution
from volery.runs.checkpoint import Checkpoint
from volery.runs.hard_scenarios import HardScenarios
from volery.runs.racing import mean_fitness, raced
from volery.runs.simulator import BuiltinSimulator
from volery.search.antithetic import AntitheticES
from volery.simulation.scenarios import Purpose, Scenarios
from volery.simulation.task import Metric

COST = {"cost": Metric("", "lower")}
BOTH = {"search.race": 0.5, "search.replay": 0.34}
STAGES = """
stages = [
    { name = "a" },
    { name = "b", search = { sigma = 0.2 } },
    { name = "c", training = { calm = 0.1 } },
    { name = "d", training = { calm = 0.1 }, search = { objectives = "cost" } },
]
"""


def race(tables, share, objectives=COST):
    """Each genome is a row of the tables, and each scenario a column."""

    def fly(genomes, scenarios):
        return {
            name: np.array(x, float)[np.ix_(genomes[:, 0], scenarios.numbers)] for name, x in tables.items()
        }

    genomes, trials = np.shape(tables["cost"])
    return raced(
        fly, np.arange(genomes)[:, None], Scenarios.draw(Purpose.EVOLUTION, 0, trials), objectives, share
    )


def test_the_stopped_get_the_finishers_mean_and_so_outrank_one_that_crashes_later():
    costs = [[1, 0, 20], [4, 9, 9], [2, 2, 0], [3, 9, 9]]
    values, flown = race({"cost": costs, "size": costs}, 0.5)
    assert flown.sum(axis=1).tolist() == [3, 1, 3, 1]
    assert values["cost"].tolist() == [[1, 0, 20], [4, 1, 10], [2, 2, 0], [3, 1, 10]]
    assert values["size"].tolist() == [[1, 0, 20], [4, 4, 4], [2, 2, 0], [3, 3, 3]]
    assert np.argsort(-mean_fitness(values, COST)[:, 0]).tolist() == [2, 3, 1, 0]


@pytest.mark.parametrize(
    ("first", "share", "finishers"),
    [
        (range(96), 0.5, 48),
        (range(96), 0.6, 48),
        (range(96), 0.99, 16),
        (range(100), 0.05, 96),
        (range(10), 0.7, 3),
        ([0] * 90 + [1] * 6, 0.5, 90),
        ([0, 1, np.nan, np.nan], 0.1, 2),
        ([np.nan] * 4, 0.5, 0),
    ],
)
def test_finishers_fill_their_lanes_and_ties_go_on(first, share, finishers):
    _, flown = race({"cost": [[x, 0] for x in first]}, share)
    assert flown[:, 1].tolist() == [row < finishers for row in range(len(first))]


def test_with_two_objectives_the_front_goes_on():
    tables = {"cost": [[0, 0], [1, 0], [9, 0], [9, 0]], "gain": [[1, 0], [0, 0], [9, 0], [8, 0]]}
    _, flown = race(tables, 0.5, COST | {"gain": Metric("", "higher")})
    assert flown[:, 1].tolist() == [True, False, True, False]


@given(st.integers(0, 999), st.integers(1, 70), st.integers(2, 9), st.floats(0.01, 0.99))
def test_a_race_is_won_by_a_finisher_and_nan_ranks_last(seed, genomes, trials, share):
    rng = np.random.default_rng(seed)
    costs = rng.integers(0, 9, (genomes, trials)).astype(float)
    costs[rng.integers(genomes), rng.integers(trials)] = np.nan
    values, flown = race({"cost": costs}, share)
    merit, stopped = mean_fitness(values, COST)[:, 0], ~flown[:, -1]
    broken = (np.isnan(costs) & flown).any(axis=1)
    assert np.array_equal(values["cost"][flown], costs[flown], equal_nan=True)
    assert (stopped & ~broken).sum() <= share * genomes + 1e-6
    assert np.all(merit[broken] == -np.inf)
    if (~stopped).any() and not (broken & ~stopped).any():
        assert not stopped[merit.argmax()] and np.isfinite(merit[~broken]).all()


def test_the_store_keeps_what_some_pass_and_others_fail():
    search = AntitheticES(algorithm="es", trials=6, replay=0.34)
    scenarios = Scenarios.draw(Purpose.EVOLUTION, 0, 6, first=10)
    # Passed by all, by none, by all but one, by half, broken in one, and failed only in an estimate.
    merit = np.array([[0.1, -1, 0, 0, 0, 0]] * 2 + [[0.1, -1, 0, -1, 0, 0], [0.1, -1, -1, -1, -np.inf, -9]])
    flown = merit != -9
    store = HardScenarios().after(search, scenarios, merit, flown)
    assert (
        store.numbers.tolist() == [13, 12, 14] and store.keys.tolist() == scenarios.keys[[3, 2, 4]].tolist()
    )
    assert store.deviations == pytest.approx([1 / 2, 3**0.5 / 4, 3**0.5 / 4])
    mastered = store.after(search, scenarios[3:4], np.zeros((4, 1)), flown[:, :1])
    assert mastered.numbers.tolist() == [12, 14]
    assert not len(HardScenarios().after(search, scenarios, np.full((4, 6), -np.inf), flown).keys)


def evolve(folder, settings, stages="", **options):
    (file := folder.with_suffix(".toml")).write_text(
        f"{stages}\ntask.name = '{Path(__file__).with_name('gusts.py')}:Gusts'\n"
        "search = { algorithm = 'es', population = 64, trials = 9, generations = 40 }\n"
        "champion = { candidates = 1, trials = 5, final_trials = 5 }"
    )
    return volery.evolve(file, folder, settings=settings, report=False, progress=False, **options).folder


def outcome(run):
    with (run / "history.csv").open() as file:
        return (run / "controller.json").read_bytes(), [row | {"seconds": 0} for row in csv.DictReader(file)]


@pytest.fixture
def calls(monkeypatch):
    """The number of genomes, and the scenarios, of each call of the simulator."""
    made, score = [], BuiltinSimulator.score

    def noted(self, task, genomes, scenarios, metrics):
        made.append((len(genomes), scenarios))
        return score(self, task, genomes, scenarios, metrics)

    monkeypatch.setattr(BuiltinSimulator, "score", noted)
    return made


def test_episodes_are_those_flown_and_the_champion_meets_only_unseen_scenarios(tmp_path, calls):
    run = evolve(tmp_path / "run", BOTH)
    *training, (_, selection), (_, evaluation) = calls
    episodes = sum(genomes * len(scenarios) for genomes, scenarios in training)
    assert int(outcome(run)[1][-1]["episodes"]) == episodes < 40 * 64 * 9
    assert {int(key) >> 62 for _, scenarios in training for key in scenarios.keys} == {0}
    assert set(selection.keys >> 62) == {1} and set(evaluation.keys >> 62) == {2}


def test_a_scenario_is_flown_again_as_it_was_and_never_if_it_is_hopeless(tmp_path, calls):
    run = evolve(tmp_path / "run", {"search.replay": 0.34, "search.trials": 6, "search.generations": 150})
    numbers, again, hopeless = {}, [], 0
    for _, scenarios in calls[:-2]:
        assert len(set(scenarios.keys)) == 6
        again.append(sum(key in numbers for key in scenarios.keys))
        for key, number, gust in zip(scenarios.keys, scenarios.numbers, gusts(scenarios), strict=True):
            hopeless += gust == np.inf
            assert gust < np.inf or key not in numbers
            assert numbers.setdefault(key, number) == number
    assert max(again) == 2 and sum(again) > 100 and hopeless > 5
    assert np.bincount(np.array(list(numbers.values())) % 8).min() > len(numbers) / 10
    run = evolve(tmp_path / "full", {"search.replay": 0.01, "search.objectives": "cost"})
    assert len(Checkpoint.load(run / "checkpoint.npz").hard_scenarios.keys) == 20


def test_the_store_is_emptied_when_the_task_or_the_objective_changes(tmp_path, calls):
    evolve(tmp_path / "run", {"search.replay": 0.34}, STAGES)
    a, b, c, d = (
        {key for _, scenarios in calls[first : first + 10] for key in scenarios.keys}
        for first in range(0, 40, 10)
    )
    assert a & b and not (a | b) & c and not (a | b | c) & d


@pytest.mark.parametrize("algorithm", ["es", "cma-es", "round-robin"])
def test_a_run_that_is_stopped_anywhere_gives_the_same_bytes(tmp_path, monkeypatch, algorithm):
    settings = BOTH | {"search.algorithm": algorithm, "search.generations": 16}
    whole = outcome(evolve(tmp_path / "whole", settings, STAGES))
    generation, stops = evolution.Evolution._generation, [14, 12, 8, 6, 4, 1]

    def interrupted(self, stage):
        if stops and self._now.generation == stops[-1]:
            raise KeyboardInterrupt(stops.pop())
        generation(self, stage)

    monkeypatch.setattr(evolution.Evolution, "_generation", interrupted)
    while stops:
        with pytest.raises(KeyboardInterrupt):
            evolve(tmp_path / "parts", settings, STAGES, resume=True)
    assert outcome(evolve(tmp_path / "parts", settings, STAGES, resume=True)) == whole


@pytest.mark.parametrize("preset", ["flock", "lawnmower"])
def test_threads_change_nothing(tmp_path, preset):
    settings = BOTH | {"search.generations": 4, "search.population": 40, "search.trials": 4}
    settings |= {"champion.trials": 2, "champion.final_trials": 2}
    one, two = (
        outcome(volery.evolve(preset, tmp_path / str(n), settings=settings, threads=n, report=False).folder)
        for n in (1, 2)
    )
    assert one == two and int(one[1][-1]["episodes"]) < 4 * 40 * 4


def test_replay_finds_a_safer_champion_in_as_many_episodes(tmp_path):
    def rate(seed, replay):
        run = evolve(
            tmp_path / f"{seed}-{replay > 0}", {"search.generations": 150, "search.replay": replay}, seed=seed
        )
        return failure_rate(np.array(json.loads(outcome(run)[0])["genome"]["genes"]))

    plain, replayed = (np.mean([rate(seed, replay) for seed in range(3)]) for replay in (0, 0.34))
    assert replayed < 0.7 * plain


@pytest.mark.parametrize("name", ["race", "replay"])
def test_one_trial_cannot_be_divided(tmp_path, name):
    with pytest.raises(volery.InputError, match=f"{name} needs at least 2 trials"):
        evolve(tmp_path / "run", {f"search.{name}": 0.5, "search.trials": 1})
