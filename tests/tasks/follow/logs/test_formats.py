import os
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import volery
from tests.tasks.follow.logs import writers
from volery.cli import app
from volery.tasks.follow.flight_log import LEADER, OWN
from volery.tasks.follow.logs.reading import read_flight

FLIGHTS = Path(__file__).parents[5] / "shared/data/flights"
OWN_DRONE, LEADER_DRONE, RANGES = PAIR = writers.pair()
STACKS = ["mavros", "aerostack2", "crazyswarm2", "odometry", "world odometry"]

pytestmark = pytest.mark.skipif(
    not os.environ.get("CI") and not all(map(find_spec, ("pyulog", "pymavlink", "rosbags"))),
    reason='needs the extra "logs"',
)


def written(kind, folder, drones=PAIR):
    own, path = drones[0], folder / "flight"
    if kind in STACKS:
        return writers.write_bag(path, kind, own, storage="SQLITE3" if kind == "crazyswarm2" else "MCAP")
    if kind in ("px4", "ardupilot"):
        return getattr(writers, f"write_{kind}")(path, *drones)
    variables = writers.crazyflie_variables(own, compressed="compressed" in kind)
    if "cfclient" in kind:
        return writers.write_cfclient(path, own.t, variables)
    return writers.write_sd_card(path, own.t, variables, version=1 if "old" in kind else 2)


@pytest.mark.parametrize(
    "kind", ["cfclient", "compressed cfclient", "sd", "old sd", "px4", "ardupilot", *STACKS]
)
def test_each_kind_of_log_gives_the_flight_that_was_written(tmp_path, kind):
    path = written(kind, tmp_path)
    log = read_flight(path).log
    for name, truth, tolerance in zip(
        OWN, writers.level_motion(OWN_DRONE).T, [0.003] * 2 + [0.07] * 2 + [0.004], strict=True
    ):
        errors = (log[name] - np.interp(log["t"], OWN_DRONE.t, truth))[1:-1]
        assert np.abs(errors).max() < tolerance, name
    # The drone that was written has no error of scale, and the fit allows for the usual one.
    assert volery.calibrate(path).value("lag") == pytest.approx(writers.LAG * 1.05, rel=0.15)


@pytest.mark.parametrize("kind", ["sd", "px4", "ardupilot", "bag"])
def test_the_leader_is_localized_from_each(tmp_path, kind):
    path, names = tmp_path / "flight", {}
    if kind == "sd":
        table = np.column_stack([writers.level_motion(OWN_DRONE), RANGES, writers.level_motion(LEADER_DRONE)])
        variables = writers.named(" ".join(f"volery.{name}" for name in (*OWN, "range", *LEADER)), table)
        writers.write_sd_card(path, OWN_DRONE.t, variables)
    elif kind == "bag":
        writers.write_bag(path, "mavros", *PAIR, captured=True)
        names = {"drone": "one", "leader": "/drone0"}
    else:
        written(kind, tmp_path)
    offsets = OWN_DRONE.level.inv().apply(LEADER_DRONE.position - OWN_DRONE.position)[:, :2]
    # An autopilot's log has its leader's velocity in the world's frame, whose x is north.
    ahead = np.pi / 2 if kind in ("px4", "ardupilot") else 4.5
    result = volery.localize(path, start=(*offsets[0], ahead - 2.5), **names)
    errors = np.linalg.norm(
        result.positions - offsets[np.round((result.times - 12) * 100).astype(int)], axis=1
    )
    assert errors.mean() < 0.1
    assert result.ranges > 290
    assert (result.errors is None) if kind != "bag" else np.nanmax(np.abs(result.errors - errors)) < 0.02


def test_a_bag_of_two_drones_asks_which(tmp_path):
    path = writers.write_bag(tmp_path / "flight", "mavros", *writers.pair(seconds=4))
    with pytest.raises(volery.InputError, match="holds the drones one, drone0; choose one with --drone"):
        volery.calibrate(path)
    with pytest.raises(volery.InputError, match=r"no drone 'ome'\. Did you mean 'one'"):
        volery.calibrate(path, drone="ome")
    with pytest.raises(volery.InputError, match="name it with --leader"):
        volery.localize(path, drone="one")
    assert "range_noise" in volery.calibrate(path / "flight.mcap", drone="one").fitted


def test_a_log_is_told_what_to_record_in_its_own_names(tmp_path):
    variables = writers.crazyflie_variables(OWN_DRONE)
    only = {name: variables[name] for name in ("stateEstimate.vx", "stateEstimate.vy")}
    path = writers.write_cfclient(tmp_path / "velocity", OWN_DRONE.t, only)
    printed = CliRunner().invoke(app, ["calibrate", str(next(path.iterdir()))])
    for advice in (
        "log posCtl.targetVX and posCtl.targetVY",
        "log gyro.z",
        "log stateEstimate.ax",
        "motion capture",
    ):
        assert advice in printed.stdout
        assert advice in printed.stderr
    with pytest.raises(volery.InputError, match=r"log gyro\.z; fly Volery's app, and log volery\.range"):
        volery.localize(path)
    with pytest.raises(volery.InputError, match=r"has no velocity; log stateEstimate\.vx"):
        volery.calibrate(
            writers.write_sd_card(tmp_path / "log00", OWN_DRONE.t, {"gyro.z": variables["gyro.z"]})
        )


