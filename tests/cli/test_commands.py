"""The command line, as a user types it."""

import csv
import json
import os
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest
import typer

from volery import cli

SHORT = ["--set", "task.duration=5"]


@pytest.fixture
def volery(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["volery", *arguments])
        with pytest.raises(SystemExit) as end:
            cli.main()
        return end.value.code, *capsys.readouterr()

    return run


def test_help_imports_nothing_heavy():
    code = "import sys, volery.cli; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert not {"numpy", "casadi", "numba", "pydantic", "matplotlib"} & set(loaded)


@pytest.mark.parametrize("command", typer.main.get_command(cli.app).commands)
def test_every_command_has_an_example_and_a_function(volery, command):
    assert f"volery {command}" in volery(command, "--help")[1].partition("Example")[2]
    assert callable(getattr(sys.modules["volery"], command))


def test_from_a_preset_to_a_flight(volery, tmp_path):
    assert "follow-thesis " in volery("list")[1]
    (tmp_path / "mine.toml").write_text(volery("init", "follow-thesis")[1])
    small = ["--set", "search.generations=3", "--set", "champion.trials=2", "--no-report", *SHORT]
    for folder in ("runs/mine", "runs/mine-2"):
        code, out, _ = volery("evolve", "mine.toml", *small)
        assert code == 0 and out.startswith(f"{folder}: 1,000 trials") and "collision" in out
    assert "network_recurrent_weights: 15 x 15" in volery("show", "runs/mine/controller.json")[1]

    both = ["evaluate", "runs/mine", "builtin:follow-link", "--trials", "1"]
    assert "Not compared with runs/mine, whose task differs in" in volery(*both)[1]
    _, out, _ = volery(*both, "--on", "runs/mine/experiment.toml", "--json", "--grid", "task.followers=1,3")
    results = json.loads(out)
    assert [(r["controller"], r["settings"]["task.followers"]) for r in results] == [
        (name, followers) for followers in (1, 3) for name in ("runs/mine", "builtin:follow-link")
    ]
    assert (
        set(results[0]["metrics"]["success"]) == {"mean", "low", "high"}
        and "effort_3" in results[3]["differences"]
    )

    assert volery("simulate", "runs/mine", "--set", "task.followers=1", "--out", "flight.csv")[0] == 0
    with (tmp_path / "flight.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert list(rows[0])[:5] == ["t", "drone", "x", "y", "z"] and len(rows) == 2 * 101
    velocity = np.array([[float(row["vx"]), float(row["vy"])] for row in rows[1::2]])
    effort = np.linalg.norm(np.diff(velocity, axis=0) / 0.05, axis=1).mean()
    assert effort == pytest.approx(results[0]["metrics"]["effort"]["mean"], rel=1e-4)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("evolve folow", "Did you mean 'follow'"),
        ("evolve follow --resume", "--resume needs --out"),
        ("evolve flock --threads 0", "--threads: should be between"),
        ("evaluate builtin:folow", "Did you mean 'builtin:follow'"),
        ("evaluate builtin:follow --trials 0", "--trials: should be between"),
        ("evaluate builtin:follow --metric efort", "Did you mean 'effort'"),
        ("evaluate builtin:follow --on lawnmower", "was made for the task 'follow'"),
        ("evaluate builtin:follow --set search.trials=2", "only task settings"),
        ("evaluate builtin:follow --grid task.followers", "should be KEY=A,B"),
        (
            "simulate builtin:7c4c8923 --set task.drones=40 --set task.time_limit=100000 --out flight.csv",
            "80,000,040 rows, past the limit",
        ),
        ("show builtin:follow --set task.duration=9", "task.duration: has no effect"),
        ("evaluate .", "holds no controller.json"),
        ("simulate builtin:follow --out flight.xls", "should end in .csv"),
        ("localize missing.csv", "missing.csv: No such file"),
        pytest.param("show " + "x" * 300, "File name too long", id="long name"),
        (
            "show builtin:follow --set task.leader=~no-such-user/path.csv",
            "~no-such-user/path.csv: No such file",
        ),
        ("evaluate builtin:follow --grid task.followers=1,2 --grid task.followers=3", "task.followers twice"),
        (
            "simulate builtin:follow-link --set task.followers=500 --set task.duration=100000 --out flight.csv",
            "1,002,000,000 rows, past the limit of 50,000,000",
        ),
        (
            "evolve follow-link --set task.formation=circle --set task.followers=1023",
            "1024 drones do not fit",
        ),
    ],
)
def test_bad_input_exits_2_with_one_line_and_writes_nothing(volery, tmp_path, arguments, message):
    code, out, error = volery(*arguments.split())
    assert (code, out, error.count("\n")) == (2, "", 1) and message in error
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"format": 1,', "not valid JSON"),
        ("[]", "should be a table"),
        (
            '{"format": 1, "task": {"name": "follow", "controller": {"kind": "Recurrent"}}, "genome": {}}',
            "task.controller.kind: 'Recurrent' is unknown. Did you mean 'recurrent'?",
        ),
        pytest.param('{"format": ' + "9" * 5000 + "}", "not valid JSON", id="endless number"),
        ('{"format": "7"}', "format: should be a whole number"),
        ('{"format": 7}', "format 7 needs a newer Volery"),
        ('{"format": 1, "task": {"name": "follow"}, "genome": {}}', "should be a number"),
        (
            '{"format": 1, "task": {"name": "trap.py:Task"}, "genome": {}}',
            "give its experiment file with --on",
        ),
    ],
)
def test_a_bad_controller_is_named_and_runs_no_code(volery, tmp_path, text, message):
    (tmp_path / "inputs").mkdir()
    for folder in (tmp_path, tmp_path / "inputs"):
        (folder / "trap.py").write_text("raise SystemExit(99)")
    (tmp_path / "bad.json").write_text(text)
    code, _, error = volery("show", "bad.json")
    assert code == 2 and error.startswith("volery: bad.json: ") and message in error


def test_running_out_of_memory_is_one_line_and_leaves_no_run(volery, tmp_path, monkeypatch):
    def too_large(*_):
        raise MemoryError("Unable to allocate 2.38 GiB")

    monkeypatch.setattr("volery.search.antithetic.AntitheticES.ask", too_large)
    code, _, error = volery("evolve", "flock", "--set", "search.algorithm=es", "--out", "run")
    assert (code, error.count("\n")) == (2, 1) and "not enough memory" in error and "2.38 GiB" in error
    assert not list(tmp_path.iterdir())


def in_a_shell(line, **environment):
    command = f"{shlex.quote(sys.executable)} -m volery {line}"
    return subprocess.run(command, shell=True, capture_output=True, env=os.environ | environment)


def test_a_saved_experiment_is_utf8_whatever_the_consoles_encoding(tmp_path):
    (tmp_path / "mine.toml").write_text('extends = "lawnmower"\nabout = "Lourenço, Łódź"', "utf-8")
    saved = in_a_shell(f"init {tmp_path / 'mine.toml'}", PYTHONIOENCODING="cp1252").stdout
    assert tomllib.loads(saved.decode("utf-8"))["about"] == "Lourenço, Łódź"


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs Linux's always-full device")
@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--help >/dev/full", b"volery: standard output: cannot write: No space left on device\n"),
        ("list >/dev/full", b"volery: standard output: cannot write: No space left on device\n"),
        ("--help >/dev/full 2>/dev/full", b""),
        ("list >&-", b"volery: standard output is closed, so the results would be lost\n"),
    ],
)
def test_an_output_that_takes_nothing_is_one_line(line, message):
    ended = in_a_shell(line)
    assert (ended.returncode, ended.stderr) == (2, message)
