"""The exported swarm, flown by a simulator that shares no code with the engine (exported_swarm.c).

    python -m benchmarks.exported_swarm [CONTROLLER] [--test NAME[:DRONES]]... [--trials N] [--engine]
        [--recorded-errors FILE] [--heights METRES] [--yaw-rate RAD_S] [--ranges-together] [--set KEY=VALUE]...

`--test named` flies the tests that controllers are scored on, and `--test unnamed` pilots that they have never met.
`--engine` adds a row from `volery evaluate` under each. Its scenarios are other ones, so the two rows should agree
within sampling error. The engine has no `through` pilot, and is not told of --heights and --yaw-rate.
Here each drone's ranges come on ticks of its own. With --ranges-together all come on the same ticks, which is
what matches the engine's figures in formations.
`in time` is the share of trials in which a drone that lost its flow landed within 5 s. A controller that needs a
typed start is given one, with errors of 0.2 m and 0.2 rad. It needs a C compiler.
"""

import argparse
import ctypes
import os
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np

import volery
from benchmarks.exported_flight import print_header, print_row

SWARM = "builtin:follow"
DT, MOST_DRONES, SPACING = 0.05, 16, 1.5
PILOTS = ["random", "room", "through", "path"]
FAULTS = [None, "dropout", "flow_failure", "no radio", "no sensors", "told to land"]
RATES = ["collision", "lost", "landed", "late", "slow"]
MEANS = ["finding_time", "localization_error", "effort", "shape_error"]
RESULT = np.dtype(
    [(name, float) for name in [*RATES, *MEANS, "way", "nearest"]]
    + [(name, float, MOST_DRONES) for name in ["hovered_at", "landed_at"]]
)
INIT, TELL, HEAR, STEP = range(4)
CALL = np.dtype(
    [
        *[("function", "<i4"), ("rank", "<i4"), ("drones", "<i4"), ("pose", "<f4", 3), ("range", "<f4")],
        *[("own_velocity", "<f4", 2), ("own_acceleration", "<f4", 2), ("own_yaw_rate", "<f4")],
        *[("height", "<f4"), ("pilot_velocity", "<f4", 2), ("land", "<i4")],
        *[("velocity", "<f4", 2), ("leader_position", "<f4", 2), ("leader_heading", "<f4")],
        *[("mode", "<i4"), ("followed", "<i4"), ("hovering", "<i4"), ("size", "<u4"), ("message", "u1", 64)],
    ]
)


class Conditions(NamedTuple):
    """The defaults are the `measured` conditions."""

    scale: float = 1.05
    scale_spread: float = 0.04
    wobble: float = 0.1
    wobble_time: float = 0.2
    drift: float = 0.015
    drift_time: float = 10
    velocity_noise: float = 0.05
    acceleration_noise: float = 0.2
    acceleration_bias: float = 0.1
    yaw_rate_noise: float = 0.02
    yaw_rate_bias: float = 0.005
    range_noise: float = 0.1
    outlier_rate: float = 0.03
    antenna_bias: float = 0.1
    wander: float = 0.075
    wander_time: float = 3.5
    blocked_every: float = 0
    """Seconds between the spells in which a pair's range is too long; 0 for none."""
    range_every: int = 2
    gap_rate: float = 0.02
    yaw_rate: float = 0
    """The deviation of each drone's steady turn, rad/s."""
    heights: float = 0
    """Each drone flies up to this far above or below the mean height, m."""
    ranges_together: bool = False


DEGRADED = Conditions(scale=1, scale_spread=0.1, drift=0.05, drift_time=5, blocked_every=30, range_every=4)

