"""The pilot's keys, and the table of drones."""

import math
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from prompt_toolkit.input import create_input
from prompt_toolkit.keys import Keys
from rich.console import Console, Group
from rich.live import Live
from rich.table import Table
from rich.text import Text

from volery.tasks.follow.station.crazyflie import DroneLink

Keyboard = Callable[[], list[str]]
"""Gives the keys pressed since it was last asked, in lower case."""


def has_keyboard() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


@contextmanager
def keyboard() -> Iterator[Keyboard | None]:
    """Ctrl-C, Ctrl-Z and Ctrl-S come as keys, so none of them can freeze the station. So does a hang-up."""
    if not has_keyboard():
        yield None
        return
    source = create_input()

    def pressed() -> list[str]:
        keys = [press.key for press in (*source.read_keys(), *source.flush_keys())]
        return [key.value if isinstance(key, Keys) else key.lower() for key in keys] + ["eof"] * source.closed

    with source.raw_mode():
        while source.read_keys():  # What was typed ahead must not take off.
            pass
        yield pressed


@contextmanager
def showing(links: Sequence[DroneLink], notice: Callable[[], str]) -> Iterator[None]:
    """Another thread draws, so a terminal that stalls or closes does not hold up the flight."""
    live = Live(
        get_renderable=lambda: Group(_table(links), Text(notice())),
        console=Console(stderr=True),
        redirect_stdout=False,
    )
    live.start()
    try:
        yield
    finally:
        with suppress(OSError):
            live.stop()


def _table(links: Sequence[DroneLink]) -> Table:
    headings = ("rank", "mode", "volts", "forward, left", "height", "ranges, by rank")
    table = Table(*headings, box=None, pad_edge=False)
    for link in links:
        if link.lost or (status := link.status) is None:
            table.add_row(str(link.rank), "no link")
        else:
            cells = map(_figures, ([status.battery], link.velocity, [status.own_height], link.ranges))
            table.add_row(str(link.rank), status.state, *cells)
    return table


def _figures(values: Sequence[float]) -> str:
    return " ".join(f"{value:5.2f}" if math.isfinite(value) else "    -" for value in values)
