"""A building that is given as the faces of its outside."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import shapely

from volery.sites.buildings.blocks import bare_walls, enclose, inside
from volery.sites.buildings.faces import Faces, Kind
from volery.sites.buildings.merging import merge_walls
from volery.sites.buildings.model import NOTHING, SKIN, Block, Building, Floats


@dataclass(frozen=True)
class Shell:
    names: tuple[str, ...]
    faces: Faces
    basement: float = 0.0
    """How far in m its lowest point lies below the ground; negative if it lies above."""
    interior: Sequence[Block] | None = None
    """The blocks inside the walls, where the reader knows them. Such a shell is only ever shifted."""

    @property
    def points(self) -> Floats:
        return self.faces.points

    def moved_to(self, points: Floats) -> "Shell":
        x, y, z = points[0] - self.points[0]
        interior = self.interior and [
            Block(
                shapely.transform(block.outline, lambda at: at + np.array([x, y])),
                block.bottom + z,
                block.top + z,
            )
            for block in self.interior
        ]
        return replace(self, faces=replace(self.faces, points=points), interior=interior)

    def rough_wall_area(self) -> float:
        return float(self.faces.areas[self.faces.kinds == Kind.WALL].sum())

    def building(self, *, with_walls: bool = True) -> Building:
        faces = self.faces
        blocks = enclose(faces) if self.interior is None else [*self.interior, *enclose(faces, NOTHING)]
        # Real files often wind some faces the wrong way round.
        step = faces.normals * SKIN / 2
        ahead, behind = inside(blocks, np.vstack([faces.centres + step, faces.centres - step])).reshape(2, -1)
        normals = np.where((ahead & ~behind)[:, None], -faces.normals, faces.normals)
        walls = merge_walls(faces, normals) if with_walls else []
        ground = float(faces.points[:, 2].min()) + self.basement
        return Building(self.names[0], ground, walls, blocks + bare_walls(faces, normals, blocks))
