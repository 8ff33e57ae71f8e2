"""GeoJSON footprints (RFC 7946, and the `crs` member of its 2008 forerunner)."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import shapely
from shapely import Geometry

from volery.sites.buildings.extrusion import Extrusion
from volery.sites.buildings.heights import height_from
from volery.sites.buildings.model import FURTHEST, Contents, some
from volery.support.errors import InputError

DEGREES = "OGC:CRS84"
_HEIGHT = ("height", "building:height"), ("building:levels", "building_levels", "levels")
_BOTTOM = ("min_height", "building:min_height"), ("building:min_level",)
_NAMES = ("@id", "id", "osm_id", "osm_way_id", "name")


def read_geojson(documents: list[dict[str, Any]], default_height: float | None) -> Contents:
    features = [feature for document in documents for feature in _features(document)]
    contents = Contents([], _crs(documents[0]))
    tagged = [(feature, _tags(feature)) for feature in features]
    mixed = any(_says_building(tags) for _, tags in tagged)
    others: list[str] = []
    placeless: list[str] = []
    heightless: list[str] = []
    for number, (feature, tags) in enumerate(tagged, 1):
        given = [feature.get("id"), *map(tags.get, _NAMES)]
        names = tuple(dict.fromkeys(str(name) for name in given if name not in (None, ""))) or (f"#{number}",)
        has_height = any(tags.get(key) for keys in _HEIGHT for key in keys)
        if mixed and not _says_building(tags) and not has_height:
            others.append(names[0])
            continue
        try:
            if not (polygons := list(_polygons(feature.get("geometry"), contents.crs == DEGREES))):
                (placeless if mixed or has_height else others).append(names[0])
                continue
            top, bottom = height_from(tags, *_HEIGHT), height_from(tags, *_BOTTOM) or 0.0
            if top is None:
                heightless.append(names[0])
            if top := top or default_height:
                footprint = polygons[0] if len(polygons) == 1 else shapely.union_all(polygons)
                contents.bodies.append(Extrusion(names, footprint, top, bottom))
            if top is not None and top <= bottom:
                raise InputError(f"its height of {top:g} m is not above its bottom at {bottom:g} m")
        except InputError as error:
            raise InputError(f"feature {names[0]!r}: {error}") from None
        except (AttributeError, KeyError, OverflowError, TypeError, ValueError):
            raise InputError(f"feature {names[0]!r}: its geometry is not rings of [x, y] positions") from None
    if heightless and default_height is None:
        raise InputError(
            f"feature {some(heightless)}: no height. Give each a `height` or `building:levels`, "
            "or set task.default_height"
        )
    for skipped, note in (
        (heightless, f"no height, so taken as {default_height or 0:g} m"),
        (placeless, "left out, having no footprint"),
        (others, "left out, not being buildings"),
    ):
        if skipped:
            contents.notes.append(f"{note}: {some(skipped)}")
    return contents


def _features(document: dict[str, Any]) -> list[dict[str, Any]]:
    if document["type"] == "Feature":
        return [document]
    if document["type"] != "FeatureCollection":
        return [{"geometry": document}]
    features = document.get("features")
    if not isinstance(features, list) or not all(isinstance(feature, dict) for feature in features):
        raise InputError("`features` is not a list of features")
    return features


def _crs(document: dict[str, Any]) -> str:
    match document.get("crs"):
        case None:
            return DEGREES
        case {"properties": {"name": str(name)}} | str(name):
            return DEGREES if name.endswith(("CRS84", ":4326")) else name
        case {"type": "EPSG", "properties": {"code": code}}:
            return f"EPSG:{code}"
        case other:
            raise InputError(f"unknown CRS {other!r}; name one by its code, such as EPSG:4326")


def _tags(feature: dict[str, Any]) -> dict[str, Any]:
    """Properties by lower-case name. Some OpenStreetMap converters nest them under `tags`."""
    tags = feature.get("properties")
    tags = tags if isinstance(tags, dict) else {}
    if isinstance(tags.get("tags"), dict):
        tags = tags | tags["tags"]
    return {key.strip().lower(): value for key, value in tags.items()}


def _says_building(tags: dict[str, Any]) -> bool:
    return any(tags.get(key) not in (None, "", "no", False) for key in ("building", "building:part"))


def _polygons(geometry: dict[str, Any] | None, in_degrees: bool) -> Iterator[Geometry]:
    if geometry is None:
        return
    coordinates = geometry.get("coordinates")
    match geometry["type"].lower():
        case "geometrycollection":
            for member in geometry["geometries"]:
                yield from _polygons(member, in_degrees)
        case "polygon" if coordinates:
            yield _polygon(coordinates, in_degrees)
        case "multipolygon" if coordinates:
            yield from (_polygon(rings, in_degrees) for rings in coordinates)
        case "linestring" if coordinates and len(coordinates) > 3 and coordinates[0] == coordinates[-1]:
            yield _polygon([coordinates], in_degrees)


def _polygon(positions: list[list[list[float]]], in_degrees: bool) -> Geometry:
    outline, *holes = rings = [np.array([(x, y) for x, y, *_ in ring], float) for ring in positions]
    for number, ring in enumerate(rings, 1):
        if len(ring) < 4:
            raise InputError(f"ring {number} has {len(ring)} positions, and a ring needs at least 4")
        if not (np.abs(ring) < FURTHEST).all():
            raise InputError(f"ring {number} has a position that is not a number, or is not on Earth")
        if (ring[0] != ring[-1]).any():
            raise InputError(f"ring {number} is not closed: its last position must repeat its first")
        if in_degrees and (np.abs(ring) > (360, 90)).any():
            raise InputError(
                f"{ring[0].tolist()} is not a longitude and latitude; save the file in EPSG:4326, "
                "or name its CRS in a `crs` member"
            )
    polygon = shapely.Polygon(outline, holes)
    if not polygon.is_valid:
        raise InputError(f"broken ring: {shapely.is_valid_reason(polygon).replace('[', ' at [').lower()}")
    return polygon
