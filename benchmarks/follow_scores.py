"""The tables of docs/follow.md.

    python benchmarks/follow_scores.py [presets] [builtins] [margins] [thesis] [preliminary]

It first evolves whichever runs are not yet in runs/scores/, which takes about an hour of one core.
"""

import os
import sys
from pathlib import Path

import numpy as np

import volery
from volery.runs.experiment import Experiment

RUNS = Path(os.environ.get("VOLERY_SCORE_RUNS", "runs/scores"))
TRIALS, SEED = 10_000, 20_270_102
TESTS = {"A": (2, "random"), "B": (2, "straight"), "C": (3, "random")}
SEEDS = range(5)
RATES = ["failed", "success", "collision", "lost"]
NOISES = ["range_noise", "velocity_noise", "acceleration_noise", "yaw_rate_noise", "range_bias", "acceleration_bias",
          "yaw_rate_bias", "outlier_rate", "gap_rate", "first_position_error", "first_heading_error"]  # fmt: skip


def run(preset, seed, label="", settings=None):
    if (preset, seed, label) == ("follow-link", 0, ""):
        return "builtin:follow-link"  # It is that run's champion.
    if not ((folder := RUNS / f"{preset}{label}-{seed}") / "controller.json").exists():
        volery.evolve(preset, folder, resume=True, report=False, seed=seed, settings=settings)
    return folder


def flown(controller, followers, leader, metrics, trials=TRIALS, **settings):
    settings = {
        f"task.{key}": value for key, value in (settings | {"followers": followers, "leader": leader}).items()
    }
    (result,) = volery.evaluate(
        controller, trials=trials, seed=SEED, settings=settings, metrics=metrics, progress=False
    )
    return result.values


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def percent(values, digits=2):
    return f"{100 * np.mean(values):.{digits}f}"


def spread(means, digits, factor=1):
    """The median over the seeds, and the range."""
    low, middle, high = (f"{factor * x:.{digits}f}" for x in np.quantile(means, [0, 0.5, 1]))
    return f"{middle} ({low} to {high})"


def over_seeds(runs, followers, leader, metrics, trials=TRIALS):
    results = [flown(folder, followers, leader, metrics, trials) for folder in runs]
    return {name: [np.mean(values[name]) for values in results] for name in metrics}


def presets():
    follow = [TESTS["A"], TESTS["B"]]
    for preset, cases, digits in (("follow-thesis-plus", TESTS.values(), 1), ("follow-link", follow, 2)):
        runs = [run(preset, seed) for seed in SEEDS]
        for followers, leader in cases:
            means = over_seeds(runs, followers, leader, RATES)
            row(
                f"`{preset}`", f"{followers}, {leader}", *(spread(means[name], digits, 100) for name in RATES)
            )


def builtins():
    cases = [TESTS["A"], TESTS["B"], (2, "stops"), (8, "random"), (32, "straight"), (32, "random")]
    means = ["localization_error", "effort"]
    for name in ("follow-link", "weave", "fixed-offset", "delayed-path"):
        for followers, leader in cases if name == "follow-link" else cases[:-1]:
            v = flown(f"builtin:{name}", followers, leader, [*RATES, *means])
            cells = [*(percent(v[rate]) for rate in RATES), *(f"{v[mean].mean():.2f}" for mean in means)]
            row(f"`builtin:{name}`", f"{followers}, {leader}", *cells)
    for name in means:
        second, last = flown("builtin:follow-link", 8, "random", [f"{name}_2", f"{name}_8"]).values()
        print(f"{name} of the eighth follower, over the second's: {last.mean() / second.mean():.2f}")


def thesis():
    for label, settings in (("", None), ("-10hz", {"task.controller.rates": [10]})):
        runs = [run("follow-thesis", seed, label, settings) for seed in SEEDS]
        print("rates:", *(volery.show(folder).rpartition("rate: ")[2] for folder in runs))
        for test, (followers, leader) in TESTS.items():
            each = [f"success_{n + 1}" for n in range(followers)]
            means = over_seeds(runs, followers, leader, [*RATES[:3], *each], 2000)
            medians = ", ".join(f"{100 * np.median(means[name]):.0f}" for name in each)
            row(f"follow-thesis{label}", test, *(spread(means[name], 0, 100) for name in RATES[:3]), medians)


def margins():
    usual = Experiment.load("follow-link").task
    for names in [*([name] for name in NOISES), NOISES]:
        scaled = ({name: factor * getattr(usual, name) for name in names} for factor in (1.5, 2, 3))
        results = (
            flown("builtin:follow-link", 2, "random", ["failed"], 2000, **changes) for changes in scaled
        )
        row(
            f"`{names[0]}`" if len(names) == 1 else "all at once", *(percent(v["failed"], 1) for v in results)
        )


def preliminary():
    metrics = ["failed", "range_score", "group_range_score", "in_range_1", "in_range_2", "in_range_3"]
    means = over_seeds([run("follow-preliminary", seed) for seed in SEEDS], 3, "random", metrics, 1000)
    row(*(f"{name} {spread(means[name], 2)}" for name in metrics))


if __name__ == "__main__":
    for table in (presets, builtins, margins, thesis, preliminary):
        if table.__name__ in sys.argv or len(sys.argv) == 1:
            print(f"\n{table.__name__}")
            table()
