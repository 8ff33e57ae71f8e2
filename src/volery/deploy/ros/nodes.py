"""What a process does at each tick, whichever clock drives it."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, SupportsFloat

from volery.deploy.ros.autopilot import Setpoints
from volery.deploy.ros.bus import Bus

if TYPE_CHECKING:
    from volery.simulation.task import Trace


class RosNode(ABC):
    setpoints: Setpoints | None = None
    """Of a node that commands a drone, which then has a watchdog."""

    def __init__(self, bus: Bus, name: str) -> None:
        self.bus, self.name = bus, name
        self.over = False
        self.state = ""

    @abstractmethod
    def tick(self) -> None:
        """Read, decide and send, at `bus.now`."""

    def halt(self) -> None:  # noqa: B027
        """Leave things safe. Called on the way out, however that came about."""

    def say(self, state: str) -> None:
        """Tell the user, if this is news."""
        if state != self.state:
            self.state = state
            moment = f" at {self.bus.now:.2f} s" if self.bus.lockstep else ""
            with suppress(OSError):  # A closed terminal must not end a flight.
                sys.stderr.write(f"{self.name}{moment}: {state}\n")
                sys.stderr.flush()


@dataclass(frozen=True)
class SimulatedRun:
    """What the simulated swarm did."""

    trace: "Trace"
    figures: dict[str, float]

    @classmethod
    def of(cls, trace: "Trace", **figures: SupportsFloat) -> "SimulatedRun":
        return cls(
            trace, {name: float(value) for name, value in {**figures, "seconds": trace.times[-1]}.items()}
        )


class SimulatedSwarm(RosNode):
    """Simulated drones. Their `tick` moves them and sends what they sense."""

    pose_topics: Sequence[str]

    @abstractmethod
    def obey(self) -> None:
        """Take the commands that answer this tick."""

    @abstractmethod
    def result(self) -> SimulatedRun: ...
