"""Episodes that are stepped from outside are those that evolution flies."""

import numpy as np
import pytest

import volery
from tests.simulation.hunt import Hunt, genomes
from volery.compiler import native

TASK, EPISODES = Hunt(), 21
GENOME = genomes(TASK, 1)[0]
ROLES = {"hunter": slice(1, 4), "prey": slice(4, 6)}


@pytest.fixture(scope="module")
def batch():
    return TASK.batched(EPISODES, scores=["effort"])


def by_numpy(observations):
    genes = TASK.space().named(GENOME)

    def layer(role, name, x):
        return np.tanh(x @ genes[f"{role}.network_{name}_weights"].T + genes[f"{role}.network_{name}_biases"])

    return {
        role: {
            "command": layer(
                role, "output", layer(role, "hidden", np.concatenate(list(seen.values()), axis=2))
            )
        }
        for role, seen in observations.items()
    }


def test_episodes_that_are_reset_one_by_one_score_as_they_do_in_evolution(batch, monkeypatch):
    observations, finished = batch.reset(seed=3), []
    monkeypatch.setattr(native, "cached", None)
    total, ticks = np.zeros((2, EPISODES, 3))
    for _ in range(3 * TASK.ticks):
        step = batch.step(by_numpy(observations))
        total += np.nan_to_num(step.scores["hunter"]["effort"])
        ticks += step.scores["hunter"]["effort"] > 0
        for n in np.flatnonzero(step.over):
            finished.append((batch.scenarios[n : n + 1], total[n] / ticks[n], step.out_of_time[n]))
        total[step.over] = ticks[step.over] = 0
        observations = batch.reset(only=step.over)
    monkeypatch.undo()
    assert len({int(scenario.keys[0]) for scenario, *_ in finished}) == len(finished) >= 3 * EPISODES
    for scenario, effort, out_of_time in finished:
        assert effort == pytest.approx(
            TASK.tallies_in_time(GENOME, scenario, ["effort"])[0]["effort"][-1, :3], abs=1e-4
        )
        assert out_of_time == (len(TASK.trace(GENOME, scenario).times) == TASK.ticks + 1)
    assert 0 < sum(out_of_time for *_, out_of_time in finished) < len(finished)


def test_a_seed_fixes_the_episodes(batch):
    first, other, again = (batch.reset(seed)["hunter"]["tree"] for seed in (0, 1, 0))
    assert (
        first.shape == (EPISODES, 3, 1) and np.array_equal(first, again) and not np.array_equal(first, other)
    )


@pytest.mark.parametrize("command", [None, np.zeros((EPISODES, 3)), np.full((EPISODES, 3, 2), np.nan)])
def test_an_action_of_the_wrong_kind_is_refused(batch, command):
    actions = by_numpy(batch.reset())
    with pytest.raises(volery.InputError, match=r"actions\['hunter'\]\['command'\].*\(21, 3, 2\)"):
        batch.step(actions | {"hunter": {"command": command}})


def test_a_shipped_task_is_stepped_with_no_controller():
    batch = volery.Problem("follow-link", settings={"task.duration": 0.5}).task.batched(
        2, scores=["farthest"]
    )
    batch.reset()
    still = {"drone": {name: np.zeros((2, 2, size)) for name, size in batch.action_sizes["drone"].items()}}
    steps = [batch.step(still) for _ in range(10)]
    assert [step.over.all() for step in steps] == [False] * 9 + [True]
    assert (
        1 <= steps[0].scores["drone"]["farthest"].min() <= steps[0].scores["drone"]["farthest"].max() < 1.55
    )
