"""Sites from building files, and from seeds."""

import logging
from collections.abc import Sequence
from pathlib import Path

from volery.sites.buildings.generator import generate_buildings
from volery.sites.buildings.reading import read_buildings
from volery.sites.buildings.settings import DEFAULTS, FileSettings
from volery.sites.layout import lay_out, too_many_cells
from volery.sites.model import Fit, Site
from volery.sites.tiles import Surfaces
from volery.support.limits import MAX_CELLS

_log = logging.getLogger("volery")


def load_site(
    path: Path,
    fit: Fit,
    *,
    drones: int,
    buildings: Sequence[str] = (),
    surfaces: Surfaces = "both",
    bases: Sequence[Sequence[float]] = (),
    settings: FileSettings = DEFAULTS,
) -> Site:
    """The site of the `buildings` in a file, or of all. It has no groups if nothing can be cleaned."""

    def check_area(area: float) -> None:
        if area / fit.cell**2 > MAX_CELLS:
            raise too_many_cells(str(path), area / fit.cell**2, fit)

    geometry = read_buildings(path, buildings, settings, check_area)
    if settings.bases_axes == "file":
        bases = [(*(base[:2] @ geometry.file_axes), *base[2:]) if len(base) > 1 else base for base in bases]
    for note in geometry.notes:
        _log.warning("%s: %s", path, note)
    return lay_out(geometry, fit, drones=drones, surfaces=surfaces, bases=bases)


def generated_site(number: int, fit: Fit, *, drones: int, surfaces: Surfaces = "both") -> Site:
    """The same site of one group for the same `number`."""
    return lay_out(
        generate_buildings(int(number), fit.cell), fit, drones=drones, surfaces=surfaces, together=True
    )
