"""CityJSON 1.0 to 2.0, and CityJSONSeq."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely

from volery.sites.buildings.extrusion import Extrusion
from volery.sites.buildings.faces import Faces, Kind
from volery.sites.buildings.heights import height_from
from volery.sites.buildings.model import Body, Contents, Floats, some
from volery.sites.buildings.shell import Shell
from volery.support.errors import InputError

Json = dict[str, Any]

_BODIES = ("Building", "BuildingPart")
_FIXTURES = ("BuildingInstallation", "BuildingConstructiveElement")
_KINDS = {
    "WallSurface": Kind.WALL,
    "Window": Kind.WINDOW,
    "GroundSurface": Kind.GROUND,
    "RoofSurface": Kind.ROOF,
}
_KINDS |= dict.fromkeys(("Door", "ClosureSurface", "OuterCeilingSurface", "OuterFloorSurface"), Kind.OTHER)
_INDOORS = ("InteriorWallSurface", "CeilingSurface", "FloorSurface")
_SURFACES = ("MultiSurface", "CompositeSurface")
_SOLIDS = ("MultiSolid", "CompositeSolid")
_MALFORMED = (AttributeError, KeyError, OverflowError, TypeError, ValueError)


def read_cityjson(documents: list[Json], default_height: float | None) -> Contents:
    """The first document is the CityJSON object; any others are its features, with vertices of their own."""
    header = documents[0]
    if header["type"] != "CityJSON":
        raise InputError(
            "a CityJSONSeq must begin with its CityJSON line, which holds the scale of the vertices"
        )
    if not str(header.get("version")).startswith(("1.", "2.")):
        raise InputError(f"CityJSON version {header.get('version')!r} is not one of 1.0 to 2.0")
    metadata = header.get("metadata")
    crs = metadata.get("referenceSystem") if isinstance(metadata, dict) else None
    contents = Contents([], str(crs) if crs else None)
    others: Counter[str] = Counter()
    empty = []
    for number, document in enumerate(documents, 1):
        try:
            if document["type"] == "CityJSON":
                header = document
            city = _City(document["CityObjects"], _vertices(document, header), header, default_height)
            types, families = [member["type"] for member in city.objects.values()], city.families()
            others.update(kind for kind in types if not kind.startswith(("Building", "CityObjectGroup")))
        except _MALFORMED:
            where = f"object {number} of the sequence: " if number > 1 else ""
            raise InputError(
                f"{where}`CityObjects`, `vertices` or `transform` is missing or malformed"
            ) from None
        for root, family in families.items():
            bodies = list(city.bodies(root, family))
            contents.bodies += bodies
            empty += [] if bodies else [root]
    if empty:
        contents.notes.append(f"left out, having no surfaces: {some(empty)}")
    if others:
        counts = ", ".join(f"{count:,} {kind}" for kind, count in others.items())
        contents.notes.append(f"left out, not being buildings: {counts}")
    return contents


def _vertices(document: Json, header: Json) -> Floats:
    vertices = np.array(document["vertices"], float).reshape(len(document["vertices"]), 3)
    if transform := header.get("transform"):
        vertices = vertices * np.array(transform["scale"], float) + np.array(transform["translate"], float)
    return vertices


@dataclass(frozen=True)
class _City:
    objects: dict[str, Json]
    vertices: Floats
    header: Json
    default_height: float | None

    def families(self) -> dict[str, list[str]]:
        """Each building's id, with those of itself, its parts and its fixtures."""
        members = {
            name: None for name, member in self.objects.items() if member["type"] in _BODIES + _FIXTURES
        }
        parent = {child: name for name in members for child in self.objects[name].get("children") or ()}
        parent |= {
            name: up for name in members for up in self.objects[name].get("parents") or () if up in members
        }
        families: dict[str, list[str]] = {}
        for name in members:
            line = [name]
            while line[-1] in parent and parent[line[-1]] not in line:
                line.append(parent[line[-1]])
            families.setdefault(line[-1], []).append(name)
        return families

    def bodies(self, root: str, family: list[str]) -> Iterator[Body]:
        """One body for each member with surfaces, at its highest level of detail."""
        name = root
        try:
            best = {}
            for name in family:
                if geometries := self._most_detailed(name):
                    best[name] = geometries
            levels = {name: lod for name, (lod, _) in best.items() if self.objects[name]["type"] in _BODIES}
            # A coarser shape on the building itself stands for the same thing as its parts do.
            if root in levels and int(levels[root]) < int(max(levels.values())):
                del levels[root]
            fixtures = []
            for name in best:
                if self.objects[name]["type"] in _FIXTURES:
                    fixtures += [(face, Kind.FIXTURE) for face, _ in self._surfaces(best[name][1])]
            for name, lod in levels.items():
                if surfaces := self._surfaces(best[name][1]):
                    yield self._body(root, name, lod, surfaces + (fixtures if lod >= 1 else []))
                    fixtures = []
        except InputError as error:
            raise InputError(f"city object {name!r}: {error}") from None
        except IndexError:
            raise InputError(
                f"city object {name!r}: it refers to a vertex or label that is not there"
            ) from None
        except _MALFORMED:
            raise InputError(
                f"city object {name!r}: its geometry is not nested as its type requires"
            ) from None

    def _most_detailed(self, name: str) -> tuple[float, list[Json]] | None:
        geometries = self.objects[name].get("geometry") or ()
        geometries = [shape for shape in geometries if shape["type"] not in ("MultiPoint", "MultiLineString")]
        levels = [float(self._template(shape)["lod"]) for shape in geometries]
        if not levels:
            return None
        return max(levels), [
            shape for shape, lod in zip(geometries, levels, strict=True) if lod == max(levels)
        ]

    def _template(self, geometry: Json) -> Json:
        if geometry["type"] != "GeometryInstance":
            return geometry
        return self.header["geometry-templates"]["templates"][geometry["template"]]

    def _surfaces(self, geometries: list[Json]) -> list[tuple[list[Floats], Kind]]:
        """Each outside face as rings of points, with its kind."""
        surfaces = []
        for geometry in geometries:
            vertices = self.vertices
            if geometry["type"] == "GeometryInstance":
                matrix = np.array(geometry["transformationMatrix"], float).reshape(4, 4)
                local = np.array(self.header["geometry-templates"]["vertices-templates"], float)
                vertices = local @ matrix[:3, :3].T + matrix[:3, 3] + vertices[geometry["boundaries"][0]]
            shape = self._template(geometry)
            semantics = shape.get("semantics") or {}
            for face, value in _outer_faces(shape["type"], shape["boundaries"], semantics.get("values")):
                label = "" if value is None else semantics["surfaces"][int(value)]["type"]
                if not face or min(map(len, face)) < 3:
                    raise InputError(f"broken ring: the face {face} has a ring of fewer than 3 vertices")
                rings = [np.array(ring, np.intp) for ring in face]
                if min(ring.min() for ring in rings) < 0:
                    raise IndexError
                if label not in _INDOORS:
                    surfaces.append(([vertices[ring] for ring in rings], _KINDS.get(label, Kind.UNLABELLED)))
        return surfaces

    def _body(self, root: str, name: str, lod: float, surfaces: list[tuple[list[Floats], Kind]]) -> Body:
        names = (root,) if name == root else (root, name)
        faces = Faces.of(surfaces)
        if not np.isfinite(faces.points).all():
            raise InputError("one of its vertices is not a number")
        if lod >= 1:
            return Shell(names, faces)
        attributes = (self.objects[root].get("attributes") or {}) | (
            self.objects[name].get("attributes") or {}
        )
        tags = {key.lower(): value for key, value in attributes.items()}
        measured = height_from(tags, ("measuredheight", "height"), ())
        if not (height := measured or height_from(tags, (), ("storeysaboveground",)) or self.default_height):
            raise InputError("no height. Give its footprint a `measuredHeight`, or set task.default_height")
        ground = float(faces.points[:, 2].min())
        footprint = shapely.union_all(faces.flattened(faces.points[:, :2]))
        if footprint.is_empty:
            raise InputError("broken ring: its footprint has no area")
        return Extrusion(names, footprint, ground + height, ground, ground, in_metres=not measured)


def _outer_faces(
    kind: str, boundaries: list, values: list | None
) -> Iterator[tuple[list[list[int]], int | None]]:
    """Faces with their labels' indices. A null may stand for a whole shell's; inner shells are voids."""
    if values is not None and len(values) != len(boundaries):
        raise InputError(f"its semantics have {len(values)} values for {len(boundaries)} boundaries")
    pairs = list(zip(boundaries, values or [None] * len(boundaries), strict=True))
    if kind in _SURFACES:
        yield from pairs
    elif kind == "Solid":
        for shell, labels in pairs[:1]:
            yield from _outer_faces("MultiSurface", shell, labels)
    elif kind in _SOLIDS:
        for solid, labels in pairs:
            yield from _outer_faces("Solid", solid, labels)
    else:
        raise InputError(f"unknown geometry type {kind!r}")
