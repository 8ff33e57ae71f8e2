"""The exported C, flown by a simulator that shares no code with the engine (exported_flight.c).

    python benchmarks/exported_flight.py [CONTROLLER] [--trials N] [--seed N] [--engine]
        [--case CONDITIONS,LEADER,FOLLOWERS]... [--outages 2,4,6,8,10]

`--engine` adds a row from `volery evaluate` under each case. Its scenarios are other ones, so the two rows
should agree within sampling error. In the table of outages each link is silent once, from a moment 20 to
80 s into the flight. A follower `hovered` if its command was zero from 1 s into the silence to its end, and
`found` its leader if it stayed within 3 m for the last 10 s of the 150. It needs a C compiler.
"""

import argparse
import ctypes
import math
import os
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np

import volery


class Conditions(NamedTuple):
    """The defaults are the `field` conditions."""

    start_spread: float = 0.6
    heading_spread: float = math.pi
    first_error: float = 0.2
    range_noise: float = 0.1
    range_bias: float = 0.05
    outlier_rate: float = 0.03
    velocity_noise: float = 0.1
    acceleration_noise: float = 0.2
    acceleration_bias: float = 0.1
    yaw_rate_noise: float = 0.04
    yaw_rate_bias: float = 0.005
    gap_rate: float = 0.02
    yaw_rate: float = 0.0
    latency: int = 0
    range_every: int = 1
    outage: float = 0.0
    outage_from: float = 0.0
    outage_until: float = 148.0


CONDITIONS = {
    "field": Conditions(),
    "harsh": Conditions(yaw_rate=0.2, latency=2, range_every=4, outage=2.0),
    "thesis": Conditions(
        start_spread=math.pi,
        heading_spread=0,
        first_error=0,
        range_noise=0.2,
        range_bias=0,
        outlier_rate=0,
        velocity_noise=0.2,
        acceleration_bias=0,
        yaw_rate_noise=0.2,
        yaw_rate_bias=0,
        gap_rate=0,
    ),
}
LEADERS = ["random", "straight", "stops"]
CASES = ["field,random,2", "field,straight,2", "field,stops,2", "field,random,8", "field,straight,32"]
RESULTS = ["fitness", "collision", "lost", "localization_error", "effort", "hovered", "found"]
RATES = ["success", "collision", "lost"]
MEANS = ["fitness", "localization_error", "effort"]


class World:
    """A controller, exported and compiled into the simulator."""

    def __init__(self, controller, folder, settings=None):
        volery.export(controller, folder / "c", target="c", settings=settings)
        sources = [Path(__file__).with_suffix(".c"), *(folder / "c").glob("*.c")]
        library = folder / "flight.so"
        flags = ["-std=c99", "-O2", "-march=native", "-fno-math-errno", "-shared", "-fPIC"]
        subprocess.run(["cc", *flags, "-I", folder / "c", *sources, "-lm", "-o", library], check=True)
        self._fly = ctypes.CDLL(str(library)).fly

    def fly(self, conditions, leader, followers, trials, seed=0, threads=1):
        """Each result, shaped (trials, followers)."""
        seeds = np.random.SeedSequence(seed).generate_state(trials, np.uint64)
        results = np.zeros((trials, followers, len(RESULTS)))
        table, kind = np.array(conditions, float), LEADERS.index(leader)

        def part(first):
            some, out = seeds[first : first + 16], results[first:]
            self._fly(table.ctypes, kind, followers, some.ctypes, len(some), out.ctypes)

        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(part, range(0, trials, 16)))
        return dict(zip(RESULTS, np.moveaxis(results, -1, 0), strict=True))


def metrics(results):
    """The metrics of `volery evaluate`, trial by trial."""
    return {
        "success": (results["fitness"] > 0.5).all(axis=1),
        "collision": results["collision"].any(axis=1),
        "lost": results["lost"].any(axis=1),
        **{name: results[name].mean(axis=1) for name in MEANS},
    }


def engine_metrics(controller, conditions, leader, followers, trials, seed=0, threads=1):
    settings = {"task.conditions": conditions, "task.leader": leader, "task.followers": followers}
    (row,) = volery.evaluate(
        controller, trials=trials, seed=seed, settings=settings, threads=threads, metrics=RATES + MEANS
    )
    return row.values


def print_row(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def print_header(*names):
    print_row(*names)
    print("|" + "---|" * len(names))


def print_means(case, simulator, trials):
    means = {name: trials[name].mean() for name in RATES + MEANS}
    print_row(case, simulator, *(f"{means[n]:.2%}" for n in RATES), *(f"{means[n]:.4f}" for n in MEANS))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("controller", nargs="?", default="builtin:follow-link")
    parser.add_argument("--trials", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--case", action="append", help=f"default: {' '.join(CASES)}")
    parser.add_argument("--outages", help="seconds; default: 2,4,6,8,10")
    parser.add_argument("--engine", action="store_true")
    args = parser.parse_args()
    if not args.case and not args.outages:
        args.case, args.outages = CASES, "2,4,6,8,10"
    size = args.trials, args.seed, args.threads

    with tempfile.TemporaryDirectory() as folder:
        world = World(args.controller, Path(folder))
        if args.case:
            print_header("case", "flown by", *RATES, *MEANS)
        for case in args.case or []:
            conditions, leader, followers = case.split(",")
            flown = metrics(world.fly(CONDITIONS[conditions], leader, int(followers), *size))
            print_means(case, "exported C", flown)
            if args.engine:
                print_means(
                    case, "engine", engine_metrics(args.controller, conditions, leader, int(followers), *size)
                )
        if args.outages:
            print()
            print_header("outage (field, random, 2)", "hovered", "found", "both found", "collision")
        for seconds in args.outages.split(",") if args.outages else []:
            silent = Conditions(outage=float(seconds), outage_from=20, outage_until=80)
            flown = world.fly(silent, "random", 2, *size)
            shares = flown["hovered"], flown["found"], flown["found"].all(axis=1), metrics(flown)["collision"]
            print_row(f"{seconds} s", *(f"{share.mean():.2%}" for share in shares))


if __name__ == "__main__":
    main()
