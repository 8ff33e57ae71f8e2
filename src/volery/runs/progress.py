"""Progress on standard error: a bar on a terminal, and otherwise a line now and then."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

Advance = Callable[[int, str], None]
"""Takes how much is done in all, and a note."""

_SECONDS_BETWEEN_LINES = 10.0


@contextmanager
def progress_bar(title: str, total: int, shown: bool | Advance) -> Iterator[Advance]:
    """`shown` says whether to draw a bar, or is the `Advance` of one that several runs share."""
    if callable(shown):
        yield shown
    elif not shown or sys.stderr is None:
        yield lambda _done, _note: None
    elif sys.stderr.isatty() or "ipykernel" in sys.modules:
        from rich import progress
        from rich.console import Console

        with progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeRemainingColumn(),
            progress.TextColumn("{task.fields[note]}", markup=False),
            console=Console(stderr=True),
            transient=True,
            refresh_per_second=4,
        ) as bar:
            row = bar.add_task(title, total=total, note="")
            yield lambda done, note: bar.update(row, completed=done, note=note)
    else:
        last_line = time.monotonic()

        def advance(done: int, note: str) -> None:
            nonlocal last_line
            if time.monotonic() - last_line > _SECONDS_BETWEEN_LINES:
                with suppress(OSError):  # A full log, or a reader that has left, should not end the run.
                    print(f"{title}: {done}/{total} {note}", file=sys.stderr, flush=True)
                last_line = time.monotonic()

        yield advance
