"""The ONNX operators that compute, as layers. Each takes the builder, the node's attributes, and its inputs."""

from collections.abc import Callable, Mapping
from functools import partial, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto

from volery.learners.onnx_import.builder import NetworkBuilder, Tensor, Variable
from volery.support.errors import InputError

Attributes = Mapping[str, Any]
FLOATS = (TensorProto.FLOAT, TensorProto.DOUBLE)
_NO_LIMIT = 1e18
"""Exporters write a missing side of a `Clip` as infinity, or as the largest float."""


def _constant(x: Tensor, what: str) -> NDArray[Any]:
    if isinstance(x, Variable):
        raise InputError(f"its {what} should be constant")
    return x


def _gemm(
    net: NetworkBuilder, given: Attributes, a: Variable, b: Tensor, c: Tensor | None = None
) -> Variable:
    matrix = _constant(b, "second factor")
    weights = given.get("alpha", 1) * (matrix if given.get("transB") else matrix.T)
    row = Variable(net.variable(a).slots.T if given.get("transA") else net.variable(a).slots)
    return net.dense(row, weights, 0 if c is None else given.get("beta", 1) * _constant(c, "bias"))


def _mat_mul(net: NetworkBuilder, _: Attributes, a: Variable, b: Tensor) -> Variable:
    return net.dense(a, _constant(b, "second factor").T)


def _function(
    name: str, alpha: float | None, net: NetworkBuilder, given: Attributes, x: Variable
) -> Variable:
    return net.function(name, x, given.get("alpha", alpha))


def _selu(net: NetworkBuilder, given: Attributes, x: Variable) -> Variable:
    elu = net.function("elu", x, given.get("alpha", 1.6732632423543772))
    return net.binary("mul", elu, np.array(given.get("gamma", 1.0507009873554805)))


def _gelu(net: NetworkBuilder, given: Attributes, x: Variable) -> Variable:
    return net.function("gelu_tanh" if given.get("approximate") == b"tanh" else "gelu", x)


def _binary(name: str, net: NetworkBuilder, _: Attributes, *operands: Tensor) -> Tensor:
    return reduce(partial(net.binary, name), operands)


def _pow(net: NetworkBuilder, _: Attributes, x: Variable, exponent: Tensor) -> Variable:
    powers = _constant(exponent, "exponent")
    if powers.size != 1 or powers.item() not in (2, 3):
        raise InputError("its exponent should be 2 or 3")
    square = net.binary("mul", x, x)
    return square if powers.item() == 2 else net.binary("mul", square, x)


def clipped(net: NetworkBuilder, x: Tensor, low: Tensor | None, high: Tensor | None) -> Tensor:
    for operation, limit in (("max", low), ("min", high)):
        if isinstance(limit, np.ndarray):
            limit = np.asarray(np.clip(limit, -_NO_LIMIT, _NO_LIMIT))
        x = x if limit is None else net.binary(operation, x, limit)
    return x


def _clip(
    net: NetworkBuilder, given: Attributes, x: Tensor, low: Tensor | None = None, high: Tensor | None = None
) -> Tensor:
    """Before opset 11 its limits were attributes."""
    low, high = (
        np.array(given[key]) if key in given else side for key, side in (("min", low), ("max", high))
    )
    return clipped(net, x, low, high)


def _cast(_: NetworkBuilder, given: Attributes, x: Variable) -> Variable:
    if given["to"] not in FLOATS:
        raise InputError(f"should be to FLOAT or DOUBLE, not {TensorProto.DataType.Name(given['to'])}")
    return x


def _dropout(
    _: NetworkBuilder, __: Attributes, x: Tensor, _ratio: Any = None, training: Any = None
) -> Tensor:
    if training is not None and _constant(training, "training mode"):
        raise InputError("is in training mode; export the policy after calling eval()")
    return x


def _batch_normalization(
    net: NetworkBuilder, given: Attributes, x: Variable, *statistics: Tensor
) -> Variable:
    if given.get("training_mode"):
        raise InputError("is in training mode; export the policy after calling eval()")
    scale, bias, mean, variance = (
        _constant(part, "statistics").reshape(-1, *[1] * (len(x.shape) - 2)) for part in statistics
    )
    gain = scale / np.sqrt(variance.astype(float) + given.get("epsilon", 1e-5))
    return net.binary("add", net.binary("mul", net.binary("sub", x, mean), gain), bias)


def _mean_of_all(net: NetworkBuilder, x: Variable, axes: Any, keep: bool) -> Variable:
    shape = np.sum(x.slots, axis=None if axes is None else tuple(axes), keepdims=keep).shape
    if np.prod(shape) != 1:
        raise InputError("should be over a whole layer")
    return Variable(net.mean(x).slots.reshape(shape))


