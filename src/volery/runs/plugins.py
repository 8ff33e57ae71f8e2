"""Finds the class that a setting names: one of ours, or `FILE.py:Class` of the user's."""

import hashlib
import importlib
import sys
import types
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from volery.support.errors import InputError, suggestion
from volery.support.files import read_text
from volery.support.mistakes import USER_MODULE, explained

T = TypeVar("T")


def users_file(name: Any) -> Path | None:
    """The file in a name of the form `FILE.py:Class`."""
    file = str(name).rpartition(":")[0]
    return Path(file) if file.endswith(".py") else None


def names_code(name: Any) -> bool:
    """Whether `find_class` would run a user's code for this `task.name` or `search.algorithm`."""
    return isinstance(name, str) and ":" in name


def find_class(key: str, name: Any, ours: Mapping[str, str], base: type[T]) -> type[T]:
    """This runs the user's file, so only an experiment that the user named may lead here with one."""
    if file := users_file(name):
        module, class_name = _module(file), name.rpartition(":")[2]
    elif isinstance(name, str) and name in ours:
        module_name, class_name = ours[name].split(":")
        module = importlib.import_module(module_name)
    else:
        problem = "is missing" if name is None else f"{name!r} is unknown, and not of the form FILE.py:Class"
        raise InputError(f"{key}: {problem}. {suggestion(str(name), ours)}")
    classes = {n: c for n, c in vars(module).items() if isinstance(c, type) and issubclass(c, base)}
    if class_name not in classes:
        raise InputError(
            f"{key}: {file} has no {base.__name__} class {class_name!r}. {suggestion(class_name, classes)}"
        )
    found = classes[class_name]
    if missing := sorted(getattr(found, "__abstractmethods__", ())):
        with explained(found):
            raise InputError(f"{class_name} still needs these methods: {', '.join(missing)}")
    return found


def _module(file: Path) -> types.ModuleType:
    source = read_text(file)
    # Named by its content, so that an edited file is run again and an unchanged one is not.
    name = f"{USER_MODULE}{hashlib.blake2b(f'{file}{source}'.encode(), digest_size=8).hexdigest()}"
    if name not in sys.modules:
        module = sys.modules[name] = types.ModuleType(name)
        module.__file__ = str(file)
        try:
            with explained():
                exec(compile(source, file, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]
