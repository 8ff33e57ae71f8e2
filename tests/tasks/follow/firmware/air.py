"""Ultra-wideband frames between Loco decks, timed to the picosecond, each deck with clocks of its own."""

import ctypes
import heapq
import itertools
import math
import random

LIGHT = 299_702_547  # m/s in air
COUNTS = 128 * 499.2e6  # a second
NOMINAL_DELAY = 77.3  # m
HEADERS = ["FreeRTOS.h", "queue.h", "task.h", "config.h", "deck.h", "libdw1000.h", "stm32fxxx.h", "system.h"]
IDLE, RECEIVING, SENDING = range(3)
SENT, RECEIVED, GARBLED = range(3)


class Chip(ctypes.Structure):
    _fields_ = [("state", ctypes.c_int), ("size", ctypes.c_uint), ("bytes", ctypes.c_uint8 * 127)]


class Deck:
    """Its crystals are 20 ppm fast or slow, and the radio's warms by up to 0.005 ppm a second."""

    def __init__(self, code, place, rng):
        self.code, self.place = code, place
        self.chip = Chip.in_dll(code, "radio")
        number, stamp = ctypes.c_uint32, ctypes.c_uint64
        code.wake.argtypes = [number]
        code.end_frame.argtypes = [number, ctypes.c_int, stamp, ctypes.c_char_p, number]
        self.radio_rate, self.processor_rate = (1 + rng.choice([-20e-6, 20e-6]) for _ in range(2))
        self.warming = rng.uniform(-5e-9, 5e-9)
        # The radio's clock wraps every 17 s, and the processor's within the first 5.
        self.radio_start, self.processor_start = rng.randrange(2**40), 2**32 - rng.uniform(0, 5000)
        self.antenna_delay, self.on, self.deaf = 0.0, True, False
        self.ready_at, self.alarm = 0.0, None
        assert code.fit_deck() & 1

    def timestamp(self, time):
        return (self.radio_start + round(COUNTS * time * (self.radio_rate + self.warming * time / 2))) % 2**40

    def milliseconds(self, time):
        return math.floor(self.processor_start + 1000 * self.processor_rate * time)

    def delay(self):
        return (NOMINAL_DELAY + self.antenna_delay) / LIGHT


class Air:
    """Frames that overlap are garbled for all who hear both. A deck is deaf for 0.4 ms after each frame."""

    def __init__(self, seed, loss=0.0, reach=20.0):
        self.rng, self.loss, self.reach = random.Random(seed), loss, reach
        self.time, self.decks, self.collisions = 0.0, [], 0
        self.range_error = lambda sender, receiver: 0.0
        self._events, self._order, self._recent = [], itertools.count(), []

    def add(self, code, place):
        """`place` gives the deck's x, y and z at a time."""
        self.decks.append(deck := Deck(code, place, self.rng))
        self._sleep(deck, self.rng.randrange(1, 50))
        return deck

    def run(self, seconds):
        end = self.time + seconds
        while self._events and self._events[0][0] < end:
            self.time, _, action, arguments = heapq.heappop(self._events)
            action(*arguments)
        self.time = end

    def _at(self, time, action, *arguments):
        heapq.heappush(self._events, (time, next(self._order), action, arguments))

    def _sleep(self, deck, ms):
        if ms >= 0 and (alarm := deck.milliseconds(self.time) + max(ms, 1)) != deck.alarm:
            deck.alarm = alarm
            due = (alarm - deck.processor_start) / (1000 * deck.processor_rate)
            self._at(due + self.rng.uniform(5e-5, 4e-4), self._wake, deck, alarm)  # other tasks come first

    def _wake(self, deck, alarm):
        if alarm == deck.alarm:
            self._carry_on(deck, deck.code.wake(alarm % 2**32))

    def _carry_on(self, deck, ms):
        self._sleep(deck, ms)
        if deck.chip.state == SENDING:
            frame = bytes(deck.chip.bytes)[: deck.chip.size]
            end = self.time + 160e-6 + 1.2e-6 * (len(frame) + 2)
            deck.ready_at = end + 4e-4
            self._recent = [*self._recent[-7:], (deck, self.time, end)]
            self._at(end, self._end_frame, deck, self.time, frame)

    def _tell(self, deck, event, time, frame=b""):
        now = deck.milliseconds(self.time) % 2**32
        deck.ready_at = self.time + 4e-4
        self._carry_on(deck, deck.code.end_frame(now, event, deck.timestamp(time), frame, len(frame)))

    def _end_frame(self, sender, start, frame):
        self._tell(sender, SENT, start)
        if not sender.on:
            return
        source = sender.place(start)
        others = [
            deck.place(start)
            for deck, _, end in self._recent
            if deck is not sender and end > start and deck.on
        ]
        self.collisions += bool(others)
        for deck in self.decks:
            if deck.chip.state != RECEIVING or deck.ready_at > start or deck.deaf or not deck.on:
                continue
            here = deck.place(start)
            if (distance := math.dist(source, here)) > self.reach:
                continue
            if self.rng.random() < self.loss or any(math.dist(other, here) <= self.reach for other in others):
                self._tell(deck, GARBLED, start)
            else:
                flight = (distance + self.range_error(sender, deck)) / LIGHT
                self._tell(deck, RECEIVED, start + sender.delay() + flight + deck.delay(), frame)
