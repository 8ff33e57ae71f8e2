"""The forest: its scenario and scores against NumPy, its champion and its export."""

import ctypes

import numpy as np
import pytest

import volery
from tests.deploy.firmware.tools import library, needs
from volery.engine.compute import Compute
from volery.runs.controller import Controller
from volery.runs.evaluation import evaluation_scenarios

INPUTS = ["goal", "velocity", "neighbour_offsets", "neighbour_velocities", "rays"]
FIELDS = ["position", "command", *(f"(input) {name}" for name in INPUTS)]
SCENARIOS = evaluation_scenarios(0, 16)


@pytest.fixture(scope="module")
def champion():
    return Controller.load("builtin:forest").entered()


def test_pillars_starts_and_goals_take_cells_of_their_own(champion):
    for world in map(champion.task.world_of, SCENARIOS.keys):
        pillars = world.outlines().cylinders
        assert pillars[:, 2:].tolist() == [[0.3, -np.inf, np.inf]] * 12
        for places in world.given.values():
            cells = np.vstack([pillars[:, :2], places[:, :2]]) + 3.5
            assert len(np.unique(cells, axis=0)) == 20 and np.isin(cells, range(8)).all()
            assert (abs(places[:, 2] - 2) <= 1).all()
    with pytest.raises(volery.InputError, match="64 cells leave no room for 57 pillars and 8 drones"):
        volery.Problem("forest", settings={"task.pillars": 57})


def test_the_champion_arrives_where_flying_straight_fails_as_its_tracks_show(champion):
    """The tracks are searched between the ticks too."""
    task, names = champion.task, ["drones_failed", "closest", "collision", "missed"]
    straight = task.space().start
    scores = task.score(np.array([champion.genome, straight, 0 * straight]), SCENARIOS, names, Compute(1))
    assert not scores["drones_failed"][0].any() and scores["missed"][2].all()
    assert scores["collision"][1].mean() > 0.5

    flights = task.fields_in_time(straight, SCENARIOS, FIELDS)
    assert 1.9 < np.linalg.norm(flights["command"], axis=-1).max() < 2 + 1e-6
    for trial, (key, track) in enumerate(zip(SCENARIOS.keys, flights["position"], strict=True)):
        world = task.world_of(key)
        places = np.linspace(track[:120], track[1:121], 10).reshape(-1, 8, 1, 3)
        to_pillar = np.linalg.norm(places[..., :2] - world.outlines().discs[:, :2], axis=-1) - 0.346
        to_drone = np.linalg.norm(places - places.swapaxes(1, 2), axis=-1) + 9 * np.eye(8) - 0.092
        room = np.minimum(to_pillar.min(axis=(0, 2)), to_drone.min(axis=(0, 2)))
        assert np.linalg.norm(track[-1] - world.given["goal"], axis=1).max() < 0.5
        assert np.mean(room < 0) <= scores["drones_failed"][1, trial] <= np.mean(room < 0.005)
        assert scores["collision"][1, trial] == (scores["closest"][1, trial] < 0) == (room.min() < 0)


@needs("cc")
def test_its_c_gives_the_commands_of_the_flight(champion, tmp_path):
    flight = champion.task.fields_in_time(champion.genome, SCENARIOS[:1], FIELDS)
    _, commands, *inputs = (flight[name][0, 1:100, 0] for name in FIELDS)
    assert inputs[-1].min() < 1
    volery.export("builtin:forest", tmp_path / "c")
    code = library(tmp_path, [tmp_path / "c/volery.c"], [tmp_path / "c"])()
    state, command = (ctypes.c_float * 64)(), (ctypes.c_float * 3)()
    code.volery_init(state)
    for sensed, expected in zip(np.hstack(inputs), commands, strict=True):
        code.volery_step(state, sensed.ctypes, command)
        assert list(command) == pytest.approx(expected, abs=1e-5)
