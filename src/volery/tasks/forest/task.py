"""Drones fly to their goals among pillars: quad-swarm-rl's obstacle scenario (Huang et al., arXiv 2309.13285)."""

from typing import Any

import casadi as ca
import numpy as np

from volery import Agent, Board, Cylinders, Tally, World, WorldTask, cost, length, mishap
from volery.tasks.forest.settings import ForestSettings

DRONE_RADIUS, PILLAR_RADIUS, ARRIVED, NEAR_MISS = 0.046, 0.3, 0.5, 0.25  # m


class Forest(ForestSettings, WorldTask):
    """Each drone starts in the middle of a free cell, and must end at its goal without touching anything."""

    def swarm_size(self) -> int:
        return self.drones

    def baselines(self) -> list[str]:
        return ["potential-field"]

    def world(self, rng: np.random.Generator) -> World:
        cells = np.column_stack(np.divmod(rng.permutation(self.side**2), self.side)) + (1 - self.side) / 2
        free = [rng.permutation(cells[self.pillars :])[: self.drones] for _ in range(2)]
        start, goal = np.dstack([free, rng.uniform(1, 3, (2, self.drones))])
        return World(Cylinders(cells[: self.pillars], PILLAR_RADIUS)).with_given(start=start, goal=goal)

    def start(self, me: Agent) -> None:
        self.hover(me, me.given("start", 3))
        me.goal, me.touched = me.given("goal", 3), 0

    def limited(self, command: ca.SX) -> ca.SX:
        return command * ca.fmin(self.max_speed / length(command), 1)

    def move(self, me: Agent) -> None:
        self.fly(me, self.dt)

    def sense(self, me: Agent) -> dict[str, Any]:
        offsets = ca.vertcat(*(other.position - me.position for other in me.nearest(2)))
        velocities = ca.vertcat(*(other.velocity - me.velocity for other in me.nearest(2)))
        return {
            "goal": me.goal - me.position + self.noise * me.normal("goal", 3),
            "velocity": me.velocity + self.velocity_noise * me.normal("velocity", 3),
            "neighbour_offsets": offsets + self.noise * me.normal("offsets", 6),
            "neighbour_velocities": velocities + self.velocity_noise * me.normal("velocities", 6),
            "rays": self.rays(me, 16, reach=2) + self.noise * me.normal("rays", 16),
        }

    def control(self, board: Board, inputs: Any) -> dict[str, Any]:
        return {"command": self.limited(self.max_speed * self.controller(board, inputs))}

    def judge(self, me: Agent) -> dict[str, Tally]:
        corner_cut = ca.sumsqr(me.velocity * self.dt) / (8 * PILLAR_RADIUS)  # At most, between two ticks.
        to_solid = ca.fmin(self.clearance(me, 0.5).distance - corner_cut, me.position[2])
        room = ca.fmin(to_solid - DRONE_RADIUS, self.closest_pass(me, self.dt) - 2 * DRONE_RADIUS)
        away, me.touched = length(me.goal - me.position), ca.logic_or(me.touched, room < 0)
        missed = ca.logic_and(me.tick == self.ticks - 1, away > ARRIVED)
        danger = 20 * ca.fmax(1 - room / NEAR_MISS, 0) ** 3 + 3 * me.touched
        return {
            "cost": cost(ca.fmin(away, 1) + 0.1 * away + danger + 3 * self.ticks * missed),
            "collision": mishap(me.touched),
            "missed": mishap(missed),
            "drones_failed": Tally(ca.logic_or(me.touched, missed), "last", "lower"),
            "travel_time": Tally(self.dt * (away > ARRIVED), "sum", "lower"),
            "closest": Tally(room, "min", "higher"),
        }
