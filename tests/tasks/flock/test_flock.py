"""The flock task, against NumPy, and that it learns."""

import numpy as np
import pytest

import volery


@pytest.mark.parametrize(("drones", "neighbours"), [(16, 4), (70, 7)])
def test_scores_follow_from_the_flight(tmp_path, drones, neighbours):
    settings = {"task.drones": drones, "task.neighbours": neighbours, "task.duration": 3, "task.spacing": 2}
    problem = volery.Problem("flock", settings=settings)
    saved = problem.save(np.random.default_rng(0).normal(0, 0.5, problem.space.size), tmp_path / "a.json")
    positions = volery.simulate(saved, trial=5).positions.astype(float)
    places, velocities = positions[1:], np.diff(positions, axis=0) / 0.05

    apart = np.linalg.norm(places[:, :, None] - places[:, None], axis=-1) / 2
    nearest = apart.argsort(axis=-1)[..., 1 : neighbours + 1]
    gaps = np.take_along_axis(apart, nearest, axis=-1)
    flow = velocities[np.arange(len(places))[:, None, None], nearest].mean(axis=2)
    alignment = (velocities * flow).sum(axis=-1).mean() / (2 * 0.6**2)
    spread, squeeze = (gaps.mean(axis=-1) - 1).clip(0).mean(), ((1 - gaps[..., 0]).clip(0) ** 2).mean()

    (result,) = volery.evaluate(saved, trials=6)
    assert {name: values[5] for name, values in result.values.items()} == pytest.approx(
        {
            "failed": float(gaps.min() < 0.3),
            "flocking": alignment - spread - 4 * squeeze,
            "spread": spread,
            "alignment": alignment,
            "collision": float(gaps.min() < 0.3),
        },
        abs=2e-4,
    )


def test_it_learns_to_gather_and_fly_together(tmp_path):
    settings = {"search.generations": 100, "champion.final_trials": 100}
    scores = volery.evolve("flock", tmp_path, settings=settings, report=False).scores.metrics
    assert scores["alignment"].mean > 0.6 and scores["spread"].mean < 0.4 and scores["collision"].mean < 0.1
