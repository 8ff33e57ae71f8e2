"""Starting and stopping `gz sim`. Scripts stand in for the ways in which it can fail."""

import os
import select
import shutil
import subprocess
import sys

import numpy as np
import pytest

import volery
from volery.deploy.physics import gazebo
from volery.deploy.physics.scene import Scene
from volery.models.quadrotor import Airframe
from volery.support.errors import InputError

FLY = "import volery; volery.simulate('builtin:follow-link', simulator='gazebo', settings={'task.duration': 5000})"


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Puts a `gz` first on the PATH. Returns a pipe that it writes a line to, and that closes when it has ended."""
    os.mkfifo(pipe := tmp_path / "alive")
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)

    def write(script):
        (tmp_path / "gz").write_text(f"#!/bin/sh\nexec 9>'{pipe}'\necho >&9\n{script}\n")
        (tmp_path / "gz").chmod(0o755)
        monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
        return reader

    yield write
    os.close(reader)


def hovering():
    body = np.array([[0, 0, 2, 1, *[0] * 9]], float)
    return gazebo.find_gazebo()(Scene(Airframe(), body, np.full(1, 0.4), 0.05))


def heard(pipe):
    assert select.select([pipe], [], [], 60)[0]
    return os.read(pipe, 1)


def test_without_gazebo_the_message_says_how_to_get_it(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match=r"(?s)no `gz` on the PATH.*micromamba create"):
        volery.evaluate("builtin:follow-link", simulator="gazebo")


@pytest.mark.parametrize(
    "script",
    [
        "echo no such world; exit 1",
        "echo '[error] [PythonSystemLoader.cc:80] no such world'; sleep 600 & wait",
    ],
    ids=["it exits", "it runs on without its Python"],
)
def test_a_gazebo_that_fails_is_quoted_and_stopped(install, script):
    pipe = install(script)
    with pytest.raises(InputError, match="no such world"):
        volery.simulate("builtin:follow-link", simulator="gazebo")
    assert (heard(pipe), heard(pipe)) == (b"\n", b"")


@pytest.mark.parametrize("real", [False, pytest.param(True, marks=pytest.mark.gazebo)])
def test_gazebo_ends_even_if_volery_is_killed(install, real, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    gz = shutil.which("gz")
    pipe = install(f"PATH=\"$(dirname '{gz}'):$PATH\" '{gz}' \"$@\"" if real else "sleep 600")
    with subprocess.Popen([sys.executable, "-c", FLY]) as command:
        assert heard(pipe) == b"\n"
        with pytest.raises(subprocess.TimeoutExpired):
            command.wait(10 if real else 0.1)
        assert list(tmp_path.glob("volery-gazebo-*"))
        command.kill()
    assert heard(pipe) == b""
    assert not list(tmp_path.glob("volery-gazebo-*/world.sdf"))


def test_gazebo_inherits_no_relay_or_transport_and_keeps_off_the_usual_ports(install, tmp_path, monkeypatch):
    given = {
        "RELAY": "127.0.0.2",
        "TRANSPORT_IMPLEMENTATION": "zenoh",
        "IP": "127.0.0.2",
        "CONFIG_PATH": "/share",
    }
    for name, value in given.items():
        monkeypatch.setenv(f"GZ_{name}", value)
    install(f"env | grep ^GZ_ > '{tmp_path}/seen'")
    with pytest.raises(InputError, match="stopped answering"), hovering():
        pass
    seen = dict(line[3:].split("=", 1) for line in (tmp_path / "seen").read_text().splitlines())
    assert [seen.get(name) for name in given] == [None, "zeromq", "127.0.0.1", "/share"]
    assert len({seen["DISCOVERY_MSG_PORT"], seen["DISCOVERY_SRV_PORT"], "10317", "10318"}) == 4


@pytest.mark.gazebo
@pytest.mark.parametrize("namespaces", [True, False])
def test_gazebo_listens_on_no_interface_but_loopback(namespaces, monkeypatch):
    if not namespaces:
        monkeypatch.setattr(gazebo, "_isolation", lambda _: ())
    with hovering() as physics:
        physics.fly(np.zeros((1, 4)), np.zeros((1, 3)))
        rows = subprocess.check_output(["ss", "-Hntuap"], text=True).splitlines()
    hosts = {row.split()[4].rpartition(":")[0] for row in rows if '"gz' in row}
    assert hosts == (set() if namespaces else {"127.0.0.1"})
