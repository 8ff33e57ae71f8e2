"""A leader's path from a file, the radio under another tick, and what the scores count."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import volery
from volery.engine.compute import Compute
from volery.runs.controller import entered
from volery.runs.experiment import Experiment
from volery.simulation.scenarios import Purpose, Scenarios

FORMAT_1 = Path(__file__).parents[2] / "formats/1"


def path_file(folder, *rows):
    (folder / "path.csv").write_text("t,x,y\n" + "".join(f"{t},{x},{y}\n" for t, x, y in rows))
    return str(folder / "path.csv")


def durations(source, **changes):
    tasks = Experiment.load(source, {f"task.{key}": x for key, x in changes.items()}).tasks()
    return {task.duration for task in tasks}


def test_a_path_sets_the_duration_unless_the_user_did(tmp_path):
    path = path_file(tmp_path, (10, 0, 0), (160, 45, 0), (310, 0, 0))
    assert entered("builtin:follow-link", None, {"task.leader": path}).task.duration == 300
    assert (
        entered("builtin:follow-link", None, {"task.leader": path, "task.duration": 150}).task.duration == 150
    )
    assert durations("follow-link", leader=path) == durations("follow-preliminary", leader=path) == {300}

    mine = tmp_path / "mine.toml"
    mine.write_text('extends = "follow-link"\ntask.duration = 150')
    assert durations(mine, leader=path) == {150}
    assert entered("builtin:follow-link", mine, {"task.leader": path}).task.duration == 150
    mine.write_text('extends = "follow-link"\ntask.leader = "path.csv"')
    assert (durations(mine), durations(mine, duration=40)) == ({300}, {40})
    mine.write_text('extends = "follow-link"\n[[stages]]\nname = "a"\ntraining.leader = "path.csv"')
    assert durations(mine) == {150, 300}


def test_a_stored_run_keeps_its_duration_until_it_is_given_another_path(tmp_path):
    run = shutil.copytree(FORMAT_1 / "runs/follow", tmp_path / "run")
    stored = json.loads((run / "controller.json").read_text())["task"]["duration"]
    assert (
        entered(run, None, None).task.duration
        == Experiment.load(run / "experiment.toml").task.duration
        == stored
    )
    assert durations(run / "experiment.toml", leader=path_file(tmp_path, (0, 0, 0), (77, 9, 0))) == {77}


def test_a_path_is_flown_where_it_is_even_at_map_coordinates(tmp_path):
    path = path_file(tmp_path, (0, 652_000.25, 6_862_000.5), (20, 652_006.25, 6_862_000.5))
    trace = volery.simulate("builtin:follow-link", settings={"task.leader": path})
    east, north = trace.positions[:, 0, :2].T
    assert east == pytest.approx(652_000.25 + 0.3 * trace.times, abs=0.15)
    assert north == pytest.approx(6_862_000.5, abs=1e-3)
    assert np.linalg.norm(np.diff(trace.positions, axis=1), axis=2).max() < 3


def test_a_path_that_is_too_fast_is_refused_and_one_that_jitters_is_not(tmp_path):
    with pytest.raises(
        volery.InputError, match=r"asks 1\.5 m/s of the leader, which task\.max_speed holds to 0\.6"
    ):
        entered(
            "builtin:follow-link",
            None,
            {"task.leader": path_file(tmp_path, (0, 0, 0), (30, 3, 0), (32, 3, 3))},
        )
    recorded = [(n / 100, 0.004 * n, 0.01 * (n % 2)) for n in range(1001)]
    assert (
        entered("builtin:follow-link", None, {"task.leader": path_file(tmp_path, *recorded)}).task.duration
        == 10
    )


def test_path_error_measures_following_and_not_the_starting_queue():
    """A queue that starts on a straight leader's line is 40 m long, and never far from that line."""
    settings = {"task.followers": 32, "task.leader": "straight", "task.start_bearing": 0}
    (result,) = volery.evaluate(
        "builtin:follow-link", trials=4, settings=settings, metrics=["path_error"], progress=False
    )
    trace = volery.simulate("builtin:follow-link", settings=settings)
    places = trace.positions[:, :, :2] @ [1, 1j]
    aside = np.abs((places[:, 1:] * np.exp(-1j * np.angle(places[-1, 0]))).imag)
    assert result.values["path_error"][0] == pytest.approx(aside.mean(), abs=0.3)


@pytest.mark.parametrize("dt", [0.02, 0.05, 0.1, 0.25])
def test_radio_faults_last_as_long_under_any_tick(dt):
    changes = {"task.dt": dt, "task.followers": 1, "task.latency": 10, "task.range_every": 10}
    candidate = entered("builtin:follow-link", None, changes)
    received, ranges = (
        x[:, 1:, 1, 0]
        for x in candidate.task.fields_in_time(
            candidate.genome, Scenarios.draw(Purpose.EVALUATION, 0, 16), ["(input) received", "(input) range"]
        ).values()
    )
    assert np.median(received.argmax(axis=1)) * dt == pytest.approx(0.5)
    received, ranges = (x[:, round(0.5 / dt) :] for x in (received > 0, ranges))
    gaps = (received[:, :-1] & ~received[:, 1:]).sum()
    assert 1 - received.mean() == pytest.approx(5 / 54, abs=0.012)
    assert (~received).sum() * dt / gaps == pytest.approx(0.25, abs=0.04)
    assert dt / np.isfinite(ranges[received]).mean() == pytest.approx(0.5, rel=0.05)


def test_format_1_counted_the_radio_in_its_own_ticks(tmp_path):
    stored = json.loads((FORMAT_1 / "controllers/line-of-sight.json").read_text())
    stored["task"] |= {"dt": 0.1, "latency": 3, "gap_rate": 0, "outage": 0, "duration": 2}
    (tmp_path / "old.json").write_text(json.dumps(stored))
    old = entered(tmp_path / "old.json", None, None)
    (received,) = old.task.fields_in_time(
        old.genome, Scenarios.draw(Purpose.EVALUATION, 0, 1), ["(input) received"]
    ).values()
    assert received[0, 1:, 1, 0].argmax() == 3

    (tmp_path / "old.toml").write_text(
        'format = 1\nextends = "follow-link"\ntask.dt = 0.1\n[[stages]]\nname = "a"\ntraining.dt = 0.2'
    )
    assert [task.radio_tick for task in Experiment.load(tmp_path / "old.toml").tasks()] == [0.1, 0.2]


def test_a_score_that_a_subclass_adds_is_a_metric():
    class Watched(volery.Follow):
        def judge(self, me):
            return {**super().judge(me), "ticks": volery.cost(me.tick), "late": volery.mishap(me.tick > 5)}

    task = Watched(name="watched", duration=1)
    assert task.metrics().keys() - volery.Follow(
        name="follow", conditions=task.conditions
    ).metrics().keys() == {"ticks", "late"}
    scenarios = Scenarios.draw(Purpose.EVALUATION, 0, 1)
    scores = task.score(task.space().start[None], scenarios, ["ticks", "late"], Compute(1))
    assert (scores["ticks"].item(), scores["late"].item()) == pytest.approx((9.5, 1))
