from pathlib import Path
from typing import Annotated

import typer

import volery
from volery.cli import options


def evolve(
    experiment: options.Experiment,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The run folder; by default a new one under runs/.")
    ] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Continue the run in --out.")] = False,
    start: Annotated[
        str | None, typer.Option(metavar="CONTROLLER", help="Tune this controller further.")
    ] = None,
    seed: Annotated[
        int | None, typer.Option(metavar="N", help="Fixes the run; by default the experiment's, or 0.")
    ] = None,
    settings: options.Set = None,
    threads: options.Threads = None,
    device: options.Device = "cpu",
    cluster: options.Cluster = None,
    report: options.Report = True,
) -> None:
    """Evolve a controller, and score the champion on fresh scenarios.

    Example: volery evolve follow --out runs/first --set task.followers=4
    """
    from volery.cli.results import print_results

    with options.resumable():
        run = volery.evolve(
            experiment,
            out,
            resume=resume,
            start=start,
            seed=seed,
            settings=settings,
            threads=threads,
            device=device,
            cluster=cluster,
            report=report,
        )
    print_results([run.scores])
    options.say_saved(run.folder, report)
