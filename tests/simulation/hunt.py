"""A task with all that a task can have: roles, a script, a table, delays, a schedule and both kinds of ending."""

import casadi as ca
import numpy as np

from volery import Network, Role, SwarmTask, Tally, Vehicle, cost, length, reward


class Hunt(Vehicle, SwarmTask):
    name: str = "hunt"
    controller: Network = Network(hidden=4)
    duration: float = 3.0
    catch: float = 1.3

    def swarm_size(self):
        return 6

    def swarm_roles(self):
        return {
            "beacon": Role(1, script=self.drift),
            "hunter": Role(3, drone_ends=lambda me: me.tick >= me.battery),
            "prey": Role(2, sense=self.beware, judge=self.survive),
        }

    def scenery(self, scenarios):
        return {"trees": [np.random.default_rng(key).normal(size=(key % 7 * 9, 2)) for key in scenarios.keys]}

    def start(self, me):
        self.hover(me, me.uniform("place", -2, 2, size=2))
        me.battery = me.uniform("battery", 10, 70)

    def move(self, me):
        self.fly(me, self.dt)

    def drift(self, me):
        me.command = me.scheduled(np.linspace([0, 0], [0.5, -0.5], self.ticks))

    def sense(self, me):
        (prey,) = me.nearest(1, role="prey")
        tree = me.table("trees", place=2).map(lambda tree: length(tree.place - me.position)).min(5)
        return {
            "seen": me.delayed("seen", prey.position - me.position + 0.1 * me.normal("eye", 2), 3),
            "tree": tree,
        }

    def beware(self, me):
        return {"seen": me.others("hunter").map(lambda hunter: hunter.command).sum()}

    def control(self, board, inputs):
        return {"command": self.controller(board, ca.vertcat(*vars(inputs).values()), 2)}

    def judge(self, me):
        return {"chase": cost(me.gap(role="prey")), "effort": cost(length(me.command))}

    def survive(self, me):
        return {
            "lifetime": Tally(self.dt, "sum", "higher"),
            "effort": cost(length(me.command)),
            "room": reward(me.gap()),
        }

    def drone_ends(self, me):
        return me.gap(role="hunter") < self.catch

    def episode_ends(self, me):
        return ca.logic_and(me.index == 0, me.tick > me.battery + 20)


def genomes(task, count):
    return np.random.default_rng(0).normal(0, 0.5, (count, task.space().size)).astype(np.float32)
