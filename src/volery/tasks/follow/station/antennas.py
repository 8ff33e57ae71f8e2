"""Has drones that stand a known distance apart tune their antenna delays, and stores those that prove right."""

from functools import partial

import numpy as np

from volery.tasks.follow.station.app import CALIBRATION_TIME
from volery.tasks.follow.station.ground_station import GroundStation, StopError

_CHECK_TICKS = 200
_TOLERANCE = 0.1
"""m by which a pair's median range may then be off: one range's scatter (ours)."""


def calibrate_antennas(station: GroundStation, distance: float) -> None:
    links = station.links
    if not station.await_ranges():
        raise StopError("not every drone gets a range from every other")
    before = [link.parameter("antenna_delay") for link in links]
    try:
        _tune(station, distance)
        _check(station, distance)
    except BaseException:
        for link, delay in zip(links, before, strict=True):
            link.order(calibrate=0, antenna_delay=delay)
        raise
    stored: dict[int, bool] = {}
    for link in links:
        link.store("antenna_delay", partial(stored.__setitem__, link.rank))
    station.wait(lambda: len(stored) == len(links), 5)
    for link in (link for link in links if not stored.get(link.rank)):
        raise StopError(f"{link} could not store its antenna delay")


def _tune(station: GroundStation, distance: float) -> None:
    station.notice = f"Tuning for {CALIBRATION_TIME:g} s. Stand clear of the drones. Any key ends."
    for link in station.links:
        link.order(calibrate=distance)
    station.wait(lambda: False, CALIBRATION_TIME + 1)
    for link in station.links:
        link.ask("antenna_delay")
    station.settle()


def _check(station: GroundStation, distance: float) -> None:
    station.notice = "Checking. Any key ends."
    samples = []
    for _ in range(_CHECK_TICKS):
        station.tick()
        samples.append(station.ranges)
    # A range that is missing counts as a wrong one.
    worst = np.abs(np.median(np.nan_to_num(samples, nan=np.inf), axis=0) - distance).max()
    if worst > _TOLERANCE:
        raise StopError(f"a range is still off by {worst:.2f} m, so the antenna delays stay as they were")
