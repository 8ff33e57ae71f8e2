"""Finds the lag under which a drone's commands best explain its measured motion.

The model is `inertia * v'' + lag * v' + v = command`, by backward differences. With no inertia it is the task's
own. A real drone must tilt before it accelerates, which the second term takes up; `lag` is still the mean delay.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_banded
from scipy.optimize import least_squares

from volery.tasks.follow.flight_log import Floats, Planar

_LONGEST_LAG = 10.0
_FIRST_GUESSES = np.geomspace(0.03, _LONGEST_LAG, 6)
_HOLE = 3
"""A step this many times the usual one hides commands."""
_LEAST_NOISE = 1e-4
"""Keeps the weights finite on a log without noise."""


class LagFit(NamedTuple):
    lag: float
    error: float
    """The standard error, s. Infinite where the log cannot tell."""
    unexplained_acceleration: Planar
    """NaN where the model starts again, or nothing was measured."""


class Response:
    """A drone's measurements and the commands beside them, in its own frame. A command acts from the next row."""

    def __init__(
        self, t: Floats, command: Planar, velocity: Planar, acceleration: Planar, heading: Floats
    ) -> None:
        steps = np.diff(t, prepend=-np.inf)
        self.modelled = (steps <= _HOLE * np.median(steps)) & np.isfinite(np.roll(command, 1))
        """At the other rows the model starts again, from the measured velocity."""
        self._rates = np.where(self.modelled, 1 / steps, 0)
        self._heading = np.exp(1j * heading)
        self._given = np.where(self.modelled, np.roll(command * self._heading, 1), velocity * self._heading)
        self._measured = np.array([velocity, acceleration])

    def misfits(self, lag: float, inertia: float) -> Planar:
        """Measured less modelled velocity and acceleration, at the modelled rows, less any bias, or else 0.

        The model runs on the commands alone. Predicting each row from the last would let noise shorten the lag.
        """
        rate = self._rates
        now, before = rate * (lag + inertia * rate), inertia * rate * np.roll(rate, 1)
        bands = [1 + now, np.roll(-now - before, -1), np.roll(before, -2)]
        velocity = solve_banded((2, 0), bands, self._given, check_finite=False)
        expected = np.array([velocity, rate * np.diff(velocity, prepend=0)]) * self._heading.conj()
        errors = (self._measured - expected)[:, self.modelled]
        known = np.isfinite(errors)
        errors[~known] = 0
        return known * (errors - errors.sum(axis=1, keepdims=True) / known.sum(axis=1, keepdims=True).clip(1))


def fitted_lag(response: Response) -> LagFit:
    unexplained = np.full(len(response.modelled), np.nan, complex)
    if response.modelled.sum() < 2:
        return LagFit(0.0, math.inf, unexplained)

    def spreads(lag: float, inertia: float) -> Floats:
        return np.maximum(response.misfits(lag, inertia).std(axis=1) / math.sqrt(2), _LEAST_NOISE)

    def weighted(guess: Floats, noise: Floats) -> Floats:
        return (response.misfits(*guess) / noise[:, None]).ravel().view(float)

    guess = [min(_FIRST_GUESSES, key=lambda lag: spreads(lag, 0).prod()), 1e-3]
    # Each sensor counts by its own noise, which is known better once the model fits.
    for _ in range(2):
        fit = least_squares(
            weighted, guess, bounds=(0, _LONGEST_LAG), x_scale=[1, 0.1], args=(spreads(*guess),)
        )
        guess = list(fit.x)
    information = fit.jac.T @ fit.jac
    determinant = np.linalg.det(information)
    told = determinant > 0 and guess[0] < 0.9 * _LONGEST_LAG
    rest = response.misfits(*guess)[1]
    unexplained[response.modelled] = np.where(rest == 0, np.nan, rest)
    return LagFit(guess[0], math.sqrt(information[1, 1] / determinant) if told else math.inf, unexplained)
