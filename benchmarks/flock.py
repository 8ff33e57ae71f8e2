"""The flock task beside the same task in JAX and in VMAS, on the same cores.

    python benchmarks/flock.py [--drones 16 64 256] [--vmas PYTHON | --vmas none]

Each side flies the same genomes through the same scenarios, at the best of several batch sizes, and the scores
are compared. Compiling is not timed. The peers are handed their starts and their noise ready made, while
Volery draws its own as it flies. `--vmas` names a Python that has VMAS, if this one does not.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import flock_jax
import numpy as np

import volery
from volery.simulation.scenarios import Purpose, Scenarios
from volery.tasks.flock.task import Flock

TRIALS = 2


class Recorded(Flock):
    def sense(self, me):
        me.drawn = me.normal("middle", 2)
        return super().sense(me)


def handover(problem, genomes):
    """All that a peer needs to fly the episodes of `problem.score`."""
    task = Recorded(**problem.task.model_dump())
    scenarios = Scenarios.draw(Purpose.EVOLUTION, 0, TRIALS, label="problem")
    flown = task.fields_in_time(genomes[0], scenarios, ["position", "velocity", "lag", "drawn"])
    parts = [problem.space.named(genome) for genome in genomes]
    return {
        **{name: flown[name][:, 0] for name in ("position", "velocity", "lag")},
        "noise": task.noise * flown["drawn"][:, 1:].swapaxes(0, 1),
        **{name.removeprefix("network_"): np.stack([part[name] for part in parts]) for name in parts[0]},
        **{name: getattr(task, name) for name in ("dt", "max_speed", "spacing", "neighbours")},
    }


def timed(fly):
    """The least seconds of a few calls after the first, and the scores."""
    scores, seconds = fly(), []
    while len(seconds) < 2 or (sum(seconds) < 0.5 and len(seconds) < 20):
        began = time.perf_counter()
        fly()
        seconds.append(time.perf_counter() - began)
    return min(seconds), scores


def in_vmas(python, work):
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder, "work.npz"), **work)
        script = Path(__file__).with_name("flock_vmas.py")
        printed = subprocess.run(
            [python, script, Path(folder, "work.npz")], check=True, stdout=subprocess.PIPE
        )
    seconds, scores = json.loads(printed.stdout.splitlines()[-1])
    return seconds, np.array(scores)


def compare(drones, vmas):
    # The cost of a tick does not depend on the episode's length, so large flocks fly for less long.
    duration = max(1, 160 // drones)
    problem = volery.Problem("flock", settings={"task.drones": drones, "task.duration": duration})
    best = {}

    def note(side, seconds, scores):
        cost = seconds / (scores.size * drones * problem.task.ticks) * 1e9
        # Flocking is chaotic: a rounding that swaps two neighbours changes the rest of that episode.
        difference = np.median(np.abs(scores - ours(genomes[: len(scores)])))
        if difference > 1e-3:
            sys.exit(f"{side} flies another task: its scores differ by {difference:.2g}")
        best[side] = min(best.get(side, (np.inf,)), (cost, scores.size, difference))

    def drawn(population):
        return np.random.default_rng(0).normal(0, 0.3, (population, problem.space.size)).astype(np.float32)

    def ours(genomes):
        return problem.score(genomes, trials=TRIALS, metrics=["flocking"])["flocking"]

    for population in (32, 128, 512):
        genomes = drawn(population)
        note("Volery", *timed(lambda genomes=genomes: ours(genomes)))
        for form in flock_jax.FORMS:
            # top_k holds every pair's distance at once, and only slows down once they leave the cache.
            if form != "top_k" or population * drones <= 8192:
                note(f"JAX, {form}", *timed(flock_jax.flier(handover(problem, genomes), form)))
    if vmas != "none":
        for population in (4096 // drones, 16384 // drones):
            genomes = drawn(population)
            note("VMAS", *in_vmas(vmas, handover(problem, genomes)))
    for side, (cost, episodes, difference) in best.items():
        ratio = cost / best["Volery"][0]
        print(
            f"{drones:6}  {side:22} {cost:10.2f} {1e3 / cost:12.2f} {ratio:8.1f} {episodes:9} {difference:11.0e}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--drones", type=int, nargs="+", default=[16, 64, 256])
    parser.add_argument("--vmas", default=sys.executable, metavar="PYTHON")
    arguments = parser.parse_args()
    print("drones  side                   ns a step  million a s    ratio  episodes  difference")
    for count in arguments.drones:
        compare(count, arguments.vmas)
