"""The conditions `measured` and `degraded`, the pilots and the faults, by their statistics.

The drones fly a script and show what they hear, so nothing here depends on how a controller is tuned.
"""

from types import SimpleNamespace

import casadi as ca
import numpy as np
import pytest
from scipy import stats

import volery
from volery.runs.controller import entered
from volery.simulation.scenarios import Purpose, Scenarios
from volery.tasks.follow.follower import estimate_outputs
from volery.tasks.follow.messages import Heard, Message, Mode
from volery.tasks.follow.swarm.member import AssumedNoise, Member
from volery.tasks.follow.task import Follow

DT, DRONES, WAIT = 0.05, 4, 20
COMMANDS = np.array([0, 0, 0.2 - 0.1j, 2 + 0.5j])
"""Forward + i left, by rank. The last is past the limit."""
PAIRS = ~np.eye(DRONES, dtype=bool)
MOTION = ["position", "velocity", "acceleration", "heading", "measured", "velocity_scale", "flow_error"]
RADIO = ["received", "ranges", "stamps", "antenna_bias", "range_wander"]
STATE = ["pilot", "airborne", "clock"]
VECTORS = {"position", "velocity", "acceleration", "flow_error", "wobble", "drift", "pilot"}


class Scripted(Member):
    """The leader obeys its pilot after `WAIT` steps. A message holds the number of its step."""

    kind: str = "scripted"
    filter: AssumedNoise = AssumedNoise()

    def member_step(self, board, inputs, heard, formation, me):
        step = board.recall("step", 0) + 1
        board.keep("step", step)
        rows = [Heard.unpacked(heard[n, :].T) for n in range(DRONES)]
        command = board.table(COMMANDS.view(float).reshape(-1, 2))[me.rank]
        return {
            "command": ca.if_else(me.rank == 0, (step >= WAIT) * inputs.pilot_velocity, command),
            **estimate_outputs(ca.SX.zeros(2), ca.SX(0), ca.SX(0), ca.SX.eye(2)),
            "mode": ca.if_else(step >= WAIT, Mode.FLYING, Mode.FINDING) + 0 * board.genes("unused"),
            "followed": me.rank - 1,
            "message": Message(ca.SX.zeros(5), 0, unled=step).packed(),
            "received": ca.vertcat(*(row.received for row in rows)),
            "ranges": ca.vertcat(*(row.range for row in rows)),
            "stamps": ca.vertcat(*(row.message.unled for row in rows)),
        }


class World(Follow):
    controller: Scripted = Scripted()


def scenarios(count):
    return Scenarios.draw(Purpose.EVALUATION, 0, count)


def flown(trials, more=("wobble", "drift"), **settings):
    """Fields as (trials, ticks + 1, drones, ...), with vectors as complex numbers."""
    task = World(name="follow", followers=DRONES - 1, **{"duration": 50, "late_after": 2} | settings)
    fields = task.fields_in_time(task.space().start, scenarios(trials), [*MOTION, *RADIO, *STATE, *more])
    return SimpleNamespace(
        **{
            name: x @ np.array([1, 1j]) if name in VECTORS else x[..., 0] if x.shape[-1] == 1 else x
            for name, x in fields.items()
        }
    )


@pytest.fixture(scope="module")
def measured():
    return flown(128)


@pytest.fixture(scope="module")
def degraded():
    return flown(128, conditions="degraded")


def axes(vectors):
    return np.stack([vectors.real, vectors.imag], axis=-1)


def assert_wanders(values, deviation, time):
    """Time is the second axis. It has its deviation from the start, and forgets as exp(-t / time)."""
    lag = round(time / 2 / DT)
    assert (values[:, 0].std(), values.std()) == pytest.approx((deviation, deviation), rel=0.08)
    change = np.mean((values[:, lag:] - values[:, :-lag]) ** 2) / (2 * deviation**2)
    assert change == pytest.approx(1 - np.exp(-lag * DT / time), rel=0.06)


def assert_noise(errors, white, bias):
    biases = errors.mean(axis=1, keepdims=True)
    fresh = errors - biases
    assert fresh.std() == pytest.approx(white, rel=0.01)
    assert abs(np.mean(fresh[:, 1:] * fresh[:, :-1])) < 0.01 * white**2
    assert biases.std() == pytest.approx(np.hypot(bias, white / np.sqrt(errors.shape[1])), rel=0.1)


def distances(flight):
    """(trials, ticks, listener, sender), as they were a tick before each was heard."""
    return np.abs(flight.position[:, :-1, :, None] - flight.position[:, :-1, None])


