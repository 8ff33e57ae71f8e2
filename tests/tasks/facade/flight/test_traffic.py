"""The traffic and the contact check, called one request at a time as a ground station would."""

import numpy as np
import pytest

from tests.tasks.facade.fleet import MEMORY, PAPER, scenarios, two_walls
from volery.sites.model import NONE
from volery.tasks.facade.flight.contact import follow, new_monitor, review
from volery.tasks.facade.flight.course import new_navigator
from volery.tasks.facade.flight.motion import arrival, extend, position, stand
from volery.tasks.facade.flight.traffic import (
    GIVE_WAY,
    GRANTED,
    REFUSED,
    admit,
    new_traffic,
    reply_to,
)
from volery.tasks.facade.records import BASE
from volery.tasks.facade.trials import prepare


class Station:
    def __init__(self, drones=4, controller=PAPER):
        task = two_walls(drones, controller=controller)
        _, trials = next(prepare(task, task.controller, scenarios()))
        self.rules, self.site_map, self.pads = (
            trials.rules,
            trials.shifts[0].site_map,
            trials.shifts[0].pads[0],
        )
        self.traffic = new_traffic(drones)
        for drone in range(drones):
            admit(self.traffic, drone, self.pads[drone])

    def ask(self, drone, place, now):
        return reply_to(self.traffic, new_navigator(self.site_map, self.rules), drone, place, float(now))

    def flight(self, drone):
        return self.traffic.grants[drone]["flight"]

    def path(self, drone, start):
        return np.array(
            [position(self.flight(drone), self.rules["lag"], t) for t in np.arange(start, start + 60, 0.02)]
        )


def test_a_held_place_is_refused_until_its_holder_is_granted_another():
    station = Station()
    assert station.ask(0, 5, 0) == GRANTED
    assert station.ask(1, 5, 0) == REFUSED
    assert station.ask(1, 6, 0) == GRANTED
    assert station.ask(0, BASE, 100) == GRANTED
    assert station.ask(1, 5, 100) == GRANTED
    assert np.linalg.norm(station.path(0, 100) - station.path(1, 100), axis=1).min() >= 0.569


def test_a_place_that_would_shut_another_drone_in_is_refused():
    station = Station()
    station.ask(0, 4, 0)
    places, cell = station.site_map.places, station.site_map.places[4]
    behind = (
        station.site_map.cells
        + np.linalg.norm(places["position"][station.site_map.cells :] - cell["gate"], axis=1).argmin()
    )
    assert np.linalg.norm(places[behind]["position"] - cell["position"]) > 0.9
    assert station.ask(1, behind, 100) == REFUSED


def test_a_drone_passes_further_out_than_one_in_its_row():
    station = Station()
    station.ask(0, 2, 0), station.ask(1, 5, 0)
    assert station.ask(0, 8, 100) == GRANTED
    assert station.path(0, 100)[:, :2].min(axis=1).max() >= 1.5 + 0.57 - 1e-3
    assert station.path(0, 100)[-1] == pytest.approx(station.site_map.places[8]["position"])


def test_drones_that_want_each_others_places_do_not_wait_for_ever():
    station = Station()
    station.ask(0, 2, 0), station.ask(1, 3, 0)
    replies = [station.ask(now % 2, 3 - now % 2, now) for now in range(100, 115)]
    assert replies == [REFUSED] * 14 + [GIVE_WAY]
    assert station.ask(0, BASE, 115) == GRANTED
    assert station.ask(1, 2, 116) == GRANTED


@pytest.mark.parametrize(("controller", "take_off"), [(PAPER, GRANTED), (MEMORY, REFUSED)])
def test_the_room_made_in_a_jam_is_for_those_in_it_until_its_maker_has_swapped(controller, take_off):
    station = Station(controller=controller)
    station.ask(0, 2, 0), station.ask(1, 3, 0)
    assert [station.ask(now % 2, 3 - now % 2, now) for now in range(100, 115)][-1] == GIVE_WAY
    station.ask(0, BASE, 115)
    swapped = arrival(station.flight(0)) + station.rules["swap_time"]
    assert station.ask(2, 2, swapped - 1) == take_off
    if take_off == REFUSED:
        assert station.ask(1, 2, swapped - 1) == GRANTED
        station.ask(1, 8, swapped + 10)
        assert station.ask(2, 2, swapped + 20) == GRANTED


def test_the_last_drone_of_a_jam_is_not_sent_home_as_well():
    station = Station(controller=MEMORY)
    station.ask(0, 2, 0), station.ask(1, 3, 0)
    assert [station.ask(now % 2, 3 - now % 2, now) for now in range(100, 115)][-1] == GIVE_WAY
    station.ask(0, BASE, 115)
    assert station.ask(1, NONE, 120) == GRANTED


@pytest.mark.parametrize(("now", "reply"), [(100, GRANTED), (1050, REFUSED)])
def test_a_long_wait_is_booked_only_if_the_battery_covers_it(now, reply):
    station = Station(controller=MEMORY)
    station.ask(0, 2, 0), station.ask(1, 5, 0)
    station.ask(1, BASE, now + 30)
    assert [station.ask(0, 5, now + pause) for pause in range(5)] == [REFUSED] * 4 + [reply]
    assert station.path(0, now)[-1] == pytest.approx(
        station.site_map.places[5 if reply == GRANTED else 2]["position"]
    )


def test_waiting_for_a_drone_at_work_is_no_ring():
    station = Station()
    station.ask(0, 2, 0), station.ask(1, 3, 0)
    assert {station.ask(0, 3, now) for now in range(100, 160)} == {REFUSED}
    station.ask(1, BASE, 160)
    assert station.ask(0, 3, 160) == GRANTED


def test_a_loiterer_gives_way_only_if_it_holds_another_up():
    station = Station()
    station.ask(0, 2, 0)
    assert {station.ask(0, NONE, 120) for _ in range(30)} == {GRANTED}
    station.ask(1, 2, 100)
    assert station.ask(0, NONE, 120) == GIVE_WAY


@pytest.mark.parametrize(
    ("legs", "touch"),
    [
        ([((3, 5, 2), (9, 5, 2)), ((9, 5.51, 2), (3, 5.51, 2))], True),
        ([((3, 5, 2), (9, 5, 2)), ((9, 5.53, 2), (3, 5.53, 2))], False),
        ([((3, 5, 2), (9, 5, 2)), ((6, 2, 2), (6, 8, 2))], True),
        ([((3, 5, 2), (9, 5, 2)), ((6, 4, 2), (6, 8, 2))], False),
        ([((3, 5, 2), (3, 0.25, 2)), ((9, 9, 2), (9, 8, 2))], True),
        ([((3, 5, 2), (3, 0.27, 2)), ((9, 9, 2), (9, 8, 2))], False),
    ],
    ids=["head on", "just past", "crossing", "crossing later", "wall", "just off the wall"],
)
def test_contact_is_found_to_the_centimetre(legs, touch):
    station, monitor = Station(), new_monitor(4)
    for drone, (start, end) in enumerate(legs):
        flight = station.flight(drone)
        stand(flight, tuple(map(float, start)), 0.0)
        extend(flight, station.rules, tuple(map(float, end)))
        follow(monitor, drone, flight)
    review(monitor, station.site_map.obstacles, station.rules, 0, arrival(station.flight(0)) + 5)
    assert monitor.tracks["crashed"][0] == touch
