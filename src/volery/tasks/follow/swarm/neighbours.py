"""What a drone remembers of every other, and what it makes of them all together."""

from typing import NamedTuple

import casadi as ca

from volery.compiler.onboard import Board
from volery.compiler.symbols import column, split
from volery.models.planar import clip, length
from volery.tasks.follow.follower import is_range
from volery.tasks.follow.messages import HEARD_SIZE, Heard, Mode
from volery.tasks.follow.swarm.constants import Constants
from volery.tasks.follow.swarm.member import Place
from volery.tasks.follow.swarm.signals import LONG_AGO, ramp

NOBODY = 1e3
"""The range to a drone that is not there, m."""
_STALE = 2.0
"""Seconds without a range, after which the next is taken as it is."""
BASELINE_RATE = 0.6
"""Of the running means that are taken out of the ranges and of the drone's own sway, 1/s."""


class Track(NamedTuple):
    """Of one other drone."""

    silence: ca.SX
    unranged: ca.SX
    """Seconds since its last message, and since its last range."""
    range: ca.SX
    """Smoothed, and otherwise raw: it rests on no estimate of a bearing."""
    baseline: ca.SX
    slope: ca.SX
    """In the drone's own frame, the direction in which its weave has made that range fall."""
    mode: ca.SX
    trust: ca.SX
    position: ca.SX
    cruise: ca.SX


_TRACK_SIZES = dict.fromkeys(Track._fields, 1) | {"slope": 2, "position": 2, "cruise": 2}
_TRACK_SIZE = sum(_TRACK_SIZES.values())


class Own(NamedTuple):
    """The drone itself, as of the last step. `position` and `cruise` are in the shared frame."""

    place: Place
    position: ca.SX
    cruise: ca.SX
    trust: ca.SX
    sway: ca.SX
    """How far its weave has carried it, in its own frame, over the mean square of that."""
    slope_rate: ca.SX
    travelling: ca.SX
    """From 0 to 1: whether it is on its way to its place in a formation."""


class Surroundings(NamedTuple):
    others: ca.SX
    before: ca.SX
    """How many others fly, and how many of them have a lower rank."""
    trouble: ca.SX
    """The most that a higher rank has just reported."""
    nearest: ca.SX
    push: ca.SX
    """Away from those that are too close, in the shared frame."""
    escape: ca.SX
    """The same by raw ranges alone, in the drone's own frame."""
    stress: ca.SX
    stiffness: ca.SX
    """The moves that would make its place in the shared frame agree with this step's ranges, and their weight."""
    strain: ca.SX
    """The sizes of those moves, summed."""


_SURROUNDINGS_SIZES = dict.fromkeys(Surroundings._fields, 1) | {"push": 2, "escape": 2, "stress": 2}


class Lifeline(NamedTuple):
    """The nearest drone of a lower rank. Its range is 0 if there is none."""

    range: ca.SX
    offset: ca.SX
    slope: ca.SX


