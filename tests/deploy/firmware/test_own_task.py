"""Any task in equations exports, under its own names."""

import ctypes
import subprocess

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import volery
from benchmarks.cortex_m4 import STRICT
from tests.deploy.firmware.tools import library, needs, saved
from volery.deploy.firmware.names import comment, identifiers
from volery.runs.experiment import Experiment

TASK = """
import casadi as ca
from volery import Role, SwarmTask
from volery.simulation.tallies import cost

FUNCTIONS = [ca.sin, ca.cos, ca.tan, ca.atan, ca.exp, ca.expm1, ca.log, ca.log1p, ca.tanh, ca.asin, ca.acos, ca.erf,
             ca.sqrt, ca.floor, ca.ceil, ca.sign, ca.sinh, ca.asinh, lambda x: x ** 1.7, lambda x: ca.fmod(x, 0.3)]

class Own(SwarmTask):
    def swarm_size(self): return 2
    def start(self, me): me.position, me.total = [0, 0], 0
    def move(self, me): me.position += me.total
    def sense(self, me): return {"offset": me.position, "int": 0, "_größe": 0}
    def judge(self, me): return {"cost": cost(me.total)}

    def control(self, board, inputs):
        x = inputs.offset[0]
        left, right = board.recall("left", board.told("state", [1, 2])), board.recall("NAN", [0, 0])
        board.keep("left", right)
        board.keep("NAN", left)
        total = board.recall("total", board.told("first total", 0)) + inputs.int * board.genes("gain", start=2)
        board.keep("total", total)
        late = board.delayed("x; int evil = 1 /*", [inputs.offset[1], inputs._größe], 3)
        return {"total": total, "swapped": left, "late": late, "maths": [f(x) for f in FUNCTIONS]}

class Bare(Own):
    def sense(self, me): return {}
    def control(self, board, inputs): return {"total": board.genes("gain")}

class Pair(Own):
    def swarm_roles(self):
        def control(value): return lambda board, _: {"total": board.genes("gain", low=value, high=value)}
        return {"first": Role(1, control=control(3)), "second": Role(1, control=control(7))}

class Fragile(Own):
    def sense(self, me): return {"offset": me.position}
    def control(self, board, inputs):
        x, y = inputs.offset[0], inputs.offset[1]
        count, least = board.recall("failed_steps", 0), board.recall("least", float("inf"))
        board.keep("failed_steps", count + ca.sqrt(x) + 0 * board.genes("gain"))
        board.keep("least", ca.if_else(x > 1e9, x, least))
        late = board.delayed("late", 1 / (x - 9), 2)
        return {"total": ca.fmin(count, 100), "others": [ca.sqrt(y), ca.fmin(late, 100)]}
"""
USE = """
#include "volery.h"
static volery_state state;
void start(void) { const float first[] = {5, 6}; volery_init(&state, first, 10); }
void step(const float *x, volery_output *out) {
  volery_input in = {.offset = {x[0], x[1]}, .int_ = x[2], .gr_e = x[3]};
  volery_step(&state, &in, out);
}
"""


def exported(folder, class_name, about="", **options):
    (folder / "own.py").write_text(TASK)
    (folder / "own.toml").write_text(
        f'[task]\nname = "own.py:{class_name}"\ndt = 0.01\n[search]\nalgorithm = "es"'
    )
    task = Experiment.load(folder / "own.toml").stages[-1].task
    controller = saved(folder / "controller.json", task, about)
    volery.export(controller, folder / "c", on=folder / "own.toml", **options)
    return controller


