"""Earlier scenarios that are worth flying again, as in prioritised level replay (Jiang et al. 2021).

A scenario is worth most where some genomes fail and others pass (Rutherford et al. 2024). The standard deviation of the
genomes' scores measures that for any objective, and is zero both where all pass and where none can.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from volery.search.base import Search
from volery.simulation.scenarios import Purpose, Scenarios

_KEPT_PER_TRIAL = 20
"""The store's size, for each trial of a generation that is drawn from it."""


@dataclass(frozen=True)
class HardScenarios:
    """The store, with the largest deviation first."""

    keys: NDArray[np.uint64] = field(default_factory=lambda: np.zeros(0, np.uint64))
    numbers: NDArray[np.int64] = field(default_factory=lambda: np.zeros(0, np.int64))
    deviations: NDArray[np.float64] = field(default_factory=lambda: np.zeros(0))
    """Of the first objective among the genomes, when the scenario was last flown."""

    def mixed_with_new(
        self,
        search: Search[Any],
        seed: int,
        generation: int,
        rng: np.random.Generator,
        has_variants: bool = False,
    ) -> Scenarios:
        """A generation's scenarios. The hard ones come first, so that a race is decided on them."""
        count = min(_replayed_trials(search), len(self.keys))
        odds = 1 / np.arange(1, len(self.keys) + 1)
        drawn = rng.choice(len(odds), count, replace=False, p=odds / odds.sum()) if count else np.arange(0)
        # A task deals out its kinds of scenario by number. A few trials meet every kind only if their numbers move on.
        first = generation if search.replay or search.race or has_variants else 0
        new = Scenarios.draw(
            Purpose.EVOLUTION, seed, search.trials - count, label=str(generation), first=first
        )
        return Scenarios(np.append(self.keys[drawn], new.keys), np.append(self.numbers[drawn], new.numbers))

    def after(
        self, search: Search[Any], scenarios: Scenarios, merit: NDArray[np.float64], flown: NDArray[np.bool_]
    ) -> "HardScenarios":
        """The next store. `merit` and `flown` are (genomes, scenarios); `-inf` counts as the worst finite merit."""
        if not search.replay:
            return HardScenarios()
        finite = flown & np.isfinite(merit)
        worst = merit[finite].min() if finite.any() else 0.0
        known: Any = np.ma.array(np.where(finite, merit, worst), float, mask=~flown)
        # Less its best, a column of equal values is exactly zero.
        latest = (known - known.max(axis=0)).std(axis=0).filled(0)
        others = ~np.isin(self.keys, scenarios.keys)
        keys, numbers, deviations = (
            np.append(old[others], new)
            for old, new in (
                (self.keys, scenarios.keys),
                (self.numbers, scenarios.numbers),
                (self.deviations, latest),
            )
        )
        size = min(_KEPT_PER_TRIAL * _replayed_trials(search), int(np.count_nonzero(deviations)))
        kept = np.argsort(-deviations, kind="stable")[:size]
        return HardScenarios(keys[kept], numbers[kept], deviations[kept])


def _replayed_trials(search: Search[Any]) -> int:
    """At least one, and at least one trial is left for a new scenario."""
    return min(max(round(search.replay * search.trials), 1), search.trials - 1) if search.replay else 0
