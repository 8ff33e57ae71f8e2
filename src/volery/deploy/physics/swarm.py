"""A continuous task whose drones are moved by a physics simulator, and that the engine runs tick by tick."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from volery.compiler.agent import Agent, ProgramBuilder
from volery.compiler.kernel import Floats, Simulation
from volery.compiler.program import Cell, Program
from volery.compiler.stepper import LiveEpisode, Stepper
from volery.deploy.physics.scene import Backend, Scene
from volery.deploy.physics.sharing import share_out
from volery.engine.compute import Compute
from volery.models.vehicles import Vehicle
from volery.simulation.swarm import SwarmTask, Traced
from volery.simulation.tallies import Measure
from volery.support.errors import InputError

CONTACT = Measure(
    "a drone touched another, or the ground",
    "lower",
    binary=True,
    of=lambda tallies: tallies["contact"].max(axis=-1),
)
_CONTACT_FIELD = "(tally) contact"
_EXCHANGED = ("body", "setpoint", "wind", "lag", _CONTACT_FIELD)


def with_outside_motion(task: Any, backend: Backend) -> SwarmTask:
    """A copy of a `SwarmTask` that is a `Vehicle`, whose `score` and `trace` fly in `backend`."""
    # Not `model_copy`, which would bring along the equations that the task has already gathered.
    twin = type(task).model_construct(**{name: getattr(task, name) for name in type(task).model_fields})
    twin.__dict__["dynamics"] = "rigid-body"
    builder = ProgramBuilder(twin.swarm_size(), twin.ticks, supplied=["body"])
    traced: Traced = twin.gather(builder)
    if not any(Cell("wind", 0) in phase.results for phase in builder.program.tick):
        raise InputError("--simulator: the task's start should call self.hover, and its move self.fly")

    def begin(me: Agent) -> None:
        setattr(me, _CONTACT_FIELD, 0)
        hand_over(me)

    def hand_over(me: Agent) -> None:
        me.setpoint = twin.setpoint(me)

    builder.setup(begin)
    builder.each_tick(hand_over)
    twin.__dict__["traced"] = traced._replace(simulation=_Flown(builder.program, twin, twin.dt, backend))
    twin.__dict__["_measures"] = {**twin.measures(), "contact": CONTACT}
    return twin


class _Flown(Simulation):
    def __init__(self, program: Program, vehicle: Vehicle, tick: float, backend: Backend) -> None:
        super().__init__(program)
        self._airframe, self._tick, self._backend = vehicle.airframe, tick, backend
        self._steppers: dict[tuple[str, ...], Stepper] = {}

    def final(
        self, fields: Sequence[str], genomes: NDArray[np.floating], scenarios: Floats, compute: Compute
    ) -> dict[str, Floats]:
        stepper, results = self._stepper(fields), self._room(fields, len(genomes), len(scenarios))

        def fly(job: int, check: Callable[[], None]) -> None:
            genome, scenario = divmod(job, len(scenarios))
            episode = stepper.start(genomes[genome], scenarios[scenario])
            self._fly(episode, check)
            for name, values in results.items():
                values[genome, scenario] = episode[name]

        share_out(fly, len(genomes) * len(scenarios), compute)
        return results

    def history(
        self, fields: Sequence[str], genome: NDArray[np.floating], scenarios: Floats, compute: Compute
    ) -> dict[str, Floats]:
        stepper, results = self._stepper(fields), self._room(fields, len(scenarios), self.program.ticks + 1)

        def fly(scenario: int, check: Callable[[], None]) -> None:
            episode = stepper.start(genome, scenarios[scenario])

            def keep() -> None:
                check()
                for name, values in results.items():
                    values[scenario, episode.ticks] = episode[name]

            keep()
            self._fly(episode, keep)

        share_out(fly, len(scenarios), compute)
        return results

    def _stepper(self, fields: Sequence[str]) -> Stepper:
        if (key := tuple(dict.fromkeys([*fields, *_EXCHANGED]))) not in self._steppers:
            self._steppers[key] = Stepper(self.program, key)
        return self._steppers[key]

    def _room(self, fields: Sequence[str], *shape: int) -> dict[str, Floats]:
        sizes: Mapping[str, int] = self.program.sizes
        return {name: np.empty((*shape, self.program.agents, sizes[name]), np.float32) for name in fields}

    def _fly(self, episode: LiveEpisode, after_each_tick: Callable[[], None]) -> None:
        scene = Scene(
            self._airframe, episode["body"].astype(float), episode["lag"][:, 0].astype(float), self._tick
        )
        with self._backend(scene) as physics:
            while not episode.over:
                physics.fly(episode["setpoint"], episode["wind"])
                episode["body"] = physics.bodies
                if np.count_nonzero(physics.touching):
                    # For every drone, since a leader's tallies are not read.
                    episode[_CONTACT_FIELD] = 1
                episode.tick()
                after_each_tick()
