"""The kinds of agent in a task."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any

from volery.compiler.onboard import Board
from volery.simulation.agent import Agent
from volery.simulation.tallies import Tally
from volery.support.errors import InputError


@dataclass(frozen=True)
class Role:
    """So many agents that behave alike. Each method that is left out is the task's own.

    With a `script` they have no controller: it runs in place of `sense`, `control` and `judge`.
    """

    count: int
    _: KW_ONLY
    start: Callable[[Agent], None] | None = None
    move: Callable[[Agent], None] | None = None
    script: Callable[[Agent], None] | None = None
    brief: Callable[[Agent], Mapping[str, Any]] | None = None
    sense: Callable[[Agent], Mapping[str, Any]] | None = None
    control: Callable[[Board, Any], Mapping[str, Any]] | None = None
    judge: Callable[[Agent], Mapping[str, Tally]] | None = None
    drone_ends: Callable[[Agent], Any] | None = None

    def __post_init__(self) -> None:
        for name in ("brief", "sense", "control", "judge"):
            if self.script and getattr(self, name):
                raise InputError(f"a role with a script has no controller, so its {name} would never run")
