"""The Crazyflie app, on a stand-in for the firmware. Every drone faces another way, and some keep turning."""

import cmath
import ctypes
import math
from itertools import pairwise

import pytest
from scipy.spatial.transform import Rotation

from tests.deploy.firmware.tools import needs
from tests.tasks.follow.firmware.crazyflies import Crazyflie, Room
from tests.tasks.follow.firmware.drones import DT

pytestmark = needs("cc")
GROUNDED, CLIMBING, FLYING, LANDING, ARMING = range(5)
ORDERED, BATTERY, LEADER_LANDED, GUARD, STATION_LOST, FENCE, CEILING, TIME_UP, STOPPED, FAILED_START = range(
    1, 11
)


@pytest.fixture(scope="module")
def firmware(crazyflie_app):
    return crazyflie_app("builtin:follow-link")


class Chain(Room):
    def __init__(self, firmware, brushless, decks=True):
        super().__init__(firmware, [(0, 2.0, 0), (-1.2 + 0.3j, -1.0, 0.2), (-2.4, 3.0, -0.15)], decks=decks)
        for rank, drone in enumerate(self):
            drone.order(rank=rank, fly=int(rank > 0), height=0.5 + 0.35 * rank)
            drone.flag("brushless").value = brushless
        self.run(0.5)

    def flags(self, name):
        return [drone.flag(name).value for drone in self]

    def logs(self, name):
        return [drone.log(name) for drone in self]

    def orders_to_fly(self):
        return [drone.param("fly") for drone in self]

    def take_off(self):
        for leader, drone in pairwise(self):
            seen = drone.sees(leader)
            drone.order(leader_x=seen.real, leader_y=seen.imag, leader_heading=leader.heading - drone.heading)
        east = 0.3 * cmath.exp(-1j * self[0].heading)
        self[0].order(fly=1, vx=east.real, vy=east.imag)
        return self.run(7.5)


@pytest.fixture
def chain(firmware):
    return Chain(firmware, brushless=True)


@pytest.fixture(params=[False, True], ids=["brushed, own driver", "brushless, Loco deck"])
def either(firmware, request):
    return Chain(firmware, brushless=request.param, decks=request.param)


def test_a_whole_flight(either):
    chain = either
    assert chain.run(1) == [GROUNDED] * 3
    assert chain.flags("priority") == chain.flags("propellers") == chain.flags("arming_requests") == [0] * 3
    assert chain.take_off() == [FLYING] * 3
    assert [drone.height for drone in chain] == pytest.approx([0.5, 0.85, 1.2], abs=0.01)
    for _ in range(30):
        chain.run(1)
        for leader, drone in pairwise(chain):
            assert 0.7 < abs(drone.sees(leader)) < 2.5
            assert complex(drone.log("estimate_x"), drone.log("estimate_y")) == pytest.approx(
                drone.sees(leader), abs=0.3
            )
            assert drone.log("range") == pytest.approx(abs(drone.sees(leader)), abs=0.06)
            assert drone.log("leader_yaw_rate") == pytest.approx(leader.spin, abs=1e-3)
        assert chain[0].log("range2") == pytest.approx(chain[0].range_to(chain[2]).value, abs=0.08)
    assert chain[0].position == pytest.approx(9.1, abs=0.3)
    assert complex(chain[0].log("x"), chain[0].log("y")) == pytest.approx(
        chain[0].position * cmath.exp(-2j), abs=1e-3
    )
    assert chain[2].position.real > 5

    chain[0].order(fly=0)
    assert chain.run(1) == [LANDING] * 3
    assert min(drone.height for drone in chain) > 0.2
    while any(phases := chain.run(DT)):
        chain.run(DT)
        assert not any(
            drone.flag("propellers").value for drone, phase in zip(chain, phases, strict=True) if not phase
        )
    chain.run(DT)
    assert chain.flags("propellers") == chain.orders_to_fly() == [0] * 3
    assert chain.flags("priority") == chain.flags("arming_requests") == [1] * 3
    assert chain[0].param("vx") == 0
    assert chain.logs("cause") == [ORDERED, LEADER_LANDED, LEADER_LANDED]

    chain.run(5)
    for drone in chain:
        drone.order(fly=1)
    assert chain.run(1.5) == [CLIMBING] * 3


def test_a_tilted_drone_gives_its_motion_in_its_level_frame(chain):
    drone, attitude = chain[0], Rotation.from_euler("ZYX", [90, 20, -30], degrees=True)
    gyro = attitude.inv().apply([0, 0, math.degrees(0.5)])
    # It faces north, flies west and speeds up northward. The firmware logs its pitch inverted.
    drone.floats("sensed", 10)[:] = -0.4, 0, 0, 0.1, 0.7, -30, -20, 90, gyro[1], gyro[2]
    drone.code.run_tick()
    motion = [drone.log(f"own_{name}") for name in ("vx", "vy", "ax", "ay", "yaw_rate")]
    assert motion == pytest.approx([0, 0.4, 0.981, 0, 0.5], abs=1e-6)


