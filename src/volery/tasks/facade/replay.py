"""One episode in full: its journal, and the trace that is sampled from it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from volery.search.gp.space import ProgramSpace
from volery.simulation.task import Trace, check_trace_size
from volery.sites.model import Site
from volery.tasks.facade.episode import fly_some, new_cursor
from volery.tasks.facade.episode_state import Outcome
from volery.tasks.facade.flight.motion import progress
from volery.tasks.facade.journal import Entry, Journal, State
from volery.tasks.facade.records import Records
from volery.tasks.facade.trials import Shift, Trials

SAMPLE_SECONDS = 0.05


@dataclass(frozen=True)
class Replay:
    """All that happened. Cells are numbered through the site's groups in turn, as in their `cells`."""

    site: Site
    dirt: NDArray[np.float64]
    """Each cell's at the start, from 0 to 1."""
    journal: Records[Entry]
    """By drone and then by time. Each group opens with an entry `AT_BASE` whose `empty_at` is infinite."""
    seconds: float
    drones: int
    lag: float
    endurance: float
    contacts: tuple[tuple[float, int, int], ...]
    """The first, if there was any: its time, a drone, and another drone or -1 for a building."""
    cut: str
    """Why the job was given up at `seconds`. Empty if every cell is clean."""
    left_out: float
    """The share of the walls that the vehicle cannot get at, if that keeps the job from being completed; else 0."""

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

    def _follow(self, entries: Records[Entry], times: NDArray[np.float64]) -> tuple[NDArray[np.generic], ...]:
        out_at = entries["start"][entries["state"] == State.OUT].min(initial=np.inf)
        entries = entries[entries["state"] != State.OUT]
        at = np.searchsorted(entries["start"], times, "right") - 1
        position = entries["origin"][at]
        flying = np.flatnonzero(entries["state"][at] == State.FLYING)
        legs = entries[at[flying]]
        duration = legs["end"] - legs["start"]
        elapsed = np.minimum(times[flying] - legs["start"], duration)
        part = progress.py_func(elapsed, duration, legs["cruise"], self.lag)  # type: ignore[attr-defined]
        position[flying] += part[:, None] * (legs["destination"] - legs["origin"])
        # What follows a drone's OUT entry only brings it home, so its battery stays as it was.
        held = np.minimum(at, max(np.searchsorted(entries["start"], out_at) - 1, 0))
        grounded = np.isin(entries["state"], [State.AT_BASE, State.SWAPPING])[held]
        spent_until = np.where(grounded, entries["start"][held], np.minimum(times, out_at))
        battery = np.clip((entries["empty_at"][held] - spent_until) / self.endurance, 0, 1)
        return position, battery, np.where(times >= out_at, State.OUT, entries["state"][at])


def record(trials: Trials, space: ProgramSpace, genome: NDArray[np.int32]) -> Replay:
    """Fly one scenario, once to count its entries and again to keep them."""

    def flown(shift: Shift, outcomes: Records[Outcome], entries: int) -> Journal:
        episode, cursor = trials.new_episode_state(shift, space, entries), new_cursor()
        while fly_some(episode, genome[None], shift.starts, outcomes, cursor):
            pass
        return episode.journal

    def fly(shift: Shift, outcomes: Records[Outcome]) -> Records[Entry]:
        return flown(shift, outcomes, flown(shift, outcomes.copy(), 1).written[0]).entries

    return replay_of(trials, fly)


def _why_cut(outcome: Outcome, trials: Trials) -> str:
    if not outcome["unfinished"]:
        return ""
    if np.isclose(outcome["seconds"], outcome["time_limit"]):
        return "the time limit"
    return f"no progress for {trials.rules['patience']:,.0f} s"


def replay_of(trials: Trials, fly: Callable[[Shift, Records[Outcome]], Records[Entry]]) -> Replay:
    """One scenario, where `fly(shift, outcomes)` does the work on a group and returns its journal."""
    outcomes = trials.new_outcomes(1)
    outcome = outcomes[0, 0]
    journals, dirt, first_cell = [], [], 0
    for shift, order in zip(trials.shifts, trials.worksite.orders, strict=True):
        dirt.append(shift.dirt[0, np.argsort(order)])
        if outcome["unfinished"]:
            continue
        began = outcome["seconds"]
        journal: Any = np.concatenate([Entry.zeros(trials.drones), fly(shift, outcomes)], dtype=Entry.dtype)
        opening = journal[: trials.drones]
        opening["drone"], opening["state"], opening["cell"] = np.arange(trials.drones), State.AT_BASE, -1
        opening["origin"] = opening["destination"] = shift.pads["position"][0]
        opening["empty_at"] = np.inf
        for moment in ("start", "end", "empty_at"):
            journal[moment] += began
        journal["cell"] = np.where(journal["cell"] < 0, -1, first_cell + order[journal["cell"]])
        # What was granted for after the end was never flown.
        journals.append(journal[journal["start"] <= outcome["seconds"]])
        first_cell += len(order)
    journal = np.concatenate(journals)
    return Replay(
        site=trials.worksite.site,
        dirt=np.concatenate(dirt),
        journal=journal[np.lexsort((journal["start"], journal["drone"]))],
        seconds=float(outcome["seconds"]),
        drones=trials.drones,
        lag=trials.job.lag,
        endurance=trials.job.endurance,
        contacts=(outcome["contact"].item(),) if outcome["crashed"] else (),
        cut=_why_cut(outcome, trials),
        left_out=trials.shortfall,
    )
