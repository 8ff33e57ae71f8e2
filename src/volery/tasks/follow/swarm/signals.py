"""Small pieces of signal processing that the swarm's equations share."""

from typing import Any

import casadi as ca

from volery.compiler.onboard import Board

LONG_AGO = 1e3
"""s. A clock stops here, before float32 loses its ticks."""


def eased(board: Board, name: str, value: ca.SX, rate: Any, first: Any = 0) -> ca.SX:
    """`value` through a first-order low-pass filter. `rate` is in 1/s."""
    last = board.recall(name, first + ca.SX.zeros(value.numel()))
    board.keep(name, new := last + (value - last) * ca.fmin(rate * board.dt, 1))
    return new


def latest(board: Board, name: str, value: ca.SX, arrived: ca.SX) -> ca.SX:
    """The last value that has arrived, and zeros before any."""
    board.keep(name, new := ca.if_else(arrived, value, board.recall(name, ca.SX.zeros(value.numel()))))
    return new


def timed(board: Board, name: str, rate: Any) -> ca.SX:
    """A clock that runs at `rate`, backwards too, and never below zero, s."""
    board.keep(name, new := ca.fmin(ca.fmax(board.recall(name, 0) + rate * board.dt, 0), LONG_AGO))
    return new


def ramp(value: Any) -> ca.SX:
    return ca.fmin(ca.fmax(value, 0), 1)


def limited(vector: ca.SX, most: Any) -> ca.SX:
    """No longer than `most`, in the same direction."""
    return vector * (most / ca.fmax(ca.norm_2(vector), most))


def greatest(*values: Any) -> ca.SX:
    return ca.mmax(ca.vertcat(*values))
