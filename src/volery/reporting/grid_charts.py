"""Scores against the settings of a grid."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from volery.reporting.overwriting import check_overwrite, overwriting
from volery.reporting.wording import axis_label, metric_title, on_axis, point_label
from volery.runs.evaluation import Result
from volery.runs.layers import BUILTIN
from volery.runs.metrics import FAILED
from volery.support.errors import InputError
from volery.support.files import replacing
from volery.tasks.charts import Chart, Intervals, Row, Series, Trend

_BASELINE_COLOUR = 6


def comparison_charts(results: Sequence[Result], metrics: Sequence[str]) -> list[Chart]:
    """For each metric, its means and intervals: against a grid's first key, or else controller by controller."""
    return [(_trend if results[0].settings else _intervals)(results, name) for name in metrics]


def telling(results: Sequence[Result], metrics: Sequence[str]) -> list[str]:
    """`failed`, and those of the other metrics in which the results differ, if they do in any."""
    varied = [
        name for name in metrics if len({r.metrics[name].mean for r in results if name in r.metrics}) > 1
    ]
    return [name for name in metrics if name in varied or name == FAILED or not varied]


def _figures(result: Result, name: str) -> list[float]:
    summary = result.metrics[name]
    return [on_axis(value, result.definitions[name]) for value in (summary.mean, summary.low, summary.high)]


def _intervals(results: Sequence[Result], name: str) -> Intervals:
    rows = []
    for number, result in enumerate(result for result in results if name in result.metrics):
        middle, low, high = _figures(result, name)
        rows.append(
            Row(result.controller.removeprefix(BUILTIN), middle, low, high, number and _BASELINE_COLOUR)
        )
    label = axis_label(name, results[0].definitions[name])
    return Intervals(
        name=f"verdict-{name}",
        title=metric_title(name, results[0].definitions[name]),
        x_label=label,
        rows=rows,
    )


def _trend(results: Sequence[Result], name: str) -> Trend:
    key, *others = results[0].settings
    ticks = list({repr(result.settings[key]): result.settings[key] for result in results}.values())
    several = len({result.controller for result in results}) > 1
    lines = defaultdict(list)
    for result in (result for result in results if name in result.metrics):
        parts = [
            result.controller.removeprefix(BUILTIN) * several,
            point_label({k: result.settings[k] for k in others}),
        ]
        lines[", ".join(filter(None, parts))].append(
            [ticks.index(result.settings[key]), *_figures(result, name)]
        )
    series = []
    for number, (label, points) in enumerate(lines.items()):
        places, means, low, high = np.array(points).T
        series.append(Series(label, places.astype(int), means, number, (low, high)))
    return Trend(
        name=f"grid-{name}",
        title=metric_title(name, results[0].definitions[name]),
        x_label=key,
        y_label=axis_label(name, results[0].definitions[name]),
        series=series,
        ticks=ticks,
    )


def plot_format(path: Path) -> str:
    """Refuses a file that a plot cannot, or should not, be written to."""
    from volery.reporting.figures import FORMATS

    if (kind := path.suffix.lower().removeprefix(".")) not in FORMATS:
        raise InputError(f"--plot {path}: should end in {' or '.join(f'.{kind}' for kind in FORMATS)}")
    check_overwrite(path)
    return kind


def write_plot(path: Path, results: Sequence[Result], metrics: Sequence[str]) -> None:
    from volery.reporting.figures import rendered

    kind = plot_format(path)
    content = rendered(comparison_charts(results, metrics), [kind])[kind]
    with overwriting(path), replacing(path) as scratch:
        scratch.write_bytes(content)
