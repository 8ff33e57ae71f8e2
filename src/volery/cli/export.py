from pathlib import Path
from typing import Annotated

import typer

import volery
from volery.cli import options


def export(
    controller: options.Controller,
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new or empty folder.")],
    target: Annotated[str, typer.Option(metavar="NAME", help="c, swarm, crazyflie or paparazzi.")] = "c",
    role: Annotated[
        str | None, typer.Option(metavar="NAME", help="Whose controller, where a task has several.")
    ] = None,
    on: options.On = None,
    settings: options.Set = None,
) -> None:
    """Write a controller as firmware sources.

    Example: volery export builtin:follow --target crazyflie --out app
    """
    for file in volery.export(controller, out, target=target, role=role, on=on, settings=settings):
        typer.echo(f"Wrote {file}", err=True)
