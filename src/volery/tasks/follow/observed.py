"""How observable each follower's true state is, along a flight."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from volery.models.observability import Observability, observability
from volery.models.relative import Inertial, RelativeState

FIELDS = ("position", "velocity", "acceleration", "heading", "yaw_rate")


def observability_of(fields: Mapping[str, NDArray[np.float32]], has_compass: bool) -> Observability:
    """From `FIELDS`, each (scenarios, moments, drones, size)."""
    *vectors, heading, yaw_rate = (fields[name] for name in FIELDS)
    place, velocity, acceleration = (x[..., :1] + 1j * x[..., 1:].astype(float) for x in vectors)
    to_body = np.exp(-1j * heading.astype(float))
    own, leader = np.s_[:, :, 1:], np.s_[:, :, :-1]
    offset = (place[leader] - place[own]) * to_body[own]
    velocity, acceleration = (velocity * to_body).view(float), (acceleration * to_body).view(float)
    state = RelativeState(offset.view(float), heading[leader] - heading[own], velocity[own], velocity[leader])
    inputs = Inertial(acceleration[own], acceleration[leader], yaw_rate[own], yaw_rate[leader])
    return observability(np.concatenate(state, axis=3), np.concatenate(inputs, axis=3), has_compass)
