"""`import`. Python keeps that word for itself, so the function is `import_`."""

from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any, Literal

from volery.api.options import check_extra, swarm_task_of
from volery.learners.action_bounds import action_bounds, joint_bounds
from volery.runs.controller import check_controller_name, save_controller
from volery.runs.experiment import section_of, table_of
from volery.runs.layers import Overrides
from volery.support.errors import InputError, suggestion
from volery.support.validation import naming


def import_(
    policy: str | Path | Mapping[str, str | Path],
    on: str | Path,
    out: str | Path,
    *,
    settings: Overrides = None,
    actions: Literal["own", "clip", "rescale"] = "own",
    output: str | None = None,
    overwrite: bool = False,
) -> Path:
    """Write an MLP or GRU in ONNX as a controller file for the experiment `on`. Returns `out`.

    Its input and output are laid out as `env`'s. It flies every controlled role, unless `policy` is a dict with
    a file for each. `actions` adds what a learner does outside its network: "clip" to the action space, or
    "rescale" -1 to 1 onto it. `output` names the action, where several of the graph's outputs could be it.
    """
    check_extra("volery import", "rl", "onnx")
    from volery.learners.onnx_import.graph import load_model
    from volery.learners.onnx_import.policy import RoleSpaces, imported_network

    check_controller_name(Path(out))
    if Path(out).exists() and not overwrite:
        raise InputError(f"{out}: exists already; choose another file, or add --overwrite")
    task = swarm_task_of(on, settings)
    inputs = task.traced.inputs
    outputs = {role: flown.outputs for role, flown in task.traced.team.policies.items()}
    widest = [max(sum(sizes.values()) for sizes in by_role.values()) for by_role in (inputs, outputs)]
    files, networks = _files(policy, list(inputs)), {}
    bounds = {role: action_bounds(task, role, inputs[role]) for role in files}
    if not isinstance(policy, Mapping):  # One policy for all roles has met only the action space of `env`.
        low, high = joint_bounds(bounds.values())
        bounds = {role: (low[: len(own)], high[: len(own)]) for role, (own, _) in bounds.items()}
    genes: dict[str, Any] = {}
    for role, file in files.items():
        spaces = RoleSpaces(inputs[role], outputs[role], *bounds[role], (widest[0], widest[1]))
        with naming(file), naming(f"for the role {role!r}") if len(files) > 1 else nullcontext():
            networks[role], own = imported_network(load_model(file), spaces, output, actions)
        genes |= {f"{role}.{name}" if len(files) > 1 else name: values for name, values in own.items()}
    imported = section_of("task", table_of(task) | {"imported": networks})
    about = f"Imported from {', '.join(dict.fromkeys(file.name for file in files.values()))}"
    save_controller(Path(out), imported, imported.space().decode(genes), about)
    return Path(out)


def _files(policy: Any, roles: list[str]) -> dict[str, Path]:
    given = policy if isinstance(policy, Mapping) else dict.fromkeys(roles, policy)
    for role in given.keys() - set(roles):
        raise InputError(f"{role!r} is no role with a controller. {suggestion(role, roles)}")
    for role in (role for role in roles if role not in given):
        raise InputError(f"the role {role!r} needs a policy too: {role}=FILE.onnx")
    return {role: Path(given[role]) for role in roles}
