"""A point mass in an east-north-up world, for the autopilots' glue to fly. Level vectors are x + iy."""

import cmath
import ctypes
import math

import numpy as np

DT = 0.05


class Drone:
    def __init__(self, code, position, heading, spin=0.0):
        self.code, self.position, self.heading, self.spin = code, complex(position), heading, spin
        self.velocity = self.acceleration = 0j
        self.height = 0.0
        code.boot()

    @property
    def turn_rate(self):
        return self.spin if self.height else 0

    def floats(self, name, count):
        return np.ctypeslib.as_array((ctypes.c_float * count).in_dll(self.code, name))

    def flag(self, name):
        return ctypes.c_int.in_dll(self.code, name)

    def sees(self, other):
        return (other.position - self.position) * cmath.exp(-1j * self.heading)

    def range_to(self, other):
        return ctypes.c_float(math.hypot(abs(other.position - self.position), other.height - self.height))

    def move(self, forward, left):
        self.acceleration = (complex(forward, left) * cmath.exp(1j * self.heading) - self.velocity) / (
            0.36 + DT
        )
        self.velocity += self.acceleration * DT
        self.position += self.velocity * DT
        self.heading += self.turn_rate * DT
