"""A drawing of a facade site: its plan, and its walls unrolled and coloured by what becomes of them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PathCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.path import Path as Outline
from shapely import Geometry, affinity

from volery.reporting.colours import INK, PALETTE, RULE
from volery.reporting.figures import METADATA, styled
from volery.reporting.overwriting import overwriting
from volery.sites.buildings.model import Floats, Wall, polygons_in, wall_bounds
from volery.sites.model import Site
from volery.support.files import replacing

BLUE, RED, GREEN, PINK, ORANGE, SKY, _ = PALETTE
COLOURS = {
    "wall": "#e3dcc9",
    "glass": SKY,
    "not_selected": "#ffffff",
    "party_wall": "#7d7d7d",
    "underground": "#8c6d46",
    "too_low": ORANGE,
    "no_room": RED,
    "beyond_reach": PINK,
}
NO_LANDING = "#dfe9f2"
MOST_WALLS = 300
"""Of more walls than this, only the largest are unrolled."""
MOST_LABELS = 40


@styled()
def draw_site(site: Site, path: Path) -> None:
    """Write the drawing in the format that the path's suffix names."""
    walls = [wall for building in site.geometry.buildings for wall in building.walls]
    bounds = wall_bounds(walls)
    sizes = bounds[:, 2:] - bounds[:, :2]
    shown = np.sort(np.argsort(-sizes.prod(axis=1), kind="stable")[:MOST_WALLS])
    # A wall gets its number only where there is room to print it.
    roomy = sizes[shown, 0] > np.ptp([wall.origin[:2] for wall in walls], axis=0).max() / 14
    numbered = shown[roomy & (sizes[shown, 0] > sizes[shown, 0].sum() / (2.5 * MOST_LABELS))]

    figure = Figure(figsize=(13, 7), layout="constrained")
    plan, unrolled = figure.subplots(1, 2, width_ratios=(1, 1.25))
    _plan(plan, site, walls, bounds, numbered)
    used = _unrolled(unrolled, site, walls, bounds, shown, numbered)
    part = "" if len(shown) == len(walls) else f" (the largest {len(shown)} of {len(walls):,})"
    unrolled.set_title(f"Walls, seen from outside{part}")

    gross, cleanable = site.wall_area + site.glass_area, site.cleanable_area + site.cleanable_glass_area
    title = f"{Path(site.geometry.name).name}: {cleanable:,.0f} of {gross:,.0f} m\N{SUPERSCRIPT TWO} can be cleaned"
    figure.suptitle(title, fontweight="bold")
    keys = [
        Patch(facecolor=COLOURS[kind], edgecolor=INK, linewidth=0.5, label=kind.replace("_", " "))
        for kind in used
    ]
    base = Line2D([], [], color=GREEN, marker="o", linestyle="", label="base")
    if site.geometry.no_landing:
        keys.append(Patch(facecolor=NO_LANDING, label="road, rail or water"))
    figure.legend(handles=[*keys, base], loc="outside lower center", ncols=len(keys) + 1, frameon=False)
    with overwriting(path), replacing(path) as scratch:
        figure.savefig(scratch, dpi=130, metadata=METADATA[path.suffix.lower()[1:]])


