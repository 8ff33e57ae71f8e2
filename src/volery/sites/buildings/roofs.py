"""Pitched roofs on footprints, as far as they shape the walls (OpenStreetMap's Simple 3D Buildings)."""

from typing import NamedTuple

import numpy as np
import shapely
from shapely import Geometry

from volery.sites.buildings.model import Floats, polygons_in

_ARC = np.linspace(0, np.pi, 13)
GABLES = {
    "gabled": ((0, 0.5, 1), (0, 1, 0)),
    "saltbox": ((0, 1 / 3, 1), (0, 1, 0)),
    "half_hipped": ((0, 0.25, 0.75, 1), (0, 0.5, 0.5, 0)),
    "gambrel": ((0, 0.2, 0.5, 0.8, 1), (0, 0.7, 1, 0.7, 0)),
    "round": (tuple((1 - np.cos(_ARC)) / 2), tuple(np.sin(_ARC))),
    "skillion": ((0, 1), (1, 0)),
}
"""The top of an end wall: shares of the way across the ridge, and of the roof's height there. The knees are ours.
Under any other roof all walls end at the eaves."""
_ROUGH_BEARING = np.cos(np.radians(23))  # as far out as a point of the compass can be


class Roof(NamedTuple):
    height: float = 0.0
    """From the eaves to the top, m."""
    shape: str = "flat"
    bearing: float | None = None
    """Where it slopes down to, in radians clockwise from north."""
    across: bool = False
    """Without a bearing: the ridge runs the short way."""

    def downhill(self, plan: Geometry) -> Floats:
        """The level unit vector across the ridge."""
        sides = np.diff(shapely.get_coordinates(shapely.oriented_envelope(plan)), axis=0)
        lengths = np.hypot(*sides.T)
        sides /= lengths[:, None]
        if self.bearing is None:
            return sides[np.argsort(lengths[:2], kind="stable")[int(self.across)]]
        given = np.array([np.sin(self.bearing), np.cos(self.bearing)])
        nearest = sides[np.argmax(sides @ given)]
        return nearest if nearest @ given > _ROUGH_BEARING else given

    def wall_shapes(self, plan: Geometry, corners: Floats, eaves: float) -> list[Geometry]:
        """The wall between each corner of one of the plan's rings and the next, from its foot at 0."""
        downhill = self.downhill(plan)
        span = shapely.get_coordinates(plan) @ downhill
        shares = (corners @ downhill - span.min()) / np.ptp(span)
        knees, rises = map(np.array, GABLES[self.shape])
        shapes: list[Geometry] = []
        for start, end, length in zip(
            shares, shares[1:], np.hypot(*np.diff(corners, axis=0).T), strict=False
        ):
            passed = knees[(knees - start) * (knees - end) < 0]
            along = np.sort([0, 1, *(passed - start) / (end - start)])
            tops = eaves + self.height * np.interp(start + along * (end - start), knees, rises)
            outline = shapely.Polygon([(length, 0), (0, 0), *zip(along * length, tops, strict=True)])
            shapes.append(shapely.union_all(polygons_in(shapely.make_valid(outline))))
        return shapes


FLAT = Roof()
