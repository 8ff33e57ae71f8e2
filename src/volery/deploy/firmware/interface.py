"""The structs and arguments through which C code reaches a controller."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from volery.compiler.onboard import Onboard
from volery.deploy.firmware.names import identifiers


class Member(NamedTuple):
    """A struct's member or a function's argument."""

    name: str
    size: int = 1
    type: str = "float"
    note: str = ""

    @property
    def declaration(self) -> str:
        return f"{self.type} {self.name}" + (f"[{self.size}]" if self.size > 1 else "")

    def elements(self, prefix: str = "") -> list[str]:
        suffixes = [f"[{n}]" for n in range(self.size)] if self.size != 1 else [""]
        return [f"{prefix}{self.name}{suffix}" for suffix in suffixes]


@dataclass(frozen=True)
class Interface:
    """Each table is keyed by the equations' own names, in the order that C sees."""

    inputs: Mapping[str, Member]
    outputs: Mapping[str, Member]
    told: Mapping[str, list[Member]]
    """The arguments of `volery_init` that give each. One that is left out has its default."""
    notes: tuple[str, ...] = ()
    """Lines for the top of the header."""
    alarm: str | None = None
    """A bool among the outputs that a failed step sets, where it leaves all others at zero."""


def members(sizes: Mapping[str, int], *, arguments: bool = False) -> dict[str, Member]:
    """C has no empty arrays, so a field that holds nothing is left out."""
    names = identifiers(sizes, arguments=arguments)
    return {key: Member(name, size) for (key, size), name in zip(sizes.items(), names, strict=True) if size}


def named_interface(onboard: Onboard) -> Interface:
    """For any task: floats, under the names that its equations use."""
    told = members({name: len(default) for name, default in onboard.told.items()}, arguments=True)
    return Interface(
        members(onboard.inputs), members(onboard.outputs), {name: [member] for name, member in told.items()}
    )
