"""`volery fly`, through cflib, against whole apps."""

import inspect
import math
import os
import select
import signal
import sys

import numpy as np
import pytest

import volery
from tests.deploy.firmware.tools import needs
from tests.tasks.follow.firmware.crazyflies import Crazyflie, Room
from tests.tasks.follow.station.crtp import Air
from volery.cli import main
from volery.support.tables import read_series
from volery.tasks.follow.station import recording

pytestmark = needs("cc")

LINE = [(0j, 0.0), (-1.5 + 0j, 0.0), (-3 + 0j, 0.0)]
AHEAD = (1.5, 0, 0)


@pytest.fixture(scope="module")
def firmware(crazyflie_app):
    return crazyflie_app("builtin:follow")


@pytest.fixture
def room_of(firmware, monkeypatch, tmp_path):
    def make(layout, app=firmware):
        air = Air(Room(app, layout))
        air.room.run(0.5)
        air.install(monkeypatch)
        return air

    monkeypatch.setattr(sys, "stdin", None)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "path.csv").write_text("t,x,y\n0,0,0\n4,1,0\n8,1,1\n")
    return make


@pytest.fixture
def press(monkeypatch):
    """Types at a real terminal."""
    master, slave = os.openpty()
    with os.fdopen(slave) as terminal, os.fdopen(master, "wb", 0) as keys:
        monkeypatch.setattr(sys, "stdin", terminal)

        def type_in(text):
            keys.write(text.encode())
            assert select.select([terminal], [], [], 5)[0]

        type_in.hang_up = keys.close
        yield type_in


def under_way(air):
    return lambda: air.room[0].log("phase") == 2 and air.room[0].log("mode") == 1


def after(air, seconds):
    began = []

    def condition():
        began[:] = began or [air.monotonic()]
        return air.monotonic() - began[0] >= seconds

    return condition


def landed_softly(air):
    heights = np.array(air.track)[..., 1].real
    return (
        heights.max(axis=0).min() > 0.4 and not heights[-1].any() and np.diff(heights, axis=0).min() > -0.06
    )


def test_a_path_is_flown_in_the_leaders_frame_and_its_logs_are_read(room_of):
    turn = np.exp(2j)
    air = room_of([(place * turn, 2.0) for place, _ in LINE])
    result = volery.fly(*air.uris, path="path.csv", start=AHEAD)
    assert (result.ended, result.failed) == ("the path is flown", False) and landed_softly(air)
    assert [number for number, name, value in air.writes if name == "fly" and value][-1] == 0
    status = np.genfromtxt(result.logs[0].with_name("status.csv"), delimiter=",", names=True)
    leader = status[status["drone"] == 0]
    first = leader[(leader["mode"] == 1).argmax()]
    assert abs(air.room[0].position / turn - complex(first["x"], first["y"]) - (1 + 1j)) < 0.2
    assert result.ranges[0][2] == pytest.approx(abs(air.room[0].position - air.room[2].position), abs=0.3)
    times = read_series(result.logs[1], [])["t"]
    assert times[-1] - times[0] > 8 and np.diff(times) == pytest.approx(0.05)
    estimate = complex(*volery.localize(result.logs[1], start=AHEAD).positions[-1])
    assert abs(estimate - air.room[1].sees(air.room[0])) < 0.5
    assert [drone.param("rank") for drone in air.room] == [255] * 3


def test_a_swarm_needs_no_start_but_single_links_do(room_of, crazyflie_app):
    air = room_of([(0j, 0.5), (-1 + 1.5j, -2.0), (-2.5 + 0.5j, 3.0)])
    assert not volery.fly(*air.uris, path="path.csv", out="blind").failed and landed_softly(air)
    assert abs(air.room[0].position - air.room[1].position) == pytest.approx(1.5, abs=0.5)
    air = room_of(LINE, crazyflie_app("builtin:follow-link"))
    with pytest.raises(volery.InputError, match="give --start"):
        volery.fly(*air.uris, path="path.csv", out="typed")
    assert not volery.fly(*air.uris, path="path.csv", out="typed", start=AHEAD).failed and landed_softly(air)


def triangle(room_of):
    air, rng = room_of([(0j, 0.0), (2 + 0j, 0.0), (1 + 3**0.5 * 1j, 0.0)]), np.random.default_rng(0)
    air.room.air.range_error = lambda *_: rng.normal(0, 0.14)
    for drone, delay in zip(air.room, (0.3, -0.1, 0.15), strict=True):
        drone.deck.antenna_delay = delay
    return air


def test_antenna_delays_are_found_and_stored(room_of):
    air = triangle(room_of)
    result = volery.fly(*air.uris, antennas=2)
    assert result.antenna_delays == pytest.approx([0.3, -0.1, 0.15], abs=0.03)
    assert [air.stored[rank, "antenna_delay"] for rank in range(3)] == result.antenna_delays


def test_antenna_delays_that_do_not_hold_are_put_back(room_of):
    air = triangle(room_of)
    air.events = [(after(air, 32), lambda: setattr(air.room[2], "position", 1 + 2.2j))]
    with pytest.raises(volery.InputError, match=r"still off by 0\.4"):
        volery.fly(*air.uris, antennas=2)
    assert not air.stored and [drone.param("antenna_delay") for drone in air.room] == [0] * 3


