"""ONNX policies with random weights, in the shapes that exporters give them."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper


class Graph:
    """`graph.Tanh(x)` adds a node, and returns its output's name. An input that is no name is a constant."""

    def __init__(self, opset=17):
        self.rng, self.opset = np.random.default_rng(0), opset
        self.nodes, self.constants, self.inputs = [], [], []

    def __getattr__(self, operator):
        def add(*inputs, outputs=1, **attributes):
            names = [f"/{operator}_{len(self.nodes)}_output_{n}" for n in range(outputs)]
            self.nodes.append(helper.make_node(operator, [*map(self.named, inputs)], names, **attributes))
            return names if outputs > 1 else names[0]

        return add

    def named(self, value):
        if isinstance(value, str):
            return value
        array = np.asarray(value)
        array = array.astype(np.float32) if array.dtype == float else array
        self.constants.append(numpy_helper.from_array(array, f"constant{len(self.constants)}"))
        return self.constants[-1].name

    def input(self, name, *shape):
        self.inputs.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, shape))
        return name

    def random(self, *shape):
        return self.rng.normal(0, 1.5 / np.sqrt(shape[-1]), shape)

    def linear(self, x, inputs, units):
        return self.Gemm(x, self.random(units, inputs), self.random(units), transB=1)

    def gru(self, x, inputs, units, state="", **attributes):
        weights = (
            self.random(1, 3 * units, inputs),
            self.random(1, 3 * units, units),
            self.random(1, 6 * units),
        )
        return self.GRU(x, *weights, "", state, hidden_size=units, outputs=2, **attributes)

    def model(self, *outputs):
        """Each output is a tensor's name and its shape."""
        values = [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name, shape in outputs]
        graph = helper.make_graph(self.nodes, "policy", self.inputs, values, self.constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", self.opset)])


def actor_critic(inputs=3, actions=2, units=23):
    """Stable-Baselines3's PPO, with normalised observations. It gives the action, a value and a log probability."""
    g = Graph()
    x = g.Div(g.Sub(g.input("input", "batch", inputs), g.random(inputs)), np.linspace(0.5, 2, inputs))
    x = g.Flatten(g.Cast(g.Clip(x, -5.0, 5.0), to=TensorProto.FLOAT), axis=1)
    mean = g.linear(g.Tanh(g.linear(g.Tanh(g.linear(x, inputs, units)), units, units)), units, actions)
    value = g.linear(g.Softsign(g.linear(x, inputs, 4)), 4, 1)
    ones = g.ConstantOfShape(g.Shape(mean), value=numpy_helper.from_array(np.ones(1, np.float32)))
    spread = g.Mul(ones, g.Exp(g.Identity(g.random(actions))))
    action = g.Expand(mean, g.Shape(g.Add(mean, spread)))
    log_probability = g.ReduceSum(
        g.Sub(g.Neg(g.Pow(g.Sub(action, mean), 2.0)), g.Log(spread)), [1], keepdims=0
    )
    action = g.Reshape(action, g.Constant(value=numpy_helper.from_array(np.array([-1, actions]))))
    return g.model((action, ["batch", actions]), (value, ["batch", 1]), (log_probability, ["batch"]))


def unbatched():
    """Old and plain: MatMul and Add on one vector, with a skip connection."""
    g = Graph(opset=9)
    x = g.input("x", 3)
    hidden = g.Relu(g.Add(g.MatMul(x, g.random(3, 5)), g.random(5)))
    linear = g.Add(g.random(5), g.MatMul(g.Concat(hidden, x, axis=0), g.random(8, 5)))
    hidden = g.Add(g.LeakyRelu(linear, alpha=0.2), linear)
    return g.model((g.Clip(g.MatMul(hidden, g.random(5, 2)), max=0.5), [2]))


def normalised():
    g = Graph(opset=20)
    statistics = g.random(3), g.random(3), g.random(3), np.array([0.5, 1, 2])
    x = g.BatchNormalization(g.input("obs", 1, 3), *statistics, epsilon=0.1)
    x = g.Gemm(g.Transpose(x), g.random(3, 6), g.random(1, 6), transA=1, alpha=0.7, beta=2.0)
    x = g.Elu(g.LayerNormalization(x, g.random(6), g.random(6), epsilon=0.01))
    x = g.Sub(x, g.ReduceMean(g.Pow(x, 2.0), [-1]))
    gelus = g.Gelu(g.linear(x, 6, 4)), g.Gelu(x, approximate="tanh")
    x = g.Concat(*gelus, g.Mish(g.Selu(x)), g.Mul(x, g.Sigmoid(x)), np.ones((1, 1)), axis=-1)
    mean = g.Slice(g.linear(g.Dropout(x), 23, 4), [1], [3], [1])
    return g.model((g.Mul(g.Tanh(mean), np.array([2.0, 0.5])), [1, 2]))


def stacked_gru(inputs=3, actions=2):
    """PyTorch's `nn.GRU` of two layers, whose states pass in and out as one tensor."""
    g = Graph()
    x, states, kept = g.Unsqueeze(g.input("obs", 1, inputs), [0]), g.input("h_in", 2, 1, 4), []
    for layer, size in enumerate((inputs, 4)):
        x, state = g.gru(x, size, 4, g.Slice(states, [layer], [layer + 1], [0]), linear_before_reset=1)
        x, kept = g.Squeeze(x, [1]), [*kept, state]
    action = g.linear(g.Gather(x, np.array(-1), axis=0), 4, actions)
    return g.model((action, [1, actions]), (g.Concat(*kept, axis=0), [2, 1, 4]))


def gru_cell():
    """PyTorch's `nn.GRUCell`, which is exported gate by gate. The state comes first."""
    g = Graph()
    state, x = g.input("h", "batch", 4), g.input("obs", "batch", 3)
    ours, theirs = (g.Split(g.linear(v, size, 12), axis=1, outputs=3) for v, size in ((x, 3), (state, 4)))
    reset, update = (g.Sigmoid(g.Add(ours[n], theirs[n])) for n in range(2))
    new = g.Tanh(g.Add(ours[2], g.Mul(reset, theirs[2])))
    state = g.Add(g.Mul(g.Sub(state, new), update), new)
    return g.model((state, ["batch", 4]), (g.linear(state, 4, 2), ["batch", 2]))


def sequence_gru():
    """It takes a whole episode, from a learned first state."""
    g = Graph()
    x, _ = g.gru(g.input("episode", "steps", 1, 3), 3, 5, g.random(1, 1, 5))
    return g.model((g.linear(g.Reshape(x, [-1, 5]), 5, 2), ["steps", 2]))


def ending_in(operator, *more, **attributes):
    g = Graph()
    return g.model((getattr(g, operator)(g.linear(g.input("x", 1, 3), 3, 2), *more, **attributes), [1, 2]))


def saved(path, model, **options):
    onnx.save(model, path, **options)
    return path
