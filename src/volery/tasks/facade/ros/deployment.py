"""What every process of a cleaning fleet works out for itself, and must agree on."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from volery.deploy.ros.settings import Ros
from volery.simulation.scenarios import Scenarios
from volery.sites.model import Cells
from volery.support.errors import InputError
from volery.tasks.facade.records import Place, Records, Rules, SiteMap
from volery.tasks.facade.task import Facade
from volery.tasks.facade.trials import Trials, prepare

TICK = 0.05
"""Seconds, which the guidance law is made for."""


@dataclass(frozen=True, eq=False)
class Deployment:
    task: Facade
    ros: Ros
    trials: Trials
    group: int

    @classmethod
    def laid_out(cls, task: Facade, ros: Ros, scenario: Scenarios, real: bool) -> "Deployment":
        if task.controller.kind == "planner":
            raise InputError("the planner reads the true dirt, which no drone can; fly a program")
        if task.lose:
            raise InputError("task.lose: should be 0 here; to lose a drone, stop its process")
        if real and task.site is None:
            raise InputError("--real needs the real buildings: --set task.site=FILE")
        if real and not task.avionics:
            raise InputError("--real: task.avionics=false would let drones fly into walls and each other")
        if real and task.margin < (
            overrun := round(max(task.level_speed, task.vertical_speed) * ros.timeout, 3)
        ):
            raise InputError(
                f"--real: task.margin should be at least {overrun:g} m, which a drone flies in ros.timeout"
                " before a fault stops the fleet; widen it, or lower task.level_speed"
            )
        _, trials = next(prepare(task, task.controller, scenario))
        groups = len(trials.shifts)
        if (groups > 1 and ros.group is None) or (ros.group or 0) >= groups:
            raise InputError(
                f"ros.group: choose one of the site's groups of buildings, from 0 to {groups - 1}"
            )
        return cls(task, ros, trials, ros.group or 0)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return self.ros.fleet(self.trials.drones)

    @property
    def rules(self) -> Rules:
        return self.trials.rules

    @property
    def site_map(self) -> SiteMap:
        return self.trials.shifts[self.group].site_map

    @property
    def pads(self) -> Records[Place]:
        return self.trials.shifts[self.group].pads[0, :]

    @property
    def cells(self) -> Cells:
        """As the site numbers them, which is how a payload knows them."""
        return self.trials.worksite.site.groups[self.group].cells

    @property
    def order(self) -> NDArray[np.int64]:
        """For each of the site map's cells, its number in `cells`."""
        return self.trials.worksite.orders[self.group]

    def origin(self, drone: int) -> NDArray[np.float64]:
        """Where on the site this drone's pose is zero."""
        return np.array(self.pads["position"][drone] if self.ros.origin == "pad" else self.ros.origin)

    @cached_property
    def fingerprint(self) -> str:
        """To a centimetre, so that machines which round differently still agree."""
        places = np.vstack([self.site_map.places["position"], self.pads["position"]])
        numbers = np.concatenate([places.ravel(), [self.rules[name] for name in Rules.dtype.names or ()]])
        return hashlib.sha256((np.round(numbers * 100 + 0.123) + 0.0).tobytes()).hexdigest()[:12]
