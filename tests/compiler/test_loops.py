"""Tables and dense layers, against NumPy, and with the same bits in every layout, on CUDA and as C."""

import ctypes
import subprocess

import casadi as ca
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from volery.compiler.builder import ProgramBuilder
from volery.compiler.c_code import c_body
from volery.compiler.episode import Episode, Layout
from volery.compiler.graph import Graph
from volery.compiler.kernel import Simulation
from volery.compiler.lowering import Lowering
from volery.compiler.onboard import Onboard
from volery.compiler.symbols import column
from volery.compiler.vector_code import vector_module
from volery.engine.compute import Compute
from volery.policies.equations import Equations
from volery.policies.networks import Network
from volery.simulation.agent import Agent
from volery.support.errors import InputError

REACH = 0.4


def built(step, agents=3, calls=None):
    """`step` gives the field `out` from `position`, which changes in flight, so that nothing is done ahead."""
    builder = ProgramBuilder(agents, ticks=1, agent=Agent)
    builder.each_tick(lambda me: setattr(me, "position", me.given("place", 2) + me.tick))
    builder.each_tick(lambda me: setattr(me, "out", step(me, builder.tracing.calls)))
    return builder.program


def flown(program, scenery, genomes=None, device="cpu", lanes=None):
    simulation = Simulation(program, lanes)
    rows = simulation.scenarios(np.arange(len(scenery["place"]), dtype=np.uint64), scenery)
    genomes = np.zeros((1, 0)) if genomes is None else genomes
    return simulation.final(["out"], genomes, rows, Compute(1, device))["out"]


def world(lengths, agents=3):
    rng = np.random.default_rng(len(lengths))
    return {
        "place": rng.uniform(-1, 1, (len(lengths), agents, 2)),
        "discs": [rng.uniform(-1, 1, (length, 3)) for length in lengths],
        "grid": rng.normal(size=(len(lengths), 5, 1)),
    }


def among_discs(me, _calls):
    discs = me.table("discs", centre=2, weight=1)
    apart = discs.map(lambda disc: ca.norm_2(disc.centre - me.position))
    near = discs.where(lambda disc: ca.norm_2(disc.centre - me.position) < REACH)
    # The order of the rows shows in this one.
    smoothed = near.fold(lambda disc, so_far: 0.5 * so_far + disc.weight, 1)
    pairs = near.map(lambda a: me.others().map(lambda other: a.weight * other.position[0]).sum()).sum()
    looked_up = me.table("grid", value=1)[4 * me.position[0]].value
    return [apart.min(9), apart.max(0), discs.count(), near.count(), smoothed, pairs, looked_up]


def expected_among_discs(scenery):
    for places, discs, grid in zip(*scenery.values(), strict=True):
        for place in places:
            apart = np.linalg.norm(discs[:, :2] - place, axis=1)
            near, smoothed = discs[apart < REACH, 2], 1
            for weight in near:
                smoothed = 0.5 * smoothed + weight
            pairs = near.sum() * (places[:, 0].sum() - place[0])
            value = grid[int(np.clip(4 * place[0], 0, 4)), 0]
            yield [apart.min(initial=9), apart.max(initial=0), len(discs), len(near), smoothed, pairs, value]


DISCS = built(among_discs)
LENGTHS = [0, 1, 31, 32, 33, 64, 200, 1023, 1024, 1025, 2100]


@settings(max_examples=10)
@given(st.lists(st.sampled_from(LENGTHS), min_size=1, max_size=20))
def test_a_table_of_any_length_is_reduced_filtered_nested_and_indexed(lengths):
    scenery = world(lengths)
    expected = np.array(list(expected_among_discs(scenery)))
    assert flown(DISCS, scenery).reshape(expected.shape) == pytest.approx(expected, abs=1e-4)


def test_tables_have_the_same_bits_in_every_layout_and_on_cuda(gpu):
    scenery = world(LENGTHS)
    (expected,) = flown(DISCS, scenery)
    for count, device, lanes in [(16, "cpu", None), (1, "cpu", 8), (8, "cuda", None), (1, "cuda", None)]:
        np.testing.assert_array_equal(
            flown(DISCS, scenery, np.zeros((count, 0)), device, lanes)[-1], expected
        )


def test_the_other_agents_make_a_table():
    def step(me, _calls):
        others = me.others()
        return [
            others.map(lambda other: other.position - me.position).matrix().T,
            others.count(),
            others.map(lambda other: other.index).sum() + me.index - 6,
        ]

    places = world([0, 0], agents=5)["place"]
    (found,) = flown(built(step, agents=5), {"place": places})
    assert found[..., :10].reshape(2, 5, 5, 2) == pytest.approx(
        places[:, None] - places[:, :, None], abs=1e-6
    )
    assert (found[..., 10:] == 4).all()


