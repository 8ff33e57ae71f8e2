"""Each command that flies, on the preset `follow` and its champion."""

import numpy as np
import pytest

import volery

SHORT = {"task.duration": 4, "task.late_after": 2, "task.controller.longest_search": 1}
"""The leader sets off after a second, whatever the swarm has found."""


def test_a_run_has_a_swarms_report_and_exports(tmp_path):
    (tmp_path / "mine.toml").write_text(
        'extends = "follow"\n[[stages]]\nname = "only"\nstart = ["builtin:follow"]'
    )
    brief = {"search": {"generations": 1, "population": 4, "trials": 2, "race": 0}}
    brief["champion"] = {"candidates": 1, "trials": 2, "final_trials": 8}
    run = volery.evolve(tmp_path / "mine.toml", tmp_path / "run", settings=SHORT | brief, progress=False)
    figures = {file.stem for file in (run.folder / "figures").iterdir()}
    assert "trials-closest" in figures and "fitness-map" not in figures
    assert "the leader sets off" in (run.folder / "report.html").read_text("utf-8")
    volery.export(run, tmp_path / "c", target="swarm")
    assert (tmp_path / "c" / "volery_swarm.h").exists()


def test_a_live_episode_is_the_simulated_one_and_observability_ends_with_it():
    trace = volery.simulate("builtin:follow", settings=SHORT | {"task.trace_observability": True})
    assert {len(column) for column in trace.columns.values()} == {len(trace.times)}
    episode = volery.live("builtin:follow", ["position"], settings=SHORT)
    for _ in trace.times[1:]:
        episode.tick()
    np.testing.assert_array_equal(episode["position"], trace.positions[-1, :, :2])


def test_a_hand_written_follower_flies_the_task_of_the_swarm_before_it():
    options = {"trials": 4, "settings": {"task.duration": 4}, "metrics": ["effort"], "progress": False}
    _, guest, stranger = volery.evaluate("builtin:follow", "builtin:weave", "builtin:follow-link", **options)
    (hosted,) = volery.evaluate("builtin:weave", on="follow", **options)
    assert guest.values["effort"] == pytest.approx(hosted.values["effort"])
    assert "effort" in guest.differences and "task.conditions" in stranger.unlike
