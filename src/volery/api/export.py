"""`export`."""

from collections.abc import Mapping
from contextlib import suppress
from os import PathLike
from pathlib import Path, PurePosixPath

from volery.deploy.firmware.sources import firmware_sources
from volery.runs.controller import Candidate, Controller, entered
from volery.runs.layers import Overrides
from volery.support.errors import InputError
from volery.support.files import is_scratch, write_text
from volery.support.validation import naming


def export(
    controller: str | PathLike[str],
    out: str | Path,
    *,
    target: str = "c",
    role: str | None = None,
    on: str | Path | None = None,
    settings: Overrides = None,
) -> list[Path]:
    """Write a controller as firmware sources into the new or empty folder `out`. Returns the files.

    `target` is "c" for any task in equations, and "swarm", "crazyflie" or "paparazzi" for a follower.
    `role` says whose controller to write, where a task has several.
    """
    folder = Path(out)

    def sources_of(candidate: Candidate) -> dict[PurePosixPath, str]:
        with naming(candidate.name):
            return firmware_sources(candidate, target.lower(), Controller.load(controller).about, role)

    sources = sources_of(entered(controller, on, settings, flies=False, output=sources_of))
    files = {folder / name: text for name, text in sources.items()}
    try:
        _make_room(folder, files)
    except OSError as error:
        raise InputError(f"{folder}: cannot write: {error.strerror}") from None
    try:
        for path, text in files.items():
            write_text(path, text)
    except BaseException:
        # Half an export would not build.
        for part in sorted({part for name in sources for part in (name, *name.parents[:-1])}, reverse=True):
            with suppress(OSError):
                (folder / part).rmdir() if (folder / part).is_dir() else (folder / part).unlink()
        raise
    return list(files)


def _make_room(folder: Path, files: Mapping[Path, str]) -> None:
    """The folder may hold what this same export had written when it was killed, and nothing else."""
    subfolders = {parent for path in files for parent in path.parents}
    waiting, scratch, written = list(folder.iterdir()) if folder.exists() else [], [], 0
    for path in waiting:
        if path in subfolders:
            waiting.extend(path.iterdir())
        elif is_scratch(path) and path.is_file():
            scratch.append(path)
        elif path in files and path.read_bytes() == files[path].encode() and written + 1 < len(files):
            written += 1
        else:
            raise InputError(f"{folder}: already holds other files; choose an empty or new folder")
    for path in scratch:
        path.unlink()
