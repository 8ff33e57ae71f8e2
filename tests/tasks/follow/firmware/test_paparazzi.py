"""The Paparazzi module, on a stand-in for the autopilot, whose frames are north-east-down."""

import cmath
import ctypes
import math
import subprocess
from itertools import pairwise, permutations
from pathlib import Path
from xml.etree import ElementTree

import pytest
from scipy.spatial.transform import Rotation

import volery
from tests.deploy.firmware.tools import library, needs, stand_in_headers
from tests.tasks.follow.firmware.drones import DT, Drone

pytestmark = needs("cc")
HEADERS = [
    "autopilot",
    "firmwares/rotorcraft/guidance/guidance_h",
    "firmwares/rotorcraft/guidance/guidance_v",
    "generated/airframe",
    "mcu_periph/sys_time",
    "modules/datalink/datalink",
    "modules/energy/electrical",
    "modules/gps/gps",
    "modules/radio_control/radio_control",
    "state",
]
KILL, FAILSAFE, HOVER, GUIDED = 0, 1, 12, 19
RC_OK, RC_LOST, RC_REALLY_LOST = range(3)


def build(folder, controller):
    volery.export(controller, folder / "module", target="paparazzi")
    module = ElementTree.parse(folder / "module/conf/modules/volery_follower.xml").getroot()
    airborne = folder / "module/sw/airborne"
    source = airborne / "modules" / module.get("dir")
    built = [source / file.get("name") for file in module.iterfind("makefile/file")]
    built[built.index(source / "volery_follower.c")] = Path(__file__).parent / "stand_ins/paparazzi.c"
    return library(folder, built, [airborne, stand_in_headers(folder, [f"{name}.h" for name in HEADERS])])


@pytest.fixture(scope="module")
def firmware(tmp_path_factory):
    return build(tmp_path_factory.mktemp("paparazzi"), "builtin:follow-link")


class Rotorcraft(Drone):
    def setting(self, name):
        kind = ctypes.c_uint8 if name in ("rank", "engaged", "typed", "landing_cause") else ctypes.c_float
        return kind.in_dll(self.code, f"volery_{name}")

    @property
    def sent(self):
        return bytes(
            (ctypes.c_char * ctypes.c_uint8.in_dll(self.code, "sent_size").value).in_dll(self.code, "sent")
        )

    def logged(self, name, count):
        getattr(self.code, name).restype = ctypes.POINTER(ctypes.c_float)
        return getattr(self.code, name)()[:count]

    def hear(self, other):
        self.code.volery_report_message(other.sent, len(other.sent))
        self.code.volery_report_range(other.setting("rank").value, self.range_to(other))

    def wait(self, microseconds):
        ctypes.c_uint32.in_dll(self.code, "microseconds").value += microseconds
        self.code.volery_follower_periodic()

    def tick(self):
        self.code.run_guidance()
        north, east, down = self.floats("flown", 3).tolist()
        wanted = complex(east, north) * cmath.exp(-1j * self.heading)
        self.move(wanted.real, wanted.imag)
        self.height = max(0, self.height - down * DT)
        self.sense()
        self.wait(50_000)

    def sense(self):
        for name, level in (
            ("position", self.position),
            ("speed", self.velocity),
            ("acceleration", self.acceleration),
        ):
            self.floats(name, 3)[:] = level.imag, level.real, -self.height * (name == "position")
        self.floats("eulers", 3)[2] = math.remainder(math.pi / 2 - self.heading, math.tau)
        self.floats("body_rates", 3)[2] = -self.spin


@pytest.fixture
def pair(firmware):
    leader, follower = Rotorcraft(firmware(), 0, 0.6, 0.03), Rotorcraft(firmware(), -1.1 - 0.4j, -2.0, -0.2)
    leader.height, follower.height = 2.0, 1.1
    leader.setting("rank").value = 0
    for drone in leader, follower:
        drone.sense()
        drone.code.autopilot_set_mode(GUIDED)
    leader.code.guidance_h_set_body_vel(ctypes.c_float(0.3), ctypes.c_float(0.1))
    seen = follower.sees(leader)
    orders = {"rank": 1, "engaged": 1, "leader_x": seen.real, "leader_y": seen.imag, "leader_heading": 2.6}
    for name, value in orders.items():
        follower.setting(name).value = value
    return leader, follower


def fly(leader, follower, ticks):
    for _ in range(ticks):
        leader.tick()
        follower.hear(leader)
        follower.code.volery_report_message(b"V1\x00" + bytes(25), 28)
        follower.code.volery_report_message(b"W\x00\x00", 3)
        follower.code.volery_report_message(b"W\xff" + bytes(253), 255)
        follower.code.volery_report_range(3, ctypes.c_float(9))
        follower.tick()


