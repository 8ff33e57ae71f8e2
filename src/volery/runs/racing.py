"""Flies a generation, and stops its hopeless genomes early: one cut of successive halving (Karnin et al. 2013)."""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from volery.runs.statistics import fitness
from volery.search.base import Genomes
from volery.search.pareto import standing
from volery.simulation.scenarios import Scenarios
from volery.simulation.task import Metric, Scores

_PARTS = 3
"""Every genome flies the first of this many parts of the trials."""
_LANES = 16
"""A group of this many genomes costs as much as one. It is not this machine's figure, so no result depends on that."""


class Trials(NamedTuple):
    """The results of a generation, each (genomes, scenarios)."""

    values: Scores
    flown: NDArray[np.bool_]
    """False where a genome was stopped, and its value is an estimate."""


def mean_fitness(values: Scores, objectives: Mapping[str, Metric]) -> NDArray[np.float64]:
    """(genomes, objectives). A genome that lacks one objective is last in all."""
    merit = np.stack([fitness(values[n].mean(axis=1), metric) for n, metric in objectives.items()], axis=1)
    merit[np.isinf(merit).any(axis=1)] = -np.inf
    return merit


def raced(
    fly: Callable[[Genomes, Scenarios], Scores],
    genomes: Genomes,
    scenarios: Scenarios,
    objectives: Mapping[str, Metric],
    share: float,
) -> Trials:
    """At most `share` of the genomes, and any that give NaN, are stopped after the first trials."""
    flown = np.ones((len(genomes), len(scenarios)), bool)
    if not share:
        return Trials(fly(genomes, scenarios), flown)
    cut = math.ceil(len(scenarios) / _PARTS)
    first = fly(genomes, scenarios[:cut])
    finishers = _finishers(standing(mean_fitness(first, objectives)), share)
    flown[~finishers, cut:] = False
    rest = fly(genomes[finishers], scenarios[cut:]) if finishers.any() else {}
    values = {}
    for name, own in first.items():
        later = np.repeat(own.mean(axis=1, keepdims=True, dtype=float), len(scenarios) - cut, axis=1)
        if name in rest:
            if name in objectives:
                # To rank the stopped below all finishers would favour a bold genome that fails later on.
                later[:] = np.ma.masked_invalid(rest[name]).mean(axis=0, dtype=float).filled(np.nan)
            later[finishers] = rest[name]
        values[name] = np.hstack([own, later])
    return Trials(values, flown)


def _finishers(merit: NDArray[np.float64], share: float) -> NDArray[np.bool_]:
    """Ties all go on: to stop some of them would give the search a difference that no trial has shown."""
    count = max(len(merit) - math.floor(round(share * len(merit), 6)), 1)
    if (whole_groups := math.ceil(count / _LANES) * _LANES) < len(merit):
        count = whole_groups
    finishers: NDArray[np.bool_] = (merit >= np.sort(merit)[-count]) & np.isfinite(merit)
    return finishers
