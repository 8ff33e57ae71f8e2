"""A flight in which every drone runs the controller, and hears every other."""

from collections.abc import Mapping
from typing import Any

import casadi as ca

from volery.models.planar import direction, rotation
from volery.simulation.agent import Agent
from volery.simulation.tallies import Tally, cost
from volery.simulation.task import Trace
from volery.tasks.follow.messages import MESSAGE_SIZE, Mode
from volery.tasks.follow.scoring import Ingredient
from volery.tasks.follow.swarm_scoring import distance_from_place, local_leader


def start(task: Any, me: Agent) -> None:
    task.join_broadcast(me, task.duration, task.swarm_size(), MESSAGE_SIZE)
    me.mode, me.message, me.clock, me.landed, me.place = Mode.FINDING, ca.SX.zeros(MESSAGE_SIZE), 0, 0, [0, 0]
    me.setting_off, me.pilot, me.followed = 0, ca.SX.zeros(2), me.index - 1


def before_moving(task: Any, me: Agent) -> None:
    """What the last step decided takes effect."""
    me.setting_off = ca.logic_or(me.setting_off, me.first.mode == Mode.FLYING)
    me.clock += me.setting_off
    me.landed = ca.logic_or(me.landed, ca.logic_and(me.airborne, me.mode == Mode.LANDING))
    dropped = task.dropout.has_struck(me, me.given("dropout"), task.swarm_size(), me.clock * task.dt)
    me.airborne = ca.logic_and(me.airborne, ca.logic_not(ca.logic_or(me.landed, dropped)))
    me.command = ca.if_else(me.airborne, me.command, 0)
    task.broadcast(me, me.message, ca.logic_and(me.airborne, me.tick > 0), task.dt)


def sense(task: Any, me: Agent) -> Mapping[str, Any]:
    wanted = ca.if_else(me.index == 0, task.steer(me, task.dt, task.ticks, me.clock), 0)
    me.pilot = task.asked(me, wanted)
    return {
        "pilot_velocity": rotation(me.heading).T @ wanted,
        "land": 0,
        "heard": task.overhear(me, task.dt).T,
    }


def judge(task: Any, me: Agent) -> Mapping[str, Tally]:
    dt, ahead = task.dt, local_leader(me)
    watched = me.clock <= round(task.duration / dt)
    counted = ca.logic_and(watched, me.setting_off)
    following = ca.logic_and(ca.logic_and(counted, me.airborne), ahead.rank >= 0)
    tallies = {
        "following": cost(following),
        "landed": Tally(watched * me.landed, "max", "lower"),
        "needless_landing": Tally(watched * me.landed * (1 - me.flow_failed), "max", "lower"),
        "flying_blind": Tally(dt * watched * me.flow_failed * me.airborne, "sum", "lower"),
        "finding": Tally(dt * (1 - me.setting_off), "sum", "lower"),
        "asked": cost(counted * ca.norm_2(me.pilot)),
        "made": cost(counted * ca.dot(me.velocity, direction(me.pilot))),
    }
    if not task.shape.is_chain:
        placed = counted * me.airborne * (me.clock * dt >= task.shape_after)
        tallies |= {"placed": cost(placed), "off_place": cost(placed * distance_from_place(me, task.shape))}
    return {
        **task.tallies(me, dt, task.followers, ahead, following, me.followed == ahead.rank),
        **{name: Ingredient(*tally) for name, tally in tallies.items()},
        **task.swarm_tallies(me, dt, watched, counted),
    }


def until_the_end(task: Any, trace: Trace) -> Trace:
    """Without the ticks that were left over when the clock ran out, and with that clock in seconds."""
    flown = trace.columns["clock"][:, 0] <= round(task.duration / task.dt)
    columns = {name: values[flown] for name, values in trace.columns.items()}
    return Trace(trace.times[flown], trace.positions[flown], columns | {"clock": columns["clock"] * task.dt})
