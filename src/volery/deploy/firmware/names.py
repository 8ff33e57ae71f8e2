"""Users' text as C names and comments, so that none of it can become code."""

import re
from collections.abc import Iterable

_RESERVED = re.compile(
    r"""alignas|alignof|and|asm|auto|bool|break|case|catch|char|class|compl|complex|const|constexpr|continue
    |default|delete|do|double|else|enum|errno|explicit|export|extern|false|float|for|friend|goto|if|inline|int
    |linux|long|math_errhandling|mutable|namespace|new|not|nullptr|operator|or|private|protected|public|register
    |restrict|return|short|signed|sizeof|static|static_assert|stderr|stdin|stdout|struct|switch|template|this
    |thread_local|throw|true|try|typedef|typename|typeof|u?int\d+_t|union|unix|unsigned|using|virtual|void
    |volatile|while|xor|(and|not|or|xor)_eq|bit(and|or)|concept|decltype|noexcept|requires|typeid|wchar_t
    |failed_steps""",
    re.VERBOSE,
)
"""The words of C and C++, the standard macros that are in lower case, and the member that every state has."""
_LOCAL = re.compile(r"state|memset|volery_\w+|v\d+|(ceil|copysign|fabs|floor|fma|rint|sqrt)f")
"""What an argument of a generated function must not hide."""


def identifiers(names: Iterable[str], *, arguments: bool = False) -> list[str]:
    """A different C name for each: the name itself, wherever C allows that."""
    chosen: dict[str, None] = {}
    for name in names:
        word = re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")
        # A name in capitals could be a macro, such as NAN.
        word = word.lower() if word.isupper() else word
        word = word if word[:1].isalpha() else f"field_{word}"
        word += "_" if _RESERVED.fullmatch(word) or (arguments and _LOCAL.fullmatch(word)) else ""
        while word in chosen:
            word += "_"
        chosen[word] = None
    return list(chosen)


def comment(text: str) -> str:
    """One line that cannot open or close a comment, splice a line or form a trigraph."""
    return " ".join(re.sub(r"[^ -~]|[*?\\]", " ", text).split())
