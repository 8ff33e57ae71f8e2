"""Upright blocks that together enclose a building given as the faces of its outside."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely import Geometry

from volery.sites.buildings.faces import Faces, SurfaceKind, shrunk
from volery.sites.buildings.layers import layers
from volery.sites.buildings.model import NOTHING, SKIN, Block, Floats, Indices, polygons_in

ROOF_STEP = 1.0
"""A sloping roof is enclosed by steps of at most this many m."""
WIDEST_EAVE = 2.0
"""m."""
_THICKEST_ROOF = 0.5  # m: a face nearer than this below a roof is its underside
_SLIVER = 0.02  # m: thinner leftovers of overlays come from rounded coordinates
_STEEP = 0.05  # a face whose normal rises less than this has no plan to speak of


def enclose(faces: Faces, core: Geometry | None = None) -> list[Block]:
    """Blocks under the roofs, down to a soffit or, over `core` (by default the footprint), to the ground.

    The rest of a roof is an eave, and hangs.
    """
    plans = faces.flattened(faces.points[:, :2])
    low, high = faces.least(faces.points[:, 2]), faces.most(faces.points[:, 2])
    fixture = faces.kinds == SurfaceKind.FIXTURE
    sheet = (np.abs(faces.normals[:, 2]) > _STEEP) & (shapely.area(plans) > 1e-4) & ~fixture
    lowest = high < low.min() + 0.1
    floor = sheet & ((faces.kinds == SurfaceKind.GROUND) | lowest)
    roofs = np.flatnonzero(sheet & ~floor)
    blocks = []
    if core is None:
        core = shapely.union_all(plans[floor]) if floor.any() else _walled_in(faces, plans[roofs])
        bare = shapely.buffer(core - shapely.union_all(plans[roofs]), -_SLIVER, join_style="mitre")
        if not bare.is_empty:
            blocks.append(Block(shapely.buffer(bare, _SLIVER, join_style="mitre"), -np.inf, high.max()))
    rim = shapely.buffer(core, _SLIVER, join_style="mitre")
    shapely.prepare(rim)
    jutting = sheet & ~floor & ~shapely.contains(rim, plans)
    stacked = _Stacked.of(faces, plans, np.flatnonzero(sheet & ~lowest))
    soffits = [
        step
        for face, plan in _soffits(faces, plans, jutting, core, stacked)
        for step in _steps(plan, faces.centres[face], faces.normals[face], low[face], high[face])
    ]
    soffits.sort(key=lambda soffit: -soffit.bottom)
    index = shapely.STRtree([soffit.outline for soffit in soffits])
    overhangs = stacked.eaves(floor)
    for roof in roofs.tolist():
        solid = core - shapely.union_all(overhangs[roof]) if roof in overhangs else core
        for step in _steps(plans[roof], faces.centres[roof], faces.normals[roof], low[roof], high[roof]):
            rest = step.outline
            for number in np.sort(index.query(rest, "intersects")) if soffits else ():
                if (soffit := soffits[number]).bottom <= step.top and not rest.is_empty:
                    bottom = min(soffit.bottom, step.bottom)
                    blocks += [Block(part, bottom, step.top) for part in polygons_in(rest & soffit.outline)]
                    rest = shapely.multipolygons(polygons_in(rest - soffit.outline)) or NOTHING
            if jutting[roof] or roof in overhangs:
                blocks += [Block(part, step.bottom, step.top) for part in polygons_in(rest - solid)]
                blocks += [Block(part, -np.inf, step.top) for part in polygons_in(rest & solid)]
            elif not rest.is_empty:
                blocks.append(Block(rest, -np.inf, step.top))
    return blocks + (layers(faces.only(fixture)) if fixture.any() else [])


def bare_walls(faces: Faces, normals: Floats, blocks: Sequence[Block]) -> list[Block]:
    """Thin blocks for the walls that `blocks` leave standing free, such as parapets."""
    behind = faces.centres - normals * SKIN / 2
    behind[:, 2] = (behind[:, 2] + faces.most(faces.points[:, 2])) / 2
    skin = np.isin(faces.kinds, (SurfaceKind.WALL, SurfaceKind.WINDOW)) & (faces.areas > 1e-4)
    # Or only one end may stand free. Each corner is tried a little way in, clear of the next wall's face.
    face = faces.face_of_point
    inward = faces.centres[face] - faces.points
    inward[:, :2] *= SKIN / np.maximum(np.hypot(*inward[:, :2].T), SKIN)[:, None]
    inward[:, 2] = inward[:, 2].clip(-SKIN, SKIN)
    corners = faces.points + inward - normals[face] * SKIN / 2
    bare = skin & ~inside(blocks, behind)
    bare[face[skin[face]][~inside(blocks, corners[skin[face]])]] = True
    low, high = faces.least(faces.points[:, 2])[bare], faces.most(faces.points[:, 2])[bare]
    return list(map(Block, _hulls(faces, bare, -normals * SKIN), low, high))


def inside(blocks: Sequence[Block], points: Floats) -> NDArray[np.bool_]:
    tree = shapely.STRtree([block.outline for block in blocks])
    point, block = tree.query(shapely.points(points[:, :2]), "intersects")
    bottom, top = np.array([(block.bottom, block.top) for block in blocks]).reshape(-1, 2)[block].T
    within = (bottom <= points[point, 2]) & (points[point, 2] <= top)
    return np.bincount(point[within], minlength=len(points)) > 0


def _walled_in(faces: Faces, roofs: NDArray[np.object_]) -> Geometry:
    """The footprint of a building with no floor: what its walls enclose under a roof, or else the roofs."""
    covered = shapely.union_all(roofs)
    hulls = _hulls(faces, faces.kinds == SurfaceKind.WALL, np.zeros_like(faces.normals))
    traces = shapely.union_all(shapely.buffer(hulls, _SLIVER, cap_style="square", join_style="bevel"))
    filled = shapely.union_all(shapely.polygons(shapely.get_exterior_ring(polygons_in(traces))))
    rooms = shrunk(filled, 1.5 * _SLIVER)
    return covered if rooms.is_empty else rooms if covered.is_empty else rooms & covered


class _Stacked(NamedTuple):
    """Each pair of faces of which one lies over the other, with their common plan and the height between them."""

    upper: Indices
    lower: Indices
    overlap: NDArray[np.object_]
    gap: Floats

    @classmethod
    def of(cls, faces: Faces, plans: NDArray[np.object_], among: Indices) -> "_Stacked":
        inner = shapely.buffer(plans[among], -_SLIVER, join_style="mitre")
        upper, lower = among[shapely.STRtree(inner).query(inner, "intersects")]
        upper, lower = upper[upper < lower], lower[upper < lower]
        overlap = shapely.intersection(plans[upper], plans[lower])
        spots = shapely.get_coordinates(shapely.point_on_surface(overlap))

        def height(face: Indices) -> Floats:
            centres, normals = faces.centres[face], faces.normals[face]
            return centres[:, 2] - ((spots - centres[:, :2]) * normals[:, :2]).sum(axis=1) / normals[:, 2]

        gap = height(upper) - height(lower)
        return cls(np.where(gap > 0, upper, lower), np.where(gap > 0, lower, upper), overlap, np.abs(gap))

    def eaves(self, floor: NDArray[np.bool_]) -> dict[int, list]:
        """By roof, the strips of it that are eaves over another roof. A wider overlap is a storey upon a storey."""
        narrow = (self.gap > _THICKEST_ROOF) & shapely.is_empty(
            shapely.buffer(self.overlap, -WIDEST_EAVE / 2)
        )
        narrow &= ~floor[self.lower]
        strips: dict[int, list] = {}
        for roof, strip in zip(self.upper[narrow].tolist(), self.overlap[narrow], strict=True):
            strips.setdefault(roof, []).extend(polygons_in(strip))
        return strips


def _soffits(
    faces: Faces,
    plans: NDArray[np.object_],
    jutting: NDArray[np.bool_],
    core: Geometry,
    stacked: _Stacked,
) -> Iterator[tuple[int, Geometry]]:
    """The undersides of storeys, each with the plan over which it has air beneath it.

    That is beyond the footprint, or over a lower roof. Anywhere else the building is taken to be solid.
    """
    rise = faces.normals[:, 2]
    # The volume is negative if all faces are wound inwards.
    volume = (rise * faces.areas) @ (faces.centres[:, 2] - faces.points[:, 2].min())
    downward = (rise * volume < 0) | (faces.kinds == SurfaceKind.SOFFIT)
    covered = np.bincount(stacked.lower[stacked.gap > _SLIVER], minlength=len(rise)) > 0
    over_roof = downward[stacked.upper] & ~downward[stacked.lower] & (stacked.gap > _THICKEST_ROOF)
    for face in np.flatnonzero(covered & (downward | (jutting & (faces.kinds == SurfaceKind.OTHER)))):
        beyond = plans[face] - core if jutting[face] else NOTHING
        parts = polygons_in(np.append(stacked.overlap[over_roof & (stacked.upper == face)], beyond))
        if len(parts):
            yield int(face), shapely.union_all(parts)


def _steps(plan: Geometry, centre: Floats, normal: Floats, low: float, high: float) -> list[Block]:
    """A sloping face cut along its contours."""
    count = int(np.ceil((high - low) / ROOF_STEP))
    uphill = -normal[:2] / normal[2]
    slope = np.hypot(*uphill)
    if count <= 1 or slope < 1e-6:
        return [Block(plan, low, high)]
    heights = np.linspace(low, high, count + 1)
    cuts = (heights - centre[2]) / slope
    reach = plan.length
    cuts[[0, -1]] = -reach, reach
    ahead, aside = uphill / slope, np.array([-uphill[1], uphill[0]]) / slope * reach
    middles = centre[:2] + cuts[:, None] * ahead
    near, far = middles[:-1], middles[1:]
    strips = shapely.polygons(np.stack([near - aside, far - aside, far + aside, near + aside], axis=1))
    pieces = shapely.intersection(plan, shapely.make_valid(strips))
    return [Block(part, heights[n], heights[n + 1]) for n in range(count) for part in polygons_in(pieces[n])]


def _hulls(faces: Faces, chosen: NDArray[np.bool_], depths: Floats) -> NDArray[np.object_]:
    """The plans of the chosen faces, each made as thick as its vector in `depths`."""
    if not chosen.any():
        return np.empty(0, object)
    kept = faces.only(chosen)
    corners = np.hstack([kept.points[:, :2], (kept.points + depths[chosen][kept.face_of_point])[:, :2]])
    return shapely.convex_hull(
        shapely.linestrings(corners.reshape(-1, 2), indices=kept.face_of_point.repeat(2))
    )