def test_no_follower_takes_off_without_ranging(firmware):
    chain = Chain(firmware, brushless=True, decks=False)
    chain.ranging = False
    chain.run(3.5)
    assert chain.take_off() == [FLYING, GROUNDED, GROUNDED]
    chain.ranging = True
    assert chain.run(1) == [FLYING, GROUNDED, GROUNDED]
    chain[0].order(fly=0)
    chain.run(5)
    chain[0].order(fly=1)
    assert chain.run(1) == [CLIMBING, GROUNDED, GROUNDED]


@pytest.mark.parametrize(
    ("name", "value", "fault"),
    [
        ("controller", 2, 2),
        ("estimator", 1, 2),
        ("flow_deck", 0, 4),
        ("drones", 17, 1),
        ("battery_low", 1, 16),
        ("charger", 1, 32),
        ("connected", 0, 128),
        ("fence", math.nan, 512),
        ("ceiling", 0.4, 512),
        ("longest_flight", 0, 512),
        ("calibrate", 1.2, 2048),
    ],
)
def test_a_leader_that_fails_its_self_test_stays_down(chain, name, value, fault):
    assert chain.logs("faults") == [0] * 3
    if name in chain[0].params:
        chain[0].order(**{name: value})
    else:
        chain[0].flag(name).value = value
    assert chain.take_off() == [GROUNDED] * 3
    assert chain.flags("arming_requests") == [0] * 3
    assert chain.orders_to_fly() == [0, 1, 1]
    assert (chain[0].log("faults"), chain[0].log("cause")) == (fault, FAILED_START)


def test_the_self_test_finds_a_missing_drone_a_wrong_count_and_a_rank_given_twice(firmware):
    chain = Chain(firmware, brushless=True, decks=False)
    for counts, faults in ([4, 4, 4], [0, 0, 8]), ([3, 4, 0], [4096, 4096, 0]):
        for drone, count in zip(chain, counts, strict=True):
            drone.order(drones=count)
        chain.run(0.5)
        assert chain.logs("faults") == faults
    chain[1].order(drones=3)
    chain[2].order(rank=1)
    chain.run(4)
    assert chain.logs("faults") == [0, 1024 + 8, 1024]


def test_a_drone_whose_estimate_drifts_on_the_ground_stays_down(chain, monkeypatch):
    monkeypatch.setattr(chain[0], "estimate", lambda: (0j, 0.4 + 0.4j, 0j, 0))
    assert chain.take_off() == [GROUNDED] * 3
    assert (chain[0].log("faults"), chain.flags("arming_requests")) == (256, [0] * 3)


@pytest.mark.parametrize("height", [0.1, 0.5, 3])
def test_a_drone_that_does_not_rise_stops_its_motors_and_never_sets_out(firmware, height):
    class Stuck(Crazyflie):
        height = property(lambda _: 0.0, lambda *_: None)

    [drone] = room = Room(firmware, [(0j, 0.0)], kind=Stuck)
    drone.order(rank=0, fly=1, height=height)
    room.run(0.5)
    assert {room.run(DT)[0] for _ in range(50)} == {CLIMBING}
    assert room.run(0.5) == [GROUNDED]
    assert (drone.log("cause"), drone.flag("propellers").value) == (FAILED_START, 0)


def test_motion_capture_stands_in_for_a_deck(chain):
    chain[0].flag("flow_deck").value = 0
    chain[0].order(mocap=1)
    assert chain.take_off() == [FLYING] * 3


@pytest.mark.parametrize(
    ("limit", "value", "seconds", "cause"),
    [("fence", 3, 9, FENCE), ("longest_flight", 20, 12.5, TIME_UP), ("ceiling", 0.45, 0, CEILING)],
)
def test_a_limit_lands_the_leader_and_so_the_chain(chain, limit, value, seconds, cause):
    chain.take_off()
    chain[0].order(**{limit: value})
    assert chain.run(seconds) == [FLYING] * 3
    assert chain.run(1.5) == [LANDING] * 3
    assert chain.run(5) == [GROUNDED] * 3
    assert chain.logs("cause") == [cause, LEADER_LANDED, LEADER_LANDED]


def test_the_limits_count_from_the_place_of_take_off(firmware):
    [drone] = room = Room(firmware, [(40 - 30j, 1.0)])
    drone.order(rank=0, fly=1)
    assert room.run(25) == [FLYING]
    assert [drone.log(axis) for axis in "xyz"] == pytest.approx([0, 0, 0.5], abs=1e-3)


