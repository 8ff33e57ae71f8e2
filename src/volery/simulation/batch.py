"""Many episodes of a task side by side, stepped with actions from outside."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from volery.compiler.machine import Floats
from volery.compiler.program import ENDED
from volery.engine.compute import Compute
from volery.simulation.assembly import TICKS_FLOWN, Traced, outside_field
from volery.simulation.open_episodes import OpenEpisodes
from volery.simulation.scenarios import Scenarios
from volery.support.errors import InputError, suggestion

ByRole = dict[str, dict[str, Floats]]
"""For each controlled role, and each name: (episodes, drones of the role, size)."""


class Transition(NamedTuple):
    observations: ByRole
    """What `sense` returns in the next tick. For a drone that has ended, the last that it returned."""
    scores: ByRole
    """What `judge` gave in this tick, without the last axis. 0 for a drone that had ended before it."""
    ended: dict[str, NDArray[np.bool_]]
    """For each controlled role: (episodes, drones of the role)."""
    over: NDArray[np.bool_]
    """For each episode. One that is over stands still until it is reset."""
    out_of_time: NDArray[np.bool_]
    """Those that have run for the task's whole duration."""


class Batch:
    """The very episodes that evolution flies, with your actions in place of what `control` returns.

    Nothing is compiled after it is made. It flies scenarios that `evaluate` never uses.
    """

    def __init__(
        self,
        traced: Traced,
        scenario_inputs: Callable[[Scenarios], Mapping[str, Any]],
        episodes: int,
        scores: Sequence[str] | None,
        compute: Compute,
    ) -> None:
        self.episodes, self._ticks = episodes, traced.simulation.program.ticks
        self.observation_sizes = traced.inputs
        self.action_sizes = {role: policy.outputs for role, policy in traced.team.policies.items()}
        self._drones = {role: drones for roles in traced.scored.values() for role, drones in roles.items()}
        self._names = {
            "observation": self.observation_sizes,
            "action": self.action_sizes,
            "score": {role: _chosen(traced, role, scores) for role in self._drones},
        }
        passing = [
            (field, role)
            for role in self._drones
            for field in (
                *(
                    outside_field(kind, role, name)
                    for kind, roles in self._names.items()
                    for name in roles[role]
                ),
                ENDED.field,
                TICKS_FLOWN,
            )
        ]
        fields = list(dict.fromkeys(field for field, _ in passing))
        self._open = OpenEpisodes(traced.simulation.program, scenario_inputs, episodes, fields, compute)
        self._places = {
            (field, role): self._open.places([field], self._drones[role]) for field, role in passing
        }

    @property
    def scenarios(self) -> Scenarios:
        """Those of the episodes in progress."""
        return self._open.scenarios

    def reset(self, seed: int | None = None, *, only: ArrayLike | None = None) -> ByRole:
        """Start new episodes, or `only` those where this mask holds, and return every episode's observations.

        A `seed` starts the series of scenarios afresh. Without one, it goes on.
        """
        mask = np.ones(self.episodes, bool) if only is None else np.asarray(only)
        if mask.shape != (self.episodes,) or mask.dtype != bool or not (self._open.have_begun or mask.all()):
            raise InputError(
                f"only: should be {self.episodes} truth values, and the first reset should start all"
            )
        self._open.begin(mask, seed)
        return self._gathered("observation")

    def step(self, actions: Mapping[str, Mapping[str, ArrayLike]]) -> Transition:
        """End the tick with these outputs, shaped as `ByRole`, and run the next up to `sense`."""
        flew = {role: self._read(ENDED.field, role)[..., 0] == 0 for role in self._drones}
        for role, sizes in self.action_sizes.items():
            for name, size in sizes.items():
                places = self._places[outside_field("action", role, name), role]
                self._open.write(places, self._checked(actions, role, name, size))
        self._open.tick()
        scores = {
            role: {name: np.where(flew[role], x[..., 0], np.float32(0)) for name, x in values.items()}
            for role, values in self._gathered("score").items()
        }
        ended = {role: self._read(ENDED.field, role)[..., 0] != 0 for role in self._drones}
        longest = np.max([self._read(TICKS_FLOWN, role).max(axis=(1, 2)) for role in self._drones], axis=0)
        over = np.all([x.all(axis=1) for x in ended.values()], axis=0)
        return Transition(self._gathered("observation"), scores, ended, over, longest == self._ticks)

    def _checked(self, actions: Any, role: str, name: str, size: int) -> Floats:
        shape = (self.episodes, len(self._drones[role]), size)
        try:
            values = np.asarray(actions[role][name], np.float32)
        except (LookupError, TypeError, ValueError):
            values = np.zeros(0, np.float32)
        if values.shape != shape or not np.isfinite(values).all():
            raise InputError(f"actions[{role!r}][{name!r}]: should be finite numbers, shaped {shape}")
        return values

    def _gathered(self, kind: str) -> ByRole:
        return {
            role: {name: self._read(outside_field(kind, role, name), role) for name in names}
            for role, names in self._names[kind].items()
        }

    def _read(self, field: str, role: str) -> Floats:
        return self._open.read(self._places[field, role])


def _chosen(traced: Traced, role: str, scores: Sequence[str] | None) -> list[str]:
    for name in (name for name in scores or () if name not in traced.scored):
        raise InputError(f"scores: `judge` gives no {name!r}. {suggestion(name, traced.scored)}")
    own = [name for name, roles in traced.scored.items() if role in roles]
    return [traced.first_scores[role]] if scores is None else [name for name in scores if name in own]
