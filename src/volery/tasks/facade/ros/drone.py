"""A cleaning drone's process: runs the program, asks the traffic service, and flies what is granted."""

import itertools
import math
import secrets
from collections.abc import Generator
from typing import Any, TypeVar

from numpy.typing import NDArray

from volery.deploy.ros.autopilot import Battery, Sensors, Setpoints
from volery.deploy.ros.bus import Bus
from volery.deploy.ros.frames import ZERO, Vector
from volery.deploy.ros.nodes import RosNode
from volery.deploy.ros.settings import topic
from volery.deploy.ros.watchdog import LANDING_SPEED, Touchdown
from volery.tasks.facade.deciding.agent import landed, swapped
from volery.tasks.facade.deciding.state import ASKING, CLEANING, LANDING, READY, SWAPPING
from volery.tasks.facade.flight.guidance import DELAY, guide, has_arrived
from volery.tasks.facade.flight.motion import Flight, arrival, position, stand
from volery.tasks.facade.live import SETTLING_SPEED
from volery.tasks.facade.records import BASE
from volery.tasks.facade.ros.deployment import Deployment
from volery.tasks.facade.ros.knowledge import Knowledge
from volery.tasks.facade.ros.protocol import (
    Errand,
    Grant,
    JsonPublisher,
    JsonSubscriber,
    News,
    Report,
    Request,
)

T = TypeVar("T")
Steps = Generator[None, None, T]
"""Work that goes on over several ticks, with a `yield` for each."""

_NEWS_INTERVAL = 0.5
_ARRIVAL_PATIENCE = 20.0
_PAYLOAD_PATIENCE = 10.0
"""Seconds past twice the time that an errand should take."""
_LOST = 2.0
"""Separations from its flight beyond which the straight way back cannot be trusted."""
_LANDING_RESERVE = 15.0
"""Seconds of battery for the slow last metres of a forced landing (ours)."""


class GiveUpError(Exception):
    """The drone cannot work, but can still fly home."""


