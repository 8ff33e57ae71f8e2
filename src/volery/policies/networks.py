"""Neural networks whose weights are genes."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Literal

import casadi as ca
from pydantic import Field

from volery.compiler.onboard import Board
from volery.support.settings import Settings

_Units = Annotated[int, Field(ge=1, le=1024)]
_ACTIVATIONS: dict[str, Callable[[ca.SX], ca.SX]] = {
    "tanh": ca.tanh,
    "relu": lambda x: ca.if_else(x < 0, 0, x),
}


class Network(Settings):
    """Hidden layers, and tanh outputs."""

    hidden: _Units | Annotated[tuple[_Units, ...], Field(min_length=1, max_length=16)] = 15
    """Hidden units (thesis), or a list with those of each layer."""
    activation: Literal["tanh", "relu"] = "tanh"
    """Of the hidden units (thesis)."""
    recurrent: bool = False
    """Whether the last layer's hidden units also hear their own last values."""
    weight_limit: float = Field(default=2.0, gt=0)
    """No weight is larger (thesis)."""
    bias_limit: float = Field(default=5.0, gt=0)
    """No bias is larger (thesis)."""

    def __call__(
        self, board: Board, inputs: ca.SX, outputs: int, *, name: str = "network", awake: ca.SX | None = None
    ) -> ca.SX:
        """The outputs, each within 1. In a step that is not `awake`, recurrent units keep their last values."""
        *early, units = self.hidden if isinstance(self.hidden, tuple) else (self.hidden,)
        activation = _ACTIVATIONS[self.activation]
        layer = partial(board.dense, weight_limit=self.weight_limit, bias_limit=self.bias_limit)
        for number, size in enumerate(early, 1):
            inputs = layer(f"{name}_layer{number}", inputs, size, activation)
        if self.recurrent:
            drive, last = layer(f"{name}_hidden", inputs, units), board.recall(name, ca.SX.zeros(units))
            hidden = layer(f"{name}_recurrent", last, units, activation, scatter=0, start=drive)
            board.keep(name, hidden if awake is None else ca.if_else(awake, hidden, last))
        else:
            hidden = layer(f"{name}_hidden", inputs, units, activation)
        return layer(f"{name}_output", hidden, outputs, ca.tanh, scatter=0)
