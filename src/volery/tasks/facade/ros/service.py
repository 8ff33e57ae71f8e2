"""The traffic service: grants flights, and keeps the fleet's time, which it stops while any drone is in doubt."""

import math
import secrets
from dataclasses import dataclass

from volery.deploy.ros.bus import Bus
from volery.deploy.ros.messages import TEXT
from volery.deploy.ros.nodes import RosNode
from volery.deploy.ros.settings import TRAFFIC, topic
from volery.sites.model import NONE
from volery.tasks.facade.flight.course import new_navigator
from volery.tasks.facade.flight.guidance import DELAY
from volery.tasks.facade.flight.motion import arrival, position
from volery.tasks.facade.flight.traffic import REFUSED, admit, new_traffic, reply_to
from volery.tasks.facade.records import BASE
from volery.tasks.facade.ros.deployment import Deployment
from volery.tasks.facade.ros.protocol import Grant, JsonPublisher, JsonSubscriber, Request

_HEAD_START = 0.2
"""Seconds from a grant to the earliest start of its flight, in which the grant reaches the drone."""
_LANDED = 0.5
"""Diameters from its pad within which a drone that has flown home counts as down."""


@dataclass
class _Client:
    name: str
    requests: JsonSubscriber[Request]
    grants: JsonPublisher
    request: Request | None = None
    heard: float = -math.inf
    answered: int | None = None
    answer: int = REFUSED
    down: bool = False
    """Last seen on its pad, with no flight to fly."""
    dismissed: bool = False


class TrafficNode(RosNode):
    def __init__(self, bus: Bus, deployment: Deployment) -> None:
        super().__init__(bus, TRAFFIC)
        self._deployment, self._traffic, ros = deployment, new_traffic(len(deployment.names)), deployment.ros
        self._navigator = new_navigator(deployment.site_map, deployment.rules)
        for drone in range(len(deployment.names)):
            admit(self._traffic, drone, deployment.pads[drone])
        self._clients = [
            _Client(
                name,
                JsonSubscriber(bus, topic(ros.request_topic, name), Request),
                JsonPublisher(bus, topic(ros.grant_topic, name)),
            )
            for name in deployment.names
        ]
        self._dismissals = bus.subscriber(
            topic(ros.dismiss_topic), TEXT, needed=False, depth=len(deployment.names)
        )
        self._identity, self._time, self._ticked, self._hold = secrets.randbits(30), 0.0, 0.0, "starting"

    def tick(self) -> None:
        now = self.bus.now
        if not self._hold:
            # After a stall of its own, the drones have hovered since the timeout.
            self._time += min(now - self._ticked, self._deployment.ros.timeout)
        self._ticked = now
        leaving = [message.data.strip() for message in self._dismissals.drain()]
        for drone, client in enumerate(self._clients):
            if (latest := client.requests.last()) is not None:
                client.request, client.heard = latest, now
            if client.name in leaving:
                client.dismissed = True
                admit(self._traffic, drone, self._deployment.pads[drone])
        doubts = [
            self._doubt(drone, client) for drone, client in enumerate(self._clients) if not client.dismissed
        ]
        self._hold = next(filter(None, doubts), "")
        for drone, client in enumerate(self._clients):
            if not (self._hold or client.dismissed):
                self._answer(drone, client)
            self._tell(drone, client)
        self.over = all(c.dismissed or (c.down and c.request and c.request.done) for c in self._clients)
        self.say(
            "all drones are done" if self.over else f"holding all: {self._hold}" if self._hold else "granting"
        )

    def halt(self) -> None:
        self._hold = "the traffic service has stopped"
        for drone, client in enumerate(self._clients):
            self._tell(drone, client)

    def _doubt(self, drone: int, client: _Client) -> str:
        """Why the others cannot count on this drone being where its flight says."""
        latest, grant, rules = client.request, self._traffic.grants[drone], self._deployment.rules
        if latest is not None and latest.deployment != self._deployment.fingerprint:
            return f"{client.name} has another site or vehicle; give every process the same options"
        if (
            latest is None
            or latest.position is None
            or self.bus.now - client.heard > self._deployment.ros.timeout
        ):
            return "" if client.down else f"no position from {client.name}"
        expected = position(grant["flight"], rules["lag"], self._time - DELAY)
        off = math.dist(latest.position, expected)
        home = grant["place"]["grounded"] and self._time >= arrival(grant["flight"])
        client.down = bool(home and off < _LANDED * rules["diameter"])
        if off > rules["separation"] or (self._time == 0 and not client.down):
            return f"{client.name} is not at {[round(x, 2) for x in expected]}"
        return ""

    def _answer(self, drone: int, client: _Client) -> None:
        deployment, asked = self._deployment, client.request
        if asked is None or asked.place is None or asked.number == client.answered:
            return
        if self._time < arrival(self._traffic.grants[drone]["flight"]):
            return
        client.answered, client.answer = asked.number, REFUSED
        if asked.place in (NONE, BASE) or 0 <= asked.place < len(deployment.site_map.places):
            start = self._time + _HEAD_START
            client.answer = reply_to(self._traffic, self._navigator, drone, asked.place, start)
            client.down &= bool(self._traffic.grants[drone]["place"]["grounded"])

    def _tell(self, drone: int, client: _Client) -> None:
        flight = self._traffic.grants[drone]["flight"]
        asking = client.request is not None and client.request.place is not None
        client.grants.send(
            Grant(
                deployment=self._deployment.fingerprint,
                service=-1 if client.dismissed else self._identity,
                time=self._time,
                hold=self._hold or ("it was dismissed" if client.dismissed else ""),
                number=client.answered,
                answer=client.answer,
                knots=flight["knots"][: flight["last"] + 1].tolist() if asking else None,
            )
        )


def warm_up(deployment: Deployment) -> None:
    traffic = new_traffic(1)
    admit(traffic, 0, deployment.pads[0])
    reply_to(traffic, new_navigator(deployment.site_map, deployment.rules), 0, 0, 0.0)
    position(flight := traffic.grants[0]["flight"], deployment.rules["lag"], arrival(flight))
