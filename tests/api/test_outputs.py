"""An output file takes the place of an earlier one of its kind, and of nothing else."""

import errno
from pathlib import Path

import pytest

import volery

SHORT = {"task.duration": 1}
LOG = "t,own_vx,own_vy,own_ax,own_ay,own_yaw_rate,range,leader_vx,leader_vy,leader_ax,leader_ay,leader_yaw_rate\n"


def flight_log(path, distance=1.5):
    path.write_text(LOG + "".join(f"{n / 20},0,0,0,0,0,{distance},0,0,0,0,0\n" for n in range(20)))
    return path


def test_a_trace_replaces_only_a_trace(tmp_path):
    log = flight_log(tmp_path / "flight.csv")
    before = log.read_text()
    with pytest.raises(volery.InputError, match="already holds other data"):
        volery.simulate("builtin:weave", log, settings=SHORT)
    assert log.read_text() == before

    (tmp_path / "trace.csv").write_text("t,drone,x,y,z\n0,0,0,0,0\n")
    volery.simulate("builtin:weave", tmp_path / "trace.csv", settings=SHORT)
    assert len((tmp_path / "trace.csv").read_text().splitlines()) == 1 + 3 * 21


def test_nor_a_trace_that_the_leader_flies(tmp_path):
    path, text = tmp_path / "path.csv", "t,drone,x,y,z\n0,0,0,0,0\n9,0,1,1,0\n"
    path.write_text(text)
    (tmp_path / "link.csv").symlink_to(path)
    with pytest.raises(volery.InputError, match="a file that this command reads"):
        volery.simulate("builtin:weave", path, settings=SHORT | {"task.leader": tmp_path / "link.csv"})
    assert path.read_text() == text


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("flight.csv", "a file that this command reads"),
        ("other.csv", "other data"),
        ("mine.json", "end in .csv"),
    ],
)
def test_estimates_replace_only_estimates(tmp_path, name, message):
    before = flight_log(tmp_path / name).read_text()
    with pytest.raises(volery.InputError, match=message):
        volery.localize(flight_log(tmp_path / "flight.csv"), tmp_path / name)
    assert (tmp_path / name).read_text() == before


def test_ranges_in_millimetres_give_no_estimates(tmp_path):
    with pytest.raises(volery.InputError, match=r"range is often .* is it in m"):
        volery.localize(flight_log(tmp_path / "flight.csv", 1500), tmp_path / "out.csv", start=(1.5, 0, 0))
    assert not (tmp_path / "out.csv").exists()


def test_an_export_that_fills_the_disk_can_be_tried_again(tmp_path, monkeypatch):
    write, written = Path.write_text, []

    def with_room_for_six(path, *text, **options):
        if len(written) == 6:
            raise OSError(errno.ENOSPC, "No space left on device")
        written.append(path)
        return write(path, *text, **options)

    with monkeypatch.context() as patch, pytest.raises(volery.InputError, match="No space left"):
        patch.setattr(Path, "write_text", with_room_for_six)
        volery.export("builtin:weave", tmp_path, target="crazyflie")
    assert not list(tmp_path.iterdir())
    assert len(volery.export("builtin:weave", tmp_path, target="crazyflie")) > 6
