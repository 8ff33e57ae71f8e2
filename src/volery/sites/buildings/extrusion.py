"""A building that is a footprint raised to a height."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np
import shapely
from shapely import Geometry

from volery.sites.buildings.model import Block, Building, Floats, Wall, wall_axes
from volery.sites.buildings.roofs import FLAT, GABLES, Roof

STRAIGHT = 0.03
"""A corner within this many m of the line between its neighbours is no corner. Degrees to seven
places, as OpenStreetMap stores them, are 0.011 m apart."""


@dataclass(frozen=True)
class Extrusion:
    names: tuple[str, ...]
    footprint: Geometry
    top: float
    bottom: float = 0.0
    ground: float = 0.0
    in_metres: bool = True
    """Otherwise its heights above the ground are in the unit of the file's reference system."""
    roof: Roof = FLAT
    """It ends at `top`."""

    @property
    def eaves(self) -> float:
        return self.top - self.roof.height

    @cached_property
    def points(self) -> Floats:
        corners = shapely.get_coordinates(self.footprint)
        heights = np.full(len(corners), self.ground)
        heights[1:3] = self.bottom, self.top
        return np.column_stack([corners, heights])

    def moved_to(self, points: Floats) -> "Extrusion":
        footprint = shapely.set_coordinates(self.footprint, points[:, :2])
        ground, bottom, top = points[:3, 2].tolist()
        if self.in_metres:
            bottom, top = ground + self.bottom - self.ground, ground + self.top - self.ground
        return replace(self, footprint=footprint, top=top, bottom=bottom, ground=ground)

    def rough_wall_area(self) -> float:
        return self.footprint.length * (self.eaves - self.bottom)

    def building(self, *, with_walls: bool = True) -> Building:
        outline = shapely.orient_polygons(shapely.simplify(self.footprint, STRAIGHT))
        plans = [outline] if isinstance(outline, shapely.Polygon) else shapely.get_parts(outline)
        walls = [
            wall
            for plan in (plans if with_walls else ())
            for ring in shapely.get_rings(plan)
            for wall in self._walls(plan, shapely.get_coordinates(ring))
        ]
        bottom = -np.inf if self.bottom <= self.ground else self.bottom
        return Building(self.names[0], self.ground, walls, [Block(self.footprint, bottom, self.top)])

    def _walls(self, plan: Geometry, corners: Floats) -> list[Wall]:
        steps = corners[1:] - corners[:-1]
        lengths = np.hypot(*steps.T)
        if self.roof.shape in GABLES:
            shapes = self.roof.wall_shapes(plan, corners, self.eaves - self.bottom)
            real = shapely.area(shapes) > 0
        else:
            shapes = shapely.box(0, 0, lengths, self.eaves - self.bottom)
            real = (lengths > 0) & (self.eaves - self.bottom > 1e-9)
        sides = zip(corners.tolist(), steps.tolist(), lengths.tolist(), shapes, strict=False)
        return [
            Wall(np.array([x, y, self.bottom]), wall_axes((dy / length, -dx / length, 0.0)), shape)
            for (x, y), (dx, dy), length, shape in compress(sides, real)
        ]
