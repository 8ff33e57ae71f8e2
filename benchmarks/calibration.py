"""How closely `volery calibrate` recovers known settings from simulated logs.

    python -m benchmarks.calibration [--logs N]

Each log is two minutes of a drone that is given a new velocity every 2 s and acts on its own estimate. Its clock runs
1% slow, and its motion capture is turned, and in mm and ms. A cell is the fitted value over the true one: the mean, and
then the least and the most. `1 s` and `20 s` are the velocity's mean error over that long, which a swarm feels.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from scipy.signal import lfilter

import volery
from benchmarks.cortex_m4 import engine_flights
from volery.runs.controller import entered
from volery.support.tables import write_table
from volery.tasks.follow.calibration.wander import error_of_means
from volery.tasks.follow.flight_log import COMMAND, LEADER, OWN, TICK

MEASURED = {
    "lag": 0.36,
    "velocity_scale": 1.05,
    "velocity_noise": 0.05,
    "velocity_wobble": 0.1,
    "wobble_time": 0.2,
    "velocity_drift": 0.015,
    "drift_time": 10.0,
    "range_noise": 0.1,
    "outlier_rate": 0.03,
    "range_wander": 0.075,
    "range_wander_time": 3.5,
}
WORLDS = {
    "measured": MEASURED,
    "drifting": MEASURED
    | {"velocity_scale": 0.9, "velocity_drift": 0.05, "drift_time": 5.0, "range_wander": 0.15},
    "smooth": MEASURED
    | {
        "velocity_scale": 1.15,
        "velocity_noise": 0.005,
        "velocity_wobble": 0.05,
        "wobble_time": 0.6,
        "lag": 0.2,
    },
}


def stepped(lag, noise=0.1, dt=0.05, seconds=120, spin=0.0, tilt_time=0.0, seed=3):
    """One drone that is given a new velocity every 2 s, flown in plain Python."""
    rng, rows, velocity, acceleration, command = np.random.default_rng(seed), [], 0j, 0j, 0j
    for tick in range(round(seconds / dt)):
        wanted = (command * np.exp(1j * spin * (tick - 1) * dt) - velocity) / (lag + dt)
        acceleration += (wanted - acceleration) * dt / (tilt_time + dt)
        velocity += acceleration * dt
        v, a = (x * np.exp(-1j * spin * tick * dt) for x in (velocity, acceleration))
        command = complex(*rng.uniform(-0.5, 0.5, 2)) if tick % round(2 / dt) == 0 else command
        rows.append([tick * dt, v.real, v.imag, a.real + 0.1, a.imag - 0.1, spin, command.real, command.imag])
    table = np.array(rows) + rng.normal(0, noise, (len(rows), 8)) * [0, 1, 1, 2, 2, 0.4, 0, 0]
    return dict(zip(["t", *OWN, *COMMAND], table.T, strict=True))


def followed(settings, count):
    """The task with these settings, and the logs of a follower that flew it."""
    changes = {f"task.{name}": value for name, value in (settings | {"lag_spread": 0}).items()}
    candidate = entered("builtin:follow-link", None, changes)
    _, inputs, outputs = engine_flights(candidate, count)
    inputs[inputs[..., 5] == 0, 6:] = np.nan
    tables = np.concatenate([inputs, outputs[..., :2]], axis=-1).astype(float)
    names, times = (
        [*OWN, "received", "range", *LEADER, *COMMAND],
        np.arange(candidate.task.ticks) * candidate.task.dt,
    )
    return candidate.task, [{"t": times, **dict(zip(names, table.T, strict=True))} for table in tables]


def wandering(world, seconds=120, seed=0, range_bias=0.0, yaw_rate_bias=0.005):
    """A follower's log and the motion capture of both drones, flown in NumPy."""
    rng, t = np.random.default_rng(seed), np.arange(round(seconds / TICK)) * TICK

    def white(size):
        return size * (rng.normal(size=len(t)) + 1j * rng.normal(size=len(t)))

    def wander(size, time):
        kept = np.exp(-TICK / time)
        return lfilter([np.sqrt(1 - kept**2)], [1, -kept], white(size), zi=[kept * white(size)[0]])[0]

    def drone(names, spin):
        to_body = np.exp(-1j * (rng.uniform(-np.pi, np.pi) + spin * t))
        command = np.repeat(rng.uniform(-0.5, 0.5, (len(t), 2)) @ [1, 1j], round(2 / TICK))[: len(t)]
        error = wander(world["velocity_wobble"], world["wobble_time"])
        error += wander(world["velocity_drift"], world["drift_time"])
        gain, scale = TICK / (world["lag"] + TICK), world["velocity_scale"]
        velocity = lfilter([0, gain], [1, gain * scale - 1], command / to_body - error)
        estimate = (scale * velocity + error) * to_body + white(world["velocity_noise"])
        acceleration = np.diff(velocity, prepend=0) / TICK * to_body + white(0.2) + 0.1
        gyro = spin + yaw_rate_bias + white(0.02).real
        motion = [estimate.real, estimate.imag, acceleration.real, acceleration.imag, gyro]
        return dict(zip(names, motion, strict=True)), command, np.cumsum(velocity) * TICK

    (own, command, here), (leader, _, there) = drone(OWN, 0.05), drone(LEADER, -0.03)
    there += 8
    ranges = abs(there - here) + range_bias + wander(world["range_wander"], world["range_wander_time"]).real
    ranges += white(world["range_noise"]).real + (rng.random(len(t)) < world["outlier_rate"]) * rng.uniform(
        0.5, 1.5, len(t)
    )
    ranges[1::2] = np.nan
    log = {
        "t": t / 1.01 + 31,
        **own,
        "range": ranges,
        **leader,
        COMMAND[0]: command.real,
        COMMAND[1]: command.imag,
    }

    frames, turn = np.arange(-7, seconds + 4, 0.01), np.exp(1j * rng.uniform(-np.pi, np.pi))
    capture = {"t": 1000 * (5000 + frames)}
    for prefix, place in (("", here), ("leader_", there)):
        seen = 1000 * turn * np.interp(frames, t, place)
        for axis, values in zip("xyz", (seen.real, seen.imag, 500), strict=True):
            capture[prefix + axis] = values + rng.normal(0, 0.3, len(frames))
    return log, capture


