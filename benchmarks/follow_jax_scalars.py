"""The thesis's episode in the form that XLA runs fastest on a GPU: the peer of gpu.py.

Every number of a follower's state is an array of its own, shaped (followers, genomes, scenarios), and the
covariance is a triangle. So the filter is elementwise throughout, and XLA fuses it into a few kernels.
Unrolling, fusion barriers, CUDA graphs and matrix products for the network were no faster.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from follow_jax import DT, MAX_SPEED, arccos, linearised, size, world

TRIANGLE = [(i, j) for i in range(7) for j in range(i, 7)]


def rows(triangle):
    return [[triangle[min(i, j), max(i, j)] for j in range(7)] for i in range(7)]


def corrected(x, covariance, shared, spread, surprise):
    gain = [part * (1 / spread) for part in shared]
    return (
        [part + k * surprise for part, k in zip(x, gain, strict=True)],
        {(i, j): covariance[i, j] - gain[i] * shared[j] for i, j in TRIANGLE},
    )


def filtered(x, covariance, own, leader, measured_range, variances):
    of_range, of_velocity, of_acceleration, of_yaw_rate = variances
    px, py, _, ux, uy, vx, vy = x
    r1, r2 = own[4], leader[4]
    (wx, wy), slope = linearised(x, r1, r2)

    def stepped(m):
        return [part + DT * rate for part, rate in zip(m, slope(m, 0), strict=True)]

    moved = [stepped(column) for column in zip(*map(stepped, rows(covariance)), strict=True)]
    gyros = {0: py, 1: -px, 2: -1, 3: uy, 4: -ux}, {2: 1, 5: vy, 6: -vx}
    covariance = {
        (i, j): moved[i][j]
        + sum(DT**2 * of_yaw_rate * by[i] * by[j] for by in gyros if i in by and j in by)
        + (DT**2 * of_acceleration if i == j > 2 else 0)
        for i, j in TRIANGLE
    }
    rates = wx - ux, wy - uy, 0, *own[2:4], *leader[2:4]
    x = [
        x[n] + DT * (rates[n] + sum(r * by[n] for r, by in zip((r1, r2), gyros, strict=True) if n in by))
        for n in range(7)
    ]

    distance = size(x)
    shared = [(a * x[0] + b * x[1]) / distance for a, b in zip(*rows(covariance)[:2], strict=True)]
    spread = jnp.where(
        measured_range > 0, (shared[0] * x[0] + shared[1] * x[1]) / distance + of_range, jnp.inf
    )
    x, covariance = corrected(x, covariance, shared, spread, measured_range - distance)
    for n, reading in zip(range(3, 7), [*own[:2], *leader[:2]], strict=True):
        x, covariance = corrected(
            x, covariance, rows(covariance)[n], covariance[n, n] + of_velocity, reading - x[n]
        )
    return x, covariance


def steered(tick, genes, x, hidden, command):
    def layer(name, inputs):
        return (genes[f"network_{name}_weights"] * jnp.stack(list(inputs))).sum(axis=1)

    drive = layer("hidden", [x[0] - x[5], x[1] - x[6], *x[3:]]) + layer("recurrent", hidden)
    fresh = jnp.tanh(drive + genes["network_hidden_biases"])
    output = MAX_SPEED * jnp.tanh(layer("output", fresh) + genes["network_output_biases"])
    periods = tick * genes["rate"] / 20
    awake = periods == jnp.floor(periods)
    return jnp.where(awake, fresh, hidden), jnp.where(awake, output, command)


@functools.partial(jax.jit, static_argnames="ticks")
def scores(genes, scenarios, ticks):
    """The fitness, shaped (genomes, scenarios)."""
    genes = jax.tree.map(lambda x: jnp.moveaxis(x, 0, -1)[..., None, :, None], genes)
    worlds = jax.vmap(functools.partial(world, ticks=ticks), out_axes=-1)(scenarios)
    fixed, in_time = jax.tree.map(lambda x: x[..., None, :], worlds)

    def tick(state, now):
        position, velocity, x, covariance, hidden, command, closeness, alignment = state
        count, (leader, motion_noise, range_noise) = now
        acceleration = (command - velocity) * fixed["rates"]
        velocity += acceleration * DT
        position += velocity * DT
        motion = [*position, *velocity, *acceleration, zero]
        is_first = np.arange(len(zero))[:, None, None] == 0
        ahead = [
            jnp.where(is_first, first, jnp.roll(x, 1, 0)) for first, x in zip(leader, motion, strict=True)
        ]
        own = [value + noise[1:] for value, noise in zip(motion[2:], motion_noise, strict=True)]
        heard = [value + noise[:-1] for value, noise in zip(ahead[2:], motion_noise, strict=True)]
        offset = ahead[0] - position[0], ahead[1] - position[1]
        distance, speed = size(offset), size(ahead[2:])
        x, covariance = filtered(x, covariance, own, heard, distance + range_noise, fixed["variances"])
        hidden, command = steered(count, genes, x, hidden, command)
        cosine = jnp.clip((offset[0] * ahead[2] + offset[1] * ahead[3]) / (distance * speed + 1e-12), -1, 1)
        closeness += jax.nn.sigmoid(jnp.where(distance < 1, 50 * (distance - 0.7), -5 * (distance - 2.3)))
        alignment += jax.nn.sigmoid(10 * (jnp.pi / 4 - arccos(cosine))) * (speed > 0.001)
        return (position, velocity, x, covariance, hidden, command, closeness, alignment), None

    zero, place = 0 * fixed["rates"] * genes["rate"], fixed["place"]
    x = [*(zero + place[:, :-1] - place[:, 1:]), *[zero] * 5]
    covariance = {(i, j): zero + (i == j) for i, j in TRIANGLE}
    two, hidden = jnp.stack([zero] * 2), jnp.stack([zero] * 15)
    first = zero + place[:, 1:], two, x, covariance, hidden, two, zero, zero
    (*_, closeness, alignment), _ = jax.lax.scan(tick, first, (jnp.arange(ticks), in_time))
    return {"fitness": (closeness * alignment).mean(axis=0) / ticks**2}
