"""How the parts of one building fit together. Coordinates are still the file's own, which may be degrees."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely
from shapely import Geometry

from volery.sites.buildings.faces import Faces, SurfaceKind

_HEADROOM = 2.0  # m, or feet: a part whose foot is less far above another's stands on the ground too
_GENERALISED = 1.0  # m, or feet: a coarse outline may stray twice this far from a fine one


@dataclass(frozen=True)
class Volume:
    """A building's own shape, or that of one of its parts."""

    name: str
    lod: float
    solids: Sequence[Faces]
    is_parent: bool

    @cached_property
    def plan(self) -> Geometry:
        return shapely.union_all([solid.plan for solid in self.solids])

    @cached_property
    def heights(self) -> tuple[float, float]:
        heights = np.concatenate([solid.points[:, 2] for solid in self.solids])
        return heights.min(), heights.max()


def without_repeats(parts: Sequence[Volume]) -> list[Volume]:
    """Less those that better ones stand for.

    A parent's shape may be the whole building again, at another level of detail, or else its main wing.
    """

    def outranks(one: Volume, other: Volume) -> bool:
        better = (one.lod, not one.is_parent) > (other.lod, not other.is_parent)
        return better and (one.is_parent or other.is_parent)

    return [part for part in parts if not _is_filled(part, [each for each in parts if outranks(each, part)])]


def _is_filled(part: Volume, others: Sequence[Volume]) -> bool:
    if not others:
        return False
    if part.lod < 1:
        # A footprint may take in cellars that no part shows, so any overlap will do.
        outline = shapely.linestrings(np.concatenate([solid.points[:, :2] for solid in part.solids])).envelope
        middles = np.concatenate([solid.centres[:, :2] for other in others for solid in other.solids])
        return bool(shapely.contains_xy(outline, middles).any())
    over = [
        other
        for other in others
        if (other.plan & part.plan).area > 0.1 * min(other.plan.area, part.plan.area)
    ]
    rest = part.plan - shapely.union_all([other.plan for other in others])
    return shapely.buffer(rest, -min(_GENERALISED, 0.05 * np.sqrt(part.plan.area))).is_empty and all(
        any(other.heights[0] <= height <= other.heights[1] for other in over)
        for height in np.linspace(*part.heights, 5)[1:-1]
    )


def depth_to_ground(solid: Faces, solids: Sequence[Faces]) -> float:
    """How far above the ground one of a building's solids begins.

    It is raised if it lies over another, or ends in a soffit. Any other that begins higher stands on a slope.
    """
    if len(solids) == 1:
        return 0.0
    foot = solid.points[:, 2].min()
    lower = [other for other in solids if other.points[:, 2].min() < foot - _HEADROOM]
    if not lower:
        return 0.0
    if solid.kinds[solid.most(solid.points[:, 2]).argmin()] != SurfaceKind.SOFFIT:
        plan = solid.plan
        if not any((other.plan & plan).area > 0.1 * min(other.plan.area, plan.area) for other in lower):
            return 0.0
    return float(foot - min(other.points[:, 2].min() for other in lower))
