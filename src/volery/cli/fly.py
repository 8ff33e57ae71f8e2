from pathlib import Path
from typing import Annotated

import typer

import volery
from volery.cli import options


def fly(
    uris: Annotated[
        list[str], typer.Argument(metavar="URI...", help="The drones' addresses, the leader's first.")
    ],
    path: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A CSV of t,x,y for the leader, in place of the keys.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="For the logs; by default, flights/DATE-TIME.")
    ] = None,
    height: Annotated[float, typer.Option(metavar="M", help="Above the floor.")] = 0.5,
    speed: Annotated[float, typer.Option(metavar="M/S", help="The most that the leader is asked for.")] = 0.3,
    fence: Annotated[
        float, typer.Option(metavar="M", help="All land if one is so far from its take-off.")
    ] = 10,
    ceiling: Annotated[float, typer.Option(metavar="M", help="All land if one is so high.")] = 3.5,
    longest_flight: Annotated[float, typer.Option(metavar="S", help="All land after so long.")] = 420,
    start: Annotated[
        str | None, typer.Option(metavar="X,Y,HEADING", help="Each follower's view of the drone before it.")
    ] = None,
    check: Annotated[
        bool, typer.Option("--check", help="Show the drones and their self-test; fly none.")
    ] = False,
    antennas: Annotated[
        float | None, typer.Option(metavar="M", help="Calibrate two or three drones that stand so far apart.")
    ] = None,
) -> None:
    """Fly Crazyflies that run the exported app. Any key that does not steer lands them.

    Example: volery fly radio://0/80/2M/E7E7E7E701 radio://0/80/2M/E7E7E7E702 --check
    """
    result = volery.fly(
        *uris,
        path=path,
        out=out,
        height=height,
        speed=speed,
        fence=fence,
        ceiling=ceiling,
        longest_flight=longest_flight,
        start=options.start_pose(start),
        check=check,
        antennas=antennas,
    )
    print(f"Ended: {result.ended}.")
    for uri, delay in zip(uris, result.antenna_delays, strict=True) if antennas else ():
        print(f"{uri}  {delay:+.3f} m")
    if result.logs:
        typer.echo(f"Saved in {result.logs[0].parent}", err=True)
    raise typer.Exit(int(result.failed))
