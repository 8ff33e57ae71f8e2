"""A made-up task with rare failures, whose true failure rate has a closed form."""

import numpy as np

from volery import Task, VectorSpace
from volery.compiler.noise import host_uniform
from volery.compiler.onboard import Genes
from volery.simulation.task import Metric

KINDS, HOPELESS = 8, 0.02


def margins(genomes):
    """One for each kind of scenario. One gene raises it, and another must be tuned to 1."""
    return 2 + 2 * genomes[:, :KINDS] - (genomes[:, KINDS:] - 1) ** 2 / 2


def failure_rate(genome):
    """Of the scenarios that are not hopeless."""
    return np.exp(-margins(genome[None]).clip(0)).mean()


def gusts(scenarios):
    """Exponentially distributed, but for a few that nothing withstands."""
    luck = host_uniform(scenarios.keys, "gust", np.zeros(1, int)).ravel()
    return np.where(luck < HOPELESS, np.inf, -np.log((luck - HOPELESS).clip(1e-30) / (1 - HOPELESS)))


class Gusts(Task):
    calm: float = 0.0
    """Taken off each gust."""

    def space(self):
        return VectorSpace(
            [Genes("genes", (2 * KINDS,), low=-10, high=10, start=np.zeros(()), scatter=0.1, scale=1)]
        )

    def metrics(self):
        return {
            "crash": Metric("a gust passes the margin", "lower", binary=True),
            "cost": Metric("1 for a crash, and a little for wide margins", "lower"),
        }

    def score(self, genomes, scenarios, metrics, compute):
        crash = 1.0 * (gusts(scenarios) - self.calm > margins(genomes)[:, scenarios.numbers % KINDS])
        scores = {"crash": crash, "cost": crash + 0.004 * (genomes[:, :KINDS] ** 2).mean(axis=1)[:, None]}
        return {name: scores[name] for name in metrics}

    def trace(self, genome, scenario):
        raise NotImplementedError

    def explain(self, genome):
        return str(genome)