def test_a_body_sees_python_and_the_fields_as_they_are_when_it_is_written():
    def swapped(row, pair):
        pair[0], pair[1] = pair[1] + row[0], pair[0]
        return pair

    def step(me, _calls):
        table, me.limit = me.table([[1, 10], [2, 20], [3, 30]]), 1.5
        scaled = [table.map(lambda row: k * row[0]) for k in (1, 2, 3)]  # noqa: B023
        low, me.limit = table.where(lambda row: row[0] < me.limit), 10
        pairs = scaled[0].map(lambda a: scaled[0].where(lambda b: b > a).sum()).sum()
        return [*(each.sum() for each in scaled), low.count(), pairs, table.fold(swapped, [0, 0])]

    assert flown(built(step), world([0]))[0, 0, 0].tolist() == [6, 12, 18, 1, 8, 4, 2]


def test_a_slice_is_held_within_its_table():
    def step(me, _calls):
        table = me.table([1, 10, 100, 1000])
        ends = [(me.index, me.index + 2), (-5, 2), (3, 1), (2, 99), (None, 1), (2.5, None)]
        return [*(table[first:stop].sum() for first, stop in ends), table[1:][1:][me.index]]

    assert flown(built(step), world([0]))[0, 0, 1].tolist() == [110, 11, 0, 1100, 1, 1100, 1000]


def test_a_numpy_table_is_no_part_of_the_graph():
    def looking_up(rows):
        return built(
            lambda me, _: [
                me.table(np.arange(rows * 2.0).reshape(rows, 2))[1e4 * (me.index + 1)],
                me.scheduled(np.ones(1)),
            ]
        )

    small, large = looking_up(100), looking_up(25_000)
    assert len(small.graph.nodes) == len(large.graph.nodes)
    assert flown(large, world([0]))[0, 0].tolist() == [
        [20_000, 20_001, 1],
        [40_000, 40_001, 1],
        [49_998, 49_999, 1],
    ]


def controlled(control, agents):
    policies = []

    def step(me, calls):
        policies.append(Equations(Onboard(control, {"x": 2}, 0.05, calls), "drone"))
        policies[0].begin(me, {})
        return policies[0].act(me, {"x": me.position})["y"]

    return built(step, agents), policies[0]


def networked(**shape):
    return lambda board, inputs: {"y": Network(**shape)(board, inputs.x, 3)}


@pytest.mark.parametrize(
    ("hidden", "activation", "agents"),
    [((70, 101), "tanh", 11), ((300,), "relu", 1), ((33, 32, 64), "relu", 8)],
)
def test_a_deep_network_matches_numpy(hidden, activation, agents):
    program, policy = controlled(networked(hidden=hidden, activation=activation), agents)
    genomes = np.random.default_rng(0).normal(0, 0.1, (16, policy.space().size)).astype(np.float32)
    scenery = world([0, 0], agents)
    found = flown(program, scenery, genomes)
    for genome, outputs in zip(genomes, found, strict=True):
        *layers, last = np.reshape(
            np.array([*policy.space().named(genome).values(), None], object)[:-1], (-1, 2)
        )
        values = scenery["place"]
        for weights, biases in layers:
            drive = values @ weights.T + biases
            values = np.tanh(drive) if activation == "tanh" else np.maximum(drive, 0)
        assert outputs == pytest.approx(np.tanh(values @ last[0].T + last[1]), abs=1e-5)
    np.testing.assert_array_equal(flown(program, scenery, genomes[:1], lanes=8), found[:1])


def with_everything(board, inputs):
    points = board.table(board.genes("points", 40, 2), length=20 * inputs.x[0] + 25)
    encoded = points.map(lambda point: board.dense("encoder", point - inputs.x, 300, ca.tanh)[:2]).max(-1)
    near = points.where(lambda point: point[0] > inputs.x[1]).map(ca.sumsqr).sum()
    scaled = board.table(np.arange(6).reshape(3, 2)).map(lambda row: row * inputs.x).matrix()
    seen = column([encoded, near, board.table(scaled)[3 * inputs.x[1]], points[50 * inputs.x[0]]])
    return {"y": [seen, Network(hidden=(40, 30), recurrent=True)(board, seen, 2)]}


