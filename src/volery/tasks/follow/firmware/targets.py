"""What `volery export` can make of a follower."""

from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from volery.compiler.onboard import Onboard
from volery.deploy.firmware.sources import Firmware, target_folders
from volery.tasks.follow.deployed import deployed_onboard
from volery.tasks.follow.firmware.interface import follower_interface
from volery.tasks.follow.firmware.swarm import swarm_firmware, swarm_folders
from volery.tasks.follow.task import Follow

_TEMPLATES = Path(__file__).with_name("templates")
_APPS = {
    name: {_TEMPLATES / name: ".", **swarm_folders(sources), _TEMPLATES / "link": sources}
    for name, sources in {"crazyflie": "src", "paparazzi": "sw/airborne/modules/volery"}.items()
}
"""Each is a folder of templates, and says where in it the swarm core and the glue that both share go."""


def follower_firmware(task: Follow, _onboard: Onboard, genes: NDArray[Any], target: str) -> Firmware:
    folders = target_folders(target, {"swarm": swarm_folders(), **_APPS})
    if target != "c":
        return swarm_firmware(task, genes, folders)
    onboard = deployed_onboard(task)
    return Firmware(onboard, follower_interface(task, onboard), folders)
