"""The figures that a facade trial yields."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from volery.simulation.task import Metric
from volery.tasks.facade.flight.motion import leg_time
from volery.tasks.facade.records import Records
from volery.tasks.facade.trials import Trials

# The weights of the paper's penalty, with time in units of 100 s and energy in full batteries.
_PER_DIRT, _PER_SECOND, _PER_BATTERY = 50, 1, 100
_PER_LATE, _PER_STATIC, _PER_DRAINED, _PER_INVALID = 500, 500, 2000, 300

_WORST_PACE = 10.0
"""No finished trial costs more than this, and each kind of failure costs this much."""
_SAFE_BATTERY = 0.06
"""`cost` rises by up to 1 as the lowest battery falls below this, so that evolution keeps off the edge."""
_ON_TIME_RATE = 0.95
_SECONDS_TO_SEARCH_CELL, _SECONDS_TO_SET_OUT = 1.0, 30.0


@lru_cache(maxsize=1)
def lower_bound(trials: Trials) -> NDArray[np.float64]:
    """Seconds that no fleet can beat: cleaning, the shortest hop to each dirty cell, and the least swaps."""
    from scipy.spatial import KDTree

    job, bound = trials.job, np.zeros(len(trials.keys))
    for shift in trials.shifts:
        speeds = np.array([job.level_speed, job.level_speed, job.vertical_speed])
        stops = shift.site_map.places["position"][: shift.site_map.cells] / speeds
        # A cell is reached from another, or from a pad by way of the climb to its gate.
        climb = job.fit().separation / job.vertical_speed
        cruise = np.minimum(KDTree(stops).query(stops, k=2, p=np.inf)[0][:, 1], climb)
        hops = leg_time.py_func(cruise, job.lag)  # type: ignore[attr-defined]
        each = (shift.amounts * job.clean_time + hops * (shift.dirt > 0)).sum(axis=1) / trials.drones
        bound += each + job.swap_time * np.maximum(np.ceil(each / job.endurance) - 1, 0)
    return bound


def _penalty(outcomes: Records, trials: Trials) -> NDArray[np.float64]:
    return (
        _PER_DIRT * _remaining(outcomes, trials) * trials.dirt
        + _PER_SECOND
        * (outcomes["clock"] + outcomes["late"] * (outcomes["time_limit"] - outcomes["seconds"]))
        + _PER_BATTERY * outcomes["airborne"] / trials.job.endurance
        + _PER_LATE * outcomes["late"]
        + _PER_STATIC * outcomes["static"]
        + _PER_DRAINED * outcomes["drained"]
        + _PER_INVALID * outcomes["invalid"]
        + (_PER_DRAINED + _PER_SECOND * outcomes["time_limit"]) * outcomes["crashed"]
    )


def _remaining(outcomes: Records, trials: Trials) -> NDArray[np.float64]:
    return np.where(outcomes["unfinished"] > 0, np.maximum(outcomes["dirt"], 0) / trials.dirt, 0.0)


def _makespan(outcomes: Records) -> NDArray[np.float64]:
    return np.where(outcomes["unfinished"] > 0, outcomes["time_limit"], outcomes["seconds"])


def _cost(outcomes: Records, trials: Trials) -> NDArray[np.float64]:
    # The bound leaves out searching. Allow for it, or nearly clean sites would outweigh the rest.
    search = len(trials.worksite.centres) * _SECONDS_TO_SEARCH_CELL / trials.drones + _SECONDS_TO_SET_OUT
    pace = _makespan(outcomes) / (lower_bound(trials) + search)
    pace += np.maximum(1 - outcomes["lowest_battery"] / _SAFE_BATTERY, 0)
    finishing = np.where(
        outcomes["unfinished"] > 0, 1 + _remaining(outcomes, trials), np.minimum(pace / _WORST_PACE, 1)
    )
    harmed = outcomes["crashed"] + outcomes["drained"] > 0
    return _WORST_PACE * (finishing + 2 * harmed)


Measure = Callable[[Records, Trials], NDArray[np.generic]]

METRICS: dict[str, tuple[Metric, Measure]] = {
    "cost": (Metric("Harm first, then dirt left, then time; about 1 at best", "lower"), _cost),
    "penalty": (Metric("The paper's penalty", "lower"), _penalty),
    "completed": (
        Metric("Every cleanable cell is clean", "higher", binary=True),
        lambda outcomes, _: outcomes["unfinished"] == 0,
    ),
    "makespan": (
        Metric("Time until all is clean, or the time limit", "lower", "s"),
        lambda outcomes, _: _makespan(outcomes),
    ),
    "on_time": (
        Metric("Completed unharmed by the deadline", "higher", binary=True, required=_ON_TIME_RATE),
        lambda outcomes, trials: (
            (outcomes["unfinished"] + outcomes["crashed"] + outcomes["drained"] == 0)
            & (outcomes["seconds"] <= trials.job.deadline)
        ),
    ),
    "lower_bound": (
        Metric("The makespan that no controller can beat", "lower", "s"),
        lambda _, trials: lower_bound(trials),
    ),
    "remaining": (Metric("The share of the dirt that is left", "lower"), _remaining),
    "crashed": (
        Metric("A drone touched another or a building", "lower", binary=True),
        lambda outcomes, _: outcomes["crashed"] > 0,
    ),
    "drained": (
        Metric("A battery ran out in the air", "lower", binary=True),
        lambda outcomes, _: outcomes["drained"] > 0,
    ),
    "energy": (
        Metric("Batteries used", "lower", "batteries"),
        lambda outcomes, trials: outcomes["airborne"] / trials.job.endurance,
    ),
    "invalid": (Metric("Actions that could not be done", "lower"), lambda outcomes, _: outcomes["invalid"]),
    "swaps": (
        Metric("Landings for a battery", "lower", reported=False),
        lambda outcomes, _: outcomes["swaps"],
    ),
    "lowest_battery": (
        Metric("The least charge that any drone had", "higher", reported=False),
        lambda outcomes, _: outcomes["lowest_battery"],
    ),
    "decisions": (
        Metric("Decisions taken", "lower", reported=False),
        lambda outcomes, _: outcomes["decisions"],
    ),
}
