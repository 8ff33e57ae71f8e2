"""What `volery export` can make of a follower."""

from pathlib import Path

from volery.compiler.onboard import Onboard
from volery.deploy.firmware.sources import C_TEMPLATES, Firmware, target_folders
from volery.support.errors import InputError
from volery.tasks.follow.deployed import deployed_onboard, speed_limit
from volery.tasks.follow.firmware.interface import follower_interface
from volery.tasks.follow.task import Follow

_TEMPLATES = Path(__file__).with_name("templates")
_APPS = {
    name: {_TEMPLATES / name: ".", C_TEMPLATES: sources, _TEMPLATES / "link": sources}
    for name, sources in {"crazyflie": "src", "paparazzi": "sw/airborne/modules/volery"}.items()
}
"""Each is a folder of templates, and says where in it the controller and the link to the leader go."""


def follower_firmware(task: Follow, onboard: Onboard, target: str) -> Firmware:
    folders = target_folders(target, _APPS)
    if target in _APPS and task.controller.filter.compass_noise is not None:
        raise InputError(
            f"its filter needs compasses, which the {target} sources do not read;"
            " use --target c, and fill in heading_difference"
        )
    facts = {"max_speed": speed_limit(task), "ranked": "rank" in onboard.told}
    return Firmware(deployed_onboard(task), follower_interface(task), folders, facts)
