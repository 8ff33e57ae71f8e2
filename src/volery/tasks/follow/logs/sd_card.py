"""The file that a Crazyflie's SD-card deck writes.

It is the byte 0xBC, a version, a list of events with their variables, the events as they came, and a CRC32.
Bitcraze's own reader is a script in the firmware's repository, and in no package.
"""

import struct
import zlib

import numpy as np

from volery.support.errors import InputError
from volery.tasks.follow.flight_log import Floats

MAGIC = b"\xbc"
_CLOCKS = {1: ("<u4", 1e-3), 2: ("<u8", 1e-6)}
"""By version: the type of a time stamp, and its unit in s."""
_TYPES = {"B": "u1", "b": "i1", "H": "<u2", "h": "<i2", "I": "<u4", "i": "<i4", "e": "<f2", "f": "<f4"}
_CRC_BYTES = 4


def read_events(data: bytes) -> list[tuple[Floats, dict[str, Floats]]]:
    """For each kind of event, its times and its variables. A log that the power cut short is read up to the cut."""
    try:
        unit, layouts, at = _header(data)
    except (ValueError, KeyError, IndexError, struct.error):
        raise InputError("begins like a Crazyflie's SD-card log, but its header is damaged") from None
    sizes = {event: layout.itemsize for event, layout in layouts.items()}
    starts: dict[int, list[int]] = {event: [] for event in layouts}
    while len(data) - at > _CRC_BYTES:
        event = data[at] | data[at + 1] << 8
        if event not in sizes:
            raise InputError(f"is damaged at byte {at:,}; copy it from the card again")
        if at + sizes[event] > len(data):
            break
        starts[event].append(at)
        at += sizes[event]
    if len(data) - at == _CRC_BYTES and zlib.crc32(data[:at]) != int.from_bytes(data[at:], "little"):
        raise InputError("fails its checksum, so it is damaged; copy it from the card again")
    events = []
    for event, layout in layouts.items():
        records = np.frombuffer(b"".join([data[n : n + layout.itemsize] for n in starts[event]]), layout)
        variables = {name: records[name].astype(float) for name in (layout.names or ())[2:]}
        events.append((records[" time"] * unit, variables))
    return events


def _header(data: bytes) -> tuple[float, dict[int, np.dtype[np.void]], int]:
    version, count = struct.unpack_from("<HH", data, 1)
    clock, unit = _CLOCKS[version]
    layouts, at = {}, 5
    for _ in range(count):
        (event,) = struct.unpack_from("<H", data, at)
        at = data.index(0, at + 2) + 1
        (variables,) = struct.unpack_from("<H", data, at)
        at += 2
        fields = [(" event", "<u2"), (" time", clock)]
        for _ in range(variables):
            end = data.index(0, at)
            label, at = data[at:end].decode("ascii"), end + 1  # Such as "acc.x(f)".
            repeated = label[:-3] in dict(fields)
            fields.append((f" {len(fields)}" if repeated else label[:-3], _TYPES[label[-2]]))
        layouts[event] = np.dtype(fields)
    return unit, layouts, at
