"""Rigid-body steps beside Crazyflow's, on the same cores.

    python benchmarks/rigid_body.py [--crazyflow PYTHON] [--drones 256 1024 4096]

On both sides Crazyflies track a circle for 10 s: Newton-Euler equations with rotor lag and drag, in float32, and
the whole cascade from velocity to rotor speeds at every 200 Hz step, with a new setpoint every 0.05 s.
Crazyflow's `first_principles` model also has the rotors' inertia, and its controller has integrators. Volery
also draws gusts. Compiling is not timed. `--crazyflow` names a Python that has Crazyflow, if this one does not.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import casadi as ca
import numpy as np

from volery import SwarmTask, Vehicle, cost
from volery.engine.compute import Compute
from volery.models.autopilot import STEP
from volery.models.planar import left_of, rotation, unit
from volery.simulation.scenarios import Purpose, Scenarios

SECONDS, TICK, RADIUS, TURNING = 10.0, 0.05, 1.0, 0.5


class Circling(Vehicle, SwarmTask):
    def swarm_size(self):
        return 1

    def start(self, me):
        self.hover(me, [RADIUS, 0])

    def move(self, me):
        self.fly(me, self.dt)

    def sense(self, me):
        return {"goal": self.goal(me), "position": me.position, "heading": me.heading}

    def control(self, board, inputs):
        wanted = TURNING * left_of(inputs.goal) + 2 * (inputs.goal - inputs.position)
        return {"command": rotation(inputs.heading).T @ wanted}

    def judge(self, me):
        return {"error": cost(ca.norm_2(me.position - self.goal(me)))}

    def goal(self, me):
        return RADIUS * unit(TURNING * self.dt * (me.tick + 1))


def in_volery(sizes, compute):
    task = Circling(
        name="circling",
        dynamics="rigid-body",
        airframe={"kind": "crazyflie"},
        duration=SECONDS,
        dt=TICK,
        max_speed=1,
    )
    for drones in sizes:
        scenarios, seconds = Scenarios.draw(Purpose.EVALUATION, 0, drones), []
        for _ in range(10):
            began = time.perf_counter()
            errors = task.score(np.zeros((1, 0)), scenarios, ["error"], compute)["error"]
            seconds.append(time.perf_counter() - began)
        yield {"drones": drones, "seconds": min(seconds), "error": errors.mean()}


def in_crazyflow(python, sizes, cores):
    work = {
        "drones": sizes,
        "cores": cores,
        "rate": round(1 / STEP),
        "seconds": SECONDS,
        "tick": TICK,
        "radius": RADIUS,
        "turning": TURNING,
    }
    script = Path(__file__).absolute().with_name("rigid_body_crazyflow.py")
    # In a folder of its own, since it leaves MuJoCo's log where it runs.
    with tempfile.TemporaryDirectory() as folder:
        printed = subprocess.check_output(
            [Path(shutil.which(python) or python).absolute(), script, json.dumps(work)], cwd=folder
        )
    return json.loads(printed.splitlines()[-1])


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--crazyflow", default=sys.executable, metavar="PYTHON")
    parser.add_argument("--drones", type=int, nargs="+", default=[256, 1024, 4096])
    options, compute = parser.parse_args(), Compute()
    sides = {
        "Volery": list(in_volery(options.drones, compute)),
        "Crazyflow": in_crazyflow(options.crazyflow, options.drones, compute.threads),
    }
    print(f"{compute.threads} cores\n{'':10}{'drones':>8}{'million steps/s':>18}{'mean miss (m)':>16}")
    best = {}
    for name, runs in sides.items():
        rates = [run["drones"] * SECONDS / STEP / run["seconds"] for run in runs]
        best[name] = max(rates)
        for run, rate in zip(runs, rates, strict=True):
            print(f"{name:10}{run['drones']:8}{rate / 1e6:18.1f}{run['error']:16.3f}")
    print(f"Each at its best size: Volery is {best['Volery'] / best['Crazyflow']:.1f} times as fast.")


if __name__ == "__main__":
    main()