def saved(folder, log, capture):
    for name, table in (("log.csv", log), ("capture.csv", capture)):
        write_table(folder / name, list(table), [table])
    return folder / "log.csv", folder / "capture.csv"


def summary(world):
    parts = [(world["velocity_wobble"], world["wobble_time"]), (world["velocity_drift"], world["drift_time"])]
    sums = {f"{n} s": error_of_means(world["velocity_noise"], parts, TICK, round(n / TICK)) for n in (1, 20)}
    return {"velocity_scale": world["velocity_scale"], **sums} | {
        name: world[name] for name in ("lag", "range_noise", "range_wander", "outlier_rate")
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--logs", type=int, default=25)
    count, names = parser.parse_args().logs, list(summary(MEASURED))
    print("| world |", " | ".join(f"`{name}`" for name in names), "|\n" + "|---" * (len(names) + 1) + "|")
    with tempfile.TemporaryDirectory() as folder:
        for label, world in WORLDS.items():
            fits = [
                volery.calibrate(*saved(Path(folder), *wandering(world, seed=seed))) for seed in range(count)
            ]
            found = [list(summary({name: fit.value(name) for name in world}).values()) for fit in fits]
            ratios = np.transpose(found / np.array(list(summary(world).values())))
            cells = [f"{each.mean():.2f} ({each.min():.2f} to {each.max():.2f})" for each in ratios]
            print("|", " | ".join([label, *cells]), "|", flush=True)


if __name__ == "__main__":
    main()
