"""What gives the leader its velocity. A level vector is forward + i left, as the leader faced at take-off."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from volery.tasks.follow.waypoints import Waypoints

_DIRECTIONS = {"w": 1, "a": 1j, "s": -1, "d": -1j, "up": 1, "left": 1j, "down": -1, "right": -1j}
_KEY_HOLD = 0.7
"""Seconds for which a key counts. A terminal tells of no release, and a held key may first repeat after 0.66 s."""
_PATH_GAIN = 1.0
"""m/s for each metre off the path (ours)."""
_LONGEST_LEAD, _ARRIVED = 0.4, 0.15
"""m: the path waits for a leader that is further off than the first, and ends within the second of its last point."""


class Pilot(ABC):
    keys: Sequence[str] = ()
    """The keys that steer. Any other lands."""
    hint = "Any key lands."
    done = False

    @abstractmethod
    def velocity(self, now: float, place: complex, keys: Sequence[str]) -> complex: ...


class KeyPilot(Pilot):
    keys = tuple(_DIRECTIONS)
    hint = "Hold W, A, S, D or an arrow to steer. Any other key lands."

    def __init__(self, speed: float) -> None:
        self._speed, self._direction, self._pressed = speed, 0j, -math.inf

    def velocity(self, now: float, place: complex, keys: Sequence[str]) -> complex:
        if keys:
            self._direction, self._pressed = _DIRECTIONS[keys[-1]], now
        return self._speed * self._direction if now - self._pressed < _KEY_HOLD else 0j


class PathPilot(Pilot):
    """Holds the leader to a path by its own estimate, from the place where it is when first asked."""

    def __init__(self, path: Waypoints, speed: float) -> None:
        self._path, self._speed = path, speed
        self._clock = 0.0
        self._start: complex | None = None
        self._asked = 0.0

    def velocity(self, now: float, place: complex, keys: Sequence[str]) -> complex:
        if self._start is None:
            self._start, self._asked = place, now
        place -= self._start
        # The leader may yield to a follower. A path that ran on meanwhile would have it cut corners.
        if abs(self._at(self._clock) - place) < _LONGEST_LEAD:
            self._clock += now - self._asked
        self._asked = now
        error, ahead = self._at(self._clock) - place, 0.1
        self.done = self._clock >= self._path.times[-1] and abs(error) < _ARRIVED
        wanted = (self._at(self._clock + ahead) - self._at(self._clock)) / ahead + _PATH_GAIN * error
        return wanted / max(abs(wanted) / self._speed, 1)

    def _at(self, moment: float) -> complex:
        return complex(np.interp(moment, self._path.times, self._path.points))
