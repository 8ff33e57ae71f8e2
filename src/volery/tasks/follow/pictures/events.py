"""What happened in a flight, and when, read from its trace."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from volery.simulation.task import Trace
from volery.tasks.follow.messages import Mode
from volery.tasks.follow.pictures.traces import airborne, to_local_leaders, to_lower_ranks
from volery.tasks.follow.task import Follow
from volery.tasks.swarm_pictures import nearest_neighbours

FAILURES = frozenset({"collision", "lost", "landed", "late", "slow", "flew_on"})
"""The rates whose events are found here."""


class Happening(NamedTuple):
    """The arguments of `Illustrator.event`."""

    kind: str
    text: str
    time: float | None
    drones: Sequence[int]


def happenings(task: Follow, trace: Trace) -> Iterator[Happening]:
    if task.broadcasts:
        yield from _of_the_leader(task, trace)
        yield from _departures(trace)
    if "flow_failed" in trace.columns:
        yield from _flow_failures(task, trace)
    yield from _collisions(task, trace)
    yield from _losses(task, trace)


def _firsts(holds: NDArray[np.bool_]) -> Iterator[tuple[int, int]]:
    """For each column in which it ever holds: the first tick, and the column."""
    return ((int(holds[:, n].argmax()), n) for n in np.flatnonzero(holds.any(axis=0)).tolist())


def _collisions(task: Follow, trace: Trace) -> Iterator[Happening]:
    distances, neighbours = nearest_neighbours(trace, airborne(trace))
    ticks, drones = np.nonzero(distances < task.collision_distance)
    pairs = np.sort(np.column_stack([drones, neighbours[ticks, drones]]), axis=1)
    for first in np.unique(pairs, axis=0, return_index=True)[1]:
        yield Happening("collision", "{} collide", trace.times[ticks[first]], pairs[first].tolist())


def _losses(task: Follow, trace: Trace) -> Iterator[Happening]:
    if task.scoring == "swarm":
        distances, whom = to_lower_ranks(trace), "every drone of a lower rank"
    else:
        distances, whom = to_local_leaders(trace), "the drone ahead"
        if task.broadcasts:
            distances[trace.columns["clock"][:, 0] == 0] = np.nan
    for tick, n in _firsts(distances > task.lost_distance):
        alone = np.isinf(distances[tick, n])
        why = (
            "with no drone of a lower rank in the air"
            if alone
            else f"over {task.lost_distance:g} m from {whom}"
        )
        yield Happening("lost", f"{{}} is lost, {why}", trace.times[tick], [n + 1])


def _of_the_leader(task: Follow, trace: Trace) -> Iterator[Happening]:
    leader = {name: column[:, 0].astype(float) for name, column in trace.columns.items()}
    started = leader["clock"] > 0
    waited = trace.times[~started][-1]
    if waited > task.late_after:
        yield Happening("late", "the {} has still not set off", task.late_after, [0])
    if started.any():
        yield Happening("set_off", "the {} sets off, and the test's clock starts", waited, [0])
    velocity, pilot = (leader[f"{of}vx"][started] + 1j * leader[f"{of}vy"][started] for of in ("", "pilot_"))
    asked, made = (
        np.abs(pilot).sum(),
        (velocity * np.conj(np.exp(1j * np.angle(pilot)))).real[pilot != 0].sum(),
    )
    if made < task.least_way * asked:
        yield Happening(
            "slow", f"the {{}} makes only {made / asked:.0%} of the way that its pilot asks for", None, [0]
        )


def _departures(trace: Trace) -> Iterator[Happening]:
    for tick, n in _firsts(~airborne(trace)):
        if trace.columns["mode"][tick - 1, n] == Mode.LANDING:
            yield Happening("landed", "a guard lands {}", trace.times[tick], [n])
        else:
            yield Happening("dropout", "{} drops out", trace.times[tick], [n])


def _flow_failures(task: Follow, trace: Trace) -> Iterator[Happening]:
    failed = trace.columns["flow_failed"] == 1
    for tick, n in _firsts(failed):
        yield Happening("flow_failure", "the flow sensor of {} fails", trace.times[tick], [n])
    if task.broadcasts:
        blind = np.cumsum(failed & airborne(trace), axis=0) * task.dt
        for tick, n in _firsts(blind > task.landing_time):
            text = f"{{}} is still in the air, {task.landing_time:g} s after its flow failed"
            yield Happening("flew_on", text, trace.times[tick], [n])
