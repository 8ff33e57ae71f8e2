"""Whole Crazyflie apps on the host, each on its own stand-ins for the firmware and the Loco deck."""

import ctypes
import math
import re
from itertools import permutations, takewhile
from pathlib import Path

import volery
from tests.deploy.firmware.tools import library, stand_in_headers
from tests.tasks.follow.firmware import air
from tests.tasks.follow.firmware.drones import DT, Drone

HEADERS = "app commander controller crtp estimator log param pm radiolink supervisor"
TYPES = {"uint8_t": ctypes.c_uint8, "uint16_t": ctypes.c_uint16, "float": ctypes.c_float}


def build(folder, controller):
    volery.export(controller, folder / "app", target="crazyflie")
    source = folder / "app/src"
    built = [source / f"{name}.c" for name in re.findall(r"(\w+)\.o\b", (source / "Kbuild").read_text())]
    stand_ins = Path(__file__).with_name("stand_ins")
    built[built.index(source / "volery_app.c")] = stand_ins / "crazyflie.c"
    built[built.index(source / "volery_loco.c")] = stand_ins / "loco.c"
    headers = air.HEADERS + [f"{name}.h" for name in HEADERS.split()]
    return library(folder, built, [source, stand_in_headers(folder, headers)])


class Entry(ctypes.Structure):
    _fields_ = [("name", ctypes.c_char_p), ("type", ctypes.c_int), ("address", ctypes.c_void_p)]


def contents(code, table):
    """The C type and the storage of each parameter or log variable."""
    types, variables = {}, {}
    for entry in takewhile(lambda entry: entry.name, (Entry * 99).in_dll(code, table)):
        kind = types[entry.name.decode()] = list(TYPES)[entry.type % 4]
        variables[entry.name.decode()] = TYPES[kind].from_address(entry.address)
    return types, variables


class Crazyflie(Drone):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.params, self._params = contents(self.code, "params")
        self.logs, self._logs = contents(self.code, "logs")
        self.wanted, self.sensed = self.floats("wanted", 4), self.floats("sensed", 12)

    def order(self, **params):
        for name, value in params.items():
            self._params[name].value = value

    def param(self, name):
        return self._params[name].value

    def log(self, name):
        return self._logs[name].value

    @property
    def turn_rate(self):
        """Not in the climb, since a typed pose must hold until the drones set out."""
        return self.spin if self.log("phase") == 2 else 0

    def place(self, _time):
        return self.position.real, self.position.imag, self.height

    def estimate(self):
        """Position, velocity, acceleration and yaw rate, as the firmware believes them."""
        return self.position, self.velocity, self.acceleration, self.turn_rate

    def tick(self):
        motors, forward, left, height = self.wanted.tolist()
        self.move(forward, left)
        self.height = max(0, self.height + 0.2 * (height - self.height)) if motors else 0
        p, v, a, turn = self.estimate()
        yaw, turn, a = math.degrees(math.remainder(self.heading, math.tau)), math.degrees(turn), a / 9.81
        self.sensed[:] = v.real, v.imag, a.real, a.imag, self.height, 0, 0, yaw, 0, turn, p.real, p.imag
        self.code.run_tick()


class Room(list):
    """Without `decks`, the Crazyflies' own radios carry the messages, and ranges come as from a user's driver."""

    def __init__(self, firmware, layout, seed=0, decks=True, kind=Crazyflie):
        super().__init__(kind(firmware(), *place) for place in layout)
        self.air, self.ranging, self.deaf = air.Air(seed), True, []
        for drone in self if decks else ():
            drone.deck = self.air.add(drone.code, drone.place)

    def run(self, seconds):
        for _ in range(round(seconds / DT)):
            for drone in self:
                drone.tick()
            if self.air.decks:
                for drone in self:
                    drone.deck.deaf = drone in self.deaf
                self.air.run(DT)
            else:
                self._pass_packets()
        return [drone.log("phase") for drone in self]

    def _pass_packets(self):
        for sender, drone in permutations(self, 2):
            if drone not in self.deaf:
                drone.code.deliver(ctypes.byref(ctypes.c_char.in_dll(sender.code, "sent")))
            if self.ranging:
                drone.code.volery_report_range(sender.code.volery_own_rank() % 256, drone.range_to(sender))
