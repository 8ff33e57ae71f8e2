"""A large population is worked on in blocks, which changes no result."""

import tracemalloc

import numpy as np
import pytest

import volery
from volery.search import antithetic, base, cma, round_robin, vectors
from volery.simulation import swarm


@pytest.fixture(scope="module")
def problem():
    return volery.Problem("follow-link", settings={"task.duration": 0.5})


def generation(search, space):
    rng = np.random.default_rng(0)
    state = search.start(space, None, rng)
    genomes = search.ask(space, state, rng)
    return genomes, search.tell(space, state, genomes, genomes[:, :1].astype(float), rng)


def in_blocks_of(size, monkeypatch):
    for module in (antithetic, cma, round_robin, vectors):
        monkeypatch.setattr(module, "blocks", lambda count: base.blocks(count, size))


@pytest.mark.parametrize(
    ("search", "most"),
    [
        (antithetic.AntitheticES(algorithm="es", population=2000), 1.3),
        (round_robin.RoundRobin(algorithm="round-robin", population=1000), 2.3),
        (cma.CmaES(algorithm="cma-es", population=10_000), 1.7),
        (cma.CmaES(algorithm="cma-es", population=2000, diagonal=True), 1.3),
    ],
)
def test_a_generation_takes_little_more_memory_than_its_genomes(problem, monkeypatch, search, most):
    in_blocks_of(32, monkeypatch)
    tracemalloc.start()
    try:
        genomes, _ = generation(search, problem.space)
        assert tracemalloc.get_traced_memory()[1] < most * genomes.nbytes
    finally:
        tracemalloc.stop()


def test_blocks_change_no_step(problem, monkeypatch):
    search = antithetic.AntitheticES(algorithm="es", population=100)
    genomes, state = generation(search, problem.space)
    in_blocks_of(7, monkeypatch)
    again, in_blocks = generation(search, problem.space)
    assert (again == genomes).all() and in_blocks["momentum"] == pytest.approx(state["momentum"])


def test_nor_any_score(problem, monkeypatch):
    genomes = problem.space.uniform(160, np.random.default_rng(0))
    whole = problem.score(genomes, trials=2, metrics=["effort"])["effort"]
    monkeypatch.setitem(swarm._DRONES_AT_ONCE, "cpu", 1)
    assert (problem.score(genomes, trials=2, metrics=["effort"])["effort"] == whole).all()
