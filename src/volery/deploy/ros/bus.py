"""One process's place on a DDS domain, with topics named and typed as ROS 2 has them."""

import os
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from cyclonedds.core import DDSException, InstanceState, ReadCondition, SampleState, ViewState, WaitSet
from cyclonedds.domain import Domain, DomainParticipant
from cyclonedds.pub import DataWriter
from cyclonedds.qos import Policy, Qos
from cyclonedds.sub import DataReader
from cyclonedds.topic import Topic

from volery.deploy.ros.loopback import confine_to_loopback
from volery.deploy.ros.messages import NANOSECONDS, Message, blank, dds_type, set_time, user_data
from volery.deploy.ros.settings import LAST_DOMAIN, Ros
from volery.support.errors import InputError

GLANCE = 0.05
"""Seconds between two looks at what no message announces: a signal, or a process that has come or gone."""
MOST_ON_LOOPBACK = 120
"""Processes that can find each other without multicast: one for each pair of ports in a domain."""

# Like ROS 2 itself, match by a type's name: Fast DDS (1.15) and Cyclone (1.16) describe a type differently
# in each release.
_ALWAYS = "<Compatibility><IgnoreTypeInformation>1.15,1.16</IgnoreTypeInformation></Compatibility>"
_LOOPBACK = f"""
<General>
  <Interfaces><NetworkInterface address="127.0.0.1"/></Interfaces><AllowMulticast>false</AllowMulticast>
</General>
<Discovery>
  <ParticipantIndex>auto</ParticipantIndex><MaxAutoParticipantIndex>{MOST_ON_LOOPBACK - 1}</MaxAutoParticipantIndex>
  <Peers><Peer address="127.0.0.1"/></Peers>
</Discovery>"""
_SHORT_LEASE = "<Discovery><LeaseDuration>3 s</LeaseDuration><SPDPInterval>0.5 s</SPDPInterval></Discovery>"
"""Simulated time stands still until a killed process is missed."""