def test_three_drones_in_a_triangle_find_their_own_antenna_delays(firmware):
    room, delays = (
        Room(firmware, [(cmath.rect(2 / 3**0.5, n * math.tau / 3), 0) for n in range(3)]),
        [0.5, -0.2, 0.1],
    )
    rng = room.air.rng
    room.air.range_error = lambda *_: rng.gauss(0, 0.14) + (rng.random() < 0.015) * rng.uniform(1, 3)
    for rank, drone in enumerate(room):
        drone.deck.antenna_delay = delays[rank]
        drone.order(rank=rank, calibrate=2)
    room.run(30.5)
    assert [drone.param("calibrate") for drone in room] == [0] * 3
    assert [drone.param("antenna_delay") for drone in room] == pytest.approx(delays, abs=0.025)
    room.air.range_error = lambda *_: 0
    room.run(0.5)
    assert room[0].log("range1") == pytest.approx(2, abs=0.04)


@pytest.mark.parametrize("rank", [0, 1])
def test_a_drone_that_is_righted_after_its_order_does_not_start_in_the_hand(either, rank):
    either[rank].flag("tumbled").value = 1
    either.run(0.2)
    either[0].order(fly=1)
    either.run(0.5)
    either[rank].flag("tumbled").value = 0
    for _ in range(40):
        assert either.run(DT)[rank] == GROUNDED
        assert not either[rank].flag("propellers").value


@pytest.mark.parametrize("seconds", [0.25, 1.5, 7], ids=["arming", "climbing", "flying"])
def test_the_operators_disarm_stands(either, seconds):
    either[0].order(fly=1)
    either.run(seconds)
    assert either[1].flag("propellers").value
    either[1].code.request_arming(False)
    either.run(DT)
    for _ in range(100):
        either.run(DT)
        assert not either[1].flag("propellers").value
    assert either.flags("propellers") == either.orders_to_fly() == [1, 0, 0]


def test_a_leader_whose_motors_fail_their_test_leaves_no_propeller_turning(chain):
    chain[0].flag("spin_up_time").value = 10_000
    chain[0].order(fly=1)
    assert chain.run(1.5) == [ARMING] * 3
    assert chain.run(1) == [GROUNDED] * 3
    assert chain.flags("propellers") == chain.orders_to_fly() == [0] * 3


def test_it_does_not_take_over_a_drone_in_the_air_and_mistake_that_for_the_ground(firmware):
    chain = Chain(firmware, brushless=False)
    for tick in range(60):
        chain[0].code.station_hovers(ctypes.c_float(1))
        chain[0].order(fly=int(tick >= 30))
        assert chain.run(DT) == [GROUNDED] * 3
    assert chain[0].height == pytest.approx(1, abs=0.01)


def test_a_rank_changed_in_flight_lands_the_drone(chain):
    chain.take_off()
    chain[1].order(rank=7)
    assert chain.run(0.5) == [FLYING, LANDING, LANDING]


def test_a_follower_that_hears_nothing_hovers_and_then_lands_with_those_behind_it(chain):
    chain.take_off()
    chain.deaf = [chain[1]]
    assert chain.run(15) == [FLYING] * 3
    assert chain[1].log("hovering")
    assert abs(chain[1].velocity) < 1e-3
    assert math.isnan(chain[1].log("leader_vx"))
    assert chain.run(7) == [FLYING, GROUNDED, GROUNDED]


def test_when_the_radios_fall_silent_all_land_the_leader_too(chain):
    chain.take_off()
    chain.air.loss = 1
    assert chain.run(14) == [FLYING] * 3
    assert math.isnan(chain[0].log("range1"))
    assert chain.run(8) == [GROUNDED] * 3
    assert chain.logs("cause") == [GUARD] * 3


def test_a_leader_without_its_station_stops_and_then_lands_the_chain(chain):
    chain.take_off()
    chain[0].flag("connected").value = 0
    assert chain.run(14) == [FLYING] * 3
    assert abs(chain[0].velocity) < 1e-3
    assert chain.run(7) == [GROUNDED] * 3


def test_a_station_that_comes_back_does_not_set_the_leader_going(chain):
    chain.take_off()
    assert abs(chain[0].velocity) > 0.2
    for connected in (0, 1):
        chain[0].flag("connected").value = connected
        assert chain.run(4) == [FLYING] * 3
    assert abs(chain[0].velocity) < 1e-3


@pytest.mark.parametrize(("flag", "phase"), [("battery_low", LANDING), ("tumbled", GROUNDED)])
def test_trouble_ends_a_drones_flight(chain, flag, phase):
    chain.take_off()
    chain[1].flag(flag).value = 1
    assert chain.run(0.5) == [FLYING, phase, LANDING]


def test_wild_orders_give_safe_setpoints(chain):
    chain.take_off()
    chain[0].order(vx=math.nan, vy=-50, height=math.nan)
    chain.run(3)
    assert chain[0].floats("wanted", 4) == pytest.approx([1, 0, -0.6, 0.1])