def test_a_lone_drones_log_gives_its_lag(room_of, tmp_path):
    air = room_of(LINE[:1])
    corners = [(0, 0), (0.5, 0), (0.5, 0.5), (0, 0.5)] * 5
    (tmp_path / "path.csv").write_text(
        "t,x,y\n" + "".join(f"{2 * n},{x},{y}\n" for n, (x, y) in enumerate(corners))
    )
    (log,) = volery.fly(*air.uris, path="path.csv").logs
    assert volery.calibrate(log).fitted["lag"].value == pytest.approx(0.36, abs=0.06)


def take_off(air, press):
    return [
        (after(air, 2), lambda: press("t")),
        (under_way(air), lambda: None),
        (after(air, 0.3), lambda: None),
    ]


@pytest.mark.parametrize(("key", "way"), [("W", 1), ("\x1b[D", 1j)])
def test_a_key_steers_until_it_is_let_go(room_of, press, key, way):
    air, places = room_of([(0j, math.pi / 2)]), []

    def note():
        places.append(air.room[0].position)

    held = [(after(air, 0.4), lambda: press(key)) for _ in range(5)]
    air.events = [*take_off(air, press), (lambda: True, note), *held, (after(air, 4), note)]
    air.events.append((lambda: True, lambda: press(" ")))
    result = volery.fly(*air.uris)
    assert (result.ended, result.failed) == ("a key was pressed", False) and landed_softly(air)
    assert abs(places[1] - places[0] - 1j * way * 0.3 * (4 * 0.45 + 0.7)) < 0.25  # The leader also weaves.


@pytest.mark.parametrize("key", ["\x1b", "\x03", "\x1a", "\x13", None])
def test_escape_control_keys_and_a_closed_terminal_land(room_of, press, key):
    air = room_of(LINE[:1])
    air.events = [*take_off(air, press), (lambda: True, lambda: press(key) if key else press.hang_up())]
    assert not volery.fly(*air.uris).failed and landed_softly(air)


def test_the_motors_can_be_cut_in_a_landing(room_of, press):
    air = room_of(LINE[:1])
    air.events = [*take_off(air, press), (lambda: True, lambda: press("!!"))]
    volery.fly(*air.uris)
    assert np.diff(np.array(air.track)[:, 0, 1].real).min() < -0.3


@pytest.mark.parametrize("unplugged", [False, True])
def test_without_propellers_the_motors_start_and_stop(room_of, press, monkeypatch, unplugged):
    held = [0.0]
    monkeypatch.setattr(Crazyflie, "height", property(lambda _: held[0], lambda *_: None), raising=False)
    air, turning = room_of(LINE[:1]), []

    def stop():
        turning.append(air.room[0].flag("propellers").value)
        held[0] = 0.5 * unplugged
        air.cut(0) if unplugged else press(" ")

    air.events = [(after(air, 2), lambda: press("t")), (after(air, 1), stop)]
    assert volery.fly(*air.uris).failed == unplugged
    air.room.run(18 * unplugged)
    assert turning == [1] and not air.room[0].flag("propellers").value
    assert air.room[0].log("cause") == (5 if unplugged else 1)


def test_a_key_that_was_typed_ahead_takes_nothing_off(room_of, press):
    air = room_of(LINE[:1])
    press("t\n")
    air.events = [(after(air, 3), lambda: press("q"))]
    assert volery.fly(*air.uris).logs == [] and (0, "fly", 1) not in air.writes


def flying_pair(room_of, action):
    air = room_of(LINE[:2])
    air.events = [(lambda: air.room[1].log("phase") == 2, lambda: action(air))]
    return air


def test_a_signal_lands_all_and_then_takes_its_course(room_of):
    air = flying_pair(room_of, lambda _: signal.raise_signal(signal.SIGTERM))
    seen = []
    before = signal.signal(signal.SIGTERM, lambda *_: seen.append(landed_softly(air)))
    try:
        assert "SIGTERM" in volery.fly(*air.uris, path="path.csv", start=AHEAD).ended
    finally:
        signal.signal(signal.SIGTERM, before)
    assert seen == [True]


def failing_log(room_of, monkeypatch, error):
    def fail(*_):
        raise error

    return flying_pair(room_of, lambda _: monkeypatch.setattr(recording.Recorder, "write", fail))


def test_a_full_disk_lands_all(room_of, monkeypatch):
    air = failing_log(room_of, monkeypatch, OSError(28, "No space left on device"))
    result = volery.fly(*air.uris, path="path.csv", start=AHEAD)
    assert result.failed and "No space" in result.ended and landed_softly(air)


def test_an_error_is_raised_only_once_all_have_landed(room_of, monkeypatch):
    air = failing_log(room_of, monkeypatch, ZeroDivisionError())
    with pytest.raises(ZeroDivisionError):
        volery.fly(*air.uris, path="path.csv", start=AHEAD)
    assert landed_softly(air)


