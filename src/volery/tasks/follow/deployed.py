"""The follower's step as a real drone must run it."""

from collections.abc import Mapping
from typing import Any

from volery.compiler.onboard import Board, Onboard
from volery.models.planar import clip
from volery.tasks.follow.task import Follow


def speed_limit(task: Follow) -> float:
    """Along each axis, m/s: the controller's own, or the vehicle's if that is lower."""
    return min(task.controller.max_speed or task.max_speed, task.max_speed)


def deployed_onboard(task: Follow) -> Onboard:
    """A simulated vehicle holds every command to `task.max_speed`. A real autopilot knows nothing of that."""
    onboard = task.traced.onboard
    if speed_limit(task) == task.controller.max_speed:
        return onboard

    def control(board: Board, inputs: Any) -> Mapping[str, Any]:
        outputs = task.control(board, inputs)
        return {**outputs, "command": clip(outputs["command"], task.max_speed)}

    return Onboard(control, onboard.inputs, onboard.dt)
