import json
import sys

import casadi as ca
import numpy as np
import pytest
from typer.testing import CliRunner

import volery
from volery.cli import app
from volery.deploy.physics.simulator import PhysicsSimulator
from volery.engine.compute import Compute
from volery.runs.evaluation import evaluation_scenarios
from volery.support.errors import InputError
from volery.tasks.flock.task import Flock
from volery.tasks.lawnmower.task import Lawnmower

SHORT = {"task.duration": 20}


def test_a_flight_is_the_rigid_bodys_with_the_same_noise_and_gusts(simulator):
    settings = SHORT | {"task.spin": 0.2}
    outside = volery.simulate("builtin:follow-link", trial=3, settings=settings, simulator=simulator)
    inside = volery.simulate(
        "builtin:follow-link", trial=3, settings=settings | {"task.dynamics": "rigid-body"}
    )
    assert np.linalg.norm(inside.positions[-1] - inside.positions[0], axis=1).min() > 2
    tolerance = 0.002 if simulator == "mujoco" else 0.15
    assert np.abs(outside.positions - inside.positions).max() < tolerance
    assert (
        np.abs(np.angle(np.exp(1j * (outside.columns["heading"] - inside.columns["heading"])))).max()
        < tolerance
    )


def test_evaluate_gives_the_gap_to_the_same_trials_in_the_builtin_simulator(simulator):
    options = {"trials": 3, "settings": SHORT, "metrics": ["fitness", "effort"], "progress": False}
    (builtin,) = volery.evaluate("builtin:follow-link", **options)
    (outside,) = volery.evaluate("builtin:follow-link", simulator=simulator, threads=2, **options)
    report = json.loads(json.dumps(outside.to_json()))
    assert report["simulator"] == simulator
    assert report["builtin"] == builtin.to_json()["metrics"]
    gaps = outside.values["effort"] - builtin.values["effort"]
    assert report["gaps"]["effort"]["mean"] == pytest.approx(gaps.mean())
    assert gaps.min() > 0, "gusts cost effort"
    assert abs(report["gaps"]["fitness"]["mean"]) < 0.1
    (alone,) = volery.evaluate("builtin:follow-link", simulator=simulator, threads=1, **options)
    np.testing.assert_array_equal(alone.values["fitness"], outside.values["fitness"])


def test_the_command_prints_the_gap_and_counts_real_contact(mujoco):
    arguments = [
        "evaluate",
        "builtin:follow-link",
        "--simulator",
        "mujoco",
        "--trials",
        "2",
        "--set",
        "task.duration=5",
    ]
    arguments += ["--metric", "fitness", "--metric", "contact", "--metric", "failed"]
    for diameter, rate in ((0.52, "0.00%"), (1.6, "100.00%")):
        result = CliRunner().invoke(app, [*arguments, "--set", f"task.airframe.diameter={diameter}"])
        rows = {line.split()[0]: line.split()[1:] for line in result.stdout.splitlines() if line.strip()}
        assert "gap" in rows["metric"]
        assert rows["contact"][0] == rows["failed"][0] == rate


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"simulator": "mujico"}, "Did you mean 'mujoco'"),
        ({"cluster": "local"}, "leave out --device and --cluster"),
        ({"settings": {"task.lag": 0.01}}, "task.lag"),
        ({"metrics": ["contcat"]}, "Did you mean 'contact'"),
    ],
)
def test_bad_input_is_refused(mujoco, options, message):
    with pytest.raises(InputError, match=message):
        volery.evaluate("builtin:follow-link", **{"simulator": "mujoco"} | options)


def test_a_task_without_drones_is_refused(mujoco):
    with pytest.raises(InputError, match="cannot fly 'lawnmower'"):
        PhysicsSimulator("mujoco", [Lawnmower(name="lawnmower")], Compute())


def test_a_task_that_moves_its_drones_itself_is_refused(mujoco):
    class Sliding(Flock):
        def move(self, me):
            me.position += me.command * self.dt

    with pytest.raises(InputError, match=r"self\.fly"):
        PhysicsSimulator("mujoco", [Sliding(name="sliding")], Compute())


def test_a_task_whose_drones_end_is_refused(mujoco):
    class Ending(Flock):
        def drone_ends(self, me):
            return me.index == 0

    with pytest.raises(InputError, match="with endings"):
        PhysicsSimulator("mujoco", [Ending(name="ending")], Compute())


def test_a_command_that_is_not_a_number_breaks_the_episode_in_physics_too(simulator):
    class Spoilt(Flock):
        def setpoint(self, me):
            return ca.sqrt(super().setpoint(me) - 100)

    task = Spoilt(name="spoilt", duration=1)
    genome = np.zeros((1, task.space().size))
    flown = PhysicsSimulator(simulator, [task], Compute(1))
    assert np.isnan(flown.trace(task, genome[0], evaluation_scenarios(0, 1)).positions[-1, :, :2]).all()


def test_without_mujoco_the_message_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "mujoco", None)
    with pytest.raises(InputError, match=r"pip install .*\[mujoco\]"):
        volery.simulate("builtin:follow-link", simulator="mujoco")
