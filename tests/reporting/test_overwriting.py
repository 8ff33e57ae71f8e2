"""A page, film or figure replaces an earlier one of ours, and nothing else."""

from pathlib import Path

import pytest
from matplotlib.figure import Figure
from PIL import Image

import volery

ROOT = Path(__file__).parents[2]
BUILDING = ROOT / "src/volery/sites/buildings/example.toml"


@pytest.fixture(autouse=True)
def _nothing_written_yet(tmp_path, monkeypatch):
    monkeypatch.setattr("volery.reporting.overwriting.user_cache_path", lambda _: tmp_path / "cache")


def filmed(lawn, path):
    volery.simulate(lawn, path)


def plotted(lawn, path):
    volery.evaluate(lawn, trials=2, plot=path, progress=False)


def surveyed(_lawn, path):
    volery.site(BUILDING, out=path)


@pytest.mark.parametrize(
    ("write", "name"),
    [
        (filmed, "index.HTML"),
        (filmed, "clip.gif"),
        (plotted, "paper.pdf"),
        (plotted, "sketch.svg"),
        (plotted, "photo.png"),
        (surveyed, "plan.svg"),
    ],
)
def test_a_users_file_is_kept_and_ours_is_replaced(lawn, tmp_path, write, name):
    path = tmp_path / name
    if write is not filmed:
        Figure().savefig(path)
    elif name == "clip.gif":
        Image.new("RGB", (480, 320), "red").save(path)
    else:
        path.write_text("<!doctype html><title>Notes on Volery</title>")
    theirs = path.read_bytes()
    with pytest.raises(volery.InputError, match=f"{name}: already holds something else"):
        write(lawn, path)
    assert path.read_bytes() == theirs

    path.unlink()
    write(lawn, path)
    ours = path.read_bytes()
    written = path.stat().st_ino
    write(lawn, path)
    assert path.read_bytes() == ours
    assert path.stat().st_ino != written

    path.write_bytes(ours + b"touched up by hand")
    with pytest.raises(volery.InputError, match="already holds something else"):
        write(lawn, path)
    assert path.read_bytes().endswith(b"by hand")
