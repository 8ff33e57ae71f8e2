"""The named sets of sensor, radio and starting conditions."""

import math
from typing import Any

_THESIS: dict[str, Any] = {
    "range_noise": 0.2,
    "velocity_noise": 0.2,
    "acceleration_noise": 0.2,
    "yaw_rate_noise": 0.2,
    "range_bias": 0.0,
    "acceleration_bias": 0.0,
    "yaw_rate_bias": 0.0,
    "outlier_rate": 0.0,
    "gap_rate": 0.0,
    "latency": 0,
    "range_every": 1,
    "outage": 0.0,
    "start_bearing": math.pi,
    "start_heading": 0.0,
    "first_position_error": 0.0,
    "first_heading_error": 0.0,
    "tuning_spread": 0.05,
    "spin": 0.0,
}
_FIELD = _THESIS | {
    "range_noise": 0.1,
    "velocity_noise": 0.1,
    "yaw_rate_noise": 0.04,
    "range_bias": 0.05,
    "acceleration_bias": 0.1,
    "yaw_rate_bias": 0.005,
    "outlier_rate": 0.03,
    "gap_rate": 0.02,
    "start_bearing": 0.6,
    "start_heading": math.pi,
    "first_position_error": 0.2,
    "first_heading_error": 0.2,
    "tuning_spread": 0.0,
}
_HARSH = _FIELD | {"spin": 0.2, "latency": 2, "range_every": 4, "outage": 2.0}
_MEASURED = _FIELD | {
    "velocity_scale": 1.05,
    "velocity_scale_spread": 0.04,
    "velocity_wobble": 0.1,
    "velocity_drift": 0.015,
    "velocity_noise": 0.05,
    "yaw_rate_noise": 0.02,
    "range_bias": 0.0,
    "antenna_bias": 0.1,
    "range_wander": 0.075,
    "range_every": 2,
    "latency": 1,
    "radio_reach": 20.0,
    "max_speed": 0.8,
    "blind_start": True,
    "start_distance": (1.5, 2.5),
    "start_clearance": 1.5,
    "start_bearing": math.pi,
    "lost_distance": 4.0,
    "scoring": "swarm",
}
_DEGRADED = _MEASURED | {
    "velocity_scale": 1.0,
    "velocity_scale_spread": 0.1,
    "velocity_drift": 0.05,
    "drift_time": 5.0,
    "blocked_excess": 0.5,
    "range_every": 4,
}

CONDITIONS = {
    "thesis": _THESIS,
    "field": _FIELD,
    "harsh": _HARSH,
    "measured": _MEASURED,
    "degraded": _DEGRADED,
}
