"""Turns an exception in a user's own module into one message that names the line."""

import linecache
import re
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from volery.support.errors import InputError, suggestion

USER_MODULE = "volery_user_"
"""How the name of a module begins when it was loaded from the file that an experiment names."""

_ON_TRUTH = (
    "Python cannot branch on a symbol, whose value is known only in flight. Write ca.if_else(condition, a, b) "
    "for `if`, ca.logic_and and ca.logic_or for `and` and `or`, and ca.fmin and ca.fmax for `min` and `max`"
)
_ADVICE = {
    "truth value": _ON_TRUTH,
    r"for [&|]: .*'SX'": "join conditions with ca.logic_and and ca.logic_or",
    "to_int not defined|'SX' object cannot be interpreted as an integer|indices must be .*SX": (
        "a symbol cannot count or index, since its value is known only in flight. Choose with ca.if_else"
    ),
    "not iterable by design|'SX' has no len": "a column's parts are x.elements(), and its size is x.numel()",
    "maximum recursion depth": (
        "endless recursion, which NumPy's functions fall into on a symbol. Use CasADi's: ca.norm_2, not np.linalg.norm"
    ),
    "'new_SX'": "a value should be a number, a symbol, an array, or a list of them",
}
_CASADI_PLACE = re.compile(r"^.*casadi/core/\S+ (Assertion .*failed:\n)?", re.DOTALL)


class Mistake(InputError):  # noqa: N818
    """An error that already names the user's line."""


def is_users(thing: Any) -> bool:
    """Whether this function or class comes from a user's own module."""
    return getattr(thing, "__module__", "").startswith(USER_MODULE)


@contextmanager
def explained(culprit: Any = None, mentioning: str = "") -> Iterator[None]:
    """Blame an exception on the last line of the user's that it passed through, or else on `culprit`.

    That is a function or a class, where `mentioning` is a pattern that finds the line. An exception in which
    the user's code has no part goes on unchanged.
    """
    try:
        yield
    except Mistake:
        raise
    except Exception as error:
        if (place := _place(error, culprit, mentioning)) is None:
            raise
        file, line = place
        linecache.checkcache(file)
        shown = Path(file).relative_to(Path.cwd()) if Path(file).is_relative_to(Path.cwd()) else file
        message = f"{shown}, line {line}: {_cause(error)}\n    {linecache.getline(file, line).strip()}"
        raise Mistake(message.rstrip()) from error


def _place(error: Exception, culprit: Any, mentioning: str) -> tuple[str, int] | None:
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        if frame.f_globals.get("__name__", "").startswith(USER_MODULE):
            return frame.f_code.co_filename, line
    if isinstance(error, SyntaxError) and error.filename and error.lineno:
        return error.filename, error.lineno
    if not is_users(culprit):
        return None
    if not isinstance(culprit, type):
        return culprit.__code__.co_filename, culprit.__code__.co_firstlineno
    file = str(sys.modules[culprit.__module__].__file__)
    linecache.checkcache(file)
    lines = list(enumerate(linecache.getlines(file), 1))
    heading = next((n for n, text in lines if re.match(rf"\s*class\s+{culprit.__name__}\b", text)), 1)
    return file, next((n for n, text in lines[heading - 1 :] if re.search(mentioning, text)), heading)


def _cause(error: Exception) -> str:
    text = error.msg if isinstance(error, SyntaxError) else str(error)
    if isinstance(error, InputError) or "is read before it is set" in text:
        return text
    for pattern, advice in _ADVICE.items():
        if re.search(pattern, text):
            return advice
    if _CASADI_PLACE.match(text):
        text = _CASADI_PLACE.sub("", text)
        return f"wrong shape: {text}" if re.search("(?i)dimension|out of bounds", text) else text
    if isinstance(error, AttributeError) and error.name:
        known = [name for name in dir(error.obj) if not name.startswith("_")]
        hint = suggestion(error.name, known)
        return f"there is no {error.name!r} here. {hint if len(hint) < 200 else ''}".rstrip()
    return f"{type(error).__name__}: {text}"