_ANY = SampleState.Any | ViewState.Any | InstanceState.Any
_RELIABLE = Policy.Reliability.Reliable(NANOSECONDS // 10)
_PLAIN_CDR = Policy.DataRepresentation(use_cdrv0_representation=True)
_LOCKSTEP_DEPTH = 4
_CYCLONE = b"\x01\x10"
"""Its vendor number, with which the identifier of each of its readers begins."""


class Bus:
    """With `lockstep`, time is simulated and no message is lost."""

    def __init__(self, participant: Any, lockstep: bool) -> None:
        self.participant, self.lockstep = participant, lockstep
        self.now = 0.0
        """Seconds, at this tick."""
        self.opening = False
        """Whether this is the first tick of a simulation, which all its processes have joined."""
        self.stopping = False
        self._needed: list[Subscriber | Publisher] = []

    def subscriber(
        self, topic: str, kind: str, *, depth: int = 1, needed: bool = True, reliable: bool = True
    ) -> "Subscriber":
        """Simulated time starts only when each box that is `needed` has somebody at its other end."""
        # A best-effort reader matches every writer, whereas a reliable one never matches a sensor's.
        reliability = _RELIABLE if self.lockstep and reliable else Policy.Reliability.BestEffort
        reader = DataReader(self.participant, self._topic(topic, kind), self._qos(kind, reliability, depth))
        subscriber = Subscriber(self, topic, reader)
        self._needed += [subscriber] * needed
        return subscriber

    def publisher(self, topic: str, kind: str, *, frame: str = "", needed: bool = True) -> "Publisher":
        writer = DataWriter(self.participant, self._topic(topic, kind), self._qos(kind, _RELIABLE, 1))
        publisher = Publisher(self, topic, writer, blank(kind))
        if frame:
            publisher.message.header.frame_id = frame
        self._needed += [publisher] * needed
        return publisher

    def client(self, service: str, kind: str) -> "ServiceClient":
        name, qos = f"rq{service}Request", self._qos(kind, _RELIABLE, 1)
        plain, numbered = (
            DataWriter(self.participant, Topic(self.participant, name, layout), qos)
            for layout in (dds_type(kind), dds_type(kind, numbered=True))
        )
        return ServiceClient(kind, plain, numbered)

    def unmatched(self) -> list[str]:
        """The topics that are needed, and have nobody at the other end."""
        return [box.topic for box in self._needed if not box.partners]

    def _topic(self, topic: str, kind: str) -> Any:
        return Topic(self.participant, f"rt{topic}", dds_type(kind))

    def _qos(self, kind: str, reliability: Any, depth: int) -> Qos:
        history = Policy.History.KeepLast(depth * _LOCKSTEP_DEPTH if self.lockstep else depth)
        return Qos(
            reliability, history, _PLAIN_CDR, Policy.IgnoreLocal.Participant, Policy.Userdata(user_data(kind))
        )


class Publisher:
    def __init__(self, bus: Bus, topic: str, writer: Any, message: Message) -> None:
        self._bus, self.topic, self.writer = bus, topic, writer
        self.message = message
        """Fill it in, and `send`."""

    @property
    def partners(self) -> int:
        return int(self.writer.get_publication_matched_status().current_count)

    def send(self) -> None:
        if hasattr(self.message, "header"):
            set_time(self.message.header.stamp, self._bus.now)
        self.writer.write(self.message, round(self._bus.now * NANOSECONDS) if self._bus.lockstep else None)


class ServiceClient:
    """Calls a service with a request of zeros, and awaits no response.

    ROS lays a request out differently on Cyclone DDS and on Fast DDS, and each rejects the other's.
    """

    def __init__(self, kind: str, plain: Any, numbered: Any) -> None:
        self._kind, self._plain, self._numbered = kind, plain, numbered

    def call(self) -> bool:
        """Returns whether there is a server."""
        request = blank(self._kind)
        servers = [
            self._plain.get_matched_subscription_data(each)
            for each in self._plain.get_matched_subscriptions()
        ]
        for on_cyclone in {server.key.bytes.startswith(_CYCLONE) for server in servers if server}:
            if on_cyclone:
                self._numbered.write(self._numbered.data_type(client=0, number=0, **vars(request)))
            else:
                self._plain.write(request)
        return bool(servers)


class Subscriber:
    def __init__(self, bus: Bus, topic: str, reader: Any) -> None:
        self._bus, self.topic, self._reader = bus, topic, reader
        self._arrival = WaitSet(bus.participant)
        self._arrival.attach(ReadCondition(reader, _ANY))
        self._held: list[Message] = []
        self._last: Any = None

    @property
    def partners(self) -> int:
        return int(self._reader.get_subscription_matched_status().current_count)

    def take(self) -> list[Message]:
        """What has come. In lockstep, only what was sent before this tick, so that no race decides a run."""
        self._fetch()
        now = round(self._bus.now * NANOSECONDS)
        early = [m for m in self._held if self._bus.lockstep and m.sample_info.source_timestamp >= now]
        taken = [m for m in self._held if not any(m is other for other in early)]
        self._held = early
        return taken

    def newest(self) -> Message | None:
        return (self.arrived() or [None])[-1]

    def arrived(self) -> list[Message]:
        """What has come from a sender that sends at every tick. In lockstep, it waits for that of this tick."""
        self._fetch()
        now = round(self._bus.now * NANOSECONDS)
        while self._bus.lockstep and not self._bus.stopping and self._lacks(now):
            if not self.listen() and not self._sender_lives():
                break
        return self.drain()

    def last(self) -> Message | None:
        return (self.drain() or [None])[-1]

    def drain(self) -> list[Message]:
        """What has come, whenever it was sent."""
        self._fetch()
        held, self._held = self._held, []
        return held

    def listen(self) -> bool:
        """Wait a moment for a message."""
        came = self._arrival.wait(round(GLANCE * NANOSECONDS)) > 0
        self._fetch()
        return came

    def _lacks(self, now: int) -> bool:
        # One that joins later is waited for only once it has been heard, since it may have missed this tick.
        return self._bus.opening if self._last is None else self._last.source_timestamp < now

    def _sender_lives(self) -> bool:
        if self._last is None:
            return self.partners > 0
        if self._last.publication_handle not in self._reader.get_matched_publications():
            self._last = None
        return self._last is not None

    def _fetch(self) -> None:
        try:
            samples = self._reader.take(MOST_ON_LOOPBACK)
        except (struct.error, IndexError, UnicodeDecodeError):
            return  # What cannot be read counts as silence, to which the answer is to hover.
        for sample in samples:
            if sample.sample_info.valid_data:
                self._held.append(sample)
                self._last = sample.sample_info


@contextmanager
def joined(ros: Ros, real: bool) -> Iterator[Bus]:
    """The real drones' domain, as ROS's environment variables give it, or else the simulated swarm's."""
    given = os.environ.get("ROS_DOMAIN_ID", "").strip() or "0"
    if not (given.isdecimal() and int(given) <= LAST_DOMAIN):
        raise InputError(f"ROS_DOMAIN_ID: should be a number from 0 to {LAST_DOMAIN}, not {given!r}")
    if int(given) == ros.simulation_domain:
        raise InputError(
            f"ROS_DOMAIN_ID={given} is also ros.simulation_domain; simulated and real drones must not share one"
        )
    number, parts = (int(given), [_ALWAYS]) if real else (ros.simulation_domain, [_ALWAYS, _SHORT_LEASE])
    if local := not real or _stays_on_this_machine():
        parts.append(_LOOPBACK)
    config = ",".join(f"<CycloneDDS><Domain>{part}</Domain></CycloneDDS>" for part in parts)
    if real and (users := os.environ.get("CYCLONEDDS_URI")):
        config += f",{users}"
    try:
        domain = Domain(number, config)
        if local:
            _confine(number)
        bus = Bus(DomainParticipant(number), lockstep=not real)
    except DDSException as error:
        hint = "; check CYCLONEDDS_URI and the network" if real else ""
        raise InputError(f"cannot join DDS domain {number}{hint}: {error}") from None
    try:
        yield bus
    finally:
        domain.__del__()  # The library's only way to leave: it delivers what is pending, and tells the others.


def _confine(domain: int) -> None:
    try:
        confine_to_loopback(domain)
    except OSError as error:
        warnings.warn(
            f"only a firewall keeps other machines out of DDS on this system: {error}", stacklevel=1
        )


def _stays_on_this_machine() -> bool:
    reach = os.environ.get("ROS_AUTOMATIC_DISCOVERY_RANGE", "")
    return os.environ.get("ROS_LOCALHOST_ONLY") == "1" or reach in ("LOCALHOST", "OFF")
