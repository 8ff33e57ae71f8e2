"""Scores controllers on scenarios that evolution never meets."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from volery.runs.controller import Candidate
from volery.runs.progress import progress_bar
from volery.runs.simulator import BuiltinSimulator, OutsideSimulator, Simulator
from volery.runs.statistics import Summary, fitness, paired_difference, summary
from volery.simulation.scenarios import Purpose, Scenarios
from volery.simulation.task import Metric, Task
from volery.support.errors import InputError, suggestion

_FIRST_BATCH = 32
_SECONDS_PER_BATCH = 0.5


@dataclass(frozen=True)
class Result:
    """One controller's scores at one point of a grid."""

    controller: str
    trials: int
    metrics: dict[str, Summary]
    worst_trial: int
    """By the first metric. `simulate` replays it, given the same seed."""
    broken_trials: int
    """Those that gave NaN. They count as failures in a rate, and are left out of any other mean."""
    settings: dict[str, Any]
    """The point of the grid."""
    differences: dict[str, Summary]
    """From the first controller, trial by trial. Empty for the first, and where `unlike` is not."""
    definitions: Mapping[str, Metric] = field(repr=False)
    values: Mapping[str, NDArray[np.float64]] = field(repr=False, compare=False)
    """Each metric in each trial."""
    simulator: str | None = None
    """The outside simulator that flew them, if any."""
    builtin: dict[str, Summary] = field(default_factory=dict)
    """With an outside simulator: the same trials in the built-in one."""
    gaps: dict[str, Summary] = field(default_factory=dict)
    """And the outside one's values less those, trial by trial."""
    unlike: Sequence[str] = ()
    """The settings in which its task differs from the first controller's."""

    def to_json(self) -> dict[str, Any]:
        def plain(summaries: dict[str, Summary]) -> dict[str, Any]:
            return {
                name: {k: v for k, v in asdict(s).items() if k != "p95" or v is not None}
                for name, s in summaries.items()
            }

        always = {"controller": self.controller, "trials": self.trials, "metrics": plain(self.metrics)}
        sometimes = {
            "settings": self.settings,
            "differences": plain(self.differences),
            "unlike": list(self.unlike),
            "broken_trials": self.broken_trials,
            "simulator": self.simulator,
            "builtin": plain(self.builtin),
            "gaps": plain(self.gaps),
        }
        return (
            always
            | {"worst_trial": self.worst_trial}
            | {key: value for key, value in sometimes.items() if value}
        )


def chosen_metrics(
    task: Task, names: Sequence[str] | None, key: str = "metric", simulator: Simulator | None = None
) -> dict[str, Metric]:
    """The named metrics, or all that the task reports."""
    known = simulator.metrics(task) if isinstance(simulator, OutsideSimulator) else task.metrics()
    for name in set(names or ()) - known.keys():
        raise InputError(f"{key}: {name!r} is unknown. {suggestion(name, known)}")
    return {name: known[name].plain() for name in names or known if names or known[name].reported}


def evaluation_scenarios(seed: int, count: int, first: int = 0) -> Scenarios:
    return Scenarios.draw(Purpose.EVALUATION, seed, count, first=first)


def evaluated(
    candidates: Sequence[Candidate],
    simulator: Simulator,
    *,
    trials: int,
    seed: int,
    metrics: Sequence[str] | None = None,
    settings: Mapping[str, Any] | None = None,
    progress: bool = False,
) -> list[Result]:
    """Every candidate flies the same scenarios, and is compared with the first if it flies the same task."""
    scenarios = evaluation_scenarios(seed, trials)
    results: list[Result] = []
    for candidate in candidates:
        definitions = chosen_metrics(candidate.task, metrics, simulator=simulator)
        values = _flown(candidate, simulator, scenarios, list(definitions), progress)
        unlike = candidate.unlike(candidates[0]) if results else []
        result = summarised(candidate.name, definitions, values, [] if unlike else results, settings)
        results.append(replace(result, unlike=unlike))
        if isinstance(simulator, OutsideSimulator):
            results[-1] = _with_gaps(results[-1], candidate, simulator, scenarios)
    return results


def _with_gaps(
    result: Result, candidate: Candidate, simulator: OutsideSimulator, scenarios: Scenarios
) -> Result:
    shared = {name: m for name, m in result.definitions.items() if name in candidate.task.metrics()}
    values = _flown(candidate, BuiltinSimulator(simulator.compute), scenarios, list(shared), progress=False)
    return replace(
        result,
        simulator=simulator.name,
        builtin={name: summary(values[name], metric) for name, metric in shared.items()},
        gaps={name: paired_difference(result.values[name], values[name], m) for name, m in shared.items()},
    )


def summarised(
    controller: str,
    definitions: Mapping[str, Metric],
    values: Mapping[str, NDArray[np.float64]],
    earlier: Sequence[Result],
    settings: Mapping[str, Any] | None = None,
) -> Result:
    """Trials that have been flown, compared with the first of `earlier`, if there is one."""
    first, leading = earlier[0].values if earlier else {}, next(iter(definitions))
    return Result(
        controller=controller,
        trials=len(values[leading]),
        metrics={name: summary(values[name], metric) for name, metric in definitions.items()},
        worst_trial=int(fitness(values[leading], definitions[leading]).argmin()),
        broken_trials=int(np.any([~np.isfinite(values[name]) for name in definitions], axis=0).sum()),
        settings=dict(settings or {}),
        differences={
            n: paired_difference(values[n], first[n], m) for n, m in definitions.items() if n in first
        },
        definitions=definitions,
        values=values,
    )


def _flown(
    candidate: Candidate, simulator: Simulator, scenarios: Scenarios, metrics: list[str], progress: bool
) -> dict[str, NDArray[np.float64]]:
    """In batches that grow until they take long enough to keep the threads busy."""
    values = {name: np.empty(len(scenarios)) for name in metrics}
    done, batch = (
        0,
        2 * simulator.compute.threads if isinstance(simulator, OutsideSimulator) else _FIRST_BATCH,
    )
    with progress_bar(candidate.name, len(scenarios), progress) as advance:
        while done < len(scenarios):
            began, part = time.monotonic(), slice(done, done + batch)
            for name, scores in simulator.score(
                candidate.task, candidate.genome[None], scenarios[part], metrics
            ).items():
                values[name][part] = scores[0]
            done = min(done + batch, len(scenarios))
            batch *= 2 if time.monotonic() - began < _SECONDS_PER_BATCH else 1
            advance(done, "trials")
    return values
