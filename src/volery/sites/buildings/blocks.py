"""Upright blocks that together enclose a building given as faces."""

from collections.abc import Sequence

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely import Geometry

from volery.sites.buildings.faces import Faces, Kind
from volery.sites.buildings.model import SKIN, Block, Floats, polygons_in

ROOF_STEP = 1.0
"""A sloping roof is enclosed by steps of at most this many m."""
WIDEST_EAVE = 2.0
"""m."""
_THICKEST_ROOF = 0.5  # m: a face nearer than this below a roof is its underside
_SLIVER = 0.02  # m: thinner leftovers of overlays come from rounded coordinates
_STEEP = 0.05  # a face whose normal rises less than this has no plan to speak of


def enclose(faces: Faces, core: Geometry | None = None) -> list[Block]:
    """Blocks round the faces. Over `core` (by default the footprint) they reach the ground; eaves hang."""
    plans = faces.flattened(faces.points[:, :2])
    low, high = faces.least(faces.points[:, 2]), faces.most(faces.points[:, 2])
    fixture = faces.kinds == Kind.FIXTURE
    sheet = (np.abs(faces.normals[:, 2]) > _STEEP) & (shapely.area(plans) > 1e-4) & ~fixture
    floor = sheet & ((faces.kinds == Kind.GROUND) | (high < low.min() + 0.1))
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
    soffits = np.flatnonzero(jutting & (faces.kinds == Kind.OTHER) & (high - low < ROOF_STEP))
    overhangs = _over_lower_roofs(faces, plans, roofs)
    for roof in roofs.tolist():
        solid = core - shapely.union_all(overhangs[roof]) if roof in overhangs else core
        for step in _steps(plans[roof], faces.centres[roof], faces.normals[roof], low[roof], high[roof]):
            if not jutting[roof] and roof not in overhangs:
                blocks.append(Block(step.outline, -np.inf, step.top))
                continue
            eave = step.outline - solid
            blocks += [Block(part, -np.inf, step.top) for part in polygons_in(step.outline & solid)]
            blocks += [Block(part, step.bottom, step.top) for part in polygons_in(eave)]
            # Between a roof and a soffit below it lies a storey that juts out.
            for soffit in soffits[(low[soffits] < step.bottom) & shapely.intersects(plans[soffits], eave)]:
                blocks += [Block(part, low[soffit], step.top) for part in polygons_in(eave & plans[soffit])]
    return blocks + [_around(faces, face, _SLIVER) for face in np.flatnonzero(fixture)]


def bare_walls(faces: Faces, normals: Floats, blocks: Sequence[Block]) -> list[Block]:
    """Thin blocks for the walls that `blocks` leave standing free, such as parapets."""
    behind = faces.centres - normals * SKIN / 2
    behind[:, 2] = (behind[:, 2] + faces.most(faces.points[:, 2])) / 2
    skin = np.isin(faces.kinds, (Kind.WALL, Kind.WINDOW)) & (faces.areas > 1e-4)
    return [
        _around(faces, face, 0.0, -normals[face] * SKIN)
        for face in np.flatnonzero(skin & ~inside(blocks, behind))
    ]


def inside(blocks: Sequence[Block], points: Floats) -> NDArray[np.bool_]:
    tree = shapely.STRtree([block.outline for block in blocks])
    point, block = tree.query(shapely.points(points[:, :2]), "intersects")
    bottom, top = np.array([(block.bottom, block.top) for block in blocks]).reshape(-1, 2)[block].T
    within = (bottom <= points[point, 2]) & (points[point, 2] <= top)
    return np.bincount(point[within], minlength=len(points)) > 0


def _walled_in(faces: Faces, roofs: NDArray[np.object_]) -> Geometry:
    """The footprint of a building with no floor: what its walls enclose under a roof, or else the roofs."""
    covered = shapely.union_all(roofs)
    walls = np.flatnonzero(faces.kinds == Kind.WALL)
    traces = shapely.union_all([_around(faces, wall, _SLIVER).outline for wall in walls])
    filled = shapely.union_all(shapely.polygons(shapely.get_exterior_ring(polygons_in(traces))))
    rooms = shapely.buffer(filled, -1.5 * _SLIVER, join_style="mitre")
    return covered if rooms.is_empty else rooms if covered.is_empty else rooms & covered


def _over_lower_roofs(faces: Faces, plans: NDArray[np.object_], roofs: NDArray[np.intp]) -> dict[int, list]:
    """By roof, the strips of it that are eaves over another roof. A wider overlap is a storey upon a storey."""
    inner = shapely.buffer(plans[roofs], -_SLIVER, join_style="mitre")
    upper, lower = roofs[shapely.STRtree(inner).query(inner, "intersects")]
    upper, lower = upper[upper != lower], lower[upper != lower]
    strips = shapely.intersection(plans[upper], plans[lower])
    spots = shapely.get_coordinates(shapely.point_on_surface(strips))

    def height(face: NDArray[np.intp]) -> Floats:
        centres, normals = faces.centres[face], faces.normals[face]
        return centres[:, 2] - ((spots - centres[:, :2]) * normals[:, :2]).sum(axis=1) / normals[:, 2]

    eaves = (height(upper) > height(lower) + _THICKEST_ROOF) & shapely.is_empty(
        shapely.buffer(strips, -WIDEST_EAVE / 2)
    )
    overhangs: dict[int, list] = {}
    for roof, strip in zip(upper[eaves].tolist(), strips[eaves], strict=True):
        overhangs.setdefault(roof, []).extend(polygons_in(strip))
    return overhangs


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


def _around(faces: Faces, face: np.intp, margin: float, depth: Floats | None = None) -> Block:
    corners = faces.points[slice(*np.searchsorted(faces.face_of_point, (face, face + 1)))]
    if depth is not None:
        corners = np.vstack([corners, corners + depth])
    hull = shapely.convex_hull(shapely.multipoints(corners[:, :2]))
    outline = shapely.buffer(hull, margin, cap_style="square", join_style="bevel") if margin else hull
    return Block(outline, corners[:, 2].min(), corners[:, 2].max())