def test_it_follows_with_turned_headings_at_another_height(pair):
    leader, follower = pair
    for _ in range(40):
        fly(*pair, 20)
        assert follower.logged("leader_range", 1) == pytest.approx([abs(follower.sees(leader))], abs=0.03)
        assert complex(*follower.logged("leader_position", 2)) == pytest.approx(
            follower.sees(leader), abs=0.3
        )
        assert 0.7 < abs(follower.sees(leader)) < 2.5
    assert abs(follower.position) > 9
    assert leader.flag("commands").value == 1


def test_a_tilted_drone_gives_its_motion_forward_left_and_counter_clockwise(pair):
    drone, _ = pair
    # It faces east, flies north, speeds up eastward and turns clockwise, 2 m up.
    drone.floats("eulers", 3)[:] = 0.5, -0.3, math.pi / 2
    drone.floats("body_rates", 3)[:] = (
        Rotation.from_euler("ZYX", [math.pi / 2, -0.3, 0.5]).inv().apply([0, 0, 0.25])
    )
    drone.floats("speed", 3)[0], drone.floats("acceleration", 3)[1], drone.floats("position", 3)[2] = (
        0.4,
        1,
        -2,
    )
    drone.wait(50_000)
    assert drone.logged("own_motion", 6) == pytest.approx([0, 0.4, 1, 0, -0.25, 2], abs=1e-6)


def test_it_keeps_20_hz_at_a_main_rate_of_512(pair):
    for _ in range(5121):
        pair[0].wait(1953)
    assert pair[0].flag("messages_sent").value == 200


def test_another_mode_takes_the_drone_back_for_good(pair):
    _, follower = pair
    fly(*pair, 40)
    follower.code.autopilot_set_mode(HOVER)
    fly(*pair, 5)
    follower.code.autopilot_set_mode(GUIDED)
    fly(*pair, 5)
    assert (follower.flag("commands").value, follower.setting("engaged").value) == (40, 0)


def test_engaging_in_another_mode_does_not_lie_in_wait(pair):
    _, follower = pair
    follower.code.autopilot_set_mode(HOVER)
    fly(*pair, 5)
    follower.code.autopilot_set_mode(GUIDED)
    fly(*pair, 5)
    assert (follower.flag("commands").value, follower.setting("engaged").value) == (0, 0)


@pytest.mark.parametrize("switch", ["engaged", "use_ref"])
def test_switching_it_off_stops_the_drone_where_it_is(pair, switch):
    _, follower = pair
    start = follower.position
    fly(*pair, 200)
    assert abs((there := follower.position) - start) > 2
    (follower.setting("engaged") if switch == "engaged" else follower.flag("guidance_h")).value = 0
    fly(*pair, 200)
    assert follower.position == pytest.approx(there, abs=0.05)
    assert (follower.setting("engaged").value, follower.flag("mode").value) == (0, GUIDED)


def test_an_airframe_without_the_reference_model_does_not_build(tmp_path):
    volery.export("builtin:follow-link", tmp_path, target="paparazzi")
    includes = [tmp_path / "sw/airborne", stand_in_headers(tmp_path, [f"{name}.h" for name in HEADERS])]
    command = ["cc", "-E", "-DGUIDANCE_H_USE_REF=0", *(f"-I{path}" for path in includes)]
    built = subprocess.run(
        [*command, Path(__file__).parent / "stand_ins/paparazzi.c"], capture_output=True, text=True
    )
    assert built.returncode
    assert "remove GUIDANCE_H_USE_REF=FALSE" in built.stderr


def state(drone):
    return drone.flag("mode").value, drone.height


@pytest.mark.parametrize("rank", [0, 1])
@pytest.mark.parametrize(
    ("flag", "value", "mode"),
    [("radio_control", RC_REALLY_LOST, GUIDED), ("electrical", 1, GUIDED), ("gps_fix", 0, FAILSAFE)],
)
def test_trouble_lands_a_drone_and_those_behind_it_even_if_it_passes(pair, rank, flag, value, mode):
    fly(*pair, 100)
    places, sound = [drone.position for drone in pair], pair[rank].flag(flag).value
    pair[rank].flag(flag).value = value
    fly(*pair, 2)
    assert pair[rank].flag("mode").value == mode
    pair[rank].flag(flag).value = sound
    fly(*pair, 100)
    assert [state(drone) for drone in pair] == [(GUIDED, 2.0)] * rank + [(KILL, 0)] * (2 - rank)
    assert [drone.position for drone in pair[rank:]] == pytest.approx(places[rank:], abs=0.3)


