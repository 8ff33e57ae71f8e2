"""What the Crazyflie app's numbers mean. docs/apps.md lists its parameters and log variables."""

from enum import IntEnum
from typing import NamedTuple

MOST_DRONES = 16
NO_RANK = 255
LOWEST, HIGHEST = 0.1, 3.0
"""The heights that the app flies at, m."""
CALIBRATION_TIME = 30.0
"""Seconds for which a drone tunes its antenna delay."""


class Phase(IntEnum):
    GROUNDED = 0
    CLIMBING = 1
    FLYING = 2
    LANDING = 3
    ARMING = 4


_FINDING = 0
_FAULTS = (
    "it has no rank",
    "it needs the PID controller and the Kalman estimator",
    "it has no Flow or Lighthouse deck",
    "it gets no range from a neighbour in rank",
    "its battery is low",
    "it is plugged in",
    "it is already flying",
    "it does not hear the station",
    "it does not stand still, or its estimate has failed",
    "its limits cannot be flown",
    "another drone has its rank",
    "it is calibrating its antenna",
    "it hears a drone with another controller, or of another swarm",
)
"""By their bit in `faults`."""
_CAUSES = {
    1: "it was told to",
    2: "its battery is low",
    3: "its leader landed",
    4: "it lost the swarm, or cannot trust its sensors",
    5: "it lost the station",
    6: "it passed the fence",
    7: "it passed the ceiling",
    8: "it reached the longest flight",
    9: "it was disarmed, or the firmware stopped it",
    10: "it failed to start",
}
_SECOND_HAND = 3


class Status(NamedTuple):
    """The log variables of these names, which fit in one packet."""

    phase: int
    mode: int
    faults: int
    cause: int
    hovering: int
    battery: float
    x: float
    y: float
    z: float
    own_height: float
    estimate_x: float
    estimate_y: float

    @property
    def aloft(self) -> bool:
        return self.phase not in (Phase.GROUNDED, Phase.LANDING)

    @property
    def under_way(self) -> bool:
        """Whether it has found its bearings, so that a pilot's velocity counts."""
        return self.phase == Phase.FLYING and self.mode != _FINDING

    @property
    def state(self) -> str:
        if self.phase != Phase.FLYING:
            return Phase(self.phase).name.lower()
        return "holding" if self.hovering else "flying" if self.under_way else "finding"

    @property
    def fault_text(self) -> str:
        """What the self-test has against a take-off."""
        return "; ".join(fault for bit, fault in enumerate(_FAULTS) if self.faults >> bit & 1)

    @property
    def cause_text(self) -> str:
        """Why it last landed."""
        return _CAUSES.get(self.cause, "its self-test failed")

    @property
    def followed_down(self) -> bool:
        """Whether it landed only because another drone did."""
        return self.cause == _SECOND_HAND