@needs("cc")
def test_its_functions_memory_and_delays_are_right_and_its_text_stays_text(tmp_path):
    from scipy.special import erf

    controller = exported(tmp_path, "Own", about="*/ #error out\n#error /* ??/\n\\")
    (tmp_path / "use.c").write_text(USE)
    code = library(tmp_path, [tmp_path / "use.c", tmp_path / "c/volery.c"], [tmp_path / "c"])()
    inputs = np.random.default_rng(0).uniform(0.05, 0.95, (10, 4)).astype(np.float32)
    outputs = np.zeros((10, 25), np.float32)
    code.start()
    for given_row, row in zip(inputs, outputs, strict=True):
        code.step(given_row.ctypes, ctypes.c_void_p(row.ctypes.data))

    gain = float(volery.show(controller, on=tmp_path / "own.toml").split("gain:")[1])
    np.testing.assert_allclose(outputs[:, 0], 10 + gain * inputs[:, 2].cumsum(), rtol=1e-3)
    np.testing.assert_array_equal(outputs[:, 1:3], [[5, 6], [0, 0]] * 5)
    np.testing.assert_array_equal(outputs[:, 3:5], np.vstack([np.zeros((3, 2)), inputs[:-3, [1, 3]]]))
    x = inputs[:, 0].astype(float)
    functions = [np.sin, np.cos, np.tan, np.arctan, np.exp, np.expm1, np.log, np.log1p, np.tanh, np.arcsin]
    functions += [np.arccos, erf, np.sqrt, np.floor, np.ceil, np.sign, np.sinh, np.arcsinh]
    np.testing.assert_allclose(outputs[:, 5:].T, [*(f(x) for f in functions), x**1.7, x % 0.3], atol=1e-5)
    assert "at 100 Hz" in (tmp_path / "c/volery.h").read_text()

    with pytest.raises(volery.InputError, match="--on"):
        volery.export(controller, tmp_path / "other")
    with pytest.raises(volery.InputError, match="no --target 'crazyflie'"):
        volery.export(controller, tmp_path / "other", target="crazyflie", on=tmp_path / "own.toml")


@needs("cc")
def test_a_controller_with_no_inputs_and_no_memory_is_valid_c(tmp_path):
    exported(tmp_path, "Bare")
    subprocess.run(["cc", *STRICT, "-fsyntax-only", tmp_path / "c/volery.c"], check=True)


@needs("cc")
def test_a_failed_step_gives_zeros_and_spoils_no_later_one(tmp_path):
    exported(tmp_path, "Fragile")
    (tmp_path / "use.c").write_text("""
#include "volery.h"
static volery_state state;
void start(void) { volery_init(&state); }
int step(const volery_input *in, volery_output *out) { volery_step(&state, in, out); return state.failed_steps; }
""")
    code = library(tmp_path, [tmp_path / "use.c", tmp_path / "c/volery.c"], [tmp_path / "c"])()
    code.start()
    out = np.full(3, np.nan, np.float32)
    for inputs, outputs, failed_steps in [
        ((1, 4), (0, 2, 0), 0),
        ((-1, 4), (0, 0, 0), 1),  # The memory would be NaN,
        ((np.inf, 4), (0, 0, 0), 2),  # or infinite,
        ((9, 4), (0, 0, 0), 3),  # or the delay line would.
        ((25, 9), (1, 3, 0), 0),
        ((4, -1), (0, 0, 0), 1),  # Only an output is NaN, so the memory moves on.
        ((1, 1), (8, 1, 1 / 16), 0),
    ]:
        assert code.step(np.array(inputs, np.float32).ctypes, out.ctypes) == failed_steps
        assert out == pytest.approx(outputs)


def test_each_role_exports_with_its_own_genes(tmp_path):
    with pytest.raises(volery.InputError, match="first, second; choose one with --role"):
        exported(tmp_path, "Pair")
    exported(tmp_path, "Pair", role="second")
    assert "out->total = 7.0f;" in (tmp_path / "c/volery.c").read_text()


@given(st.lists(st.text() | st.sampled_from(["int", "int_", "a b", "a_b", "A_B", "1"]), unique=True))
def test_any_names_become_different_identifiers(names):
    words = identifiers(names)
    assert len(set(words)) == len(names)
    assert all(word.isascii() and word.isidentifier() and word != "int" for word in words)


@given(st.text(alphabet="*/?\\\n\r a\N{RIGHT-TO-LEFT OVERRIDE}"))
def test_any_text_stays_inside_its_comment(text):
    assert set(comment(text)) <= set("/ a")
