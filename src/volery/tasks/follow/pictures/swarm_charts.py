"""A swarm's figures: how near it came to each way of failing, and how well it knew where its drones were."""

from collections.abc import Iterator

from volery.tasks.charts import Chart, Histograms, Sample
from volery.tasks.follow.task import Follow
from volery.tasks.pictures import Showing, flight_charts

_TITLES = {
    "closest": ("Closest approach", "closest two drones (m)"),
    "farthest": ("Furthest from all lower ranks", "stray (m)"),
    "finding_time": ("Time to find bearings", "until the leader sets off (s)"),
    "localization_error": ("Error of the estimates", "mean error (m)"),
    "shape_error": ("Error of the formation", "mean distance from the places (m)"),
}


def charted_metrics(task: Follow) -> list[str]:
    return [name for name in _TITLES if name in task.metrics()]


def swarm_charts(task: Follow, showing: Showing) -> Iterator[Chart]:
    """Tracks for each film, but curves only for the last, which is the worst: a replay has them all."""
    for number, (which, film) in enumerate(showing.films.items(), 1):
        tracks, *curves = flight_charts(film, which, f"the {which} trial")
        yield from [tracks, *curves] if number == len(showing.films) else [tracks]
    limits = {
        "closest": (task.collision_distance, "Left of the grey line is a collision."),
        "farthest": (task.lost_distance, "Right of the grey line, a drone is lost."),
        "finding_time": (task.late_after, "Right of the grey line, the leader is late."),
    }
    for name in charted_metrics(task):
        (title, label), (limit, meaning) = _TITLES[name], limits.get(name, (None, ""))
        yield Histograms(
            name=f"trials-{name.replace('_', '-')}",
            title=f"{title} in each trial",
            caption=f"Over {len(showing.scenarios):,} trials. {meaning}".strip(),
            x_label=label,
            y_label="share of trials (%)",
            samples=[Sample("champion", showing.values[name])],
            marks=[limit] if limit else [],
            # A lost drone may fly far, and an axis that ended short of the line would hide it among the rest.
            most=1.5 * limit if limit and name != "closest" else None,
        )
