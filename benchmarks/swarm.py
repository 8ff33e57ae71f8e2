"""The tables of docs/swarm-results.md.

    python -m benchmarks.swarm [tests] [baseline] [elsewhere] [seeds] [mujoco] [cost] [--errors CSV ...]

`seeds` first evolves whichever runs are not yet in runs/scores/, and times them.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np

import volery
from benchmarks.follow_scores import RUNS, SEED, SEEDS, percent, row, spread
from volery.engine.compute import Compute
from volery.runs.controller import entered
from volery.simulation.scenarios import Purpose, Scenarios

CHAMPION, BASELINE, FAST = "builtin:follow", "builtin:pairwise", "builtin:follow-fast"
FIVE = {"followers": 4}
TESTS = {
    "open, 3": {},
    "open, 9": {"followers": 8},
    "hover, 5": FIVE | {"leader": "hover"},
    "room, 5": FIVE | {"leader": "room"},
    "dropout, 5": FIVE | {"dropout": {"drone": 2, "at": 60}},
    "vee, 7": {"followers": 6, "formation": "vee"},
    "ring, 13": {"followers": 12, "formation": "ring"},
    "open, `degraded`, 5": FIVE | {"conditions": "degraded"},
    "no flow, 5": FIVE | {"flow_failure": {"drone": 2, "at": 60}},
    "`field`, typed start, 3": {"conditions": "field"},
    "the same over a single link": {"conditions": "field", "single_link": True},
}
RATES = ["failed", "collision", "lost", "landed", "slow"]
MEANS = ["localization_error", "effort", "shape_error"]


def flown(controller, settings, trials, **options):
    settings = {f"task.{key}": value for key, value in settings.items()}
    (result,) = volery.evaluate(
        controller, trials=trials, seed=SEED, settings=settings, progress=False, **options
    )
    return result.values


def scores(name, controller, settings, trials):
    v = flown(controller, settings, trials)
    either = f"collision or lost {percent(np.maximum(v['collision'], v['lost']))}"
    row(
        name,
        *(percent(v[rate]) if rate in v else "" for rate in RATES),
        *(f"{v[mean].mean():.2f}" if mean in v else "" for mean in MEANS),
        *(f"{rate} {percent(v[rate])}" for rate in ("late", "flew_on") if np.any(v.get(rate, 0))),
        *([either] if settings.get("conditions") == "degraded" else []),
    )


def tests(options, controller=None):
    recorded = {f"open, {Path(x).name}, 5": FIVE | {"recorded_errors": x} for x in options.errors}
    for name, settings in (TESTS | recorded).items():
        scores(name, controller or options.controller, settings, options.trials)
    if not controller:
        scores("fast, 5", FAST, FIVE, options.trials)


def baseline(options):
    tests(options, BASELINE)


def elsewhere(options):
    """Where it was never trained."""
    with tempfile.TemporaryDirectory() as folder:
        back = Path(folder, "back.csv")
        back.write_text("t,x,y\n" + "".join(f"{10 * n},{4 * (n % 2)},0\n" for n in range(16)))
        cases = {
            "4 m out and back, 5": FIVE | {"leader": str(back)},
            "a room of 3 by 3 m, 5": FIVE | {"leader": "room", "room_reach": 1.5},
            "room, 9": {"followers": 8, "leader": "room"},
            "open for 1,500 s, 3": {"duration": 1500},
            "open, 16": {"followers": 15},
            "open, 33": {"followers": 32},
            "vee with a dropout, 7": TESTS["vee, 7"] | TESTS["dropout, 5"] | {"followers": 6},
            "ring in the room, 7": {"followers": 6, "formation": "ring", "leader": "room"},
            "a scale of 1.15, 5": FIVE | {"velocity_scale": 1.15},
            "drones that spin at 0.2 rad/s, 5": FIVE | {"spin": 0.2},
            "a typed heading that may be anything, 5": FIVE
            | {"blind_start": False, "first_heading_error": 3},
        }
        for name, settings in cases.items():
            scores(name, options.controller, settings, options.trials // 10)


def seeds(options):
    runs = [RUNS / f"follow-{seed}" for seed in SEEDS]
    for seed, folder in zip(SEEDS, runs, strict=True):
        if not (folder / "controller.json").exists():
            began = time.perf_counter()
            volery.evolve("follow", folder, resume=True, seed=seed)
            print(f"seed {seed}: {time.perf_counter() - began:.0f} s", flush=True)
    row("open, 3", spread([flown(x, {}, options.trials)["failed"].mean() for x in runs], 2, 100))


def mujoco(options):
    settings = TESTS["room, 5"] | {"airframe.kind": "crazyflie"}
    v = flown(options.controller, settings, 100, simulator="mujoco")
    row(
        *(f"{name} {percent(v[name], 0)}" for name in ("contact", *RATES)), f"effort {v['effort'].mean():.2f}"
    )


def cost(options):
    """A drone's step in evolution, on one core."""
    scenarios = Scenarios.draw(Purpose.EVOLUTION, 0, 2)
    for drones in (3, 5, 9, 13, 33):
        candidate = entered(options.controller, None, {"task.followers": drones - 1})
        task, genomes, times = candidate.task, np.tile(candidate.genome, (32, 1)), []
        for _ in range(4):
            began = time.process_time()
            task.score(genomes, scenarios, ["merit"], Compute(1))
            times.append(time.process_time() - began)
        row(
            drones, f"{1e9 * min(times) / (64 * drones * task.ticks):.0f} ns", f"compiled in {times[0]:.1f} s"
        )


def main():
    parts = {part.__name__: part for part in (tests, baseline, elsewhere, seeds, mujoco, cost)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", choices=[[], *parts], help="default: all")
    parser.add_argument("--controller", default=CHAMPION)
    parser.add_argument("--errors", nargs="+", default=[], help="files for task.recorded_errors")
    parser.add_argument("--trials", type=int, default=10_000)
    options = parser.parse_args()
    for name in options.parts or parts:
        print(f"\n{name}")
        parts[name](options)


if __name__ == "__main__":
    main()
