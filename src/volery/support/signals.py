"""Putting off the signals that would end a process, until its drones are safe."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

SIGNALS = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT") if hasattr(signal, name)
]


@contextmanager
def catching_signals(on_signal: Callable[[int], None]) -> Iterator[None]:
    """One that is ignored, as under nohup, stays so. Only the main thread can catch any."""
    allowed = threading.current_thread() is threading.main_thread()
    wanted = [number for number in SIGNALS if allowed and signal.getsignal(number) != signal.SIG_IGN]
    before = {number: signal.signal(number, lambda caught, _: on_signal(caught)) for number in wanted}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
