"""What can go wrong with one drone in flight."""

import casadi as ca
from pydantic import Field

from volery.simulation.agent import Agent
from volery.support.errors import InputError
from volery.support.settings import Settings


class Fault(Settings):
    drone: int | None = Field(default=None, ge=0)
    """The rank of the drone that it strikes. If left out, any follower."""
    at: float | None = Field(default=None, ge=0)
    """When, on the test's clock, s. If left out, never."""

    def check(self, name: str, drones: int, duration: float) -> None:
        if self.at is None and self.drone is not None:
            raise InputError(f"task.{name}: needs a time, as in {name}={{drone={self.drone},at=60}}")
        if self.at is not None and self.at >= duration:
            raise InputError(f"task.{name}.at: is {self.at:g} s, and the trial ends at {duration:g} s")
        if self.drone is not None and self.drone >= drones:
            raise InputError(f"task.{name}.drone: is {self.drone}, and the last drone's rank is {drones - 1}")

    def has_struck(self, me: Agent, draw: ca.SX, drones: int, seconds: ca.SX) -> ca.SX:
        """`draw` is a uniform number that all the drones of a trial share."""
        if self.at is None:
            return ca.SX(0)
        victim = 1 + ca.floor(draw * (drones - 1)) if self.drone is None else self.drone
        return ca.logic_and(me.index == victim, seconds > self.at)


class FlowFailure(Fault):
    scale: float = Field(default=0.3, ge=0)
    """What the scale of its velocity estimate falls to (a Flow deck over a plain floor)."""
