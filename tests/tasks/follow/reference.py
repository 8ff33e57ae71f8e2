"""The thesis's episode in plain float64 NumPy, written from the paper, with its own copy of the noise."""

import zlib

import numpy as np

DT, LAG, MAX_SPEED, NOISE = 0.05, 0.3636, 0.6, 0.2


def threefry(key, counter):
    mask = 0xFFFFFFFF
    keys = [key & mask, key >> 32, (key & mask) ^ (key >> 32) ^ 0x1BD11BDA]
    x, y = (counter[0] + keys[0]) & mask, (counter[1] + keys[1]) & mask
    for step in range(20):
        places = (13, 15, 26, 6, 17, 29, 16, 24)[step % 8]
        x = (x + y) & mask
        y = ((y << places | y >> (32 - places)) & mask) ^ x
        if step % 4 == 3:
            group = step // 4 + 1
            x, y = (x + keys[group % 3]) & mask, (y + keys[(group + 1) % 3] + group) & mask
    return x, y


class Noise:
    def __init__(self, key):
        self.key = int(key)

    def _pairs(self, name, tick, drone, size):
        streams = [zlib.crc32(f"{name}/{pair}".encode()) * 1024 + drone for pair in range((size + 1) // 2)]
        return np.array([threefry(self.key, (tick % 2**32, s % 2**32)) for s in streams]) // 256 / 2**24

    def uniform(self, name, tick, drone, low, high, size=1):
        return (low + (high - low) * self._pairs(name, tick, drone, size).ravel()[:size]).squeeze()

    def normal(self, name, tick, drone, size=1):
        first, second = self._pairs(name, tick, drone, size).T
        values = np.sqrt(-2 * np.log(1 - first)) * np.exp(2j * np.pi * second)
        return values.view(float)[:size].squeeze()


def rotation(angle):
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


J = np.array([[0.0, -1.0], [1.0, 0.0]])


def filter_step(x, covariance, own, leader, measured_range, variances, dt=DT):
    """Equations 1.6 to 1.11, with Jacobians by hand. `own` and `leader` are (v, a, r)."""
    of_range, of_velocity, of_acceleration, of_yaw_rate = variances
    p, psi, v1, v2 = x[:2], x[2], x[3:5], x[5:7]
    r1, r2 = own[4], leader[4]
    rate = np.concatenate(
        [rotation(psi) @ v2 - v1 - r1 * J @ p, [r2 - r1], own[2:4] - r1 * J @ v1, leader[2:4] - r2 * J @ v2]
    )
    by_state, by_input = np.zeros((7, 7)), np.zeros((7, 6))
    by_state[:2] = np.column_stack([-r1 * J, J @ rotation(psi) @ v2, -np.eye(2), rotation(psi)])
    by_state[3:5, 3:5], by_state[5:7, 5:7] = -r1 * J, -r2 * J
    by_input[3:, :4] = np.eye(4)
    by_input[:, 4] = np.concatenate([-J @ p, [-1], -J @ v1, [0, 0]])
    by_input[:, 5] = np.concatenate([[0, 0, 1, 0, 0], -J @ v2])
    step, spread = np.eye(7) + dt * by_state, dt * by_input
    x = x + dt * rate
    covariance = (
        step @ covariance @ step.T + spread @ np.diag([of_acceleration] * 4 + [of_yaw_rate] * 2) @ spread.T
    )

    # All five measurements at once, with a matrix inverse: the engine takes them one at a time.
    slope = np.zeros((5, 7))
    slope[0, :2], slope[1:, 3:] = x[:2] / np.linalg.norm(x[:2]), np.eye(4)
    surprise = np.concatenate(
        [[measured_range - np.linalg.norm(x[:2])], own[:2] - x[3:5], leader[:2] - x[5:7]]
    )
    gain = (
        covariance
        @ slope.T
        @ np.linalg.inv(slope @ covariance @ slope.T + np.diag([of_range] + [of_velocity] * 4))
    )
    return x + gain @ surprise, (np.eye(7) - gain @ slope) @ covariance


def distance_to_polyline(point, corners):
    start, along = corners[:-1], np.diff(corners, axis=0)
    share = np.clip(((point - start) * along).sum(axis=1) / np.maximum((along**2).sum(axis=1), 1e-30), 0, 1)
    return np.linalg.norm(start + share[:, None] * along - point, axis=1).min()


def episode(genes, key, places, course, turns, ticks, spin=0.0, start_heading=0.0):
    """The positions at each tick, and the metrics. `genes` are the network's, by name."""
    noise, drones = Noise(key), len(places)
    everyone, followers = range(drones), range(1, drones)
    position, velocity, command = places.copy(), np.zeros((drones, 2)), np.zeros((drones, 2))
    lag = np.array([LAG * noise.uniform("lag", -1, i, 0.95, 1.05) for i in everyone])
    heading = np.array([noise.uniform("heading", -1, i, -start_heading, start_heading) for i in everyone])
    yaw_rate = np.array([spin * noise.normal("spin", -1, i) for i in everyone])
    speed = noise.uniform("first_speed", -1, 0, 0.25, 0.45)
    next_turn = noise.uniform("turn_interval", -1, 0, 2, 8) if turns else np.inf
    command[0] = rotation(course - heading[0]) @ [speed, 0]

    def seen(i):
        return rotation(heading[i]).T @ (position[i - 1] - position[i])

    state = {i: (np.array([*seen(i), heading[i - 1] - heading[i], 0, 0, 0, 0]), np.eye(7)) for i in followers}
    variances = {i: NOISE**2 * noise.uniform("tuning", -1, i, 0.95, 1.05, 4) for i in followers}
    hidden = np.zeros((drones, 15))
    track, corners, rows, off_path = [position.copy()], [], [], {}
    for tick in range(ticks):
        wanted = np.array([rotation(heading[i]) @ command[i] for i in everyone])
        acceleration = (wanted - velocity) / (lag[:, None] + DT)
        velocity = velocity + acceleration * DT
        position = position + velocity * DT
        heading = heading + yaw_rate * DT
        track.append(position)
        measured = [
            np.array(
                [*rotation(-heading[i]) @ velocity[i], *rotation(-heading[i]) @ acceleration[i], yaw_rate[i]]
            )
            + NOISE * noise.normal("motion", tick, i, 5)
            for i in everyone
        ]
        if (tick + 1) * DT >= next_turn:
            turn, change = noise.normal("turn", tick, 0, 2)
            course, speed = course + np.radians(30) * turn, np.clip(speed + 0.05 * change, 0.2, 0.45)
            next_turn = (tick + 1) * DT + noise.uniform("turn_interval", tick, 0, 2, 8)
        command[0] = rotation(course - heading[0]) @ [speed, 0]
        if tick % 20 == 0:
            corners.append(position[0])
            off_path = {
                i: distance_to_polyline(position[i], np.array([corners[0], *corners])) for i in followers
            }

        for i in followers:
            offset = position[i - 1] - position[i]
            distance = np.linalg.norm(offset)
            measured_range = distance + NOISE * noise.normal("range", tick, i)
            state[i] = filter_step(*state[i], measured[i], measured[i - 1], measured_range, variances[i])
            x = state[i][0]
            if tick % round(20 / genes["rate"]) == 0:
                inputs = np.concatenate([x[:2] - x[5:7], x[3:7]])
                drive = (
                    genes["network_hidden_weights"] @ inputs + genes["network_recurrent_weights"] @ hidden[i]
                )
                hidden[i] = np.tanh(drive + genes["network_hidden_biases"])
                command[i] = MAX_SPEED * np.tanh(
                    genes["network_output_weights"] @ hidden[i] + genes["network_output_biases"]
                )
            exponent = 50 * (distance - 0.7) if distance < 1 else -5 * (distance - 2.3)
            ahead_speed = np.linalg.norm(velocity[i - 1])
            angle = (
                np.arccos(np.clip(offset @ velocity[i - 1] / (distance * ahead_speed), -1, 1))
                if ahead_speed
                else 0
            )
            rows.append(
                [
                    1 - 1 / (1 + np.exp(exponent)),
                    (1 - 1 / (1 + np.exp(-10 * (angle - np.pi / 4)))) * (ahead_speed > 0.001),
                    np.linalg.norm(x[:2] - seen(i)),
                    off_path[i],
                    np.linalg.norm(acceleration[i]),
                ]
            )

    track = np.array(track)
    rows = np.reshape(rows, (ticks, drones - 1, 5))
    closeness, alignment, error, _, effort = rows.mean(axis=0).T
    on_path, heard = np.zeros((ticks, drones - 1), bool), 0
    for i in range(1, drones):
        # From when it hears that the drone ahead is on the path, until that drone has flown the gap between them.
        ahead, own = track[1 + heard :, i - 1], track[1 + heard :, i]
        flown = np.linalg.norm(ahead - ahead[:1], axis=1) >= np.linalg.norm((ahead - own)[:1], axis=1)
        on_path[heard:, i - 1] = np.logical_or.accumulate(flown)
        heard = ticks - on_path[:, i - 1].sum() + 1
    fitness = closeness * alignment
    apart = np.linalg.norm(track[1:, :, None] - track[1:, None], axis=3)
    return track, {
        "fitness": fitness.mean(),
        "group_fitness": fitness.prod(),
        "success": (fitness > 0.5).all(),
        "success_1": fitness[0] > 0.5,
        "collision": (apart + np.eye(drones)).min() < 0.5,
        "lost": np.diagonal(apart, 1, 1, 2).max() > 3,
        "localization_error": error.mean(),
        "localization_error_2": error[1],
        "path_error": rows[on_path, 3].mean() if on_path.any() else 0,
        "effort": effort.mean(),
        "effort_2": effort[1],
    }