def test_without_a_heading_no_lag_is_fitted_across_two_frames(tmp_path):
    variables = writers.crazyflie_variables(OWN_DRONE)
    # It began 40 degrees off the world's x, which is near enough for a wrong lag to look sure.
    velocity = (OWN_DRONE.velocity @ [1, 1j, 0]) * np.exp(1j * (0.7 - 2.5))
    variables |= {"stateEstimate.vx": velocity.real, "stateEstimate.vy": velocity.imag}
    del variables["stateEstimate.yaw"]
    calibration = volery.calibrate(writers.write_sd_card(tmp_path / "log00", OWN_DRONE.t, variables))
    assert "stateEstimate.yaw" in calibration.missing["lag"]
    assert "no heading" in calibration.notes[0]


def test_of_two_blocks_with_one_variable_the_fuller_is_read(tmp_path):
    folder = written("cfclient", tmp_path)
    tried = {"Timestamp": [9000, 9100, 9200], "stateEstimate.vx": [0, 0, 0], "stateEstimate.vy": [0, 0, 0]}
    writers.write_csv(folder / "a-first-try.csv", tried)
    assert np.ptp(read_flight(folder).log["t"]) == pytest.approx(30, abs=0.1)


def test_time_on_the_ground_does_not_count(tmp_path):
    variables, flying = writers.crazyflie_variables(OWN_DRONE), OWN_DRONE.t > 32
    variables["gyro.z"] = variables["gyro.z"] + np.random.default_rng(0).normal(0, np.where(flying, 2, 0.1))
    variables["stateEstimate.z"] = np.where(flying, 0.5, 0.01)
    calibration = volery.calibrate(writers.write_sd_card(tmp_path / "log00", OWN_DRONE.t, variables))
    assert calibration.value("yaw_rate_noise") == pytest.approx(np.radians(2), rel=0.2)
    variables["stateEstimate.z"][:] = 0.01
    with pytest.raises(volery.InputError, match="did it leave the ground"):
        volery.calibrate(writers.write_sd_card(tmp_path / "log01", OWN_DRONE.t, variables))


def test_an_sd_card_log_may_be_cut_short_but_not_changed(tmp_path):
    data = (path := written("sd", tmp_path)).read_bytes()
    path.write_bytes(data[: len(data) // 2])
    assert np.ptp(read_flight(path).log["t"]) == pytest.approx(15, abs=0.2)
    path.write_bytes(data[:-9] + bytes([data[-9] ^ 1]) + data[-8:])
    with pytest.raises(volery.InputError, match="fails its checksum"):
        read_flight(path)


def test_two_flights_in_one_file_are_refused(tmp_path):
    t = np.where(OWN_DRONE.t > 30, OWN_DRONE.t - 25, OWN_DRONE.t)
    with pytest.raises(volery.InputError, match="clock runs backwards"):
        read_flight(writers.write_cfclient(tmp_path / "flight", t, writers.crazyflie_variables(OWN_DRONE)))


def damaged(data, rng):
    """Cut, overwritten, zeroed or spliced, as often in the header as anywhere else."""
    data = bytearray(data)
    for _ in range(rng.integers(1, 4)):
        at, size = (
            rng.integers(rng.choice([min(700, len(data)), len(data)]) + 1),
            rng.choice([1, 1, 4, 40, 600]),
        )
        match rng.integers(8):
            case 0:
                del data[at:]
            case 1:
                del data[at : at + size]
            case 2:
                data[at : at + size] = bytes(size)
            case 3:
                data[at:at] = data[at // 2 : at // 2 + size]
            case 4:
                data[at : at + size] = bytes(rng.choice(list(b"0123456789e-,."), size).tolist())
            case _:
                data[at : at + size] = rng.bytes(size)
    return data


@pytest.mark.parametrize("kind", ["cfclient", "sd", "px4", "ardupilot", "mavros", "crazyswarm2"])
def test_damage_gives_a_refusal_or_a_fit(tmp_path, capsys, kind):
    path = written(kind, tmp_path, writers.pair(seconds=7))
    file = max(path.iterdir(), key=lambda file: file.stat().st_size) if path.is_dir() else path
    # Without its checksum, damage to an SD card's log reaches the fit.
    data, rng, fits = file.read_bytes()[: -4 if kind == "sd" else None], np.random.default_rng(0), 0
    for _ in range(int(os.environ.get("VOLERY_DAMAGED_LOGS", 8 if kind in STACKS else 25))):
        file.write_bytes(damaged(data, rng))
        try:
            calibration = volery.calibrate(path)
        except volery.InputError as error:
            assert str(error).startswith(str(path))
        else:
            fits += 1
            assert all(0 <= value < np.inf for value, _ in calibration.fitted.values())
    assert fits
    assert not capsys.readouterr().out


@pytest.mark.skipif(not FLIGHTS.exists(), reason="the recorded flights are not beside the checkout")
def test_a_log_that_px4_wrote():
    """Its velocity is nearest to its command of 0.15 s before, and it holds its simulator's truth."""
    calibration = volery.calibrate(FLIGHTS / "px4-sitl.ulg")
    assert calibration.value("lag") == pytest.approx(0.15, abs=0.04)
    assert calibration.value("velocity_scale") == pytest.approx(1, abs=0.02)
    log = read_flight(FLIGHTS / "px4-sitl.ulg").log
    to_world, flying = np.exp(1j * log["heading"]), log["airborne"] == 1
    change = np.gradient((log["own_vx"] + 1j * log["own_vy"]) * to_world, log["t"])[flying]
    felt = ((log["own_ax"] + 1j * log["own_ay"]) * to_world)[flying]
    assert np.vdot(change, felt) / np.vdot(change, change) == pytest.approx(1, abs=0.03)
    assert np.polyfit(np.gradient(log["heading"], log["t"]), log["own_yaw_rate"], 1)[0] == pytest.approx(
        1, abs=0.1
    )
