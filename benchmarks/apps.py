"""The Crazyflie app on the host: its ranging on simulated radios, and the room test flown by whole apps.

python -m benchmarks.apps ranging
python -m benchmarks.apps room --drones 3,5 --trials 40
"""

import argparse
import tempfile
from collections import Counter
from pathlib import Path

from tests.tasks.follow.firmware.crazyflies import build
from tests.tasks.follow.firmware.measured_room import RoomTest
from tests.tasks.follow.firmware.radios import Radios, build_driver

FAILURES = ["collision", "lost", "landed", "late", "slow"]


def ranging(folder: Path, arguments: argparse.Namespace) -> None:
    driver = build_driver(folder)
    print("| drones | frames lost | slowest pair | largest error |\n|---|---|---|---|")
    for drones, loss in (13, 0), (13, 0.1), (13, 0.2), (16, 0):
        surveys = []
        for seed in range(arguments.trials):
            radios = Radios(driver, seed, loss=loss)
            radios.scatter(range(drones))
            surveys.append(radios.survey(40))
        slowest, largest = min(rate for _, rate in surveys), max(errors.max() for errors, _ in surveys)
        print(f"| {drones} | {loss:.0%} | {slowest:.1f} Hz | {1000 * largest:.0f} mm |", flush=True)


def room(folder: Path, arguments: argparse.Namespace) -> None:
    firmware = build(folder, arguments.controller)
    print("| drones | flights | failed |", " | ".join(FAILURES), "|\n" + "|---" * 8 + "|")
    for drones in map(int, arguments.drones.split(",")):
        flights = [RoomTest(firmware, drones, seed).fly() for seed in range(arguments.trials)]
        counts = Counter(failure for flight in flights for failure in flight)
        cells = [drones, len(flights), sum(map(bool, flights)), *(counts[name] for name in FAILURES)]
        print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["ranging", "room"])
    parser.add_argument("--controller", default="builtin:follow")
    parser.add_argument("--drones", default="3,5")
    parser.add_argument("--trials", type=int, default=3)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        {"ranging": ranging, "room": room}[given.part](Path(scratch), given)
