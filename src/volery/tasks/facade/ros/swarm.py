"""Simulated cleaning drones: their motion, batteries and payloads, and the true dirt, which no other process has."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import pdist

from volery.deploy.ros.autopilot import Odometry
from volery.deploy.ros.bus import Bus
from volery.deploy.ros.frames import ZERO
from volery.deploy.ros.nodes import SimulatedRun, SimulatedSwarm
from volery.deploy.ros.stand_in import StandIn, own_topic
from volery.simulation.task import Trace
from volery.sites.airspace import is_clear
from volery.tasks.facade.ros.deployment import TICK, Deployment
from volery.tasks.facade.ros.protocol import Errand, JsonPublisher, JsonSubscriber, Report

_TICKS_BETWEEN_LINES, _TICKS_BETWEEN_CHARGES = 600, 10
_ON_THE_PAD = 0.2
"""m from it."""
_GOLDEN_ANGLE = 2.4
"""rad between two drones' headings, so that a mistake in a frame shows."""


class _Payload:
    """A camera, a washer, and the crew at the base."""

    def __init__(self, bus: Bus, deployment: Deployment, name: str) -> None:
        self.errands = JsonSubscriber(bus, own_topic(deployment.ros.errand_topic, name), Errand)
        self.reports = JsonPublisher(bus, own_topic(deployment.ros.report_topic, name))
        self.tank, self.charge = deployment.rules["tank"], 1.0
        self.begun: int | None = None
        self.finished: int | None = None
        self.before = self.swapped_at = 0.0


