"""Settings of the follow task that cannot go together."""

from collections.abc import Collection
from typing import Any

from volery.support.errors import InputError, NoEffectError
from volery.tasks.follow.messages import MOST_RANKS

_ROUNDING = 1.001


def check_swarm(task: Any) -> None:
    if task.broadcasts and task.swarm_size() > MOST_RANKS:
        raise ValueError(
            f"a swarm in which all hear all has up to {MOST_RANKS} drones, not {task.swarm_size():,}; "
            "for a longer chain use follow-link, or task.single_link=true"
        )
    if task.broadcasts and not task.shape.is_chain:
        gaps = 2 * task.collision_distance, 0.75 * task.lost_distance
        task.shape.check(task.swarm_size(), *gaps)


def check_faults(task: Any, given: Collection[str]) -> None:
    """And whatever else needs a swarm."""
    touched = {key.partition(".")[0] for key in given}
    for name in touched & {"dropout", "flow_failure"}:
        getattr(task, name).check(name, task.swarm_size(), task.duration)
    for name in sorted(touched & {"dropout", "landing_time", "shape_after"}):
        if not task.broadcasts and getattr(task, name) != type(task).model_fields[name].default:
            raise NoEffectError(f'task.{name}: acts only in a swarm; use task.controller.kind="swarm"')
    if "formation" in touched and not (task.broadcasts or task.shape.is_chain):
        raise NoEffectError(
            "task.formation: a follower that hears only the drone ahead flies in a chain; "
            'use task.controller.kind="swarm"'
        )
    if "formation" in touched and not task.shape.is_chain and task.radio_reach:
        furthest = max(map(abs, task.shape.places(task.swarm_size())))
        if furthest > task.radio_reach:
            raise InputError(
                f"task.formation: has a place {furthest:.3g} m from the leader, "
                f"which is heard only within task.radio_reach, {task.radio_reach:g} m"
            )


def check_speeds(task: Any, given: Collection[str]) -> None:
    if {"leader", "first_speed", "leader_speed", "room_speed", "max_speed"}.isdisjoint(given):
        return
    speed, asker = task.fastest_leader(task.duration)
    if speed > task.max_speed * _ROUNDING:
        raise InputError(
            f"task.{asker}: asks {speed:.3g} m/s of the leader, which task.max_speed holds to {task.max_speed:g}; "
            "slow the leader, or raise task.max_speed (and a stored follower's task.controller.max_speed)"
        )
    own_limit = task.controller.max_speed or task.max_speed
    wanted, asker = (task.max_speed, "max_speed") if "max_speed" in given else (speed, asker)
    if "controller.max_speed" not in given and wanted > own_limit * _ROUNDING:
        raise InputError(
            f"task.{asker}: asks for {wanted:.3g} m/s, but this follower keeps its own limit of {own_limit:g}; "
            "add --set task.controller.max_speed=..., or evolve a follower for that speed"
        )
