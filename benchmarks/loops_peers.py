"""The episodes of `loops_tasks.py` in NumPy and JAX. Each function returns a call that gives (genomes, scenarios)."""

import os

import numpy as np

from benchmarks.loops_tasks import DRONES, LAG, REACH

_AHEAD = np.maximum(np.arange(DRONES) - 1, 0)


def _layers(task, genomes):
    """For each: weights (genomes, inputs, units) and biases (genomes, 1, units)."""
    parts = [np.array(part) for part in zip(*(task.space().named(g).values() for g in genomes), strict=True)]
    return [
        (np.ascontiguousarray(w.swapaxes(1, 2)), b[:, None])
        for w, b in zip(parts[::2], parts[1::2], strict=True)
    ]


def _deep_tick(xp, dt, layers, goal, state):
    """The state is (genomes, scenarios, drones, 3). A genome's drones in all scenarios make one matrix product."""
    position, velocity, command, miss = state
    velocity = velocity + (command - velocity) * (dt / LAG)
    position = position + velocity * dt
    offset = goal - position
    seen = [
        offset,
        position[:, :, _AHEAD] - position,
        velocity,
        velocity[:, :, _AHEAD],
        command,
        position[..., 2:],
    ]
    values = xp.concatenate(seen, axis=3).reshape(len(position), -1, 16)
    for weights, biases in layers:
        values = values @ weights
        values += biases
        values = np.tanh(values, out=values) if xp is np else xp.tanh(values)
    return position, velocity, values.reshape(position.shape), miss + offset * offset


def _deep_start(task, genomes, scenarios):
    ends = task.scenery(scenarios)["ends"].astype(np.float32)
    position = np.broadcast_to(ends[..., :3], (len(genomes), *ends[..., :3].shape))
    return ends[..., 3:], (position, *np.zeros((3, *position.shape), np.float32))


def deep_numpy(task, genomes, scenarios, at_once):
    batches = [
        (_layers(task, part), *_deep_start(task, part, scenarios))
        for part in genomes.reshape(-1, at_once, genomes.shape[1])
    ]

    def fly(layers, goal, state):
        for _ in range(task.ticks):
            state = _deep_tick(np, task.dt, layers, goal, state)
        return state[3].sum(axis=3).mean(axis=2) / task.ticks

    return lambda: np.concatenate([fly(*batch) for batch in batches])


def _jax():
    # The first flag keeps the barriers that stop XLA's fusion from repeating work.
    os.environ["XLA_FLAGS"] = (
        "--xla_disable_hlo_passes=cse_barrier_expander --xla_cpu_prefer_vector_width=512"
    )
    import jax

    return jax, jax.numpy


def deep_jax(task, genomes, scenarios, at_once):
    jax, jnp = _jax()
    parts = genomes.reshape(-1, at_once, genomes.shape[1])
    batches = [jax.device_put((_layers(task, part), *_deep_start(task, part, scenarios))) for part in parts]

    @jax.jit
    def fly(layers, goal, state):
        state = jax.lax.fori_loop(
            0, task.ticks, lambda _, x: _deep_tick(jnp, task.dt, layers, goal, x), state
        )
        return state[3].sum(axis=3).mean(axis=2) / task.ticks

    return lambda: np.concatenate([fly(*batch) for batch in batches])


def _grid(pillars, side, cell):
    """For each scenario and square cell, the pillars that a ray from there could reach: (cells, most, 3)."""
    cells = int(side / cell) + 1
    centres = (
        np.stack(np.meshgrid(*[np.arange(cells)] * 2, indexing="ij"), axis=2).reshape(-1, 1, 2) + 0.5
    ) * cell
    outside = np.maximum(np.abs(pillars[:, None, :, :2] - centres) - cell / 2, 0)
    far = np.linalg.norm(outside, axis=3) >= REACH + pillars[:, None, :, 2]
    order = np.argsort(far, axis=2, kind="stable")[..., : (~far).sum(axis=2).max()]
    return cells, np.take_along_axis(pillars[:, None], order[..., None], axis=2).reshape(
        -1, order.shape[2], 3
    )


def rays_jax(task, genomes, scenarios, cell=None):
    """Every ray against every pillar or, given a `cell` size, against those of a grid that is laid out beforehand."""
    jax, jnp = _jax()
    worlds = [task.world_of(key) for key in scenarios.keys]
    angles = np.arange(task.ray_count, dtype=np.float32)[:, None] * (2 * np.pi / task.ray_count)
    pillars = np.array([world.outlines().discs for world in worlds], np.float32)
    # Flights lie along the last axis, (genomes, scenarios, drones) flattened, which XLA vectorises best.
    shape = (len(genomes), len(scenarios), DRONES)
    pose = (
        np.broadcast_to([world.given["pose"] for world in worlds], (*shape, 3))
        .reshape(-1, 3)
        .T.astype(np.float32)
    )
    weights = np.broadcast_to(genomes.T[:, :, None, None], (task.ray_count, *shape)).reshape(
        task.ray_count, -1
    )
    world = np.broadcast_to(np.arange(len(scenarios))[:, None], shape).ravel()
    cells, table = _grid(pillars, task.side, cell) if cell else (1, pillars)

    @jax.jit
    def fly(pose, weights, table):
        everywhere = None if cell else table[world].transpose(1, 2, 0)

        def tick(_, state):
            x, y, heading, turn, room = state
            heading = heading + turn * task.dt
            cos, sin = jax.lax.optimization_barrier((jnp.cos(heading), jnp.sin(heading)))
            x, y, near = x + 0.5 * task.dt * cos, y + 0.5 * task.dt * sin, everywhere
            if cell:
                column, row = (jnp.clip((at / cell).astype(int), 0, cells - 1) for at in (x, y))
                near = table[(world * cells + column) * cells + row].transpose(1, 2, 0)
            east, north = near[:, 0] - x, near[:, 1] - y
            local = (cos * east + sin * north, cos * north - sin * east, near[:, 2] ** 2 - east**2 - north**2)

            def shortened(ranges, pillar):
                along = np.cos(angles) * pillar[0] + np.sin(angles) * pillar[1]
                half_chord = jnp.sqrt(along * along + pillar[2])
                entry = along - half_chord
                return jnp.where((half_chord >= -along) & (entry < ranges), entry, ranges), None

            start = jnp.full(weights.shape, REACH)
            ranges, _ = jax.lax.scan(
                shortened, start, jax.lax.optimization_barrier(local), unroll=min(len(near), 20)
            )
            ranges = jax.lax.optimization_barrier(jnp.maximum(ranges, 0))
            return x, y, heading, sum(weights * ranges), room + sum(ranges)

        zeros = jnp.zeros(pose.shape[1])
        return jax.lax.fori_loop(0, task.ticks, tick, (*pose, zeros, zeros))[4]

    inputs = jax.device_put((pose, weights, table))
    return lambda: np.asarray(fly(*inputs)).reshape(shape).mean(axis=2) / (task.ticks * task.ray_count)
