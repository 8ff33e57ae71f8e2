"""Where episodes run, and the threads that share them."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from functools import cache


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass(frozen=True)
class Compute:
    """The hardware to use. The number of threads never changes a result."""

    threads: int = field(default_factory=available_cores)
    device: str = "cpu"
    """Or "cuda", for a task that `runs_on_gpu`."""

    def in_parallel(self, work: Callable[[int, int], object], most: int) -> None:
        """Call `work(worker, workers)` once on each of at most `most` threads. It should release the GIL."""
        workers = max(1, min(self.threads, most))
        others = [_pool(self.threads, os.getpid()).submit(work, n, workers) for n in range(1, workers)]
        try:
            work(0, workers)
        finally:
            for other in others:
                other.result()

    def in_background(
        self, work: Callable[[int, int], object], most: int, stop: Callable[[], object]
    ) -> None:
        """The same, while this thread only waits, and so hears Ctrl-C. Then `stop` should end the work."""
        if threading.current_thread() is not threading.main_thread():
            return self.in_parallel(work, most)
        workers = max(1, min(self.threads, most))
        running: list[Future[object]] = []
        try:
            running += (_pool(self.threads, os.getpid()).submit(work, n, workers) for n in range(workers))
            for each in running:
                each.result()
        except BaseException:
            stop()
            wait(running)
            raise
        return None


@cache
def _pool(threads: int, _process: int) -> ThreadPoolExecutor:
    # Keyed on the process, since a forked child inherits a pool whose threads are gone.
    return ThreadPoolExecutor(threads, thread_name_prefix="volery")
