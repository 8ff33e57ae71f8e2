"""The sources that a compiled function depends on, so that its stored machine code goes stale with any of them."""

import ast
import hashlib
import sys
from functools import cache
from importlib.util import resolve_name
from pathlib import Path
from typing import Any, cast


@cache
def digest(module: str) -> str:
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
