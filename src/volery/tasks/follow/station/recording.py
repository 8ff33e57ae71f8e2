"""A flight's logs. Each row is written as it comes, so a station that is killed leaves all that it had."""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from volery.tasks.follow.station.app import Phase, Status
from volery.tasks.follow.station.crazyflie import MOTION, DroneLink


class Recorder:
    def __init__(self, folder: Path, links: Sequence[DroneLink]) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._links, self._reports = links, [0] * len(links)
        self.paths = [folder / f"drone{link.rank}.csv" for link in links]
        *self._motion, self._status = self._files = [
            path.open("x", encoding="utf-8", newline="", buffering=1)
            for path in (*self.paths, folder / "status.csv")
        ]
        for file in self._motion:
            print("t", *MOTION, sep=",", file=file)
        ranges = (f"range{link.rank}" for link in links)
        print("t", "drone", *Status._fields, *ranges, sep=",", file=self._status)

    def write(self, seconds: float) -> None:
        for link, file in zip(self._links, self._motion, strict=True):
            status = link.status
            while link.motion:
                stamp, values = link.motion.popleft()
                # A drone's sensors are quieter on the ground, which would flatter a fit.
                if status and status.phase == Phase.FLYING:
                    file.write(f"{stamp:.3f},{_cells(values.values())}\n")
            if status and link.reports > self._reports[link.rank]:
                self._reports[link.rank] = link.reports
                self._status.write(f"{seconds:.2f},{_cells([link.rank, *status, *link.ranges])}\n")

    def close(self) -> None:
        for file in self._files:
            with suppress(OSError):  # The write that failed has told of it.
                file.close()


def _cells(values: Iterable[float]) -> str:
    return ",".join(f"{value:.5g}" if math.isfinite(value) else "" for value in values)
