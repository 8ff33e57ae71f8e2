"""A swarm finds its bearings, finds them again, and is kept safe when it cannot. All is judged by true positions."""

from types import SimpleNamespace

import numpy as np
import pytest

import volery
from volery.runs.controller import entered
from volery.simulation.scenarios import Purpose, Scenarios

SCENARIOS, TICKS_A_SECOND = Scenarios.draw(Purpose.EVALUATION, 0, 24), 20
WITHOUT_BEARINGS = {"log_first_guess_time": 11, "log_chain_finding_time": 12}
CLEAN = dict.fromkeys(
    ["velocity_wobble", "velocity_drift", "velocity_scale_spread", "antenna_bias", "range_wander"], 1e-3
)


def flown(controller="builtin:follow", genes=(), **settings):
    """As (trials, ticks): the last drone's distance from the leader, and the error of its estimate of that."""
    candidate = entered(controller, None, {"task": {"followers": 1, "duration": 40} | settings})
    parts = candidate.task.space().named(candidate.genome) | dict(genes)
    genome = np.concatenate([np.ravel(part) for part in parts.values()])
    fields = candidate.task.fields_in_time(
        genome, SCENARIOS, ["position", "heading", "leader_position", "airborne"]
    )
    places = fields["position"] @ [1, 1j]
    offset = places[..., 0] - places[..., -1]
    estimate = fields["leader_position"][:, :, -1] @ [1, 1j] * np.exp(1j * fields["heading"][:, :, -1, 0])
    flies = fields["airborne"][:, :, -1, 0] == 1
    return SimpleNamespace(distance=np.abs(offset), error=np.abs(estimate - offset), flies=flies)


def test_it_finds_a_bearing_that_it_was_never_told():
    error = flown().error
    assert np.median(error[:, 10]) > 1
    assert np.median(error[:, 30 * TICKS_A_SECOND]) < 0.35
    assert error[:, 30 * TICKS_A_SECOND].max() < 1


def test_after_a_typed_heading_that_is_wrong_it_finds_the_leader_again():
    f = flown(blind_start=False, first_heading_error=3)
    assert np.mean(f.error.max(axis=1) > 2) > 0.25
    assert f.distance[f.flies].max() < 8
    assert np.mean(f.flies[:, -1] & (f.error[:, -1] < 1) & (f.distance[:, -1] < 2.5)) > 0.85


def test_a_drone_whose_filter_stays_wrong_lands_nearby():
    f = flown(yaw_rate_bias=2)
    assert f.flies[:, -1].mean() < 0.25
    assert f.distance[f.flies].max() < 10


def test_with_no_bearing_the_raw_range_keeps_drones_apart_and_calls_back_a_stray():
    def share(guard, is_bad, **settings):
        """Of the time in the air, with the guard and without it."""
        flights = [
            flown(genes=WITHOUT_BEARINGS | off, leader="hover", duration=60, velocity_drift=0.04, **settings)
            for off in ({}, {guard: 0})
        ]
        return [is_bad(f.distance[f.flies]).mean() for f in flights]

    near = {"start_distance": [0.9, 1], "start_clearance": 0.9}
    guarded, bare = share("escape", lambda distance: distance < 0.6, **near)
    assert guarded < bare / 3
    guarded, bare = share("recall", lambda distance: distance > 4, start_distance=[3.5, 3.6])
    assert guarded < bare / 2


def test_a_chain_closes_up_after_a_dropout():
    distance = np.median(flown(followers=2, dropout={"drone": 1, "at": 20}).distance, axis=0)
    assert distance[33 * TICKS_A_SECOND] > 2.3
    assert distance[-1] == pytest.approx(1.4, abs=0.3)


def test_a_leader_whose_path_stops_is_not_slow(tmp_path):
    (tmp_path / "path.csv").write_text("t,x,y\n0,0,0\n10,3,0\n40,3,0\n")
    settings = {"task.leader": str(tmp_path / "path.csv"), "task.followers": 1}
    (result,) = volery.evaluate("builtin:follow", trials=16, settings=settings)
    assert result.metrics["slow"].mean == 0


def test_the_baseline_reaches_its_papers_error_on_clean_sensors_after_a_brisk_start():
    genes = {"log_variances": [0, 6, 0, 0, 0], "start_speed": 0.8, "leg_time": 1, "start_time": 29}
    error = flown("builtin:pairwise", genes, velocity_scale=1, outlier_rate=0, **CLEAN).error
    assert np.median(error[:, 10]) > 1
    assert np.median(error[:, 28 * TICKS_A_SECOND]) < 0.2


def test_the_baseline_follows_from_a_typed_start():
    assert np.median(flown("builtin:pairwise", conditions="field").distance[:, -1]) < 2.5
