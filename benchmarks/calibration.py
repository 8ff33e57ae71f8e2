"""How closely `volery calibrate` recovers known settings from simulated logs.

    python -m benchmarks.calibration [--logs N]

`steps` is one drone that is given a new velocity every 2 s, for 120 s. The others are the engine's flights of
`builtin:follow`, 150 s each. A cell is the root mean square of the errors, and then the largest.
"""

import argparse

import numpy as np

from benchmarks.cortex_m4 import engine_flights
from volery.runs.controller import entered
from volery.tasks.follow.calibration import calibrated
from volery.tasks.follow.flight_log import COMMAND, LEADER, OWN

NAMES = ["lag", "velocity_noise", "acceleration_noise", "yaw_rate_noise", "range_noise"]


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
    candidate = entered("builtin:follow", None, changes)
    _, inputs, outputs = engine_flights(candidate, count)
    inputs[inputs[..., 5] == 0, 6:] = np.nan
    tables = np.concatenate([inputs, outputs[..., :2]], axis=-1).astype(float)
    names, times = (
        [*OWN, "received", "range", *LEADER, *COMMAND],
        np.arange(candidate.task.ticks) * candidate.task.dt,
    )
    return candidate.task, [{"t": times, **dict(zip(names, table.T, strict=True))} for table in tables]


def print_errors(label, logs, truth):
    fits = [calibrated(log).fitted for log in logs]
    errors = [
        [fit[name].value / value - 1 for name, value in zip(NAMES, truth, strict=False)] for fit in fits
    ]
    cells = [f"{np.sqrt(np.mean(each**2)):.1%}, {np.abs(each).max():.1%}" for each in np.transpose(errors)]
    print("|", " | ".join([label, *cells, *[""] * (len(NAMES) - len(cells))]), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--logs", type=int, default=25)
    count = parser.parse_args().logs
    print("| log |", " | ".join(f"`{name}`" for name in NAMES), "|\n" + "|---" * (len(NAMES) + 1) + "|")
    for lag in (0.15, 0.8):
        logs = [stepped(lag, seed=seed) for seed in range(count)]
        print_errors(f"steps, lag {lag} s", logs, [lag, 0.1, 0.2, 0.04])
    for settings in ({"conditions": "field"}, {"conditions": "harsh"}, {"dynamics": "rigid-body"}):
        task, logs = followed(settings, count)
        print_errors(
            f"following, `{next(iter(settings.values()))}`", logs, [getattr(task, name) for name in NAMES]
        )


if __name__ == "__main__":
    main()
