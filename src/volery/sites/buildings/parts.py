"""A building's outline, and the parts that stand in its place (OpenStreetMap's Simple 3D Buildings)."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import shapely

from volery.sites.buildings.extrusion import Extrusion
from volery.sites.buildings.model import Contents, some
from volery.sites.buildings.roofs import FLAT

COVERED = 0.9
"""Parts that cover this share of their outline are all of the building."""
_SLIVER = 0.25  # m: half the width of what careless drawing leaves between parts


def assemble(
    contents: Contents,
    outlines: Sequence[Extrusion],
    parts: Sequence[Extrusion],
    roofs: Sequence[Extrusion],
    metres_per_unit: float,
) -> None:
    """Add the parts, and what they leave of the outlines. `roofs` are the parts that have no walls.

    A top may be NaN, for unknown. An outline with parts needs none, and a part without one has its outline's.
    """
    pieces = [*parts, *roofs]
    plans, areas = (np.array([each.footprint for each in group], object) for group in (pieces, outlines))
    piece, outline = shapely.STRtree(areas).query(plans, "intersects")
    inside = shapely.area(shapely.intersection(plans[piece], areas[outline])) > shapely.area(plans[piece]) / 2
    held, owned = defaultdict(list), set()
    # The smallest outline first, whose names then lead.
    for n, m in sorted(
        zip(piece[inside], outline[inside], strict=True), key=lambda pair: areas[pair[1]].area
    ):
        part, whole = pieces[n], outlines[m]
        inherits = np.isnan(part.top) and whole.top > part.bottom + part.roof.height
        names = part.names if n in owned else (*whole.names, *part.names)
        pieces[n] = replace(part, names=names, top=whole.top if inherits else part.top)
        owned.add(n)
        held[m].append(pieces[n])

    partial = []
    for number, whole in enumerate(outlines):
        # A dome or a penthouse on top of the outline takes the place of none of it.
        within = [part for part in held[number] if not part.bottom >= whole.eaves]
        if not within:
            contents.bodies.append(whole)
            continue
        lowest = min(part.bottom for part in within)
        if lowest > whole.bottom:
            contents.bodies.append(replace(whole, top=lowest, roof=FLAT))
        bare = whole.footprint - shapely.union_all([part.footprint for part in within])
        sliver = _SLIVER / metres_per_unit
        bare = bare.buffer(-sliver, join_style="mitre").buffer(sliver, join_style="mitre")
        if bare.is_empty:
            continue
        rest = replace(whole, footprint=bare, bottom=max(lowest, whole.bottom))
        low = replace(rest, top=min(part.top for part in within), roof=FLAT)
        if bare.area < (1 - COVERED) * whole.footprint.area:
            contents.obstacles.append(low)
        else:
            contents.bodies.append(low if np.isnan(whole.top) else rest)
            partial.append(whole.names[0])
    contents.bodies += pieces[: len(parts)]
    contents.obstacles += pieces[len(parts) :]
    if partial:
        contents.notes.append(
            f"not covered by their parts, so the rest has the outline's height, or else the lowest part's: "
            f"{some(partial)}"
        )
