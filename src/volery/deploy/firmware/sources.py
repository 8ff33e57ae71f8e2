"""The files of each target, filled in from templates."""

from pathlib import Path, PurePosixPath

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from volery.deploy.firmware.functions import c_functions
from volery.deploy.firmware.interface import named_interface
from volery.deploy.firmware.names import comment
from volery.runs.controller import Candidate
from volery.simulation.swarm import SwarmTask
from volery.support.errors import InputError
from volery.tasks.follow.deployed import deployed_onboard, speed_limit
from volery.tasks.follow.firmware.interface import check_fits_autopilot, follower_interface
from volery.tasks.follow.task import Follow

_TEMPLATES = Path(__file__).with_name("templates")

TARGETS = {
    "c": {"c": "."},
    "crazyflie": {"crazyflie": ".", "c": "src", "link": "src"},
    "paparazzi": {"paparazzi": ".", "c": "sw/airborne/modules/volery", "link": "sw/airborne/modules/volery"},
}
"""The folders of templates that make up each target, and where their files go."""


def firmware_sources(candidate: Candidate, target: str, about: str = "") -> dict[PurePosixPath, str]:
    task = candidate.task
    if not isinstance(task, SwarmTask):
        raise InputError("is a program, and only a controller made of equations exports as C")
    if isinstance(task, Follow):
        onboard, interface = deployed_onboard(task), follower_interface(task)
        if target != "c":
            check_fits_autopilot(task, target)
    elif target == "c":
        onboard = task.traced.onboard
        interface = named_interface(onboard)
    else:
        raise InputError(f"is not a follower, which the {target} sources are written for; use --target c")

    environment = Environment(
        loader=FileSystemLoader([_TEMPLATES, _TEMPLATES.parents[2] / "tasks/follow/firmware/templates"]),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["comment"] = comment
    facts = {
        "about": about,
        "dt": onboard.dt,
        "max_speed": speed_limit(task) if isinstance(task, Follow) else None,
        "ranked": "rank" in onboard.told,
        "interface": interface,
        "functions": c_functions(onboard, candidate.genome, interface),
    }
    return {
        PurePosixPath(
            place, name.removeprefix(f"{folder}/").removesuffix(".jinja")
        ): environment.get_template(name).render(facts)
        for folder, place in TARGETS[target].items()
        for name in environment.list_templates(["jinja"])
        if name.startswith(f"{folder}/")
    }
