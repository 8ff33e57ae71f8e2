"""`volery.env` and `volery.parallel_env`, against closed forms and the libraries' own checks."""

import warnings

import casadi as ca
import numpy as np
import pytest

import volery
from tests.learners.tasks import Walk, experiment
from volery.compiler import native
from volery.learners.action_bounds import action_bounds
from volery.simulation.scenarios import Purpose, Scenarios
from volery.tasks.forest.task import Forest


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("experiments")


@pytest.fixture(scope="module")
def walk(folder):
    """More episodes than a vector has lanes."""
    return volery.env(experiment(folder, "Walk"), envs=19)


def random_actions(env, steps):
    return np.random.default_rng(0).uniform(-0.5, 0.5, (steps, *env.action_space.shape)).astype(np.float32)


def changes(scores):
    return np.diff(scores, axis=0, prepend=0)


def test_a_step_shows_and_rewards_its_own_action_and_time_truncates(walk, monkeypatch):
    monkeypatch.setattr(native, "cached", None)  # Nothing may be compiled.
    first, _ = walk.reset(seed=1)
    actions = random_actions(walk, 6)
    observations, rewards, terminated, truncated, _ = zip(*map(walk.step, actions), strict=True)
    places = first[:, :2] + np.cumsum(actions, axis=0)
    assert np.array(observations)[..., :2] == pytest.approx(places, abs=1e-5)
    assert np.array(rewards) == pytest.approx(-places[..., 0], abs=1e-5)
    assert first[:, 2].tolist() == [0, 1] * 19
    assert np.sum(truncated, axis=1).tolist() == [0] * 5 + [38] and not np.any(terminated)

    fresh, rewards, terminated, truncated, info = walk.step(np.full((38, 2), np.nan))
    assert not (rewards.any() or terminated.any() or truncated.any() or info["acted"].any())
    assert (np.abs(fresh[:, :2] - 0.5) <= 0.5).all() and len({*fresh[:, 0], *first[:, 0]}) == 76
    assert walk.step(actions[0])[0][:, :2] == pytest.approx(fresh[:, :2] + actions[0], abs=1e-6)


def test_a_drone_that_ends_early_waits_for_its_episode(walk):
    from gymnasium.wrappers.vector import RecordEpisodeStatistics

    recorded = RecordEpisodeStatistics(walk)
    x = recorded.reset(seed=2)[0][:4, 0]
    actions = np.zeros((38, 2))
    actions[:3, 0] = 5, 2.5, 5  # Episode 0 ends with its second step, and episode 1 on time.
    steps = [recorded.step(actions) for _ in range(7)]
    _, rewards, terminated, truncated, infos = zip(*steps, strict=True)
    assert np.array(terminated)[:, :4].T.tolist() == [
        [1, 1, 0, 1, 1, 0, 1],
        [0, 1, 0, 0, 1, 0, 0],
        [1, 1, 1, 1, 1, 1, 0],
        [0] * 7,
    ]
    assert np.argwhere(np.array(truncated)[:, :4]).tolist() == [[5, 3]]
    assert np.array(rewards)[:, 2] == pytest.approx([-x[2] - 5] + [0] * 6)
    # Gymnasium's own wrapper skips just the steps in which a drone did not act.
    assert infos[1]["episode"]["l"][:3].tolist() == [0, 2, 0]
    assert infos[1]["episode"]["r"][1] == pytest.approx(-2 * x[1] - 7.5)
    done = np.logical_or(terminated, truncated)
    assert np.array_equal([info["acted"] for info in infos[1:]], ~done[:-1])


def test_a_seed_fixes_the_series_and_no_seed_is_random(walk, folder):
    first, second, other, again, second_again = (walk.reset(seed=s)[0] for s in (0, None, 1, 0, None))
    assert np.array_equal(first, again) and np.array_equal(second, second_again)
    assert len({x.tobytes() for x in (first, second, other)}) == 3
    one, two = (volery.env(experiment(folder, "Walk")).reset()[0] for _ in range(2))
    assert not np.array_equal(one, two)


