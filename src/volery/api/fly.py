"""`fly`."""

import importlib.util
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from volery.api.options import check_start
from volery.support.errors import InputError, missing_extra
from volery.tasks.follow.station.app import HIGHEST, LOWEST, MOST_DRONES
from volery.tasks.follow.station.pilots import KeyPilot, PathPilot, Pilot
from volery.tasks.follow.waypoints import Waypoints

if TYPE_CHECKING:
    from volery.tasks.follow.station.ground_station import GroundStation

_FASTEST = 2.5
"""m/s, as the fastest swarm. The app holds the leader to its own controller's limit."""


@dataclass(frozen=True)
class FlightResult:
    ended: str
    """Why it ended, in words."""
    failed: bool
    """Whether a fault ended it, or a drone was not seen to land."""
    logs: list[Path]
    """Each drone's, by rank. Empty if there was no take-off."""
    ranges: list[list[float]]
    """At the end, from each drone to each other, m. NaN where there was none."""
    antenna_delays: list[float]
    """m."""


def fly(
    *uris: str,
    path: str | Path | None = None,
    out: str | Path | None = None,
    height: float = 0.5,
    speed: float = 0.3,
    fence: float = 10.0,
    ceiling: float = 3.5,
    longest_flight: float = 420.0,
    start: Sequence[float] | None = None,
    check: bool = False,
    antennas: float | None = None,
) -> FlightResult:
    """Fly the Crazyflies at these cflib addresses, ranked in this order, and land them however it ends.

    The leader follows the keys, or the CSV file `path`. Without a terminal, a path takes off at once. The logs go
    into the folder `out`. `start` is each follower's view of the drone before it: x, y and heading.
    No motor turns with `check`, which runs the self-test, nor with `antennas`, the distance between two or three
    drones whose antenna delays are to be calibrated. What prevents a take-off raises `InputError`.
    """
    limits = {"height": height, "fence": fence, "ceiling": ceiling, "longest_flight": longest_flight}
    _check_drones(uris, antennas)
    _check_figures({**limits, "speed": speed, **({} if antennas is None else {"antennas": antennas})})
    check_start(start)
    grounded = check or antennas is not None
    if check + (antennas is not None) + (path is not None or out is not None) > 1:
        raise InputError("--check and --antennas fly nothing, so each goes alone, without --path or --out")
    pilot = _pilot(path, speed, fence)
    folder = Path(out or time.strftime("flights/%Y-%m-%d-%H%M%S"))
    if any(folder.glob("*")):
        raise InputError(f"{folder}: already holds other files; choose an empty or new folder")
    if not all(map(importlib.util.find_spec, ("cflib", "prompt_toolkit"))):
        raise missing_extra("volery fly", "crazyflie")
    from volery.tasks.follow.station.antennas import calibrate_antennas
    from volery.tasks.follow.station.ground_station import KeyPressError, StopError, ground_station
    from volery.tasks.follow.station.terminal import has_keyboard

    if not (grounded or path or has_keyboard()):
        raise InputError("steering by keys needs a terminal; without one, give --path")
    pose = dict(zip(("leader_x", "leader_y", "leader_heading"), start or (), strict=False))
    with ground_station(uris) as station:
        try:
            station.set_up({**limits, **pose, "typed": bool(pose)})
            if antennas is not None:
                calibrate_antennas(station, antennas)
                ended = "the antenna delays are stored"
            elif check:
                station.watch()
                station.self_test()
                ended = "the self-test passed"
            else:
                _check_bearings(station, start)
                station.await_go()
                station.fly(pilot, folder)
                ended = "the path is flown"
            failed = False
        except StopError as stop:
            ended, failed = str(stop), not isinstance(stop, KeyPressError)
            if failed and station.recorder is None:
                raise
        ranges = [list(link.ranges) for link in station.links]
        delays = [link.parameter("antenna_delay") for link in station.links]
    ended += "".join(f"; drone {rank} was not seen to land" for rank in station.unaccounted)
    logs = station.recorder.paths if station.recorder else []
    return FlightResult(ended, failed or bool(station.unaccounted), logs, ranges, delays)


def _check_drones(uris: Sequence[str], antennas: float | None) -> None:
    if not 1 <= len(uris) <= MOST_DRONES:
        raise InputError(f"give the addresses of 1 to {MOST_DRONES} drones, as in radio://0/80/2M/E7E7E7E701")
    if len({uri.lower() for uri in uris}) < len(uris):
        raise InputError("an address is given twice; each drone needs its own")
    if antennas is not None and len(uris) not in (2, 3):
        raise InputError("--antennas: takes two or three drones, since no more can stand equally far apart")


def _check_figures(figures: dict[str, float]) -> None:
    for name, value in figures.items():
        if not 0 < value < 1e6:
            raise InputError(f"--{name.replace('_', '-')}: should be a number above 0, not {value:g}")
    if not LOWEST <= figures["height"] <= HIGHEST or figures["height"] >= figures["ceiling"]:
        raise InputError(f"--height: should be from {LOWEST:g} to {HIGHEST:g} m, and under --ceiling")
    if figures["speed"] > _FASTEST:
        raise InputError(f"--speed: should be {_FASTEST:g} m/s at most")


def _pilot(path: str | Path | None, speed: float, fence: float) -> Pilot:
    if path is None:
        return KeyPilot(speed)
    waypoints = Waypoints.read(Path(path))
    if (fastest := waypoints.top_speed(math.inf)) > speed * 1.01:
        raise InputError(f"{path}: is as fast as {fastest:.2f} m/s; slow it down, or raise --speed")
    if (reach := abs(waypoints.points).max()) >= fence:
        raise InputError(f"{path}: leads {reach:.1f} m from its start, which is past --fence")
    return PathPilot(waypoints, speed)


def _check_bearings(station: "GroundStation", start: Sequence[float] | None) -> None:
    if start is None and not all(link.parameter("blind") for link in station.links[1:]):
        raise InputError("these followers cannot find their bearings; give --start X,Y,HEADING")
