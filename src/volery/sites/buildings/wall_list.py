"""A plain TOML list of walls."""

from collections import defaultdict
from typing import Annotated, Any, Self

import numpy as np
import shapely
from pydantic import ConfigDict, Field, model_validator

from volery.sites.buildings.faces import Faces, Kind
from volery.sites.buildings.heights import TALLEST
from volery.sites.buildings.model import FURTHEST, Block, Contents, Floats, lattices, polygons_in
from volery.sites.buildings.shell import Shell
from volery.support.limits import MAX_CELLS
from volery.support.settings import Settings
from volery.support.validation import validated

JOINT = 0.01
"""Walls whose ends agree to this many m are joined."""

Coordinate = Annotated[float, Field(gt=-FURTHEST, lt=FURTHEST)]
Length = Annotated[float, Field(gt=0, lt=FURTHEST)]
Count = Annotated[int, Field(ge=1)]


class Openings(Settings):
    """A rectangle in a wall, or a lattice of them. Pairs are along the wall, then up; in m."""

    at: tuple[Coordinate, Coordinate]
    """The lower corner nearest the wall's start; its height is above the ground."""
    size: tuple[Length, Length]
    count: tuple[Count, Count] = (1, 1)
    step: tuple[Coordinate, Coordinate] = (0.0, 0.0)

    @model_validator(mode="after")
    def _apart(self) -> Self:
        if any(
            count > 1 and step < size
            for count, step, size in zip(self.count, self.step, self.size, strict=True)
        ):
            raise ValueError("step must be at least size, where count is above 1")
        if self.count[0] * self.count[1] > MAX_CELLS:
            raise ValueError(f"count makes more than {MAX_CELLS:,} openings")
        return self


class ListedWall(Settings):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    building: str = "building"
    start: tuple[Coordinate, Coordinate]
    end: tuple[Coordinate, Coordinate]
    height: float = Field(gt=0, le=TALLEST)
    """Of its top above the ground, m."""
    bottom: float = Field(default=0.0, ge=0)
    ridge: float | None = Field(default=None, le=TALLEST)
    """The height of a gable's peak, over the middle of the wall."""
    windows: tuple[Openings, ...] = ()
    doors: tuple[Openings, ...] = ()
    """Any openings that are not cleaned."""

    @model_validator(mode="after")
    def _has_area(self) -> Self:
        if self.length <= JOINT:
            raise ValueError("start and end are the same point")
        if not self.bottom < self.height <= (self.height if self.ridge is None else self.ridge):
            raise ValueError("height must be above bottom, and ridge no lower than height")
        roomy = self.outline().buffer(1e-6, join_style="mitre")
        for kind in ("windows", "doors"):
            if not shapely.contains(roomy, self.openings(kind)).all():
                raise ValueError(f"its {kind} reach beyond the wall, which is {self.length:g} m long")
        if self.doors and (self.outline() - shapely.union_all(self.openings("doors"))).area < 1e-4:
            raise ValueError("its doors leave nothing of it")
        return self

    @property
    def length(self) -> float:
        return float(np.hypot(*np.subtract(self.end, self.start)))

    def outline(self) -> shapely.Polygon:
        peak = [(self.length / 2, self.ridge)] if self.ridge else []
        foot = [(0, self.bottom), (self.length, self.bottom)]
        return shapely.Polygon([*foot, (self.length, self.height), *peak, (0, self.height)])

    def openings(self, kind: str) -> np.ndarray:
        rows = [(row.at, row.size, row.count, row.step) for row in getattr(self, kind)]
        corner, size, count, step = np.array(rows, float).reshape(-1, 4, 2).swapaxes(0, 1)
        return shapely.box(*lattices(corner, size, count.astype(np.intp), step)[1])

    def surfaces(self) -> list[tuple[list[Floats], Kind]]:
        frame = np.array([[*np.subtract(self.end, self.start) / self.length, 0], [0, 0, 1]])
        solid = polygons_in(self.outline() - shapely.union_all(self.openings("doors")))
        return [
            (
                [
                    shapely.get_coordinates(ring) @ frame + (*self.start, 0)
                    for ring in shapely.get_rings(shape)
                ],
                kind,
            )
            for shapes, kind in ((solid, Kind.WALL), (self.openings("windows"), Kind.WINDOW))
            for shape in shapely.orient_polygons(shapes)
        ]


class WallList(Settings):
    about: str = ""
    walls: tuple[ListedWall, ...]


def read_wall_list(table: dict[str, Any]) -> Contents:
    buildings = defaultdict(list)
    for wall in validated(WallList, table).walls:
        buildings[wall.building.strip().casefold()].append(wall)
    return Contents([_body(members) for members in buildings.values()], keeps_origin=True)


def _body(walls: list[ListedWall]) -> Shell:
    """Walls that start at one height and close a ring hold a solid block; a ring inside is a courtyard."""
    interior = []
    for bottom in sorted({wall.bottom for wall in walls}):
        storey = [wall for wall in walls if wall.bottom == bottom]
        lines = shapely.linestrings([(wall.start, wall.end) for wall in storey])
        tops = np.array([wall.ridge or wall.height for wall in storey])
        ends = shapely.multipoints(shapely.get_coordinates(lines))
        joined = shapely.union_all(shapely.snap(lines, shapely.set_precision(ends, JOINT), JOINT))
        for plan in polygons_in(shapely.build_area(joined)):
            interior.append(Block(plan, bottom or -np.inf, tops[shapely.dwithin(lines, plan, JOINT)].max()))
    faces = Faces.of([surface for wall in walls for surface in wall.surfaces()])
    return Shell(
        (walls[0].building.strip(),), faces, basement=-min(wall.bottom for wall in walls), interior=interior
    )
