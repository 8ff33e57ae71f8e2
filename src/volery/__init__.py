"""Evolve controllers for drone swarms, prove them, and put them on real drones."""

import sys
import types
import typing

import lazy_loader

# Each name in __init__.pyi is imported on first use, so that the command line starts at once.
_imported, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> typing.Any:
    """Every function of `api` is handed out with its arguments checked."""
    if name == "import":  # Each command has a function of its own name, even this one, for `getattr`.
        return sys.modules[__name__].import_
    found = _imported(name)
    if isinstance(found, types.FunctionType) and found.__module__.startswith("volery.api."):
        from volery.support.arguments import checked

        found = checked(found)
        found.__module__ = __name__  # So that pickle, and with it multiprocessing, finds it here.
    globals()[name] = found
    return found
