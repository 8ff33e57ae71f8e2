"""From settings and scenarios to trials that are ready to fly, and the flying of them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from volery.engine.compute import Compute
from volery.search.gp.space import ProgramSpace
from volery.simulation.scenarios import Scenarios
from volery.sites.model import Fit, Site
from volery.support.errors import InputError
from volery.support.limits import MAX_EPISODE_SECONDS
from volery.tasks.facade import random_draws
from volery.tasks.facade.episode import fly_all
from volery.tasks.facade.records import RULES, Record, Records, SiteMap
from volery.tasks.facade.settings import CleaningJob, DirtPattern, FacadeController
from volery.tasks.facade.site_map import map_group, pack
from volery.tasks.facade.world import OUTCOME, World, new_world

DEFAULT_DRONES = 4
_COLUMNS_PER_DRONE = 3
"""On each of the paper's two walls, which are 5 cells high: 30 cells a drone."""

_BATCH_CELLS = 1 << 21
"""Scenarios times cells that are drawn at once."""

_POOL: tuple[DirtPattern, ...] = ("even", "patchy", "even", "nearly-clean")

_AMPLE = 3.0
_SECONDS_PER_VISIT = 3.0


@dataclass(frozen=True)
class Worksite:
    """A site, with a map for each of its groups."""

    site: Site
    maps: tuple[SiteMap, ...]
    orders: tuple[NDArray[np.int64], ...]
    """For each map's cells, their indices in its group's `cells`."""

    @classmethod
    def survey(cls, site: Site) -> "Worksite":
        drawn = [map_group(group) for group in site.groups]
        return cls(site, tuple(site_map for site_map, _ in drawn), tuple(order for _, order in drawn))

    @cached_property
    def centres(self) -> NDArray[np.float64]:
        """Of all cells, group by group. Raises `InputError` if there are none."""
        if not self.site.groups:
            reasons = ", ".join(
                f"{area:.0f} m2 {reason}" for reason, area in self.site.excluded.items() if area
            )
            raise InputError(
                f"{self.site.estate.name}: nothing can be cleaned with these surfaces and this vehicle"
                + (f" (excluded: {reasons})" if reasons else "")
            )
        return np.concatenate([group.cells.centre for group in self.site.groups])


@lru_cache(maxsize=8)
def _two_walls(fit: Fit, drones: int, surfaces: Any) -> Worksite:
    from volery.sites.paper import two_walls

    return Worksite.survey(two_walls(fit, _COLUMNS_PER_DRONE * drones, drones, surfaces))


@lru_cache(maxsize=256)
def _generated(key: int, fit: Fit, drones: int, surfaces: Any) -> Worksite:
    from volery.sites.loading import generated_site

    return Worksite.survey(generated_site(key, fit, drones=drones, surfaces=surfaces))


@lru_cache(maxsize=2)
def _loaded(path: Path, _version: tuple[int, int], fit: Fit, **options: Any) -> Worksite:
    from volery.sites.loading import load_site

    return Worksite.survey(load_site(path, fit, **options))


def worksite(job: CleaningJob, key: int = 0) -> Worksite:
    """The job's site. Where each scenario has its own, that of this key."""
    if job.site is not None:
        from volery.sites.buildings.reading import located

        status = located(job.site).stat()
        return _loaded(
            job.site,
            (status.st_mtime_ns, status.st_size),
            job.fit(),
            drones=job.drones or len(job.bases) or DEFAULT_DRONES,
            buildings=(job.building,) if isinstance(job.building, str) else job.building,
            surfaces=job.surfaces,
            bases=job.bases,
            default_height=job.default_height,
        )
    if job.scene == "two-walls":
        return _two_walls(job.fit(), job.drones or DEFAULT_DRONES, job.surfaces)
    drones = job.drones or int(random_draws.fleet_sizes(np.array([key], np.uint64))[0])
    return _generated(key, job.fit(), drones, job.surfaces)


@dataclass(frozen=True)
class Shift:
    """The work on one group of buildings, in several scenarios."""

    site_map: SiteMap
    pads: Records
    """(scenarios, drones)"""
    dirt: NDArray[np.float64]
    """(scenarios, cells)"""

    @property
    def amounts(self) -> NDArray[np.float64]:
        """(scenarios, cells): the dirt, in whole dirty cells."""
        return self.dirt * self.site_map.places["share"][: self.site_map.cells]


