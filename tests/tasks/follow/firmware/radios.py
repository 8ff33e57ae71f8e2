"""Loco decks with their driver and no app."""

import ctypes
import math
from collections import Counter
from itertools import permutations
from pathlib import Path

import numpy as np

import volery
from tests.deploy.firmware.tools import library, stand_in_headers
from tests.tasks.follow.firmware.air import HEADERS, Air
from tests.tasks.follow.firmware.drones import DT

STAND_INS = Path(__file__).with_name("stand_ins")


def build_driver(folder):
    volery.export("builtin:weave", folder / "app", target="crazyflie")
    source = folder / "app/src"
    built = [source / "volery_twr.c", STAND_INS / "loco.c", STAND_INS / "range_recorder.c"]
    return library(folder, built, [source, stand_in_headers(folder, HEADERS)])


class Radios(Air):
    def __init__(self, driver, seed, payload=64, **settings):
        super().__init__(seed, **settings)
        self.driver, self.payload = driver, payload

    def join(self, rank, place):
        deck = self.add(self.driver(), place if callable(place) else lambda time: place)
        deck.rank, deck.count = (ctypes.c_int.in_dll(deck.code, name) for name in ("rank", "range_count"))
        deck.ranges = np.ctypeslib.as_array((ctypes.c_float * 2 * 64).in_dll(deck.code, "ranges"))
        deck.setting = ctypes.c_float.in_dll(deck.code, "antenna_delay")
        deck.rank.value = rank
        return deck

    def scatter(self, ranks):
        return [self.join(rank, [self.rng.uniform(0, side) for side in (12, 12, 2)]) for rank in ranks]

    def ranges(self, seconds):
        """Each as its deck, the rank of the other, and the range."""
        for _ in range(round(seconds / DT)):
            for deck in self.decks:
                deck.code.broadcast(bytes(range(self.payload)), self.payload)
            self.run(DT)
            for deck in self.decks:
                found, deck.count.value = deck.ranges[: deck.count.value].tolist(), 0
                yield from ((deck, int(rank), metres) for rank, metres in found)

    def survey(self, seconds):
        """Every range's error, and the lowest rate among the pairs within reach."""
        decks = {deck.rank.value: deck for deck in self.decks if deck.on}
        errors, counts = [], Counter()
        for deck, rank, metres in self.ranges(seconds):
            errors.append(metres - math.dist(deck.place(0), decks[rank].place(0)))
            counts[deck, decks[rank]] += 1
        pairs = [
            (a, b)
            for a, b in permutations(decks.values(), 2)
            if math.dist(a.place(0), b.place(0)) < self.reach
        ]
        return np.abs(errors), min(counts[pair] for pair in pairs) / seconds
