import importlib.util
import os
import shutil
import subprocess
import sys

import pytest

from tests.compiler.host_cupy import HostCupy
from volery.compiler import cuda

HAS_GPU = (
    bool(shutil.which("nvidia-smi")) and not subprocess.run("nvidia-smi", capture_output=True).returncode
)


@pytest.fixture
def needs_cuda():
    if not os.environ.get("CI") and not (importlib.util.find_spec("cupy") and shutil.which("g++")):
        pytest.skip('needs the extra "cuda" and g++')


@pytest.fixture
def host(needs_cuda, monkeypatch, tmp_path):
    stand_in, by_nvrtc = HostCupy(tmp_path), cuda.compiled

    def by_both(source, capability):
        machine_code = by_nvrtc(source, capability)
        assert machine_code.startswith(b"\x7fELF")
        stand_in.build(source, machine_code)
        return machine_code

    monkeypatch.setattr(cuda, "compiled", by_both)
    monkeypatch.setitem(sys.modules, "cupy", stand_in)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    cuda._loaded.cache_clear()
    yield stand_in
    cuda._loaded.cache_clear()


@pytest.fixture
def gpu(needs_cuda, request):
    """The real one, where there is one."""
    if not HAS_GPU:
        request.getfixturevalue("host")
