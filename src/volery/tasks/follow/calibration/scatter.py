"""White noise, from how a signal scatters about a smooth course."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from volery.tasks.follow.flight_log import TICK, Floats, fresh

FEWEST_SAMPLES = 50
SLOWEST_SAMPLING = 0.5
"""Samples further apart than this, in s, differ by the motion as much as by the noise."""
OUTLIER = 3.5
"""Standard deviations."""
_MAD_OF_NORMAL = 0.6745


def scatter(t: Floats, *axes: Floats, order: int = 6) -> float:
    """From divided differences, which allow uneven times.

    A higher order lets less of a brisk motion through, and spreads each outlier over more samples. The samples are a
    tick apart or more: closer ones share their noise, if the sensor has a filter.
    """
    known = np.flatnonzero(np.isfinite(axes).all(axis=0))
    new = known[fresh(*(x[known] for x in axes))]
    if len(new) <= order:
        return 0.0
    stride = max(1, round(min(TICK / np.median(np.diff(t[new])), (len(new) - 1) // order)))
    rows = sliding_window_view(new, order * stride + 1)[:, ::stride].T
    times = t[rows]
    weights = np.array([1 / np.delete(time - times, n, axis=0).prod(axis=0) for n, time in enumerate(times)])
    weights /= np.linalg.norm(weights, axis=0)
    return deviation(np.hstack([(weights * x[rows]).sum(axis=0) for x in axes]))


def deviation(errors: Floats) -> float:
    """The standard deviation about zero, without the outliers."""
    errors = np.abs(errors[np.isfinite(errors)])
    if not len(errors):
        return 0.0
    return math.sqrt(np.mean(errors[errors <= OUTLIER * np.median(errors) / _MAD_OF_NORMAL] ** 2))
