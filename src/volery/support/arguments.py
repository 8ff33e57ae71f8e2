"""Holds the arguments of a public function to its annotations, and expands `~` in its paths."""

import functools
import inspect
import os
from collections.abc import Callable, Iterable, Mapping
from numbers import Real
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, ParamSpec, TypeVar, Union, cast, get_args, get_origin

import numpy as np

from volery.support.errors import InputError

P = ParamSpec("P")
R = TypeVar("R")

_NOUNS = {
    NoneType: "None",
    bool: "True or False",
    int: "a whole number",
    float: "a number",
    str: "text",
    Path: "a path",
    os.PathLike: "a path",
}


def checked(function: Callable[P, R]) -> Callable[P, R]:
    """The function, raising `InputError` for an argument of the wrong type and for a file that cannot be used."""
    signature = inspect.signature(function)

    @functools.wraps(function)
    def call(*positional: P.args, **named: P.kwargs) -> R:
        bound = signature.bind(*positional, **named)
        for name, value in bound.arguments.items():
            parameter = signature.parameters[name]
            if parameter.kind == parameter.VAR_POSITIONAL:
                bound.arguments[name] = [_argument(name, item, parameter.annotation) for item in value]
            elif parameter.annotation is not parameter.empty:
                bound.arguments[name] = _argument(name, value, parameter.annotation)
        try:
            return function(*bound.args, **bound.kwargs)
        except OSError as error:
            if error.filename is None:
                raise
            raise InputError(f"{error.filename}: {error.strerror}") from None

    return call


def _argument(name: str, value: Any, hint: Any) -> Any:
    try:
        return _converted(value, hint)
    except TypeError:
        raise InputError(f"{name}: should be {_described(hint)}, not {value!r:.60}") from None


def _alternatives(hint: Any) -> tuple[Any, ...]:
    """The members of a union. Beside a path, text is a path too."""
    members = get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)
    has_path = any((get_origin(member) or member) in (Path, os.PathLike) for member in members)
    return tuple(member for member in members if not (has_path and member is str))


def _converted(value: Any, hint: Any) -> Any:
    """The value as the first type of `hint` that it can stand for, as a NumPy integer can for an int."""
    is_flag = isinstance(value, bool | np.bool_)
    for member in _alternatives(hint):
        kind, inner = get_origin(member) or member, get_args(member)
        if kind is Literal:
            if isinstance(value, str | int) and value in inner:
                return value
        elif kind is Any or not isinstance(kind, type):
            return value
        elif kind in (Path, os.PathLike):
            text = os.fspath(value) if isinstance(value, os.PathLike) else value
            if isinstance(text, str) and text and "\0" not in text:
                # Path.expanduser would raise on a name such as ~draft.csv.
                text = os.path.expanduser(text)  # noqa: PTH111
                return text if isinstance(value, str) else Path(text)
        elif kind is bool:
            if is_flag or (isinstance(value, int) and value in (0, 1)):
                return bool(value)
        elif kind in (int, float):
            if isinstance(value, Real) and not is_flag and (kind is float or value % 1 == 0):
                return float(value) if kind is float else int(cast(int, value))
        elif issubclass(kind, Mapping):
            if isinstance(value, Mapping):
                return {_converted(key, inner[0]): _converted(item, inner[1]) for key, item in value.items()}
        elif kind is not str and issubclass(kind, Iterable):
            if isinstance(value, Iterable):
                return [_converted(item, inner[0]) for item in ([value] if isinstance(value, str) else value)]
        elif isinstance(value, kind):
            return value
    raise TypeError


def _described(hint: Any) -> str:
    def noun(member: Any) -> str:
        kind, inner = get_origin(member) or member, get_args(member)
        if kind is Literal:
            return " or ".join(map(repr, inner))
        if kind in _NOUNS or not inner:
            return _NOUNS.get(kind, f"a {kind.__name__}")
        return (
            "a dict with text for keys"
            if issubclass(kind, Mapping)
            else f"a list (each {_described(inner[0])})"
        )

    return " or ".join(dict.fromkeys(map(noun, _alternatives(hint))))
