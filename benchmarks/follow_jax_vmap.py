"""The thesis's episode as JAX is usually written: one episode in matrix form, under `jit`, `vmap` and `scan`.

It shows what a JAX user starts from; follow_jax.py is what hand-tuning makes of it. Of the forms tried, this
was the fastest that leaves the batching to `vmap`: sparse products with F, and one measurement at a time.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from follow_jax import DT, MAX_SPEED, arccos, linearised, world


def filtered(x, covariance, own, leader, measured_range, variances):
    of_range, of_velocity, of_acceleration, of_yaw_rate = variances
    px, py, _, ux, uy, vx, vy = x
    r1, r2 = own[4], leader[4]
    (wx, wy), slope = linearised(x, r1, r2)

    def stepped(m):
        return m + DT * jnp.stack(slope(m, 0 * m[2]))

    by_own, by_leader = jnp.array([py, -px, -1, uy, -ux, 0, 0]), jnp.array([0, 0, 1, 0, 0, vy, -vx])
    driven = of_yaw_rate * (jnp.outer(by_own, by_own) + jnp.outer(by_leader, by_leader))
    covariance = stepped(stepped(covariance).T) + DT**2 * (
        driven + of_acceleration * np.diag([0.0] * 3 + [1.0] * 4)
    )
    x += DT * (jnp.array([wx - ux, wy - uy, 0, *own[2:4], *leader[2:4]]) + r1 * by_own + r2 * by_leader)

    distance = jnp.linalg.norm(x[:2])
    shared = (covariance[0] * x[0] + covariance[1] * x[1]) / distance
    gain = shared / ((shared[0] * x[0] + shared[1] * x[1]) / distance + of_range) * (measured_range > 0)
    x, covariance = x + gain * (measured_range - distance), covariance - jnp.outer(gain, shared)
    for n, reading in zip(range(3, 7), [*own[:2], *leader[:2]], strict=True):
        gain = covariance[n] / (covariance[n, n] + of_velocity)
        x, covariance = x + gain * (reading - x[n]), covariance - jnp.outer(gain, covariance[n])
    return x, covariance


def episode(genes, fixed, in_time):
    def layer(name, inputs):
        weights = genes[f"network_{name}_weights"]
        return sum(weights[:, k] * inputs[:, k, None] for k in range(weights.shape[1]))

    def tick(state, now):
        motion, x, covariance, hidden, command, closeness, alignment = state
        count, (leader, motion_noise, range_noise) = now
        acceleration = (command - motion[:, 2:4]) * fixed["rates"][:, None]
        velocity = motion[:, 2:4] + acceleration * DT
        motion = jnp.hstack([motion[:, :2] + velocity * DT, velocity, acceleration, motion[:, 6:]])
        everyone = jnp.vstack([leader, motion])
        measured, offset, ahead = (
            everyone[:, 2:] + motion_noise.T,
            everyone[:-1, :2] - motion[:, :2],
            everyone[:-1, 2:4],
        )
        distance, speed = jnp.linalg.norm(offset, axis=1), jnp.linalg.norm(ahead, axis=1)
        x, covariance = jax.vmap(filtered)(
            x, covariance, measured[1:], measured[:-1], distance + range_noise, fixed["variances"].T
        )
        drive = layer("hidden", jnp.hstack([x[:, :2] - x[:, 5:], x[:, 3:]])) + layer("recurrent", hidden)
        fresh = jnp.tanh(drive + genes["network_hidden_biases"])
        output = MAX_SPEED * jnp.tanh(layer("output", fresh) + genes["network_output_biases"])
        awake = count % (20 / genes["rate"]).astype(int) == 0
        angle = arccos(jnp.clip((offset * ahead).sum(axis=1) / (distance * speed + 1e-12), -1, 1))
        closeness += jax.nn.sigmoid(jnp.where(distance < 1, 50 * (distance - 0.7), -5 * (distance - 2.3)))
        alignment += jax.nn.sigmoid(10 * (jnp.pi / 4 - angle)) * (speed > 0.001)
        hidden, command = jnp.where(awake, fresh, hidden), jnp.where(awake, output, command)
        return (motion, x, covariance, hidden, command, closeness, alignment), None

    place, ticks = fixed["place"].T, len(in_time[0])
    zeros = jnp.zeros((len(place) - 1, 15))
    motion, x = zeros[:, :7].at[:, :2].set(place[1:]), zeros[:, :7].at[:, :2].set(place[:-1] - place[1:])
    first = motion, x, jnp.tile(jnp.eye(7), (len(x), 1, 1)), zeros, zeros[:, :2], zeros[:, 0], zeros[:, 0]
    (*_, closeness, alignment), _ = jax.lax.scan(tick, first, (jnp.arange(ticks), in_time))
    return (closeness * alignment).mean() / ticks**2


@functools.partial(jax.jit, static_argnames="ticks")
def scores(genes, scenarios, ticks):
    """The fitness, shaped (genomes, scenarios)."""
    worlds = jax.vmap(functools.partial(world, ticks=ticks))(scenarios)
    return {"fitness": jax.vmap(jax.vmap(episode, (None, 0, 0)), (0, None, None))(genes, *worlds)}
