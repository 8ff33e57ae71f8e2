"""Keeps compiled kernels on disk. A fault in the folder or in a file costs a compilation, and nothing worse."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

import platformdirs

_MOST_FILES = 2000
"""About 100 MB. Beyond that, the half that has gone longest unused is deleted."""
_SUFFIX = ".kernel"


def cached(key: str, build: Callable[[], bytes]) -> bytes:
    """What `build` gives. `key` must hold all that this depends on: the source, the compiler's version, the processor.

    So an upgrade never meets stale code, and processes that race write the same bytes.
    """
    name = hashlib.sha256(key.encode()).hexdigest()
    path = platformdirs.user_cache_path("volery") / "kernels" / f"{name}{_SUFFIX}"
    with suppress(OSError):
        check, _, code = path.read_bytes().partition(b"\n")
        if check == _checksum(name, code):
            with suppress(OSError):
                path.touch()
            return code
    code = build()
    with suppress(OSError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        _make_room(path.parent)
        with NamedTemporaryFile(dir=path.parent, suffix=_SUFFIX, delete=False) as file:
            file.write(_checksum(name, code) + b"\n" + code)
        Path(file.name).replace(path)
    return code


def _checksum(name: str, code: bytes) -> bytes:
    return hashlib.sha256(name.encode() + code).hexdigest().encode()


def _make_room(folder: Path) -> None:
    if len(files := list(folder.glob(f"*{_SUFFIX}"))) >= _MOST_FILES:
        for file in sorted(files, key=lambda file: file.stat().st_mtime)[: len(files) // 2]:
            file.unlink(missing_ok=True)
