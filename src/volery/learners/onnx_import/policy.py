"""Finds a policy's observation, action and recurrent states among an ONNX graph's inputs and outputs."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np
import onnx
from numpy.typing import NDArray

from volery.compiler.machine import Floats
from volery.learners.onnx_import.builder import NetworkBuilder, Tensor, Variable
from volery.learners.onnx_import.graph import GraphReader
from volery.learners.onnx_import.operators import FLOATS, clipped
from volery.policies.imported import MAX_UNITS, ImportedNetwork
from volery.support.errors import InputError, suggestion

Actions = Literal["own", "clip", "rescale"]
"""What the learner did to the network's output before a step: nothing, clip it, or map -1 to 1 onto the bounds."""
_ACTION_NAMES = ("action", "actions")
_STATE_NAME = re.compile(r"(?i)^h[xs0]?(_|\.|$)|hidden|memory|recurrent|rnn|state_in")


class RoleSpaces(NamedTuple):
    """A role's observations and actions."""

    inputs: Mapping[str, int]
    outputs: Mapping[str, int]
    low: Floats
    high: Floats
    padded: tuple[int, int]
    """The sizes of an observation and an action in `volery.env`, which are the widest role's."""


def imported_network(
    model: onnx.ModelProto, spaces: RoleSpaces, output: str | None, actions: Actions
) -> tuple[ImportedNetwork, dict[str, NDArray[np.float32]]]:
    """With its genes. `output` names the action, where several outputs could be it."""
    graph, builder = model.graph, NetworkBuilder()
    reader, weights = GraphReader(model, builder), {tensor.name for tensor in graph.initializer}
    shapes = {x.name: _input_shape(x) for x in graph.input if x.name not in weights}
    observed = _observation_name(shapes, spaces)
    size, shape = sum(spaces.inputs.values()), shapes.pop(observed)
    slots = builder.observation((size,)).slots
    if padding := math.prod(shape) - size:
        slots = np.concatenate([slots, builder.variable(np.zeros(padding)).slots])
    states = {name: builder.memory(np.zeros(shape)) for name, shape in shapes.items()}
    reader.values |= {observed: Variable(slots.reshape(shape)), **states}
    reader.read(graph)

    sizes = {x.name: _output_size(x, reader) for x in graph.output}
    chosen = _action_name(sizes, spaces, output, reader)
    action = builder.variable(reader.tensor(chosen)).slots.ravel()[: len(spaces.low)]
    for state, name in _next_states(
        states, {name: size for name, size in sizes.items() if name != chosen}
    ).items():
        builder.keep(states[state], reader.tensor(name))
    limited = builder.variable(_limited(builder, Variable(action), spaces, actions))
    return builder.network(limited, spaces.inputs, spaces.outputs)


def _declared_shape(value: onnx.ValueInfoProto) -> tuple[int, ...]:
    """A dynamic size is that of the batch or the sequence, and so 1."""
    return tuple(max(1, dim.dim_value) for dim in value.type.tensor_type.shape.dim)


def _input_shape(value: onnx.ValueInfoProto) -> tuple[int, ...]:
    if value.type.tensor_type.elem_type not in FLOATS:
        raise InputError(f"the input {value.name!r:.60} should be a tensor of FLOAT or DOUBLE")
    return _declared_shape(value)


def _observation_name(shapes: Mapping[str, tuple[int, ...]], spaces: RoleSpaces) -> str:
    """The first input of the right size. A recurrent state may have that size too, and is then told by its name."""
    size = sum(spaces.inputs.values())
    fitting = [name for name, shape in shapes.items() if math.prod(shape) in (size, spaces.padded[0])]
    if not fitting or max(map(math.prod, shapes.values())) > MAX_UNITS:
        raise InputError(
            f"should take an observation of {size} numbers, {dict(spaces.inputs)}, in a batch of 1 or of any "
            f"size, but its inputs are shaped {shapes}"
        )
    return min(fitting, key=lambda name: bool(_STATE_NAME.search(str(name))))


def _output_size(value: onnx.ValueInfoProto, reader: GraphReader) -> int:
    found = reader.values.get(value.name)
    return math.prod(
        _declared_shape(value) if found is None or isinstance(found, InputError) else found.shape
    )


def _action_name(
    sizes: Mapping[str, int], spaces: RoleSpaces, output: str | None, reader: GraphReader
) -> str:
    if output is not None and output not in sizes:
        raise InputError(f"--output: it has no output {output!r}. {suggestion(output, sizes)}")
    named = [name for name in sizes if str(name).lower() in _ACTION_NAMES] if output is None else [output]
    candidates = named or list(sizes)
    fitting = [name for name in candidates if sizes[name] in (len(spaces.low), spaces.padded[1])]
    if candidates and candidates[0] not in fitting:
        # The action usually comes first. If that cannot be read, another output must not stand in for it.
        reader.tensor(candidates[0])
    if not fitting:
        raise InputError(
            f"should give an action of {len(spaces.low)} numbers, {dict(spaces.outputs)}, "
            f"but its outputs have the sizes {dict(sizes)}"
        )
    if len(fitting) > 1:
        raise InputError(f"any of the outputs {_listed(fitting)} could be the action; name one with --output")
    return fitting[0]


def _next_states(states: Mapping[str, Variable], sizes: Mapping[str, int]) -> dict[str, str]:
    """For each recurrent state, the output that gives its next value. Those of one size pair up in order."""
    pairs: dict[str, str] = {}
    for size in dict.fromkeys(state.slots.size for state in states.values()):
        ours = [name for name, state in states.items() if state.slots.size == size]
        theirs = [name for name in sizes if sizes[name] == size]
        if len(ours) != len(theirs):
            raise InputError(
                f"an input besides the observation should be a recurrent state, with one output of its size for "
                f"its next value. For {_listed(ours)}, those outputs are: {_listed(theirs) or 'none'}"
            )
        pairs |= zip(ours, theirs, strict=True)
    return pairs


def _limited(builder: NetworkBuilder, action: Variable, spaces: RoleSpaces, actions: Actions) -> Tensor:
    if actions == "own":
        return action
    if actions == "rescale":
        if not np.isfinite([spaces.low, spaces.high]).all():
            raise InputError("--actions rescale: this task's actions have no finite bounds")
        spread = builder.binary("mul", action, (spaces.high - spaces.low) / 2)
        action = builder.binary("add", spread, (spaces.high + spaces.low) / 2)
    return clipped(builder, action, spaces.low, spaces.high)


def _listed(names: Sequence[str]) -> str:
    return ", ".join(f"{name!r:.60}" for name in names)
