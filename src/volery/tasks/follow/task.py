"""The leader-follower task: puts vehicle, sensors, radio, leader and follower together."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Literal, Self

import casadi as ca
import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from volery.compiler.onboard import Board
from volery.models.observability import Observability, observability
from volery.models.planar import rotation, wrapped
from volery.models.polar_filter import PolarFilter
from volery.models.radio import Radio
from volery.models.relative import Inertial, Motion, RelativeState
from volery.models.sensors import MotionSensors
from volery.models.vehicles import Vehicle
from volery.simulation.agent import Agent
from volery.simulation.scenarios import Scenarios
from volery.simulation.swarm import SwarmTask
from volery.simulation.tallies import Measure, Tally
from volery.simulation.task import Trace
from volery.support.errors import InputError
from volery.support.limits import MAX_DRONES, MAX_EPISODE_SECONDS
from volery.tasks.follow.conditions import CONDITIONS
from volery.tasks.follow.hand_laws import DelayedPath, FixedOffset
from volery.tasks.follow.leader import LeaderPath
from volery.tasks.follow.line_of_sight import LineOfSight
from volery.tasks.follow.lineup import Lineup
from volery.tasks.follow.scoring import Ingredient, Scoring, join_queue
from volery.tasks.follow.thesis_laws import FeedForward, Recurrent

_LEAST_ASSUMED_NOISE = 0.01
"""A filter that took a sensor for perfect would divide by zero."""
_ROUNDING = 1.001


class Follow(Scoring, LeaderPath, Lineup, Radio, MotionSensors, Vehicle, SwarmTask):
    """A chain of drones. Each follows the one ahead, knowing only its range and its radio message."""

    bundles: ClassVar = {"conditions": CONDITIONS}
    leaders = 1
    adapters: ClassVar = {
        "illustrator": "volery.tasks.follow.pictures:FollowIllustrator",
        "firmware": "volery.tasks.follow.firmware.targets:follower_firmware",
        "ros": "volery.tasks.follow.ros.launch:launch_description",
    }

    controller: LineOfSight | Recurrent | FeedForward | FixedOffset | DelayedPath = Field(
        default=LineOfSight(), discriminator="kind"
    )
    """The follower. It stays with a controller that is flown on another experiment."""
    duration: float = Field(default=150.0, gt=0, le=MAX_EPISODE_SECONDS)
    """The length of a trial, s (thesis)."""
    followers: int = Field(default=2, ge=1, le=MAX_DRONES - 1)
    """Drones behind the leader."""
    conditions: Literal["thesis", "field", "harsh"] = "field"
    """Chooses the defaults of the sensors, the radio and the start."""
    start_heading: float = Field(default=0.0, ge=0, le=math.pi)
    """Each drone's heading is uniform within this angle of east, rad."""
    spin: float = Field(default=0.0, ge=0)
    """The standard deviation of each drone's steady yaw rate, rad/s."""
    first_position_error: float = Field(default=0.0, ge=0)
    """The standard deviation of the error in the first estimate, on each axis, m."""
    first_heading_error: float = Field(default=0.0, ge=0)
    """The same for the heading, rad."""
    tuning_spread: float = Field(default=0.0, ge=0, lt=1)
    """In each trial the thesis filter's variances are off by up to this share."""
    compass_noise: float = Field(default=0.1, ge=0)
    """Of the difference in heading, for a filter that measures it, rad (ours)."""
    trace_observability: bool = False
    """Add the unobservability index and the condition number to a trace."""

    @model_validator(mode="after")
    def _complete_controller(self) -> Self:
        """A controller carries every figure that it uses, so that it flies the same under other conditions."""
        follower = self.controller
        assumed = {
            name: max(getattr(self, name), 0 if name.endswith("bias") else _LEAST_ASSUMED_NOISE)
            for name, value in follower.filter
            if value is None and name != "compass_noise"
        }
        completed = {
            "filter": follower.filter.model_copy(update=assumed),
            "max_speed": follower.max_speed or self.max_speed,
        }
        self.__dict__["controller"] = follower.model_copy(update=completed)
        return self

    def check_given(self, given: Collection[str]) -> None:
        super().check_given(given)
        if {"leader", "first_speed", "leader_speed", "max_speed"}.isdisjoint(given):
            return
        speed, asker = self.fastest_leader(self.duration)
        if speed > self.max_speed * _ROUNDING:
            raise InputError(
                f"task.{asker}: asks {speed:.3g} m/s of the leader, which task.max_speed holds to {self.max_speed:g}; "
                "slow the leader, or raise task.max_speed (and a stored follower's task.controller.max_speed)"
            )
        own_limit = self.controller.max_speed or self.max_speed
        wanted, asker = (self.max_speed, "max_speed") if "max_speed" in given else (speed, asker)
        if "controller.max_speed" not in given and wanted > own_limit * _ROUNDING:
            raise InputError(
                f"task.{asker}: asks for {wanted:.3g} m/s, but this follower keeps its own limit of {own_limit:g}; "
                "add --set task.controller.max_speed=..., or evolve a follower for that speed"
            )

    def swarm_size(self) -> int:
        return 1 + self.followers

    def scenery(self, scenarios: Scenarios) -> Mapping[str, NDArray[np.floating]]:
        plans = self.plans(scenarios)
        return {"place": self.line_up(scenarios.keys, plans[:, 0], self.swarm_size()), "plan": plans[:, None]}

    def start(self, me: Agent) -> None:
        heading = me.uniform("heading", -self.start_heading, self.start_heading)
        self.hover(me, me.given("place", 2), heading, self.spin * me.normal("spin"))
        self.draw_biases(me)
        self.connect(me, self.duration)
        join_queue(me)
        me.command = ca.if_else(me.index == 0, rotation(me.heading).T @ self.set_out(me, self.dt), 0)

    def brief(self, me: Agent) -> Mapping[str, Any]:
        offset = rotation(me.heading).T @ (me.ahead.position - me.position)
        # The estimate is also a field, so that a trace shows it from the start.
        me.leader_position = offset + self.first_position_error * me.normal("first_position", 2)
        me.leader_heading = (
            me.ahead.heading - me.heading + self.first_heading_error * me.normal("first_heading")
        )
        spread = 0.0 if isinstance(self.controller.filter, PolarFilter) else self.tuning_spread
        return {
            "leader_position": me.leader_position,
            "leader_heading": me.leader_heading,
            "tuning": me.uniform("tuning", 1 - spread, 1 + spread, size=4),
            "rank": me.index,
        }

    def move(self, me: Agent) -> None:
        self.fly(me, self.dt, turning=bool(self.spin))
        me.measured = self.measure(me)

    def lead(self, me: Agent) -> None:
        me.command = rotation(me.heading).T @ self.steer(me, self.dt, self.ticks)

    def sense(self, me: Agent) -> Mapping[str, Any]:
        distance = ca.norm_2(me.ahead.position - me.position)
        message = [me.ahead.measured]
        if has_compass := self.controller.filter.compass_noise is not None:
            message.append(wrapped(me.ahead.heading - me.heading + self.compass_noise * me.normal("compass")))
        received, measured_range, heard = self.receive(me, distance, ca.vertcat(*message), self.dt)
        own, leader = Motion.unpacked(me.measured), Motion.unpacked(heard)
        return {
            **{f"own_{name}": value for name, value in own._asdict().items()},
            "received": received,
            "range": measured_range,
            **{f"leader_{name}": value for name, value in leader._asdict().items()},
            **({"heading_difference": heard[-1]} if has_compass else {}),
        }

    def control(self, board: Board, inputs: Any) -> Mapping[str, Any]:
        return self.controller.step(board, inputs)

    def judge(self, me: Agent) -> Mapping[str, Tally]:
        return self.tallies(me, self.dt, self.followers)

    def measures(self) -> Mapping[str, Measure]:
        added = {
            name: tally for name, tally in self.traced.tallies.items() if not isinstance(tally, Ingredient)
        }
        return self.follow_measures(self.followers) | {name: x.measure(name) for name, x in added.items()}

    def columns(self) -> Mapping[str, Sequence[str]]:
        return {
            "heading": ["heading"],
            "velocity": ["vx", "vy"],
            "command": ["command_vx", "command_vy"],
            "leader_position": ["estimate_x", "estimate_y"],
            "leader_heading": ["estimate_heading"],
            "position_covariance": ["covariance_xx", "covariance_xy", "covariance_yy"],
            "hovering": ["hovering"],
        }

    def observability(self, genome: NDArray[Any], scenarios: Scenarios, every: int = 1) -> Observability:
        """Of each follower's true state, at the start and every so many ticks: (scenarios, moments, followers)."""
        names = ["position", "velocity", "acceleration", "heading", "yaw_rate"]
        *vectors, heading, yaw_rate = (
            x[:, ::every] for x in self.fields_in_time(genome, scenarios, names).values()
        )
        place, velocity, acceleration = (x[..., :1] + 1j * x[..., 1:].astype(float) for x in vectors)
        to_body = np.exp(-1j * heading.astype(float))
        own, leader = np.s_[:, :, 1:], np.s_[:, :, :-1]
        offset = (place[leader] - place[own]) * to_body[own]
        velocity, acceleration = (velocity * to_body).view(float), (acceleration * to_body).view(float)
        state = RelativeState(
            offset.view(float), heading[leader] - heading[own], velocity[own], velocity[leader]
        )
        inputs = Inertial(acceleration[own], acceleration[leader], yaw_rate[own], yaw_rate[leader])
        has_compass = self.controller.filter.compass_noise is not None
        return observability(np.concatenate(state, axis=3), np.concatenate(inputs, axis=3), has_compass)

    def trace(self, genome: NDArray[Any], scenario: Scenarios) -> Trace:
        trace = super().trace(genome, scenario)
        if origin := self.origin:
            trace = replace(trace, positions=trace.positions + np.array([origin.real, origin.imag, 0]))
        if not self.trace_observability:
            return trace
        measures = self.observability(genome, scenario)._asdict().items()
        columns = {name: np.pad(x[0], ((0, 0), (1, 0)), constant_values=np.nan) for name, x in measures}
        return replace(trace, columns={**trace.columns, **columns})

    def explain(self, genome: NDArray[Any]) -> str:
        follower = self.controller
        return f"Steering: {type(follower).__doc__}\nFilter: {type(follower.filter).__doc__}\n{super().explain(genome)}"

    def baselines(self) -> Sequence[str]:
        if type(self).model_fields["controller"].annotation != Follow.model_fields["controller"].annotation:
            return ()  # A subclass with a follower of its own cannot fly ours.
        if self.fastest_leader(self.duration)[0] > Vehicle.model_fields["max_speed"].default:
            return ()  # Ours keep their own limit, and would be lost.
        return ("fixed-offset", "delayed-path", "weave")
