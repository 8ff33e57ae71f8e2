"""The event loop that joins deciding, traffic and motion, and alone holds the true dirt and batteries.

    start(...)
    while outcome.unfinished and world.due[drone := world.event_queue[1]] < the time limit:
        step(..., drone, world.due[drone])
    finish(...)

Each can be called from Python. Another simulator may fly `world.traffic.grants[drone].flight` itself,
and call `step` once the drone is due and has really arrived.
"""

import math

import numpy as np
from numpy.typing import NDArray

from volery.engine.jit import jit
from volery.search.gp.interpreter import Machine, load, uniform
from volery.sites.model import NONE
from volery.tasks.facade.deciding.agent import cleaned, confer, granted, landed, looked, refused, stayed, wake
from volery.tasks.facade.deciding.planner import advance, next_place, share_out
from volery.tasks.facade.deciding.program import decide
from volery.tasks.facade.flight.contact import follow, in_earshot, review
from volery.tasks.facade.flight.motion import arrival
from volery.tasks.facade.flight.traffic import GIVE_WAY, GRANTED, admit, loiter, request
from volery.tasks.facade.journal import State, note, note_flight
from volery.tasks.facade.records import BASE, SLOTS, Record, Records, SiteMap
from volery.tasks.facade.world import GONE, READY, TO_CLEAN, TO_LAND, TO_LOOK, TO_RETIRE, TO_SWAP, World

_AT_BASE, _HOVERING, _FLYING, _CLEANING, _SWAPPING, _OUT = map(int, State)


@jit(inline=True, allocates=False)
def schedule(due: NDArray[np.float64], event_queue: NDArray[np.int64], drone: int, time: float) -> None:
    """Set when a drone is next due."""
    due[drone] = time
    node = np.uint64(len(due) + drone)
    while node > 1:
        rival = event_queue[node ^ np.uint64(1)]
        theirs = due[np.uint64(rival)]
        wins = (theirs < time) | (theirs == time) & (rival < drone)
        drone, time = (rival, theirs) if wins else (drone, time)
        node >>= np.uint64(1)
        event_queue[node] = drone


@jit(allocates=False)
def _lose_drones(
    bodies: Records, due: NDArray[np.float64], event_queue: NDArray[np.int64], count: int, now: float
) -> None:
    """Take out drones spread evenly through the fleet. They tell nobody."""
    for drone in range(len(bodies)):
        chosen = (drone + 1) * count // len(bodies) > drone * count // len(bodies)
        if chosen and bodies[drone].errand < TO_RETIRE and not bodies[drone].lost:
            bodies[drone].lost = True
            schedule(due, event_queue, drone, now)


@jit(allocates=False)
def start(
    world: World,
    site_map: SiteMap,
    rules: Record,
    pads: Records,
    dirt: NDArray[np.float64],
    seed: np.uint64,
    outcome: Record,
) -> None:
    """Put full drones on their pads, before dirty walls."""
    outcome.unfinished = outcome.entries = 0
    for cell in range(site_map.cells):
        world.dirt[cell] = dirt[cell]
        outcome.unfinished += dirt[cell] > 0
    for station in range(len(world.stations)):
        world.stations[station] = 0.0
    for drone in range(rules.drones):
        body, agent = world.bodies[drone], world.agents[drone]
        body.errand, body.took_off, body.tank, body.lost, body.acted = (
            READY,
            math.inf,
            rules.tank,
            False,
            False,
        )
        agent.random = seed + np.uint64(drone) * np.uint64(0xD1B54A32D192ED03)
        wake(agent, world.memory, rules, drone, np.uint64(uniform(agent) * 2.0**63))
        admit(world.traffic, drone, pads[drone])
        follow(world.monitor, drone, world.traffic.grants[drone].flight)
        world.monitor.tracks[drone].crashed = world.monitor.tracks[drone].silent = False
        schedule(world.due, world.event_queue, drone, 0.0)
    if outcome.dirt <= outcome.lose_below:
        _lose_drones(world.bodies, world.due, world.event_queue, rules.lost_drones, 0.0)
    if rules.planned:
        share_out(world.tour, site_map, rules, dirt, world.traffic.draft)


@jit(allocates=False)
def _scrub(
    body: Record,
    dirt: NDArray[np.float64],
    site_map: SiteMap,
    rules: Record,
    outcome: Record,
    cell: int,
    now: float,
) -> float:
    """Take off the dirt that a drone has cleaned by now, and return it in whole dirty cells."""
    share = site_map.places[cell].share
    removed = dirt[cell] * share
    if now >= body.arrives + removed * rules.clean_time:
        outcome.unfinished -= removed > 0
        dirt[cell] = 0.0
    else:
        removed = max(now - body.arrives, 0.0) / rules.clean_time
        dirt[cell] = max(dirt[cell] - removed / share, 1e-12)
    body.tank = 0.0 if now >= body.arrives + body.tank else body.tank - removed * rules.clean_time
    outcome.dirt -= removed
    return removed


