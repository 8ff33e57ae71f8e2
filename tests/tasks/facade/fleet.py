"""Short ways to set up and fly the facade task, and the checks that hold for any trace."""

import numpy as np

from volery.engine.compute import Compute
from volery.runs.controller import Controller
from volery.simulation.scenarios import Purpose, Scenarios
from volery.tasks.facade.task import Facade

PAPER_PROGRAMS = ("7c4c8923", "3cee58e6", "7bc2fb52", "6ba33338")
PAPER, MEMORY, PLANNER = {"primitives": "paper"}, {"primitives": "memory"}, {"kind": "planner"}


def two_walls(drones=4, time_limit=1500, controller=PAPER, **settings):
    return Facade(
        scene="two-walls",
        vehicle="ardrone",
        drones=drones,
        time_limit=time_limit,
        controller=controller,
        **settings,
    )


def scenarios(count=1, seed=0):
    return Scenarios.draw(Purpose.EVALUATION, seed, count)


def genome(task, program):
    """From a program's text, or `builtin:NAME`."""
    return task.space().decode(Controller.load(program).genome if program.startswith("builtin:") else program)


def fly(task, program, trials=1, seed=0):
    """Every metric, by trial."""
    genomes = (genome(task, program) if isinstance(program, str) else program)[None]
    scores = task.score(genomes, scenarios(trials, seed), list(task.metrics()), Compute(1))
    return {name: values[0] for name, values in scores.items()}


def all_safe_and_done(scores):
    return scores["completed"].all() and not scores["crashed"].any() and not scores["drained"].any()


def closest_approach(trace):
    positions, closest = trace.positions, np.inf
    for drone in range(1, positions.shape[1]):
        apart = positions[:, :drone] - positions[:, drone, None]
        closest = min(closest, np.einsum("tdk,tdk->td", apart, apart).min())
    return np.sqrt(closest)


def check_flight(task, trace):
    """No drone is too fast, below the ground, or within a diameter of another."""
    speeds = np.diff(trace.positions, axis=0) / np.diff(trace.times)[:, None, None]
    assert np.hypot(speeds[..., 0], speeds[..., 1]).max() <= task.level_speed + 1e-6
    assert np.abs(speeds[..., 2]).max() <= task.vertical_speed + 1e-6
    assert trace.positions[..., 2].min() >= -1e-9
    assert closest_approach(trace) >= task.diameter
