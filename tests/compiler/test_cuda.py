"""The CUDA kernel gives the CPU's bits. NVRTC compiles it; without a GPU, the same source runs on the host."""

import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

import casadi as ca
import numpy as np
import pytest

import volery
from tests.compiler.host_cupy import HostCupy
from volery.compiler import cuda, lowering
from volery.compiler.agent import ProgramBuilder
from volery.compiler.kernel import Simulation
from volery.engine.compute import Compute

if not os.environ.get("CI") and not (importlib.util.find_spec("cupy") and shutil.which("g++")):
    pytest.skip('needs the extra "cuda" and g++', allow_module_level=True)

FORMATION = Path(__file__).parents[2] / "examples" / "formation.toml"
HAS_GPU = (
    bool(shutil.which("nvidia-smi")) and not subprocess.run("nvidia-smi", capture_output=True).returncode
)


@pytest.fixture
def host(monkeypatch, tmp_path):
    stand_in, by_nvrtc = HostCupy(tmp_path), cuda.compiled

    def by_both(source, capability):
        machine_code = by_nvrtc(source, capability)
        assert machine_code.startswith(b"\x7fELF")
        stand_in.build(source, machine_code)
        return machine_code

    monkeypatch.setattr(cuda, "compiled", by_both)
    monkeypatch.setitem(sys.modules, "cupy", stand_in)
    cuda._loaded.cache_clear()
    yield stand_in
    cuda._loaded.cache_clear()


@pytest.fixture
def gpu(request):
    """The real one, where there is one."""
    if not HAS_GPU:
        request.getfixturevalue("host")


@pytest.mark.parametrize(
    ("experiment", "settings"),
    [
        ("follow-thesis", {"task.duration": 10}),
        ("follow", {"task.duration": 10, "task.conditions": "harsh", "task.followers": 4}),
        ("flock", {"task.duration": 2}),
    ],
)
def test_scores_are_the_cpus(gpu, experiment, settings):
    on_cpu, on_gpu = (volery.Problem(experiment, settings=settings, device=d) for d in ("cpu", "cuda"))
    genomes = on_cpu.space.start + np.random.default_rng(0).normal(0, 0.3, (23, on_cpu.space.size))
    if "rate" in on_cpu.space.parts:
        genomes[:, list(on_cpu.space.choices)] = np.arange(23)[:, None]
    expected = on_cpu.score(genomes, trials=5)
    assert len(np.unique(next(iter(expected.values())))) > 50
    # Many genomes share their scenarios' noise, and a few draw their own.
    for count in (23, 3):
        for name, values in on_gpu.score(genomes[:count], trials=5).items():
            np.testing.assert_array_equal(values, expected[name][:count], err_msg=name)


def test_every_operation_is_the_cpus(gpu):
    def step(me):
        x, y = me.given("x", 2).elements()
        operations = [
            op for op in lowering._ON_NUMBERS | lowering._ON_TRUTHS if op not in (ca.OP_ASSIGN, ca.OP_LIFT)
        ]
        unary = {op for op in operations if f"{ca.SX.binary(op, x, y)}" == f"{ca.SX.binary(op, x, x)}"}
        values = [ca.SX.unary(op, x) if op in unary else ca.SX.binary(op, x, y) for op in operations]
        me.values = [
            *values,
            ca.fmin(x, np.inf),
            me.scheduled(np.array([[1.0], [2.0]])),
            me.delayed("x", x, 1),
        ]

    builder = ProgramBuilder(agents=1, ticks=2)
    builder.each_tick(step)
    simulation = Simulation(builder.program)
    numbers = [0, 1e-40, 0.3, -0.7, 1, -2, 2.5, 40, 1e30, -np.inf, np.nan]
    pairs = np.array([(x, y) for x in numbers for y in numbers])[:, None]
    rows = simulation.scenarios(np.arange(len(pairs), dtype=np.uint64), {"x": pairs})
    expected, found = (
        simulation.final(["values"], np.zeros((1, 0)), rows, Compute(1, device))["values"]
        for device in ("cpu", "cuda")
    )
    np.testing.assert_array_equal(found, expected)


def test_a_run_in_several_launches_gives_the_cpus_controller(host, tmp_path):
    host.free_bytes = 100_000
    settings = {
        "search.generations": 2,
        "task.duration": 1,
        "champion.final_trials": 10,
        "champion.trials": 10,
    }
    for device in ("cpu", "cuda"):
        volery.evolve(FORMATION, tmp_path / device, settings=settings, device=device, report=False)
    assert len(host.launches) > 6 and max(host.launches) < 512
    assert (tmp_path / "cuda/controller.json").read_bytes() == (tmp_path / "cpu/controller.json").read_bytes()


def test_without_a_gpu_the_command_says_so_and_writes_nothing(tmp_path):
    command = [sys.executable, "-m", "volery", "evolve", "flock", "--device", "cuda"]
    hidden = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    ended = subprocess.run(command, cwd=tmp_path, env=hidden, capture_output=True, text=True)
    assert ended.returncode == 2 and ended.stderr.startswith("volery: --device cuda: no NVIDIA GPU")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("experiment", "message"), [("flock", r'"volery\[cuda\]"'), ("lawnmower", "only on the CPU")]
)
def test_nor_does_a_missing_extra_or_a_discrete_task_fall_back(monkeypatch, tmp_path, experiment, message):
    monkeypatch.setitem(sys.modules, "cupy", None)
    with pytest.raises(volery.InputError, match=message):
        volery.evolve(experiment, tmp_path / "run", device="cuda")
    assert not list(tmp_path.iterdir())
