"""Files of motion capture. Their units, axes and clock are found later, from the flight itself."""

import csv
import io
from pathlib import Path

import numpy as np

from volery.support.errors import InputError
from volery.support.files import read_text
from volery.support.tables import read_series
from volery.tasks.follow.flight_log import Floats
from volery.tasks.follow.logs.recording import Series, series

NUMPY_MAGIC = b"\x93NUMPY"
MOTIVE_MAGIC = b"Format Version"

_LONGEST_INTERVAL = 0.4
"""s. Frames further apart are counted in ms, or in a smaller unit."""
_MOTIVE_HEADER_LINES = 20


def table_tracks(path: Path) -> dict[str, Series]:
    """The drone's `x`, `y` and `z`, and perhaps its leader's."""
    names = [f"{prefix}{axis}" for prefix in ("", "leader_") for axis in "xyz"]
    table = read_series(path, names[:2], names[2:], names, other_clocks=("time", "timestamp"))
    t = next(iter(table.values()))
    columns = [table.get(name, np.zeros(len(t))) for name in names]
    return _tracks(t, {"drone": columns[:3]} | ({"leader": columns[3:]} if "leader_x" in table else {}))


def numpy_tracks(path: Path) -> dict[str, Series]:
    """An array whose first columns are the time, x, y and z, as in Bitcraze's data set."""
    try:
        table = np.lib.format.open_memmap(path, mode="r")
    except Exception as error:  # Its header is parsed as Python, which fails in many ways.
        raise InputError(f"cannot be read as a NumPy array: {error}") from None
    if table.ndim != 2 or table.shape[1] < 4 or table.dtype.kind not in "fiu":
        raise InputError("should be a table of numbers whose first columns are the time, x, y and z")
    t, *position = np.array(table[:, :4], float).T
    return _tracks(t, {"drone": position})


def motive_tracks(path: Path) -> dict[str, Series]:
    """OptiTrack's export. Rows above the header give each column's type, body and quantity, labelled or not."""
    try:
        rows = list(csv.reader(io.StringIO(read_text(path))))
        header = next(n for n, row in enumerate(rows[:_MOTIVE_HEADER_LINES]) if row[:1] == ["Frame"])
        kinds, names, *_, quantities = (row for row in rows[1:header] if any(row))
        places: dict[str, list[int]] = {}
        for n, column in enumerate(zip(kinds, quantities, names, strict=False)):
            if column[:2] == ("Rigid Body", "Position"):
                places.setdefault(column[2], []).append(n)
        body = [row for row in rows[header + 1 :] if len(row) >= max(map(max, places.values())) + 1]
        t = np.array([row[1] for row in body], float)
        positions = {
            name: [np.array([row[n] or "nan" for row in body], float) for n in (x, y, z)]
            for name, (x, y, z) in places.items()
        }
    except (csv.Error, StopIteration, ValueError):
        raise InputError(
            "is not as Motive exports it; export the rigid bodies as CSV, with their header"
        ) from None
    return _tracks(t, positions)


def _tracks(t: Floats, positions: dict[str, list[Floats]]) -> dict[str, Series]:
    interval = np.median(np.diff(t[np.isfinite(t)]))
    unit = next((unit for unit in (1, 1e-3, 1e-6) if interval * unit < _LONGEST_INTERVAL), 1e-9)
    return {name: track for name, position in positions.items() if (track := series(t * unit, *position))}
