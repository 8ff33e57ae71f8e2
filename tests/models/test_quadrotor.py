import json
import math

import casadi as ca
import numpy as np
import pytest
from pydantic import ValidationError

from volery import SwarmTask, Vehicle, cost
from volery.models.quadrotor import GRAVITY, POSITION, RATES, VELOCITY, Airframe, Body
from volery.runs.controller import entered
from volery.simulation.scenarios import Purpose, Scenarios
from volery.support.errors import InputError

AT_REST = np.array([0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0], float)
CALM = {"gusts": 0}


def coasted(airframe, state, speeds, seconds, wind=(0, 0, 0), dt=0.001):
    symbols = ca.SX.sym("body", 13)
    after = airframe.moved(Body.unpacked(symbols), ca.DM(speeds), ca.DM(wind), dt).packed()
    return ca.Function("step", [symbols], [after]).fold(round(seconds / dt))(state).full().ravel()


class Cruise(Vehicle, SwarmTask):
    """One drone that is told to fly forward from the first tick on."""

    speed: float = 0.5
    start_heading: float = 0.0
    spin: float = 0.0

    def swarm_size(self):
        return 1

    def start(self, me):
        self.hover(me, [0, 0], self.start_heading, self.spin)
        me.command = [self.speed, 0]

    def move(self, me):
        self.fly(me, self.dt, turning=True)

    def sense(self, me):
        return {}

    def control(self, board, inputs):
        return {"command": ca.SX([self.speed, 0])}

    def judge(self, me):
        return {"effort": cost(ca.norm_2(me.acceleration))}


def flown(*fields, trials=1, **settings):
    task = Cruise(**{"name": "cruise", "dynamics": "rigid-body", "lag_spread": 0, "duration": 10} | settings)
    history = task.fields_in_time(np.zeros(0), Scenarios.draw(Purpose.EVALUATION, 0, trials), fields)
    return [history[name][:, :, 0].squeeze() for name in fields]


def test_a_falling_body_follows_the_closed_form_and_drifts_with_the_wind():
    state = coasted(Airframe(drag=(0.3, 0.6)), AT_REST, [0] * 4, 2.0, wind=(4, 0, 0))
    expected = [4 * (1 - math.exp(-0.3 * 2)), 0, -GRAVITY / 0.6 * (1 - math.exp(-0.6 * 2))]
    assert state[VELOCITY] == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("kind", ["ardrone", "crazyflie", "washer"])
def test_it_hovers_when_the_thrusts_equal_the_weight(kind):
    airframe = Airframe(kind=kind)
    assert 4 * airframe.max_thrust * airframe.hover_speed**2 == pytest.approx(airframe.mass * GRAVITY)
    assert coasted(airframe, AT_REST, [airframe.hover_speed] * 4, 1.0) == pytest.approx(AT_REST, abs=1e-9)


def test_a_tumbling_body_keeps_its_angular_momentum():
    airframe, start = Airframe(inertia=(0.005, 0.008, 0.012)), AT_REST.copy()
    start[RATES] = 2, -1, 3
    end = coasted(airframe, start, [0] * 4, 1.0, dt=1e-4)
    momentum = Body.unpacked(ca.DM(end)).axes().full() @ (airframe.inertia * end[RATES])
    assert np.abs(end[RATES] - start[RATES]).max() > 1
    assert momentum == pytest.approx(airframe.inertia * start[RATES], abs=2e-5)


def test_a_rotor_makes_63_percent_of_a_change_in_its_lag():
    speed = 0.0
    for _ in range(10):
        speed = Airframe(motor_lag=0.05).spun(speed, 1.0, 0.005)
    assert speed == pytest.approx(1 - 1 / math.e)


@pytest.mark.parametrize("kind", ["ardrone", "crazyflie"])
def test_the_autopilot_answers_with_the_lag_along_its_own_nose(kind):
    velocity, position, body = flown(
        "velocity", "position", "body", airframe={"kind": kind}, wind=CALM, start_heading=2.0, lag=0.4
    )
    forward = np.array([math.cos(2.0), math.sin(2.0)])
    assert velocity[-1] == pytest.approx(0.5 * forward, abs=1e-3)
    assert position[-1] == pytest.approx(0.5 * (10 - 0.4) * forward, abs=0.03)
    assert velocity[8] @ forward == pytest.approx(0.5 * (1 - 1 / math.e), abs=0.04)
    assert np.abs(body[:, POSITION][:, 2] - 2).max() < 0.02


