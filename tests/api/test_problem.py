import numpy as np
import pytest

import volery


@pytest.fixture(scope="module")
def flock():
    return volery.Problem("flock", settings={"task.duration": 1})


def test_a_score_depends_only_on_its_genome_seed_and_trial(flock):
    genomes = flock.space.uniform(20, np.random.default_rng(0))
    together = flock.score(genomes, trials=3, seed=5)["flocking"]
    alone = flock.score([genomes[7].tolist()], trials=40, seed=5, metrics="flocking")
    assert together.shape == (20, 3) and list(alone) == ["flocking"]
    assert np.array_equal(alone["flocking"][0, :3], together[7])
    assert not np.isin(flock.score(genomes, trials=3, seed=6)["flocking"], together).any()


def test_a_genome_is_clipped_and_never_meets_the_scenarios_of_evaluate(flock, tmp_path):
    beyond, at_the_bounds = flock.score([flock.space.high + 9, flock.space.high])["flocking"]
    assert np.array_equal(beyond, at_the_bounds)
    (result,) = volery.evaluate(flock.save(flock.space.high, tmp_path / "a.json"), trials=8)
    assert not np.isin(result.values["flocking"], beyond).any()


def test_genes_past_their_limits_are_saved_only_by_a_search_that_was_scored_so(tmp_path):
    problem, file = volery.Problem("flock", settings={"task.duration": 1}), tmp_path / "a.json"
    trained_elsewhere = problem.space.high + 1
    for _ in range(2):
        with pytest.raises(volery.InputError, match=r"weights: should lie between -2 and 2.*space\.legal"):
            problem.save(trained_elsewhere, file)
        problem.score([trained_elsewhere])
    assert not file.exists()

    problem.score([problem.space.start, problem.space.high + 2])
    with pytest.raises(volery.InputError, match="should lie between"):
        problem.save(problem.space.high + 3, file)
    with pytest.warns(UserWarning, match="90 genes"):
        clipped = problem.save(trained_elsewhere, file).read_text()
    assert clipped == problem.save(problem.space.high, file).read_text()


def test_programs_are_given_as_text():
    scores = volery.Problem("lawnmower").score(
        ["mow", "progn(mow, progn(mow, mow))"], trials=1, metrics=["moves"]
    )
    assert scores["moves"].tolist() == [[1], [3]]


@pytest.mark.parametrize(
    ("genomes", "message"),
    [
        (np.zeros(90), r"rows of 90 numbers, not shaped \(90,\)"),
        (np.zeros((2, 89)), "rows of 90 numbers"),
        (np.zeros((0, 90)), "one or more rows"),
        ([[0] * 90, [0]], "rows of 90 numbers"),
        ([[0] * 90, [np.nan] * 90], "row 1 holds NaN"),
    ],
)
def test_bad_genomes_are_refused(flock, genomes, message):
    with pytest.raises(volery.InputError, match=message):
        flock.score(genomes)


def test_saving_replaces_only_a_controller_and_brings_the_tasks_files(tmp_path):
    (path := tmp_path / "path.csv").write_text("t,x,y\n0,0,0\n9,3,0")
    (other := tmp_path / "town.json").write_text('{"type": "CityJSON"}')
    problem = volery.Problem("follow-link", settings={"task.duration": 1, "task.leader": str(path)})
    with pytest.raises(volery.InputError, match="already holds something else"):
        problem.save(problem.space.start, other)
    assert other.read_text() == '{"type": "CityJSON"}'
    for _ in range(2):
        saved = problem.save(problem.space.start, tmp_path / "out" / "best.json")
    path.unlink()
    assert volery.evaluate(saved, trials=2)[0].broken_trials == 0
