import json
import tomllib

import numpy as np
import pytest

from volery.engine.compute import Compute
from volery.search.gp.evolution import GeneticProgramming
from volery.simulation.scenarios import Purpose, Scenarios
from volery.tasks.catalog import presets
from volery.tasks.lawnmower.task import Lawnmower

ONE = Scenarios.draw(Purpose.EVALUATION, 0, 1)


def mow_plainly(outline, most_turns, most_moves):
    """The squares landed on, in order. Positions and headings are complex numbers."""
    position, heading, turns, landed = 4 + 4j, 1j, 0, []

    def wrap(z):
        return complex(z.real % 8, z.imag % 8)

    def value(node):
        nonlocal position, heading, turns
        label, arguments = node["label"], [value(child) for child in node["children"]]
        if turns == most_turns or len(landed) == most_moves:
            return 0
        if label == "left":
            heading, turns = heading * 1j, turns + 1
        elif label in ("mow", "frog"):
            position = wrap(position + heading * (arguments[0] if arguments else 1))
            landed.append(position)
        elif label == "v8a":
            return wrap(sum(arguments))
        elif label != "progn":
            return complex(*json.loads(label))
        return arguments[-1] if arguments else 0

    value(outline)
    return landed


@pytest.mark.parametrize(("turns", "moves"), [(100, 100), (3, 100), (100, 5)])
def test_scores_and_traces_match_a_plain_mower(turns, moves):
    task = Lawnmower(turns=turns, moves=moves)
    genomes = task.space().sample(500, np.random.default_rng(0), depths=(0, 8))
    scores = task.score(genomes, ONE, ["mown", "moves"], Compute(2))
    for genome, mown, made in zip(genomes, scores["mown"], scores["moves"], strict=True):
        landed = mow_plainly(task.space().outline(genome), turns, moves)
        assert (mown, made) == (len(set(landed)), len(landed))
        trace = task.trace(genome, ONE)
        assert complex(*trace.positions[-1, 0, :2]) == [4 + 4j, *landed][-1]
        assert trace.columns["mown"][-1] == mown


def test_a_jump_is_ahead_and_to_the_left():
    task = Lawnmower()
    trace = task.trace(task.space().decode("progn(mow, progn(left, frog([2, 1])))"), ONE)
    assert trace.positions[:, 0, :2].tolist() == [[4, 4], [4, 5], [4, 5], [2, 4]]
    assert trace.columns["heading"][:, 0] == pytest.approx([np.pi / 2, np.pi / 2, np.pi, np.pi])


def test_the_preset_solves_nine_seeds_in_ten():
    preset = tomllib.loads(presets()["lawnmower"].read_text())
    task, search = Lawnmower(**preset["task"]), GeneticProgramming(**preset["search"])
    space = task.space()

    def solves(seed):
        rng = np.random.default_rng(seed)
        state = search.start(space, None, rng)
        for _ in range(search.generations):
            genomes = search.ask(space, state, rng)
            scores = task.score(genomes, ONE, ["mown", "moves", "solved"], Compute(1))
            state = search.tell(space, state, genomes, np.hstack([scores["mown"], -scores["moves"]]), rng)
            if scores["solved"].any():
                champion = space.decode(task.explain(search.best(space, state, 1)[0]))
                return len(set(mow_plainly(space.outline(champion), 100, 100))) == 64
        return False

    assert sum(map(solves, range(10))) >= 9
