"""Turns a table into settings, or its first fault into one plain message."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, get_args, get_origin

from pydantic import BaseModel, ValidationError

from volery.support.errors import InputError, suggestion

T = TypeVar("T", bound=BaseModel)


def validated(schema: type[T], table: Any, section: str = "") -> T:
    try:
        return schema.model_validate(table)
    except ValidationError as error:
        # A mistyped key also shows as a missing one, so the unknown key is the better clue.
        fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
    keys, known = _walk(schema, fault["loc"], unknown_last=fault["type"] == "extra_forbidden")
    where = ".".join(filter(None, [section, *keys]))
    if fault["type"] == "extra_forbidden":
        cause = f"unknown setting. {suggestion(keys[-1], known)}"
    elif fault["type"] == "literal_error":
        options = [option.strip("'") for option in fault["ctx"]["expected"].replace(" or ", ", ").split(", ")]
        cause = f"{fault['input']!r} is unknown. {suggestion(str(fault['input']), options)}"
    elif fault["type"] == "union_tag_invalid":
        key, tag = fault["ctx"]["discriminator"].strip("'"), str(fault["ctx"]["tag"])
        options = [option.strip("'") for option in fault["ctx"]["expected_tags"].split(", ")]
        where, cause = f"{where}.{key}", f"{tag!r} is unknown. {suggestion(tag, options)}"
    elif fault["type"] == "value_error":
        cause = str(fault["ctx"]["error"])
    elif fault["type"] == "missing":
        cause = "is missing"
    elif fault["type"] in ("model_type", "model_attributes_type", "dict_type"):
        cause = f"should be a table of settings, not {fault['input']!r:.60}"
    else:
        cause = f"{fault['msg'].removeprefix('Input ').replace('valid tuple', 'list')}, not {fault['input']!r:.60}"
    raise InputError(f"{where}: {cause}" if where else cause)


def _walk(
    schema: type[BaseModel], location: tuple[int | str, ...], unknown_last: bool
) -> tuple[list[str], list[str]]:
    """The keys as a user writes them, without pydantic's names of union members, and those valid at the last."""
    keys: list[str] = []
    models, is_keyed = [schema], False
    for part in location[:-1] if unknown_last else location:
        if isinstance(part, int):
            keys.append(str(part + 1))
        elif is_keyed:
            keys.append(part)
            is_keyed = False
        elif owners := [model for model in models if part in model.model_fields and len(models) == 1]:
            keys.append(part)
            annotation = owners[0].model_fields[part].annotation
            models = _models_in(annotation)
            is_keyed = bool(models) and dict in map(get_origin, (annotation, *get_args(annotation)))
        else:
            models = [
                m
                for m in models
                if part == m.__name__ or any(f.default == part for f in m.model_fields.values())
            ]
    if unknown_last:
        keys.append(str(location[-1]))
    return keys, [name for model in models for name in model.model_fields]


def _models_in(annotation: Any) -> list[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return [annotation]
    return [model for argument in get_args(annotation) for model in _models_in(argument)]


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Put the name of a file or preset before any complaint about input."""
    try:
        yield
    except InputError as error:
        named = str(error).startswith(f"{source}")
        raise InputError(str(error) if named else f"{source}: {error}") from None
