"""What `search.race` and `search.replay` gain at an equal number of episodes, on a made-up task with rare failures.

python -m benchmarks.racing [--seeds N]
"""

import argparse
import csv
import json
import tempfile
from itertools import product
from pathlib import Path

import numpy as np

import volery
from tests.runs.gusts import failure_rate

POPULATION, TRIALS, GENERATIONS = 64, 9, 150
EPISODES = POPULATION * TRIALS * GENERATIONS
EXPERIMENT = f"""
task.name = "tests.runs.gusts:Gusts"
search = {{ algorithm = "es", population = {POPULATION}, trials = {TRIALS} }}
champion = {{ candidates = 1, trials = 2, final_trials = 2 }}
"""


def champions_failure_rate(settings, seed):
    """The run is lengthened for as long as its generations are sure to stay within the episodes."""
    with tempfile.TemporaryDirectory() as scratch:
        file, run = Path(scratch, "gusts.toml"), Path(scratch, "run")
        file.write_text(EXPERIMENT)
        generations = episodes = 0
        while more := (EPISODES - episodes) // (POPULATION * TRIALS):
            generations += more
            longer = settings | {"search.generations": generations}
            volery.evolve(file, run, settings=longer, seed=seed, resume=True, report=False, progress=False)
            episodes = int(
                list(csv.DictReader((run / "history.csv").read_text().splitlines()))[-1]["episodes"]
            )
        return failure_rate(np.array(json.loads((run / "controller.json").read_text())["genome"]["genes"]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=12)
    seeds = parser.parse_args().seeds
    for algorithm, objective, replay, race in product(
        ("es", "cma-es"), ("crash", "cost"), (0, 0.34), (0, 0.5)
    ):
        search = {"algorithm": algorithm, "objectives": objective, "race": race, "replay": replay}
        settings = {f"search.{name}": value for name, value in search.items()}
        rates = 100 * np.array([champions_failure_rate(settings, seed) for seed in range(seeds)])
        print(f"{search}: fails {rates.mean():.2f}% ± {rates.std(ddof=1) / seeds**0.5:.2f}", flush=True)


if __name__ == "__main__":
    main()
