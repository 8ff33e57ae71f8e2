"""`sweep`."""

import json
import shlex
from pathlib import Path
from typing import Any

from volery.api.evolve import run_in
from volery.api.options import check_range, check_seed, chosen_simulator
from volery.api.report import closing_report
from volery.reporting.notebook import Sweep
from volery.runs.effects import check_experiments
from volery.runs.evolution import check_runnable
from volery.runs.experiment import EXPERIMENT_FILE, Experiment
from volery.runs.experiment_text import inline
from volery.runs.folder import RunFolder, claimed
from volery.runs.grid import Grid, grid_points
from volery.runs.layers import Overrides, Table, dotted
from volery.runs.progress import progress_bar
from volery.runs.sweep import MAX_RUNS, SWEEP_FILE, Manifest, SweepFolder, sweep_command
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
    `experiment` may be the sweep.json of an earlier sweep, which stands for its settings and its grid.
    """
    changes, points = _plain(dotted(settings)), _plain(grid_points(grid))
    sources = [experiment] * len(points)
    if Path(experiment).name == SWEEP_FILE:
        points, sources = _stored_points(SweepFolder(Path(experiment).parent), changes, grid)
    check_range("seeds", seeds, 1, MAX_RUNS // len(points))
    if "seed" in points[0]:
        raise InputError("--grid: cannot vary the seed; give --seeds N, and --seed for the first")
    if len({inline(point) for point in points}) < len(points):
        raise InputError("--grid: lists a value twice")
    folder = SweepFolder(Path(out))
    has_begun = resume and (folder.path / SWEEP_FILE).exists()
    experiments = []
    for number, (source, point) in enumerate(zip(sources, points, strict=True)):
        load = RunFolder(folder.setting(number)).to_resume if has_begun else Experiment.load
        experiments.append(load(source, changes | (point if source is experiment else {}), seed))
    with naming(experiment):
        for planned in experiments:
            check_runnable(planned)
        if not has_begun:
            check_experiments(experiments)
    check_seed(experiments[0].plan.seed + seeds - 1)
    manifest = Manifest.of(points, experiments, seeds)

    tasks = [task for planned in experiments for task in planned.tasks()]
    with (
        chosen_simulator(tasks, threads=threads, device=device, cluster=cluster) as simulator,
        claimed(folder.path, SWEEP_FILE, resume),
    ):
        begun = folder.begin(manifest, experiments)
        try:
            runs = list(folder.remaining(manifest, begun))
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
            command = shlex.join([*sweep_command(str(out), seeds), "--out", str(out), "--resume"])
            raise Interrupted(f"Stopped and saved. To go on: {command}") from None
        if report:
            closing_report(folder.path, lambda: _write_report(study))
    return study


def _write_report(study: Sweep) -> None:
    from volery.reporting.sweep_page import write_sweep_report

    write_sweep_report(study)


def _plain(values: Any) -> Any:
    """As JSON will give them back, so that a path or a NumPy number is the same setting on resuming."""
    return json.loads(json.dumps(values, default=lambda x: x.tolist() if hasattr(x, "tolist") else str(x)))


def _stored_points(folder: SweepFolder, changes: Table, grid: Grid) -> tuple[list[Table], list[str | Path]]:
    """An earlier sweep's grid, and the experiment that it keeps for each point."""
    points = [point.settings for point in folder.manifest().points]
    if grid or changes.keys() & points[0].keys():
        raise InputError(
            f"{folder.path / SWEEP_FILE}: has its own grid, which --grid and --set cannot change"
        )
    return points, [folder.setting(number) / EXPERIMENT_FILE for number in range(len(points))]
