"""A tree as text, with no more brackets than it needs to be read back as the same tree."""

from typing import NamedTuple

from volery.search.gp.expression import Expression
from volery.search.gp.syntax import BINDING, COMPARISON, INFIX

_WIDTH = 100
_NARROWEST = 40
_INDENT = "    "


class _Phrase(NamedTuple):
    name: str
    parts: list["_Phrase"]
    line: str
    """All of it on one line, with its brackets."""
    bracketed: bool


def to_text(tree: Expression) -> str:
    """Each `else` starts a line, and so does each part of whatever is too long for one."""
    return _block(_phrase(tree, 0), _WIDTH)


def _bindings(tree: Expression) -> list[int]:
    """For each argument, how tightly it must bind to go without brackets."""
    name = tree.primitive.name
    if name in INFIX:
        return [BINDING[name] + (BINDING[name] == COMPARISON), BINDING[name] + 1]
    if name == "not":
        # `not a < b` would parse, but it is easily misread.
        return [COMPARISON + 1]
    # An `if` after `then` needs no brackets, since each has its `else`.
    return [1, 0, 0] if name == "if" else [0] * len(tree.arguments)


def _phrase(tree: Expression, binding: int) -> _Phrase:
    name = tree.label
    parts = list(map(_phrase, tree.arguments, _bindings(tree)))
    lines = [part.line for part in parts]
    if name == "if":
        line = "if {} then {} else {}".format(*lines)
    elif name == "not":
        line = f"not {lines[0]}"
    elif name in INFIX:
        line = f" {name} ".join(lines)
    else:
        line = f"{name}({', '.join(lines)})" if lines else name
    bracketed = BINDING.get(name, binding) < binding
    return _Phrase(name, parts, f"({line})" if bracketed else line, bracketed)


def _block(phrase: _Phrase, width: int) -> str:
    name, parts, line, bracketed = phrase
    inner = width - len(_INDENT)
    if name == "if" and not bracketed:
        return _conditional(parts, width)
    if not parts or len(line) <= max(width, _NARROWEST):
        return line
    if bracketed:
        return f"(\n{_indented(_block(_Phrase(name, parts, line[1:-1], False), inner))}\n)"
    if name == "not":
        return f"not {_block(parts[0], inner)}"
    if name in INFIX:
        return f"\n{name} ".join(_block(part, width) for part in parts)
    arguments = ",\n".join(_block(part, inner) for part in parts)
    return f"{name}(\n{_indented(arguments)}\n)"


def _conditional(parts: list[_Phrase], width: int) -> str:
    condition, chosen, otherwise = parts
    test = _block(condition, width - len("else if  then")).replace("\n", "\n" + 2 * _INDENT)
    inner = width - len(_INDENT)
    rest = (
        f" {_block(otherwise, width)}"
        if otherwise.name == "if"
        else f"\n{_indented(_block(otherwise, inner))}"
    )
    return f"if {test} then\n{_indented(_block(chosen, inner))}\nelse{rest}"


def _indented(text: str) -> str:
    return _INDENT + text.replace("\n", "\n" + _INDENT)
