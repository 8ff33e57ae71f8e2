"""`live`."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from volery.api.options import check_range, check_seed
from volery.engine.stepper import LiveEpisode
from volery.errors import InputError
from volery.runs.controller import entrants
from volery.runs.evaluation import evaluation_scenarios
from volery.runs.layers import Overrides
from volery.runs.plan import MAX_TRIALS
from volery.tasks.swarm import SwarmTask


def live(
    controller: str | PathLike[str],
    fields: Sequence[str],
    *,
    on: str | Path | None = None,
    trial: int = 0,
    seed: int = 0,
    settings: Overrides = None,
) -> LiveEpisode:
    """The episode that `simulate` flies, to be run tick by tick, with the drones' `fields` open to read and to set."""
    check_range("trial", trial, 0, MAX_TRIALS - 1)
    check_seed(seed)
    (entrant,) = entrants([controller], on, settings)
    if not isinstance(entrant.task, SwarmTask):
        raise InputError(f"{entrant.name}: is a program, and only a task in equations runs tick by tick")
    names = [fields] if isinstance(fields, str) else fields
    return entrant.task.live(entrant.genome, evaluation_scenarios(seed, 1, first=trial), names)
