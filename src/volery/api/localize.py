"""`localize`."""

import math
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from volery.runs.controller import Candidate, check_output, entered, task_changes
from volery.runs.experiment import section_of
from volery.runs.layers import Overrides, overlaid
from volery.support.errors import InputError
from volery.support.files import check_not_among
from volery.support.tables import check_replaces_its_like, write_table
from volery.support.validation import naming
from volery.tasks.follow.flight_log import TRUTH, read_flight_log
from volery.tasks.follow.localization import Localization, localized
from volery.tasks.follow.task import Follow

_POSE_COLUMNS = ("t", "x", "y", "heading")
_TRUTH_ERROR = 0.03
"""How far off a log's own truth is taken to be, in m and rad."""


def localize(
    log: str | Path,
    out: str | Path | None = None,
    *,
    controller: str | PathLike[str] | None = None,
    start: Sequence[float] | None = None,
    settings: Overrides = None,
) -> Localization:
    """Run a follower's filter over a recorded flight. `out` is a CSV file for the estimates.

    With a `controller` the filter is that controller's own, as it was tuned. Otherwise it is the polar filter,
    told the noise of `settings`, with or without gyro biases, whichever explains the ranges better.

    `start` is the leader's first x, y and heading. Without it the filter starts from the first row's truth
    or, if the log has none, from the start that best explains the ranges.
    """
    if start is not None and (len(start) != 3 or not all(map(math.isfinite, start))):
        raise InputError("--start: should be three numbers, X,Y,HEADING, in m and rad")
    if out is not None:
        if Path(out).suffix.lower() != ".csv":
            raise InputError(f"--out {out}: should end in .csv")
        check_not_among(Path(out), [Path(log)])
        check_replaces_its_like(Path(out), _POSE_COLUMNS)
    flight = read_flight_log(Path(log))
    pose = None if start is None else (start[0], start[1], start[2])
    if controller is None:
        knows_start = pose is None and all(
            name in flight and math.isfinite(flight[name][0]) for name in TRUTH
        )
        check_output(settings, lambda changes: _untuned_filters(changes, knows_start)[0], _filter_of)
        candidates = _untuned_filters(settings, knows_start)
    else:
        candidates = [entered(controller, None, settings, flies=False, output=_filter_of)]
    results = []
    for candidate in candidates:
        if not isinstance(candidate.task, Follow):
            raise InputError(f"{candidate.name}: is not a follower, so it has no relative filter")
        with naming(log):
            results.append(localized(flight, candidate.task.traced.onboard, candidate.genome, pose))
    result = min(results, key=lambda result: result.range_residual or 0)
    if out is not None:
        columns = dict(zip(_POSE_COLUMNS, (result.times, *result.positions.T, result.headings), strict=True))
        columns |= {} if result.errors is None else {"error": result.errors}
        write_table(Path(out), list(columns), [columns])
    return result


def _filter_of(candidate: Candidate) -> object:
    task = candidate.task
    return (task.controller.filter, task.dt) if isinstance(task, Follow) else task


def _untuned_filters(settings: Overrides, knows_start: bool) -> list[Candidate]:
    sure = dict.fromkeys(["first_position_error", "first_heading_error"] if knows_start else [], _TRUTH_ERROR)
    tables = ({"name": "follow", **sure}, {"name": "follow", **sure, "yaw_rate_bias": 0})
    tasks = [section_of("task", overlaid("task", table, task_changes(settings))) for table in tables]
    return [Candidate("follow", task, task.space().start) for task in tasks]
