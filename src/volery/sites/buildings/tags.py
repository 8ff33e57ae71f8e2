"""What a GeoJSON feature's properties say: OpenStreetMap's tags, Overture's schema and city portals' columns."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from statistics import median
from typing import Any

import numpy as np
import shapely
from shapely import Geometry

from volery.sites.buildings.extrusion import Extrusion
from volery.sites.buildings.heights import FOOT, STOREY, height_from
from volery.sites.buildings.roofs import FLAT, Roof
from volery.sites.buildings.settings import FileSettings
from volery.support.errors import InputError, suggestion

Tags = Mapping[str, Any]
"""Properties by `key_of` their names, without the empty ones."""

_PLAIN_HEIGHTS = ("height", "building_height", "est_height", "measuredheight", "render_height")
_UNITS = {
    **dict.fromkeys(("height_m", "hgt_median_m", "hauteur"), 1.0),
    **dict.fromkeys(("height_ft", "height_roof", "heightroof", "approx_hgt"), FOOT),
}
_LEVELS = ("building_levels", "levels", "num_floors", "numfloors", "floors", "stories", "storeys")
_BOTTOMS = (
    "min_height",
    "building_min_height",
    "minheight",
    "render_min_height",
    "base_height",
    "hauteur_mi",
)
_BOTTOM_LEVELS = ("building_min_level", "min_floor")
_IDS = ("@id", "id", "osm_id", "osm_way_id", "name")
_PORTAL_IDS = ("bin", "doitt_id", "sf16_bldgid", "bld_id", "cleabs", "building_id", "objectid", "fid")

OPEN_SIDED = ("roof", "carport", "canopy", "shelter")
_NOT_WASHED = (*OPEN_SIDED, "ruins", "construction", "collapsed", "demolished", "destroyed", "proposed")
_CANOPY = 6.0  # m, where one has no height
_TALLEST_STOREY = 7.5  # m; an ordinary storey is 10 feet or more
_COMPASS = "n nne ne ene e ese se sse s ssw sw wsw w wnw nw nnw".split()  # noqa: SIM905
_HSTORE = re.compile(r'"([^"]+)"=>"((?:[^"\\]|\\.)*)"')


@lru_cache(maxsize=4096)
def key_of(name: str) -> str:
    """`roof:height`, `Roof Height` and `roof_height` are one key."""
    return re.sub(r"[:\s-]", "_", name.strip().lower())


def tags_of(properties: Any) -> Tags:
    """Converters nest OpenStreetMap's tags under `tags`, and GDAL packs most of them into `other_tags`."""
    if not isinstance(properties, dict):
        return {}
    given = dict(_HSTORE.findall(str(properties.get("other_tags", "")))) | properties
    for nest in ("tags", "source_tags"):
        if isinstance(given.get(nest), dict):
            given |= given[nest]
    tags = {key_of(key): value for key, value in given.items() if value not in (None, "")}
    # Overture's subtype and class are a key and its value.
    return {str(tags["subtype"]): tags.get("class")} | tags if "subtype" in tags else tags


def word(tags: Tags, key: str) -> str:
    return key_of(str(tags[key])) if key in tags else ""


def says(tags: Tags, key: str) -> bool:
    return key in tags and word(tags, key) not in ("no", "false", "0")


def is_underground(tags: Tags) -> bool:
    cellar = says(tags, "building_levels_underground") and word(tags, "building_levels") == "0"
    tunnel = says(tags, "tunnel") and word(tags, "tunnel") != "building_passage" and "building" not in tags
    return word(tags, "location") == "underground" or says(tags, "is_underground") or cellar or tunnel


def kind_of(tags: Tags) -> str:
    """The sort of building or part, such as `office` or `roof`."""
    kinds = [word(tags, key) for key in ("building_part", "building", "class") if says(tags, key)]
    return "roof" if word(tags, "wall") == "no" else next((kind for kind in kinds if kind != "yes"), "yes")


def has_walls(tags: Tags) -> bool:
    """A negative layer alone does not say that a building is underground, so that one stays in the way."""
    sunk = str(tags.get("layer")).startswith("-") and word(tags, "location") not in ("surface", "overground")
    return kind_of(tags) not in _NOT_WASHED and not says(tags, "ruins") and not sunk


