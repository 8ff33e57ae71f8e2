from pathlib import Path

import numpy as np
import pytest

from volery.runs.controller import entered
from volery.runs.evaluation import evaluation_scenarios
from volery.sites import buildings
from volery.tasks.facade.journal import State
from volery.tasks.film import Material

SITES = [{"task.scene": "two-walls"}, {}, {"task.site": Path(buildings.__file__).with_name("example.toml")}]


def flown(settings):
    candidate = entered("builtin:planner", None, settings | {"task.drones": 5})
    return candidate.task, candidate.genome, evaluation_scenarios(0, 1, first=3)


def middles(scenery):
    """Of each square of each wall, worked out from the faces as a viewer would."""
    places = np.full((len(scenery.dirt), 3), np.nan)
    for face in scenery.faces:
        first, columns, rows = face.cells
        flat = (np.indices((columns, rows)).reshape(2, -1).T + 0.5) * scenery.cell_size
        places[first : first + columns * rows] = face.origin + flat @ face.axes
    return places


@pytest.mark.parametrize("settings", SITES)
def test_the_square_that_fades_is_the_one_before_a_cleaning_drone(settings):
    task, genome, scenario = flown(settings)
    film = task.illustrator().film(genome, scenario)
    scenery, trace, work = film.scenery, film.trace, film.scenery.cleanings
    long = work.end - work.start > 1
    moments = np.searchsorted(trace.times, (work.start + work.end)[long] / 2)
    apart = np.linalg.norm(trace.positions[moments] - middles(scenery)[work.cell[long], None], axis=2)
    nearest = np.where(film.activities[moments] == State.CLEANING, apart, np.inf).min(axis=1)
    assert np.median(nearest) == pytest.approx(task.clean_distance, abs=0.01)
    assert nearest.max() < task.clean_distance + 1.5 * task.cell_size
    assert (scenery.dirt_at(0) == scenery.dirt).all()
    assert scenery.dirt_at(trace.times[-1]).max() < 1e-6 < scenery.dirt.max()

    bases = [face.rings[0].mean(axis=0) for face in scenery.faces if face.material == Material.BASE]
    assert np.linalg.norm(trace.positions[0, :, None, :2] - bases, axis=2).min(axis=1).max() < 1e-6


def test_a_trace_from_another_simulator_fades_the_same_squares():
    task, genome, scenario = flown(SITES[0])
    own = task.illustrator().film(genome, scenario)
    other = task.illustrator().film(genome, scenario, task.trace(genome, scenario))
    for time in np.linspace(0, own.trace.times[-1], 5):
        assert other.scenery.dirt_at(time) == pytest.approx(own.scenery.dirt_at(time), abs=0.01)
