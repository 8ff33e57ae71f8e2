"""Elementary functions as branch-free float32 arithmetic, since a vector call of libm goes lane by lane.

The coefficients are minimax fits on the reduced ranges. docs/engine.md gives the tested error bounds.
"""

import math
from collections.abc import Sequence

import numpy as np

from volery.compiler.graph import Kind, Node, Operand

_SIGN = 0x8000_0000
_ONE = 0x3F80_0000
_ROOT_HALF = 0x3F35_04F3
_MANTISSA_BITS = 23
_ROUNDER = 1.5 * 2**_MANTISSA_BITS
"""Adding this rounds a small float32 to an integer, and leaves that integer in the low bits."""

_EXPM1 = (1.0, 0.500000009, 0.166665196, 0.0416662091, 0.00836881476, 0.00139503245)
_LOG1P = (1.0, -0.499999832, 0.333339316, -0.250025803, 0.199635335, -0.165518571, 0.148831942,
          -0.144263779, 0.0898033115)  # fmt: skip
_SIN = (1.0, -0.166666543, 0.0083321345, -0.000195111653)
_COS = (1.0, -0.499999997, 0.0416666209, -0.00138866839, 2.43827177e-05)
_ATAN = (1.0, -0.33333171, 0.199942198, -0.14214831, 0.10681249, -0.0758527396, 0.0436068758,
         -0.0166129336, 0.00298230781)  # fmt: skip
_ACOS = (1.5707963, -0.214598804, 0.0889790494, -0.0501747126, 0.0308930467, -0.0170898024,
         0.00667128781, -0.00126282953)  # fmt: skip
_LOG_ERFC = (-1.12837921, -0.636616486, -0.102814534, 0.0193222077, -0.000206605806, -0.00125095547,
             0.000380665438, -4.06541317e-05)  # fmt: skip
_TANH_ABOVE = (1.0, 0.123301261, 0.00229969117, 4.02313923e-06)
_TANH_BELOW = (1.0, 0.456629356, 0.0211840277, 0.000144657696)
_TANH_RANGE = 7.0


def _polynomial(x: Node, coefficients: Sequence[float]) -> Node:
    *lower, second, highest = coefficients
    value = (x if highest == 1 else x * highest) + second
    for coefficient in reversed(lower):
        value = value * x + coefficient
    return value


def _clamped(x: Node, low: float, high: float) -> Node:
    """Unlike fmin and fmax, this lets NaN through."""
    x = (x < low).choose(low, x)
    return (x > high).choose(high, x)


def _reduced(x: Node, period: float, parts: int) -> tuple[Node, Node]:
    """`x` as `n * period + rest`: bits that end in n, and the rest."""
    shifted = x * (1 / period) + _ROUNDER
    count = shifted - _ROUNDER
    for _ in range(parts):
        part = float(np.float32(period))
        x = count.apply("fma", -part, x)
        period -= part
    return shifted.reinterpreted(Kind.BITS), x


def sqrt(x: Node) -> Node:
    return x.apply("sqrt")


def copysign(size: Node, sign: Node) -> Node:
    return size.apply("copysign", sign)


def sign(x: Node) -> Node:
    return (x < 0).choose(-1.0, (x > 0).choose(1.0, x))


def fmod(x: Node, divisor: Node) -> Node:
    size, step = abs(x), abs(divisor)
    rest = size - (size / step).apply("floor") * step
    # The quotient may have been rounded up to a whole number.
    return copysign((rest < 0).choose(rest + step, rest), x)


def remainder(x: Node, divisor: Node) -> Node:
    return x - (x / divisor).apply("round") * divisor


def exp(x: Node) -> Node:
    # At these bounds the power of two below becomes exactly 0 and infinity.
    power, rest = _reduced(_clamped(x, -88.0, 88.8), math.log(2), parts=2)
    scale = ((power << _MANTISSA_BITS) + _ONE).reinterpreted(Kind.REAL)
    return _polynomial(rest, (1.0, *_EXPM1)) * scale


def expm1(x: Node) -> Node:
    return (abs(x) < math.log(2) / 2).choose(x * _polynomial(x, _EXPM1), exp(x) - 1)


