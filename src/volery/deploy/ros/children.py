"""Starts the processes of a simulated run, and always stops them."""

import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

from volery.support.errors import InputError

_SECONDS_TO_STOP = 10


@contextmanager
def started(commands: Mapping[str, Sequence[str]]) -> Iterator[Callable[[], None]]:
    """Runs `volery` with each list of arguments. Yields a check that raises if one has failed."""
    children: dict[str, subprocess.Popen[bytes]] = {}

    def check() -> None:
        for name, child in children.items():
            if (status := child.poll()) not in (None, 0, 130):
                raise InputError(f"the process of {name} ended with status {status} before the flight")

    try:
        for name, arguments in commands.items():
            # Without -P, a user's own random.py or yaml.py in this folder would be imported in a library's place.
            children[name] = subprocess.Popen(
                [sys.executable, "-P", "-m", "volery", *arguments], stdin=subprocess.DEVNULL
            )
        yield check
    finally:
        for child in children.values():
            child.terminate()
        for child in children.values():
            with suppress(subprocess.TimeoutExpired):
                child.wait(_SECONDS_TO_STOP)
            child.kill()
