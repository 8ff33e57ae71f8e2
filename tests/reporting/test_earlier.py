"""A page, film or figure replaces an earlier one of ours, and nothing else."""

import shutil
from pathlib import Path

import pytest
from matplotlib.figure import Figure
from PIL import Image

import volery

ROOT = Path(__file__).parents[2]
BUILDING = ROOT / "src/volery/sites/buildings/example.toml"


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
    path.write_bytes(ours + b"\n")
    write(lawn, path)
    assert path.read_bytes() == ours


@pytest.mark.parametrize("name", ["follow.gif", "facade.gif"])
def test_the_readmes_films_can_be_made_again(lawn, tmp_path, name):
    path = Path(shutil.copy(ROOT / "docs/images" / name, tmp_path))
    filmed(lawn, path)
    assert path.read_bytes() != (ROOT / "docs/images" / name).read_bytes()