def log_of_positive(x: Node) -> Node:
    """For a finite, normal, positive `x` only."""
    offset = x.reinterpreted(Kind.BITS) - _ROOT_HALF
    power = offset.apply("signed_shr", _MANTISSA_BITS).counted()
    rest = ((offset & (2**_MANTISSA_BITS - 1)) + _ROOT_HALF).reinterpreted(Kind.REAL) - 1
    return rest * _polynomial(rest, _LOG1P) + power * math.log(2)


def log(x: Node) -> Node:
    ordinary = (x >= float(np.finfo(np.float32).tiny)) & (x < math.inf)
    return ordinary.choose(log_of_positive(x), (x < 0).choose(math.nan, (x < 1).choose(-math.inf, x)))


def log1p(x: Node) -> Node:
    whole = x + 1
    lost_in_rounding = (x - (whole - 1)) / whole
    return log(whole) + (abs(x) < 1).choose(lost_in_rounding, 0.0)


def power(base: Node, exponent: Node) -> Node:
    size = exp(exponent * log(abs(base)))
    whole = exponent.apply("floor").equals(exponent)
    even = (exponent * 0.5).apply("floor").equals(exponent * 0.5)
    signed = (base < 0).choose(whole.choose(even.choose(size, -size), math.nan), size)
    return (exponent.equals(0) | base.equals(1)).choose(1.0, signed)


def _sine(x: Node, quarter_turns: int) -> Node:
    quadrant, rest = _reduced(x, math.pi / 2, parts=3)
    square = rest * rest
    sine, cosine = rest * _polynomial(square, _SIN), _polynomial(square, _COS)
    even = (quadrant & 1).equals(0)
    size = even.choose(cosine, sine) if quarter_turns else even.choose(sine, cosine)
    flip = ((quadrant + quarter_turns) << 30) & _SIGN
    return (size.reinterpreted(Kind.BITS) ^ flip).reinterpreted(Kind.REAL)


def sin(x: Node) -> Node:
    return _sine(x, 0)


def cos(x: Node) -> Node:
    return _sine(x, 1)


def atan2(y: Node, x: Operand) -> Node:
    x = y.like(x)
    steep = abs(x) < abs(y)
    smaller, larger = steep.choose(abs(x), abs(y)), steep.choose(abs(y), abs(x))
    slope = smaller / (larger.equals(0)).choose(1.0, larger)
    angle = slope * _polynomial(slope * slope, _ATAN)
    angle = steep.choose(math.pi / 2 - angle, angle)
    return copysign((copysign(x.like(1.0), x) < 0).choose(math.pi - angle, angle), y)


def acos(x: Node) -> Node:
    angle = sqrt(1 - abs(x)) * _polynomial(abs(x), _ACOS)
    return (x < 0).choose(math.pi - angle, angle)


def asin(x: Node) -> Node:
    return atan2(x, sqrt((1 - x) * (1 + x)))


def tanh(x: Node) -> Node:
    x = _clamped(x, -_TANH_RANGE, _TANH_RANGE)
    square = x * x
    # Scaled so that the denominator's leading coefficient is 1, which saves a multiplication.
    above, below = ([c / _TANH_BELOW[-1] for c in part] for part in (_TANH_ABOVE, _TANH_BELOW))
    return x * _polynomial(square, above) / _polynomial(square, below)


def sinh(x: Node) -> Node:
    return (expm1(x) - expm1(-x)) * 0.5


def cosh(x: Node) -> Node:
    return (exp(x) + exp(-x)) * 0.5


def asinh(x: Node) -> Node:
    return copysign(log1p(abs(x) + x * x / (1 + sqrt(1 + x * x))), x)


def acosh(x: Node) -> Node:
    return log1p(x - 1 + sqrt(x - 1) * sqrt(x + 1))


def atanh(x: Node) -> Node:
    return copysign(log1p(2 * abs(x) / (1 - abs(x))) * 0.5, x)


def erf(x: Node) -> Node:
    size = _clamped(abs(x), 0.0, 4.0)
    return copysign(expm1(size * _polynomial(size, _LOG_ERFC)), x)