@pytest.mark.parametrize("number", [0, 1])
def test_one_low_battery_lands_all_and_is_named(room_of, number, monkeypatch, capsys):
    air = flying_pair(room_of, lambda air: setattr(air.room[number].flag("battery_low"), "value", 1))
    monkeypatch.setattr(sys, "argv", ["volery", "fly", *air.uris, "--path=path.csv", "--start=1.5,0,0"])
    with pytest.raises(SystemExit) as stop:
        main()
    assert stop.value.code == 1 and landed_softly(air)
    assert f"drone {number} (room://{number}) is not flying: its battery is low" in capsys.readouterr().out


@pytest.mark.parametrize(("number", "reported"), [(0, True), (1, False)])
def test_a_lost_link_lands_all_and_says_which_was_not_seen_to(room_of, number, reported):
    def cut(air):
        air.cut(number)
        if reported:
            air.links[number].fail("Too many packets lost")

    air = flying_pair(room_of, cut)
    result = volery.fly(*air.uris, path="path.csv", start=AHEAD)
    assert result.failed and result.ended.endswith(f"drone {number} was not seen to land")
    assert air.room[1 - number].height == 0
    assert air.room.run(20) == [0, 0]


def test_drones_that_are_found_in_the_air_are_landed(room_of):
    air = room_of(LINE[:1])
    air.room[0].order(rank=0, fly=1)
    air.room.run(4)
    with pytest.raises(volery.InputError, match="already in the air"):
        volery.fly(*air.uris, check=True)
    assert landed_softly(air)


@pytest.mark.parametrize(
    ("flag", "value", "words"),
    [
        ("charger", 1, "it is plugged in"),
        ("flow_deck", 0, "it has no Flow"),
        ("controller", 2, "it needs the PID"),
    ],
)
def test_a_failed_self_test_names_the_drone_and_starts_none(room_of, flag, value, words):
    air = room_of(LINE[:2])
    air.room[1].flag(flag).value = value
    with pytest.raises(volery.InputError, match=f"failed. Drone 1: {words}"):
        volery.fly(*air.uris, path="path.csv", start=AHEAD)
    assert not any(value for _, name, value in air.writes if name == "fly")


def test_a_check_shows_the_drones_and_has_the_apps_own_limits(room_of, capsys):
    air = room_of(LINE)
    defaults = inspect.signature(volery.fly).parameters
    for name in ("height", "fence", "ceiling", "longest_flight"):
        assert defaults[name].default == air.room[0].param(name)
    result = volery.fly(*air.uris, check=True)
    assert result.ranges[2] == pytest.approx([3, 1.5, math.nan], abs=0.3, nan_ok=True)
    assert capsys.readouterr().err.count("grounded") == 3 and not np.array(air.track)[..., 1].any()


def test_a_check_shows_the_height_of_a_drone_that_is_carried(room_of, monkeypatch, capsys):
    monkeypatch.setattr(Crazyflie, "height", property(lambda _: 0.75, lambda *_: None), raising=False)
    volery.fly(*room_of(LINE[:1]).uris, check=True)
    assert " 0.75" in capsys.readouterr().err


def test_drones_that_stand_too_close_can_be_checked_but_not_flown(room_of):
    air = room_of([(0j, 0.0), (-1.5 + 0j, 0.0), (0.4j, 0.0)])
    assert not volery.fly(*air.uris, check=True).failed
    with pytest.raises(volery.InputError, match=r"Drones 0 and 2 stand only 0\.4 m apart"):
        volery.fly(*air.uris, path="path.csv")
    assert not any(value for _, name, value in air.writes if name == "fly")


def test_logs_that_cannot_be_begun_prevent_the_take_off(room_of):
    air = room_of(LINE[:1])
    with pytest.raises(volery.InputError, match="the log cannot be written"):
        volery.fly(*air.uris, path="path.csv", out="path.csv")
    assert (0, "fly", 1) not in air.writes


def test_a_drone_that_does_not_answer_is_named(room_of):
    air = room_of(LINE[:2])
    air.cut(1)
    with pytest.raises(volery.InputError, match=r"drone 1 \(room://1\): cannot connect: Too many packets"):
        volery.fly(*air.uris, check=True)
    assert air.links[0].closed
    with pytest.raises(volery.InputError, match="malformed URI"):
        volery.fly("E7E7E7E701", check=True)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({}, "needs a terminal"),
        ({"path": "path.csv", "speed": 0.2}, "as fast as 0.25"),
        ({"path": "path.csv", "fence": 1.2}, "1.4 m from its start"),
        ({"path": "path.csv", "out": "."}, "holds other files"),
        ({"height": 2, "ceiling": 2}, "under --ceiling"),
        ({"fence": math.nan}, "--fence: should be"),
        ({"start": (1, math.nan, 0)}, "--start"),
        ({"antennas": 2}, "two or three"),
        ({"check": True, "path": "path.csv"}, "goes alone"),
    ],
)
def test_bad_input_is_refused_before_any_drone_is_called(room_of, arguments, words):
    air = room_of(LINE[:1])
    with pytest.raises(volery.InputError, match=words):
        volery.fly(*air.uris, **arguments)
    assert not air.links
