"""`sweep`."""

import json
import shlex
from pathlib import Path
from typing import Any

from volery.api.evolve import run_in
from volery.api.options import check_range, check_seed, chosen_simulator
from volery.api.report import closing_report
from volery.reporting.notebook import Sweep
from volery.runs.evolution import check_runnable
from volery.runs.experiment import Experiment
from volery.runs.experiment_text import inline
from volery.runs.folder import claimed
from volery.runs.grid import Grid, grid_points
from volery.runs.layers import Overrides, Table, dotted, parsed_value
from volery.runs.progress import progress_bar
from volery.runs.sweep import MAX_RUNS, SWEEP_FILE, Manifest, SweepFolder
from volery.support.errors import InputError, Interrupted
from volery.support.validation import naming


def sweep(
    experiment: str | Path,
    out: str | Path,
    *,
    seeds: int,
    grid: Grid = None,
    resume: bool = False,
    seed: int | None = None,
    settings: Overrides = None,
    threads: int | None = None,
    device: str = "cpu",
    cluster: str | None = None,
    report: bool = True,
    progress: bool = True,
) -> Sweep:
    """Evolve once for each of `seeds` seeds at each point of `grid`, and compare the points.

    `grid` gives several values for settings, as in `{"search.population": [32, 128]}`. The seeds count up from
    `seed`, by default the experiment's. With `resume`, a sweep may also be given more seeds or generations.
    """
    changes, points = _plain(dotted(settings)), _plain(grid_points(grid))
    check_range("seeds", seeds, 1, MAX_RUNS // len(points))
    if "seed" in points[0]:
        raise InputError("--grid: cannot vary the seed; give --seeds N, and --seed for the first")
    if len({inline(point) for point in points}) < len(points):
        raise InputError("--grid: lists a value twice")
    experiments = [Experiment.load(experiment, changes | point, seed) for point in points]
    with naming(experiment):
        for planned in experiments:
            check_runnable(planned)
    check_seed(experiments[0].plan.seed + seeds - 1)
    arguments = _arguments(seeds, seed, changes, points)
    manifest = Manifest.of(points, experiments, seeds, [Path(experiment).name, *arguments])

    folder, tasks = SweepFolder(Path(out)), [task for planned in experiments for task in planned.tasks()]
    with (
        chosen_simulator(tasks, threads=threads, device=device, cluster=cluster) as simulator,
        claimed(folder.path, SWEEP_FILE, resume),
    ):
        try:
            runs = list(folder.remaining(manifest, folder.begin(manifest, experiments)))
            generations, done = sum(planned.search.generations for _, planned in runs), 0
            with progress_bar(experiments[0].name, generations, progress and bool(runs)) as advance:
                for number, (path, planned) in enumerate(runs, 1):

                    def within(generation: int, note: str, before: int = done, number: int = number) -> None:
                        advance(before + generation, f"run {number} of {len(runs)}, {note}")

                    run_in(path, planned, simulator, resume=True, progress=within)
                    done += planned.search.generations
            study = Sweep.read(folder.path)
            study.write_tables()
        except KeyboardInterrupt:
            command = ["volery", "sweep", str(experiment), *arguments, "--out", str(out), "--resume"]
            raise Interrupted(f"Stopped and saved. To go on: {shlex.join(command)}") from None
        if report:
            closing_report(folder.path, lambda: _write_report(study))
    return study


def _write_report(study: Sweep) -> None:
    from volery.reporting.sweep_page import write_sweep_report

    write_sweep_report(study)


def _plain(values: Any) -> Any:
    """As JSON will give them back, so that a path or a NumPy number is the same setting on resuming."""
    return json.loads(json.dumps(values, default=lambda x: x.tolist() if hasattr(x, "tolist") else str(x)))


def _typed(value: Any) -> str:
    """A value as one would type it: a word needs no quotes."""
    return value if isinstance(value, str) and parsed_value(value) == value else inline(value)


def _arguments(seeds: int, seed: int | None, changes: Table, points: list[Table]) -> list[str]:
    arguments = ["--seeds", str(seeds), *([] if seed is None else ["--seed", str(seed)])]
    for key, value in changes.items():
        arguments += ["--set", f"{key}={_typed(value)}"]
    for key in points[0]:
        values = list({inline(point[key]): point[key] for point in points}.values())
        bare = all(isinstance(value, str) and "," not in value and _typed(value) == value for value in values)
        arguments += ["--grid", f"{key}={','.join(values if bare else map(inline, values))}"]
    return arguments