def range_errors(flight):
    """Less the two antennas' biases and the wander. NaN where no range came."""
    bias = flight.antenna_bias[:, 1:, :, None] + flight.antenna_bias[:, 1:, None]
    errors = flight.ranges[:, 1:] - distances(flight) - bias - flight.range_wander[:, 1:]
    return np.where(flight.received[:, 1:] == 1, errors, np.nan)


@pytest.mark.parametrize(
    ("conditions", "scale", "drift"),
    [("measured", (1.05, 0.04), (0.015, 10)), ("degraded", (1, 0.1), (0.05, 5))],
)
def test_the_velocity_reading_is_a_scale_a_wobble_a_drift_and_white_noise(request, conditions, scale, drift):
    f = request.getfixturevalue(conditions)
    assert np.ptp(f.velocity_scale, axis=1).max() == 0
    assert stats.kstest(f.velocity_scale[:, 0].ravel(), "norm", scale).pvalue > 0.001
    assert f.velocity_scale.std() == pytest.approx(scale[1], rel=0.1)
    assert_wanders(axes(f.wobble), 0.1, 0.2)
    assert_wanders(axes(f.drift), *drift)
    estimate = (f.velocity_scale * f.velocity + f.wobble + f.drift) * np.exp(-1j * f.heading)
    assert_noise((f.measured[..., :2] - axes(estimate))[:, 1:], 0.05, 0)


def test_the_inertial_sensors_have_their_noise_and_bias(measured):
    true = axes(measured.acceleration * np.exp(-1j * measured.heading))
    assert_noise((measured.measured[..., 2:4] - true)[:, 1:], 0.2, 0.1)
    assert np.ptp(measured.heading, axis=1).max() == 0
    assert_noise(measured.measured[:, 1:, :, 4], 0.02, 0.005)


def test_the_autopilot_drives_its_estimate_to_the_command_within_the_limit(measured):
    estimate = measured.measured[:, 100:, 1:, :2].mean(axis=1) @ [1, 1j]
    assert np.abs(estimate - [0, 0.2 - 0.1j, 0.8 + 0.5j]).max() < 0.015
    true = np.abs(measured.velocity[:, 100:, 3].mean(axis=1)) * measured.velocity_scale[:, 0, 3]
    assert true.mean() == pytest.approx(abs(0.8 + 0.5j), abs=0.005)


def test_a_hovering_drone_wanders_as_the_integral_of_its_errors(measured):
    t = (measured.position.shape[1] - 1) * DT
    variance = sum(2 * s**2 * T * (t - T * (1 - np.exp(-t / T))) for s, T in ((0.1, 0.2), (0.015, 10)))
    strayed = axes(measured.position[:, -1, 1] - measured.position[:, 0, 1])
    assert strayed.std() == pytest.approx(np.sqrt(variance) / 1.05, rel=0.12)


def test_a_range_has_two_biases_a_wander_white_noise_and_outliers(measured):
    assert stats.kstest(measured.antenna_bias[:, 0].ravel(), "norm", (0, 0.1)).pvalue > 0.001
    assert measured.antenna_bias.std() == pytest.approx(0.1, rel=0.1)
    assert_wanders(measured.range_wander[:, :, PAIRS], 0.075, 3.5)
    errors = range_errors(measured)
    errors = errors[np.isfinite(errors)]
    # A share of 3% has 0.5 to 1.5 m added to its white noise.
    noisy = stats.norm(np.linspace(0.5, 1.5, 201)[:, None], 0.1)
    limits = np.array([-0.2, -0.1, 0, 0.1, 0.2, 0.4, 0.7, 1, 1.3, 1.6])
    expected = 0.97 * stats.norm.cdf(limits, 0, 0.1) + 0.03 * noisy.cdf(limits).mean(axis=0)
    assert [(errors < limit).mean() for limit in limits] == pytest.approx(expected, abs=0.002)


def test_both_ends_of_a_pair_have_one_wander_which_no_other_pair_shares(measured):
    wander = measured.range_wander
    np.testing.assert_array_equal(wander, wander.swapaxes(2, 3))
    changes = np.diff(wander[:, :, *np.triu_indices(DRONES, 1)], axis=1).reshape(-1, 6)
    assert np.abs(np.corrcoef(changes.T) - np.eye(6)).max() < 0.02


@pytest.mark.parametrize(("conditions", "every"), [("measured", 2), ("degraded", 4)])
def test_a_range_comes_with_every_so_many_messages(request, conditions, every):
    f = request.getfixturevalue(conditions)
    for sender in range(DRONES):
        ticks = np.flatnonzero(np.isfinite(range_errors(f)[..., sender]).any(axis=(0, 2)))
        assert len(set(ticks % every)) == 1
        assert (
            np.isfinite(range_errors(f)[:, ticks, :, sender]).sum()
            == f.received[:, ticks + 1, :, sender].sum()
        )


