"""An evolution strategy with mirrored samples, rank weights and Adam (Salimans et al. 2017)."""

import numpy as np
from pydantic import Field

from volery.search.base import GenerationScores, Genomes, Search, State, blocks, centred_ranks, distinct
from volery.search.vectors import VectorSpace
from volery.support.limits import MAX_POPULATION

_MOMENTUM, _POWER_MEMORY = 0.9, 0.99
_SNAPSHOTS, _SNAPSHOT_EVERY = 8, 20


class AntitheticES(Search[VectorSpace]):
    """Steps one point along the estimated gradient of the smoothed score."""

    population: int = Field(default=128, ge=2, le=MAX_POPULATION, multiple_of=2)
    """Genomes a generation, in mirrored pairs."""
    sigma: float = Field(default=0.1, gt=0)
    """The standard deviation of the samples."""
    learning_rate: float = Field(default=0.03, gt=0)
    """About the most that a gene moves in a generation."""
    decay: float = Field(default=0.0, ge=0, lt=1)
    """The share of its way back to its start that a gene moves, for each unit of learning rate."""

    def start(self, space: VectorSpace, seeds: Genomes | None, rng: np.random.Generator) -> State:
        centre = space.first_point(seeds, rng)
        zeros = np.zeros(space.size)
        return {
            "centre": centre,
            "average": centre,
            "snapshots": centre[None],
            "momentum": zeros,
            "power": zeros,
            "steps": np.array(0),
        }

    def ask(self, space: VectorSpace, state: State, rng: np.random.Generator) -> Genomes:
        genomes = np.empty((self.population, space.size), np.float32)
        plus, minus = np.split(genomes, 2)
        for rows in blocks(len(plus)):
            offsets = self.sigma * space.scale * rng.standard_normal(plus[rows].shape, np.float32)
            plus[rows], minus[rows] = (space.legal(state["centre"] + side) for side in (offsets, -offsets))
        return genomes

    def tell(
        self,
        space: VectorSpace,
        state: State,
        genomes: Genomes,
        scores: GenerationScores,
        rng: np.random.Generator,
    ) -> State:
        plus, minus = np.split(genomes, 2)
        weight = np.subtract(*np.split(centred_ranks(scores[:, 0]), 2))
        # Not a matrix product, whose order of sums would depend on the BLAS library's threads.
        gradient = sum(
            np.einsum("i,ij->j", weight[rows], (plus[rows] - minus[rows]).astype(float))
            for rows in blocks(len(plus))
        ) / (self.sigma * space.scale * len(genomes))
        steps = state["steps"] + 1
        momentum = _MOMENTUM * state["momentum"] + (1 - _MOMENTUM) * gradient
        power = _POWER_MEMORY * state["power"] + (1 - _POWER_MEMORY) * gradient**2
        direction = momentum / (1 - _MOMENTUM**steps) / (np.sqrt(power / (1 - _POWER_MEMORY**steps)) + 1e-12)
        step = space.scale * direction - self.decay * (state["centre"] - space.start)
        centre = np.clip(state["centre"] + self.learning_rate * step, space.low, space.high)
        # The centre jitters about the optimum, so its running average is usually the better controller.
        average = state["average"] + (centre - state["average"]) / min(steps, _SNAPSHOT_EVERY)
        snapshots = state["snapshots"]
        if steps % _SNAPSHOT_EVERY == 0:
            snapshots = np.vstack([average, snapshots[: _SNAPSHOTS - 1]])
        return {
            "centre": centre,
            "average": average,
            "snapshots": snapshots,
            "momentum": momentum,
            "power": power,
            "steps": steps,
        }

    def best(self, space: VectorSpace, state: State, count: int) -> Genomes:
        points = np.vstack([state["average"], state["centre"], state["snapshots"]])
        return distinct(space.legal(points))[:count]
