import json
from pathlib import Path
from typing import Annotated

import typer

import volery
from volery.cli import options

Log = Annotated[
    Path, typer.Argument(help="A CSV file, cfclient's folder, an SD-card log, a .ulg, a .bin or a ROS 2 bag.")
]
MotionCapture = Annotated[Path | None, typer.Argument(help="The same flight's motion capture, on any clock.")]
Drone = Annotated[str | None, typer.Option(metavar="NAME", help="Its namespace, in a bag of several.")]
Leader = Annotated[str | None, typer.Option(metavar="NAME", help="The drone ahead, in a bag or a capture.")]


def calibrate(
    log: Log,
    motion_capture: MotionCapture = None,
    drone: Drone = None,
    leader: Leader = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A CSV file for task.recorded_errors.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Fit a vehicle's lag and its sensors' errors to a recorded flight, and print them as settings.

    Example: volery calibrate flight.ulg capture.csv > my-drone.toml
    """
    calibration = volery.calibrate(log, motion_capture, drone=drone, leader=leader, out=out)
    values = {name: fitted.value for name, fitted in calibration.fitted.items()}
    print(json.dumps(values) if as_json else calibration.to_toml())
    for sentence in (*calibration.shortfalls(), *calibration.notes):
        typer.echo(sentence, err=True)
