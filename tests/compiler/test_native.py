"""Machine code loads wherever memory happens to be free, and with the options of other systems."""

import subprocess
import sys
from types import SimpleNamespace

import llvmlite.binding as llvm
import pytest

from volery.compiler import native

SOURCE = """
define void @scale(ptr %at) {
  %x = load float, ptr %at
  %y = fmul float %x, 1.25
  store float %y, ptr %at
  ret void
}
"""
# Leaves the process single free pages, each four gigabytes from the next, as large arrays can.
CROWDED = """
import ctypes, mmap, sys
from volery.compiler.native import compile_function

compile_function(sys.argv[1] + "; first", "scale", (ctypes.c_void_p,))
libc = ctypes.CDLL(None)
libc.mmap.restype = ctypes.c_size_t
def reserved(size):
    return libc.mmap(None, ctypes.c_size_t(size), 0, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS, -1, None)
holes = []
for _ in range(20):
    wall = reserved(2**32 + mmap.PAGESIZE)
    while (page := reserved(mmap.PAGESIZE)) > wall:
        pass
    holes.append(page)
for hole in holes:
    libc.munmap(ctypes.c_size_t(hole), ctypes.c_size_t(mmap.PAGESIZE))
value = ctypes.c_float(4)
compile_function(sys.argv[1], "scale", (ctypes.c_void_p,))(ctypes.addressof(value))
print(value.value)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="lays memory out as Linux does")
def test_code_reaches_its_constants_in_a_crowded_process():
    ended = subprocess.run([sys.executable, "-c", CROWDED, SOURCE], capture_output=True, text=True)
    assert ended.stdout.strip() == "5.0", ended.stderr


@pytest.mark.skipif(sys.platform == "darwin", reason="macOS cannot load that kind")
def test_windows_gets_the_one_kind_of_object_that_it_can_load(monkeypatch):
    triples, by_llvm = [], llvm.create_mcjit_compiler

    def recording(module, machine, **options):
        triples.append(machine.triple)
        return by_llvm(module, machine, **options)

    monkeypatch.setattr(native, "platform", SimpleNamespace(machine=lambda: "AMD64"), raising=False)
    monkeypatch.setattr(llvm.targets, "os", SimpleNamespace(name="nt"))
    monkeypatch.setattr(llvm, "create_mcjit_compiler", recording)
    native.compile_function.__wrapped__(SOURCE, "scale", ())
    assert triples[0].endswith("-elf")