def _plan(axes: Axes, site: Site, walls: Sequence[Wall], bounds: Floats, numbered: np.ndarray) -> None:
    plans: dict[tuple[str, bool], list[Geometry]] = defaultdict(list)
    for building in site.geometry.buildings:
        plans[building.id, bool(building.walls)] += [block.outline for block in building.blocks]
    merged = {
        key: shapely.union_all(shapely.buffer(parts, 0.01, quad_segs=1)) for key, parts in plans.items()
    }
    barred = [block.outline for area in site.geometry.no_landing for block in area.blocks]
    _fill(axes, barred, NO_LANDING, NO_LANDING)
    for cleaned, colour in ((False, RULE), (True, COLOURS["wall"])):
        _fill(axes, [plan for (_, walled), plan in merged.items() if walled == cleaned], colour, "#aaaaaa")
    origins, frames = (
        np.array([wall.origin[:2] for wall in walls]),
        np.array([wall.axes[:, :2] for wall in walls]),
    )
    feet = origins[:, None] + bounds[:, ::2, None] * frames[:, None, 0]
    axes.add_collection(LineCollection(list(feet), colors=INK, linewidths=1.2))
    pads = np.concatenate([np.empty((0, 3)), *(group.pads.position for group in site.groups)])
    axes.plot(*pads[:, :2].T, "o", color=GREEN, markersize=4)

    points = np.vstack([feet.reshape(-1, 2), pads[:, :2]])
    span = np.ptp(points, axis=0).max()
    for number in numbered:
        x, y = feet[number].mean(axis=0) + frames[number, 2] * span / 55
        axes.text(x, y, str(number + 1), fontsize=7, ha="center", va="center", color=BLUE)
    if len(merged) <= MOST_LABELS:
        for (name, _), plan in merged.items():
            radius = shapely.maximum_inscribed_circle(plan)
            if 2 * radius.length > len(name) * span / 80:
                x, y = radius.coords[0]
                axes.text(x, y, name, fontsize=7, ha="center", va="center", clip_on=True)
    (x, y), half = (points.min(axis=0) + points.max(axis=0)) / 2, 0.56 * span
    axes.set(xlim=(x - half, x + half), ylim=(y - half, y + half), aspect="equal")
    axes.set(title="Plan", xlabel="east (m)", ylabel="north (m)")


def _unrolled(
    axes: Axes, site: Site, walls: Sequence[Wall], bounds: Floats, shown: np.ndarray, numbered: np.ndarray
) -> list[str]:
    """Set the walls in rows, like words. Returns the kinds of surface that were drawn."""
    left_out = defaultdict(list)
    for lost in site.left_out:
        left_out[id(lost.wall)].append((lost.reason, shapely.union_all(shapely.box(*lost.squares.T))))
    shapes: dict[str, list[Geometry]] = defaultdict(list)
    for number, place in zip(shown, _in_rows(bounds[shown, 2:] - bounds[shown, :2]), strict=True):
        wall, shift = walls[number], place - bounds[number, :2]
        whole = wall.opaque | wall.glass
        layers = [
            ("not_selected" if "not_selected" in site.excluded else "wall", wall.opaque),
            ("not_selected" if "not_selected" in site.excluded_glass else "glass", wall.glass),
            *((kind, whole & area) for kind, area in [("party_wall", wall.shared), *left_out[id(wall)]]),
        ]
        for kind, shape in layers:
            shapes[kind] += [affinity.translate(part, *shift) for part in polygons_in(shape)]
        if number in numbered:
            foot = place[0] + (bounds[number, 2] - bounds[number, 0]) / 2, place[1]
            axes.annotate(
                str(number + 1),
                foot,
                (0, -2),
                textcoords="offset points",
                fontsize=7,
                ha="center",
                va="top",
                color=BLUE,
            )
    used = [kind for kind in COLOURS if shapes[kind]]
    for kind in used:
        _fill(axes, shapes[kind], COLOURS[kind], INK)
    axes.autoscale_view()
    axes.set(aspect="equal", xlabel="m", yticks=[])
    axes.spines["left"].set_visible(False)
    return used


def _in_rows(sizes: Floats) -> Iterator[Floats]:
    """The lower left corner of each rectangle, in rows that together are somewhat wider than high."""
    typical = np.average(sizes[:, 1], weights=sizes[:, 0])
    width = max(np.sqrt(2 * sizes[:, 0].sum() * typical), sizes[:, 0].max())
    gap = width / 100
    ends = np.cumsum(sizes[:, 0] + gap)
    first, level = 0, 0.0
    while first < len(sizes):
        start = ends[first] - sizes[first, 0]
        after = max(first + 1, int(np.searchsorted(ends, start + 1.15 * width)))
        level -= sizes[first:after, 1].max() + 4 * gap
        yield from (np.array([ends[n] - sizes[n, 0] - start, level]) for n in range(first, after))
        first = after


def _fill(axes: Axes, shapes: Sequence[Geometry], colour: str, edge: str) -> None:
    outlines = [
        Outline.make_compound_path(
            *(Outline(shapely.get_coordinates(ring), closed=True) for ring in shapely.get_rings(part))
        )
        for part in shapely.orient_polygons(polygons_in(np.array(shapes, object)))
    ]
    axes.add_collection(PathCollection(outlines, facecolors=colour, edgecolors=edge, linewidths=0.4))