@pytest.fixture(scope="module")
def everything():
    program, policy = controlled(with_everything, agents=9)
    genomes = np.random.default_rng(0).normal(0, 0.3, (8, policy.space().size)).astype(np.float32)
    scenery = world([0, 0], 9)
    return program, policy.onboard, genomes, scenery, flown(program, scenery, genomes)


def test_a_controllers_loops_match_casadi_with_them_written_out(everything):
    _, onboard, genomes, scenery, found = everything
    step, memory = onboard.standalone_step(), onboard.standalone_memory(genomes[0], {})
    expected = step(genomes[0].astype(float), memory, scenery["place"].reshape(-1, 2).T)[1].full().T
    assert found[0].reshape(expected.shape) == pytest.approx(expected, abs=1e-4)


def test_a_controllers_loops_have_the_same_bits_on_cuda(everything, gpu):
    program, _, genomes, scenery, found = everything
    np.testing.assert_array_equal(flown(program, scenery, genomes, "cuda"), found)


C_WORDS = """
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
typedef union { float real; uint32_t bits; } word;
#define AS_BITS(x) ((word){.real = (x)}.bits)
#define AS_FLOAT(x) ((word){.bits = (x)}.real)
#define MATH(name) name
#define LESSER fminf
#define GREATER fmaxf
"""


def test_a_controllers_loops_have_the_same_bits_as_c(everything, tmp_path, needs_cuda):
    _, onboard, genomes, scenery, found = everything
    graph, symbols = Graph(), onboard.step.sx_in()
    numbers = [*genomes[0, onboard.gene_numbers], *np.zeros(symbols[1].numel())]
    meanings = [*map(graph.constant, map(float, numbers)), graph.leaf("x[0]"), graph.leaf("x[1]")]
    outputs = Lowering(graph, onboard.calls.routines)(column(symbols), meanings, onboard.step(*symbols)[2])
    lines = c_body(graph, {f"y[{n}]": node for n, node in enumerate(outputs)}, onboard, genomes[0])
    (tmp_path / "step.c").write_text(
        "\n".join([C_WORDS, "void step(const float *x, float *y) {", *lines, "}\n"])
    )
    strict = ["-std=c99", "-O1", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC"]
    subprocess.run(["gcc", *strict, "step.c", "-o", "step.so", "-lm"], cwd=tmp_path, check=True)
    step, y = ctypes.CDLL(tmp_path / "step.so").step, np.zeros(len(outputs), np.float32)
    for x, expected in zip(scenery["place"][0].astype(np.float32), found[0, 0], strict=True):
        step(ctypes.c_void_p(x.ctypes.data), ctypes.c_void_p(y.ctypes.data))
        np.testing.assert_array_equal(y, expected)


def test_the_code_of_a_network_does_not_grow_with_its_width():
    def lines(width):
        program, _ = controlled(networked(hidden=(width, width)), agents=8)
        statements = Episode(program, program.cells("out"), Layout(16, lanes_are_genomes=True)).statements
        return vector_module(statements, 16, {}).source.count("\n")

    assert lines(960) == lines(288)


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (lambda me: list(me.others()), "cannot loop over a table"),
        (
            lambda me: me.others().fold(lambda other, x: other.position, 0),
            "starts with 1 numbers, but gives 2",
        ),
        (
            lambda me: me.others().where(lambda other: other.position > 0).count(),
            "condition should be one number",
        ),
        (lambda me: me.table("discs", centre=3).matrix(), "no fixed size"),
        (lambda me: [me.table("discs", a=3).count(), me.table("discs", b=3).count()], "alike each time"),
        (lambda me: me.others().map(lambda x: setattr(me, "kept", x.position) or 0).sum(), "used outside it"),
        (
            lambda me: ca.gradient(me.others().map(lambda _: me.tick).sum(), me.tick),
            "cannot be differentiated",
        ),
        (lambda me: me.others()[0].position, "nor among `others`"),
        (lambda me: me.others().sum(), "pick them with map"),
        (lambda me: me.others("prey").count(), "no role 'prey'"),
    ],
)
def test_a_table_that_is_misused_says_how(step, message):
    with pytest.raises(InputError, match=message):
        built(lambda me, _calls: step(me))


@pytest.mark.parametrize("discs", [None, [np.zeros((4, 3))], [np.zeros((4, 3)), np.zeros((4, 2))]])
def test_a_table_of_the_wrong_shape_is_refused(discs):
    with pytest.raises(InputError, match=r"'discs' as an array \(rows, 3\) for each scenario"):
        flown(DISCS, world([1, 1]) | {"discs": discs})
