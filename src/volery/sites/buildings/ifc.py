"""The outer walls of an IFC model, and whatever else of it is in the way.

Few models say truly which walls are external, so the outside is found from the shapes: at each height,
the walls and what fills their openings enclose the inside.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from shapely import Geometry

from volery.sites.buildings.blocks import inside
from volery.sites.buildings.faces import UPRIGHT, Faces, Kind
from volery.sites.buildings.model import Block, Contents, Floats, polygons_in, some
from volery.sites.buildings.shell import Shell
from volery.support.errors import InputError, missing_extra

CRACK = 0.25
"""A gap of up to this many m between walls lets no outside in."""
_PROBE = 0.2  # m in front of a face, where it is judged to look in or out
_ROLES = {
    "IfcWall": "wall",
    "IfcWindow": "glass",
    "IfcCurtainWall": "glass",
    "IfcRoof": "roof",
    "IfcSlab": "roof",
}
_CLOSING = ("IfcWall", "IfcWindow", "IfcCurtainWall", "IfcDoor", "IfcColumn")


@dataclass(frozen=True)
class _Element:
    role: str
    closes: bool
    triangles: Floats
    """(n, 3 corners, 3)."""
    normals: Floats
    block: Block


def read_ifc(path: Path) -> Contents:
    try:
        import ifcopenshell
    except ImportError:
        raise missing_extra("reading IFC", "ifc") from None
    # The standard allows only ASCII, and exporters that ignore it do so in names alone.
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if "END-ISO-10303-21" not in text:
        raise InputError("not a whole IFC file: it lacks its last line, END-ISO-10303-21")
    try:
        model = ifcopenshell.file.from_string(text)
        products = [each for each in model.by_type("IfcElement") if each.Representation and _is_built(each)]
    except (ifcopenshell.Error, RuntimeError) as error:
        raise InputError(f"not a readable IFC file: {error}") from None

    elements = defaultdict(list)
    unread = {
        product.id(): product
        for product in products
        if product.is_a("IfcWall") and not product.IsDecomposedBy
    }
    for product, triangles in _meshes(model, products):
        line = list(_ancestry(product))
        owner = next((each for each in line if each.is_a("IfcBuilding")), None)
        elements[owner].append(_element(line, triangles))
        unread.pop(product.id(), None)
    if unread:
        raise InputError(
            f"wall {some([wall.Name or wall.GlobalId for wall in unread.values()])}: its shape is broken"
        )
    buildings = model.by_type("IfcBuilding")
    if len(buildings) == 1:
        elements[buildings[0]] += elements.pop(None, [])

    contents = Contents([])
    for building in [*buildings, *([None] if None in elements else [])]:
        names = (
            tuple(filter(None, (building.Name, building.GlobalId))) if building else ("outside any building",)
        )
        if shell := _shell(names, elements[building], _ground_floor(model, building)):
            contents.bodies.append(shell)
        else:
            contents.notes.append(f"left out, having no outer walls: {names[0]!r}")
    return contents


def _is_built(product: Any) -> bool:
    # IFC 4.3 renamed the class.
    return (
        product.is_a("IfcBuildingElement")
        or product.is_a("IfcBuiltElement")
        or product.is_a("IfcBuildingElementPart")
    )


def _meshes(model: Any, products: list[Any]) -> Iterator[tuple[Any, Floats]]:
    """Each product's triangles in metres, with its openings cut."""
    import ifcopenshell.geom

    settings = ifcopenshell.geom.settings()
    settings.set("use-world-coords", True)
    shapes = ifcopenshell.geom.iterator(settings, model, include=products) if products else None
    more = shapes and shapes.initialize()
    while shapes and more:
        shape = shapes.get()
        if len(shape.geometry.faces):
            corners = np.reshape(shape.geometry.verts, (-1, 3))
            yield model.by_id(shape.id), corners[np.reshape(shape.geometry.faces, (-1, 3))]
        more = shapes.next()


def _ancestry(product: Any) -> Iterator[Any]:
    """The product, then what it is a part of or stands in, up to the project."""
    from ifcopenshell.util.element import get_aggregate, get_container

    seen = set()
    while product is not None and product.id() not in seen:
        seen.add(product.id())
        yield product
        product = get_aggregate(product) or (get_container(product) if product.is_a("IfcElement") else None)


def _ground_floor(model: Any, building: Any) -> float:
    """The height in m from which a building's storeys are counted."""
    from ifcopenshell.util.placement import get_local_placement
    from ifcopenshell.util.unit import calculate_unit_scale

    if building is None or building.ObjectPlacement is None:
        return 0.0
    return float(get_local_placement(building.ObjectPlacement)[2, 3] * calculate_unit_scale(model))


def _element(line: list[Any], triangles: Floats) -> _Element:
    role = next((role for each in line for kind, role in _ROLES.items() if each.is_a(kind)), "other")
    closes = any(each.is_a(kind) for each in line for kind in _CLOSING)
    if role == "glass" and line[0].is_a("IfcMember"):
        role = "other"
    normals = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
    normals /= np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-12)
    shadows = polygons_in(shapely.polygons(triangles[..., :2])) if role in ("wall", "roof") else ()
    if len(shadows):
        plan = shapely.union_all(shadows)
    else:
        plan = shapely.buffer(
            shapely.multipoints(triangles[..., :2].reshape(-1, 2)).convex_hull, 0.005, quad_segs=1
        )
    return _Element(
        role, closes, triangles, normals, Block(plan, triangles[..., 2].min(), triangles[..., 2].max())
    )


