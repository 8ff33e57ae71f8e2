"""What is indoors, from the prisms of a building's walls, floors and roofs."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely import Geometry

from volery.sites.buildings.faces import shrunk
from volery.sites.buildings.model import NOTHING, Block, polygons_in

CRACK = 0.25
"""A gap of up to this many m between walls is shut."""
DOORWAY = 3.0
"""A gap of up to this many m lets no outside in, if the space behind it is a room and no mere recess."""
_DEEP = 3.0  # a room's area is over this many times the square of its mouth
_ROOFED = 0.2  # where rooms under a roof make less of a building than this, the model has no roof
_NARROWEST_YARD = 1.0  # m: a narrower space is a cavity or a shaft, roofed or not
_HIGHEST_PARAPET = 2.0  # m
_ROOF_SPACE = 1.0  # m that a pitched roof may lie above its walls


def storeys(walls: Sequence[Block], fillings: Sequence[Block], covers: Sequence[Block]) -> list[Block]:
    """The walls with all that they enclose, but for courtyards, from the lowest up.

    The plan changes only where one of `walls` begins or ends. `covers` are whatever may roof a room.
    """
    closing = [*walls, *fillings]
    grown = _grown([block.outline for block in closing], CRACK / 2)
    bottoms, tops = np.array([(block.bottom, block.top) for block in closing]).T
    waiting = sorted(covers, key=lambda cover: cover.top)
    floors = shapely.union_all([cover.outline for cover in covers])
    above, blocks, roofless = NOTHING, [], []
    for top, bottom in pairwise(np.unique(np.round([(wall.bottom, wall.top) for wall in walls], 2))[::-1]):
        middle, reached = (bottom + top) / 2, []
        while waiting and waiting[-1].top > middle:
            reached.append(waiting.pop().outline)
        above = shapely.union_all([above, *reached]) if reached else above
        solid = shapely.union_all(grown[(bottoms < middle) & (middle < tops)])
        rooms, unroofed = _rooms(solid, above, floors)
        blocks.append(Block(shrunk(shapely.union_all([solid, *rooms]), CRACK / 2 - 1e-6), bottom, top))
        # A storey with no roof still covers the stairwells below it. A parapet round a flat roof covers nothing.
        roofless.append(Block(unroofed, bottom, top))
        if not unroofed.is_empty:
            higher = [block.outline for block in roofless if block.top >= bottom + _HIGHEST_PARAPET]
            above = shapely.union_all([above, *polygons_in(unroofed & (higher[-1] if higher else NOTHING))])
    return _joined(_between_gables(blocks[::-1], roofless[::-1]))


def attics(roofs: Sequence[Sequence[Block]], rooms: Sequence[Block]) -> list[Block]:
    """The space between pitched roofs, each given as its layers, and the rooms that they stand on."""
    found: list[Block] = []
    for roof in sorted(roofs, key=lambda roof: roof[0].bottom):
        eaves = roof[0].bottom
        below = [room for room in [*rooms, *found] if room.bottom < eaves and room.top > eaves - _ROOF_SPACE]
        plan = shapely.union_all([room.outline for room in below]) or NOTHING
        for layer in roof:
            for part in polygons_in(layer.outline & plan):
                found.append(
                    Block(part, min(eaves, max(room.top for room in below)), (layer.bottom + layer.top) / 2)
                )
    return found


def _rooms(solid: Geometry, above: Geometry, floors: Geometry) -> tuple[list[Geometry], Geometry]:
    """The rooms among the spaces that walls enclose at one height, and the plan of whatever has no roof."""
    reach = (DOORWAY - CRACK) / 2
    masses = polygons_in(shrunk(_filled(_grown(_filled(solid), reach)), reach))
    rooms, unroofed = [], []
    for mass in masses:
        spaces = polygons_in(mass - solid)
        mouths = shapely.length(shapely.intersection(_grown(spaces, 1e-3), mass.exterior))
        spaces = spaces[shapely.area(spaces) > _DEEP * np.where(mouths, mouths + CRACK, 0) ** 2]
        shafts = shapely.is_empty(_grown(spaces, -_NARROWEST_YARD / 2))
        # With no roof, the floors tell rooms from courtyards. With neither, all that is enclosed is a room.
        for cover in (above, floors):
            areas = shapely.area(spaces)
            covered = shafts | (shapely.area(shapely.intersection(spaces, cover)) > areas / 2)
            if covered.all() or areas[covered].sum() + (mass & solid & cover).area > _ROOFED * mass.area:
                break
        else:
            covered[:] = True
        rooms += list(_grown(spaces[covered], 1e-3))
        if cover is not above:
            unroofed += [mass & solid, *spaces[covered]]
    return rooms, shapely.union_all(polygons_in(np.array(unroofed, object))) or NOTHING


def _between_gables(blocks: list[Block], roofless: Sequence[Block]) -> list[Block]:
    """Where the roof is missing, the walls that rise above the others still have rooms between them."""
    below = NOTHING
    for number, block in enumerate(blocks):
        between = block.outline.convex_hull & below
        if below.area / 2 < between.area and block.outline.area < _ROOFED * between.area:
            blocks[number] = replace(block, outline=shapely.union_all([block.outline, *polygons_in(between)]))
        else:
            below = shapely.union_all(polygons_in(block.outline & roofless[number].outline)) or NOTHING
    return blocks


def _joined(blocks: Sequence[Block]) -> list[Block]:
    """With level cracks shut, such as those between walls and ceilings, and equal neighbours made one."""
    tops = np.array([block.top for block in blocks])
    joined: list[Block] = []
    for block in blocks:
        plan = block.outline
        over, under = np.searchsorted(tops, [block.bottom + CRACK, block.top - CRACK])
        if over < len(blocks) and block.top - CRACK > blocks[0].bottom and block.top - block.bottom < CRACK:
            plan = shapely.union_all([plan, *polygons_in(blocks[over].outline & blocks[under].outline)])
        if joined and joined[-1].top == block.bottom and (plan ^ joined[-1].outline).area < 1e-3:
            joined[-1] = replace(joined[-1], top=block.top)
        elif not plan.is_empty:
            joined.append(replace(block, outline=plan))
    return joined


def _grown(shapes: Geometry | Sequence[Geometry] | NDArray[np.object_], distance: float) -> Geometry:
    return shapely.buffer(shapes, distance, join_style="mitre")


def _filled(shape: Geometry) -> Geometry:
    return shapely.union_all(shapely.polygons(shapely.get_exterior_ring(polygons_in(shape))))
