"""One episode in full: its journal, and the trace that is sampled from it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from volery.search.gp.space import ProgramSpace
from volery.simulation.task import Trace, check_trace_size
from volery.sites.model import Site
from volery.tasks.facade.flight.motion import progress
from volery.tasks.facade.journal import ENTRY, State
from volery.tasks.facade.records import Records
from volery.tasks.facade.trials import Shift, Trials

SAMPLE_SECONDS = 0.05


@dataclass(frozen=True)
class Replay:
    """All that happened. Cells are numbered through the site's groups in turn, as in their `cells`."""

    site: Site
    dirt: NDArray[np.float64]
    """Each cell's at the start, from 0 to 1."""
    journal: Records
    """Of `journal.ENTRY`, by drone and then by time."""
    seconds: float
    drones: int
    lag: float
    endurance: float

    def trace(self) -> Trace:
        """Every drone, every `SAMPLE_SECONDS`."""
        samples = int(np.ceil(self.seconds / SAMPLE_SECONDS - 1e-9)) + 1
        check_trace_size(self.drones, self.seconds, samples)
        times = np.arange(samples, dtype=np.float64) * SAMPLE_SECONDS
        return replace(self.sample(np.minimum(times, self.seconds)), times=times)

    def sample(self, times: NDArray[np.float64]) -> Trace:
        """Every drone at these times."""
        positions = np.empty((len(times), self.drones, 3))
        battery = np.empty(positions.shape[:2], np.float32)
        state = np.empty(positions.shape[:2], np.int8)
        for drone in range(self.drones):
            entries = self.journal[self.journal["drone"] == drone]
            positions[:, drone], battery[:, drone], state[:, drone] = self._follow(entries, times)
        dirt = np.broadcast_to(self.dirt_left(times)[:, None], state.shape)
        return Trace(times, positions, {"battery": battery, "state": state, "dirt": dirt})

    def dirt_left(self, times: NDArray[np.float64]) -> NDArray[np.float64]:
        """On the whole site, in whole dirty cells."""
        shares = np.concatenate([group.cells.share for group in self.site.groups])
        left = np.full(len(times), self.dirt @ shares)
        work = self.journal[self.journal["state"] == State.CLEANING]
        for drone in np.unique(work["drone"]):
            own = work[work["drone"] == drone]
            done = np.cumsum(own["removed"])
            moments = np.column_stack([own["start"], own["end"]]).ravel()
            left -= np.interp(times, moments, np.column_stack([done - own["removed"], done]).ravel())
        return np.maximum(left, 0)

    def _follow(self, entries: Records, times: NDArray[np.float64]) -> tuple[NDArray[np.generic], ...]:
        # A drone is out from its OUT entry until the next group's opening one, whatever comes between.
        opening = (entries["state"] == State.AT_BASE) & np.isinf(entries["empty_at"])
        marks = entries[opening | (entries["state"] == State.OUT)]
        mark = np.searchsorted(marks["start"], times, "right") - 1
        out = (marks["state"] == State.OUT)[mark]
        entries = entries[entries["state"] != State.OUT]
        at = np.searchsorted(entries["start"], times, "right") - 1
        position, start = entries["origin"][at], entries["start"][at]
        flying = np.flatnonzero(entries["state"][at] == State.FLYING)
        legs = entries[at[flying]]
        duration = legs["end"] - legs["start"]
        elapsed = np.minimum(times[flying] - legs["start"], duration)
        part = progress.py_func(elapsed, duration, legs["cruise"], self.lag)  # type: ignore[attr-defined]
        position[flying] += part[:, None] * (legs["destination"] - legs["origin"])
        grounded = np.isin(entries["state"], [State.AT_BASE, State.SWAPPING])[at]
        battery = (entries["empty_at"][at] - np.where(grounded, start, times)) / self.endurance
        battery[out] = ((marks["empty_at"] - marks["start"]) / self.endurance)[mark[out]]
        return position, np.clip(battery, 0, 1), np.where(out, State.OUT, entries["state"][at])


def record(trials: Trials, space: ProgramSpace, genome: NDArray[np.int32]) -> Replay:
    """Fly one scenario, once to count its entries and again to keep them."""

    def fly(shift: Shift, outcomes: Records) -> Records:
        rehearsal = outcomes.copy()
        trials.fly_shift(shift, trials.new_world(shift, journal=1), space, genome[None], rehearsal)
        world = trials.new_world(shift, journal=rehearsal["entries"][0, 0])
        trials.fly_shift(shift, world, space, genome[None], outcomes)
        return world.journal

    return replay_of(trials, fly)


def replay_of(trials: Trials, fly: Callable[[Shift, Records], Records]) -> Replay:
    """One scenario, where `fly(shift, outcomes)` does the work on a group and returns its journal."""
    outcomes = trials.new_outcomes(1)
    journals, dirt, first_cell = [], [], 0
    for shift, order in zip(trials.shifts, trials.worksite.orders, strict=True):
        dirt.append(shift.dirt[0, np.argsort(order)])
        if outcomes["unfinished"][0, 0]:
            continue
        began = outcomes["seconds"][0, 0]
        journal = np.concatenate([np.zeros(trials.drones, ENTRY), fly(shift, outcomes)], dtype=ENTRY)
        opening = journal[: trials.drones]
        opening["drone"], opening["state"], opening["cell"] = np.arange(trials.drones), State.AT_BASE, -1
        opening["origin"] = opening["destination"] = shift.pads["position"][0]
        opening["empty_at"] = np.inf
        for moment in ("start", "end", "empty_at"):
            journal[moment] += began
        journal["cell"] = np.where(journal["cell"] < 0, -1, first_cell + order[journal["cell"]])
        # What was granted for after the end was never flown.
        journals.append(journal[journal["start"] <= outcomes["seconds"][0, 0]])
        first_cell += len(order)
    journal = np.concatenate(journals)
    return Replay(
        site=trials.worksite.site,
        dirt=np.concatenate(dirt),
        journal=journal[np.lexsort((journal["start"], journal["drone"]))],
        seconds=float(outcomes["seconds"][0, 0]),
        drones=trials.drones,
        lag=trials.job.lag,
        endurance=trials.job.endurance,
    )
