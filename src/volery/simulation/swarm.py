"""Tasks in continuous time, written as one drone's equations and flown by the engine."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PrivateAttr, model_validator

from volery.compiler.agent import Agent, ProgramBuilder
from volery.compiler.digest import program_digest
from volery.compiler.kernel import Simulation
from volery.compiler.onboard import Board, Onboard, split
from volery.compiler.stepper import LiveEpisode, Stepper
from volery.compiler.symbols import column
from volery.engine.compute import Compute
from volery.search.base import Genomes, blocks
from volery.search.vectors import VectorSpace
from volery.simulation import checks
from volery.simulation.motion import OutsideMotion
from volery.simulation.scenarios import Purpose, Scenarios
from volery.simulation.tallies import Measure, Tally, check_tally
from volery.simulation.task import Metric, Scores, Task, Trace, check_trace_size
from volery.support.errors import InputError
from volery.support.limits import MAX_DRONES, MAX_EPISODE_SECONDS
from volery.support.mistakes import explained, is_users

_DRONES_AT_ONCE = {"cpu": 2**17, "cuda": 2**22}
"""Drones in all the episodes whose results are held together. It takes many more to fill a GPU."""
_MOST_IN_A_POPULATION = 4
"""A population that would hold this many times as many is flown in parts."""


class Traced(NamedTuple):
    simulation: Simulation
    onboard: Onboard
    tallies: dict[str, Tally]


class SwarmTask(Task):
    """Each method is one drone's equations, on CasADi symbols, and is called once.

    At each tick every drone runs `move`. Then the leaders run `lead`, and the others `sense`, `control`
    and `judge`. `control` is given only what `sense` returns, and its outputs become fields of the drone.
    """

    duration: float = Field(default=30.0, gt=0, le=MAX_EPISODE_SECONDS)
    """The length of a trial, s."""
    dt: float = Field(default=0.05, ge=0.001, le=10)
    """The length of a tick, s."""

    runs_on_gpu = True
    leaders: ClassVar[int] = 0
    """How many of the first drones fly a script, not the controller."""
    adapters: ClassVar = {
        "illustrator": "volery.tasks.swarm_pictures:SwarmIllustrator",
        "physics": "volery.deploy.physics.swarm:in_physics",
        "firmware": "volery.deploy.firmware.sources:equations_firmware",
    }
    _motion: OutsideMotion | None = PrivateAttr(default=None)

    @abstractmethod
    def swarm_size(self) -> int:
        """The number of drones, leaders included."""

    @abstractmethod
    def start(self, me: Agent) -> None:
        """Set the drone's fields. `position` must be one of them, in two or three dimensions."""

    @abstractmethod
    def move(self, me: Agent) -> None:
        """Advance the drone by a tick."""

    @abstractmethod
    def sense(self, me: Agent) -> Mapping[str, Any]:
        """The controller's inputs."""

    @abstractmethod
    def control(self, board: Board, inputs: Any) -> Mapping[str, Any]:
        """The controller's outputs. `inputs` has an attribute for each of `sense`'s."""

    @abstractmethod
    def judge(self, me: Agent) -> Mapping[str, Tally]:
        """This tick's scores."""

    def lead(self, me: Agent) -> None:
        """Steer a leader."""

    def brief(self, me: Agent) -> Mapping[str, Any]:
        """What a controller is told before the first tick: see `Board.told`."""
        return {}

    def scenery(self, scenarios: Scenarios) -> Mapping[str, NDArray[np.floating]]:
        """The values of `Agent.given`, each (scenarios, drones, size), for what equations cannot lay out."""
        return {}

    def measures(self) -> Mapping[str, Measure]:
        """By default each tally is a metric, reduced over the drones as it is over time."""
        return {name: tally.measure(name) for name, tally in self.traced.tallies.items()}

    def columns(self) -> Mapping[str, Sequence[str]]:
        """The fields that a trace shows, each with the names of its columns."""
        sizes = self.traced.onboard.outputs
        return {
            name: [f"{name}_{n}" for n in range(size)] if size > 1 else [name] for name, size in sizes.items()
        }

    @property
    def ticks(self) -> int:
        return round(self.duration / self.dt)

    @model_validator(mode="after")
    def _fits_the_engine(self) -> Self:
        if not self.leaders < self.swarm_size() <= MAX_DRONES:
            raise ValueError(
                f"needs {self.leaders + 1} to {MAX_DRONES:,} drones in all, not {self.swarm_size():,}"
            )
        if not 1 <= self.ticks <= 2**24:
            raise ValueError(f"duration / dt should give 1 to {2**24:,} ticks, not {self.ticks:,}")
        return self

    def with_motion(self, motion: OutsideMotion) -> Self:
        """A copy whose `score` and `trace` are flown by `motion`."""
        # Not `model_copy`, which would bring along the equations that are already traced.
        settings = {name: getattr(self, name) for name in type(self).model_fields}
        moved = self.model_construct(self.model_fields_set, **settings)
        moved._motion = motion
        return moved

    @cached_property
    def traced(self) -> Traced:
        """The equations, gathered into a program and an on-board step."""
        builder = ProgramBuilder(self.swarm_size(), self.ticks, self._motion.supplied if self._motion else ())
        if not is_users(type(self)):
            return self.gather(builder)
        with explained(type(self)), checks.symbols_are_no_floats():
            traced = self.gather(builder)
        with explained(self.control):
            checks.check_outputs_are_used(builder.program, traced.onboard.outputs)
        checks.check_spelling(builder.program, self)
        return traced

    def gather(self, builder: ProgramBuilder) -> Traced:
        """Add the task's phases to a program. What `sense` returns is kept in the fields `(input) NAME`."""
        controlled = range(self.leaders, self.swarm_size())
        with explained(self.start):
            builder.setup(self.start)
            if builder.program.sizes.get("position") not in (2, 3):
                raise InputError("start should set me.position to two or three numbers")
        if self._motion:
            builder.setup(self._motion.start)
        for step, drones in ((self.move, None), (self.lead, range(self.leaders))):
            with explained(step):
                builder.each_tick(step, drones)
        # The sizes of the inputs, and so of the memory, are known only once `sense` has run.
        with explained(self.sense):
            sensed = checks.named_values("sense", builder.rehearse(self.sense))
            inputs = {name: column(value).numel() for name, value in sensed.items()}
        with explained(self.control):
            onboard = Onboard(
                lambda *given: checks.named_values("control", self.control(*given)), inputs, self.dt
            )
        builder.setup(lambda me: self._switch_on(me, onboard), controlled)
        tallies = builder.each_tick(lambda me: self._think(me, onboard), controlled)
        simulation = self._motion.simulation(self, builder) if self._motion else Simulation(builder.program)
        return Traced(simulation, onboard, tallies)

    def _switch_on(self, me: Agent, onboard: Onboard) -> None:
        briefing = self.brief(me)
        told = column([briefing.get(name, default) for name, default in onboard.told.items()])
        me.onboard_memory = onboard.begin(me.genome(onboard.begin.numel_in(0)), told)

    def _think(self, me: Agent, onboard: Onboard) -> dict[str, Tally]:
        sensed = self.sense(me)
        for name, value in sensed.items():
            setattr(me, f"(input) {name}", value)
        inputs = column(list(sensed.values()))
        delayed = [
            me.past(f"(onboard) {name}", size, steps) for name, (steps, size) in onboard.delays.items()
        ]
        genome = me.genome(onboard.step.numel_in(0))
        me.onboard_memory, to_delay, outputs = onboard.step(
            genome, me.onboard_memory, column(delayed), inputs
        )
        for name, value in split(
            to_delay, {name: size for name, (_, size) in onboard.delays.items()}
        ).items():
            me.delayed(f"(onboard) {name}", value, onboard.delays[name][0])
        with explained(self.control):
            for name, value in split(outputs, onboard.outputs).items():
                setattr(me, name, value)
        with explained(self.judge):
            tallies = dict(checks.named_values("judge", self.judge(me)))
            if not tallies:
                raise InputError("judge should return at least one score")
            if self._motion:
                tallies |= self._motion.judge(me)
            for name, tally in tallies.items():
                check_tally(name, tally)
                me.tally(f"(tally) {name}", tally.value, tally.reduction)
        return tallies

    @cached_property
    def _space(self) -> VectorSpace:
        space = VectorSpace(self.traced.onboard.genes)
        # Every command asks for the space first, so a start that cannot be laid out is refused before any work.
        with explained(self.scenery):
            first = Scenarios.draw(Purpose.EVOLUTION, 0, 1)
            self.traced.simulation.scenarios(first.keys, self.scenery(first))
        with explained(self.columns):
            checks.check_columns(self.traced.simulation.program, self.columns())
        return space

    @cached_property
    def _measures(self) -> Mapping[str, Measure]:
        with explained(self.measures):
            measures = self.measures()
            if is_users(self.measures):
                sample = dict.fromkeys(self.traced.tallies, np.ones((2, 3, self.swarm_size() - self.leaders)))
                with np.errstate(all="ignore"):
                    for name, measure in measures.items():
                        checks.check_measure(name, measure.of(sample), (2, 3))
        return {**measures, **(self._motion.measures if self._motion else {})}

    def digest(self) -> str:
        """A hash of the equations that lead to a score or a trace. It leaves out `scenery` and `measures`."""
        program = self.traced.simulation.program
        fields = ["position", *self.columns(), *(f"(tally) {name}" for name in self.traced.tallies)]
        return program_digest(program, [cell for name in fields for cell in program.cells(name)])

    def space(self) -> VectorSpace:
        return self._space

    def metrics(self) -> Mapping[str, Metric]:
        return self._measures

    def score(
        self, genomes: Genomes, scenarios: Scenarios, metrics: Sequence[str], compute: Compute
    ) -> Scores:
        simulation = self.traced.simulation
        read = self.tallies_read(metrics)
        fields = ["position", *(f"(tally) {name}" for name in read)]
        scores = {name: np.empty((len(genomes), len(scenarios))) for name in metrics}
        at_once = max(64, _DRONES_AT_ONCE[compute.device] // (len(genomes) * self.swarm_size()) // 64 * 64)
        for trials in blocks(len(scenarios), at_once):
            part = scenarios[trials]
            laid_out = simulation.scenarios(part.keys, self.scenery(part))
            room = _MOST_IN_A_POPULATION * _DRONES_AT_ONCE[compute.device] // (len(part) * self.swarm_size())
            for rows in blocks(len(genomes), max(64, room // 64 * 64)):
                final = simulation.final(fields, genomes[rows], laid_out, compute)
                tallies = {
                    name: final[f"(tally) {name}"][:, :, self.leaders :, 0].astype(float, order="C")
                    for name in read
                }
                # A comparison hides NaN, so an episode that broke down is marked by where its drones ended.
                sound = np.isfinite(final["position"]).all(axis=(2, 3))
                for name in metrics:
                    scores[name][rows, trials] = np.where(sound, self._measures[name].of(tallies), np.nan)
        return scores

    def fields_in_time(
        self, genome: NDArray[Any], scenarios: Scenarios, fields: Sequence[str]
    ) -> dict[str, NDArray[np.float32]]:
        """Any of the drones' fields at the start and after each tick: (scenarios, ticks + 1, drones, size)."""
        check_trace_size(self.swarm_size(), self.duration, self.ticks)
        simulation = self.traced.simulation
        return simulation.history(
            fields, genome, simulation.scenarios(scenarios.keys, self.scenery(scenarios)), Compute()
        )

    def tallies_in_time(
        self, genome: NDArray[Any], scenario: Scenarios, names: Sequence[str]
    ) -> dict[str, NDArray[np.float64]]:
        """Each tally as it would stand had the episode ended after each tick: (ticks, controlled drones)."""
        fields = self.fields_in_time(genome, scenario, [f"(tally) {name}" for name in names])
        so_far = np.arange(1, self.ticks + 1)[:, None] / self.ticks
        return {
            name: values[0, 1:, self.leaders :, 0].astype(float)
            / (so_far if self.traced.tallies[name].reduction == "mean" else 1)
            for name, values in zip(names, fields.values(), strict=True)
        }

    def tallies_read(self, metrics: Sequence[str]) -> list[str]:
        """The tallies that these metrics follow from."""
        probe: dict[str, NDArray[np.float64]] = defaultdict(
            lambda: np.ones((0, self.swarm_size() - self.leaders))
        )
        for name in metrics:
            self._measures[name].of(probe)
        return sorted(probe)

    def live(self, genome: NDArray[Any], scenario: Scenarios, fields: Sequence[str]) -> LiveEpisode:
        """The episode that `score` flies, to be run tick by tick, with `fields` open to read and to set."""
        simulation = self.traced.simulation
        (row,) = simulation.scenarios(scenario.keys, self.scenery(scenario))
        return Stepper(simulation.program, fields).start(genome, row)

    def trace(self, genome: NDArray[Any], scenario: Scenarios) -> Trace:
        shown = self.columns()
        fields = {
            name: x[0] for name, x in self.fields_in_time(genome, scenario, ["position", *shown]).items()
        }
        positions = np.pad(fields["position"], ((0, 0), (0, 0), (0, 3 - fields["position"].shape[2])))
        columns = {
            label: fields[name][:, :, n] for name, labels in shown.items() for n, label in enumerate(labels)
        }
        return Trace(np.arange(self.ticks + 1) * self.dt, positions, columns)

    def explain(self, genome: NDArray[Any]) -> str:
        onboard = self.traced.onboard

        def listed(sizes: Mapping[str, int]) -> str:
            return (
                ", ".join(f"{name}[{size}]" if size > 1 else name for name, size in sizes.items()) or "none"
            )

        lines = [
            f"Runs at {1 / self.dt:g} Hz, in {onboard.step.n_instructions():,} operations.",
            f"Inputs:  {listed(onboard.inputs)}",
            f"Outputs: {listed(onboard.outputs)}",
            f"Memory:  {listed(onboard.memory)}",
            f"Genes:   {len(genome)}",
        ]
        for name, values in self._space.named(genome).items():
            few = " ".join(f"{value:.4g}" for value in values.ravel())
            many = f"{' x '.join(map(str, values.shape))} values, {values.min():.3g} to {values.max():.3g}"
            lines.append(f"  {name}: {few if values.size <= 4 else many}")
        return "\n".join(lines)
