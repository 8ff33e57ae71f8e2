"""One drone's link, through cflib. No call here waits on the radio in flight, so none can hold up a landing."""

import logging
import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

import cflib.crtp
from cflib.crazyflie import Crazyflie
from cflib.crazyflie.log import LogConfig
from platformdirs import user_cache_path

from volery.support.errors import InputError
from volery.tasks.follow.flight_log import COMMAND, LEADER, OWN
from volery.tasks.follow.station.app import Status

MOTION = (*OWN, "range", *LEADER, *COMMAND)
"""The log variables that `calibrate` and `localize` read. As half floats they fill one packet."""

_MOTION_MS, _STATUS_MS, _RANGES_MS = 50, 100, 200
_RANGES_IN_A_PACKET = LogConfig.MAX_LEN // 2
_CLOCK_WRAP = 1 << 24
"""A log packet's time stamp has three bytes of milliseconds."""
_CONNECTING_TIME, _CLOSING_TIME = 60.0, 3.0
_SILENCE = 1.5
"""Seconds without a status after which a drone counts as lost (ours)."""

# It logs each failure that it also reports, with a traceback.
logging.getLogger("cflib").addHandler(logging.NullHandler())


class DroneLink:
    """cflib's threads write what has come, and the station's thread reads it."""

    def __init__(self, uri: str, rank: int, drones: int) -> None:
        self.uri, self.rank = uri, rank
        self.status: Status | None = None
        self.reports = 0
        """How many times the status has come."""
        self.ranges = [math.nan] * drones
        self.velocity = (math.nan, math.nan)
        self.motion: deque[tuple[float, Mapping[str, float]]] = deque()
        """Seconds on the drone's own clock, from the first row, and the `MOTION` variables then."""
        self._cf = Crazyflie(rw_cache=str(user_cache_path("volery") / "crazyflie"))
        self._unanswered: deque[str] = deque()
        self._error = ""
        self._heard = math.inf
        self._first_stamp: int | None = None

    def __str__(self) -> str:
        return f"drone {self.rank} ({self.uri})"

    def open(self) -> None:
        cf, ended = self._cf, threading.Event()

        def failed(_: object, message: str) -> None:
            self._error = message.strip().splitlines()[0]
            ended.set()

        cf.fully_connected.add_callback(lambda _: ended.set())
        cf.connection_failed.add_callback(failed)
        cf.connection_lost.add_callback(failed)
        cf.open_link(self.uri)
        if not ended.wait(_CONNECTING_TIME) or self._error:
            raise InputError(f"{self}: cannot connect: {self._error or 'it does not answer'}")
        if cf.log.toc.get_element("volery", "faults") is None:
            raise InputError(f"{self}: does not run this version's app; flash `export --target crazyflie`")
        names = [f"range{rank}" for rank in range(len(self.ranges))]
        if cf.log.toc.get_element("volery", names[-1]) is None:
            raise InputError(f"{self}: its formation has no places for {len(names)} drones")
        cf.param.add_update_callback(group="volery", cb=self._answered)
        self._heard = time.monotonic()
        self._stream(Status._fields, _STATUS_MS, self._on_status, failed)
        self._stream(MOTION, _MOTION_MS, self._on_motion, failed)
        for first in range(0, len(names), _RANGES_IN_A_PACKET):
            self._stream(names[first : first + _RANGES_IN_A_PACKET], _RANGES_MS, self._on_ranges, failed)

    @property
    def lost(self) -> str:
        """Why the link cannot be trusted, if so."""
        return self._error or ("it has fallen silent" if time.monotonic() - self._heard > _SILENCE else "")

    @property
    def settled(self) -> bool:
        """Whether the drone has answered every request."""
        return not self._unanswered

    def order(self, **parameters: float) -> None:
        """cflib sends each when the one before has been answered, so a backlog would delay a landing."""
        for name, value in parameters.items():
            self._unanswered.append(name)
            # cflib forgets its tables when a link is lost, which `lost` then tells.
            with suppress(KeyError, AttributeError):
                self._cf.param.set_value(f"volery.{name}", value)

    def ask(self, name: str) -> None:
        """Read a parameter again, since the app may have changed it."""
        self._unanswered.append(name)
        self._cf.param.request_param_update(f"volery.{name}")

    def parameter(self, name: str) -> float:
        """As it was last written or read. NaN once the link is lost."""
        return float(self._cf.param.values.get("volery", {}).get(name, math.nan))

    def store(self, name: str, on_answer: Callable[[bool], None]) -> None:
        """Keep a parameter over a restart."""
        self._cf.param.persistent_store(f"volery.{name}", lambda _, stored: on_answer(stored))

    def cut_motors(self) -> None:
        _in_background(self._cf.supervisor.send_emergency_stop)

    def close(self) -> threading.Thread:
        return _in_background(self._cf.close_link)

    def _stream(
        self,
        names: Sequence[str],
        period: int,
        on_data: Callable[[int, dict[str, float]], None],
        on_error: Callable[[object, str], None],
    ) -> None:
        block = LogConfig(names[0], period)
        for name in names:
            kind = self._cf.log.toc.get_element("volery", name).ctype
            block.add_variable(f"volery.{name}", "FP16" if kind == "float" else kind)
        block.data_received_cb.add_callback(
            lambda stamp, data, _: on_data(stamp, dict(zip(names, data.values(), strict=True)))
        )
        block.error_cb.add_callback(on_error)
        self._cf.log.add_config(block)
        block.start()

    def _answered(self, name: str, _: str) -> None:
        if self._unanswered and name == f"volery.{self._unanswered[0]}":
            self._unanswered.popleft()

    def _on_status(self, _: int, values: Mapping[str, float]) -> None:
        self.status, self._heard = Status._make(values.values()), time.monotonic()
        self.reports += 1

    def _on_motion(self, stamp: int, values: Mapping[str, float]) -> None:
        if self._first_stamp is None:
            self._first_stamp = stamp
        self.velocity = values["own_vx"], values["own_vy"]
        self.motion.append(((stamp - self._first_stamp) % _CLOCK_WRAP / 1000, values))

    def _on_ranges(self, _: int, values: Mapping[str, float]) -> None:
        for name, metres in values.items():
            self.ranges[int(name.removeprefix("range"))] = metres


@contextmanager
def connected(uris: Sequence[str]) -> Iterator[list[DroneLink]]:
    """In turn, so that each finds the first one's tables of contents in the cache. It never scans."""
    if not cflib.crtp.CLASSES:
        cflib.crtp.init_drivers()
    links: list[DroneLink] = []
    try:
        for rank, uri in enumerate(uris):
            links.append(DroneLink(uri, rank, len(uris)))
            links[-1].open()
        yield links
    finally:
        for thread in [link.close() for link in links]:
            thread.join(_CLOSING_TIME)


def _in_background(call: Callable[[], None]) -> threading.Thread:
    """On a failing link, cflib's own sending can block for good."""
    thread = threading.Thread(target=call, daemon=True)
    thread.start()
    return thread