@dataclass(frozen=True, eq=False)
class Trials:
    """Scenarios that share a site and a fleet."""

    job: CleaningJob
    worksite: Worksite
    rules: Record
    keys: NDArray[np.uint64]
    shifts: tuple[Shift, ...]

    @property
    def drones(self) -> int:
        return int(self.rules["drones"])

    @cached_property
    def dirt(self) -> NDArray[np.float64]:
        """Each scenario's dirt at the start, in whole dirty cells."""
        return np.sum([shift.amounts.sum(axis=1) for shift in self.shifts], axis=0)

    def time_limits(self) -> NDArray[np.float64]:
        job = self.job
        if job.time_limit is not None:
            return np.full(len(self.keys), job.time_limit)
        limits = np.zeros(len(self.keys))
        for shift, group in zip(self.shifts, self.worksite.site.groups, strict=True):
            way_home = group.homeward().mean()
            work = shift.amounts.sum(axis=1) * job.clean_time + shift.site_map.cells * _SECONDS_PER_VISIT
            sortie = min(job.endurance - 2 * way_home, job.tank or math.inf)
            cycle = sortie + 2 * way_home + job.swap_time
            between_sorties = max(
                cycle / (self.drones - self.rules["lost_drones"]),
                job.swap_time / (job.swap_stations or math.inf),
            )
            limits += _AMPLE * work / sortie * between_sorties + job.endurance + job.swap_time
        return np.minimum(limits, MAX_EPISODE_SECONDS)

    def new_outcomes(self, genomes: int) -> Records:
        outcomes = np.zeros((genomes, len(self.keys)), OUTCOME)
        outcomes["time_limit"], outcomes["dirt"], outcomes["lowest_battery"] = (
            self.time_limits(),
            self.dirt,
            1.0,
        )
        outcomes["lose_below"] = (
            self.dirt * (1 - self.job.lose_after) if self.rules["lost_drones"] else -math.inf
        )
        return outcomes

    def new_world(self, shift: Shift, journal: int = 0) -> World:
        return new_world(self.rules, shift.site_map.cells, self.job.swap_stations or self.drones, journal)

    def fly_shift(
        self,
        shift: Shift,
        world: World,
        space: ProgramSpace,
        genomes: NDArray[np.int32],
        outcomes: Records,
        worker: int = 0,
        workers: int = 1,
    ) -> None:
        scenarios = shift.pads, shift.dirt, self.keys
        fly_all(
            world, space.machine(), shift.site_map, self.rules, genomes, *scenarios, outcomes, worker, workers
        )

    def fly(self, space: ProgramSpace, genomes: NDArray[np.int32], compute: Compute) -> Records:
        """(genomes, scenarios) of `OUTCOME`."""
        outcomes = self.new_outcomes(len(genomes))

        def work(worker: int, workers: int) -> None:
            for shift in self.shifts:
                self.fly_shift(shift, self.new_world(shift), space, genomes, outcomes, worker, workers)

        compute.in_parallel(work, outcomes.size)
        return outcomes


@lru_cache(maxsize=64)
def _rules(job: CleaningJob, controller: FacadeController, drones: int) -> Record:
    derived = {
        "separation": job.fit().separation,
        "clearance": job.fit().clearance,
        "tank": job.tank or math.inf,
        "patience": job.patience or math.inf,
        "reserve": controller.reserve,
        "drones": drones,
        "lost_drones": min(int(job.lose * drones + 1e-9), drones - 1),
        "remembers": controller.kind == "program" and controller.primitives == "memory",
        "planned": controller.kind == "planner",
        "spares_batteries": controller.kind == "planner" or controller.primitives == "memory",
    }
    values = tuple(derived[name] if name in derived else getattr(job, name) for name in RULES.names or ())
    return np.array([values], RULES)[0]


def _draw(
    job: CleaningJob,
    controller: FacadeController,
    place: Worksite,
    keys: NDArray[np.uint64],
    pattern: DirtPattern,
) -> Trials:
    dirt = random_draws.dirt(keys, pattern, place.centres / job.cell_size)
    drones = len(place.site.groups[0].pads.position)
    shifts, first = [], 0
    for group, site_map, order in zip(place.site.groups, place.maps, place.orders, strict=True):
        if job.site is None and job.scene == "two-walls":
            bases = random_draws.bases_between_walls(keys, job.fit(), drones, _COLUMNS_PER_DRONE * drones)
            pads = pack(bases, bases + (group.pads.gate - group.pads.position), grounded=True)
        else:
            pads = np.tile(pack(group.pads.position, group.pads.gate, grounded=True), (len(keys), 1))
        shifts.append(Shift(site_map, pads, np.ascontiguousarray(dirt[:, first + order])))
        first += site_map.cells
    return Trials(job, place, _rules(job, controller, drones), np.array(keys), tuple(shifts))


def prepare(
    job: CleaningJob, controller: FacadeController, scenarios: Scenarios
) -> Iterator[tuple[slice, Trials]]:
    """The scenarios in batches, each with its place among them."""
    if job.site is None and job.scene == "generated":
        for index, (key, number) in enumerate(zip(scenarios.keys, scenarios.numbers, strict=True)):
            part = slice(index, index + 1)
            pattern = job.dirt or _POOL[number % len(_POOL)]
            yield part, _draw(job, controller, worksite(job, int(key)), scenarios.keys[part], pattern)
        return
    place = worksite(job)
    size = max(_BATCH_CELLS // len(place.centres), 2)
    for first in range(0, len(scenarios), size):
        part = slice(first, first + size)
        yield part, _draw(job, controller, place, scenarios.keys[part], job.dirt or "even")
