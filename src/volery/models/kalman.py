"""The extended Kalman filter, with Jacobians from CasADi and no matrix inverse."""

from collections.abc import Callable
from typing import Any, NamedTuple

import casadi as ca

from volery.compiler.onboard import Board
from volery.compiler.symbols import column

_ABSURD = 1e10
"""An estimate whose squares and variances add up to more than this, or to NaN, has broken down."""


class Gaussian(NamedTuple):
    mean: ca.SX
    covariance: ca.SX

    @classmethod
    def unpacked(cls, mean: ca.SX, triangle: ca.SX) -> "Gaussian":
        return cls(mean, ca.triu2symm(ca.SX(ca.Sparsity.upper(mean.numel()), triangle)))

    def predicted(
        self,
        change: Callable[[ca.SX, ca.SX], ca.SX],
        inputs: ca.SX,
        variances: ca.SX,
        second_order: bool = False,
    ) -> "Gaussian":
        """After the step `x + change(x, inputs)`, with the inputs' noise as the process noise.

        Where `change` is a rate times the time step, `second_order` adds the next term of Taylor's series.
        """
        step, by_state, by_input = linearised(change, self.mean, inputs)
        if second_order:
            step = ca.mac(by_state, step / 2, step)
        # F P F' for F = I + A, in the order that leaves nothing but multiply-adds.
        half = ca.mac(by_state, self.covariance, self.covariance)
        spread = ca.mac(by_input @ ca.diag(variances), by_input.T, ca.mac(half, by_state.T, half))
        return Gaussian(self.mean + step, _symmetric(spread))

    def corrected(
        self, measure: Callable[[ca.SX], ca.SX], reading: Any, variance: Any, valid: Any = 1
    ) -> "Gaussian":
        """After one scalar measurement, if it is `valid`."""
        expected, slope = linearised(measure, self.mean)
        shared = self.covariance @ slope.T
        # Rounding can leave a variance below zero.
        spread = ca.fmax(slope @ shared, 0) + variance
        gain = shared * (valid / spread)
        return Gaussian(
            self.mean + gain * (reading - expected), _symmetric(self.covariance - gain @ shared.T)
        )

    def or_else(self, restart: "Gaussian") -> "Gaussian":
        """This estimate, or `restart` if it has broken down."""
        broken = ca.logic_not(ca.sumsqr(self.mean) + ca.norm_1(ca.diag(self.covariance)) < _ABSURD)
        return restart.where(broken, self)

    def where(self, condition: ca.SX, otherwise: "Gaussian") -> "Gaussian":
        # CasADi turns a choice of exactly zero inside out, and the engine could then not skip it.
        return Gaussian(
            *(ca.if_else(condition, new + 1e-12, old) for new, old in zip(self, otherwise, strict=True))
        )

    def recalled(self, board: Board, name: str = "") -> "Gaussian":
        """The estimate that the last step kept, or this one in the first step."""
        mean = board.recall(f"{name}estimate", self.mean)
        triangle = board.recall(f"{name}covariance", self.triangle())
        return Gaussian.unpacked(mean, triangle)

    def keep(self, board: Board, name: str = "") -> None:
        board.keep(f"{name}estimate", self.mean)
        board.keep(f"{name}covariance", self.triangle())

    def triangle(self) -> list[ca.SX]:
        return list(ca.triu(ca.densify(ca.SX(self.covariance))).nonzeros())


def _symmetric(matrix: ca.SX) -> ca.SX:
    return ca.triu2symm(ca.triu(matrix))


def linearised(function: Callable[..., ca.SX], *at: ca.SX) -> list[ca.SX]:
    """The value of `function(*at)`, then its Jacobian for each argument."""
    symbols = [ca.SX.sym("x", point.numel()) for point in at]
    value = function(*symbols)
    # What does not depend on the symbols is set aside, since CasADi would differentiate a table that it came from.
    own = {x.element_hash() for symbol in symbols for x in symbol.elements()}
    others = column([x for x in ca.symvar(value) if x.element_hash() not in own])
    value, stand_ins, set_aside = ca.extract_parametric(value, others, {"extract_trivial": True})
    parts = [value, *(ca.jacobian(value, symbol) for symbol in symbols)]
    points = [ca.densify(ca.SX(point)) for point in at]
    return list(ca.substitute(parts, [*symbols, *stand_ins], [*points, *set_aside]))
