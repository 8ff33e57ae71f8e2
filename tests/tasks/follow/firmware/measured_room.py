"""The swarm's room test, flown by whole Crazyflie apps, with the errors of the `measured` conditions."""

import cmath
import math
import random
from collections import defaultdict
from itertools import combinations

from tests.tasks.follow.firmware.crazyflies import Crazyflie, Room
from tests.tasks.follow.firmware.drones import DT

GROUNDED, CLIMBING, FLYING, LANDING, ARMING = range(5)


class Wander:
    """A first-order Gauss-Markov process on two axes."""

    def __init__(self, rng, size, time):
        self.rng, self.size, self.kept = rng, size, math.exp(-DT / time)
        self.value = noise(rng, size)

    def step(self):
        self.value = self.kept * self.value + noise(self.rng, self.size * math.sqrt(1 - self.kept**2))
        return self.value


def noise(rng, size):
    return complex(rng.gauss(0, size), rng.gauss(0, size))


class FlowDeckDrone(Crazyflie):
    """Its autopilot drives the estimate, not the velocity, to the command."""

    def draw_errors(self, rng):
        self.rng, self.scale = rng, rng.gauss(1.05, 0.04)
        self.wobble, self.drift = Wander(rng, 0.1, 0.2), Wander(rng, 0.015, 10)
        self.acceleration_bias, self.gyro_bias = noise(rng, 0.1), rng.gauss(0, 0.005)
        self.believed_position = self.believed_velocity = 0j
        self.deck.antenna_delay = rng.gauss(0, 0.1)

    def move(self, forward, left):
        self.believed_velocity = self.scale * self.velocity + self.wobble.step() + self.drift.step()
        if self.height:
            error = (self.believed_velocity - self.velocity) * cmath.exp(-1j * self.heading)
            super().move(forward - error.real, left - error.imag)
            self.believed_position += self.believed_velocity * DT
        else:
            self.velocity = self.acceleration = 0j

    def estimate(self):
        return (
            self.believed_position,
            self.believed_velocity + noise(self.rng, 0.05),
            self.acceleration + self.acceleration_bias + noise(self.rng, 0.2),
            self.gyro_bias + self.rng.gauss(0, 0.02),
        )


def blind_start(rng, drones):
    places = [0j]
    while len(places) < drones:
        place = places[-1] + cmath.rect(rng.uniform(1.5, 2.5), rng.uniform(0, math.tau))
        if min(abs(place - other) for other in places) >= 1.5:
            places.append(place)
    return [(place, rng.uniform(0, math.tau)) for place in places]


class RoomTest(Room):
    def __init__(self, firmware, drones, seed):
        self.rng = rng = random.Random(seed)
        super().__init__(firmware, blind_start(rng, drones), seed, kind=FlowDeckDrone)
        self.wanders, self.failures = defaultdict(lambda: Wander(rng, 0.075, 3.5)), set()
        self.air.loss, self.air.range_error = 0.09, self.path_error
        for rank, drone in enumerate(self):
            drone.draw_errors(rng)
            drone.order(rank=rank, drones=drones, fence=30)
        self.run(1)

    def path_error(self, one, other):
        """A range is the mean of two paths, so that it scatters by 0.1 m, and 3% are 0.5 to 1.5 m too long."""
        reflection = self.rng.uniform(1, 3) if self.rng.random() < 0.015 else 0
        return self.wanders[frozenset((one, other))].value.real + self.rng.gauss(0, 0.14) + reflection

    def step(self):
        for wander in self.wanders.values():
            wander.step()
        if set(self.run(DT)) - {CLIMBING, FLYING}:
            self.failures.add("landed")
        if min(abs(one.position - other.position) for one, other in combinations(self, 2)) < 0.5:
            self.failures.add("collision")
        if any(min(abs(d.position - self[n].position) for d in self[:n]) > 4 for n in range(1, len(self))):
            self.failures.add("lost")

    def set_out(self):
        for drone in self:
            drone.order(fly=1)
        self.run(1 + 0.3 * len(self))
        waited = 0
        while self[0].log("mode") == 0 and "landed" not in self.failures and waited <= 30:
            waited += DT * (self[0].log("phase") == FLYING)
            self.step()
        if waited > 30:
            self.failures.add("late")

    def fly(self, seconds=150):
        """The ways in which it failed."""
        self.set_out()
        leader, made = self[0], 0
        goal = leader.position
        for _ in range(round(seconds / DT)):
            while abs(goal - leader.position) < 0.3:
                goal = complex(self.rng.uniform(-3, 3), self.rng.uniform(-3, 3))
            course = cmath.exp(1j * cmath.phase(goal - leader.position))
            wanted = 0.4 * course * cmath.exp(-1j * leader.heading)
            leader.order(vx=wanted.real, vy=wanted.imag)
            self.step()
            made += (leader.velocity / course).real * DT
        return self.failures | ({"slow"} if made < 0.75 * 0.4 * seconds else set())
