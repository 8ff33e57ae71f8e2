"""Each stated limit is refused by name, in a process that could not hold the job."""

import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="caps memory as Linux does")

CAPPED = """
import resource
resource.setrlimit(resource.RLIMIT_DATA, (450 * 2**20,) * 2)
from volery.cli import main
main()
"""
WALL = "[[walls]]\nstart = [0, 0]\nend = [4000, 0]\nheight = 900"


def balanced_sum(depth):
    return f"({balanced_sum(depth - 1)} + {balanced_sum(depth - 1)})" if depth else "1"


FILES = {
    "wall.toml": WALL,
    "wide.txt": f"# experiment: facade\nif {balanced_sum(11)} < 1 then swap else swap",
    "deep.txt": "# experiment: lawnmower\n" + "frog(" * 31 + "mow" + ")" * 31,
}


@pytest.mark.parametrize(
    ("command", "limit"),
    [
        ("evaluate builtin:follow-link --set task.followers=1024", "1023"),
        ("evolve flock --set task.drones=1025", "1,024"),
        ("evaluate builtin:facade --set task.drones=1025", "1024"),
        ("site wall.toml", "1,000,000"),
        ("evaluate builtin:follow --set task.duration=100001", "100000"),
        ("evolve follow --set search.population=1000002", "1000000"),
        ("evolve lawnmower --set search.population=1000001", "1000000"),
        ("show wide.txt", "2,000 nodes"),
        ("show deep.txt", "depth limit of 30"),
        *((f"{command} huge.{kind}", "512 MB") for command, kind in [
            ("show", "json"), ("evolve", "toml"), ("localize", "csv"), ("site", "geojson"),
        ]),
        ("evaluate builtin:follow --trials 10000001", "10,000,000"),
        ("simulate builtin:follow-link --set task.followers=99 --set task.duration=25001 --out x.csv", "50,000,000"),
    ],
)  # fmt: skip
def test_a_job_past_a_limit_is_refused(tmp_path, command, limit):
    for name in set(command.split()) & FILES.keys():
        (tmp_path / name).write_text(FILES[name])
    if "huge" in command:
        with (tmp_path / command.split()[-1]).open("wb") as sparse:
            sparse.truncate(512 * 2**20 + 1)
    before = set(tmp_path.iterdir())
    ended = subprocess.run(
        [sys.executable, "-c", CAPPED, *command.split()],
        cwd=tmp_path,
        # Each of BLAS's threads reserves memory, and their number follows the machine's cores.
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
    )
    assert ended.returncode == 2 and limit in ended.stderr and ended.stderr.count("\n") == 1, ended.stderr
    assert set(tmp_path.iterdir()) == before
