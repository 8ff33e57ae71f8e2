"""CMA-ES with Hansen's (2016) default rates and negative weights, and its diagonal form (Ros and Hansen 2008).

The libraries sample one genome at a time, and keep their state only by pickle. This works on whole blocks of a
population, and a test holds each of its steps to that of the `cmaes` library.
"""

import math
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field
from threadpoolctl import threadpool_limits

from volery.search.base import GenerationScores, Genomes, Search, State, blocks, distinct
from volery.search.vectors import VectorSpace
from volery.support.errors import InputError
from volery.support.limits import MAX_POPULATION

Floats = NDArray[np.float64]

_MOST_GENES_IN_FULL = 5000
_USUALLY_IN_FULL = 500
"""Past this many genes, a full covariance takes thousands of generations to learn, and longer than the flights."""
_LEADERS = 8
_LEAST_SHARE = 1e-14
"""The least variance, as a share of the largest. Below it, rounding decides the sign of a variance."""
_TINY, _HUGE = 1e-100, 1e32
"""They keep a search finite long after it has converged, or where the scores are flat."""


class _Rates(NamedTuple):
    """Hansen's table 1."""

    weights: Floats
    """By rank. The positive ones add up to 1."""
    mass: float
    sigma_path: float
    covariance_path: float
    rank_one: float
    rank_mu: float


