"""`export`."""

from collections.abc import Iterable
from contextlib import suppress
from os import PathLike
from pathlib import Path, PurePath

from volery.deploy.firmware.sources import TARGETS, firmware_sources
from volery.runs.controller import Controller, entered
from volery.runs.layers import Overrides
from volery.support.errors import InputError, suggestion
from volery.support.files import write_text
from volery.support.validation import naming


def export(
    controller: str | PathLike[str],
    out: str | Path,
    *,
    target: str = "c",
    on: str | Path | None = None,
    settings: Overrides = None,
) -> list[Path]:
    """Write a controller as firmware sources into the new or empty folder `out`. Returns the files.

    `target` is "c" for any task in equations, and "crazyflie" or "paparazzi" for a follower.
    """
    if target.lower() not in TARGETS:
        raise InputError(f"--target: {target!r} is unknown. {suggestion(target, TARGETS)}")
    folder = Path(out)
    _check_empty(folder)
    candidate = entered(controller, on, settings, flies=False)
    with naming(candidate.name):
        sources = firmware_sources(candidate, target.lower(), Controller.load(controller).about)
    try:
        for name, text in sources.items():
            write_text(folder / name, text)
    except BaseException:
        _take_back(folder, sources)
        raise
    return [folder / name for name in sources]


def _take_back(folder: Path, names: Iterable[PurePath]) -> None:
    """Half an export would not build, and would make the next try refuse the folder."""
    for path in sorted(
        {folder / part for name in names for part in (name, *name.parents[:-1])}, reverse=True
    ):
        with suppress(OSError):
            path.rmdir() if path.is_dir() else path.unlink()


def _check_empty(folder: Path) -> None:
    try:
        if folder.exists() and any(folder.iterdir()):
            raise InputError(f"{folder}: already holds other files; choose an empty or new folder")
    except OSError as error:
        raise InputError(f"{folder}: cannot write: {error.strerror}") from None
