"""How results are put into words, on the terminal and on a page."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from volery.runs.evaluation import Result
from volery.runs.statistics import Summary
from volery.simulation.task import Metric


def number(value: float | None, metric: Metric, signed: bool = False) -> str:
    if value is None:
        return ""
    sign = "+" if signed else ""
    if metric.binary:
        return f"{value:{sign}.2%}"
    return f"{value:{sign},.0f}" if abs(value) >= 1000 else f"{value:{sign}.4g}"


def interval(summary: Summary, metric: Metric, signed: bool = False) -> str:
    return (
        ""
        if summary.low is None
        else f"{number(summary.low, metric, signed)} to {number(summary.high, metric, signed)}"
    )


def result_title(result: Result) -> str:
    point = "".join(f", {key}={value}" for key, value in result.settings.items())
    where = f" in {result.simulator}" if result.simulator else ""
    return f"{result.controller}{point}: {counted(result.trials, 'trial')}{where}"


def shortened(text: str, letters: int) -> str:
    """On one line, with the middle left out if it is too long: names often differ only at one end."""
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    if len(text) <= letters:
        return text
    return f"{text[: letters // 2]}\N{HORIZONTAL ELLIPSIS}{text[len(text) - (letters - 1) // 2 :]}"


def point_label(point: Mapping[str, Any]) -> str:
    """A point of a grid, with each key cut to its last part where that is clear."""
    short = [key.rpartition(".")[2] for key in point]
    keys = short if len(set(short)) == len(short) else list(point)
    return ", ".join(f"{key}={value}" for key, value in zip(keys, point.values(), strict=True))


def with_unit(name: str, metric: Metric) -> str:
    return f"{name} ({metric.unit})" if metric.unit else name


def metric_title(name: str, metric: Metric) -> str:
    return f"{name.replace('_', ' ').capitalize()}: {metric.better} is better"


def axis_label(name: str, metric: Metric) -> str:
    unit = "% of trials" if metric.binary else metric.unit.replace("s2", "s\N{SUPERSCRIPT TWO}")
    return name.replace("_", " ") + (f" ({unit})" if unit else "")


def on_axis(value: float | None, metric: Metric) -> float:
    """A value in the unit of `axis_label`."""
    return math.nan if value is None else value * (100 if metric.binary else 1)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def standing(result: Result, name: str) -> str:
    """ "better" or "worse" than the first controller, or empty where the paired interval holds zero."""
    difference = result.differences.get(name)
    if difference is None or difference.low is None or difference.high is None:
        return ""
    if difference.low <= 0 <= difference.high:
        return ""
    return "better" if (difference.low > 0) == (result.definitions[name].better == "higher") else "worse"
