"""Varied buildings from a seed, for pools of training scenarios. Lengths here are in cells until the end."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import shapely
from numpy.random import Generator
from shapely import Geometry, affinity

from volery.sites.buildings.extrusion import Extrusion
from volery.sites.buildings.model import NOTHING, SiteGeometry, Wall, lattices
from volery.sites.buildings.party import mark_party_walls

FEWEST_CELLS, MOST_CELLS = 150, 1_300
"""The wall area is drawn log-uniformly between these. Clipped cells make the count up to a quarter more."""
LOWEST, HIGHEST = 2.5, 30.0
NARROWEST = 9.0
"""A footprint is narrower than this only where it would otherwise be too low."""
_RING = np.array([(2, 1), (2, 3), (0, 3), (0, 1), (2, 1)])  # a rectangle's corners, among its bounds


def generate_buildings(seed: int, cell: float) -> SiteGeometry:
    """One to four buildings that stand close together, scaled to cells of `cell` m."""
    random = np.random.default_rng(seed % 2**64)
    area = np.exp(random.uniform(np.log(FEWEST_CELLS), np.log(MOST_CELLS)))
    arrangement = _ARRANGEMENTS[random.integers(len(_ARRANGEMENTS))]
    parts = arrangement(random)
    # Added in order: `sum` rounds differently since Python 3.12, and a last bit can change an episode.
    girth = float(np.cumsum([footprint.length * (top - bottom) for footprint, bottom, top in parts])[-1])
    height = np.sqrt(area) * np.exp(random.uniform(-1.8, -0.2))
    height = np.clip(min(height, area / girth / NARROWEST), LOWEST, HIGHEST)
    size, turn = area / height / girth * cell, random.uniform(0, 2 * np.pi)
    placing = size * np.array([np.cos(turn), -np.sin(turn), np.sin(turn), np.cos(turn), 0, 0])
    buildings = []
    for number, (footprint, bottom, top) in enumerate(parts, 1):
        footprint = affinity.affine_transform(footprint, placing)
        body = Extrusion((f"building {number}",), footprint, top * height * cell, bottom * height * cell)
        building = body.building()
        buildings.append(replace(building, walls=_pierced(building.walls, random, cell)))
    return SiteGeometry(f"generated building {seed}", mark_party_walls(buildings))


def _pierced(walls: Sequence[Wall], random: Generator, cell: float) -> list[Wall]:
    """A building's walls with its windows, and with larger openings that are not cleaned: gateways and loggias."""
    step = cell * np.array([random.uniform(1.4, 3.0), random.uniform(1.8, 2.4)])
    size = step * (random.uniform(0.35, 0.9), random.uniform(0.35, 0.7))
    openness = (0.0, 0.3, 0.7)[random.integers(3)]

    solids = np.array([wall.opaque for wall in walls])
    extent = shapely.bounds(solids)[:, 2:]
    count, size = np.maximum(extent // step, 1).astype(np.intp), np.minimum(size, 0.7 * extent)
    owner, windows = lattices((extent - (count - 1) * step - size) / 2, size, count, step + 0 * size)
    kept = np.ones(len(owner), bool)
    for n, roomy in enumerate(((extent > 4 * cell) & (count > 1)).all(axis=1)):
        if random.random() < openness and roomy:
            span = extent[n] * random.uniform(0.15, 0.45, 2)
            low = (extent[n] - span) * random.uniform(0.1, 0.9, 2) * (1, random.integers(2))
            solids[n] -= shapely.box(*low, *low + span)
            kept &= (owner != n) | ((low > windows[2:].T) | (low + span < windows[:2].T)).any(axis=1)
    owner, windows = owner[kept], windows[:, kept]

    rings, ring_owner = shapely.get_rings(solids, return_index=True)
    rings = np.concatenate([rings, shapely.linearrings(windows.T[:, _RING])])
    ring_owner = np.concatenate([ring_owner, owner])
    order = ring_owner.argsort(kind="stable")
    opaque = shapely.polygons(rings[order], indices=ring_owner[order])
    glass = np.full(len(walls), NOTHING)
    shapely.multipolygons(shapely.box(*windows), indices=owner, out=glass)
    return [Wall(wall.origin, wall.axes, *shapes) for wall, *shapes in zip(walls, opaque, glass, strict=True)]


Parts = list[tuple[Geometry, float, float]]
"""Footprints about a unit across, each with its bottom and top as shares of the height."""


def _block(random: Generator) -> Geometry:
    return shapely.box(0, 0, 1, random.uniform(0.3, 1))


def _winged(random: Generator) -> Geometry:
    """An L, a U or a T."""
    wing, depth = random.uniform(0.25, 0.4), random.uniform(0.6, 1)
    starts = [(0,), (0, 1 - wing), (0.5 - wing / 2,)][random.integers(3)]
    return shapely.union_all(
        [shapely.box(0, 0, 1, wing), *(shapely.box(x, 0, x + wing, depth) for x in starts)]
    )


def _courtyard(random: Generator) -> Geometry:
    wing, depth = random.uniform(0.15, 0.25), random.uniform(0.8, 1)
    return shapely.box(0, 0, 1, depth) - shapely.box(wing, wing, 1 - wing, depth - wing)


def _angular(random: Generator) -> Geometry:
    """From a crooked quadrilateral to a nearly round tower."""
    corners = random.integers(4, 13)
    angles = (np.arange(corners) + random.uniform(-0.25, 0.25, corners)) * 2 * np.pi / corners
    radii = 0.5 - random.uniform(0, random.choice([0.02, 0.2]), corners)
    return shapely.Polygon(0.5 + radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)]))


def _alone(outline: Callable[[Generator], Geometry]) -> Callable[[Generator], Parts]:
    return lambda random: [(outline(random), 0.0, 1.0)]


def _tower_on_podium(random: Generator) -> Parts:
    podium, (x, y) = random.uniform(0.3, 0.6), random.choice([0.0, 0.2, 0.4], 2)
    return [(shapely.box(0, 0, 1, 1), 0.0, podium), (shapely.box(x, y, x + 0.5, y + 0.5), podium, 1.4)]


def _terrace(random: Generator) -> Parts:
    edges = np.cumsum(random.uniform(0.4, 0.8, random.integers(3, 6)))
    houses = shapely.box(edges[:-1], 0, edges[1:], random.uniform(0.7, 1, len(edges) - 1))
    return [(house, 0.0, random.uniform(0.7, 1.3)) for house in houses]


def _neighbours(random: Generator) -> Parts:
    step = random.uniform(1.15, 1.8)
    outlines = [
        (_block, _winged, _angular)[kind](random) for kind in random.integers(3, size=random.integers(2, 4))
    ]
    return [
        (affinity.translate(outline, step * (n % 2), step * (n // 2)), 0.0, random.uniform(0.6, 1.4))
        for n, outline in enumerate(outlines)
    ]


_ARRANGEMENTS = (
    *map(_alone, (_block, _winged, _winged, _courtyard, _angular)),
    _tower_on_podium,
    _terrace,
    _neighbours,
)
