import numpy as np
import pytest

from volery.engine.compute import Compute
from volery.runs.controller import entered
from volery.runs.evaluation import evaluation_scenarios
from volery.tasks.pictures import Showing


@pytest.fixture(scope="module")
def shown():
    candidate = entered("builtin:follow-link", None, {"task.duration": 20})
    task, genome, scenarios = candidate.task, candidate.genome, evaluation_scenarios(0, 40)
    illustrator = task.illustrator()
    metrics = ["success", "localization_error_1", "localization_error_2", "in_range_2", *illustrator.wanted()]
    values = {name: x[0] for name, x in task.score(genome[None], scenarios, metrics, Compute()).items()}
    film = illustrator.film(genome, scenarios[:1])
    charts = illustrator.charts(Showing(genome, scenarios, values, {"typical": film}))
    return film, {chart.name: chart for chart in charts}, values


def test_the_estimates_miss_by_the_localization_error(shown):
    film, _, values = shown
    misses = np.linalg.norm(film.estimates[1:, 1:, :2] - film.trace.positions[1:, :-1, :2], axis=2)
    assert misses.mean(axis=0) == pytest.approx(
        [values[f"localization_error_{n}"][0] for n in (1, 2)], rel=0.01
    )


def test_the_distributions_agree_with_the_metrics(shown):
    _, charts, values = shown
    errors, ranges = (charts[name].samples[1].values for name in ("localization-errors", "ranges"))
    assert errors.mean() == pytest.approx(values["localization_error_2"].mean(), rel=0.05)
    assert ((ranges > 0.8) & (ranges < 1.6)).mean() == pytest.approx(values["in_range_2"].mean(), abs=0.02)


def test_the_fitness_map_is_the_thesiss_equations(shown):
    chart = shown[1]["fitness-map"]
    left, right, *_ = chart.extent
    along = left + (np.arange(len(chart.values)) + 0.5) * (right - left) / len(chart.values)
    east, north = np.meshgrid(along, along)
    distance, angle = np.hypot(east, north), np.abs(np.arctan2(east, north))
    near, far = 1 - 1 / (1 + np.exp(50 * (distance - 0.7))), 1 - 1 / (1 + np.exp(-5 * (distance - 2.3)))
    expected = np.where(distance < 1, near, far) * (1 - 1 / (1 + np.exp(-10 * (angle - np.pi / 4))))
    assert chart.values == pytest.approx(expected, abs=1e-6)