def test_with_no_transmitter_or_gps_from_the_start_it_flies_until_the_station_is_lost(pair):
    _, follower = pair
    follower.flag("radio_control").value, follower.flag("gps_fix").value = RC_REALLY_LOST, 0
    follower.flag("datalink_time").value = 14
    fly(*pair, 100)
    assert (*state(follower), follower.setting("engaged").value) == (GUIDED, 1.1, 1)
    follower.flag("datalink_time").value = 15
    fly(*pair, 60)
    assert state(follower) == (KILL, 0)


def test_a_follower_that_hears_nothing_hovers_and_then_lands(pair):
    _, follower = pair
    fly(*pair, 40)
    for seconds, expected in (15, (GUIDED, 1.1)), (4, (KILL, 0)):
        for _ in range(round(seconds / DT)):
            follower.tick()
        assert state(follower) == expected
        assert abs(follower.velocity) < 0.01


@pytest.mark.parametrize(
    ("limit", "value", "cause"), [("fence", 2, 6), ("ceiling", 1.5, 7), ("longest_flight", 7, 8)]
)
def test_a_limit_lands_the_leader_and_so_its_follower(pair, limit, value, cause):
    fly(*pair, 100)
    pair[0].setting(limit).value = value
    fly(*pair, 200)
    assert [(*state(drone), drone.setting("landing_cause").value) for drone in pair] == [
        (KILL, 0, cause),
        (KILL, 0, 3),
    ]
    assert abs(pair[0].position) < 2.5


def test_a_follower_without_a_range_does_not_engage(pair):
    leader, follower = pair
    leader.tick()
    follower.code.volery_report_message(leader.sent, len(leader.sent))
    follower.tick()
    assert (follower.flag("commands").value, follower.setting("engaged").value) == (0, 0)


def test_a_drone_that_is_flown_by_hand_never_tells_the_one_behind_to_land(pair):
    leader, follower = pair
    leader.setting("rank").value, follower.setting("rank").value = 1, 2
    fly(*pair, 800)
    assert (*state(follower), follower.setting("engaged").value) == (GUIDED, 1.1, 1)


def test_the_pilot_can_take_a_landing_drone_back(pair):
    _, follower = pair
    follower.flag("electrical").value = 1
    fly(*pair, 20)
    follower.code.autopilot_set_mode(HOVER)
    height = follower.height
    fly(*pair, 100)
    assert state(follower) == (HOVER, height)
    assert 0.5 < height < 0.7


@pytest.fixture(scope="module")
def swarm_firmware(tmp_path_factory):
    return build(tmp_path_factory.mktemp("swarm"), "builtin:follow")


def hovering_line(firmware, headings):
    drones = [Rotorcraft(firmware(), -1.25 * rank, heading) for rank, heading in enumerate(headings)]
    for rank, drone in enumerate(drones):
        drone.height, drone.setting("rank").value = 1.5, rank
        drone.sense()
        drone.code.autopilot_set_mode(GUIDED)
    fly_together(drones, 1)
    return drones


def fly_together(drones, seconds):
    for _ in range(round(seconds / DT)):
        for drone in drones:
            drone.tick()
        for drone, other in permutations(drones, 2):
            drone.hear(other)
        assert all(0.5 < abs(one.position - other.position) < 4 for one, other in pairwise(drones))


def test_a_swarm_follows_a_leader_that_is_flown_by_hand_from_a_typed_start(swarm_firmware):
    leader, *followers = drones = hovering_line(swarm_firmware, [0, 0, 0])
    for drone in followers:
        drone.setting("engaged").value = 1
    fly_together(drones, 10)
    leader.code.guidance_h_set_body_vel(ctypes.c_float(0.3), ctypes.c_float(0))
    fly_together(drones, 30)
    assert leader.position == pytest.approx(9, abs=0.2)


def test_a_blind_start_needs_the_leader_engaged(swarm_firmware):
    leader, follower, _ = drones = hovering_line(swarm_firmware, [math.pi / 2, -2, 3])
    for drone in drones:
        drone.setting("typed").value = 0
    follower.setting("engaged").value = 1
    fly_together(drones, 1)
    assert (follower.flag("commands").value, follower.setting("engaged").value) == (0, 0)
    for drone in drones:
        drone.setting("engaged").value = 1
        fly_together(drones, 3)
    leader.setting("vy").value = 0.3
    fly_together(drones, 50)
    assert leader.position.real < -8  # It faces north, so its left is west.
