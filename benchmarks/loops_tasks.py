"""The tasks of `loops.py`: a deep network, rays among pillars, and episodes that end early."""

import casadi as ca
import numpy as np

from volery import Cylinders, Network, Settings, SwarmTask, Tally, World, WorldTask, cost, reward
from volery.tasks.flock.task import Flock

DRONES, LAG = 8, 0.3
REACH, AREA_A_PILLAR = 2.0, 64 / 12
"""The rays' length, m, and the ground for each pillar, m2, in quad-swarm-rl's obstacle scenario."""


class Deep(SwarmTask):
    """Drones fly to their goals by a network of 16 inputs and 3 outputs."""

    name: str = "deep"
    controller: Network = Network(hidden=(128, 128))
    duration: float = 15.0

    def swarm_size(self):
        return DRONES

    def scenery(self, scenarios):
        return {
            "ends": np.array(
                [np.random.default_rng(key).uniform(-2, 2, (DRONES, 6)) for key in scenarios.keys]
            )
        }

    def start(self, me):
        me.position, me.goal = ca.vertsplit(me.given("ends", 6), 3)
        me.velocity = me.command = [0, 0, 0]

    def move(self, me):
        me.velocity += (me.command - me.velocity) * (self.dt / LAG)
        me.position += me.velocity * self.dt

    def sense(self, me):
        offsets = [me.goal - me.position, me.ahead.position - me.position]
        return {"seen": [*offsets, me.velocity, me.ahead.velocity, me.command, me.position[2]]}

    def control(self, board, inputs):
        return {"command": self.controller(board, inputs.seen, 3)}

    def judge(self, me):
        return {"miss": cost(ca.sumsqr(me.goal - me.position))}


class Rays(WorldTask):
    """Drones cruise among pillars. Each steers by a weighted sum of its rays, which turn with it."""

    name: str = "rays"
    controller: Settings = Settings()
    duration: float = 15.0
    ray_count: int = 16
    pillars: int = 200

    @property
    def side(self):
        return (self.pillars * AREA_A_PILLAR) ** 0.5

    def swarm_size(self):
        return DRONES

    def world(self, rng):
        side = self.side
        pillars = Cylinders(rng.uniform(0, side, (self.pillars, 2)), rng.uniform(0.2, 0.4, self.pillars))
        world = World(pillars)
        places = world.free_places(rng, DRONES, [side / 4] * 2, [3 * side / 4] * 2)
        return world.with_given(pose=np.column_stack([places, rng.uniform(-3, 3, DRONES)]))

    def start(self, me):
        me.position, me.heading = ca.vertsplit(me.given("pose", 3), 2)
        me.turn = 0

    def move(self, me):
        me.heading += me.turn * self.dt
        me.position += 0.5 * self.dt * ca.vertcat(ca.cos(me.heading), ca.sin(me.heading))

    def sense(self, me):
        me.ranges = self.rays(me, self.ray_count, REACH)
        return {"ranges": me.ranges}

    def control(self, board, inputs):
        return {"turn": ca.dot(board.genes("weights", self.ray_count), inputs.ranges)}

    def judge(self, me):
        return {"room": reward(ca.sum1(me.ranges) / self.ray_count)}


class Brief(Flock):
    """A flock whose episodes end after `share` of their time: all alike, or with `scatter` each at random."""

    name: str = "brief"
    share: float = 0.1
    scatter: float = 0.0

    def start(self, me):
        super().start(me)
        me.last_tick = self.share * self.ticks * me.uniform("end", 1 - self.scatter, 1 + self.scatter) - 1

    def judge(self, me):
        return {**super().judge(me), "ticks": Tally(1, "sum", "lower")}

    def episode_ends(self, me):
        return ca.logic_and(me.index == 0, me.tick >= me.last_tick)
