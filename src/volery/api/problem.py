"""`Problem`: genomes in, scores out."""

import weakref
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from volery.api.options import check_range, check_seed, chosen_simulator
from volery.runs.controller import save_controller
from volery.runs.evaluation import chosen_metrics
from volery.runs.experiment import Experiment
from volery.runs.layers import Overrides
from volery.runs.plan import MAX_TRIALS
from volery.search.base import Genomes, stack
from volery.search.vectors import VectorSpace
from volery.simulation.scenarios import Purpose, Scenarios
from volery.simulation.task import Scores
from volery.support.errors import InputError
from volery.support.mistakes import explained


class Problem:
    """The last stage's task of an experiment, for an optimiser of your own.

    With `cluster`, use it in a `with` block, or call `close`.
    """

    def __init__(
        self,
        experiment: str | Path,
        *,
        settings: Overrides = None,
        threads: int | None = None,
        device: str = "cpu",
        cluster: str | None = None,
    ) -> None:
        self.task = Experiment.load(experiment, settings).stages[-1].task
        self.space: Any = self.task.space()
        """For genomes of numbers, it has `size`, `low`, `high` and `start`."""
        self.metrics = self.task.metrics()
        """Each says whether "higher" or "lower" is `better`."""
        self._open = ExitStack()
        # At the latest as Python exits, while the modules that closing needs are still whole.
        weakref.finalize(self, self._open.close)
        self._simulator = self._open.enter_context(
            chosen_simulator([self.task], threads=threads, device=device, cluster=cluster)
        )

    def score(
        self,
        genomes: ArrayLike | Sequence[str],
        *,
        trials: int = 8,
        seed: int = 0,
        metrics: Sequence[str] | None = None,
    ) -> Scores:
        """Each metric, shaped (genomes, trials), and NaN for an episode that broke down.

        A genome is a row of numbers, clipped to its bounds, or a program's text. All fly the same scenarios,
        which `seed` chooses and which `evaluate` never uses. Only the named `metrics` are computed.
        """
        check_range("trials", trials, 1, MAX_TRIALS)
        check_seed(seed)
        names = list(chosen_metrics(self.task, [metrics] if isinstance(metrics, str) else metrics))
        scenarios = Scenarios.draw(Purpose.EVOLUTION, seed, trials, label="problem")
        with explained():
            return self._simulator.score(self.task, self._rows(genomes), scenarios, names)

    def save(self, genome: ArrayLike | str, path: str | Path, about: str = "") -> Path:
        """Write a controller file, for `evaluate`, `simulate`, `export` and the rest.

        It replaces only an earlier one. Any file that the task reads is copied to inputs/ beside it.
        """
        if Path(path).suffix.lower() != ".json":
            raise InputError(f"{path}: should end in .json")
        save_controller(Path(path), self.task, self._rows([genome])[0], about)
        return Path(path)

    def close(self) -> None:
        self._open.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _rows(self, genomes: Any) -> Genomes:
        if not isinstance(self.space, VectorSpace):
            if isinstance(genomes, str) or not len(genomes):
                raise InputError("genomes: should be a list of one or more programs")
            return stack([self.space.decode(text)[None] for text in genomes])
        wanted = f"genomes: should be one or more rows of {self.space.size} numbers"
        try:
            rows = np.asarray(genomes, float)
        except (TypeError, ValueError):
            raise InputError(wanted) from None
        if rows.shape[1:] != (self.space.size,) or not len(rows):
            raise InputError(f"{wanted}, not shaped {rows.shape}")
        if np.isnan(rows).any():
            raise InputError(f"genomes: row {np.isnan(rows).any(axis=1).argmax()} holds NaN")
        return self.space.legal(rows)