def _shell(names: tuple[str, ...], elements: list[_Element], ground_floor: float) -> Shell | None:
    skin = [element for element in elements if element.role in ("wall", "glass")]
    if not skin:
        return None
    interior = _interior(elements)
    sides = [_sides(element) for element in skin]
    triangles = np.concatenate([element.triangles[side] for element, side in zip(skin, sides, strict=True)])
    normals = np.concatenate([element.normals[side] for element, side in zip(skin, sides, strict=True)])
    glazed = np.repeat([element.role == "glass" for element in skin], [side.sum() for side in sides])
    # A pane lies deep in its wall, so what counts for it is the air beyond the wall.
    probes = triangles.mean(axis=1) + normals * np.where(glazed, 2.5, 1)[:, None] * _PROBE
    outer = ~inside(interior, probes)
    for roof in filter(_is_pitched, elements):
        outer &= ~_in_attic(roof, interior, probes)
    if not outer.any():
        return None
    surfaces = [
        ([face], Kind.WINDOW if pane else Kind.WALL)
        for face, pane in zip(triangles[outer], glazed[outer], strict=True)
    ]

    blocks = list(interior)
    for element in elements:
        if _is_pitched(element):
            surfaces += [
                ([face], Kind.ROOF) for face in element.triangles[np.abs(element.normals[:, 2]) > UPRIGHT]
            ]
        elif not _within(element.block, interior):
            blocks.append(element.block)
    faces = Faces.of(surfaces)
    foot, top = triangles[outer, :, 2].min(), triangles[outer, :, 2].max()
    ground = ground_floor if foot < ground_floor < top else foot
    return Shell(names, faces, basement=float(ground - faces.points[:, 2].min()), interior=blocks)


def _is_pitched(element: _Element) -> bool:
    rise = np.abs(element.normals[:, 2])
    return element.role == "roof" and bool(((rise > UPRIGHT) & (rise < 0.999)).any())


def _in_attic(roof: _Element, interior: list[Block], points: Floats) -> np.ndarray:
    """Which points lie under a pitched roof, and over the storey that it stands on."""
    upper = roof.normals[:, 2] > UPRIGHT
    triangles, normals = roof.triangles[upper], roof.normals[upper]
    shadows = shapely.STRtree(shapely.polygons(triangles[..., :2]))
    point, face = shadows.query(shapely.points(points[:, :2]), "intersects")
    under = np.isin(
        np.arange(len(points)), point[((points[point] - triangles[face, 0]) * normals[face]).sum(axis=1) < 0]
    )
    storey = np.column_stack([points[:, :2], np.full(len(points), roof.block.bottom - _PROBE)])
    return under & (points[:, 2] > storey[:, 2]) & inside(interior, storey)


def _within(block: Block, interior: list[Block]) -> bool:
    return any(
        room.bottom <= block.bottom and block.top <= room.top and room.outline.covers(block.outline)
        for room in interior
    )


def _sides(element: _Element) -> np.ndarray:
    """Which triangles make the two sides of a wall or pane, not its ends or the reveals of its openings."""
    plan = element.block.outline
    thickness = 2 * plan.area / plan.length
    middles, normals = element.triangles.mean(axis=1)[:, :2], element.normals[:, :2]
    upright = np.abs(element.normals[:, 2]) < UPRIGHT
    ahead, behind = (shapely.contains_xy(plan, middles + reach * thickness * normals) for reach in (1.5, -2))
    return upright & np.any(normals, axis=1) & ~ahead & ~behind


def _interior(elements: list[_Element]) -> list[Block]:
    """What the walls enclose, storey by storey. An enclosure is a courtyard if the roofs leave it open."""
    closing = [element.block for element in elements if element.closes]
    roofs = [element.block for element in elements if element.role == "roof"]
    walls = [element.block for element in elements if element.role == "wall"] or closing
    levels = np.unique(np.round([(wall.bottom, wall.top) for wall in walls], 3))
    blocks: list[Block] = []
    for bottom, top in pairwise(levels):
        middle = (bottom + top) / 2
        traces = [block.outline for block in closing if block.bottom < middle < block.top]
        grown = shapely.union_all(shapely.buffer(traces, CRACK / 2, join_style="mitre"))
        above = shapely.union_all([roof.outline for roof in roofs if roof.top > middle])
        filled = shapely.union_all(shapely.polygons(shapely.get_exterior_ring(polygons_in(grown))))
        holes = polygons_in(filled - grown)
        rooms = [hole for hole in holes if above.is_empty or (hole & above).area > hole.area / 2]
        plan: Geometry = shapely.buffer(
            shapely.union_all([grown, *rooms]), -CRACK / 2 + 1e-6, join_style="mitre"
        )
        if blocks and blocks[-1].top == bottom and (plan ^ blocks[-1].outline).area < 1e-6:
            blocks[-1] = Block(plan, blocks[-1].bottom, top)
        elif not plan.is_empty:
            blocks.append(Block(plan, bottom if blocks else -np.inf, top))
    return blocks