@jit(inline=True, allocates=False)
def _end_sortie(body: Record, rules: Record, outcome: Record, now: float) -> None:
    flown = max(now - body.took_off, 0.0)
    outcome.airborne += flown
    outcome.lowest_battery = min(outcome.lowest_battery, max(1 - flown / rules.endurance, 0.0))
    body.took_off = math.inf


@jit(inline=True, allocates=False)
def _note_now(world: World, outcome: Record, drone: int, state: int, now: float, empty_at: float) -> Record:
    flight = world.monitor.tracks[drone].flight
    return note(world.journal, outcome, drone, state, flight, flight.last, now, empty_at)


@jit(inline=True, allocates=False)
def _stop_cleaning(
    world: World, site_map: SiteMap, rules: Record, outcome: Record, drone: int, now: float
) -> None:
    body, agent = world.bodies[drone], world.agents[drone]
    before = world.dirt[agent.place]
    removed = _scrub(body, world.dirt, site_map, rules, outcome, agent.place, now)
    cleaned(agent, world.memory, rules, before, world.dirt[agent.place])
    if rules.planned and world.dirt[agent.place] > 0:
        advance(world.tour, drone, -1)
    if len(world.journal) and removed > 0:
        entry = _note_now(world, outcome, drone, _CLEANING, body.arrives, body.took_off + rules.endurance)
        entry.cell, entry.removed, entry.end = agent.place, removed, now
        _note_now(world, outcome, drone, _HOVERING, now, body.took_off + rules.endurance)


@jit(inline=True, allocates=False)
def _set_out(
    world: World, site_map: SiteMap, rules: Record, outcome: Record, drone: int, place: int, now: float
) -> float:
    """Fly the flight that was just granted, and return when the errand will be done."""
    body, flight = world.bodies[drone], world.traffic.grants[drone].flight
    review(world.monitor, site_map.obstacles, rules, drone, now)
    follow(world.monitor, drone, flight)
    grounded = body.took_off == math.inf and not world.monitor.tracks[drone].silent
    body.took_off = min(body.took_off, flight.knots[1].time)
    body.arrives = arrival(flight) if flight.last > 1 else now + rules.pause
    body.errand = TO_LAND if place == BASE else TO_CLEAN if place < site_map.cells else TO_LOOK
    if len(world.journal):
        first, last = _AT_BASE if grounded else _HOVERING, _SWAPPING if place == BASE else _HOVERING
        note_flight(world.journal, outcome, drone, flight, first, last, body.took_off + rules.endurance)
    if body.errand != TO_CLEAN:
        return body.arrives
    if rules.planned:
        advance(world.tour, drone, 1)
    # Nobody else can clean a cell that this drone holds, so the time that it will take is known now.
    return body.arrives + min(world.dirt[place] * site_map.places[place].share * rules.clean_time, body.tank)


@jit(inline=True, allocates=False)
def _act(
    world: World,
    machine: Machine,
    site_map: SiteMap,
    rules: Record,
    pad: Record,
    outcome: Record,
    drone: int,
    now: float,
) -> float:
    """Let a drone decide and ask the traffic. Returns when it is next due."""
    body, agent = world.bodies[drone], world.agents[drone]
    retires = world.monitor.tracks[drone].silent
    battery = 1 - max(now - body.took_off, 0.0) / rules.endurance
    if retires:
        place, aim = BASE, NONE
    elif rules.planned:
        place = next_place(world.tour, agent, site_map, rules, pad, battery, world.dirt, world.due, now)
        aim = max(place, NONE)
    else:
        if rules.remembers:
            count = in_earshot(world.monitor, rules, drone, now)
            confer(world.agents, world.memory, drone, world.monitor.boxes.found[:count])
        place, aim = decide(machine, agent, world.memory, site_map, rules, pad, battery)
    outcome.decisions += not retires
    outcome.invalid += place == NONE and not rules.planned
    body.acted |= place != NONE and agent.place != BASE and not retires
    if 0 <= place < site_map.cells and body.tank <= 0:
        place, aim = BASE, NONE
    if place == NONE or place == agent.place:
        stayed(agent)
        if loiter(world.traffic, drone) == GIVE_WAY:
            place, aim = BASE, NONE
    while place != NONE and not (place == BASE and agent.place == BASE):
        reply = request(
            world.traffic,
            site_map.obstacles,
            rules,
            drone,
            pad if place == BASE else site_map.places[place],
            now,
        )
        if reply == GRANTED:
            granted(agent, place, aim)
            return _set_out(world, site_map, rules, outcome, drone, place, now)
        refused(agent, aim)
        if reply != GIVE_WAY:
            break
        place, aim = BASE, NONE
    return now + rules.pause


