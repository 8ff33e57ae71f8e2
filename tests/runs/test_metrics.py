"""`failed`, the worst trial, and metrics that a trial lacks, on a task whose every outcome is known."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import volery
from volery.cli import app

ERRAND = '''
import numpy as np
import volery
from volery import Metric
from volery.tasks.lawnmower.task import Lawnmower

class Errand(Lawnmower):
    """Trial n takes 100 - n seconds, and goes wrong where a setting lists n."""

    crashes: tuple[int, ...] = ()
    stalls: tuple[int, ...] = ()
    breaks: tuple[int, ...] = ()
    fleet: int = 8

    def metrics(self):
        return {
            "effort": Metric("effort", "lower"),
            "done": Metric("the errand is run", "higher", binary=True, required=0.95),
            "crashed": Metric("a drone fell", "lower", binary=True),
            "seconds": Metric("time taken", "lower", "s", needs="done"),
            "dented": Metric("not reported", "lower", binary=True, reported=False),
        }

    def score(self, genomes, scenarios, metrics, compute):
        n = scenarios.numbers
        # Each drone under 8 stalls another trial in ten.
        done = ~np.isin(n, self.stalls) & (9 - n % 10 >= 8 - self.fleet)
        values = {
            "effort": np.where(np.isin(n, self.breaks), np.nan, 100.0 - n),
            "done": done,
            "crashed": np.isin(n, self.crashes),
            "seconds": np.where(done, 100.0 - n, np.nan),
            "dented": n >= 0,
        }
        return {name: np.tile(values[name].astype(float), (len(genomes), 1)) for name in metrics}

class Lenient(Errand):
    def metrics(self):
        return {**super().metrics(), "failed": Metric("trial 3", "lower", binary=True)}

    def score(self, genomes, scenarios, metrics, compute):
        own = {"failed": np.tile(1.0 * (scenarios.numbers == 3), (len(genomes), 1))}
        return super().score(genomes, scenarios, [m for m in metrics if m != "failed"], compute) | own
'''
SMALL = {"search.generations": 2, "search.population": 8, "champion.trials": 4, "champion.final_trials": 8}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("errand")
    (folder / "errand.py").write_text(ERRAND)
    for name in ("Errand", "Lenient"):
        (folder / f"{name}.toml").write_text(f'task.name = "errand.py:{name}"\nsearch.algorithm = "gp"\n')
        volery.Problem(folder / f"{name}.toml").save("(mow)", folder / name / "controller.json")
    return folder


def flown(folder, task="Errand", trials=10, metrics=None, grid=None, plot=None, **settings):
    return volery.evaluate(
        folder / task / "controller.json",
        on=folder / f"{task}.toml",
        settings={f"task.{key}": value for key, value in settings.items()},
        **{"trials": trials, "metrics": metrics, "grid": grid, "plot": plot, "progress": False},
    )


def command(folder, *words):
    given = ["evaluate", f"{folder}/Errand/controller.json", "--on", f"{folder}/Errand.toml", *words]
    return CliRunner().invoke(app, given).stdout


@pytest.mark.parametrize("metrics", [None, ["seconds", "failed"]])
def test_every_way_to_fail_counts_once_and_comes_first(folder, metrics):
    (result,) = flown(folder, metrics=metrics, crashes=[1, 2], stalls=[2, 4], breaks=[7])
    assert list(result.to_json()["metrics"]) == [
        "failed",
        *(["seconds"] if metrics else ["effort", "done", "crashed", "seconds"]),
    ]
    assert np.flatnonzero(result.values["failed"]).tolist() == [1, 2, 4, 7]
    assert (result.metrics["failed"].mean, result.broken_trials) == (0.4, 1)


@pytest.mark.parametrize(
    ("settings", "trial", "kinds"),
    [
        ({}, 0, []),
        ({"stalls": [5, 3, 8]}, 3, ["done"]),
        ({"stalls": [3], "crashes": [8]}, 8, ["crashed"]),
        ({"stalls": [9], "crashes": [2, 9]}, 9, ["done", "crashed"]),
        ({"stalls": [2], "crashes": [2], "breaks": [6]}, 6, ["broken"]),
    ],
)
def test_the_worst_trial_is_the_worst_failure_and_says_why(folder, settings, trial, kinds):
    (result,) = flown(folder, metrics="failed", **settings)
    assert result.worst_trial == trial
    assert [event["kind"] for event in result.to_json().get("worst_events", [])] == kinds


def test_a_tasks_own_failed_stands(folder):
    (result,) = flown(folder, "Lenient", crashes=[1, 2])
    assert (next(iter(result.metrics)), result.metrics["failed"].mean, result.worst_trial) == (
        "failed",
        0.1,
        3,
    )


def test_failed_can_be_asked_of_a_problem_and_be_the_objective(folder, tmp_path):
    problem = volery.Problem(folder / "Errand.toml", settings={"task.crashes": [1], "task.breaks": [2]})
    assert problem.score(["(mow)"], trials=4, metrics="failed")["failed"].tolist() == [[0, 1, 1, 0]]
    for objectives, best in (([], 98.5), (["failed"], 0.25)):
        settings = SMALL | {"task.crashes": [1], "search.trials": 4, "search.objectives": objectives}
        run = volery.evolve(
            folder / "Errand.toml", tmp_path / str(best), settings=settings, report=bool(objectives)
        )
        assert float((run.folder / "history.csv").read_text().split()[-1].split(",")[4]) == best
    assert "failed in 12.50%" in (run.folder / "report.html").read_text()


def test_a_job_cut_short_is_not_broken_and_leaves_no_mean_to_look_fastest(folder, tmp_path):
    # The slowest trials stall, so the others' mean is better than the whole fleet's.
    words = ["--trials=40", "--grid", "task.stalls=[],[0],[0,1,2]"]
    whole, one, three = json.loads(command(folder, *words, "--json"))
    assert whole["metrics"]["seconds"]["mean"] == 80.5
    assert one["metrics"]["seconds"] == {"mean": None, "low": None, "high": None, "p95": 99, "missing": 1}
    assert "p95" not in three["metrics"]["seconds"]
    assert "broken_trials" not in three
    text = command(folder, *words, "--metric=seconds", "--plot", str(tmp_path / "plot.svg"))
    assert "seconds has no mean, since 3 of 40 trials missed done (the rest: 79 s)" in text
    assert ["#" in line for line in text.splitlines() if " stalls=" in line] == [True, False, False]
    assert "no mean" in (tmp_path / "plot.svg").read_text()


def test_a_sweep_leads_with_failed_and_ranks_a_cut_job_last(folder, tmp_path):
    grid = {"task.stalls": [[], [0]]}
    study = volery.sweep(folder / "Errand.toml", tmp_path, seeds=4, grid=grid, settings=SMALL, report=False)
    assert [row["failed"] for row in study.rows] == [0] * 4 + [0.125] * 4
    assert (tmp_path / "results.csv").read_text().startswith("setting,task.stalls,seed,failed,")
    assert {test.metric: test.chance_better for test in study.comparisons}["seconds"] == 0
    assert "4 runs gave no mean seconds" in study._repr_html_()

    # One seed that finished does not speak for those that did not.
    study.scores[1][0]["seconds"] = 1.0
    assert np.isnan(study.quartiles("seconds")[1].median)


def test_a_sweep_that_stored_no_failed_is_reported_without_it(tmp_path):
    sweep = shutil.copytree(Path(__file__).parents[1] / "formats/1/sweep", tmp_path / "sweep")
    assert "2 runs stored no failed" in volery.report(sweep).read_text()


@pytest.mark.parametrize("metric", ["done", "failed"])
def test_the_smallest_fleet_rests_on_the_interval(folder, metric, capsys):
    results = flown(folder, trials=200, grid={"task.fleet": np.array([16, 8, 6, 7])})
    (found,) = results.smallest(metric).values()
    assert found.settings == {"task.fleet": 8}
    assert not capsys.readouterr().err
    assert list(flown(folder, trials=200, grid={"task.fleet": [6, 7]}).smallest(metric).values()) == [None]


def test_a_rate_that_only_looks_high_enough_does_not_count(folder, capsys):
    results = flown(folder, trials=100, grid={"task.stalls": [[1, 2, 3], []]})
    (found,) = results.smallest("done").values()
    assert found.settings == {"task.stalls": []}
    assert "97.00% of 100 trials is too few to tell; at that rate it needs 457" in capsys.readouterr().err


def test_too_few_trials_say_how_many_are_needed(folder):
    text = command(folder, "--trials=20", "--grid", "task.fleet=7,8")
    assert "8 (not proven)" in text
    assert "needs 73 trials" in text
    assert ["not proven" in command(folder, f"--trials={n}", "--grid", "task.fleet=8") for n in (72, 73)] == [
        True,
        False,
    ]


@pytest.mark.parametrize(
    ("metric", "grid", "message"),
    [
        ("dnoe", "task.fleet=8", "Did you mean 'done'"),
        ("seconds", "task.fleet=8", "no rate"),
        ("done", None, "grid"),
    ],
)
def test_smallest_refuses_what_it_cannot_answer(folder, metric, grid, message):
    with pytest.raises(volery.InputError, match=message):
        flown(folder, grid=grid).smallest(metric)
