"""A search at work on one space, with the genes that are choices searched apart from the rest.

Options have no order and no distance, so no step of a search over numbers can move between them. Each choice is
drawn from a categorical distribution instead, which follows the natural gradient of the ranks (Ollivier et al. 2017).
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from volery.search.base import GenerationScores, Genomes, Search, Space, State, centred_ranks, distinct
from volery.search.pareto import standing
from volery.search.vectors import VectorSpace

_LEARNING_RATE = 0.5
_EXPLORATION = 0.1
"""About the share of genomes that still try another option once every choice is settled."""
_ROOM = 10.0
"""How far, beyond its options, the search may move the number that stands in for a choice."""


class Optimiser:
    """The search sees a number with no effect in the place of each choice, so the genome keeps its size."""

    def __init__(self, search: Search[Any], space: Space) -> None:
        self._search, self._space, self._searched = search, space, space
        self._options: dict[int, NDArray[np.float32]] = {}
        if isinstance(space, VectorSpace) and space.choices and not search.handles_choices:
            self._options = {gene: np.unique(np.float32(x)) for gene, x in space.choices.items()}
            self._searched = VectorSpace(
                [
                    replace(part, options=(), low=part.low - _ROOM, high=part.high + _ROOM)
                    if part.options
                    else part
                    for part in space.parts.values()
                ]
            )

    def start(self, seeds: Genomes | None, rng: np.random.Generator) -> State:
        state = self._search.start(self._searched, seeds, rng)
        for gene, options in self._options.items():
            seeded = 0.0 * options if seeds is None else options == seeds[0, gene]
            state = state | {_key(gene): np.array(seeded, float)}
        return state

    def generation(
        self, state: State, score: Callable[[Genomes], GenerationScores], rng: np.random.Generator
    ) -> tuple[Genomes, GenerationScores, State]:
        """Ask, score and tell. Gives the genomes that were scored, their results, and the next state."""
        asked = self._search.ask(self._searched, self._without_odds(state), rng)
        genomes, drawn = np.array(asked) if self._options else asked, {}
        for gene, options in self._options.items():
            odds = np.exp(self._log_odds(state, gene))
            drawn[gene] = rng.choice(len(options), len(genomes), p=odds / odds.sum())
            genomes[:, gene] = options[drawn[gene]]
        results = score(genomes)
        learnt = {_key(gene): self._learnt(state, gene, picks, results) for gene, picks in drawn.items()}
        told = self._search.tell(self._searched, self._without_odds(state), asked, results, rng)
        return genomes, results, told | learnt

    def best(self, state: State, count: int) -> Genomes:
        """The search's candidates with the likeliest options, then its first with each other option in turn."""
        candidates = self._search.best(self._searched, self._without_odds(state), count)
        if not isinstance(self._space, VectorSpace):
            return candidates
        # A user's search may overstep the bounds, and no controller file could hold such a champion.
        candidates = self._space.legal(candidates)
        orders = {
            gene: options[np.argsort(-state[_key(gene)], kind="stable")]
            for gene, options in self._options.items()
            if _key(gene) in state
        }
        for gene, order in orders.items():
            candidates[:, gene] = order[0]
        for gene, order in orders.items():
            others = np.repeat(candidates[:1], len(order[1:count]), axis=0)
            others[:, gene] = order[1:count]
            candidates = np.vstack([candidates, others])
        return distinct(candidates)[:count]

    def _without_odds(self, state: State) -> State:
        ours = set(map(_key, self._options))
        return {name: array for name, array in state.items() if name not in ours}

    def _log_odds(self, state: State, gene: int) -> NDArray[np.float64]:
        """Even, in a checkpoint that holds none."""
        return state.get(_key(gene), np.zeros(len(self._options[gene])))

    def _learnt(
        self, state: State, gene: int, picks: NDArray[Any], results: GenerationScores
    ) -> NDArray[np.float64]:
        size = len(self._options[gene])
        ranks = centred_ranks(standing(results))
        mean_ranks = np.bincount(picks, ranks, size) / np.bincount(picks, minlength=size).clip(1)
        log_odds = self._log_odds(state, gene) + _LEARNING_RATE * mean_ranks
        # No option dies out, since another may become the best as the other genes change.
        least = np.log(_EXPLORATION / sum(map(len, self._options.values())))
        return np.maximum(log_odds - log_odds.max(), least)


def _key(gene: int) -> str:
    return f"log odds of gene {gene}"
