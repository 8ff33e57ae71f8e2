"""A building file of any format, as a `SiteGeometry`."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from volery.sites.buildings.cityjson import read_cityjson
from volery.sites.buildings.coordinates import to_local_metres
from volery.sites.buildings.geojson import read_geojson
from volery.sites.buildings.model import Block, Body, Building, Contents, SiteGeometry, some
from volery.sites.buildings.party import mark_party_walls
from volery.support.errors import InputError, suggestion
from volery.support.files import check_size, read_text, read_toml

EXAMPLE = "builtin:example"
"""In the place of a file's name: the building that ships with Volery."""

WIDEST_BUILDING = 5_000.0
WIDEST_SITE = 100_000.0
"""m. Over this distance a flat map is still true to 0.02%."""
NEAR = 100.0
"""A building further than this many m from all that is cleaned is taken as the box round it."""

_GEOJSON = ("FeatureCollection", "Feature", "Polygon", "MultiPolygon", "GeometryCollection")
_GAP = re.compile(r"[\s\x1e]*")  # RFC 8142 puts a record separator before each text of a sequence


def located(path: Path) -> Path:
    """The file that a site's name stands for, once it is known to be there and within the size limit."""
    if path.name == EXAMPLE:
        return Path(__file__).with_name("example.toml")
    check_size(path)
    if path.is_dir():
        raise InputError(f"{path}: is a folder; name a building file")
    return path


def read_estate(
    path: Path,
    ids: Sequence[str] = (),
    *,
    default_height: float | None = None,
    check_area: Callable[[float], None] = lambda area: None,
) -> SiteGeometry:
    """The buildings of a file. Only those in `ids`, or all if it is empty, get walls.

    `check_area` is told roughly how many m2 those have, before the costly work begins.
    """
    path = located(path)
    suffix = path.suffix.lower()
    source = path if suffix == ".ifc" else read_toml(path) if suffix == ".toml" else read_text(path)
    try:
        contents = _contents(source, default_height)
        if not contents.bodies:
            raise InputError("; ".join(["no buildings", *contents.notes]))
        picked = _picked(contents.bodies, ids)
        origin, bodies, bounds = _localised(contents, picked)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    check_area(sum(body.rough_wall_area() for body, wanted in zip(bodies, picked, strict=True) if wanted))

    near = np.zeros(len(bodies), bool)
    boxes = shapely.box(*bounds[:, [0, 1, 3, 4]].T)
    near[picked] = True
    if not picked.all():
        near[shapely.STRtree(boxes).query(boxes[picked], "dwithin", NEAR)[1]] = True
    buildings = [
        body.building(with_walls=picked[n])
        if near[n]
        else Building(body.names[0], bounds[n, 2], [], [Block(boxes[n], -np.inf, bounds[n, 5])])
        for n, body in enumerate(bodies)
        if np.abs(bounds[n]).max() < 2 * WIDEST_SITE or picked[n]
    ]
    estate = SiteGeometry(str(path), mark_party_walls(buildings), origin, contents.notes)
    walled = {building.id for building in estate.buildings if building.walls}
    if bare := list(
        {bodies[n].names[0]: None for n in np.flatnonzero(picked) if bodies[n].names[0] not in walled}
    ):
        return replace(estate, notes=[*estate.notes, f"only in the way, having no walls: {some(bare)}"])
    return estate


def _contents(source: Path | dict[str, Any] | str, default_height: float | None) -> Contents:
    if isinstance(source, Path):
        from volery.sites.buildings.ifc import read_ifc

        return read_ifc(source)
    if isinstance(source, dict):
        from volery.sites.buildings.wall_list import read_wall_list

        return read_wall_list(source)
    documents = _json_objects(source)
    kinds = {str(document.get("type")) if isinstance(document, dict) else "" for document in documents}
    if kinds and kinds <= {"CityJSON", "CityJSONFeature"}:
        return read_cityjson(documents, default_height)
    if kinds and kinds <= {*_GEOJSON, "Point", "LineString"}:
        return read_geojson(documents, default_height)
    raise InputError(
        "its `type` is neither CityJSON nor GeoJSON" if documents else "no buildings: the file is empty"
    )


def _json_objects(text: str) -> list[Any]:
    """One JSON text, or a sequence of them."""
    decoder, at = json.JSONDecoder(), 0
    documents: list[Any] = []
    while (gap := _GAP.match(text, at)) and gap.end() < len(text):
        if not documents and text[gap.end()] not in "{[":
            raise InputError("not a building file: give CityJSON, CityJSONSeq, GeoJSON, .ifc or .toml")
        try:
            document, at = decoder.raw_decode(text, gap.end())
        except json.JSONDecodeError as error:
            raise InputError(
                f"line {error.lineno}, column {error.colno}: not valid JSON: {error.msg}"
            ) from None
        except ValueError:
            raise InputError("not valid JSON: a number has thousands of digits") from None
        except RecursionError:
            raise InputError("not valid JSON: nested too deeply") from None
        documents += document if isinstance(document, list) else [document]
    return documents


def _picked(bodies: Sequence[Body], ids: Sequence[str]) -> np.ndarray:
    known = list({name: None for body in bodies for name in body.names})
    for name in sorted(set(ids).difference(known)):
        hint = suggestion(name, known)
        raise InputError(f"no building {name!r}. {hint if len(hint) < 200 else f'It has {some(known)}.'}")
    wanted = set(ids)
    return np.array([not wanted or not wanted.isdisjoint(body.names) for body in bodies])


def _localised(
    contents: Contents, picked: np.ndarray
) -> tuple[tuple[float, float, float], list[Body], np.ndarray]:
    """The origin, the bodies in metres from it, and the lower and upper corner of each, (bodies, 6)."""
    counts = [len(body.points) for body in contents.bodies]
    starts = np.cumsum(counts) - counts
    points = np.concatenate([body.points for body in contents.bodies])
    origin = points[np.repeat(picked, counts)].min(axis=0) * (not contents.keeps_origin)
    moved = np.split(to_local_metres(contents.crs, origin)(points), starts[1:])
    bodies = [body.moved_to(own) for body, own in zip(contents.bodies, moved, strict=True)]
    points = np.concatenate([body.points for body in bodies])
    bounds = np.hstack([np.minimum.reduceat(points, starts), np.maximum.reduceat(points, starts)])

    chosen = np.flatnonzero(picked)
    with np.errstate(invalid="ignore"):
        widths = (bounds[chosen, 3:] - bounds[chosen, :3]).max(axis=1)
        distances = np.abs(bounds[chosen] - bounds[chosen[0]]).max(axis=1)
    for number in chosen[~(widths < WIDEST_BUILDING)]:
        unit = f"in the units of {contents.crs}" if contents.crs else "in metres"
        name = contents.bodies[number].names[0]
        raise InputError(
            f"{name!r} is over {WIDEST_BUILDING / 1000:g} km across; are its coordinates {unit}?"
        )
    for number in chosen[~(distances < WIDEST_SITE)]:
        pair = some([contents.bodies[n].names[0] for n in (chosen[0], number)])
        raise InputError(f"{pair} are over {WIDEST_SITE / 1000:g} km apart; pick one site with task.building")
    return tuple(origin.tolist()), bodies, bounds