@jit(inline=True, allocates=False)
def step(
    world: World,
    machine: Machine,
    site_map: SiteMap,
    rules: Record,
    pad: Record,
    outcome: Record,
    drone: int,
    now: float,
) -> None:
    """Attend to a drone that is due: end its errand, and start its next."""
    body, agent = world.bodies[drone], world.agents[drone]
    errand, body.errand = body.errand, READY
    if errand == TO_CLEAN:
        _stop_cleaning(world, site_map, rules, outcome, drone, now)
    if errand != TO_RETIRE and (body.lost or now >= body.took_off + rules.endurance):
        if len(world.journal):
            _note_now(world, outcome, drone, _OUT, now, body.took_off + rules.endurance)
        _end_sortie(body, rules, outcome, now)
        outcome.drained += not body.lost
        outcome.clock += now
        world.monitor.tracks[drone].silent = True
        body.errand, due = TO_RETIRE, max(now, arrival(world.traffic.grants[drone].flight))
    elif errand == TO_LAND:
        _end_sortie(body, rules, outcome, now)
        landed(agent)
        station = 0
        for other in range(len(world.stations)):
            station = other if world.stations[other] < world.stations[station] else station
        world.stations[station] = due = max(world.stations[station], now) + rules.swap_time
        body.errand, body.tank = TO_SWAP, rules.tank
        outcome.swaps += 1
    elif outcome.unfinished:
        if errand == TO_LOOK:
            vantage = site_map.places[agent.place]
            for slot in range(SLOTS):
                body.sight[slot] = 0.0 if vantage.slots[slot] == NONE else world.dirt[vantage.slots[slot]]
            looked(agent, world.memory, rules, vantage, body.sight)
        elif errand == TO_SWAP and len(world.journal):
            _note_now(world, outcome, drone, _AT_BASE, now, now + rules.endurance)
        due = _act(world, machine, site_map, rules, pad, outcome, drone, now)
        if errand == TO_RETIRE:
            body.took_off = math.inf
            body.errand, due = (GONE, math.inf) if agent.place == BASE else (TO_RETIRE, due)
    else:
        return
    schedule(world.due, world.event_queue, drone, min(due, body.took_off + rules.endurance))
    if errand == TO_CLEAN and outcome.dirt <= outcome.lose_below:
        _lose_drones(world.bodies, world.due, world.event_queue, rules.lost_drones, now)


@jit(allocates=False)
def finish(world: World, site_map: SiteMap, rules: Record, outcome: Record, now: float) -> None:
    """Close the accounts of an episode that ends now."""
    for drone in range(rules.drones):
        body = world.bodies[drone]
        if body.errand == TO_CLEAN:
            _stop_cleaning(world, site_map, rules, outcome, drone, now)
        review(world.monitor, site_map.obstacles, rules, drone, now)
        if body.errand < TO_RETIRE:
            _end_sortie(body, rules, outcome, now)
            outcome.clock += now
            outcome.late += outcome.unfinished > 0
    for drone in range(rules.drones):
        outcome.static += not world.bodies[drone].acted
        outcome.crashed += world.monitor.tracks[drone].crashed
    outcome.seconds += now


@jit(allocates=False)
def fly_all(
    world: World,
    machine: Machine,
    site_map: SiteMap,
    rules: Record,
    genomes: NDArray[np.int32],
    pads: Records,
    dirt: NDArray[np.float64],
    seeds: NDArray[np.uint64],
    outcomes: Records,
    worker: int,
    workers: int,
) -> None:
    """Fly one worker's part of all genomes in all scenarios, each from where its outcome stands."""
    loaded = NONE
    for job in range(worker, outcomes.size, workers):
        genome, scenario = divmod(job, len(seeds))
        outcome = outcomes[genome, scenario]
        if outcome.unfinished:
            continue
        if genome != loaded and not rules.planned:
            load(machine, genomes[genome])
        loaded = genome
        start(world, site_map, rules, pads[scenario], dirt[scenario], seeds[scenario], outcome)
        now, limit = 0.0, outcome.time_limit - outcome.seconds
        left, end = math.inf, limit
        while outcome.unfinished and now < end:
            if outcome.dirt < left:
                left, end = outcome.dirt, min(limit, now + rules.patience)
            drone = world.event_queue[1]
            now = min(world.due[drone], end)
            if now < end:
                step(world, machine, site_map, rules, pads[scenario, drone], outcome, drone, now)
        finish(world, site_map, rules, outcome, now)
