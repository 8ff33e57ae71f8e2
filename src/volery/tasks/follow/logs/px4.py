"""A PX4 log. Its world is north-east-down and its body forward-right-down, in SI units."""

from pathlib import Path
from typing import Any

import numpy as np

from volery.tasks.follow.logs.recording import Recording, from_down, makers_reader

MAGIC = b"ULog\x01\x12\x35"

_ADVICE = {
    "velocity": "log vehicle_local_position while it has a valid estimate",
    "acceleration": "log sensor_combined and vehicle_attitude",
    "yaw_rate": "log sensor_combined",
    "command": "fly in Position or Offboard mode, and log vehicle_local_position_setpoint",
    "range": "log sensor_uwb, with the leader as its only responder",
    "leader": "send it the leader's FOLLOW_TARGET, and log follow_target",
}
_TRUTH = "vehicle_local_position_groundtruth"
_TOPICS = [
    "vehicle_local_position",
    "vehicle_local_position_setpoint",
    "vehicle_attitude",
    "vehicle_land_detected",
    "sensor_combined",
    "sensor_uwb",
    "follow_target",
    _TRUTH,
]


def px4_recording(path: Path) -> Recording:
    with makers_reader("a PX4 log", "pyulog"), path.open("rb") as file:
        from pyulog import ULog

        topics = {topic.name: topic.data for topic in ULog(file, _TOPICS).data_list if topic.multi_id == 0}

    def fields(topic: str, *names: str) -> list[Any]:
        """The times, then the named fields. All are empty if the log lacks one."""
        data = topics.get(topic, {})
        if not {"timestamp", *names} <= data.keys():
            return [np.zeros(0)] * (1 + len(names))
        return [data["timestamp"] * 1e-6, *(data[name].astype(float) for name in names)]

    recording = Recording(_ADVICE)
    t, north, east, valid = fields("vehicle_local_position", "vx", "vy", "v_xy_valid")
    recording.add("velocity", t, np.where(valid, north, np.nan), -east)
    t, landed = fields("vehicle_land_detected", "landed")
    recording.add("airborne", t, landed == 0)
    t, w, *axis = fields("vehicle_attitude", "q[0]", "q[1]", "q[2]", "q[3]")
    recording.add("attitude", t, *from_down(*axis), w)
    t, *force = fields("sensor_combined", *(f"accelerometer_m_s2[{n}]" for n in range(3)))
    recording.add("force", t, *from_down(*force))
    t, clockwise = fields("sensor_combined", "gyro_rad[2]")
    recording.add("own_yaw_rate", t, -clockwise)
    for signal, topic in (
        ("command", "vehicle_local_position_setpoint"),
        ("other_velocity", "follow_target"),
    ):
        t, north, east = fields(topic, "vx", "vy")
        recording.add(signal, t, north, -east)
    t, distance, responder = fields("sensor_uwb", "distance", "mac_dest")
    if len(set(responder)) == 1:
        recording.add("range", t, distance)
    t, *position = fields(_TRUTH, "x", "y", "z")
    recording.add_track(_TRUTH, t, *from_down(*position))
    return recording
