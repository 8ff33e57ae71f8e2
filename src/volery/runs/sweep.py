"""A sweep's folder: a run for each setting and seed, and sweep.json, which says what they are."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import Field

from volery.runs.controller_files import SCORES_FILE
from volery.runs.experiment import Experiment
from volery.runs.folder import SETTING_PREFIX, RunFolder
from volery.runs.layers import Table
from volery.runs.metrics import chosen_metrics, headline_of
from volery.runs.plan import FORMAT, check_format
from volery.runs.record import read_history
from volery.simulation.task import Metric
from volery.support.errors import InputError
from volery.support.files import read_json, write_text
from volery.support.settings import Settings
from volery.support.validation import naming, validated

SWEEP_FILE = "sweep.json"
MAX_RUNS = 100_000


def sweep_command(folder: str, seeds: int) -> list[str]:
    """Repeats a sweep from what its folder keeps, wherever its experiment was. It still needs `--out`."""
    return ["volery", "sweep", f"{folder}/{SWEEP_FILE}", "--seeds", str(seeds)]


class Point(Settings):
    settings: dict[str, Any]
    """Its values of the grid's keys."""
    generations: int = Field(ge=1)
    objectives: tuple[str, ...]
    """What the history's `best` is, stage by stage."""


class Manifest(Settings):
    """With the runs' own tables this is all that a report needs, so it never loads a task."""

    format: int = FORMAT
    about: str
    first_seed: int = Field(ge=0)
    seeds: int = Field(ge=1, le=MAX_RUNS)
    points: tuple[Point, ...] = Field(min_length=1)
    metrics: dict[str, Metric]
    headline: tuple[str, ...] = Field(min_length=1)

    @classmethod
    def of(cls, points: Sequence[Table], experiments: Sequence[Experiment], seeds: int) -> "Manifest":
        tasks = [experiment.stages[-1].task for experiment in experiments]
        metrics = {name: metric for task in tasks for name, metric in chosen_metrics(task, None).items()}
        for name in metrics.keys() & {"setting", "seed"}:
            raise InputError(f"a sweep's table has its own column {name!r}; give the metric another name")
        return cls(
            about=experiments[0].plan.about,
            first_seed=experiments[0].plan.seed,
            seeds=seeds,
            points=tuple(
                Point(
                    settings=point,
                    generations=experiment.search.generations,
                    objectives=tuple(dict.fromkeys(stage.objectives[0] for stage in experiment.stages)),
                )
                for point, experiment in zip(points, experiments, strict=True)
            ),
            metrics=metrics,
            headline=tuple(name for name in headline_of(tasks[0]) if name in metrics),
        )

    @property
    def all_seeds(self) -> range:
        return range(self.first_seed, self.first_seed + self.seeds)


@dataclass(frozen=True)
class SweepFolder:
    path: Path

    def setting(self, number: int) -> Path:
        """Counted from 0 here, and from 1 on disk."""
        return self.path / f"{SETTING_PREFIX}{number + 1}"

    def run(self, number: int, seed: int) -> Path:
        return self.setting(number) / f"seed-{seed}"

    def manifest(self) -> Manifest:
        stored = read_json(self.path / SWEEP_FILE)
        with naming(self.path / SWEEP_FILE):
            check_format(stored if isinstance(stored, dict) else {})
            if isinstance(stored, dict):
                stored.pop("arguments", None)  # Format 1 kept its command line here.
            manifest = validated(Manifest, stored)
            for name in set(manifest.headline) - manifest.metrics.keys():
                raise InputError(f"is damaged (it does not define the metric {name!r})")
        return manifest

    def is_finished(self, number: int, seed: int, generations: int) -> bool:
        """A run writes its scores last. Those of a run that has since been lengthened do not count."""
        run = self.run(number, seed)
        return (run / SCORES_FILE).exists() and len(read_history(run)["generation"]) >= generations

    def begin(self, manifest: Manifest, experiments: Sequence[Experiment]) -> list[Experiment]:
        """Store the sweep, or check it against the stored one. Returns each setting's experiment as it will run."""
        if (self.path / SWEEP_FILE).exists():
            self._check_continues(self.manifest(), manifest)
        else:
            self._write(manifest)
        # Each setting keeps its experiment as a run would, which refuses any change but a longer budget.
        begun = [RunFolder(self.setting(n)).begin(experiment)[0] for n, experiment in enumerate(experiments)]
        self._write(manifest)
        return begun

    def remaining(
        self, manifest: Manifest, experiments: Sequence[Experiment]
    ) -> Iterator[tuple[Path, Experiment]]:
        """Seed by seed, so that a sweep that is cut short has about as many runs of each setting."""
        for seed in manifest.all_seeds:
            for number, experiment in enumerate(experiments):
                if not self.is_finished(number, seed, experiment.search.generations):
                    # The seeds share their tasks, and so the compiled kernels.
                    plan = experiment.plan.model_copy(update={"seed": seed})
                    yield self.run(number, seed), replace(experiment, plan=plan)

    def _check_continues(self, stored: Manifest, wanted: Manifest) -> None:
        with naming(self.path):
            if [point.settings for point in stored.points] != [point.settings for point in wanted.points]:
                raise InputError(
                    f"cannot resume with another --grid; {SWEEP_FILE} holds the one it began with"
                )
            if wanted.seeds < stored.seeds:
                raise InputError(
                    f"cannot resume with fewer seeds: --seeds was {stored.seeds}, and is now {wanted.seeds}"
                )

    def _write(self, manifest: Manifest) -> None:
        write_text(self.path / SWEEP_FILE, json.dumps(manifest.model_dump(mode="json"), indent=1) + "\n")
