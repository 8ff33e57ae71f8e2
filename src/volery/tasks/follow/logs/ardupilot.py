"""An ArduPilot log. Its world is north-east-down and its body forward-right-down; angles are in degrees."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from volery.tasks.follow.logs.recording import Recording, from_down, makers_reader, quaternion

MAGIC = b"\xa3\x95"

_ADVICE = {
    "velocity": "set the bit Medium Attitude of LOG_BITMASK, for XKF1",
    "acceleration": "set the bits IMU and Medium Attitude of LOG_BITMASK",
    "yaw_rate": "set the bit IMU of LOG_BITMASK",
    "command": "fly in Loiter or Guided, and set the bit Navigation Tuning of LOG_BITMASK, for PSCN and PSCE",
    "range": "give it the leader as its only beacon, for BCN",
    "leader": "set FOLL_ENABLE and send it the leader's position, for FOLL",
}
_ESTIMATORS = ("XKF1", "NKF1", "EKF1")
_FIELDS = {
    **dict.fromkeys(_ESTIMATORS, ("VN", "VE", "PD", "Roll", "Pitch", "Yaw")),
    "IMU": ("GyrZ", "AccX", "AccY", "AccZ"),
    "PSCN": ("TVN",),
    "PSCE": ("TVE",),
    "BCN": ("Cnt", "D0"),
    "FOLL": ("VelN", "VelE"),
    "SIM2": ("PN", "PE", "PD"),
}
_INSTANCE = {**dict.fromkeys(_ESTIMATORS, "C"), "IMU": "I"}
"""Of several filters or sensors, the first is read."""


def ardupilot_recording(path: Path) -> Recording:
    with makers_reader("an ArduPilot log", "pymavlink"):
        messages = _messages(path)
    recording = Recording(_ADVICE)
    for estimator in _ESTIMATORS:
        t, north, east, down, roll, pitch, yaw = messages[estimator]
        recording.add("velocity", t, north, -east)
        recording.add("height", t, -down)
        recording.add("attitude", t, *quaternion(*from_down(roll, pitch, yaw)))
    t, clockwise, *force = messages["IMU"]
    recording.add("own_yaw_rate", t, -clockwise)
    recording.add("force", t, *from_down(*force))
    (t, north), (east_times, east) = messages["PSCN"], messages["PSCE"]
    if len(east):
        recording.add("command", t, north, -np.interp(t, east_times, east))
    t, beacons, distance = messages["BCN"]
    recording.add("range", t, np.where(beacons == 1, distance, np.nan))
    t, north, east = messages["FOLL"]
    recording.add("other_velocity", t, north, -east)
    t, *position = messages["SIM2"]
    recording.add_track("SIM2", t, *from_down(*position))
    return recording


def _messages(path: Path) -> dict[str, Any]:
    """For each type, the times and then its `_FIELDS`."""
    from pymavlink.DFReader import DFReader_binary

    rows = defaultdict(list)
    with DFReader_binary(str(path), zero_time_base=True) as reader:
        while (message := reader.recv_match(type=set(_FIELDS), strict=True)) is not None:
            kind, has = message.get_type(), message.get_fieldnames()
            if _INSTANCE.get(kind) in has and getattr(message, _INSTANCE[kind]):
                continue
            t = message.TimeUS * 1e-6 if "TimeUS" in has else getattr(message, "TimeMS", np.nan) * 1e-3
            rows[kind].append([t, *(getattr(message, name, np.nan) for name in _FIELDS[kind])])
    return {
        kind: np.array(rows[kind], float).reshape(-1, 1 + len(names)).T for kind, names in _FIELDS.items()
    }