def test_a_pair_of_degraded_drones_reads_half_a_metre_long_for_3_s_in_30():
    f = flown(
        256,
        duration=20,
        conditions="degraded",
        range_noise=0,
        outlier_rate=0,
        range_every=1,
        gap_rate=0,
        radio_reach=999,
    )
    errors = range_errors(f)[:, 1:]
    blocked = errors > 0.25
    assert np.abs(errors - 0.5 * blocked)[..., PAIRS].max() < 1e-4
    np.testing.assert_array_equal(blocked, blocked.swapaxes(2, 3))
    assert [blocked[:, part, PAIRS].mean() for part in (slice(None), slice(60))] == pytest.approx(
        [0.1, 0.1], abs=0.03
    )
    assert np.median(spells(blocked[..., PAIRS])) * DT == pytest.approx(3, abs=0.06)


def spells(holds):
    """The lengths of the runs of true along the second axis."""
    edges = np.diff(np.pad(np.moveaxis(holds, 1, -1), [(0, 0), (0, 0), (1, 1)]).astype(int)).ravel()
    return np.flatnonzero(edges < 0) - np.flatnonzero(edges > 0)


def test_a_message_is_a_tick_late_and_is_heard_within_20_m(measured):
    received, apart = measured.received[:, 1:] == 1, distances(measured)
    steps = np.broadcast_to(np.arange(1, received.shape[1] + 1)[:, None, None], received.shape)
    np.testing.assert_array_equal(measured.stamps[:, 1:], np.where(received, steps - 1, 0))
    assert not received[..., ~PAIRS].any()
    assert 19.95 < apart[received].max() <= 20.001 < apart.max()


def test_gaps_come_to_each_link_and_direction_alone(measured):
    early = np.s_[:, 20:220]
    assert distances(measured)[early].max() < 20
    lost = measured.received[early] == 0
    # A gap starts in 2% of the ticks outside one, and lasts 1 to 9.
    assert lost[..., PAIRS].mean() == pytest.approx(0.02 * 5 / (0.02 * 5 + 0.98), rel=0.05)
    assert np.quantile(spells(lost[..., PAIRS]), [0.05, 0.5, 0.95]).tolist() == [1, 5, 9]
    assert np.abs(np.corrcoef(lost[..., PAIRS].reshape(-1, 12).T) - np.eye(12)).max() < 0.07


def test_a_blind_start_is_at_any_bearing_and_heading_and_clear_of_all(measured):
    task = Follow(name="follow", followers=8)
    scenery = task.scenery(scenarios(500))
    places = scenery["place"] @ [1, 1j]
    links = np.diff(places)
    assert (np.abs(links).min(), np.abs(links).max()) == pytest.approx((1.5, 2.5), abs=0.005)
    assert (np.abs(places[:, :, None] - places[:, None]) + 9 * np.eye(9)).min() > 1.5 - 1e-6
    from_course = np.angle(links[:, 0] * np.exp(-1j * scenery["plan"][:, 0, 0]))
    for angles in (from_course, measured.heading[:, 0].ravel()):
        assert stats.kstest(angles, "uniform", (-np.pi, 2 * np.pi)).pvalue > 0.001


@pytest.mark.parametrize("kind", ["swarm", "pairwise"])
def test_no_true_state_reaches_a_controller_in_a_blind_start(kind):
    def told(**settings):
        """What the first values of its memory may depend on, besides the genes."""
        briefs = []

        class Watched(Follow):
            def brief(self, me):
                briefs.append(super().brief(me))
                return briefs[-1]

        onboard = Watched(name="follow", controller={"kind": kind}, **settings).traced.onboard
        return onboard, briefs[0].keys() & onboard.told.keys()

    onboard, blind = told()
    assert blind == {"rank", "drones", "typed"}
    assert set(onboard.inputs) == {
        "own_velocity",
        "own_acceleration",
        "own_yaw_rate",
        "pilot_velocity",
        "land",
        "heard",
    }
    assert told(blind_start=False)[1] - blind == {"leader_position", "leader_heading"}


def test_the_clock_starts_when_the_leader_flies_and_only_it_has_a_pilot(measured):
    ticks = np.arange(measured.clock.shape[1])
    assert (measured.clock == np.maximum(ticks - WAIT, 0)[:, None]).all()
    assert not measured.pilot[:, :, 1:].any()
    pilot = measured.pilot[:, 1:, 0]
    assert 0.2 - 1e-6 <= np.abs(pilot).min() < np.abs(pilot).max() <= 0.45 + 1e-6
    first_turns = (pilot != pilot[:, :1]).argmax(axis=1) - WAIT
    assert (first_turns.min() * DT, first_turns.max() * DT) == pytest.approx((2, 8), abs=0.2)