class Columns:
    """Which of a file's properties hold ids and heights, and in what unit."""

    def __init__(self, features: Sequence[Tags], settings: FileSettings, *, map_in_feet: bool) -> None:
        self.present = present = sorted({key for tags in features for key in tags})
        for setting in ("height_key", "id_key"):
            if (name := getattr(settings, setting)) and key_of(name) not in present:
                hint = suggestion(key_of(name), present)
                raise InputError(f"task.{setting}: no feature has the property {name!r}. {hint}")
        self._id = key_of(settings.id_key or "")
        named = [key_of(settings.height_key)] if settings.height_key else []
        plain = [key for key in named or _PLAIN_HEIGHTS if key in present]
        if settings.height_unit == "levels" and not named:
            raise InputError("task.height_unit: `levels` needs task.height_key")
        if settings.height_unit == "ft" and not plain:
            raise InputError("task.height_unit: no feature has a `height`; name another in task.height_key")

        # Los Angeles calls its feet plain `HEIGHT`.
        usual = FOOT if {"bld_id", "elev"} <= set(present) else 1.0
        stated = {"m": 1.0, "ft": FOOT}.get(settings.height_unit or "")
        self._unit = stated or usual
        self._heights = {key: stated or _UNITS.get(key, usual) for key in plain}
        self._heights |= {key: unit for key, unit in _UNITS.items() if key in present and not named}
        self._levels = tuple(key for key in _LEVELS if key in present)
        # A Shapefile cuts `building:levels` to ten letters.
        if {"building_l", "osm_id"} <= set(present):
            self._levels = ("building_l", *self._levels)
        self._bottoms = [key for key in _BOTTOMS + _BOTTOM_LEVELS if key in present]
        self._has_default = settings.default_height is not None
        if settings.height_unit == "levels":
            self._heights, self._levels = {}, (*named, *self._levels)
        elif not stated:
            for key in plain:
                if key not in _UNITS and usual == 1:
                    self._check_metres(key, features, map_in_feet)

    def _check_metres(self, key: str, features: Sequence[Tags], map_in_feet: bool) -> None:
        if not map_in_feet and not self._levels:
            return
        bare, storeys = False, []
        for tags in features:
            with suppress(InputError, KeyError, OverflowError, TypeError, ValueError):
                height, bare = float(tags[key]), True
                if (levels := height_from(tags, (), self._levels) or 0) > 2 * STOREY:
                    storeys.append(height / levels * STOREY)
        if bare and map_in_feet:
            doubt = "the file's map is in feet"
        elif len(storeys) >= 3 and median(storeys) > _TALLEST_STOREY:
            doubt = f"in metres its storeys would be {median(storeys):.0f} m high"
        else:
            return
        raise InputError(f"`{key}` names no unit, and {doubt}; set task.height_unit to ft or m")

    def names(self, given: Any, tags: Tags, number: int) -> tuple[str, ...]:
        """All that picks a feature, with its id first."""
        common = [name for name in (given, *map(tags.get, _IDS)) if name not in (None, "")]
        primary = tags["names"].get("primary") if isinstance(tags.get("names"), dict) else None
        names = [tags.get(self._id), *common, primary, *map(tags.get, _PORTAL_IDS)]
        names += [] if common else [f"#{number}"]
        return tuple(dict.fromkeys(str(name) for name in names if name is not None))

    def has_height(self, tags: Tags) -> bool:
        return any(tags.get(key) for key in (*self._heights, *self._levels))

    def extrusion(
        self,
        names: tuple[str, ...],
        footprint: Geometry,
        tags: Tags,
        in_metres: Callable[[Geometry], Geometry],
    ) -> Extrusion:
        """Its top is NaN if it has no height.

        A height includes the roof, and a count of levels does not. Both start at the ground.
        """
        if self._has_default:
            unknown = [
                key for key in (*self._heights, *self._levels) if not re.search(r"\d", str(tags.get(key, 0)))
            ]
            tags = {key: value for key, value in tags.items() if key not in unknown}
        lengths = (height_from(tags, (key,), (), unit) for key, unit in self._heights.items())
        height, eaves = next(filter(None, lengths), None), height_from(tags, (), self._levels)
        above = {key: tags[key] for key in self._bottoms if str(tags.get(key, "-"))[0] != "-"}
        bottom = (height_from(above, _BOTTOMS, _BOTTOM_LEVELS, self._unit) or 0.0) if above else 0.0
        roof, guessed = self._roof(footprint, tags, in_metres)
        if height and "building_id" in tags and height <= bottom:
            height += bottom  # Overture's schema measures a part from its own lowest point.
        if height is None:
            if eaves is None and word(tags, "building_levels") == "0" and roof.height:
                eaves = bottom
            height = np.nan if eaves is None else eaves + roof.height
        elif roof.shape == "flat":
            roof = FLAT
        elif guessed:
            spare = height - eaves if eaves and eaves < height else np.inf
            roof = roof._replace(height=min(roof.height, spare, (height - bottom) / 2))
        if kind_of(tags) in OPEN_SIDED:
            height = max(bottom + max(roof.height, 1), _CANOPY) if math.isnan(height) else height
            bottom = min(bottom, height - 1)
            # A canopy of its own has posts that the map does not show. A building's roof rests on its walls.
            if says(tags, "building_part"):
                bottom = bottom or height - max(roof.height, 1)
        if height <= bottom:
            raise InputError(f"its height of {height:g} m is not above its bottom at {bottom:g} m")
        if roof.height > height - bottom:
            roof = roof._replace(height=height - bottom)
        return Extrusion(names, footprint, height, max(bottom, 0.0), roof=roof)

    def _roof(
        self, footprint: Geometry, tags: Tags, in_metres: Callable[[Geometry], Geometry]
    ) -> tuple[Roof, bool]:
        """The roof, and whether its height is a guess: that of one storey."""
        shape = word(tags, "roof_shape") or word(tags, "building_roof_shape")
        height = height_from(tags, ("roof_height",), ("roof_levels",), self._unit)
        if not height and shape in ("", "flat"):
            return FLAT, False
        direction, bearing = word(tags, "roof_direction"), None
        with suppress(ValueError):
            degrees = 22.5 * _COMPASS.index(direction) if direction.isalpha() else float(direction)
            bearing = np.radians(degrees) if np.isfinite(degrees) else None
        roof = Roof(height or STOREY, shape, bearing, word(tags, "roof_orientation") == "across")
        angle = re.match(r"\d+(\.\d+)?", str(tags.get("roof_angle")))
        if angle and 0 < float(angle[0]) < 90 and "roof_height" not in tags:
            plan = in_metres(footprint)
            run = np.ptp(shapely.get_coordinates(plan) @ roof.downhill(plan)) / (1 + (shape != "skillion"))
            return roof._replace(height=float(run * np.tan(np.radians(float(angle[0]))))), False
        return roof, not height