class Neighbours:
    def __init__(self, board: Board, c: Constants, heard: ca.SX, own: Own, timeout: float) -> None:
        """Takes in this step's messages, a row for each rank."""
        self._c, self._own, self._dt = c, own, board.dt
        # Half a tick's margin keeps rounding in the sum of ticks from moving the moment.
        self._timeout = timeout - board.dt / 2
        self._ranks, self._heard = board.numbers(heard.size1()), board.table(heard)
        # The drone ranked just before gets the benefit of the doubt, so that one early gap does not pass it over.
        silences = [ca.if_else(own.place.told_rank == n + 1, 0, LONG_AGO) for n in range(heard.size1())]
        first = [
            x for silence in silences for x in (silence, LONG_AGO, NOBODY, NOBODY, *[0] * (_TRACK_SIZE - 4))
        ]
        last = board.table(ca.reshape(board.recall("neighbours", first), _TRACK_SIZE, -1).T)
        tracks = self._ranks.map(lambda n: column(self._tracked(_track(last[n]), self._news(n)))).matrix()
        board.keep("neighbours", tracks.T)
        self._tracks, self.leader = board.table(tracks), _track(tracks[0, :].T)
        self.from_leader = Heard.unpacked(heard[0, :].T)

    def _news(self, rank: ca.SX) -> Heard:
        return Heard.unpacked(self._heard[rank])

    def _flies(self, track: Track) -> ca.SX:
        return ca.logic_and(track.silence < self._timeout, track.mode != Mode.LANDING)

    def _flies_before(self, rank: ca.SX) -> ca.SX:
        return ca.logic_and(rank < self._own.place.rank, self._flies(_track(self._tracks[rank])))

    def _tracked(self, track: Track, news: Heard) -> Track:
        c, dt, message = self._c, self._dt, news.message
        ranged = ca.logic_and(news.received, is_range(news.range))
        # A reflected signal makes a range too long, never too short.
        step = ca.if_else(ranged, c.range_gain * ca.fmin(news.range - track.range, c.range_gate), 0)
        anew = ca.logic_and(ranged, track.unranged > _STALE)
        distance = ca.if_else(anew, news.range, track.range + step)
        baseline = ca.if_else(
            anew, distance, track.baseline + BASELINE_RATE * dt * (distance - track.baseline)
        )
        told = [message.mode, message.trust, message.position, message.cruise]
        assumed = [track.mode, track.trust, track.position + dt * track.cruise, track.cruise]
        return Track(
            ca.if_else(news.received, 0, ca.fmin(track.silence + dt, LONG_AGO)),
            ca.if_else(ranged, 0, ca.fmin(track.unranged + dt, LONG_AGO)),
            distance,
            baseline,
            track.slope + self._own.slope_rate * dt * ((baseline - distance) * self._own.sway - track.slope),
            *(ca.if_else(news.received, new, old) for new, old in zip(told, assumed, strict=True)),
        )

    def ahead(self) -> tuple[ca.SX, Heard]:
        """The highest rank below its own that still flies, or -1, and what has just come from that drone."""
        found = self._ranks.fold(
            lambda rank, so_far: ca.if_else(
                self._flies_before(rank), ca.vertcat(rank, self._heard[rank]), so_far
            ),
            [-1] + [0] * HEARD_SIZE,
        )
        return found[0], Heard.unpacked(found[1:])

    def lifeline(self) -> Lifeline:
        def nearer(rank: ca.SX, so_far: ca.SX) -> ca.SX:
            track = _track(self._tracks[rank])
            counts = ca.logic_and(self._flies_before(rank), track.range < so_far[0])
            return ca.if_else(counts, ca.vertcat(track.range, track.position, track.slope), so_far)

        found = self._ranks.fold(nearer, [NOBODY, 0, 0, 0, 0])
        return Lifeline(
            ca.if_else(found[0] < NOBODY, found[0], 0), found[1:3] - self._own.position, found[3:5]
        )

    def surroundings(self, followed: ca.SX, is_chain: bool) -> Surroundings:
        c, own = self._c, self._own
        yielding = ca.if_else(own.place.rank == 0, c.leader_yielding, c.yielding)

        def added(rank: ca.SX, so_far: ca.SX) -> ca.SX:
            track, news = _track(self._tracks[rank]), self._news(rank)
            there = ca.logic_and(track.silence < self._timeout, track.unranged < _STALE)
            offset = track.position - own.position
            mapped = length(offset)
            toward, trust = offset * (1 / mapped), there * own.trust * track.trust

            # In a chain, the drones just before and behind are meant to be near. In a formation, one that is on its
            # way must be let through.
            adjacent = ca.logic_or(rank == followed, rank == own.place.rank + 1)
            room = (
                ca.if_else(adjacent, c.adjacent_room, c.room)
                if is_chain
                else c.room + own.travelling * (c.passing_room - c.room)
            )
            soon = track.range - c.foresight * ca.fmax(ca.dot(toward, own.cruise - track.cruise), 0)
            intrusion = ca.if_else(rank < own.place.rank, 1, yielding) * ca.fmax(room - soon, 0)

            ranged = ca.logic_and(news.received, is_range(news.range))
            weight = ca.if_else(ranged, trust * ca.fmax(1 - track.range * (1 / c.spring_reach), 0), 0)
            stretch = mapped - news.range
            before = _surroundings(so_far)
            reported = ca.if_else(ca.logic_and(news.received, rank > own.place.rank), news.message.trouble, 0)
            return column(
                Surroundings(
                    before.others + self._flies(track),
                    before.before + self._flies_before(rank),
                    ca.fmax(before.trouble, ramp(reported)),
                    ca.fmin(before.nearest, ca.if_else(there, track.range, NOBODY)),
                    before.push - trust * intrusion * toward,
                    before.escape - there * ca.fmax(c.guard_range - track.range, 0) * track.slope,
                    before.stress + weight * clip(stretch, c.spring_gate) * toward,
                    before.stiffness + weight,
                    before.strain + weight * ca.fmin(ca.fabs(stretch), 1),
                )
            )

        return _surroundings(self._ranks.fold(added, [0, 0, 0, NOBODY] + [0] * 8))


def _track(row: ca.SX) -> Track:
    return Track(**split(row, _TRACK_SIZES))


def _surroundings(values: ca.SX) -> Surroundings:
    return Surroundings(**split(values, _SURROUNDINGS_SIZES))