def _rates(genes: int, population: int, diagonal: bool) -> _Rates:
    raw = math.log((population + 1) / 2) - np.log(np.arange(population) + 1)
    good, bad = np.split(raw, [population // 2])
    mass, bad_mass = (part.sum() ** 2 / (part**2).sum() for part in (good, bad))
    speed_up = (genes + 2) / 3 if diagonal else 1
    one = min(1, speed_up * 2 / ((genes + 1.3) ** 2 + mass))
    mu = min(1 - one - 1e-8, speed_up * 2 * (mass - 2 + 1 / mass) / ((genes + 2) ** 2 + mass))
    against = min(1 + one / mu, 1 + 2 * bad_mass / (mass + 2), (1 - one - mu) / (genes * mu))
    return _Rates(
        weights=np.concatenate([good / good.sum(), against * bad / -bad.sum()]),
        mass=mass,
        sigma_path=(mass + 2) / (genes + mass + 5),
        covariance_path=(4 + mass / genes) / (genes + 4 + 2 * mass / genes),
        rank_one=one,
        rank_mu=mu,
    )


class _Shape:
    """A covariance, or just its diagonal, as the axes and lengths of an ellipsoid."""

    def __init__(self, covariance: Floats) -> None:
        self._axes: Floats | None
        variances, self._axes = np.linalg.eigh(covariance) if covariance.ndim == 2 else (covariance, None)
        self._lengths = np.sqrt(np.maximum(variances, _LEAST_SHARE * variances.max() + _TINY))

    def stretched(self, rows: Floats, power: int) -> Floats:
        """Rows times the covariance's square root (`power` 1), or times the inverse of that (-1)."""
        if self._axes is None:
            return rows * self._lengths**power
        return (rows @ self._axes * self._lengths**power) @ self._axes.T

    def scatter(self, rows: Floats, weights: Floats) -> Floats:
        """The weighted sum of the rows' outer products."""
        return weights @ rows**2 if self._axes is None else (rows.T * weights) @ rows


class CmaES(Search[VectorSpace]):
    """Adapts the shape of its samples. It works in units of each gene's scale, and clips them to the bounds."""

    population: int = Field(default=64, ge=4, le=MAX_POPULATION)
    """Genomes a generation."""
    sigma: float = Field(default=0.1, gt=0)
    """The first standard deviation of the samples."""
    diagonal: bool | None = None
    """Adapt each gene's spread alone, which is far quicker for many genes. By default, above 500 genes."""

    def settled(self, space: VectorSpace) -> Self:
        return self.model_copy(update={"diagonal": self._is_diagonal(space.size)})

    def start(self, space: VectorSpace, seeds: Genomes | None, rng: np.random.Generator) -> State:
        if not space.size:
            raise InputError("search: cma-es needs a controller with genes")
        return {
            "mean": space.first_point(seeds, rng) / space.scale,
            "sigma": np.array(self.sigma),
            "covariance": self._as_configured(np.ones(space.size)),
            "sigma_path": np.zeros(space.size),
            "covariance_path": np.zeros(space.size),
            "steps": np.array(0),
        }

    # With more threads, LAPACK's sums would come in another order.
    @threadpool_limits.wrap(1)
    def ask(self, space: VectorSpace, state: State, rng: np.random.Generator) -> Genomes:
        shape = _Shape(self._as_configured(state["covariance"]))
        genomes = np.empty((self.population, space.size), np.float32)
        for rows in blocks(self.population):
            steps = shape.stretched(rng.standard_normal(genomes[rows].shape), 1)
            genomes[rows] = space.legal(space.scale * (state["mean"] + state["sigma"] * steps))
        return genomes

    @threadpool_limits.wrap(1)
    def tell(
        self,
        space: VectorSpace,
        state: State,
        genomes: Genomes,
        scores: GenerationScores,
        rng: np.random.Generator,
    ) -> State:
        genes, covariance = space.size, self._as_configured(state["covariance"])
        rates, shape = _rates(genes, len(genomes), covariance.ndim == 1), _Shape(covariance)
        order = np.argsort(-scores[:, 0], kind="stable")
        step, scatter = np.zeros(genes), np.zeros_like(covariance)
        for rows in blocks(len(genomes)):
            steps = (genomes[order[rows]] / space.scale - state["mean"]) / state["sigma"]
            weights = rates.weights[rows]
            step += weights.clip(0) @ steps
            # A bad step counts as if of the usual length, which keeps the covariance positive.
            usual = genes / ((shape.stretched(steps, -1) ** 2).sum(axis=1) + 1e-8)
            scatter += shape.scatter(steps, np.where(weights < 0, weights * usual, weights))

        def followed(path: Floats, rate: float, move: Floats) -> Floats:
            return (1 - rate) * path + math.sqrt(rate * (2 - rate) * rates.mass) * move

        count, rate = state["steps"] + 1, rates.sigma_path
        sigma_path = followed(state["sigma_path"], rate, shape.stretched(step, -1))
        # The path's length, as a multiple of the length that it would have under no selection.
        reach = np.linalg.norm(sigma_path) / (math.sqrt(genes) * (1 - 1 / (4 * genes) + 1 / (21 * genes**2)))
        damping = 1 + 2 * max(0, math.sqrt((rates.mass - 1) / (genes + 1)) - 1) + rate
        # Hansen's h_sigma: the covariance's path stalls while sigma is far too small.
        waits = reach / math.sqrt(1 - (1 - rate) ** (2 * (count + 1))) >= 1.4 + 2 / (genes + 1)
        path = followed(state["covariance_path"], rates.covariance_path, step * ~waits)
        missed = waits * rates.covariance_path * (2 - rates.covariance_path)
        kept = 1 - rates.rank_one * (1 - missed) - rates.rank_mu * rates.weights.sum()
        learnt = shape.scatter(path[None], np.array([rates.rank_one])) + rates.rank_mu * scatter
        return {
            "mean": state["mean"] + state["sigma"] * step,
            "sigma": np.clip(state["sigma"] * math.exp(min(1, rate / damping * (reach - 1))), _TINY, _HUGE),
            "covariance": kept * covariance + learnt,
            "sigma_path": sigma_path,
            "covariance_path": path,
            "steps": count,
            "leaders": genomes[order[:_LEADERS]],
        }

    def best(self, space: VectorSpace, state: State, count: int) -> Genomes:
        mean = space.legal(space.scale * state["mean"][None])
        return distinct(np.vstack([mean, state.get("leaders", mean)]))[:count]

    def _is_diagonal(self, genes: int) -> bool:
        return genes > _USUALLY_IN_FULL if self.diagonal is None else self.diagonal

    def _as_configured(self, covariance: Floats) -> Floats:
        """A matrix or its diagonal, since the stage before may have had the other setting of `diagonal`."""
        diagonal = self._is_diagonal(len(covariance))
        if len(covariance) > _MOST_GENES_IN_FULL and not diagonal:
            raise InputError(f"search: over {_MOST_GENES_IN_FULL:,} genes, cma-es needs diagonal = true")
        return covariance if (covariance.ndim == 1) == diagonal else np.diag(covariance).copy()
