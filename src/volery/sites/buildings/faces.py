"""Flat faces in space, held as arrays so that a building's are all handled at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np
import shapely
from numpy.typing import NDArray

from volery.sites.buildings.model import Floats

UPRIGHT = np.sin(np.radians(15))
"""An unlabelled face is a wall if the vertical part of its normal is below this."""


class SurfaceKind(IntEnum):
    UNLABELLED = 0
    WALL = 1
    WINDOW = 2
    GROUND = 3
    ROOF = 4
    OTHER = 5
    """Any other part of the building's skin that is not cleaned, such as a door."""
    FIXTURE = 6
    """Something on the building that is only in the way: a chimney, a balcony."""
    SOFFIT = 7
    """The underside of something that has air beneath it."""


@dataclass(frozen=True)
class Faces:
    points: Floats
    """The corners of every ring of every face, in order, (n, 3)."""
    ring_of_point: NDArray[np.intp]
    face_of_ring: NDArray[np.intp]
    """A face's first ring is its outline, anticlockwise from outside; the others are holes."""
    labels: NDArray[np.intp]

    @classmethod
    def of(cls, surfaces: Sequence[tuple[Sequence[Floats], SurfaceKind]]) -> "Faces":
        """From each face's rings of points, and its kind."""
        rings = [ring for face, _ in surfaces for ring in face]
        return cls(
            np.concatenate(rings),
            np.repeat(np.arange(len(rings)), [len(ring) for ring in rings]),
            np.repeat(np.arange(len(surfaces)), [len(face) for face, _ in surfaces]),
            np.array([kind for _, kind in surfaces], np.intp),
        )

    @classmethod
    def of_triangles(
        cls, triangles: Floats, kinds: SurfaceKind | NDArray[np.intp] = SurfaceKind.FIXTURE
    ) -> "Faces":
        """From (n, 3 corners, 3)."""
        numbers = np.arange(len(triangles))
        return cls(triangles.reshape(-1, 3), numbers.repeat(3), numbers, np.zeros_like(numbers) + kinds)

    def __add__(self, other: "Faces") -> "Faces":
        return Faces(
            np.concatenate([self.points, other.points]),
            np.concatenate([self.ring_of_point, other.ring_of_point + len(self.face_of_ring)]),
            np.concatenate([self.face_of_ring, other.face_of_ring + len(self.labels)]),
            np.concatenate([self.labels, other.labels]),
        )

    def only(self, kept: NDArray[np.bool_]) -> "Faces":
        rings, points = kept[self.face_of_ring], kept[self.face_of_point]
        return Faces(
            self.points[points],
            (rings.cumsum() - 1)[self.ring_of_point[points]],
            (kept.cumsum() - 1)[self.face_of_ring[rings]],
            self.labels[kept],
        )

    @cached_property
    def face_of_point(self) -> NDArray[np.intp]:
        return self.face_of_ring[self.ring_of_point]

    @cached_property
    def _first_points(self) -> NDArray[np.intp]:
        return np.searchsorted(self.face_of_point, np.arange(len(self.labels)))

    def least(self, per_point: NDArray) -> NDArray:
        """Each face's least value."""
        return np.minimum.reduceat(per_point, self._first_points)

    def most(self, per_point: NDArray) -> NDArray:
        return np.maximum.reduceat(per_point, self._first_points)

    @cached_property
    def _area_vectors(self) -> Floats:
        """Newell's sum over each outline, from a corner of its own so that large coordinates cancel."""
        starts = np.searchsorted(self.ring_of_point, np.arange(len(self.face_of_ring)))
        spokes = self.points - self.points[starts][self.ring_of_point]
        per_ring = np.add.reduceat(np.cross(spokes, np.roll(spokes, -1, axis=0)), starts) / 2
        return per_ring[np.searchsorted(self.face_of_ring, np.arange(len(self.labels)))]

    @cached_property
    def areas(self) -> Floats:
        """With holes filled in."""
        return np.linalg.norm(self._area_vectors, axis=1)

    @cached_property
    def normals(self) -> Floats:
        return self._area_vectors / np.maximum(self.areas, 1e-12)[:, None]

    @cached_property
    def centres(self) -> Floats:
        return np.add.reduceat(self.points, self._first_points) / np.bincount(self.face_of_point)[:, None]

    @cached_property
    def kinds(self) -> NDArray[np.intp]:
        """The labels, with the missing ones told from the normals."""
        guessed = np.where(np.abs(self.normals[:, 2]) < UPRIGHT, SurfaceKind.WALL, SurfaceKind.OTHER)
        return np.where(self.labels == SurfaceKind.UNLABELLED, guessed, self.labels)

    @cached_property
    def edges(self) -> Floats:
        """(2, points, 3): each point, and the next in its ring."""
        following = np.arange(1, len(self.points) + 1)
        starts = np.searchsorted(self.ring_of_point, np.arange(len(self.face_of_ring)))
        following[starts - 1] = np.roll(starts, 1)
        return np.array([self.points, self.points[following]])

    @cached_property
    def plan(self) -> shapely.Geometry:
        """All the faces, seen from above."""
        return shapely.union_all(self.flattened(self.points[:, :2]))

    def flattened(self, flat_points: Floats) -> NDArray[np.object_]:
        """Each face as a valid plane shape, given every point's two coordinates."""
        rings = shapely.linearrings(flat_points, indices=self.ring_of_point)
        shapes = shapely.polygons(rings, indices=self.face_of_ring)
        broken = ~shapely.is_valid(shapes)
        shapes[broken] = shapely.make_valid(shapes[broken], method="structure", keep_collapsed=False)
        return shapes


def shrunk(shape: shapely.Geometry, distance: float) -> shapely.Geometry:
    """A negative buffer with sharp corners. GEOS's own may lose a whole polygon that has small spikes."""
    inner = shapely.buffer(shape, -distance, join_style="mitre")
    if inner.area >= shape.area - 2 * distance * shape.length:
        return inner
    corners, ring = shapely.get_coordinates(shapely.get_rings(shapely.get_parts(shape)), return_index=True)
    edges = shapely.linestrings(np.stack([corners[:-1], corners[1:]], axis=1)[ring[:-1] == ring[1:]])
    return shape - shapely.union_all(shapely.buffer(edges, distance, quad_segs=2))
