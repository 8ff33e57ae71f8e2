"""From a file's reference system to metres east, north and up of a local origin."""

from collections.abc import Callable

import numpy as np

from volery.sites.buildings.model import Floats
from volery.support.errors import InputError

TRUE_SCALE = 0.001
"""A map projection is kept if it is this true to scale at the site. Web Mercator, for one, is not."""


def to_local_metres(name: str | None, origin: Floats) -> Callable[[Floats], Floats]:
    """The function that takes (n, 3) points from the named reference system to local ones."""
    if name is None:
        return lambda points: points - origin

    import pyproj

    try:
        crs = pyproj.CRS.from_user_input(name)
    except pyproj.exceptions.CRSError:
        raise InputError(f"unknown CRS {name!r}; name one by its code, such as EPSG:4326") from None
    if crs.is_geocentric or (crs.is_vertical and not crs.is_compound):
        raise InputError(f"the CRS {name!r} ({crs.name}) has no east and north; reproject the file")
    units = [axis.unit_conversion_factor for axis in crs.axis_info]
    across = 1.0 if crs.is_geographic else units[0]
    up = units[2] if len(units) > 2 else across
    scale = np.array([across, across, up])
    flat = crs.to_2d()
    if (globe := flat.geodetic_crs) is None:
        return lambda points: (points - origin) * scale

    to_angles = pyproj.Transformer.from_crs(flat, globe, always_xy=True).transform
    to_degrees = np.degrees(globe.axis_info[0].unit_conversion_factor)
    longitude, latitude = np.multiply(to_angles(*origin[:2]), to_degrees)
    if not abs(latitude) <= 90 or not abs(longitude) <= 360:
        raise InputError(f"({origin[0]:g}, {origin[1]:g}) is no place in the CRS {name!r} ({crs.name})")
    earth = flat.get_geod()
    assert earth is not None
    local = pyproj.Proj(proj="tmerc", lon_0=longitude, lat_0=latitude, a=earth.a, b=earth.b)

    def projected(points: Floats) -> Floats:
        east, north = local(*np.multiply(to_angles(points[:, 0], points[:, 1]), to_degrees))
        return np.column_stack([east, north, (points[:, 2] - origin[2]) * up])

    if crs.is_projected:
        stretch = np.linalg.norm(projected(origin + np.eye(3)[:2]), axis=1) / across
        if np.abs(stretch - 1).max() < TRUE_SCALE:
            return lambda points: (points - origin) * scale
    return projected
