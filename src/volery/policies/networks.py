"""Neural networks whose weights are genes."""

import math

import casadi as ca
from pydantic import Field

from volery.compiler.onboard import Board
from volery.compiler.symbols import column
from volery.support.settings import Settings


class Network(Settings):
    """One hidden layer of tanh units, and tanh outputs."""

    hidden: int = Field(default=15, ge=1, le=128)
    """Hidden units (thesis)."""
    recurrent: bool = False
    """Whether the hidden units also hear their own last values."""
    weight_limit: float = Field(default=2.0, gt=0)
    """No weight is larger (thesis)."""
    bias_limit: float = Field(default=5.0, gt=0)
    """No bias is larger (thesis)."""

    def __call__(
        self, board: Board, inputs: ca.SX, outputs: int, *, name: str = "network", awake: ca.SX | None = None
    ) -> ca.SX:
        """The outputs, each within 1. In a step that is not `awake`, the hidden units keep their last values."""
        inputs = column(inputs)
        drive = self._layer(board, f"{name}_hidden", inputs, self.hidden, 1 / math.sqrt(inputs.numel()))
        if self.recurrent:
            last = board.recall(name, ca.SX.zeros(self.hidden))
            hidden = ca.tanh(
                ca.mac(self._weights(board, f"{name}_recurrent", self.hidden, self.hidden), last, drive)
            )
            board.keep(name, hidden if awake is None else ca.if_else(awake, hidden, last))
        else:
            hidden = ca.tanh(drive)
        return ca.tanh(self._layer(board, f"{name}_output", hidden, outputs))

    def _weights(self, board: Board, name: str, rows: int, columns: int, scatter: float = 0.0) -> ca.SX:
        limit = self.weight_limit
        return board.genes(f"{name}_weights", rows, columns, low=-limit, high=limit, scatter=scatter)

    def _layer(self, board: Board, name: str, inputs: ca.SX, units: int, scatter: float = 0.0) -> ca.SX:
        weights = self._weights(board, name, units, inputs.numel(), scatter)
        return ca.mac(
            weights, inputs, board.genes(f"{name}_biases", units, low=-self.bias_limit, high=self.bias_limit)
        )
