"""Tasks so small that every observation and reward has a closed form."""

import os

import casadi as ca
import pytest

from volery import Network, Role, SwarmTask, Tally, cost, reward

if not os.environ.get("CI"):
    for module in ("gymnasium", "onnx", "pettingzoo"):
        pytest.importorskip(module, reason='needs the extra "rl"')


class Walk(SwarmTask):
    """Each drone moves by its command, and ends past x = 5."""

    controller: Network = Network(hidden=3)
    duration: float = 6
    dt: float = 1
    drones: int = 2

    def swarm_size(self):
        return self.drones

    def start(self, me):
        me.position, me.command = me.uniform("place", 0, 1, size=2), [0, 0]

    def move(self, me):
        me.position += me.command

    def sense(self, me):
        return {"place": me.position, "index": me.index}

    def control(self, board, inputs):
        return {"command": 2 * self.controller(board, inputs.place, 2)}

    def judge(self, me):
        x, y = me.position.elements()
        return {
            "east": cost(x),
            "tired": cost(x + 0.5 * ca.sumsqr(me.command)),
            "aim": reward(ca.dot(me.command, me.position)),
            "furthest": Tally(y, "max", "higher"),
            "final": Tally(y * (me.tick == self.ticks - 1), "last", "higher"),
            "root": reward(ca.sqrt(y)),
        }

    def drone_ends(self, me):
        return me.position[0] > 5


class Landing(Walk):
    """A drone ends when its action says so, and misses a reading while it is south of the origin."""

    def sense(self, me):
        return {"place": me.position, "root": ca.sqrt(me.position[1])}

    def drone_ends(self, me):
        return me.command[0] < 0.1


class Teams(Walk):
    """A scripted clock ends the episode, and the two roles differ in every size."""

    def swarm_size(self):
        return 4

    def swarm_roles(self):
        climber = Role(1, sense=lambda me: {"height": me.position[1]}, control=self.climb, move=self.rise)
        return {"clock": Role(1, script=lambda me: None), "walker": Role(2), "climber": climber}

    def start(self, me):
        super().start(me)
        me.rate = 0

    def rise(self, me):
        me.position += ca.vertcat(0, me.rate)

    def climb(self, board, inputs):
        return {"rate": 1 + 2 * (1 + self.controller(board, inputs.height, 1))}

    def judge(self, me):
        return {"north": reward(me.position[1])}

    def episode_ends(self, me):
        return ca.logic_and(me.index == 0, me.tick >= 3)


def experiment(folder, name):
    path = folder / f"{name}.toml"
    path.write_text(f'task.name = "{__name__}:{name}"\nsearch.algorithm = "es"')
    return path