def _reduce_mean(net: NetworkBuilder, given: Attributes, x: Variable, axes: Tensor | None = None) -> Variable:
    chosen = given.get("axes", []) if axes is None else _constant(axes, "axes").tolist()
    if not chosen and given.get("noop_with_empty_axes"):
        return x
    return _mean_of_all(net, x, chosen or None, bool(given.get("keepdims", 1)))


def _layer_normalization(
    net: NetworkBuilder, given: Attributes, x: Variable, scale: Tensor, bias: Tensor | None = None
) -> Variable:
    axes = range(len(x.shape))[given.get("axis", -1) :]
    centred = net.binary("sub", x, _mean_of_all(net, x, axes, keep=True))
    variance = net.mean(net.binary("mul", centred, centred))
    deviation = net.function("sqrt", net.binary("add", variance, np.array(given.get("epsilon", 1e-5))))
    scaled = net.binary("mul", net.binary("div", centred, deviation), scale)
    return scaled if bias is None else net.binary("add", scaled, bias)


def _gru(
    net: NetworkBuilder,
    given: Attributes,
    x: Variable,
    w: Tensor,
    r: Tensor,
    b: Tensor | None = None,
    _lengths: Tensor | None = None,
    first: Tensor | None = None,
) -> tuple[Variable, Variable]:
    """One step. A GRU that is given no state as an input keeps its own, as if the episode were one sequence."""
    if given.get("direction", b"forward") != b"forward":
        raise InputError("its direction should be forward")
    if "clip" in given or given.get("activations", [b"Sigmoid", b"Tanh"]) != [b"Sigmoid", b"Tanh"]:
        raise InputError("should have the usual activations, and no clip")
    if x.shape[:-1] != (1, 1):
        raise InputError(f"should take one step of one drone, not an input shaped {x.shape}")
    (of_input,), (of_state,) = _constant(w, "weights"), _constant(r, "weights")
    units = of_state.shape[1]
    input_bias, state_bias = np.zeros((2, 3 * units)) if b is None else _constant(b, "biases").reshape(2, -1)
    is_own = not isinstance(first, Variable)
    state = first if isinstance(first, Variable) else net.memory(np.zeros(units) if first is None else first)
    row, last = Variable(x.slots.ravel()), Variable(state.slots.reshape(units))

    def of_both(part: slice, function: str, heard: Variable) -> Variable:
        both = Variable(np.concatenate([row.slots, heard.slots]))
        weights = np.hstack([of_input[part], of_state[part]])
        return net.function(function, net.dense(both, weights, input_bias[part] + state_bias[part]))

    gates, new = slice(2 * units), slice(2 * units, None)
    update, reset = map(Variable, of_both(gates, "sigmoid", last).slots.reshape(2, units))
    if given.get("linear_before_reset"):
        recalled = net.binary("mul", reset, net.dense(last, of_state[new], state_bias[new]))
        proposal = net.function(
            "tanh", net.binary("add", net.dense(row, of_input[new], input_bias[new]), recalled)
        )
    else:
        proposal = of_both(new, "tanh", net.binary("mul", reset, last))
    hidden = net.binary("add", proposal, net.binary("mul", update, net.binary("sub", last, proposal)))
    if is_own:
        net.keep(state, hidden)
    return Variable(hidden.slots.reshape(1, 1, 1, units)), Variable(hidden.slots.reshape(1, 1, units))


OPERATORS: Mapping[str, Callable[..., Tensor | tuple[Tensor, ...]]] = {
    "Gemm": _gemm,
    "MatMul": _mat_mul,
    "GRU": _gru,
    **{
        name: partial(_function, name.lower(), None)
        for name in ("Tanh", "Sigmoid", "Relu", "Softplus", "Erf", "Exp", "Sqrt", "Abs", "Neg")
    },
    "Elu": partial(_function, "elu", 1.0),
    "LeakyRelu": partial(_function, "leaky_relu", 0.01),
    "Selu": _selu,
    "Gelu": _gelu,
    "Mish": lambda net, _, x: net.binary("mul", x, net.function("tanh", net.function("softplus", x))),
    **{name: partial(_binary, name.lower()) for name in ("Add", "Sub", "Mul", "Div", "Min", "Max")},
    "Sum": partial(_binary, "add"),
    "Pow": _pow,
    "Reciprocal": lambda net, _, x: net.binary("div", np.ones(()), x),
    "Clip": _clip,
    "Cast": _cast,
    "Dropout": _dropout,
    "BatchNormalization": _batch_normalization,
    "LayerNormalization": _layer_normalization,
    "ReduceMean": _reduce_mean,
}
