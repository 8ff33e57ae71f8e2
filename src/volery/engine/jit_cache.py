"""Where `jit` keeps machine code: Numba's cache, made safe against edits, kills and full disks."""

import ast
import hashlib
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.util import resolve_name
from pathlib import Path
from pickle import UnpicklingError
from typing import Any, cast

from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.runtime import rtsys


class _CheckedFiles(IndexDataCacheFile):
    """A cache's files. Whatever is wrong with them costs a compilation, and nothing worse.

    Numba writes the index first, and reuses the names of data files. After a kill or a full disk between the
    two, or beside another process, a fresh index thus names stale code. So the code carries its own label.
    """

    def save(self, key: Any, data: Any) -> None:
        with suppress(OSError):
            super().save(key, (self._label(key), data))

    def load(self, key: Any) -> Any:
        with suppress(EOFError, UnpicklingError):
            if (stored := super().load(key)) and stored[0] == self._label(key):
                return stored[1]
        return None

    def _load_index(self) -> Any:
        with suppress(OSError, EOFError, UnpicklingError):
            return super()._load_index()
        return {}

    def _label(self, key: Any) -> Any:
        return self._version, self._source_stamp, key


class SourcesCache(FunctionCache):
    """Numba's cache, stale as soon as the function's file or any that it imports changes."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp(), _digest(function.__module__)
        self._cache_file = _CheckedFiles(self.cache_path, self._impl.filename_base, stamp)

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba would first load all that it can compile, and SciPy's BLAS. Stored code needs only the runtime.
        rtsys.initialize(context)
        return self._load_overload(signature, context)


@cache
def _digest(module: str) -> str:
    """A hash of all that a module imports, directly or not, from Volery and from its own package."""
    packages = {"volery", module.partition(".")[0]}
    sources: dict[str, bytes] = {}
    waiting = [module]
    while waiting:
        name = waiting.pop()
        if name not in sources and name.partition(".")[0] in packages:
            sources[name], imported = _read(name)
            waiting += imported
    return hashlib.sha256(b"".join(source for _, source in sorted(sources.items()))).hexdigest()


@cache
def _read(name: str) -> tuple[bytes, list[str]]:
    """A loaded module's source, and the names at its top level that may be other modules."""
    module = sys.modules.get(name)
    path = Path(getattr(module, "__file__", None) or "")
    if path.suffix != ".py" or not path.is_file():
        return b"", []
    source = path.read_bytes()
    imported: list[str] = []
    for statement in ast.parse(source).body:
        if isinstance(statement, ast.Import):
            imported += [alias.name for alias in statement.names]
        elif isinstance(statement, ast.ImportFrom):
            origin = resolve_name(
                "." * statement.level + (statement.module or ""), cast(Any, module).__package__
            )
            imported += [origin, *(f"{origin}.{alias.name}" for alias in statement.names)]
    return source, imported
