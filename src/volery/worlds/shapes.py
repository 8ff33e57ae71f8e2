"""The shapes of obstacles. Each class takes arrays with a row for each obstacle, or one value for them all."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

import casadi as ca
import numpy as np
from numpy.typing import ArrayLike, NDArray

from volery.models.planar import left_of
from volery.support.errors import InputError
from volery.worlds.geometry import Ball, Slab, Solid

Rows = NDArray[np.float64]


class Shapes(ABC):
    """Obstacles of one shape, as a table. A row begins with a circle that holds the obstacle, seen from above."""

    noun: ClassVar[str]
    columns: ClassVar[Mapping[str, int]] = {"centre": 2, "radius": 1}

    def __init__(self, columns: list[Rows], bottom: ArrayLike | None, top: ArrayLike | None) -> None:
        self.kind = ShapeKind(type(self), has_heights=bottom is not None or top is not None)
        if self.kind.has_heights:
            columns = [
                *columns,
                np.full((1, 1), -np.inf) if bottom is None else self._checked("bottom", bottom),
                np.full((1, 1), np.inf) if top is None else self._checked("top", top),
            ]
        self.rows: Rows = np.hstack(self._matched(*columns))
        if self.kind.has_heights and (self.rows[:, -2] >= self.rows[:, -1]).any():
            raise InputError(f"{type(self).__name__}: each top should be above its bottom")

    def __len__(self) -> int:
        return len(self.rows)

    @staticmethod
    @abstractmethod
    def solid(row: Any, observer: ca.SX) -> Solid:
        """One obstacle, as an observer sees it, without its `bottom` and `top`."""

    def _checked(self, name: str, given: ArrayLike, size: int = 1, *, positive: bool = False) -> Rows:
        try:
            values = np.asarray(given, float)
        except (TypeError, ValueError):
            values = np.array(np.nan)
        fits = (
            not values.size or (values.shape[-1:] == (size,) and values.ndim <= 2) or size == 1 >= values.ndim
        )
        if not (fits and np.isfinite(values).all()) or (positive and (values <= 0).any()):
            each = f"{'one' if size == 1 else size} {'positive' if positive else 'finite'} number{'s' * (size > 1)}"
            raise InputError(
                f"{type(self).__name__}: {name} should be {each} for each {self.noun}, or for all"
            )
        return values.reshape(-1, size)

    def _matched(self, *columns: Rows) -> list[Rows]:
        if len(counts := {len(values) for values in columns} - {1}) > 1:
            given = " and ".join(map(str, sorted(counts)))
            raise InputError(f"{type(self).__name__}: the arrays should be equally long, not {given}")
        count = max(counts, default=1)
        return [values if len(values) == count else values.repeat(count, axis=0) for values in columns]


class ShapeKind(NamedTuple):
    """Obstacles that share their equations, and so a table."""

    shape: type[Shapes]
    has_heights: bool

    def __str__(self) -> str:
        return self.shape.__name__ + " with a bottom or a top" * self.has_heights

    @property
    def columns(self) -> dict[str, int]:
        return {**self.shape.columns, **({"bottom": 1, "top": 1} if self.has_heights else {})}

    def check_dimensions(self, dimensions: int) -> None:
        if dimensions == 2 and (self.has_heights or self.shape is Spheres):
            raise InputError(
                f"{self} need positions of three numbers. In the plane use Cylinders, Boxes and Walls without heights"
            )

    def solid(self, row: Any, observer: ca.SX) -> Solid:
        self.check_dimensions(observer.numel())
        if not self.has_heights:
            return self.shape.solid(row, observer)
        upright = Slab(ca.SX([0, 0, 1]), row.bottom - observer[2], row.top - observer[2])
        return [*self.shape.solid(row, observer), upright]


class Spheres(Shapes):
    """Each `centre` is east, north and up, m."""

    noun = "sphere"
    columns: ClassVar = {**Shapes.columns, "height": 1}

    def __init__(self, centre: ArrayLike, radius: ArrayLike) -> None:
        centres = self._checked("centre", centre, 3)
        radii = self._checked("radius", radius, positive=True)
        super().__init__([centres[:, :2], radii, centres[:, 2:]], None, None)

    @staticmethod
    def solid(row: Any, observer: ca.SX) -> Solid:
        return [Ball(ca.vertcat(row.centre, row.height) - observer, row.radius)]


class Cylinders(Shapes):
    """Upright. Each `centre` is east and north, m. Without a `bottom` or a `top` it has no end that way."""

    noun = "cylinder"

    def __init__(
        self,
        centre: ArrayLike,
        radius: ArrayLike,
        *,
        bottom: ArrayLike | None = None,
        top: ArrayLike | None = None,
    ) -> None:
        columns = [self._checked("centre", centre, 2), self._checked("radius", radius, positive=True)]
        super().__init__(columns, bottom, top)

    @staticmethod
    def solid(row: Any, observer: ca.SX) -> Solid:
        return [Ball(row.centre - observer[:2], row.radius)]


class Boxes(Shapes):
    """Upright. Each `size` is a length and a width, m, and the length points `heading` rad left of east."""

    noun = "box"
    columns: ClassVar = {**Shapes.columns, "half_size": 2, "forward": 2}

    def __init__(
        self,
        centre: ArrayLike,
        size: ArrayLike,
        heading: ArrayLike = 0.0,
        *,
        bottom: ArrayLike | None = None,
        top: ArrayLike | None = None,
    ) -> None:
        halves, angles = self._checked("size", size, 2, positive=True) / 2, self._checked("heading", heading)
        radii = np.linalg.norm(halves, axis=1, keepdims=True)
        columns = [self._checked("centre", centre, 2), radii, halves, np.cos(angles), np.sin(angles)]
        super().__init__(columns, bottom, top)

    @staticmethod
    def solid(row: Any, observer: ca.SX) -> Solid:
        def slab(normal: ca.SX, half: ca.SX) -> Slab:
            middle = ca.dot(normal, row.centre - observer[:2])
            return Slab(normal, middle - half, middle + half)

        return [slab(row.forward, row.half_size[0]), slab(left_of(row.forward), row.half_size[1])]


class Walls(Boxes):
    """Each runs from `start` to `end`, east and north, m, with half its `thickness` on either side."""

    noun = "wall"

    def __init__(
        self,
        start: ArrayLike,
        end: ArrayLike,
        thickness: ArrayLike = 0.1,
        *,
        bottom: ArrayLike | None = None,
        top: ArrayLike | None = None,
    ) -> None:
        starts, ends, widths = self._matched(
            self._checked("start", start, 2),
            self._checked("end", end, 2),
            self._checked("thickness", thickness, positive=True),
        )
        east, north = (ends - starts).T
        if not (lengths := np.hypot(east, north)).all():
            raise InputError("Walls: each end should differ from its start")
        sizes = np.column_stack([lengths, widths])
        super().__init__((starts + ends) / 2, sizes, np.arctan2(north, east), bottom=bottom, top=top)
