"""Turns between the world's frame, a drone's body, and its level frame: x forward and y left, with no tilt."""

import math

Vector = tuple[float, float, float]
Quaternion = tuple[float, float, float, float]
"""x, y, z and w, as in ROS."""

ZERO: Vector = (0.0, 0.0, 0.0)


def turned(vector: Vector, angle: float) -> Vector:
    """About the vertical, counter-clockwise."""
    x, y, z = vector
    cos, sin = math.cos(angle), math.sin(angle)
    return cos * x - sin * y, sin * x + cos * y, z


def rolled_over(vector: Vector) -> Vector:
    """Between forward-left-up and forward-right-down."""
    x, y, z = vector
    return x, -y, -z


def to_world(attitude: Quaternion, vector: Vector) -> Vector:
    """From the body's frame."""
    (i, j, k, w), (x, y, z) = attitude, vector
    a, b, c = 2 * (j * z - k * y), 2 * (k * x - i * z), 2 * (i * y - j * x)
    return x + w * a + j * c - k * b, y + w * b + k * a - i * c, z + w * c + i * b - j * a


def heading_of(attitude: Quaternion) -> float:
    """Counter-clockwise from east, whatever the quaternion's length: one that is typed by hand is seldom 1."""
    i, j, k, w = attitude
    return math.atan2(2 * (i * j + k * w), w * w + i * i - j * j - k * k)


def level_attitude(heading: float) -> Quaternion:
    return 0.0, 0.0, math.sin(heading / 2), math.cos(heading / 2)
