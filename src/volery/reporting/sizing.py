"""The smallest value of a setting, such as a fleet's size, that meets a required rate."""

from collections import defaultdict
from collections.abc import Sequence
from numbers import Real
from typing import Any, NamedTuple

from volery.reporting.wording import point_label
from volery.runs.evaluation import Result
from volery.runs.statistics import trials_to_tell
from volery.support.errors import InputError, suggestion

_USUAL_RATE = 0.95
"""Of good outcomes, where the task requires no other."""


class Smallest(NamedTuple):
    result: Result | None
    unsettled: list[Result]
    """Those no larger than it whose interval holds the required rate, so that more trials could change the answer."""


def _good_share(result: Result, name: str) -> tuple[float, float, float, float]:
    """The share of good outcomes, its interval, and the share that is required."""
    metric, summary = result.definitions[name], result.metrics[name]
    rate, low, high = summary.mean or 0.0, summary.low or 0.0, summary.high or 0.0
    shares = (rate, low, high) if metric.better == "higher" else (1 - rate, 1 - high, 1 - low)
    return (*shares, metric.required or _USUAL_RATE)


def trials_to_settle(result: Result, name: str) -> int | None:
    rate, _, _, required = _good_share(result, name)
    return trials_to_tell(rate, required)


def smallest_sufficient(results: Sequence[Result], name: str) -> dict[str, Smallest]:
    """By controller and the grid's other settings. Values that are not numbers count in the order given."""
    rates = {known for result in results for known, metric in result.definitions.items() if metric.binary}
    if name not in rates:
        raise InputError(
            f"smallest: {name!r} is no rate among these results. {suggestion(name, sorted(rates))}"
        )
    if not results[0].settings:
        raise InputError("smallest: needs the results of a grid, such as grid={'task.drones': [2, 4, 8]}")
    lines: dict[str, list[tuple[Any, Result]]] = defaultdict(list)
    for result in (result for result in results if name in result.metrics):
        (_, value), *others = result.settings.items()
        lines[", ".join(filter(None, [result.controller, point_label(dict(others))]))].append((value, result))
    for line in lines.values():
        if all(isinstance(value, Real) for value, _ in line):
            line.sort(key=lambda point: point[0])
    return {label: _first_sufficient([result for _, result in line], name) for label, line in lines.items()}


def _first_sufficient(results: Sequence[Result], name: str) -> Smallest:
    unsettled = []
    for result in results:
        rate, low, high, required = _good_share(result, name)
        if low < required <= high:
            unsettled.append(result)
        # Too few trials can prove nothing, and then the best answer is the first that never missed.
        if low >= required or rate == 1:
            return Smallest(result, unsettled)
    return Smallest(None, unsettled)
