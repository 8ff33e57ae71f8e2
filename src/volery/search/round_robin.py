"""Mutation with round-robin survival: the search of Lourenço (2020), section IV and chapter 5."""

import numpy as np
from pydantic import Field

from volery.search.base import GenerationScores, Genomes, Search, State, blocks, distinct
from volery.search.pareto import standing
from volery.search.vectors import VectorSpace
from volery.support.limits import MAX_POPULATION


class RoundRobin(Search[VectorSpace]):
    """Each parent has one child, and both are flown. With several objectives, NSGA-II's order decides a match."""

    handles_several_objectives = True
    handles_choices = True

    population: int = Field(default=40, ge=1, le=MAX_POPULATION)
    """Parents (thesis)."""
    mutation_rate: float = Field(default=0.1, gt=0, le=1)
    """The chance that each gene changes (thesis)."""
    sigma: float = Field(default=0.3, gt=0)
    """The standard deviation of a change (ours)."""
    opponents: int = Field(default=8, ge=1, le=1000)
    """Matches that each genome plays (thesis)."""

    def start(self, space: VectorSpace, seeds: Genomes | None, rng: np.random.Generator) -> State:
        parents = space.uniform(self.population, rng)
        if seeds is not None:
            parents[: len(seeds)] = seeds[: self.population]
        return {"parents": parents}

    def ask(self, space: VectorSpace, state: State, rng: np.random.Generator) -> Genomes:
        genomes = np.tile(state["parents"], (2, 1))
        children = genomes[len(state["parents"]) :]
        for rows in blocks(len(children)):
            self._mutate(space, children[rows], rng)
        return genomes

    def _mutate(self, space: VectorSpace, children: Genomes, rng: np.random.Generator) -> None:
        child, gene = np.nonzero(rng.random(children.shape, np.float32) < self.mutation_rate)
        changed = children[child, gene] + self.sigma * space.scale[gene] * rng.standard_normal(len(gene))
        for choice, options in space.choices.items():
            redrawn = gene == choice
            changed[redrawn] = options[rng.integers(len(options), size=redrawn.sum())]
        children[child, gene] = np.clip(changed, space.low[gene], space.high[gene])

    def tell(
        self,
        space: VectorSpace,
        state: State,
        genomes: Genomes,
        scores: GenerationScores,
        rng: np.random.Generator,
    ) -> State:
        count = len(genomes)
        merit = standing(scores)
        places, wins = np.arange(count), np.empty(count, int)
        for rows in blocks(count):
            steps = rng.integers(1, count, (len(places[rows]), self.opponents))
            wins[rows] = (merit[rows, None] > merit[(places[rows, None] + steps) % count]).sum(axis=1)
        survivors = np.lexsort((-merit, -wins))[: self.population]
        return {"parents": genomes[survivors[np.argsort(-merit[survivors], kind="stable")]]}

    def best(self, space: VectorSpace, state: State, count: int) -> Genomes:
        return distinct(state["parents"])[:count]
