"""Means over trials, with 95% intervals."""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from volery.simulation.task import Metric

_UPPER = 0.975
_Z = NormalDist().inv_cdf(_UPPER)


@dataclass(frozen=True)
class Summary:
    """A mean and its 95% interval. Whatever the trials cannot give is None."""

    mean: float | None
    low: float | None = None
    high: float | None = None
    p95: float | None = None
    """The value that 95% of the trials stay under."""


def fitness(values: NDArray[np.float64], metric: Metric) -> NDArray[np.float64]:
    """The values, signed so that higher is better, with anything that is not finite last."""
    return np.where(np.isfinite(values), values if metric.better == "higher" else -values, -np.inf)


def summary(values: NDArray[np.float64], metric: Metric) -> Summary:
    """Wilson's interval for a rate, and Student's otherwise."""
    if not metric.binary:
        values = values[np.isfinite(values)]
        return (
            Summary(*_student(values), p95=float(np.quantile(values, 0.95))) if len(values) else Summary(None)
        )
    count, rate = len(values), float(_outcomes(values, metric).mean())
    centre = (count * rate + _Z**2 / 2) / (count + _Z**2)
    half = _Z * math.sqrt(count * rate * (1 - rate) + _Z**2 / 4) / (count + _Z**2)
    return Summary(rate, 0.0 if rate == 0 else centre - half, 1.0 if rate == 1 else centre + half)


def paired_difference(values: NDArray[np.float64], others: NDArray[np.float64], metric: Metric) -> Summary:
    """`values - others`, trial by trial. For rates, Agresti and Min's (2005) interval."""
    if not metric.binary:
        differences = (values - others)[np.isfinite(values) & np.isfinite(others)]
        return Summary(*_student(differences)) if len(differences) else Summary(None)
    differences = _outcomes(values, metric) - _outcomes(others, metric)
    count = len(differences) + 2
    centre, discordant = float(differences.sum()) / count, (np.count_nonzero(differences) + 1) / count
    half = _Z * math.sqrt((discordant - centre**2) / count)
    return Summary(float(differences.mean()), max(centre - half, -1.0), min(centre + half, 1.0))


def _outcomes(values: NDArray[np.float64], metric: Metric) -> NDArray[np.float64]:
    """A trial that broke down counts as the bad outcome."""
    return np.where(np.isfinite(values), values != 0, float(metric.better == "lower"))


def _student(values: NDArray[np.float64]) -> tuple[float, float | None, float | None]:
    from scipy.special import stdtrit

    mean = float(values.mean())
    if len(values) < 2:
        return mean, None, None
    half = float(stdtrit(len(values) - 1, _UPPER) * values.std(ddof=1)) / math.sqrt(len(values))
    return mean, mean - half, mean + half
