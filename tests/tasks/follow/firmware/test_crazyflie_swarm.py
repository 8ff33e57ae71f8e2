"""The Crazyflie app with the swarm controller and its own ranging, from a blind start."""

import pytest

from tests.deploy.firmware.tools import needs
from tests.tasks.follow.firmware.measured_room import FLYING, GROUNDED, LANDING, RoomTest

pytestmark = needs("cc")


@pytest.fixture(scope="module")
def firmware(crazyflie_app):
    return crazyflie_app("builtin:follow")


def test_it_flies_the_room_test_and_lands(firmware):
    room = RoomTest(firmware, drones=4, seed=0)
    assert room.fly() == set()
    room[0].order(fly=0)
    assert room.run(0.5) == [LANDING] * 4
    assert room.run(3) == [GROUNDED] * 4
    assert not any(drone.flag("propellers").value for drone in room)


def test_the_rest_fly_on_when_a_follower_lands_and_all_land_when_the_radios_fail(firmware):
    room = RoomTest(firmware, drones=3, seed=1)
    room.set_out()
    room[1].flag("battery_low").value = 1
    assert room.run(20) == [FLYING, GROUNDED, FLYING]
    assert abs(room[2].position - room[0].position) < 3
    room.air.loss = 1
    assert room.run(20) == [GROUNDED] * 3
    assert room.failures == set()


def test_the_room_test_sees_a_swarm_that_is_not_sound(firmware):
    room = RoomTest(firmware, drones=3, seed=2)
    room[2].scale = -1
    assert room.fly(20) & {"collision", "lost", "landed"}
