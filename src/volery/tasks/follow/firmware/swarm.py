"""The swarm's core as firmware: its equations' interface, and its message on the air."""

import zlib
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import NDArray

from volery.deploy.firmware.interface import Interface, Member, members
from volery.deploy.firmware.sources import C_TEMPLATES, Firmware, Folders
from volery.tasks.follow.deployed import speed_limit, swarm_core
from volery.tasks.follow.firmware.interface import check_rate
from volery.tasks.follow.messages import MESSAGE_SIZES
from volery.tasks.follow.swarm import member
from volery.tasks.follow.task import Follow

_USUAL_DRONES = 16
_STEPS: dict[str, list[float]] = {
    "motion": [2**-10, 2**-10, 2**-9, 2**-9, 2**-11],
    "mode": [1],
    "unled": [2**-5],
    "noise": [2**-14],
    "trouble": [2**-10],
    "trust": [2**-10],
    "position": [0, 0],
    "heading": [2**-12],
    "cruise": [2**-10, 2**-10],
}
"""Of each number of a message in 16 bits; 0 for a whole float."""
_HEIGHT_STEP, _HEAD, _CHECKSUM = 2**-8, 3, 4
_TOLD = {
    "rank": [Member("rank")],
    "drones": [Member("drones")],
    "typed": [Member("typed")],
    "leader_position": [Member("leader_x"), Member("leader_y")],
    "leader_heading": [Member("leader_heading")],
}


class Wire(NamedTuple):
    steps: list[float]
    size: int
    motion: int


def swarm_folders(place: str = ".") -> Folders:
    """The core's templates, whose files go to `place`."""
    return {C_TEMPLATES: place, Path(__file__).with_name("templates") / "swarm": place}


def swarm_firmware(task: Follow, genome: NDArray[Any], folders: Folders) -> Firmware:
    check_rate(task)
    places = task.shape.shape
    drones = max(_USUAL_DRONES, task.swarm_size()) if isinstance(places, str) else len(places) + 1
    onboard = swarm_core(task, drones)
    steps = [*(step for name in MESSAGE_SIZES for step in _STEPS[name]), _HEIGHT_STEP]
    interface = Interface(
        members(onboard.inputs), members(onboard.outputs), _TOLD, ("volery_swarm.c calls this.",)
    )
    facts = {
        "drones": drones,
        "wire": Wire(
            steps, _HEAD + sum(2 if step else 4 for step in steps) + _CHECKSUM, MESSAGE_SIZES["motion"]
        ),
        "max_speed": speed_limit(task),
        "blind": isinstance(task.controller, member.Member),
        "identity": zlib.crc32(genome.tobytes() + repr(places).encode()),
    }
    return Firmware(onboard, interface, folders, facts, prefix="volery_core")
