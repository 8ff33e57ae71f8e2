"""An experiment: a preset or file with its changes, checked whole before anything runs."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

from volery.runs import layers
from volery.runs.layers import BUILTIN, Overrides, Table
from volery.runs.plan import FORMAT, Plan, RankingPlan, StagePlan
from volery.search.base import Search
from volery.simulation.task import Task
from volery.support.errors import InputError, suggestion
from volery.support.files import read_toml
from volery.support.mistakes import explained
from volery.support.settings import Settings
from volery.support.validation import naming, validated
from volery.tasks import catalog

EXPERIMENT_FILE = "experiment.toml"
_SECTIONS = tuple(layers.NAMING_KEYS)
_CHANGES = {"task": "task", "training": "task", "search": "search"}
"""The tables that a stage may hold, and the section that each changes."""


@dataclass(frozen=True)
class RankingStep:
    plan: RankingPlan
    task: Task


@dataclass(frozen=True)
class Stage:
    name: str
    generations: range
    """Counted from 0 over the whole run."""
    start: tuple[str, ...] | None
    task: Task
    training: Task
    """What the search flies."""
    search: Search[Any]
    rankings: tuple[RankingStep, ...]

    @property
    def objectives(self) -> tuple[str, ...]:
        return self.search.objectives or (next(iter(self.training.metrics())),)


@dataclass(frozen=True)
class Experiment:
    name: str
    plan: Plan
    """With every setting of `task` and `search` resolved."""
    task: Task
    search: Search[Any]
    stages: tuple[Stage, ...]
    inferred: Table
    """The controller's settings that were left to follow the task's."""

    @classmethod
    def load(cls, source: str | Path, overrides: Overrides = None, seed: int | None = None) -> "Experiment":
        """From a preset's name or a TOML file. This runs a user's own module, if the file names one."""
        with naming(source):
            changes = layers.nested(overrides) | ({} if seed is None else {"seed": seed})
            return cls.resolve(Path(source).stem, changed(read_tables(source), changes, Path()))

    @classmethod
    def resolve(cls, name: str, tables: Table) -> "Experiment":
        plan = validated(Plan, tables)
        task, search = (section_of(section, getattr(plan, section)) for section in _SECTIONS)
        inferred = _inferred(task.controller, plan.task.get("controller", {}))
        plan = plan.model_copy(update={"task": table_of(task), "search": table_of(search)})
        plans = plan.stages or (StagePlan(name="evolution"),)
        spans = _spans(plans, plan.planned_generations or search.generations, search.generations)
        _check_names(plan, plans)
        stages = tuple(_stage(plan, *pair) for pair in zip(plans, spans, strict=True))
        return cls(name, plan, task, search, stages, {"task": {"controller": inferred}})

    def tasks(self) -> list[Task]:
        """Every task that a run flies."""
        return [task for s in self.stages for task in (s.task, s.training, *(r.task for r in s.rankings))]

    def tables(self, move: Callable[[Path], Path] = lambda file: file) -> Table:
        """Every setting but the inferred, with each file that it names where `move` puts it."""
        tables, whole = layers.without(table_of(self.plan), self.inferred), table_of(self.plan)
        for part in (tables, *tables["stages"], *tables["rankings"]):
            for key, section in ((key, section) for key, section in _CHANGES.items() if key in part):
                files = layers.files_named(
                    section, part[key], layers.class_of(section, whole[section] | part[key])
                )
                part[key] = layers.with_files(
                    section, part[key], {name: move(file) for name, file in files.items()}
                )
        return tables


def table_of(settings: Settings) -> Table:
    return settings.model_dump(mode="json", exclude_none=True, serialize_as_any=True)


def _inferred(settings: Settings, given: Table) -> Table:
    fields = type(settings).model_fields
    return {
        name: _inferred(value, given.get(name, {})) if isinstance(value, Settings) else value
        for name, value in settings
        if isinstance(value, Settings) or (fields[name].default is None and name not in given)
    }


def section_of(section: str, table: Table) -> Any:
    """The task or the search that a table describes."""
    with explained():
        return validated(layers.class_of(section, table), table, section)


def check_format(table: Table) -> None:
    version = table.get("format", FORMAT)
    if not isinstance(version, int | float) or version < 1:
        raise InputError(f"format: should be a whole number from 1, not {version!r:.60}")
    if version > FORMAT:
        raise InputError(f"format {version} needs a newer Volery; this one reads format {FORMAT}")


def read_tables(source: str | Path) -> Table:
    """What a preset or file says, laid over the preset that it extends."""
    presets = catalog.presets()
    path = presets.get(str(source), Path(source))
    if path.is_dir():
        raise InputError(
            f"is a folder; name a preset or an experiment file, such as {path / EXPERIMENT_FILE}"
        )
    if not path.exists():
        raise InputError(f"no such preset or file. {suggestion(str(source), presets)}")
    tables = read_toml(path)
    check_format(tables)
    parent = tables.pop("extends", None)
    if parent is not None and str(parent) not in presets:
        raise InputError(f"extends: {parent!r} is no preset. {suggestion(str(parent), presets)}")
    return changed(read_tables(parent) if parent else {}, tables, path.parent)


def changed(base: Table, over: Table, folder: Path) -> Table:
    """`over` laid on `base`, with its files relative to `folder`. Its task and search hold in every old stage."""
    for key in over.keys() - Plan.model_fields.keys():
        homes = [s for s in _SECTIONS if s in base and key in layers.class_of(s, base[s]).model_fields]
        hint = (
            f"Did you mean '{homes[0]}.{key}'?" if homes else suggestion(key, [*Plan.model_fields, "extends"])
        )
        raise InputError(f"{key}: unknown setting. {hint}")
    tables = layers.merged(base, {key: value for key, value in over.items() if key not in _SECTIONS})
    for section in (section for section in _SECTIONS if section in over):
        old, new = base.get(section, {}), over[section]
        new = layers.anchored(section, new, folder, old) if isinstance(new, dict) else new
        tables[section] = layers.overlaid(section, old, new)
        if "stages" not in over:
            schema = layers.class_of(section, tables[section])
            tables["stages"] = [_yielding(stage, section, new, schema) for stage in tables.get("stages", ())]
    plan = validated(Plan, tables)
    for key in over.keys() & {"stages", "rankings"}:
        tables[key] = [
            part
            | {
                k: layers.anchored(s, part[k], folder, getattr(plan, s))
                for k, s in _CHANGES.items()
                if k in part
            }
            for part in over[key]
        ]
    return tables


def _yielding(stage: Table, section: str, new: Table, schema: type[Settings]) -> Table:
    """The stage, less its changes that `new` replaces, and those that a new task or algorithm does not know."""

    def yielded(changes: Table) -> Table:
        kept = {name: x for name, x in layers.without(changes, new).items() if name in schema.model_fields}
        # A bundle that the stage chooses would otherwise bring its own values back.
        brought = {name for key in schema.bundles.keys() & kept.keys() for name in _brought(schema, key)}
        return kept | {name: value for name, value in new.items() if name in brought}

    return stage | {key: yielded(changes) for key, changes in stage.items() if _CHANGES.get(key) == section}


def _brought(schema: type[Settings], setting: str) -> set[str]:
    return {name for defaults in schema.bundles[setting].values() for name in defaults}


def _spans(stages: tuple[StagePlan, ...], planned: int, total: int) -> list[range]:
    shares = list(accumulate(Fraction(stage.share) for stage in stages))
    ends = [math.floor(min(planned, total) * share / shares[-1]) for share in shares[:-1]]
    return [range(*pair) for pair in pairwise([0, *ends, total])]


def _stage(plan: Plan, stage: StagePlan, generations: range) -> Stage:
    def ranking(entry: RankingPlan) -> RankingStep:
        return RankingStep(entry, section_of("task", layers.overlaid("task", tables["task"], entry.task)))

    with naming(f"stage {stage.name!r}" if plan.stages else "search"):
        if "generations" in stage.search:
            raise InputError(
                "search.generations is the total of all stages; give a stage its `share` instead"
            )
        tables = {s: layers.overlaid(s, getattr(plan, s), getattr(stage, s)) for s in _SECTIONS}
        task, search = (section_of(section, tables[section]) for section in _SECTIONS)
        training = (
            section_of("task", layers.overlaid("task", tables["task"], stage.training))
            if stage.training
            else task
        )
        rankings = tuple(ranking(entry) for entry in plan.rankings if entry.after == stage.name)
    return Stage(stage.name, generations, stage.start, task, training, search, rankings)


def _check_names(plan: Plan, stages: tuple[StagePlan, ...]) -> None:
    """Each stage and ranking has a name of its own, and names only what comes before it."""
    known = [BUILTIN + name for name in catalog.builtins()]
    names = [stage.name for stage in stages]

    def check(key: str, used: tuple[str, ...] | None, allowed: list[str]) -> None:
        for name in set(used or ()).difference(allowed):
            raise InputError(f"{key}: nothing before it is named {name!r}. {suggestion(name, allowed)}")

    def introduce(name: str) -> None:
        if name in known or name == "champion":
            raise InputError(f"the name {name!r} is taken; each stage and ranking needs its own")
        known.append(name)

    check("rankings.after", tuple(ranking.after for ranking in plan.rankings), names)
    for stage in stages:
        check("stages.start", stage.start, known)
        introduce(stage.name)
        for ranking in (ranking for ranking in plan.rankings if ranking.after == stage.name):
            check("rankings.among", ranking.among, known)
            introduce(ranking.name)
    check("champion.among", plan.champion.among, known)
