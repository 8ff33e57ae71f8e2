import pytest
from typer.testing import CliRunner

import volery
from tests.deploy.firmware.tools import follower_file
from volery.cli import app


def test_the_command_writes_the_same_two_files_each_time(tmp_path):
    (tmp_path / "empty").mkdir()
    for name in ("new/folder", "empty"):
        arguments = ["export", "builtin:follow-link", "--target", "c", "--out", str(tmp_path / name)]
        assert CliRunner().invoke(app, arguments, catch_exceptions=False).exit_code == 0
    first, second = (
        {f.name: f.read_text() for f in (tmp_path / n).iterdir()} for n in ("new/folder", "empty")
    )
    assert first == second
    assert first.keys() == {"volery.h", "volery.c"}


@pytest.mark.parametrize(("file", "out"), [("out/volery.c", "out"), ("out/.notes", "out"), ("out", "out")])
def test_nothing_is_written_over(tmp_path, file, out):
    (tmp_path / file).parent.mkdir(exist_ok=True)
    (tmp_path / file).write_text("mine")
    with pytest.raises(volery.InputError, match=r"already holds|cannot write"):
        volery.export("builtin:follow-link", tmp_path / out)
    assert [path.read_text() for path in tmp_path.rglob("*") if path.is_file()] == ["mine"]


@pytest.mark.parametrize(
    ("controller", "options", "message"),
    [
        ("builtin:follow-link", {"target": "crazyfly"}, "Did you mean 'crazyflie'"),
        ("builtin:follow-link", {"settings": "task.dt=0.02"}, "builtin:follow-link: runs at 50 Hz.* 20 Hz"),
        ("builtin:follow-link", {"settings": "task.range_noise=0.3"}, "has no effect"),
        ("builtin:3cee58e6", {}, "is a program"),
    ],
)
def test_what_cannot_be_exported_is_refused_with_nothing_written(tmp_path, controller, options, message):
    with pytest.raises(volery.InputError, match=message):
        volery.export(controller, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("written", [0, 6])
def test_a_killed_export_is_finished_by_the_same_one_and_by_no_other(tmp_path, written):
    files = volery.export("builtin:weave", tmp_path, target="paparazzi")
    whole = {path: path.read_bytes() for path in files}
    with pytest.raises(volery.InputError, match="already holds"):
        volery.export("builtin:weave", tmp_path, target="paparazzi")
    files[written].rename(files[written].with_name(f".partial-1-{files[written].name}"))
    for path in files[written + 1 :]:
        path.unlink()
    if written == 6:
        with pytest.raises(volery.InputError, match="already holds"):
            volery.export("builtin:fixed-offset", tmp_path, target="paparazzi")
    volery.export("builtin:weave", tmp_path, target="paparazzi")
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == whole


def test_a_compass_is_one_more_input_which_no_app_supplies(tmp_path):
    file = follower_file(
        tmp_path / "c.json", {"kind": "fixed-offset", "filter": {"kind": "thesis", "compass_noise": 0.1}}
    )
    with pytest.raises(volery.InputError, match="needs compasses"):
        volery.export(file, tmp_path / "out", target="paparazzi")
    volery.export(file, tmp_path / "out")
    assert "float leader_yaw_rate;\n  float heading_difference;\n}" in (tmp_path / "out/volery.h").read_text()
