"""The ranging protocol and the Loco deck's driver, on simulated radios."""

import ctypes
import math
import subprocess

import numpy as np
import pytest

from tests.deploy.firmware.tools import needs
from tests.tasks.follow.firmware.drones import DT
from tests.tasks.follow.firmware.radios import STAND_INS, Radios, build_driver

pytestmark = needs("cc")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("ranging")


@pytest.fixture(scope="module")
def driver(folder):
    return build_driver(folder)


@pytest.mark.parametrize(("drones", "loss", "rate"), [(2, 0, 19.5), (13, 0.1, 13)])
def test_every_pair_ranges_within_2_cm_through_the_wrap_of_every_clock(driver, drones, loss, rate):
    radios = Radios(driver, drones, loss=loss)
    radios.scatter(range(drones))
    assert radios.survey(1)[0].max() < 0.02
    errors, slowest = radios.survey(18)
    assert errors.max() < 0.02
    assert slowest > rate


def test_sixteen_drones_fit_in_a_tick(driver):
    radios = Radios(driver, 0, payload=57)
    radios.scatter(range(16))
    radios.survey(1.5)
    assert radios.survey(2)[1] >= 19


def test_heavy_loss_costs_ranges_and_spoils_none(driver):
    radios = Radios(driver, 1, loss=0.6)
    radios.scatter(range(6))
    errors, slowest = radios.survey(40)
    assert errors.max() < 0.02
    assert 0.2 < slowest < 3


def test_drones_join_leave_and_take_over_each_others_ranks(driver):
    radios = Radios(driver, 2)
    radios.scatter([3, 4, 5, 6, 9, 12])
    for _ in range(15):
        flying = [deck for deck in radios.decks if deck.on]
        leaver, one, other = radios.rng.sample(flying, 3)
        leaver.on = False
        one.rank.value, other.rank.value = other.rank.value, one.rank.value
        radios.scatter(
            [radios.rng.choice([n for n in range(13) if n not in [d.rank.value for d in flying if d.on]])]
        )
        # The ranges that were under way are still those of the drones as they were.
        for deck, _, metres in radios.ranges(0.7):
            assert min(abs(metres - math.dist(deck.place(0), d.place(0))) for d in radios.decks) < 0.02
        errors, slowest = radios.survey(1)
        assert errors.max() < 0.02
        assert slowest >= 17
    assert radios.collisions > 5


def test_a_line_longer_than_the_radios_reach(driver):
    radios = Radios(driver, 3, reach=7)
    for rank in range(13):
        radios.join(rank, (2.0 * rank, 0, 0))
    radios.survey(2)
    errors, slowest = radios.survey(10)
    assert errors.max() < 0.02
    assert slowest > 17


def test_silence_as_long_as_the_clocks_wrap_gives_no_stale_range(driver):
    radios = Radios(driver, 4)
    _, other = radios.scatter([0, 1])
    radios.survey(1)
    other.on, other.place = False, lambda time: (0, 0, 0)
    assert not list(radios.ranges(2**40 / 63.8976e9))
    other.on = True
    assert radios.survey(1)[0].max() < 0.02


def test_a_moving_drones_range_is_that_of_about_a_tick_ago(driver):
    radios = Radios(driver, 5, loss=0.2, reach=100)
    radios.join(0, (0, 0, 0))
    radios.join(5, lambda time: (1 + 3 * time, 0, 0))
    ages = [radios.time - (metres - 1) / 3 for _, _, metres in radios.ranges(10)]
    assert len(ages) > 200
    assert 0.015 < min(ages) < max(ages) < 0.11 + DT


def test_a_wrong_timestamp_gives_no_wild_range(driver):
    radios = Radios(driver, 6)
    radios.scatter(range(4))
    radios.survey(1)
    radios.range_error = lambda *_: (radios.rng.random() < 0.02) * 10 ** radios.rng.uniform(1.5, 6)
    errors, slowest = radios.survey(20)
    assert errors.max() < 2.5
    assert np.mean(errors < 0.02) > 0.98
    assert slowest > 15


@pytest.mark.parametrize(("size", "arrives"), [(1, True), (84, True), (85, False)])
def test_the_payload_arrives_whole_or_not_at_all(driver, size, arrives):
    radios = Radios(driver, 7, payload=size)
    deck, *_ = radios.scatter(range(13))
    radios.survey(1)
    assert radios.survey(1)[1] >= 10
    message = bytes(
        (ctypes.c_char * ctypes.c_uint8.in_dll(deck.code, "message_size").value).in_dll(deck.code, "message")
    )
    assert message == bytes(range(size * arrives))


def test_a_drone_without_a_rank_is_silent(driver):
    radios = Radios(driver, 8)
    deck, _ = radios.scatter([0, 255])
    assert not list(radios.ranges(1))
    assert ctypes.c_int.in_dll(deck.code, "messages").value == 0


@pytest.mark.usefixtures("driver")
def test_damaged_frames_are_dropped_under_the_sanitizers(folder):
    source, program = folder / "app/src", folder / "damaged_frames"
    flags = ["-O1", "-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"]
    built = [STAND_INS / "damaged_frames.c", source / "volery_twr.c"]
    subprocess.run(["cc", *flags, f"-I{source}", *built, "-lm", "-o", program], check=True)
    for seed in "123":
        printed = subprocess.run([program, seed], check=True, stdout=subprocess.PIPE).stdout
        flips_taken, refusals_that_changed, resealed_taken, ranges, wild = map(int, printed.split())
        assert (flips_taken, refusals_that_changed, wild) == (0, 0, 0)
        assert resealed_taken > 400
        assert ranges > 6000
