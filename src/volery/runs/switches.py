"""The changes of one setting that could make another act."""

import inspect
from collections.abc import Iterator
from typing import Any, Literal, get_args, get_origin

from volery.runs.rehearsal import Reads, Use
from volery.support.settings import Settings


def switches(use: Use, key: str, reads: Reads) -> list[tuple[dict[str, Any], str]]:
    """The changes of one other setting that could turn a key on, the likeliest first, each with its words."""
    order = list(type(use.settings).model_fields)

    def found(settings: Settings, prefix: str) -> Iterator[tuple[str, Any, str]]:
        for name, field in type(settings).model_fields.items():
            value, other, kinds = getattr(settings, name), prefix + name, get_args(field.annotation)
            written = f"{use.section}.{other}"
            if other == key or not reads.include(other):
                continue
            if isinstance(value, Settings):
                if isinstance(tag := field.discriminator, str):
                    for option in (k.model_fields[tag].default for k in kinds if k is not type(value)):
                        yield f"{other}.{tag}", option, f"with {written}.{tag}={option}"
                yield from found(value, f"{other}.")
            elif options := [not value] if isinstance(value, bool) else literals(field.annotation):
                for option in (option for option in options if option != value):
                    yield (
                        other,
                        option,
                        f"with {written}={str(option).lower() if isinstance(option, bool) else option}",
                    )
            elif value is None or value == 0:
                yield other, 0.5 if float in (field.annotation, *kinds) else 1, f"with {written} above 0"
            elif field.default is None:
                yield other, None, f"without {written}"

    def place(key: str) -> tuple[type, int]:
        name = key.partition(".")[0]
        return next(c for c in type(use.settings).__mro__ if name in inspect.get_annotations(c)), order.index(
            name
        )

    def unlikeliness(switch: tuple[str, Any, str]) -> tuple[bool, bool, int]:
        """A switch is usually a choice, declared near what it governs and in the same class."""
        (home, index), (key_home, key_index) = place(switch[0]), place(key)
        return home is not key_home, not isinstance(switch[1], str), abs(index - key_index)

    return [({other: x}, words) for other, x, words in sorted(found(use.settings, ""), key=unlikeliness)]


def literals(annotation: Any) -> list[Any]:
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return list(dict.fromkeys(option for inner in get_args(annotation) for option in literals(inner)))