@pytest.mark.parametrize(
    ("name", "after_moving", "expected"),
    [
        ("tired", True, lambda places, a: -places[1:, :, 0] - 0.5 * (a**2).sum(axis=2)),
        ("aim", False, lambda places, a: (a * places[:-1]).sum(axis=2)),
        ("furthest", True, lambda p, _: changes(np.maximum.accumulate(p[[1, 2, 3, 4, 5, 5], :, 1]))),
        ("final", True, lambda p, _: changes(p[5, :, 1] * (np.arange(6) >= 4)[:, None])),
    ],
)
def test_each_kind_of_score_is_paid_to_the_action_that_earned_it(folder, name, after_moving, expected):
    env = volery.env(experiment(folder, "Walk"), envs=3, reward=name)
    for _ in range(2):
        first, actions = env.reset(seed=3)[0][None, :, :2], random_actions(env, 6)
        observations, rewards, _, truncated, _ = zip(*map(env.step, actions), strict=True)
        places = np.cumsum([*first, *actions], axis=0)
        assert np.array(rewards) == pytest.approx(expected(places, actions), abs=1e-5)
        assert observations[-1][:, :2] == pytest.approx(places[-1], abs=1e-5) and truncated[-1].all()
    assert env.rewards_after_moving == after_moving


def test_an_ending_that_reads_the_action_ends_that_step_and_a_missing_reading_is_zero(folder):
    env = volery.env(experiment(folder, "Landing"))
    env.reset(seed=0)
    observations, _, terminated, _, _ = env.step([[1, -2], [0, 0]])
    assert terminated.tolist() == [False, True] and observations[0, 2] == 0 < observations[1, 2]


def test_the_episodes_are_those_that_evolution_flies():
    settings = {"task.duration": 1, "task.drones": 5}
    env, task = volery.env("flock", settings=settings), volery.Problem("flock", settings=settings).task
    genome = np.random.default_rng(0).normal(0, 0.5, task.space().size).astype(np.float32)
    w1, b1, w2, b2 = task.space().named(genome).values()
    observations, rewards = env.reset(seed=4)[0], []
    for _ in range(task.ticks - 1):
        observations, reward, *_ = env.step(
            task.max_speed * np.tanh(np.tanh(observations @ w1.T + b1) @ w2.T + b2)
        )
        rewards.append(reward)
    scenario = Scenarios.draw(Purpose.EVOLUTION, 4, 1, label="batch")
    means = task.tallies_in_time(genome, scenario, ["flocking"])[0]["flocking"]
    scores = np.diff(means * np.arange(1, task.ticks + 1)[:, None], axis=0)
    assert np.array(rewards) == pytest.approx(scores, abs=1e-4)


def test_roles_are_padded_in_rows_and_keep_their_own_sizes_as_agents(folder):
    rows, agents = (
        volery.env(experiment(folder, "Teams"), 2),
        volery.parallel_env(experiment(folder, "Teams")),
    )
    assert rows.row_roles.tolist() == ["walker", "walker", "climber"] * 2
    assert agents.possible_agents == ["walker_0", "walker_1", "climber_0"]
    space = rows.single_action_space
    assert (space.low.tolist(), space.high.tolist()) == ([-2, -2], [5, 2])
    assert (agents.action_space("climber_0").low, agents.action_space("climber_0").high) == (1, 5)
    height = rows.reset(seed=5)[0][2, 0]
    agents.reset(seed=5)
    for step in (1, 2, 3):
        padded, rewards, terminated, truncated, _ = rows.step([[0, 1], [0, 2], [3, 99]] * 2)
        own, paid, ended, _, _ = agents.step({"walker_0": [0, 1], "walker_1": [0, 2], "climber_0": [3]})
        assert padded[2] == pytest.approx([height + 3 * step, 0, 0]) and own["climber_0"] == padded[2, :1]
        assert list(paid.values()) == rewards[:3].tolist() == padded[[0, 1, 2], [1, 1, 0]].tolist()
        assert {*terminated, *ended.values()} == {step == 3} and not truncated.any()
    assert agents.agents == []


def test_gymnasiums_checks_pass_on_a_row(walk):
    """Its checker takes no vector of environments."""
    import gymnasium
    from gymnasium.utils.env_checker import check_env

    class LastRow(gymnasium.Env):
        observation_space, action_space = walk.single_observation_space, walk.single_action_space

        def reset(self, *, seed=None, options=None):
            super().reset(seed=seed)
            return walk.reset(seed=seed, options=options)[0][-1], {}

        def step(self, action):
            *results, _ = walk.step(np.tile(action, (walk.num_envs, 1)))
            assert results[0] in walk.observation_space
            return results[0][-1], *(part[-1].item() for part in results[1:]), {}

    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.filterwarnings("ignore", ".*(infinity|symmetric and normalized)")
        check_env(LastRow(), skip_render_check=True)


