"""What a map holds besides buildings: things in the way, and ground where no base may stand."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import shapely
from shapely import Geometry

from volery.sites.buildings.heights import height_from
from volery.sites.buildings.model import Block, Building, Floats
from volery.support.errors import InputError


class Size(NamedTuple):
    """In m, where the map gives none. The figures are ours, and err on the large side."""

    height: float
    """0 for what is only no place for a base."""
    width: float
    above: float = 0.0
    """Kept free over its top."""


UNKNOWN = Size(0, 2)
"""Of something that has only a height."""
_LANE = 3.5
_DECK = 8.0  # m for each layer of a bridge, with its traffic
_CONTACT_LINE = 8.0

# OpenStreetMap's keys, then Overture's subtypes. The first match counts, and `*` is any value.
_SIZES = [
    ("natural", "tree tree_row wood", Size(25, 10)),
    ("landuse", "forest", Size(25, 10)),
    ("landuse", "orchard", Size(8, 5)),
    ("natural", "scrub shrub", Size(4, 3)),
    ("power", "line tower portal power_line power_tower", Size(60, 12, above=3)),
    ("power", "minor_line pole catenary_mast substation power_pole", Size(15, 6, above=3)),
    ("generator_source", "wind", Size(250, 170)),
    ("aerialway", "*", Size(60, 12)),
    ("communication", "line", Size(10, 2)),
    ("man_made", "crane", Size(100, 120)),
    ("man_made", "mast tower communications_tower chimney antenna water_tower lighthouse", Size(100, 10)),
    ("man_made", "flagpole utility_pole silo storage_tank gasometer", Size(25, 4)),
    ("man_made", "bridge gantry", Size(_DECK, 4)),
    ("highway", "street_lamp traffic_signals", Size(12, 2)),
    ("barrier", "fence wall hedge city_wall retaining_wall", Size(3, 0.5)),
    ("highway", "motorway trunk primary", Size(0, 16)),
    ("highway", "footway path cycleway steps bridleway", Size(0, 3)),
    ("highway", "service track", Size(0, 5)),
    ("highway", "*", Size(0, 10)),
    ("area_highway", "*", Size(0, 10)),
    ("railway", "*", Size(0, 6)),
    ("landuse", "railway reservoir basin", Size(0, 6)),
    ("aeroway", "runway taxiway apron helipad", Size(0, 45)),
    ("natural", "water wetland bay coastline", Size(0, 10)),
    ("leisure", "swimming_pool", Size(0, 10)),
    ("waterway", "river canal", Size(0, 20)),
    ("waterway", "*", Size(0, 4)),
    ("subtype", "tree forest", Size(25, 10)),
    ("subtype", "road rail", Size(0, 10)),
    ("subtype", "water river canal stream lake pond reservoir ocean", Size(0, 20)),
]
_MATCHES = [(key, frozenset(values.split()), size) for key, values, size in _SIZES]
_KEYS = frozenset(key for key, _, _ in _SIZES)


def usual_size(tags: Mapping[str, Any]) -> Size | None:
    """None for what is neither in the way nor barred to bases, as far as its tags say."""
    for key, values, size in () if _KEYS.isdisjoint(tags) else _MATCHES:
        if key in tags and tags[key] != "no" and ("*" in values or str(tags[key]) in values):
            if not size.height and tags.get("bridge", "no") != "no":
                return size._replace(height=_DECK * (_number(tags, "layer") or 1))
            if tags.get("electrified") == "contact_line" or tags.get("trolley_wire") == "yes":
                return size._replace(height=_CONTACT_LINE)
            return size
    return None


@dataclass(frozen=True)
class Surrounding:
    """Points, lines or areas of a map, solid from the ground up: wires sag, and trunks and posts are not drawn."""

    names: tuple[str, ...]
    plan: Geometry
    width: float
    """Of its points and lines, m."""
    top: float

    @classmethod
    def of(
        cls, names: tuple[str, ...], plan: Geometry, tags: Mapping[str, Any], usual: Size
    ) -> "Surrounding":
        width = _number(tags, "diameter_crown", "width") or max(usual.width, _LANE * _number(tags, "lanes"))
        # A road's `height` is its headroom.
        top = _number(tags, "height", "est_height") if usual.height or usual is UNKNOWN else 0.0
        return cls(names, plan, width, (top or usual.height) + usual.above)

    @cached_property
    def points(self) -> Floats:
        corners = shapely.get_coordinates(self.plan)
        return np.vstack([np.column_stack([corners, np.zeros(len(corners))]), [*corners[0], self.top]])

    def moved_to(self, points: Floats) -> "Surrounding":
        """Its points and lines get their width here, where lengths are metres."""
        if not np.isfinite(points).all():
            return replace(self, plan=shapely.Point(np.inf, np.inf))
        parts = shapely.get_parts(shapely.set_coordinates(self.plan, points[:-1, :2]))
        thin = shapely.get_dimensions(parts) < 2
        # Eight sides that go round the circle.
        parts[thin] = shapely.buffer(parts[thin], self.width / 2 / np.cos(np.pi / 8), quad_segs=2)
        parts[~thin] = shapely.make_valid(parts[~thin], method="structure", keep_collapsed=False)
        plan = shapely.union_all(parts)
        return replace(self, plan=shapely.Point(points[0, :2]).buffer(self.width) if plan.is_empty else plan)

    def rough_wall_area(self) -> float:
        return 0.0

    def building(self, *, with_walls: bool) -> Building:
        return Building(self.names[0], 0.0, [], [Block(self.plan, -np.inf, self.top)])


def _number(tags: Mapping[str, Any], *keys: str) -> float:
    """0 where there is none. A word such as `narrow` is no reason to refuse a town's map."""
    try:
        return height_from(tags, keys, ()) or 0.0
    except InputError:
        return 0.0
