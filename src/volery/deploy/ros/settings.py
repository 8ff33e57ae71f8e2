"""The `ros` table of settings: which flight stack, which names, and which topics."""

import re
from typing import ClassVar, Literal, Self

from pydantic import Field, model_validator

from volery.support.errors import InputError
from volery.support.settings import Settings

LAST_DOMAIN = 232
"""The highest whose ports exist."""
TRAFFIC = "traffic"
"""The traffic service's name among the processes."""

_WORD = r"[A-Za-z_][A-Za-z0-9_]*"
_STACKS = {
    "aerostack2": {
        "pose_topic": "/{drone}/self_localization/pose",
        "velocity_topic": "/{drone}/self_localization/twist",
        "imu_topic": "/{drone}/sensor_measurements/imu",
        "battery_topic": "/{drone}/sensor_measurements/battery",
        "command_topic": "/{drone}/motion_reference/twist",
        "frame": "earth",
    },
    "crazyswarm2": {
        "pose_topic": "/{drone}/pose",
        "velocity_topic": "/{drone}/motion",
        "battery_topic": "/{drone}/battery",
        "command_topic": "/{drone}/cmd_velocity_world",
        "frame": "world",
    },
}


class Ros(Settings):
    """In a topic, `{drone}` stands for a drone's name."""

    bundles: ClassVar = {"stack": _STACKS}

    stack: Literal["mavros", "aerostack2", "crazyswarm2"] = "mavros"
    """What stands between ROS and the autopilot. It sets the types of messages, and the defaults of topics."""
    names: tuple[str, ...] = ()
    """The drones' namespaces, in order. If empty: drone0, drone1 and so on."""
    frame: str = Field(default="map", min_length=1)
    """The name of the world's frame, which is east-north-up."""
    timeout: float = Field(default=0.3, gt=0, le=10)
    """A drone hovers when its own sensors, or the traffic service, have been silent for this long, s (ours)."""

    leader_position: tuple[float, float] | None = None
    """At the start, where the drone ahead is: forward and left, m. If left out, `first_pose_topic` is awaited."""
    leader_heading: float = 0.0
    """At the start, its heading less the follower's, rad."""
    height: float | None = Field(default=None, gt=0)
    """At which a Crazyswarm2 follower flies, m. If left out, its height when it has its first pose."""
    broadcast: bool | None = None
    """Whether a swarm's controller flies every drone, or single links. If left out: yes, but not with --real."""
    fence: float | None = Field(default=None, gt=0)
    """A follower or a swarm's drone lands when it is this far from where its process took it over, m."""
    ceiling: float | None = Field(default=None, gt=0)
    """It lands when its pose is higher than this, m."""
    longest_flight: float | None = Field(default=None, gt=0)
    """It lands this long after its process took it over, s."""
    hover_timeout: float | None = Field(default=None, gt=0)
    """A follower on a single link lands when it has hovered this long, s. If left out, its controller's own."""
    low_battery: float = Field(default=0.15, ge=0, le=1)
    """It lands when its battery's charge is below this share (ours)."""

    origin: tuple[float, float, float] | Literal["pad"] = (0.0, 0.0, 0.0)
    """Where on the site a cleaning drone's pose is zero: east, north and up, m; or on its own pad."""
    group: int | None = Field(default=None, ge=0)
    """Which group of buildings to clean, from 0, where a site has several."""

    speed: float = Field(default=1.0, ge=0)
    """Of the simulated swarm, in times real time. 0 is as fast as it can."""
    simulation_domain: int = Field(default=87, ge=1, le=LAST_DOMAIN)
    """The DDS domain of the simulated swarm, which only this machine can reach."""

    pose_topic: str = "/{drone}/mavros/local_position/pose"
    velocity_topic: str = "/{drone}/mavros/local_position/velocity_body"
    imu_topic: str = "/{drone}/mavros/imu/data"
    battery_topic: str = "/{drone}/mavros/battery"
    command_topic: str = "/{drone}/mavros/setpoint_velocity/cmd_vel"
    hover_topic: str = "/{drone}/cmd_hover"
    release_service: str = "/{drone}/notify_setpoints_stop"
    range_topic: str = "/{drone}/range"
    radio_topic: str = "/{drone}/volery/radio"
    ranges_topic: str = "/{drone}/ranges"
    message_topic: str = "/{drone}/volery/message"
    pilot_topic: str = "/volery/pilot"
    first_pose_topic: str = "/{drone}/volery/first_pose"
    estimate_topic: str = "/{drone}/volery/estimate"
    request_topic: str = "/{drone}/volery/request"
    grant_topic: str = "/{drone}/volery/grant"
    errand_topic: str = "/{drone}/volery/errand"
    report_topic: str = "/{drone}/volery/report"
    news_topic: str = "/volery/news"
    dismiss_topic: str = "/volery/dismiss"

    @model_validator(mode="after")
    def _names_suit_ros(self) -> Self:
        for name in self.names:
            if name == TRAFFIC:
                raise ValueError(f"names: {name!r} is the traffic service's name")
            if not re.fullmatch(_WORD, name) or self.names.count(name) > 1:
                raise ValueError(f"names: {name!r} should be used once, and be letters, digits and _")
        used: dict[str, str] = {}
        for key, template in ((key, value) for key, value in self if key.endswith(("_topic", "_service"))):
            if not re.fullmatch(f"/?{_WORD}(/{_WORD})*", template.replace("{drone}", "d")):
                raise ValueError(f"{key}: {template!r} should be words of letters, digits and _, between /")
            if (other := used.setdefault(template.lstrip("/"), key)) != key:
                raise ValueError(f"{key} and {other} should differ")
            shared = key in ("news_topic", "dismiss_topic", "pilot_topic")
            if shared == ("{drone}" in template) and (shared or key in _BETWEEN_PROCESSES):
                raise ValueError(f"{key}: {template!r} should {'not ' if shared else ''}contain {{drone}}")
        return self

    def fleet(self, drones: int) -> tuple[str, ...]:
        if self.names and len(self.names) != drones:
            raise InputError(f"ros.names: the task has {drones} drones, but {len(self.names)} are named")
        return self.names or tuple(f"drone{number}" for number in range(drones))


_BETWEEN_PROCESSES = ("radio_topic", "message_topic", "request_topic", "grant_topic")
"""Topics that a process reads for another drone than its own."""


def topic(template: str, drone: str = "") -> str:
    return "/" + template.replace("{drone}", drone).lstrip("/")
