"""Splits an error into white noise and parts that wander, each a first-order Gauss-Markov process.

The likelihood is exact at any sample times. The inverse covariance of such a process is tridiagonal, so it costs one
banded Cholesky factor.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve_banded, cholesky_banded
from scipy.optimize import brentq, minimize

from volery.tasks.follow.flight_log import Floats

_SIZES = (1e-4, 100.0)
_TIME_RANGE = 8.0
"""A time constant stays within this factor of the usual one."""
_TIME_DOUBT = 0.7
"""The standard deviation of its logarithm, before the log is seen. A short log leaves it near the usual one."""
_MARGIN = 2.0
"""Standard errors by which a size is raised above the likeliest."""


class Wander(NamedTuple):
    size: float
    """The standard deviation."""
    time: float


def fitted_wander(t: Floats, errors: Floats, usual: Sequence[Wander]) -> tuple[float, list[Wander]]:
    """The white noise and the wandering parts of `errors`, which are (times, axes).

    Each part has the largest size that the errors allow, or the usual size if they cannot tell it from that.
    """
    steps, count = np.diff(t), len(usual)
    usual_times = np.log([part.time for part in usual])

    def cost(logs: Floats) -> float:
        doubt = np.sum((logs[1 + count :] - usual_times) ** 2) / (2 * _TIME_DOUBT**2)
        return _misfit(steps, errors, np.exp(logs)) + doubt

    spread = np.sqrt(np.mean(errors**2)).clip(2 * _SIZES[0], _SIZES[1])
    first = np.concatenate([np.log(spread * np.array([0.5, 0.7, 0.3])[: 1 + count]), usual_times])
    bounds = [np.log(_SIZES)] * (1 + count) + [
        time + np.log(_TIME_RANGE) * np.array([-1, 1]) for time in usual_times
    ]
    best = minimize(
        lambda logs: cost(logs) / errors.size, first, bounds=bounds, options={"eps": 1e-5, "ftol": 1e-7}
    ).x
    least = cost(best)

    def largest(n: int) -> float:
        def excess(log_size: float) -> float:
            return cost(np.where(np.arange(len(best)) == n, log_size, best)) - least - _MARGIN**2 / 2

        return math.exp(brentq(excess, best[n], math.log(100 * _SIZES[1]), xtol=1e-3))

    parts = []
    for n, part in enumerate(usual, 1):
        likeliest, most = math.exp(best[n]), largest(n)
        parts.append(Wander(part.size if likeliest <= part.size <= most else most, math.exp(best[n + count])))
    return math.exp(best[0]), parts


def _misfit(steps: Floats, errors: Floats, values: Floats) -> float:
    """The negative log likelihood, less a constant. `values` are the noise, the sizes and the time constants."""
    noise, (sizes, times) = values[0] ** 2, np.split(values[1:], 2)
    count, axes = len(sizes), errors.shape[1]
    kept = np.exp(-steps[:, None] / times)
    # The variance of each part's news at each sample, (samples, parts).
    news = sizes**2 * np.vstack([np.ones(count), -np.expm1(-2 * steps[:, None] / times)])
    bands = np.zeros((count + 1, len(errors), count))
    bands[0] = 1 / news + 1 / noise
    bands[0, :-1] += kept**2 / news[1:]
    for apart in range(1, count):
        bands[apart, :, :-apart] = 1 / noise
    bands[count, :-1] = -kept / news[1:]
    factor = cholesky_banded(bands.reshape(count + 1, -1), lower=True, check_finite=False)
    parts = cho_solve_banded((factor, True), np.repeat(errors / noise, count, axis=0), check_finite=False)
    unexplained = errors - sum(parts[n::count] for n in range(count))
    log_determinant = 2 * np.log(factor[0]).sum() + np.log(news).sum() + len(errors) * math.log(noise)
    return float(np.sum(errors * unexplained) / noise + axes * log_determinant) / 2


def error_of_means(noise: float, parts: Sequence[Wander], interval: float, samples: int) -> float:
    """The standard deviation of the mean of so many samples."""
    apart = np.arange(1 - samples, samples)
    weights = (samples - np.abs(apart)) / samples**2
    wandering = sum(size**2 * weights @ np.exp(-np.abs(apart) * interval / time) for size, time in parts)
    return math.sqrt(noise**2 / samples + wandering)