@pytest.mark.parametrize("name", ["Landing", "Teams"])
def test_pettingzoos_checks_pass(folder, name):
    from pettingzoo.test import parallel_api_test, parallel_seed_test

    env = volery.parallel_env(experiment(folder, name))
    for number, space in enumerate(env.action_spaces.values()):
        space.seed(number)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        parallel_api_test(env)
        parallel_seed_test(lambda: volery.parallel_env(experiment(folder, name)))


@pytest.mark.parametrize(
    ("law", "low", "high"),
    [
        (lambda board, x: 0.5 + 0.5 * board.dense("wide", ca.repmat(x, 300), 2, ca.tanh)[0], 0, 1),
        (lambda board, x: board.genes("gain", low=-1, high=3) * ca.sin(x) ** 2, -1, 3),
        (lambda board, x: ca.if_else(x > 0, 2, volery.clip(x, 3) - 1), -4, 2),
        (lambda board, x: 4 / (1 + ca.exp(-x)), 0, 4),
        (lambda board, x: -ca.fabs(x), -np.inf, 0),
        (lambda board, x: ca.tanh(x) / x, -np.inf, np.inf),
    ],
)
def test_an_actions_bounds_are_what_control_could_return(law, low, high):
    class Bounded(Walk):
        def control(self, board, inputs):
            return {"output": law(board, inputs.x)}

    assert action_bounds(Bounded(name="bounded"), "drone", {"x": 1}) == (low, high)


@pytest.mark.parametrize(
    ("limit", "high"),
    [
        (Forest.limited, [2, 2, 2]),
        (volery.Vehicle.limited, [2, 2, 2]),
        (lambda _, command: ca.fmin(ca.fmax(command, [-5, -5, -1]), [5, 5, 1]), [5, 5, 1]),
        (lambda _, command: command, [np.inf] * 3),
    ],
)
def test_a_command_is_bounded_by_what_the_vehicle_flies(limit, high):
    class Limited(Forest):
        limited = limit

        def control(self, board, inputs):
            return {"command": inputs.x}

    bounds = action_bounds(Limited(name="limited"), "drone", {"x": 3})
    assert np.array_equal(bounds, [np.negative(high), high])


def test_what_would_spoil_learning_is_refused(walk, folder):
    path, still = experiment(folder, "Walk"), np.zeros((38, 2))
    broken, agents = volery.env(path, reward="root"), volery.parallel_env(path)
    for env in (walk, broken, agents):
        env.reset(seed=0)
    for message, call in {
        r"shaped \(38, 2\), not \(2, 38\)": lambda: walk.step(still.T),
        "action 'command' should be finite, but is inf for drone 0": lambda: walk.step(still + np.inf),
        "score 'root' should be finite, but is nan for drone 1": lambda: broken.step([[0, 0], [0, -9]]),
        "reset_mask": lambda: walk.reset(options={"reset_mask": still[:, 0] == 0}),
        "seed: should be one whole number": lambda: walk.reset(seed=list(range(38))),
        "has none for 'drone_1'": lambda: agents.step({"drone_0": [0, 0]}),
        "reset should be called": lambda: volery.env(path).step(still[:2]),
        "Did you mean 'east'": lambda: volery.env(path, reward="est"),
        "envs: should be between": lambda: volery.env(path, 0),
        "only a task in equations": lambda: volery.env("lawnmower"),
        "seed: has no effect": lambda: volery.env(path, settings={"seed": 1}),
    }.items():
        with pytest.raises(volery.InputError, match=message):
            call()


def test_a_learner_senses_each_episodes_own_obstacles(monkeypatch):
    env = volery.env("forest", envs=3, settings={"task.noise": 0})
    monkeypatch.setattr(native, "cached", None)  # Nothing may be compiled.
    rays = env.reset(seed=0)[0][:, env.roles["drone"].observation["rays"]]
    # From the middle of a cell, the pillar in the next cell east is 0.7 m off, and the one after 1.7 m.
    assert set(rays[:, 0].astype(float).round(4)) == {0.7, 1.7, 2}
    assert len({episode.tobytes() for episode in rays.reshape(3, -1)}) == 3
