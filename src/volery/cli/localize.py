import json
from pathlib import Path
from typing import Annotated

import typer

import volery
from volery.cli import options
from volery.cli.calibrate import Drone, Leader, Log, MotionCapture


def localize(
    log: Log,
    motion_capture: MotionCapture = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="A CSV file for the estimates.")] = None,
    controller: Annotated[str | None, typer.Option(metavar="NAME", help="Run this one's own filter.")] = None,
    start: Annotated[str | None, typer.Option(metavar="X,Y,HEADING", help="The leader's first pose.")] = None,
    drone: Drone = None,
    leader: Leader = None,
    settings: options.Set = None,
    as_json: options.Json = False,
) -> None:
    """Run the relative filter over a recorded flight.

    Example: volery localize flight.csv --out estimate.csv
    """
    result = volery.localize(
        log,
        out,
        controller=controller,
        start=options.start_pose(start),
        settings=settings,
        motion_capture=motion_capture,
        drone=drone,
        leader=leader,
    )
    for note in result.notes:
        typer.echo(note, err=True)
    summary = result.to_json()
    if as_json:
        print(json.dumps(summary, indent=1))
        return
    print("{seconds:.1f} s, {ranges:,} ranges".format(**summary))
    print("Started from x {:.2f} m, y {:.2f} m, heading {:.2f} rad".format(*result.start))
    if result.range_residual is not None:
        print(f"Mean range residual: {result.range_residual:.3f} m")
    if "mean_error" in summary:
        print("Mean error: {mean_error:.3f} m; 95% of the time under {p95_error:.3f} m".format(**summary))
