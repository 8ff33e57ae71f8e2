"""The course of a flight: the self-test, the take-off, the steering, and a landing whatever happens."""

import cmath
import math
import signal
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from volery.support.errors import InputError
from volery.support.signals import catching_signals
from volery.tasks.follow.station import terminal
from volery.tasks.follow.station.app import NO_RANK, Phase, Status
from volery.tasks.follow.station.crazyflie import DroneLink, connected
from volery.tasks.follow.station.pilots import Pilot
from volery.tasks.follow.station.recording import Recorder

_TICK = 0.05
_ANSWER_TIME, _SELF_TEST_TIME, _LANDING_TIME = 5.0, 5.0, 20.0
"""Seconds. The last is twice what the way down from the greatest height takes."""
_TAKE_OFF_KEY, _CUT_KEY = "t", "!"
_CLOSEST = 0.7
"""m. Drones that stand closer do not take off (ours). It leaves room for the noise of a range of 1.25 m."""


class StopError(Exception):
    """Ends what the station is doing. It says why, in words."""


class KeyPressError(StopError):
    """The pilot's wish, and so no fault."""


class GroundStation:
    def __init__(self, links: Sequence[DroneLink], keyboard: terminal.Keyboard | None) -> None:
        self.links, self._keyboard = links, keyboard
        self.notice = ""
        self.signals: list[int] = []
        self.recorder: Recorder | None = None
        self.unaccounted: list[int] = []
        """The ranks of the drones that were not seen to land."""
        self._began = time.monotonic()
        self._later_keys: list[str] = []
        """Those that came with the key that stopped it, and after that one."""

    @property
    def statuses(self) -> list[Status]:
        return [link.status for link in self.links if link.status]

    @property
    def ranges(self) -> list[float]:
        """From each drone to each other, m."""
        return [metres for link in self.links for rank, metres in enumerate(link.ranges) if rank != link.rank]

    def tick(self, expected: Sequence[str] = ()) -> list[str]:
        """Let a moment pass, and return the keys pressed. Any that is not `expected` stops the station."""
        time.sleep(_TICK)
        if self.signals:
            raise StopError(f"the station was sent {signal.Signals(self.signals[0]).name}")
        for link in (link for link in self.links if link.lost):
            raise StopError(f"{link} is lost: {link.lost}")
        with _writing_logs():
            self._record()
        keys = self._keyboard() if self._keyboard else []
        for number, key in enumerate(keys):
            if key not in expected:
                self._later_keys = keys[number + 1 :]
                raise KeyPressError("a key was pressed")
        return keys

    def wait(self, condition: Callable[[], bool], seconds: float) -> bool:
        end = time.monotonic() + seconds
        while not (met := condition()) and time.monotonic() < end:
            self.tick()
        return met

    def settle(self) -> None:
        """Wait until every drone has answered, and its status shows what came of it."""
        for link in self._unsettled(self.tick):
            raise StopError(f"{link} does not answer")

    def set_up(self, parameters: Mapping[str, float]) -> None:
        self.settle()
        for link, status in zip(self.links, self.statuses, strict=True):
            if status.phase != Phase.GROUNDED:
                raise StopError(f"{link} was already in the air")
        for link in self.links:
            link.order(fly=0, vx=0, vy=0, rank=link.rank, drones=len(self.links), **parameters)
        self.settle()

    def self_test(self) -> None:
        self.notice = "Testing."
        if not self.wait(lambda: not self._faults(), _SELF_TEST_TIME):
            raise StopError(f"the self-test failed. {self._faults()}")

    def await_ranges(self) -> bool:
        return self.wait(lambda: all(map(math.isfinite, self.ranges)), _SELF_TEST_TIME)

    def watch(self) -> None:
        """Show the drones until a key is pressed, if there is a keyboard."""
        with suppress(KeyPressError):
            self.await_ranges()
            while self._keyboard:
                self.notice = f"{self._faults() or 'The self-test passes.'} No motor will turn. Any key ends."
                self.tick()

    def await_go(self) -> None:
        self.notice = "Waiting for ranges. Any key ends."
        self.await_ranges()
        while self._keyboard:
            obstacle = self._faults() or self._crowding()
            self.notice = f"{obstacle} Any key ends." if obstacle else "T takes off. Any other key ends."
            if self.tick([] if obstacle else [_TAKE_OFF_KEY]):
                break
        self.self_test()
        if crowding := self._crowding():
            raise StopError(crowding)

    def fly(self, pilot: Pilot, folder: Path) -> None:
        """Returns when the pilot is done."""
        leader, *followers = self.links
        with _writing_logs():
            self.recorder, self._began = Recorder(folder, self.links), time.monotonic()
        self.notice = "Taking off, and finding their bearings. The space bar lands."
        # A follower waits on the ground for its leader, so nothing moves until all have the order.
        for group in (followers, [leader]):
            for link in group:
                link.order(fly=1)
            self.settle()
        sent, started = 0j, {0}
        while not pilot.done:
            keys = self.tick(pilot.keys)
            statuses = self.statuses
            started |= {rank for rank, status in enumerate(statuses) if status.phase != Phase.GROUNDED}
            self._check_aloft(started if statuses[0].phase != Phase.FLYING else set(range(len(statuses))))
            if not statuses[0].under_way:
                continue
            self.notice = pilot.hint
            wanted = pilot.velocity(time.monotonic(), complex(statuses[0].x, statuses[0].y), keys)
            if not cmath.isfinite(wanted):
                raise StopError(f"{leader} does not know where it is")
            if wanted != sent and leader.settled:
                leader.order(vx=wanted.real, vy=wanted.imag)
                sent = wanted

    def land(self) -> None:
        """Nothing cuts this short."""
        for link in self.links:
            link.order(fly=0, vx=0, vy=0)
        self.notice = f"Landing. {_CUT_KEY} cuts all motors, and the drones fall."
        unsure = self._unsettled(self._tick_regardless)

        def is_down(link: DroneLink) -> bool:
            return link not in unsure and link.status is not None and link.status.phase == Phase.GROUNDED

        end = time.monotonic() + _LANDING_TIME
        while not all(is_down(link) or link.lost for link in self.links) and time.monotonic() < end:
            self._tick_regardless()
        self.unaccounted = [link.rank for link in self.links if not is_down(link)]
        # A drone that kept its rank would go on ranging, and clash with its successor in another flight.
        for link in filter(is_down, self.links):
            link.order(rank=NO_RANK, drones=0)
        self.notice = "".join(f"Drone {rank} was not seen to land. " for rank in self.unaccounted)

    def release(self) -> None:
        """Let the last orders arrive. The table keeps the figures from before."""
        self._unsettled(self._tick_regardless)
        if self.recorder:
            self.recorder.close()

    def _check_aloft(self, ranks: set[int]) -> None:
        def down() -> list[tuple[DroneLink, Status]]:
            pairs = zip(self.links, self.statuses, strict=True)
            return [(link, status) for link, status in pairs if link.rank in ranks and not status.aloft]

        if not down():
            return
        if all(status.followed_down for _, status in down()):
            self._unsettled(self._tick_regardless)  # The drone that began it has yet to report.
        link, status = min(down(), key=lambda pair: pair[1].followed_down)
        raise StopError(f"{link} is not flying: {status.cause_text}")

    def _faults(self) -> str:
        pairs = zip(self.links, self.statuses, strict=True)
        return " ".join(f"Drone {link.rank}: {status.fault_text}." for link, status in pairs if status.faults)

    def _crowding(self) -> str:
        for link in self.links:
            for rank, metres in enumerate(link.ranges):
                if metres < _CLOSEST:
                    return f"Drones {link.rank} and {rank} stand only {metres:.1f} m apart."
        return ""

    def _unsettled(self, tick: Callable[[], object]) -> list[DroneLink]:
        # The first status after an answer may have been sampled before the app acted on it.
        due: dict[DroneLink, int] = {}
        waiting, end = list(self.links), time.monotonic() + _ANSWER_TIME
        while time.monotonic() < end:
            tick()
            due = {link: link.reports + 2 for link in waiting if link.settled} | due
            waiting = [link for link in waiting if link not in due or link.reports < due[link]]
            if all(link.lost for link in waiting):
                break
        return waiting

    def _record(self) -> None:
        if self.recorder:
            self.recorder.write(time.monotonic() - self._began)
        else:
            for link in self.links:
                link.motion.clear()

    def _tick_regardless(self) -> None:
        time.sleep(_TICK)
        # Whatever failed, and so began this landing, may well fail again.
        with suppress(Exception):
            self._record()
        with suppress(Exception):
            keys, self._later_keys = self._later_keys, []
            if self._keyboard and _CUT_KEY in keys + self._keyboard():
                for link in self.links:
                    link.cut_motors()


@contextmanager
def _writing_logs() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StopError(f"the log cannot be written: {error.strerror}") from None


@contextmanager
def ground_station(uris: Sequence[str]) -> Iterator[GroundStation]:
    """However the block is left, the drones are landed first. A signal then takes its usual course."""
    caught: list[int] = []
    try:
        with connected(uris) as links, terminal.keyboard() as keyboard, catching_signals(caught.append):
            station = GroundStation(links, keyboard)
            station.signals = caught
            try:
                with terminal.showing(links, lambda: station.notice):
                    try:
                        yield station
                    finally:
                        station.land()
            finally:
                station.release()
    except StopError as stop:
        raise InputError(str(stop)) from None
    finally:
        for number in caught[:1]:
            signal.raise_signal(number)