# The pilot's velocity as east + i north, from the time.
PATHS = {
    "hover": lambda t: 0j * t,
    "out-and-back": lambda t: 0.4 * (-1 + 0j) ** (t // 10),  # 4 m each way
    "long-return": lambda t: (
        0.4 * (-1 + 0j) ** (t // 30)
    ),  # 12 m each way: the chain is straight at each turn
    "circles": lambda t: 0.4 * np.exp(0.4j * t),  # of radius 1 m
    "eight": lambda t: 0.4 * np.exp(1j * (-1) ** (t // 24) * 2 * np.pi * t / 24),  # of radius 1.5 m
    "stop-and-go": lambda t: (0.45 + 0j) * (t % 10 < 5),
    "square": lambda t: 0.4 * 1j ** (t // 7.5),  # of side 3 m
    "spiral": lambda t: 0.4 * np.exp(15j * np.log(4 - t / 43)),  # inwards, from a radius of 4.6 m to 0.6 m
}


class Case(NamedTuple):
    drones: int = 5
    pilot: str = "random"
    formation: str = "chain"
    conditions: Conditions = Conditions()
    recorded_errors: Path | None = None
    fast: bool = False
    duration: float = 150
    fault: str | None = None
    faulty: int = 2
    fault_at: float = 60

    @property
    def export_settings(self):
        return (
            f"task.formation={self.formation}",
            *["task.max_speed=2.5", "task.controller.max_speed=2.5"] * self.fast,
        )


CASES = {
    "open": Case(),
    "hover": Case(pilot="hover", duration=300),
    "room": Case(pilot="room"),
    "dropout": Case(fault="dropout"),
    "vee": Case(7, formation="vee"),
    "ring": Case(13, formation="ring"),
    "degraded": Case(conditions=DEGRADED),
    "no-flow": Case(fault="flow_failure"),
    "fast": Case(fast=True),
}
UNNAMED = {name: Case(pilot=name) for name in [*PATHS, "through"] if name not in CASES}
GROUPS = {
    "named": ["open:3", "open:9", "hover", "room", "dropout", "vee", "ring", "degraded", "no-flow"],
    "unnamed": list(UNNAMED),
}


class CaseInC(ctypes.Structure):
    _fields_ = (
        ("conditions", ctypes.c_double * len(Conditions._fields)),
        *[(name, ctypes.c_double) for name in ("duration", "max_speed")],
        *[(name, ctypes.c_double * 2) for name in ("first_speed", "speed")],
        ("fault_at", ctypes.c_double),
        *[(name, ctypes.c_void_p) for name in ("path", "recorded", "places")],
        *[(name, ctypes.c_int) for name in ("drones", "pilot", "fault", "faulty", "recorded_ticks")],
    )

    @classmethod
    def of(cls, case):
        recorded = velocity_errors(case.recorded_errors) if case.recorded_errors else None
        tables = [path_velocities(case) if case.pilot in PATHS else None, recorded, places(case)]
        speeds = [2.5, (1, 1.5), (1, 1.5)] if case.fast else [0.8, (0.25, 0.45), (0.2, 0.45)]
        made = cls(
            tuple(case.conditions),
            case.duration,
            *speeds,
            case.fault_at,
            *(None if table is None else table.ctypes.data for table in tables),
            case.drones,
            PILOTS.index("path" if case.pilot in PATHS else case.pilot),
            FAULTS.index(case.fault),
            case.faulty,
            0 if recorded is None else len(recorded),
        )
        made.tables = tables  # The pointers are good for as long as these are kept.
        return made


def path_velocities(case):
    return PATHS[case.pilot](DT * np.arange(round(case.duration / DT)))


def velocity_errors(file):
    t, x, y = np.loadtxt(file, delimiter=",", skiprows=1, unpack=True)
    return np.interp(np.arange(t[0], t[-1], DT), t, x + 1j * y)


def places(case):
    ranks = np.arange(case.drones)
    if case.formation == "vee":
        return -SPACING * ((ranks + 1) // 2) * np.exp(1j * np.pi / 6 * (-1) ** ranks)
    if case.formation == "ring":
        return SPACING / 2 / np.sin(np.pi / case.drones) * np.exp(2j * np.pi * ranks / case.drones)
    return None


class World:
    """The exported sources in `folder`, compiled into the simulator."""

    def __init__(self, folder, flags=("-O2", "-march=native", "-fno-math-errno")):
        sources, library = [Path(__file__).with_suffix(".c"), *folder.glob("*.c")], folder / "swarm.so"
        shared = ["-shared", "-fPIC", "-fno-semantic-interposition", "-Wl,-Bsymbolic"]
        subprocess.run(
            ["cc", "-std=c99", *flags, *shared, "-I", folder, *sources, "-lm", "-o", library], check=True
        )
        self.library = ctypes.CDLL(str(library))

    def fly(self, case, trials, seed=0, threads=1):
        """A RESULT for each trial."""
        seeds = np.random.SeedSequence(seed).generate_state(trials, np.uint64)
        results, in_c = np.zeros(trials, RESULT), CaseInC.of(case)

        def trial(n):
            self.library.fly(ctypes.byref(in_c), ctypes.c_uint64(seeds[n]), results[n:].ctypes, 0, None)

        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(trial, range(trials)))
        return results

    def calls(self, case, rank, seed=0):
        """Each CALL that one drone makes in one trial."""
        log, in_c = np.zeros(round((case.duration + 31) / DT) * case.drones, CALL), CaseInC.of(case)
        result = np.zeros(1, RESULT)
        return log[
            : self.library.fly(ctypes.byref(in_c), ctypes.c_uint64(seed), result.ctypes, rank, log.ctypes)
        ]


def metrics(case, results):
    """The metrics of `volery evaluate`, trial by trial."""
    found = {name: results[name] for name in RATES + MEANS}
    found["failed"] = np.any([results[name] for name in RATES], axis=0)
    if case.fault == "flow_failure":
        found["in time"] = np.abs(results["landed_at"][:, case.faulty] - case.fault_at - 2.5) <= 2.5
    return found


def engine_metrics(controller, case, folder, trials, seed=0, threads=1, settings=()):
    leader = case.pilot
    if leader in UNNAMED:
        leader, way = folder / "path.csv", DT * np.cumsum([0, *path_velocities(case)])
        table = np.column_stack([DT * np.arange(len(way)), way.real, way.imag])
        np.savetxt(leader, table, "%.5f", ",", header="t,x,y", comments="")
    conditions = "degraded" if case.conditions.blocked_every else "measured"
    settings = [*settings, *case.export_settings, f"task.conditions={conditions}", f"task.leader={leader}"]
    settings += [f"task.followers={case.drones - 1}", f"task.duration={case.duration}"]
    settings += ["task.leader_speed=[1,1.5]", "task.first_speed=[1,1.5]"] * case.fast
    if case.fault:
        settings.append(f"task.{case.fault}={{drone={case.faulty},at={case.fault_at}}}")
    if case.recorded_errors:
        settings.append(f"task.recorded_errors={case.recorded_errors.resolve()}")
    (row,) = volery.evaluate(
        controller, trials=trials, seed=seed, settings=settings, threads=threads, progress=False
    )
    return row.values


def print_means(name, case, simulator, trials):
    def cell(metric, style):
        values = np.asarray(trials.get(metric, np.nan), float)
        return "" if np.isnan(values).all() else format(np.nanmean(values), style)

    rates = [cell(metric, ".2%") for metric in ["failed", *RATES, "in time"]]
    print_row(name, str(case.drones), simulator, *rates, *(cell(metric, ".3f") for metric in MEANS))


def chosen_cases(args):
    known = CASES | UNNAMED
    groups = dict(GROUPS)
    if args.recorded_errors:
        known["recorded"] = Case(recorded_errors=args.recorded_errors)
        groups["named"] = [*GROUPS["named"], "recorded"]
    for test in [test for name in args.test or groups for test in groups.get(name, [name])]:
        name, _, drones = test.partition(":")
        if name not in known or drones not in ["", *map(str, range(3, MOST_DRONES + 1))]:
            raise SystemExit(f"No test {test}. There are {', '.join(known)}, for 3 to {MOST_DRONES} drones.")
        conditions = known[name].conditions._replace(
            heights=args.heights, yaw_rate=args.yaw_rate, ranges_together=args.ranges_together
        )
        yield name, known[name]._replace(drones=int(drones or known[name].drones), conditions=conditions)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("controller", nargs="?", default=SWARM)
    parser.add_argument("--test", action="append", help=", ".join([*GROUPS, *CASES, "recorded", *UNNAMED]))
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--engine", action="store_true")
    parser.add_argument(
        "--recorded-errors", type=Path, help="a CSV file of t,error_vx,error_vy, for `recorded`"
    )
    parser.add_argument(
        "--heights", type=float, default=0, help="the most that a drone is above or below the mean"
    )
    parser.add_argument("--yaw-rate", type=float, default=0, help="the deviation of each drone's steady turn")
    parser.add_argument("--ranges-together", action="store_true")
    parser.add_argument("--set", action="append", default=[], help="a setting for the export and the engine")
    args = parser.parse_args()
    cases, size, worlds = list(chosen_cases(args)), (args.trials, args.seed, args.threads), {}

    print_header("test", "drones", "flown by", "failed", *RATES, "in time", *MEANS)
    with tempfile.TemporaryDirectory() as scratch:
        for name, case in cases:
            if case.export_settings not in worlds:
                folder = Path(scratch, str(len(worlds)))
                volery.export(
                    args.controller, folder, target="swarm", settings=[*args.set, *case.export_settings]
                )
                worlds[case.export_settings] = World(folder)
            print_means(
                name, case, "exported C", metrics(case, worlds[case.export_settings].fly(case, *size))
            )
            if args.engine and case.pilot != "through":
                flown = engine_metrics(args.controller, case, Path(scratch), *size, args.set)
                print_means(name, case, "engine", flown)


if __name__ == "__main__":
    main()
