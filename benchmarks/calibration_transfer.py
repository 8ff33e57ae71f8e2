"""Whether a swarm that is evolved from a fit does as well on the real drones as its run reports.

    python -m benchmarks.calibration_transfer [--generations N] [--trials N] [--logs N] [--threads N]

The real drones are the `drifting` ones of `benchmarks.calibration`. One log of them is fitted, and the stock swarm is
evolved further in the fitted world. The champion then flies the true world, that fit, the fits of other logs, and the
fit of the first log without its motion capture. A fit is too kind if the champion fails less often in it than in truth.
"""

import argparse
import tempfile
from pathlib import Path

import volery
from benchmarks.calibration import WORLDS, saved, wandering

WORLD = WORLDS["drifting"]
UNFITTED = {"conditions": "measured", "gap_rate": 0.0}
"""The simulated log has no gaps. Its other errors are those of `measured`."""
STAGE = '\n[[stages]]\nname = "fitted"\nstart = ["builtin:follow"]\n'


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name, default in {"generations": 30, "trials": 4000, "logs": 4, "threads": None}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    quietly = {"threads": options.threads, "progress": False}
    with tempfile.TemporaryDirectory() as name:
        folder, worlds = Path(name), {}
        for seed in range(options.logs):
            log, capture = saved(folder, *wandering(WORLD, seed=seed))
            worlds[f"fit of log {seed}"] = volery.calibrate(log, capture).to_toml()
            if not seed:
                blind = volery.calibrate(log).to_toml()
        truth = [f"{key} = {value!r}" for key, value in (UNFITTED | WORLD).items()]
        worlds = {"true": "\n".join(['extends = "follow"', "[task]", *truth]), **worlds, "log 0 alone": blind}

        def experiment(text):
            (folder / "world.toml").write_text(text)
            return folder / "world.toml"

        short = {"search.generations": options.generations, "champion.trials": 200}
        volery.evolve(
            experiment(worlds["fit of log 0"] + STAGE),
            folder / "run",
            settings=short,
            report=False,
            **quietly,
        )
        print("| world | failed | 95% interval |\n|---|---|---|")
        for label, text in worlds.items():
            results = volery.evaluate(
                folder / "run", on=experiment(text), trials=options.trials, metrics=["failed"], **quietly
            )
            failed = results[0].metrics["failed"]
            print(f"| {label} | {failed.mean:.1%} | {failed.low:.1%} to {failed.high:.1%} |", flush=True)


if __name__ == "__main__":
    main()
