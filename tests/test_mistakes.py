"""A user's class gets its checks and its line, wherever it was defined."""

import importlib
import linecache
import sys

import pytest

import volery

SOURCE = """\
import numpy as np
from volery import SwarmTask, Vehicle, cost

class Drift(Vehicle, SwarmTask):
    def swarm_size(self): return 1
    def start(self, me): self.hover(me, [0, 0])
    def move(self, me): self.fly(me, self.dt)
    def sense(self, me): return {"x": me.position}
    def control(self, board, inputs): return {"command": board.genes("v", 2)}
    def judge(self, me): return {"east": cost(me.position[0])}
"""


@pytest.fixture
def package(tmp_path, monkeypatch):
    """Makes `lab.tasks` importable, with the source given."""

    def install(source):
        (tmp_path / "lab").mkdir()
        (tmp_path / "lab" / "__init__.py").touch()
        (tmp_path / "lab" / "tasks.py").write_text(source)
        monkeypatch.syspath_prepend(tmp_path)

    yield install
    for name in [name for name in sys.modules if name.partition(".")[0] == "lab"]:
        del sys.modules[name]


def in_a_notebook(source, monkeypatch):
    """As IPython runs a cell: in a module without a file, with the text only in `linecache`."""
    monkeypatch.setitem(linecache.cache, "<cell-3>", (len(source), None, source.splitlines(True), "<cell-3>"))
    namespace = {"__name__": "notebook"}
    exec(compile(source, "<cell-3>", "exec"), namespace)
    return namespace["Drift"]


@pytest.mark.parametrize("home", ["<cell-3>", "tasks.py"])
@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ('"command"', '"comand"', "line 9: nothing reads the field"),
        ("cost(me.position[0])", "cost(1 if me.position[0] else 0)", "line 10: Python cannot branch"),
        ("[0, 0]", "np.linspace(0, 1, -2)", "line 6: ValueError: Number of samples"),
        ("self.fly(me, self.dt)", "me.positon = me.position + me.command", "line 7: .*mean 'position'"),
    ],
)
def test_a_mistake_is_told_by_its_line(package, monkeypatch, home, right, wrong, message):
    source = SOURCE.replace(right, wrong)
    if home == "tasks.py":
        package(source)
        drift = importlib.import_module("lab.tasks").Drift
    else:
        drift = in_a_notebook(source, monkeypatch)
    with pytest.raises(volery.InputError, match=f"{home}, {message}") as refusal:
        drift(name="drift").space()
    assert wrong in str(refusal.value)