class FacadeSwarm(SimulatedSwarm):
    def __init__(self, bus: Bus, deployment: Deployment) -> None:
        super().__init__(bus, "swarm")
        self._deployment, self._pads = deployment, deployment.pads["position"]
        self._drones = [StandIn(bus, deployment.ros, name, level=False) for name in deployment.names]
        self._payloads = [_Payload(bus, deployment, name) for name in deployment.names]
        self.pose_topics = [drone.pose_topic for drone in self._drones]
        self._origins = np.array([deployment.origin(drone) for drone in range(len(deployment.names))])
        self._positions = self._pads.copy()
        self._velocities, self._commands = np.zeros((2, len(deployment.names), 3))
        self._dirt = deployment.trials.shifts[deployment.group].dirt[0, np.argsort(deployment.order)]
        self._left = self._all = float(self._dirt @ deployment.cells.share)
        self._stations = np.zeros(deployment.task.swap_stations or len(deployment.names))
        self._limit, self._clean_at = deployment.trials.time_limits()[0], math.nan
        self._progress_at, self._ground = (
            0.0,
            min(self._pads[:, 2].min(), deployment.cells.position[:, 2].min()),
        )
        self._least_gap, self._touched, self._drained = math.inf, False, False
        self._rows: list[NDArray[np.float64]] = []
        self._keep()

    def tick(self) -> None:
        self._move()
        states = zip((self._positions - self._origins).tolist(), self._velocities.tolist(), strict=True)
        for number, (place, velocity) in enumerate(states):
            self._drones[number].publish(Odometry(place, number * _GOLDEN_ANGLE + 1, velocity, ZERO, 0.0))
            payload = self._payloads[number]
            grounded = math.dist(self._positions[number], self._pads[number]) < _ON_THE_PAD
            if not grounded and self._positions[number, 2] > self._ground:
                payload.charge = max(payload.charge - TICK / self._deployment.rules["endurance"], 0.0)
                self._drained |= payload.charge == 0
            errand = payload.errands.last()
            if errand and errand.number != payload.finished and self._work(number, errand, grounded):
                payload.finished = errand.number
            if len(self._rows) % _TICKS_BETWEEN_CHARGES == 0 or (errand and errand.do == "swap"):
                self._drones[number].publish_charge(payload.charge)

    def obey(self) -> None:
        self._commands[:] = [drone.command() for drone in self._drones]
        self._keep()
        if math.isnan(self._clean_at) and not self._dirt.any():
            self._clean_at = self.bus.now
            self.say("all is clean")
        elif len(self._rows) % _TICKS_BETWEEN_LINES == 1:
            self.say(f"{self._left / self._all:.1%} of the dirt is left")
        # A program without a memory can never know that it is done.
        ended = not (math.isnan(self._clean_at) or self._deployment.rules["remembers"])
        stuck = self.bus.now - self._progress_at > self._deployment.rules["patience"]
        self.over = ended or stuck or self.bus.now >= self._limit

    def result(self) -> SimulatedRun:
        rows = np.array(self._rows)
        times = np.arange(len(rows)) * TICK
        completed = not (math.isnan(self._clean_at) or self._deployment.trials.leaves_too_much)
        failures = {
            "crashed": self._touched or self._least_gap < self._deployment.rules["diameter"],
            "drained": self._drained,
            "fell": any(drone.fell for drone in self._drones),
        }
        figures = {
            "failed": any(failures.values()) or not completed,
            "completed": completed,
            **failures,
            "makespan": self._clean_at if completed else math.nan,
            "remaining": self._dirt @ self._deployment.cells.share / (self._all or 1),
            **({"least_gap": self._least_gap} if len(self._pads) > 1 else {}),
        }
        return SimulatedRun.of(
            Trace(times, rows[:, :, :3], {"battery": rows[:, :, 3], "dirt": rows[:, :, 4]}), **figures
        )

    def _move(self) -> None:
        """The task's first-order response, exactly, for a command that is held for a tick."""
        rules, excess = self._deployment.rules, self._velocities - self._commands
        fade = math.exp(-TICK / rules["lag"])
        self._positions += self._commands * TICK + excess * rules["lag"] * (1 - fade)
        self._velocities = self._commands + excess * fade
        offsets = self._positions - self._pads
        floors = np.where(
            np.hypot(offsets[:, 0], offsets[:, 1]) < rules["diameter"], self._pads[:, 2], self._ground
        )
        down = self._positions[:, 2] < floors
        self._positions[down, 2], self._velocities[down] = floors[down], 0.0
        self._least_gap = pdist(self._positions).min(initial=self._least_gap)
        for place in map(tuple, self._positions.tolist()):
            self._touched |= not is_clear(
                self._deployment.site_map.obstacles, place, place, rules["diameter"] / 2
            )

    def _work(self, drone: int, errand: Errand, grounded: bool) -> bool:
        """A tick of an errand, if the drone is really there. Returns whether it is done."""
        deployment, payload, now = self._deployment, self._payloads[drone], self.bus.now
        new, dirt = payload.begun != errand.number, []
        if errand.do == "look":
            reach = deployment.task.look_distance + 3 * deployment.task.cell_size
            if any(math.dist(self._positions[drone], centre) > reach for centre in errand.centres):
                return False
            dirt = self._dirt[errand.cells].tolist()
        elif errand.do == "clean":
            (cell,) = errand.cells
            if (
                math.dist(self._positions[drone], deployment.cells.position[cell])
                > deployment.task.cell_size / 2
            ):
                return False
            if new:
                payload.begun, payload.before = errand.number, self._dirt[cell]
            seconds, share = min(TICK, payload.tank), deployment.cells.share[cell]
            removed = min(seconds / (share * deployment.rules["cell_time"]), self._dirt[cell])
            self._dirt[cell] -= removed
            self._progress_at = now if removed > 0 else self._progress_at
            self._left, payload.tank = max(self._left - removed * share, 0.0), payload.tank - seconds
            if self._dirt[cell] > 0 and payload.tank > 0:
                return False
            dirt = [payload.before, self._dirt[cell]]
        elif errand.do == "swap" and grounded:
            if new:
                station = self._stations.argmin()
                self._stations[station] = max(self._stations[station], now) + deployment.rules["swap_time"]
                payload.begun, payload.swapped_at = errand.number, self._stations[station]
            if now < payload.swapped_at:
                return False
            payload.charge, payload.tank = 1.0, deployment.rules["tank"]
        else:
            return False
        payload.reports.send(Report(number=errand.number, dirt=dirt))
        return True

    def _keep(self) -> None:
        charges = [payload.charge for payload in self._payloads]
        self._rows.append(np.column_stack([self._positions, charges, [self._left] * len(charges)]))
