"""Results as rows of text, the same on a terminal, on a page and in a notebook."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from volery.reporting.wording import (
    counted,
    interval,
    number,
    point_label,
    result_title,
    with_unit,
)
from volery.runs.evaluation import Result
from volery.runs.statistics import Summary
from volery.runs.study import SIGNIFICANCE, Study
from volery.simulation.task import Metric

_BAR_LETTERS = 30
_NAMED = 3
_SURE_SEEDS = 4
"""With fewer for each setting, the rank test cannot reach `SIGNIFICANCE`."""


@dataclass(frozen=True)
class Sheet:
    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""
    words: Sequence[int] = (0,)
    """The columns that hold words, not numbers."""


def result_sheet(result: Result, first: str = "the first controller") -> Sheet:
    means, change = partial(_mean, signed=False), partial(_mean, signed=True)
    bounds, change_bounds = interval, partial(interval, signed=True)
    columns: list[tuple[str, Mapping[str, Summary], Callable[[Summary, Metric], str]]] = [
        ("mean", result.metrics, means),
        ("95% interval", result.metrics, bounds),
        ("p95", result.metrics, lambda summary, metric: number(summary.p95, metric)),
        ("difference", result.differences, change),
        ("95% interval", result.differences, change_bounds),
        ("built-in", result.builtin, means),
        ("gap", result.gaps, change),
        ("95% interval", result.gaps, change_bounds),
    ]
    columns = [column for column in columns if column[1]]
    notes = [
        f"Worst trial: {result.worst_trial}.",
        f"{result.broken_trials:,} trials gave NaN." if result.broken_trials else "",
        f"Differences are from {first}." if result.differences else "",
        f"Not compared with {first}, {_unlike(result.unlike)}." if result.unlike else "",
        f"The gap is {result.simulator} less the built-in simulator, on the same trials."
        if result.gaps
        else "",
    ]
    return Sheet(
        result_title(result),
        ["metric", *(heading for heading, _, _ in columns)],
        [
            [
                with_unit(name, metric),
                *(text(of[name], metric) if name in of else "" for _, of, text in columns),
            ]
            for name, metric in result.definitions.items()
        ],
        " ".join(filter(None, notes)),
    )


def _unlike(settings: Sequence[str]) -> str:
    if "task.name" in settings:
        return "which flies another task"
    more = f" and {len(settings) - _NAMED} more" if len(settings) > _NAMED else ""
    return f"whose task differs in {', '.join(settings[:_NAMED])}{more}: give --on"


def _mean(summary: Summary, metric: Metric, signed: bool) -> str:
    return number(summary.mean, metric, signed)


def grid_sheet(results: Sequence[Result], name: str) -> Sheet:
    """One metric over a whole grid, with bars from zero."""
    metric = results[0].definitions[name]
    controllers = list(dict.fromkeys(result.controller for result in results))
    results = sorted((r for r in results if name in r.metrics), key=lambda r: controllers.index(r.controller))
    means = [result.metrics[name].mean or 0.0 for result in results]
    longest = max(map(abs, means)) or 1
    return Sheet(
        f"{with_unit(name, metric)} over the grid: {metric.better} is better",
        ["controller", "setting", "mean", ""],
        [
            [
                result.controller,
                point_label(result.settings),
                number(result.metrics[name].mean, metric),
                ("#" if mean > 0 else "-") * round(_BAR_LETTERS * abs(mean) / longest),
            ]
            for result, mean in zip(results, means, strict=True)
        ],
        words=(0, 1, 3),
    )


def sufficient_sheets(results: Sequence[Result]) -> Iterator[Sheet]:
    """For each rate that is required, the smallest value of the grid's first setting that meets it."""
    for name, metric in results[0].definitions.items():
        if metric.required is None or not results[0].settings:
            continue
        key = next(iter(results[0].settings))
        rows = [
            [label, *(("none", "") if best is None else (str(best.settings[key]), _rate(best, name)))]
            for label, best in smallest_sufficient(results, name).items()
        ]
        title = f"The smallest {key} with {name} in at least {metric.required:.0%} of trials"
        yield Sheet(title, ["controller", key, name], rows)


def _rate(result: Result, name: str) -> str:
    return number(result.metrics[name].mean, result.definitions[name])


def smallest_sufficient(results: Sequence[Result], name: str) -> dict[str, Result | None]:
    """By controller and the grid's other settings. Values that are not numbers count in the order given."""
    found: dict[str, Result | None] = {}
    for result in (result for result in results if name in result.metrics):
        (key, value), *others = result.settings.items()
        label = ", ".join(filter(None, [result.controller, point_label(dict(others))]))
        best = found.setdefault(label, None)
        if (result.metrics[name].mean or 0) < (result.definitions[name].required or 0):
            continue
        if best is None or (isinstance(value, int | float) and value < best.settings[key]):
            found[label] = result
    return found


def setting_labels(study: Study) -> list[str]:
    return [point_label(point.settings) or "as given" for point in study.manifest.points]


def study_sheets(study: Study) -> Iterator[Sheet]:
    manifest, labels = study.manifest, setting_labels(study)
    metrics = {name: manifest.metrics[name] for name in manifest.headline}
    columns = [
        [
            f"{number(median, metric)} ({number(low, metric)} to {number(high, metric)})"
            if median == median
            else ""
            for low, median, high in study.quartiles(name)
        ]
        for name, metric in metrics.items()
    ]
    yield Sheet(
        "The champions' scores",
        ["setting", "runs", *(with_unit(name, metric) for name, metric in metrics.items())],
        [
            [label, str(len(runs)), *cells]
            for label, runs, *cells in zip(labels, study.scores, *columns, strict=True)
        ],
        "The median over seeds, with the quartiles.",
    )
    rows = [
        [
            test.metric,
            labels[test.setting - 1],
            labels[test.other - 1],
            f"{test.chance_better:.0%}",
            f"{test.p_holm:.2g}",
            "unclear" if test.p_holm >= SIGNIFICANCE else "better" if test.chance_better > 0.5 else "worse",
        ]
        for name in metrics
        for test in study.comparisons
        if test.metric == name
    ]
    if rows:
        few = (
            f" With {counted(manifest.seeds, 'seed')} it never can be."
            if manifest.seeds < _SURE_SEEDS
            else ""
        )
        yield Sheet(
            "Rank tests",
            ["metric", "setting", "against", "wins", "p", "verdict"],
            rows,
            "Wins: how often one of its runs beats one of the other's. p: Mann-Whitney, two-sided, with Holm's "
            f"correction on each metric. A verdict is clear where p is under {SIGNIFICANCE}.{few}",
            words=(0, 1, 2, 5),
        )
