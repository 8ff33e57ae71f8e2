"""A link driver for cflib that leads to whole apps on the host, in simulated time.

It answers in CRTP as the firmware's log and parameter services do, so all of cflib above its radio runs.
"""

import errno
import queue
import struct
import threading
import time
import zlib

import pytest

pytest.importorskip("cflib", reason='needs the extra "crazyflie"')

from cflib.crtp.crtpstack import CRTPPacket
from cflib.crtp.exceptions import WrongUriType

from volery.tasks.follow.station import crazyflie, ground_station
from volery.tasks.follow.station.crazyflie import DroneLink

PARAM, MEMORY, LOG, SUPERVISOR, PLATFORM, LINK = 2, 4, 5, 9, 13, 15
PARAM_TYPES = {"uint8_t": (0x08, "<B"), "uint16_t": (0x09, "<H"), "float": (0x06, "<f")}
LOG_TYPES = {"uint8_t": 1, "uint16_t": 2, "float": 7}
FETCHED_AS = {1: "<B", 2: "<H", 7: "<f", 8: "<e"}
STORABLE = ("rank", "antenna_delay")
UPTIME = (1 << 24) - 9000
"""ms, so that the time stamps wrap round in every flight."""


class Air:
    """The room, and the station's clock. `events` holds (condition, action), each of which acts once, in order."""

    def __init__(self, room):
        self.room, self.links, self.events, self.ticks = room, {}, [], 0
        self.uris = [f"room://{number}" for number in range(len(room))]
        self.lock = threading.RLock()
        self.silent, self.station_ends = set(), []
        self.stored, self.writes, self.track = {}, [], []

    def install(self, monkeypatch):
        def noted(*arguments):
            self.station_ends.append(DroneLink(*arguments))
            return self.station_ends[-1]

        monkeypatch.setattr("cflib.crtp.CLASSES", [lambda: Link(self)])
        monkeypatch.setattr(crazyflie, "DroneLink", noted)
        for module in (crazyflie, ground_station):
            monkeypatch.setattr(module, "time", self)

    def monotonic(self):
        return self.ticks * 0.05

    def sleep(self, seconds):
        assert seconds == 0.05
        assert self.ticks < 8000, "the station never ends"
        self.catch_up()
        with self.lock:
            self.ticks += 1
            self.room.run(0.05)
            self.track.append([(drone.position, drone.height) for drone in self.room])
            for link in self.links.values():
                link.send_logs()
        self.catch_up()
        if self.events and self.events[0][0]():
            self.events.pop(0)[1]()

    def catch_up(self):
        """Time stands still while cflib's threads work, so that a slow machine flies the same flight."""
        for thread in threading.enumerate():
            if "send_emergency_stop" in thread.name:
                thread.join()
        while any(link.busy for link in self.links.values()):
            time.sleep(0.0001)

    def cut(self, number):
        self.silent.add(number)
        self.room[number].flag("connected").value = 0


class Link:
    needs_resending = False

    def __init__(self, air):
        self.air, self.blocks, self.periods = air, {}, {}
        self.down, self.closed = queue.Queue(), False
        self.replies = self.handed = self.handled = 0

    def connect(self, uri, statistics, on_error):
        if uri not in self.air.uris:
            raise WrongUriType
        self.number, self.fail = self.air.uris.index(uri), on_error
        self.cf, self.station_end = on_error.__self__, self.air.station_ends[-1]
        self.drone = self.air.room[self.number]
        self.params, self.logs = list(self.drone.params), list(self.drone.logs)
        self.air.links[self.number] = self
        if self.number in self.air.silent:
            threading.Timer(0.01, on_error, ["Too many packets lost"]).start()

    def close(self):
        self.closed = True
        self.down.put(None)

    def receive_packet(self, wait):
        """cflib asks for a packet when it has dealt with the one before."""
        self.handled = self.handed
        packet = self.down.get()
        self.handed += 1
        return packet

    @property
    def busy(self):
        if self.closed or self.number in self.air.silent:
            return False
        asking = not self.cf.param.param_updater.request_queue.empty() or not self.station_end.settled
        return asking or self.handled < self.replies

    def reply(self, port, channel, data):
        assert len(data) <= 30
        if self.number not in self.air.silent:
            self.replies += 1
            self.down.put(CRTPPacket(port << 4 | channel, bytes(data)))

    def send_packet(self, packet):
        with self.air.lock:
            if self.number not in self.air.silent:
                answer = self.answer(packet.port, packet.channel, bytes(packet.data))
                if answer is not None:
                    self.reply(packet.port, packet.channel, answer)

    def answer(self, port, channel, data):
        if port == LINK:
            return b"Bitcraze Crazyflie" if channel == 1 else None
        if port == PLATFORM:
            return b"\0\x0c"
        if port == MEMORY:
            return data + b"\0"
        if port in (PARAM, LOG) and channel == 0:
            return self.contents(port, data)
        if port == PARAM:
            return self.parameter(channel, data)
        if port == LOG:
            return self.log_control(*data[:2].ljust(2, b"\0"), data[2:])
        if (port, channel, data) == (SUPERVISOR, 1, b"\3"):
            self.drone.flag("tumbled").value = 1  # The stand-in's way to stop the motors for good.
        return None

    def contents(self, port, data):
        if port == LOG:
            kinds = {name: LOG_TYPES[kind] for name, kind in self.drone.logs.items()}
        else:
            kinds = {
                name: PARAM_TYPES[kind][0] | 0x10 * (name in STORABLE)
                for name, kind in self.drone.params.items()
            }
        entries = [bytes([kind]) + f"volery\0{name}\0".encode() for name, kind in kinds.items()]
        if data[0] == 3:
            return data + struct.pack("<HI", len(entries), zlib.crc32(b"".join(entries)))
        return data + entries[int.from_bytes(data[1:], "little")]

    def parameter(self, channel, data):
        name = self.params[int.from_bytes(data[1:3] if channel == 3 else data[:2], "little")]
        layout = PARAM_TYPES[self.drone.params[name]][1]
        if channel == 1:
            return data + b"\0" + struct.pack(layout, self.drone.param(name))
        if channel == 2:
            (value,) = struct.unpack(layout, data[2:])
            self.drone.order(**{name: value})
            self.air.writes.append((self.number, name, value))
            return data
        if data[0] == 3:
            self.air.stored[self.number, name] = self.drone.param(name)
            return data + b"\0"
        return data + b"\0\1"

    def log_control(self, command, block, rest):
        status = 0
        if command == 5:
            self.blocks, self.periods = {}, {}
        elif command in (6, 7):
            added = struct.iter_unpack("<BH", rest[: len(rest) // 3 * 3])
            variables = self.blocks.setdefault(block, [])
            variables += [(FETCHED_AS[kind & 15], self.logs[number]) for kind, number in added]
            status = errno.E2BIG * (sum(struct.calcsize(layout) for layout, _ in variables) > 26)
        elif command == 3:
            self.periods[block] = rest[0] * 10
        return bytes([command, block, status])

    def send_logs(self):
        now = self.air.ticks * 50
        for block, period in self.periods.items():
            if (now + 50 * self.number) % period == 0:
                values = [struct.pack(layout, self.drone.log(name)) for layout, name in self.blocks[block]]
                stamp = ((UPTIME + now) % (1 << 24)).to_bytes(3, "little")
                self.reply(LOG, 2, bytes([block]) + stamp + b"".join(values))