class CleanerNode(RosNode):
    setpoints: Setpoints

    def __init__(self, bus: Bus, deployment: Deployment, genome: NDArray[Any], number: int) -> None:
        super().__init__(bus, deployment.names[number])
        ros, self._deployment, self._rules = deployment.ros, deployment, deployment.rules
        self._knowledge = Knowledge(deployment, genome, number)
        self._origin, self._ground = deployment.origin(number), deployment.pads["position"][number, 2]
        self._sensors = Sensors(bus, ros, self.name, level=False)
        self.setpoints = Setpoints(bus, ros, self.name, level=False)
        self._battery = Battery(bus, ros, self.name)
        self._requests = JsonPublisher(bus, topic(ros.request_topic, self.name))
        self._grants = JsonSubscriber(bus, topic(ros.grant_topic, self.name), Grant)
        self._errands = JsonPublisher(bus, topic(ros.errand_topic, self.name))
        self._reports = JsonSubscriber(bus, topic(ros.report_topic, self.name), Report)
        self._broadcast = JsonPublisher(bus, topic(ros.news_topic), needed=len(deployment.names) > 1)
        self._news = JsonSubscriber(bus, topic(ros.news_topic), News, senders=len(deployment.names) - 1)

        self._flight, self._stay = Flight.zeros(1)[0], Flight.zeros(1)[0]
        stand(self._flight, tuple(deployment.pads["position"][number]), 0.0)
        self._position: Vector = ZERO
        self._velocity: Vector = ZERO
        self._time, self._granted_at, self._told_at = 0.0, -math.inf, -math.inf
        self._grant: Grant | None = None
        self._report: Report | None = None
        # From chance, so that nobody takes a restarted drone's first question for one already answered.
        self._numbers = itertools.count(secrets.randbits(30))
        self._question: tuple[int, int | None] = next(self._numbers), None
        self._errand = self._idle = Errand(number=next(self._numbers), do="nothing")
        self._took_off, self._charge = math.inf, 1.0
        self._forced_landing: Touchdown | None = None
        self._doing, self._steps = "working", self._shift()

    def tick(self) -> None:
        odometry, now = self._sensors.read(), self.bus.now
        if odometry is not None:
            east, north, up = (self._origin + odometry.position).tolist()
            self._position, self._velocity = (east, north, up), odometry.velocity
        self._listen()
        fault = self._sensors.fault if odometry is None else self._fault()
        hold = fault or (self._grant and self._grant.hold)
        if hold and self._must_land():
            self._forced_landing = self._forced_landing or Touchdown(now, self._position[2] - self._origin[2])
        if self._forced_landing:
            self._land_here(self._forced_landing, odometry and odometry.position[2])
            return
        if not hold:
            next(self._steps, None)
        self.setpoints.idle_climb = self._idle_climb()
        if odometry is None:
            self.setpoints.hover()
        else:
            self.setpoints.fly(self._command(fault, bool(hold)), odometry)
        self._errands.send(self._idle if hold else self._errand)
        self._ask_again(self._position if odometry else None)
        if self._rules["remembers"] and odometry and now - self._told_at >= _NEWS_INTERVAL:
            self._told_at = now
            self._broadcast.send(self._knowledge.news(now, self._position, self._took_off == math.inf))
        self.say(f"hovering: {hold}" if hold else self._doing)

    def halt(self) -> None:
        self.setpoints.hover()
        self._errands.send(self._idle)
        self._ask_again(None)

    def _listen(self) -> None:
        now = self.bus.now
        for grant in self._grants.all():
            if self._grant is None or self._grant.deployment != self._deployment.fingerprint:
                self._grant = grant
            if grant.service == self._grant.service:
                self._grant, self._granted_at = grant, now
        if self._grant is not None:
            self._time = self._grant.time + (0.0 if self._grant.hold else now - self._granted_at)
        self._report = self._reports.last() or self._report
        self._charge = self._battery.charge()
        for news in self._news.all():
            self._knowledge.hear(now, self._position, news)

    def _battery_left(self) -> float:
        flown = max(self.bus.now - self._took_off, 0.0)
        return min(1 - flown / self._rules["endurance"], self._charge)

    def _must_land(self) -> bool:
        """Whether the battery would only just last straight down."""
        descent = max(self._position[2] - self._ground, 0.0) / self._rules["vertical_speed"]
        left = self._battery_left() * self._rules["endurance"]
        return self._took_off < math.inf and left < descent + _LANDING_RESERVE

    def _land_here(self, touchdown: Touchdown, height: float | None) -> None:
        """It leaves its flight, so it tells the service no position, and the others stay held."""
        speed = (
            min((self._position[2] - self._ground) / 2, self._rules["vertical_speed"])
            if height is not None
            else 0.0
        )
        self.setpoints.idle_climb = -LANDING_SPEED
        self.setpoints.climb(-max(speed, LANDING_SPEED))
        self._errands.send(self._idle)
        self._ask_again(None)
        self.over = touchdown.is_down(self.bus.now, height)
        self.say("down, away from its pad" if self.over else "landing here: its battery ran low in a hold")

    def _fault(self) -> str:
        if self._grant is None or self.bus.now - self._granted_at > self._deployment.ros.timeout:
            return f"nothing from its traffic service on {self._grants.topic}"
        if self._grant.deployment != self._deployment.fingerprint:
            return "the traffic service has another site or vehicle; give every process the same options"
        if math.dist(self._position, expected := self._expected()) > _LOST * self._rules["separation"]:
            return f"it is far from {[round(x, 2) for x in expected]}, where it should be on the site"
        return ""

    def _expected(self) -> Vector:
        return position(self._flight, self._rules["lag"], self._time - DELAY)

    def _idle_climb(self) -> float:
        """On its pad a drone is pressed down, since asked for no motion a Crazyflie gives the thrust to hover."""
        near = math.dist(self._position, self._expected()) < self._rules["diameter"] / 2
        return -SETTLING_SPEED if near and self._took_off == math.inf else 0.0

    def _command(self, fault: str, hold: bool) -> Vector:
        if fault:
            return 0.0, 0.0, self.setpoints.idle_climb
        if self._took_off == math.inf:
            return 0.0, 0.0, -SETTLING_SPEED
        if hold:
            stand(self._stay, self._expected(), 0.0)
        return guide(
            self._stay if hold else self._flight, self._rules, self._time, self._position, self._velocity
        )

    def _ask_again(self, where: Vector | None) -> None:
        number, place = self._question
        self._requests.send(
            Request(
                deployment=self._deployment.fingerprint,
                position=where,
                number=number,
                place=place,
                done=self.over,
            )
        )

    def _shift(self) -> Steps[None]:
        try:
            while not self._knowledge.all_clean:
                yield from self._act()
            self._doing = "all is clean; going home"
        except GiveUpError as error:
            self._doing = f"giving up, and going home: {error}"
        self._errand = self._idle
        while self._knowledge.place != BASE:
            self._knowledge.intend(BASE)
            if (yield from self._negotiate()):
                yield from self._fly()
        self._doing, self.over = "done, and on its pad", True

    def _act(self) -> Steps[None]:
        """One decision, and the flight and the work that follow from it."""
        self._knowledge.decide(self.bus.now, self._position, self._battery_left())
        if (yield from self._negotiate()):
            yield from self._fly()
            yield from self._work()
        else:
            yield from self._wait(self._time + self._rules["pause"])

    def _ask(self, place: int) -> Steps[int]:
        number = next(self._numbers)
        self._question = number, place
        while self._grant is None or self._grant.number != number:
            yield
        self._question = number, None
        return self._grant.answer

    def _negotiate(self) -> Steps[bool]:
        """Put the drone's requests to the traffic. Returns whether it now has a flight to fly."""
        agent = self._knowledge.agent
        while agent["phase"] == ASKING:
            self._knowledge.answered((yield from self._ask(int(agent["request"]))))
        if agent["phase"] == READY:
            return False
        assert self._grant is not None and self._grant.knots
        *_, (_, *end) = knots = self._grant.knots
        self._flight["last"] = len(knots) - 1
        self._flight["knots"][: len(knots) + 1] = [*knots, (math.inf, *end)]
        self._told_at = -math.inf
        return True

    def _fly(self) -> Steps[None]:
        flight = self._flight
        yield from self._wait(flight["knots"]["time"][1])
        self._took_off = min(self._took_off, self.bus.now)
        yield from self._wait(
            due := arrival(flight) if flight["last"] > 1 else self._time + self._rules["pause"]
        )
        landing = self._knowledge.agent["phase"] == LANDING
        while not has_arrived(flight, self._rules, self._position, self._velocity):
            if self._time > due + _ARRIVAL_PATIENCE:
                if landing:
                    break
                raise GiveUpError("it cannot hold its place within task.margin")
            yield
        if landing:
            self._took_off = math.inf
            landed(self._knowledge.agent)

    def _work(self) -> Steps[None]:
        knowledge, site_map = self._knowledge, self._deployment.site_map
        if knowledge.agent["phase"] == SWAPPING:
            yield from self._run("swap", [], 0, math.inf)
            swapped(knowledge.agent)
        elif knowledge.agent["phase"] == CLEANING:
            seconds = site_map.places["share"][knowledge.place] * self._rules["cell_time"]
            before, after = yield from self._run("clean", [knowledge.place], 2, seconds)
            knowledge.cleaned(before, after)
        else:
            view = knowledge.view()
            knowledge.looked((yield from self._run("look", view, len(view), 0.0)))

    def _run(self, what: Any, cells: list[int], figures: int, seconds: float) -> Steps[list[float]]:
        """Have the payload do an errand, and return its report."""
        numbers, deadline = self._deployment.order[cells], self._time + 2 * seconds + _PAYLOAD_PATIENCE
        centres = self._deployment.cells.centre[numbers].tolist()
        self._errand = Errand(number=next(self._numbers), do=what, cells=numbers.tolist(), centres=centres)
        while not (
            self._report and self._report.number == self._errand.number and len(self._report.dirt) == figures
        ):
            if self._time > deadline:
                raise GiveUpError(f"no report of its errand on {self._reports.topic}")
            yield
        self._errand = self._idle
        return self._report.dirt

    def _wait(self, until: float) -> Steps[None]:
        while self._time < until:
            yield


def warm_up(deployment: Deployment) -> None:
    flight = Flight.zeros(1)[0]
    stand(flight, ZERO, 0.0)
    position(flight, deployment.rules["lag"], arrival(flight))
    guide(flight, deployment.rules, 0.0, ZERO, ZERO)
    has_arrived(flight, deployment.rules, ZERO, ZERO)
