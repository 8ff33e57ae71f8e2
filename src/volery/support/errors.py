"""The error that bad input raises."""

import difflib
import shlex
import sys
from collections.abc import Iterable


class InputError(ValueError):
    """Something the user gave is wrong. The message names the file, the key or line, and the cause."""


class NoEffectError(InputError):
    """A setting cannot act in this task. One variant of a stage may pass it over, since it acts in the rest."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """The sentence that follows "unknown name": the nearest valid name, or else all of them."""
    names = {option.lower(): option for option in known}
    if close := difflib.get_close_matches(name.lower(), names, n=1):
        return f"Did you mean {names[close[0]]!r}?"
    return f"Choose from: {', '.join(names.values())}." if names else ""


def missing_extra(feature: str, extra: str) -> InputError:
    """The error for an extra that is not installed. Its command uses the running Python, so it reaches this Volery."""
    command = f'{shlex.quote(sys.executable)} -m pip install "volery[{extra}]"'
    return InputError(f'{feature} needs the extra "{extra}". To add it: {command}')


class Interrupted(KeyboardInterrupt):
    """Ctrl-C, after the work so far was saved. The message says how to go on."""
