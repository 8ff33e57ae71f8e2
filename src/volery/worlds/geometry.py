"""Rays and distances to one convex solid, as equations. The observer is at the origin.

A solid is where a few bounds overlap that stand at right angles: a cylinder is a disc and a slab, a box three slabs.
"""

from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

import casadi as ca

from volery.models.planar import direction

_TINY = 1e-12
"""Stands in for a divisor of zero: a ray that runs along a bound crosses it very far away."""


class Clearance(NamedTuple):
    distance: ca.SX
    """To the nearest surface, m. Inside an obstacle it is negative."""
    direction: ca.SX
    """The unit vector, in the world's frame, along which that distance grows fastest."""


class Ball(NamedTuple):
    """With a centre of two numbers it is a disc, which bounds nothing upward."""

    centre: ca.SX
    radius: Any

    def crossings(self, ray: ca.SX) -> tuple[ca.SX, ca.SX]:
        """How far along a unit vector its line enters and leaves. NaN if it misses."""
        size = self.centre.numel()
        along = ca.dot(ray[:size], self.centre)
        share = 1 if ray[size:].is_zero() else ca.fmax(ca.sumsqr(ray[:size]), _TINY)
        half_chord = ca.sqrt(along**2 + share * (self.radius**2 - ca.sumsqr(self.centre)))
        return (along - half_chord) / share, (along + half_chord) / share

    def clearance(self) -> Clearance:
        return Clearance(ca.norm_2(self.centre) - self.radius, _in_space(direction(-self.centre, _TINY)))


class Slab(NamedTuple):
    """The points from `low` to `high` along the unit vector `normal`."""

    normal: ca.SX
    low: ca.SX
    high: ca.SX

    def crossings(self, ray: ca.SX) -> tuple[ca.SX, ca.SX]:
        rate = ca.dot(ray, _in_space(self.normal))
        rate = ca.if_else(ca.fabs(rate) < _TINY, _TINY, rate)
        ends = self.low / rate, self.high / rate
        return ca.fmin(*ends), ca.fmax(*ends)

    def clearance(self) -> Clearance:
        side = ca.if_else(self.low > -self.high, -1, 1)
        return Clearance(ca.fmax(self.low, -self.high), side * _in_space(self.normal))


Solid = Sequence[Ball | Slab]


def entry(solid: Solid, ray: ca.SX, most: ca.SX) -> ca.SX:
    """How far along a unit vector the solid begins, or `most` if that is less. From inside it, below zero."""
    entries, exits = zip(*(bound.crossings(_in_space(ray)) for bound in solid), strict=True)
    last_entry = reduce(ca.fmax, entries)
    # Each exit is compared by itself, since fmin would pass over the NaN of a miss.
    earliest = ca.fmax(last_entry, 0) if len(solid) > 1 else 0
    hits = reduce(ca.logic_and, [at >= earliest for at in exits], last_entry < most)
    return ca.if_else(hits, last_entry, most)


def clearance(solid: Solid) -> Clearance:
    """Its direction has three numbers."""
    bounds = [bound.clearance() for bound in solid]
    if len(bounds) == 1:
        return bounds[0]
    inside = reduce(lambda a, b: Clearance(*_chosen(a.distance > b.distance, a, b)), bounds)
    away = sum(ca.fmax(bound.distance, 0) * bound.direction for bound in bounds)
    outside = Clearance(
        ca.norm_2(ca.fmax(ca.vertcat(*(b.distance for b in bounds)), 0)), direction(away, _TINY)
    )
    return Clearance(*_chosen(inside.distance > 0, outside, inside))


def _chosen(condition: ca.SX, first: Clearance, second: Clearance) -> list[ca.SX]:
    return [ca.if_else(condition, a, b) for a, b in zip(first, second, strict=True)]


def _in_space(vector: ca.SX) -> ca.SX:
    return ca.vertcat(vector, ca.SX.zeros(3 - vector.numel()))
