import json
import math
import tomllib
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import volery
from benchmarks.calibration import followed, stepped
from volery.cli import app
from volery.runs.experiment import Experiment
from volery.support.tables import write_table
from volery.tasks.follow.flight_log import COMMAND

REAL = Path(__file__).parents[4] / "shared/data/uwb/miluv-1-2.csv"


def saved(folder, log):
    write_table(folder / "log.csv", list(log), [log])
    return folder / "log.csv"


def fitted(folder, log):
    return {name: value for name, (value, _) in volery.calibrate(saved(folder, log)).fitted.items()}


@pytest.mark.parametrize(
    "truth",
    [
        {
            "conditions": "harsh",
            "lag": 0.3636,
            "range_noise": 0.1,
            "velocity_noise": 0.1,
            "yaw_rate_noise": 0.04,
        },
        {
            "lag": 0.7,
            "range_noise": 0.05,
            "velocity_noise": 0.03,
            "acceleration_noise": 0.05,
            "yaw_rate_noise": 0.1,
        },
    ],
)
def test_it_recovers_what_the_engine_flew(tmp_path, truth):
    task, logs = followed(truth | {"duration": 400}, 2)
    for log in logs:
        found = fitted(tmp_path, log)
        for name in (
            "lag",
            "range_noise",
            "velocity_noise",
            "acceleration_noise",
            "yaw_rate_noise",
            "range_every",
        ):
            assert found[name] == pytest.approx(getattr(task, name), rel=0.1), name
        for name in ("outlier_rate", "gap_rate", "longest_gap", "outage"):
            assert found.get(name, 0) == pytest.approx(getattr(task, name), rel=0.35), name


@pytest.mark.parametrize(
    ("lag", "noise", "dt", "spin"), [(0.1, 0.2, 0.05, 0), (1.5, 0.1, 0.1, 0.5), (0.3, 0.01, 0.01, -1)]
)
def test_one_drone_is_enough_at_any_rate(tmp_path, lag, noise, dt, spin):
    expected = {
        "lag": lag,
        "velocity_noise": noise,
        "acceleration_noise": 2 * noise,
        "yaw_rate_noise": 0.4 * noise,
    }
    found = fitted(tmp_path, stepped(lag, noise, dt, spin=spin))
    assert found == pytest.approx(expected | {"acceleration_bias": 0.1}, rel=0.1)


def test_a_drone_that_must_tilt_first_gives_its_mean_delay(tmp_path):
    assert fitted(tmp_path, stepped(0.4, tilt_time=0.15))["lag"] == pytest.approx(0.4, rel=0.05)


def test_holes_dropped_rows_and_a_slow_gyro_change_little(tmp_path):
    log = stepped(0.4, seconds=200)
    log["own_yaw_rate"] = np.repeat(log["own_yaw_rate"][::2], 2)
    log["own_vx"][100:110] = log["command_vx"][500:520] = np.nan
    kept = (np.random.default_rng(0).random(4000) > 0.05) & (abs(log["t"] - 80) > 15)
    found = fitted(
        tmp_path, {name: values[kept] for name, values in log.items()} | {"t": log["t"][kept] + 1.7e4}
    )
    expected = {"lag": 0.4, "velocity_noise": 0.1, "acceleration_noise": 0.2, "yaw_rate_noise": 0.04}
    assert found == pytest.approx(expected | {"acceleration_bias": 0.1}, rel=0.1)


@pytest.mark.parametrize("fault", ["at rest", "reversed", "swapped", "empty"])
def test_no_lag_is_made_up(tmp_path, fault):
    log = stepped(0.4)
    x, y = (log[name] for name in COMMAND)
    changes = {"at rest": (0 * x, 0 * y), "reversed": (x, -y), "swapped": (y, x), "empty": (x * math.nan, y)}
    calibration = volery.calibrate(saved(tmp_path, log | dict(zip(COMMAND, changes[fault], strict=True))))
    assert "lag" in calibration.missing
    assert "task.lag" not in calibration.settings


def test_the_output_is_an_experiment(tmp_path):
    path = saved(tmp_path, stepped(0.25))
    printed, as_json = (
        CliRunner().invoke(app, ["calibrate", str(path), *flag]).stdout for flag in ([], ["--json"])
    )
    assert tomllib.loads(printed)["task"] == json.loads(as_json)
    assert "# range_noise is not fitted" in printed
    (tmp_path / "mine.toml").write_text(printed)
    assert Experiment.load(tmp_path / "mine.toml").stages[-1].task.lag == pytest.approx(0.25, rel=0.1)


def test_a_log_that_is_too_short_or_in_milliseconds_is_refused(tmp_path):
    with pytest.raises(volery.InputError, match=r"log\.csv: needs 50 rows"):
        fitted(tmp_path, stepped(0.3, seconds=1))
    log = stepped(0.3, seconds=10)
    with pytest.raises(volery.InputError, match="is t in seconds"):
        fitted(tmp_path, log | {"t": log["t"] * 1000})


@pytest.mark.parametrize(
    ("factors", "message"),
    [
        ({"own_ax": 1 / 9.81, "own_ay": 1 / 9.81}, r"own_ax is about 0\.\d+ times"),
        ({"own_ay": -1}, "own_ay is about -.* y left"),
        ({"own_yaw_rate": 180 / math.pi}, "own_yaw_rate .* in rad/s"),
        ({"own_vx": 100, "own_vy": 100}, "own_vx .* in m/s"),
        ({"range": 1000}, "range .* in m"),
    ],
)
def test_other_units_or_another_frame_are_refused(tmp_path, factors, message):
    log = stepped(0.4)
    log["range"] = np.full_like(log["t"], 1.25)
    with pytest.raises(volery.InputError, match=message):
        fitted(tmp_path, log | {name: log[name] * factor for name, factor in factors.items()})


def test_an_accelerometer_in_g_is_refused_even_where_it_shows_only_noise(tmp_path):
    log = stepped(0.4)
    noise = np.random.default_rng(0).normal(0, 0.012, (2, len(log["t"])))
    with pytest.raises(volery.InputError, match=r"own_ax .* m/s2 \(not g\)"):
        fitted(tmp_path, log | {"own_ax": noise[0], "own_ay": noise[1]})


def test_a_quiet_gyro_in_degrees_is_refused(tmp_path):
    log = stepped(0.4)
    with pytest.raises(volery.InputError, match="not deg/s"):
        fitted(tmp_path, log | {"own_yaw_rate": np.random.default_rng(0).normal(0, 0.4, len(log["t"]))})


def test_a_column_of_zeros_is_not_a_perfect_sensor(tmp_path):
    log = stepped(0.4)
    found = fitted(tmp_path, log | dict.fromkeys(("own_ax", "own_ay", "own_yaw_rate"), 0 * log["t"]))
    assert found == pytest.approx({"velocity_noise": 0.1}, rel=0.1)


def test_one_wild_row_changes_nothing(tmp_path):
    log = stepped(0.4)
    clean = fitted(tmp_path, log)
    log["own_ax"][700] = 65504
    assert fitted(tmp_path, log) == pytest.approx(clean, rel=0.02)


@pytest.mark.skipif(not REAL.exists(), reason="the MILUV flights are not beside the checkout")
def test_a_real_flight_gives_the_noise_that_was_added_to_it():
    settings = volery.calibrate(REAL).settings
    assert settings["task.velocity_noise"] == pytest.approx(0.1, rel=0.1)
    assert settings["task.acceleration_noise"] == pytest.approx(0.2, rel=0.1)
    assert 0.05 < settings["task.range_noise"] < 0.2
