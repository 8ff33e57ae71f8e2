from pathlib import Path
from typing import Annotated

import typer

import volery
from volery.cli import options


def ros(
    controller: options.Controller,
    drone: Annotated[
        str | None, typer.Option(metavar="N|NAME", help="Be this drone's process. A chain's leader is 0.")
    ] = None,
    traffic: Annotated[
        bool, typer.Option("--traffic", help="Be a cleaning fleet's traffic service.")
    ] = False,
    swarm: Annotated[
        bool, typer.Option("--swarm", help="Be the simulated drones, and start nothing else.")
    ] = False,
    real: Annotated[
        bool, typer.Option("--real", help="Command real drones, on the network and in ROS_DOMAIN_ID.")
    ] = False,
    on: options.On = None,
    trial: Annotated[int, typer.Option(metavar="N", help="Which trial of `evaluate` to fly, from 0.")] = 0,
    seed: options.Seed = 0,
    settings: options.Set = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The simulated flight, as .csv or .mcap.")
    ] = None,
) -> None:
    """Run a controller over ROS 2, with one process for each drone.

    By itself this starts them all, and a simulated swarm that stays on this machine.

    Example: volery ros builtin:follow --drone 1 --real --set ros.stack=aerostack2
    """
    run = volery.ros(
        controller,
        drone=drone,
        traffic=traffic,
        swarm=swarm,
        real=real,
        on=on,
        trial=trial,
        seed=seed,
        settings=settings,
        out=out,
    )
    for name, value in run.figures.items() if run else ():
        print(f"{name:16}{value:g}")
    if out is not None:
        typer.echo(f"Wrote {out}", err=True)
