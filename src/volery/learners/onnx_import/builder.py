"""Collects a network's layers as an ONNX graph is read, and leaves out those that no action needs."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from volery.policies.imported import MAX_LAYERS, MAX_UNITS, OBSERVATION, ImportedNetwork
from volery.support.errors import InputError
from volery.support.validation import validated

_Slots = NDArray[np.int64]
_PER_SOURCE = 2**32
_LEAST_LIMIT, _ROOM_TO_GROW = 2.0, 2.0
"""A layer's genes may be tuned up to twice its largest, and at least as far as a `Network`'s weights."""


@dataclass(frozen=True)
class Variable:
    """A tensor that depends on the observation. Each element says which result of which source it is.

    So an operator that only rearranges a tensor is run on these numbers, and costs nothing in flight.
    """

    slots: _Slots

    @property
    def shape(self) -> tuple[int, ...]:
        return self.slots.shape


Tensor = Variable | NDArray[Any]


@dataclass
class _Source:
    """The observation, a memory or a layer."""

    operation: str
    size: int
    operands: list[_Slots] = field(default_factory=list)
    """A memory's one operand is its next value."""
    settings: dict[str, Any] = field(default_factory=dict)
    genes: dict[str, NDArray[np.float32]] = field(default_factory=dict)


class NetworkBuilder:
    def __init__(self) -> None:
        self._sources: list[_Source] = []

    def observation(self, shape: tuple[int, ...]) -> Variable:
        return self._added(_Source(OBSERVATION, math.prod(shape)), shape)

    def memory(self, first: NDArray[Any]) -> Variable:
        return self._added(_Source("memory", first.size, settings={"first": _listed(first)}), first.shape)

    def keep(self, memory: Variable, value: Tensor) -> None:
        self._sources[memory.slots.flat[0] // _PER_SOURCE].operands = [self.variable(value).slots.flatten()]

    def variable(self, x: Tensor) -> Variable:
        if isinstance(x, Variable):
            return x
        return self._added(_Source("constant", x.size, settings={"values": _listed(x)}), x.shape)

    def dense(self, x: Variable, weights: NDArray[Any], biases: ArrayLike = 0) -> Variable:
        """`weights` is (units, inputs), and `x` one row."""
        if weights.ndim != 2 or x.shape[-1:] != weights.shape[1:] or x.slots.size != weights.shape[1]:
            raise InputError(f"should multiply one row by a matrix, not {x.shape} by {weights.T.shape}")
        units = len(weights)
        genes = {"weights": _finite(weights), "biases": _finite(np.broadcast_to(np.ravel(biases), units))}
        return self._added(_Source("dense", units, [x.slots.flatten()], genes=genes), (*x.shape[:-1], units))

    def function(self, name: str, x: Variable, alpha: float | None = None) -> Variable:
        settings = {"function": name, "alpha": alpha}
        return self._added(_Source("copy", x.slots.size, [x.slots.flatten()], settings), x.shape)

    def mean(self, x: Variable) -> Variable:
        return self._added(_Source("mean", 1, [x.slots.flatten()]), ())

    def binary(self, operation: str, a: Tensor, b: Tensor) -> Variable:
        slots = [self.variable(x).slots for x in (a, b)]
        shape = np.broadcast_shapes(a.shape, b.shape)
        _check_size(math.prod(shape))
        operands = [(x if x.size == 1 else np.broadcast_to(x, shape)).flatten() for x in slots]
        return self._added(_Source(operation, math.prod(shape), operands), shape)

    def network(
        self, action: Variable, inputs: Mapping[str, int], outputs: Mapping[str, int]
    ) -> tuple[ImportedNetwork, dict[str, NDArray[np.float32]]]:
        """With its genes, by name."""
        result = action.slots.flatten()
        self._merge(result)
        needed = {number: self._sources[number] for number in sorted(self._needed(result))}
        names, counts = {}, Counter[str]()
        for number, source in needed.items():
            counts[source.operation] += 1
            names[number] = source.operation + str(counts[source.operation]) * (
                source.operation != OBSERVATION
            )
        if not counts[OBSERVATION] or not counts["dense"]:
            raise InputError("its action should follow from the observation, through one dense layer or more")
        if len(needed) > MAX_LAYERS:
            raise InputError(f"has {len(needed):,} layers and operations, past the limit of {MAX_LAYERS}")

        memories, layers = [], []
        genes: dict[str, NDArray[np.float32]] = {}
        for number, source in needed.items():
            operands = [self._operand(slots, names) for slots in source.operands]
            entry = {"name": names[number], **source.settings}
            if source.genes:
                largest = max(float(np.abs(values).max()) for values in source.genes.values())
                entry |= {
                    "units": source.size,
                    "limit": math.ceil(max(_LEAST_LIMIT, _ROOM_TO_GROW * largest)),
                }
                genes |= {f"{names[number]}_{part}": values for part, values in source.genes.items()}
            if source.operation == "memory":
                memories.append(entry | {"next": operands[0]})
            elif source.operation != OBSERVATION:
                layers.append(entry | {"operation": source.operation, "operands": operands})
        table = {"memories": memories, "layers": layers, "action": self._operand(result, names)}
        sizes = {"inputs": list(inputs.items()), "outputs": list(outputs.items())}
        return validated(ImportedNetwork, table | sizes), genes

    def _added(self, source: _Source, shape: tuple[int, ...]) -> Variable:
        _check_size(source.size)
        self._sources.append(source)
        return Variable(self._whole(len(self._sources) - 1).reshape(shape))

    def _whole(self, number: int) -> _Slots:
        return number * _PER_SOURCE + np.arange(self._sources[number].size, dtype=np.int64)

    def _needed(self, result: _Slots) -> Counter[int]:
        """The sources that lead to the result, with how many operands read each."""
        readers, waiting = Counter[int](), [result]
        while waiting:
            for number in np.unique(waiting.pop() // _PER_SOURCE).tolist():
                waiting += [] if readers[number] else self._sources[number].operands
                readers[number] += 1
        return readers

    def _merge(self, result: _Slots) -> None:
        """Move each bias and function into the layer before it, where it runs inside that layer's loop."""
        readers = self._needed(result)
        operands = [result, *(slots for number in readers for slots in self._sources[number].operands)]
        for number in sorted(readers):
            if (earlier := self._absorbing(self._sources[number], readers)) is not None:
                readers[earlier] = readers[number]
                for slots in operands:
                    slots[slots // _PER_SOURCE == number] += (earlier - number) * _PER_SOURCE

    def _absorbing(self, source: _Source, readers: Counter[int]) -> int | None:
        """The layer that has taken this one's work over, if any can."""
        for place, slots in enumerate(source.operands if source.operation in ("copy", "add") else ()):
            earlier = self._sources[number := int(slots[0] // _PER_SOURCE)]
            is_layer = earlier.operation not in (OBSERVATION, "memory") and "function" not in earlier.settings
            if not (is_layer and readers[number] == 1 and np.array_equal(slots, self._whole(number))):
                continue
            if source.operation == "copy":
                earlier.settings |= source.settings
                return number
            biases = self._values(source.operands[1 - place])
            if biases is not None and earlier.genes and earlier.size == source.size:
                earlier.genes["biases"] = _finite(earlier.genes["biases"] + biases)
                return number
        return None

    def _values(self, slots: _Slots) -> NDArray[np.float32] | None:
        """None unless all are of one constant."""
        numbers, places = np.divmod(slots, _PER_SOURCE)
        settings = self._sources[numbers[0]].settings
        is_constant = settings.keys() == {"values"} and (numbers == numbers[0]).all()
        return np.array(settings["values"], np.float32)[places] if is_constant else None

    def _operand(self, slots: _Slots, names: Mapping[int, str]) -> str:
        pieces = []
        for first, run in groupby(enumerate(slots.tolist()), lambda pair: pair[1] - pair[0]):
            places = [place for place, _ in run]
            number, start = divmod(first + places[0], _PER_SOURCE)
            is_whole = len(places) == self._sources[number].size
            pieces.append(names[number] + ("" if is_whole else f"[{start}:{start + len(places)}]"))
        return " ".join(pieces)


def _check_size(size: int) -> None:
    if not 1 <= size <= MAX_UNITS:
        raise InputError(f"a layer should have 1 to {MAX_UNITS:,} units, not {size:,}")


def _finite(values: NDArray[Any]) -> NDArray[np.float32]:
    numbers = np.array(values, np.float32)
    if not np.isfinite(numbers).all():
        raise InputError("holds a weight that is not finite")
    return numbers


def _listed(values: NDArray[Any]) -> list[float]:
    """The shortest decimals that restore each float32."""
    _check_size(values.size)
    return _finite(values).astype(str).astype(float).ravel().tolist()
