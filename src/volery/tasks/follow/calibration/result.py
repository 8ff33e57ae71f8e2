"""What a fit found, and what it could not."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from volery.tasks.follow.flight_log import Floats

BASE = "measured"
"""The conditions whose values stand for all that a log cannot show."""


class Fitted(NamedTuple):
    value: float
    note: str
    """The unit, and what the value rests on."""


@dataclass
class Calibration:
    usual: Mapping[str, float] = field(repr=False)
    """The settings of the conditions `BASE`."""
    fitted: dict[str, Fitted] = field(default_factory=dict)
    missing: dict[str, str] = field(default_factory=dict)
    """Why the log cannot give each of the other settings, and what to record."""
    notes: list[str] = field(default_factory=list)
    errors: dict[str, Floats] | None = field(default=None, repr=False)
    """The velocity's errors beyond its scale, as `task.recorded_errors` takes them, if the log has the truth."""

    @property
    def settings(self) -> dict[str, float | str]:
        """As the `settings` argument of `evolve` and `evaluate` takes them."""
        return {"task.conditions": BASE} | {
            f"task.{name}": fitted.value for name, fitted in self.fitted.items()
        }

    def shortfalls(self) -> list[str]:
        """A sentence for each reason why settings are missing."""
        names: dict[str, list[str]] = {}
        for name, why in self.missing.items():
            names.setdefault(why, []).append(name)
        return [
            f"{', '.join(x)} {'is' if len(x) == 1 else 'are'} not fitted: {why}" for why, x in names.items()
        ]

    def to_toml(self) -> str:
        """An experiment file."""
        lines = [f"{name} = {value!r}  # {note}" for name, (value, note) in self.fitted.items()]
        lines += [f"# {sentence}" for sentence in (*self.shortfalls(), *self.notes)]
        return "\n".join(['extends = "follow"', "", "[task]", f'conditions = "{BASE}"', *lines])

    def value(self, name: str) -> float:
        return self.fitted[name].value if name in self.fitted else self.usual[name]

    def add(self, name: str, value: float, note: str) -> None:
        self.fitted[name] = Fitted(value if isinstance(value, int) else float(f"{value:.3g}"), note)

    def add_least(self, name: str, value: float, unit: str, why: str) -> None:
        """For a value that the real one can only exceed. It may make the world harsher, and never kinder."""
        if value > self.usual[name]:
            self.add(name, value, f"{unit}, at least: {why}")
        else:
            self.add(
                name, self.usual[name], f"{unit}, as `{BASE}`: the log shows only {value:.2g}, but {why}"
            )

    def lack(self, names: tuple[str, ...], why: str) -> None:
        self.missing |= dict.fromkeys(names, why)
