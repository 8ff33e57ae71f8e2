"""The base of every table of settings."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self, get_args

from pydantic import BaseModel, ConfigDict, model_validator

_TOO_LARGE = 2**63
"""Past any machine integer, and near where a square overflows single precision."""


def _items(value: Any) -> list[Any] | tuple[Any, ...]:
    return value if isinstance(value, list | tuple) else [value]


def _check_takes_effect(
    schema: type["Settings"], setting: str, chosen: str, given: Mapping[str, Any]
) -> None:
    """A run's experiment spells out all that a choice brought, so to edit the choice alone would change nothing."""

    def same(key: str, one: Mapping[str, Any], other: Mapping[str, Any]) -> bool:
        return list(_items(one[key])) == list(_items(other[key]))

    mine = schema.brought_by(setting, chosen)
    for name in get_args(schema.model_fields[setting].annotation):
        other = schema.brought_by(setting, str(name))
        parting = [key for key in mine if not same(key, mine, other)]
        overruled = all(key in given and not same(key, given, mine) for key in parting)
        if overruled and sum(same(key, given, other) for key in parting) > max(len(parting) / 2, 2):
            raise ValueError(
                f"{setting} is {chosen!r}, but the settings that it chooses are given, with the values of {name!r}. "
                f"Put back {name!r} and change it with --set, or delete {', '.join(parting)}"
            )


class Settings(BaseModel):
    """Frozen, validated settings. The docstring under a field is its help text, with unit and source."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True, defer_build=True
    )

    bundles: ClassVar[Mapping[str, Mapping[str, Mapping[str, Any]]]] = {}
    """Settings that choose the defaults of others: `{setting: {its value: {other setting: default}}}`."""

    @classmethod
    def brought_by(cls, setting: str, choice: str) -> dict[str, Any]:
        """Where a choice leaves out a setting that another has, it brings that setting's own default."""
        options = cls.bundles[setting]
        defaults = {key: cls.model_fields[key].default for option in options.values() for key in option}
        return defaults | dict(options.get(choice, {}))

    @model_validator(mode="before")
    @classmethod
    def _fill_from_bundles(cls, given: Any) -> Any:
        if isinstance(given, Mapping):
            for setting, options in cls.bundles.items():
                chosen = given.get(setting, cls.model_fields[setting].default)
                _check_takes_effect(cls, setting, str(chosen), given)
                given = {**options.get(str(chosen), {}), **given}
        return given

    @model_validator(mode="wrap")
    @classmethod
    def _refuse_false_numbers(cls, given: Any, validate: Callable[[Any], Self]) -> Self:
        settings = validate(given)
        for key, value in given.items() if isinstance(given, Mapping) else ():
            taken = getattr(settings, key)
            for before, after in zip(_items(value), _items(taken), strict=False):
                if isinstance(before, bool) and not isinstance(after, bool):
                    raise ValueError(f"{key} should not be true or false")
                if isinstance(after, int | float) and abs(after) >= _TOO_LARGE:
                    raise ValueError(f"{key} is too large a number")
        return settings
