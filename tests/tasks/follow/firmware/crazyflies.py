"""Whole Crazyflie apps on the host, each on its own stand-in for the firmware."""

import ctypes
import math
from itertools import permutations, takewhile
from pathlib import Path

import volery
from tests.deploy.firmware.tools import library, stand_in_headers
from tests.tasks.follow.firmware.drones import DT, Drone

HEADERS = "FreeRTOS queue task app commander controller crtp estimator log param pm radiolink supervisor"
TYPES = {"uint8_t": ctypes.c_uint8, "uint16_t": ctypes.c_uint16, "float": ctypes.c_float}


def build(folder, controller):
    volery.export(controller, folder / "app", target="crazyflie")
    source = folder / "app/src"
    built = [source / name.replace(".o", ".c") for name in (source / "Kbuild").read_text().split()[2:]]
    built[built.index(source / "volery_app.c")] = Path(__file__).parent / "stand_ins/crazyflie.c"
    return library(
        folder, built, [source, stand_in_headers(folder, [f"{name}.h" for name in HEADERS.split()])]
    )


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

    def order(self, **params):
        for name, value in params.items():
            self._params[name].value = value

    def param(self, name):
        return self._params[name].value

    def log(self, name):
        return self._logs[name].value

    def tick(self):
        motors, forward, left, height = self.floats("wanted", 4).tolist()
        self.move(forward, left)
        self.height = max(0, self.height + 0.2 * (height - self.height)) if motors else 0
        v, a = self.velocity, self.acceleration / 9.81
        yaw, turn = math.degrees(math.remainder(self.heading, math.tau)), math.degrees(self.turn_rate)
        self.floats("sensed", 10)[:] = v.real, v.imag, a.real, a.imag, self.height, 0, 0, yaw, 0, turn
        self.code.run_tick()


class Room(list):
    def __init__(self, firmware, layout, seed=0):
        super().__init__(Crazyflie(firmware(), *place) for place in layout)
        self.ranging, self.deaf = True, []

    def run(self, seconds):
        for _ in range(round(seconds / DT)):
            for drone in self:
                drone.tick()
            for sender, drone in permutations(self, 2):
                if drone not in self.deaf:
                    drone.code.deliver(ctypes.byref(ctypes.c_char.in_dll(sender.code, "sent")))
                if self.ranging:
                    drone.code.volery_report_range(sender.param("rank"), drone.range_to(sender))
        return [drone.log("phase") for drone in self]
