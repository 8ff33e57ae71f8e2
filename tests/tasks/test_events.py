"""What a swarm's worst trial is said to hold, against its trace."""

import json

import numpy as np
import pytest

import volery
from volery.runs.controller import entered
from volery.runs.evaluation import evaluation_scenarios

RACE = """
import casadi as ca
import volery

class Race(volery.SwarmTask):
    blow_up: float = 99.0

    def swarm_size(self):
        return 3

    def start(self, me):
        me.position, me.clock, me.push = ca.vertcat(0, me.index), 0, 0

    def move(self, me):
        me.clock += self.dt
        me.position += ca.vertcat(self.dt * me.index, me.push + 1e-9 * ca.sqrt(self.blow_up - me.index * me.clock))

    def sense(self, me):
        return {"clock": me.clock}

    def control(self, board, inputs):
        return {"push": board.genes("gain") * inputs.clock}

    def judge(self, me):
        east = me.position[0]
        return {"east": volery.cost(east + me.position[1] + me.push), "outside": volery.mishap(east > 10.05)}
"""


@pytest.mark.parametrize(
    ("blow_up", "kind", "time", "text"),
    [(99, "outside", 5.05, "outside (drone 2)"), (4.05, "broken", 2.05, "the numbers of drone 2 become NaN")],
)
def test_a_users_swarm_says_who_failed_and_when(tmp_path, blow_up, kind, time, text):
    (tmp_path / "race.py").write_text(RACE)
    (race := tmp_path / "race.toml").write_text(
        f'search.algorithm = "es"\n[task]\nname = "race.py:Race"\nduration = 8\nblow_up = {blow_up}\n'
    )
    controller = volery.Problem(race).save([0.0], tmp_path / "saved/controller.json")
    (result,) = volery.evaluate(controller, on=race, trials=2, progress=False)
    assert json.loads(json.dumps(result.to_json()))["worst_events"] == [
        {"kind": kind, "text": text, "time": time, "drones": [2]}
    ]


def test_a_chain_names_the_pair_that_collides_and_charts_it():
    settings = {
        "task.followers": 8,
        "task.duration": 40,
        "task.collision_distance": 0.9,
        "task.lost_distance": 1.5,
    }
    (result,) = volery.evaluate("builtin:fixed-offset", trials=16, settings=settings, progress=False)
    candidate = entered("builtin:fixed-offset", None, settings)
    film = candidate.task.illustrator().film(candidate.genome, evaluation_scenarios(0, 1, result.worst_trial))
    times, places = film.trace.times, film.trace.positions
    apart = np.linalg.norm(places[:, :, None] - places[:, None], axis=3) + np.diag([np.inf] * 9)

    tick, *pair = np.argwhere(apart < 0.9)[0]
    first = next(event for event in result.worst_events if event.kind == "collision")
    assert (first.time, first.drones) == (pytest.approx(times[tick]), tuple(pair))
    tick, ahead = np.argwhere(np.diagonal(apart, 1, 1, 2) > 1.5)[0]
    first = next(event for event in result.worst_events if event.kind == "lost")
    assert (first.time, first.drones) == (pytest.approx(times[tick]), (ahead + 1,))
    assert min(series.y.min() for curves in film.curves for series in curves.series) == pytest.approx(
        apart.min()
    )
