"""A bus without DDS: messages are serialised and handed over within the test's own process."""

from collections import defaultdict

import pytest

pytest.importorskip("volery.deploy.ros.bus", reason='needs the extra "ros"')

from volery.deploy.ros.launch import describe_launch
from volery.deploy.ros.messages import blank, dds_type, set_time
from volery.deploy.ros.settings import Ros
from volery.runs.controller import entered
from volery.runs.evaluation import evaluation_scenarios

SCENARIO = evaluation_scenarios(0, 1)
SHED = "".join(
    f"[[walls]]\nstart = {start}\nend = {end}\nheight = 2.5\n"
    for start, end in (([0, 0], [3, 0]), ([3, 0], [3, 1.5]), ([3, 1.5], [0, 1.5]), ([0, 1.5], [0, 0]))
)


class Wire:
    lockstep, stopping, opening = True, False, False

    def __init__(self):
        self.now = 0.0
        self.readers = defaultdict(list)
        self.sent = defaultdict(list)
        """Each topic's times and bytes."""
        self.kinds = {}
        self.cut = set()
        """Topics on which nothing arrives."""
        self.abandoned = set()
        """Topics whose publisher's process has gone."""

    def subscriber(self, topic, kind, **_):
        assert self.kinds.setdefault(topic, kind) == kind
        self.readers[topic].append(subscriber := _Subscriber(self, topic))
        return subscriber

    def publisher(self, topic, kind, frame="", **_):
        assert self.kinds.setdefault(topic, kind) == kind
        publisher = _Publisher(self, topic, blank(kind))
        if frame:
            publisher.message.header.frame_id = frame
        return publisher

    def client(self, service, kind):
        """Only a real drone's watchdog calls one."""

    def publish(self, topic, message):
        self.sent[topic].append((self.now, data := message.serialize(use_version_2=False)))
        for subscriber in self.readers[topic] if topic not in self.cut else ():
            subscriber.held.append((self.now, data))

    def read(self, topic, data):
        return dds_type(self.kinds[topic]).deserialize(data)

    def latest(self, topic):
        return self.read(topic, self.sent[topic][-1][1])


class _Publisher:
    def __init__(self, wire, topic, message):
        self.wire, self.topic, self.message = wire, topic, message

    def send(self):
        if hasattr(self.message, "header"):
            set_time(self.message.header.stamp, self.wire.now)
        self.wire.publish(self.topic, self.message)


class _Subscriber:
    def __init__(self, wire, topic):
        self.wire, self.topic, self.held = wire, topic, []

    @property
    def partners(self):
        return int(self.topic not in self.wire.abandoned)

    def _until(self, moment):
        taken = [self.wire.read(self.topic, data) for when, data in self.held if when < moment]
        self.held = self.held[len(taken) :]
        return taken

    def take(self):
        return self._until(self.wire.now)

    def drain(self):
        return self._until(float("inf"))

    def last(self):
        return (self.drain() or [None])[-1]

    newest, arrived = last, drain


class Flight:
    """All the nodes of a simulated flight on one wire."""

    def __init__(self, controller, task=None, real=False, **ros):
        self.candidate = entered(controller, None, {"task": task or {}})
        self.launch = launch = describe_launch(self.candidate, Ros(**ros), SCENARIO, real=real)
        self.wire, self.ticks = Wire(), 0
        self.swarm = launch.swarm(self.wire)
        self.nodes = {name: launch.drone(self.wire, number) for number, name in enumerate(launch.drones)}
        if launch.traffic:
            self.nodes["traffic"] = launch.traffic(self.wire)

    def run(self, seconds=1000.0, without=(), until=lambda: False):
        for _ in range(round(seconds / self.launch.dt)):
            if until() or self.swarm.over or all(self.nodes[name].over for name in self.launch.drones):
                break
            self.ticks += 1
            self.wire.now = self.ticks * self.launch.dt
            self.swarm.tick()
            for name, node in self.nodes.items():
                if name not in without and not node.over:
                    node.tick()
            self.swarm.obey()
        return self.swarm.result()