def test_a_turning_drone_turns_left_and_reports_its_rate():
    heading, yaw_rate = flown("heading", "yaw_rate", wind=CALM, spin=0.2)
    assert heading[-1] == pytest.approx(2.0, abs=0.02)
    assert yaw_rate[-1] == pytest.approx(0.2, abs=0.002)


class Climb(Cruise):
    """It is told to fly forward and up, and to turn."""

    def start(self, me):
        self.hover(me, [0, 0, 5])

    def control(self, board, inputs):
        return {"command": [self.speed, 0, 9], "yaw_rate": 0.2}


@pytest.mark.parametrize("dynamics", ["first-order", "second-order", "rigid-body"])
def test_in_three_dimensions_a_steady_command_flies_a_helix_at_the_limit_of_climb(dynamics):
    lag = {"damping": 1} if dynamics == "second-order" else {"lag": 0.2}
    task = Climb(name="climb", dynamics=dynamics, duration=25, wind=CALM, **lag)
    (positions,) = task.fields_in_time(
        np.zeros(0), Scenarios.draw(Purpose.EVALUATION, 0, 1), ["position"]
    ).values()
    east, north, up = positions[0, -1, 0] - positions[0, -1 - round(math.pi / 0.2 / task.dt), 0]
    assert (math.hypot(east, north), up) == pytest.approx((2 * 0.5 / 0.2, 0.6 * math.pi / 0.2), abs=0.03)


def test_it_leans_into_a_steady_wind_and_holds_its_place():
    position, body = flown("position", "body", speed=0, wind={"east": 4, **CALM})
    up = Body.unpacked(ca.DM(body[-1])).axes().full()[:, 2]
    assert up[0] / up[2] == pytest.approx(-0.35 * 4 / GRAVITY, rel=0.01)
    assert np.abs(position).max() < 0.15


@pytest.mark.parametrize("dynamics", ["first-order", "rigid-body"])
def test_a_drone_turns_at_the_yaw_rate_that_its_task_sets(dynamics):
    class Turning(Cruise):
        def control(self, board, inputs):
            board.keep("time", (time := board.recall("time", 0)) + board.dt)
            return {"command": [0, 0], "yaw_rate": ca.if_else(time < 2, 0.5, 0)}

    task = Turning(name="turning", dynamics=dynamics, duration=5)
    (heading,) = task.fields_in_time(
        np.zeros(0), Scenarios.draw(Purpose.EVALUATION, 0, 1), ["heading"]
    ).values()
    assert heading[0, -1, 0, 0] == pytest.approx(0.5 * 2, abs=0.05)


def test_gusts_have_their_strength_and_memory_and_move_the_drone():
    wind, velocity = flown("wind", "velocity", trials=200, speed=0, wind={"gusts": 1.5, "gust_time": 1})
    assert wind.std(axis=(0, 1)) == pytest.approx([1.5, 1.5, 0.75], rel=0.07)
    assert np.mean(wind[:, 20:, :2] * wind[:, :-20, :2]) / 1.5**2 == pytest.approx(1 / math.e, abs=0.05)
    assert 0.03 < velocity.std() < 0.3


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"airframe": {"mass": 2}}, "max_thrust should be at least 5.45"),
        ({"airframe": {"inertia": (1, 1, 3)}}, "inertia"),
        ({"airframe": {"drag": (-1, 0)}}, "drag"),
        ({"airframe": "crazyflie"}, "airframe.kind"),
        ({"lag": 0.05}, "lag should be at least"),
        ({"dt": 1}, "task.dt"),
    ],
)
def test_what_cannot_fly_is_refused(settings, message):
    with pytest.raises((ValidationError, InputError), match=message):
        flown("position", **settings)


def test_a_saved_controller_takes_another_kind_of_airframe_whole(tmp_path):
    candidate = entered("builtin:follow-link", None, {"task.airframe.height": 0.2}, simulator="mujoco")
    saved = {"format": 1, "task": candidate.task.model_dump(mode="json", exclude_none=True)}
    (path := tmp_path / "controller.json").write_text(
        json.dumps(saved | {"genome": candidate.task.space().encode(candidate.genome)})
    )
    changed = entered(path, None, {"task.airframe.kind": "crazyflie"}, simulator="mujoco")
    assert changed.task.airframe == Airframe(kind="crazyflie", height=0.2)
    assert changed.task.airframe.mass == 0.029
