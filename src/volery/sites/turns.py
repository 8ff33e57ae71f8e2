"""Threads that lay out sites side by side.

NumPy and shapely let go of the GIL hundreds of times in one layout, and handing it over costs more than the call.
So the threads take turns at Python, and give up their turn only for a compiled kernel.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

Made = TypeVar("Made")

_MOST_AHEAD = 8
_this_thread = threading.local()


def in_turns(make: Callable[[int], Made], count: int, threads: int) -> Iterator[Made]:
    """`make(0)`, `make(1)` and so on, made a few ahead of their use."""
    turn = threading.Lock()

    def made(number: int) -> Made:
        _this_thread.turn = turn
        with turn:
            return make(number)

    waiting: deque[Future[Made]] = deque()
    with ThreadPoolExecutor(threads, thread_name_prefix="volery") as pool:
        for number in range(count):
            waiting.append(pool.submit(made, number))
            if len(waiting) > _MOST_AHEAD:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()


@contextmanager
def stepping_aside() -> Iterator[None]:
    """Let another thread of `in_turns` run Python meanwhile."""
    if (turn := getattr(_this_thread, "turn", None)) is None:
        yield
        return
    turn.release()
    try:
        yield
    finally:
        turn.acquire()
