"""Every public function holds its arguments to their annotations."""

import inspect
import pickle
from pathlib import Path

import numpy as np
import pytest

import volery

PUBLIC = [
    name for name in dir(volery) if inspect.unwrap(getattr(volery, name)).__module__.startswith("volery.api")
]


@pytest.mark.parametrize("name", PUBLIC)
def test_a_wrong_type_is_refused_by_the_arguments_name(name):
    function = getattr(volery, name)
    parameters = inspect.signature(function).parameters.values()
    named = [p for p in parameters if p.kind != p.VAR_POSITIONAL]
    required = {p.name: 1 if p.annotation is int else "x" for p in named if p.default is p.empty}
    for p in parameters:
        with pytest.raises(volery.InputError, match=f"^{p.name}: should be .*, not <object"):
            if p.kind == p.VAR_POSITIONAL:
                function(object())
            else:
                function(**required | {p.name: object()})
    assert pickle.loads(pickle.dumps(function)) is function


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ({"seed": 1.5}, "seed: should be a whole number, not 1.5"),
        ({"seed": True}, "seed: should be a whole number"),
        ({"trials": float("nan")}, "trials: should be a whole number or None"),
        ({"trials": "8"}, "trials: should be a whole number"),
        ({"progress": "no"}, "progress: should be True or False"),
        ({"settings": {3: 4}}, "settings: should be a dict with text for keys or a list"),
        ({"metrics": [["mown"]]}, r"metrics: should be a list \(each text\)"),
        ({"on": "a\0b"}, "on: should be a path"),
        ({"on": "x" * 300}, "File name too long"),
    ],
)
def test_nearly_right_is_wrong(argument, message):
    with pytest.raises(volery.InputError, match=message):
        volery.evaluate("builtin:weave", **argument)


def test_a_tilde_is_the_home_folder_and_numpy_numbers_are_numbers(tmp_path, monkeypatch):
    home, here = tmp_path / "home", tmp_path / "here"
    here.mkdir()
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("USERPROFILE", str(home))
    monkeypatch.chdir(here)
    volery.Problem("lawnmower", threads=np.int64(1)).save("mow", "~/mower.json")
    volery.simulate("~/mower.json", Path("~/mown.csv"), seed=np.uint8(3))
    (result,) = volery.evaluate("~/mower.json", trials=2.0, metrics="mown")
    assert (result.trials, result.metrics["mown"].mean) == (2, 1)
    assert (home / "mown.csv").exists() and not list(here.iterdir())
