"""How near a swarm came to failing. A rate of failures cannot show that."""

from volery.simulation.tallies import Measure

MARGINS = {
    "closest": Measure(
        "the least distance between two airborne drones",
        "higher",
        "m",
        least=0,
        reported=False,
        of=lambda t: t["gap"].min(axis=-1),
    ),
    "farthest": Measure(
        "the greatest distance of a drone from all of lower rank",
        "lower",
        "m",
        least=0,
        reported=False,
        of=lambda t: t["stray"].max(axis=-1),
    ),
}
