"""Turns a granted flight into velocity commands for a real drone, or for one in a physics simulator."""

import math

from volery.engine.jit import jit
from volery.sites.model import Point
from volery.tasks.facade.flight.geometry import apart_squared
from volery.tasks.facade.flight.motion import Flight, destination, position
from volery.tasks.facade.records import Rules

_SMOOTHING = 0.2
"""Seconds to each side over which a flight's jumps in acceleration are spread."""
_LEAD = (0.13, 0.13, 0.04)
"""Seconds by which each axis asks early for its acceleration: a drone must tilt first, but climbs at once."""
DELAY = _SMOOTHING + _LEAD[0]
"""Seconds by which every drone flies behind its grant, so that it sees what is coming. Gaps stay the same."""

_STIFFNESS, _DAMPING = 5.0, 4.0
"""On the errors in position, 1/s2, and in velocity, 1/s."""
_HALF_TICK = 0.025
"""Seconds. A command is held while the speed closes on it, so the drone answers as if its lag were this much longer."""
_HEADROOM = 1.5
"""A command is at most this many times the vehicle's speed."""
_ARRIVAL_SPEED = 0.3
"""m/s."""


@jit(inline=True, allocates=False)
def _either_side(flight: Flight, lag: float, time: float, span: float, axis: int) -> float:
    return position(flight, lag, time - span)[axis] + position(flight, lag, time + span)[axis]


@jit(inline=True, allocates=False)
def _along(flight: Flight, lag: float, time: float, axis: int, where: float, speed: float) -> float:
    # The plan, its slope and its bend, each averaged over about the same span, so that the three agree.
    span, early = _SMOOTHING, time + _LEAD[axis]
    place = (_either_side(flight, lag, time, span / 2, axis) + position(flight, lag, time)[axis]) / 3
    rise = position(flight, lag, time + span * 2 / 3)[axis] - position(flight, lag, time - span * 2 / 3)[axis]
    bend = _either_side(flight, lag, early, span, axis) - 2 * position(flight, lag, early)[axis]
    acceleration = bend / span**2 + _DAMPING * (rise / (span * 4 / 3) - speed) + _STIFFNESS * (place - where)
    return speed + (lag + _HALF_TICK) * acceleration


@jit(allocates=False)
def guide(flight: Flight, rules: Rules, now: float, where: Point, velocity: Point) -> Point:
    """The velocity to command, in the world's frame, to a drone that answers with `rules.lag`. Call at 20 Hz."""
    east = _along(flight, rules.lag, now - DELAY, 0, where[0], velocity[0])
    north = _along(flight, rules.lag, now - DELAY, 1, where[1], velocity[1])
    up = _along(flight, rules.lag, now - DELAY, 2, where[2], velocity[2])
    excess = max(math.hypot(east, north) / rules.level_speed, abs(up) / rules.vertical_speed) / _HEADROOM
    scale = 1 / max(excess, 1.0)
    return east * scale, north * scale, up * scale


@jit(inline=True, allocates=False)
def has_arrived(flight: Flight, rules: Rules, where: Point, velocity: Point) -> bool:
    """Whether a drone is nearly at rest, and within the traffic's margin of its flight's end."""
    return (
        apart_squared(where, destination(flight)) <= (rules.separation - rules.diameter) ** 2
        and apart_squared(velocity, (0.0, 0.0, 0.0)) <= _ARRIVAL_SPEED**2
    )