def test_the_pilots_hover_and_fly_round_a_room():
    assert entered("builtin:follow", None, {"task.leader": "hover"}).task.duration == 300
    f = flown(64, ["goal"], leader=("hover", "room"), duration=100)
    assert not f.pilot[::2].any()
    pilot, place, goal = f.pilot[1::2, 1:, 0], f.position[1::2, 1:, 0], f.goal[1::2, 1:, 0] @ [1, 1j]
    assert np.abs(pilot - 0.4 * (goal - place) / np.abs(goal - place)).max() < 1e-3
    turns = goal[:, 1:] != goal[:, :-1]
    np.testing.assert_array_equal(turns, np.abs(goal[:, :-1] - place[:, 1:]) < 0.3)
    assert stats.kstest(axes(goal[:, 1:][turns]).ravel(), "uniform", (-3, 6)).pvalue > 0.001


def test_faults_strike_their_drones_on_the_tests_clock():
    f = flown(16, duration=12, dropout={"drone": 2, "at": 3}, flow_failure={"drone": 3, "at": 5})
    seconds = f.clock * DT
    np.testing.assert_array_equal(f.airborne == 0, (seconds > 3.01) & (np.arange(DRONES) == 2))
    gone = f.airborne[0, :, 2].argmin()
    assert f.received[:, gone - 1, :, 2].any() and not f.received[:, gone:, :, 2].any()
    assert np.abs(f.velocity[:, -1, 2]).max() < 1e-3
    failed = (seconds > 5.01) & (np.arange(DRONES) == 3)
    np.testing.assert_allclose(f.velocity_scale, np.where(failed, 0.3, f.velocity_scale[:, :1]))
    assert np.abs(f.velocity[:, -20:, 3]).mean() == pytest.approx(abs(0.8 + 0.5j) / 0.3, rel=0.05)


def test_a_fault_with_no_drone_strikes_one_follower_and_any_as_often():
    gone = flown(300, duration=1, dropout={"at": 0.5}).airborne[:, -1] == 0
    assert (gone.sum(axis=1) == 1).all() and not gone[:, 0].any()
    assert stats.chisquare(gone[:, 1:].sum(axis=0)).pvalue > 0.001


@pytest.mark.parametrize(
    ("controller", "change", "message"),
    [
        ("follow", "dropout.drone=1", "needs a time"),
        ("follow", "dropout={drone=3,at=1}", "the last drone's rank is 2"),
        ("follow", "flow_failure.at=150", "the trial ends at 150 s"),
        ("follow-link", "dropout.at=1", "task.dropout: .*only in a swarm"),
    ],
)
def test_a_fault_that_cannot_strike_is_refused(controller, change, message):
    with pytest.raises(volery.InputError, match=message):
        entered(f"builtin:{controller}", None, [f"task.{change}"])


def record(path, times, errors):
    np.savetxt(
        path, np.column_stack([times, axes(errors)]), delimiter=",", header="t,error_vx,error_vy", comments=""
    )
    return path


def test_recorded_errors_are_played_round_from_anywhere_in_each_drones_frame(tmp_path):
    """The record is a vector that turns once in 20 s, with five samples to a tick."""
    times = np.arange(0, 20.005, 0.01)
    path = record(tmp_path / "errors.csv", 1000 + times, 0.1 * np.exp(2j * np.pi * times / 20))
    f = flown(64, [], recorded_errors=path, duration=30, velocity_noise=0)
    to_body = np.exp(-1j * f.heading)
    errors = (f.measured[..., :2] @ [1, 1j] - f.velocity_scale * f.velocity * to_body)[:, 1:]
    assert np.abs(np.abs(errors) - 0.1).max() < 1e-4
    turns = np.angle(errors[:, 1:] / errors[:, :-1]) / (2 * np.pi * DT / 20)
    assert np.median(turns) == pytest.approx(1, abs=0.01) and np.abs(turns - 1).max() < 1.1
    assert stats.kstest(np.angle(errors[:, 0]).ravel(), "uniform", (-np.pi, 2 * np.pi)).pvalue > 0.001


@pytest.mark.parametrize(
    ("seconds", "size", "message"), [(5, 0.1, "should last 10 s"), (20, 8, "should be in m/s")]
)
def test_a_record_that_is_short_or_in_other_units_is_refused(tmp_path, seconds, size, message):
    path = record(tmp_path / "errors.csv", np.arange(seconds), np.full(seconds, size + 0j))
    with pytest.raises(volery.InputError, match=message):
        entered("builtin:follow", None, {"task.recorded_errors": path})
