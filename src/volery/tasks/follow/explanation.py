"""A swarm's controller in words."""

import textwrap
from collections.abc import Iterator, Mapping

import numpy as np
from numpy.typing import NDArray

from volery.tasks.follow.formations import Formation
from volery.tasks.follow.swarm.member import AssumedNoise, Member

_WIDTH = 100
_MOST_LISTED = 5
"""Values of one gene."""


def explained(
    member: Member, formation: Formation | None, dt: float, genes: Mapping[str, NDArray[np.floating]]
) -> str:
    """`formation` is None over a single link."""
    if formation is None:
        flight, landing = "Each follower runs it, and hears only the drone ahead", ""
    else:
        shape = f"a {formation.shape}" if isinstance(formation.shape, str) else "the given places"
        flight = f"Every drone runs it, the leader too, and hears all the others. They fly in {shape}"
        landing = (
            f" It lands after {member.hover_timeout:g} s of that, or as long with no word of the leader."
        )
    assumed = dict(member)["filter"]
    unused = "formation_" if formation is None or formation.is_chain else "chain_"
    parts = {
        "Flight": f"{flight}. It steps at {1 / dt:g} Hz.",
        "Steering": type(member).__doc__,
        "Filter": ("" if type(assumed) is AssumedNoise else f"{type(assumed).__doc__} ")
        + f"It assumes a noise of {assumed.range_noise:g} m on ranges "
        + f"and {assumed.yaw_rate_noise:g} rad/s on yaw rates.",
        "Guards": f"It commands at most {member.max_speed:g} m/s on each axis. It hovers after "
        f"{member.message_timeout:g} s without its sensors or a drone to follow, or {member.range_timeout:g} s "
        f"without a range.{landing}",
        "Genes": f"{sum(values.size for values in genes.values())}. "
        + "In SI units or as factors, less those for other formations: "
        + ", ".join(_constants(genes, unused))
        + ".",
    }
    return "\n".join(
        textwrap.fill(f"{label + ':':10}{text}", _WIDTH, subsequent_indent=" " * 10, break_on_hyphens=False)
        for label, text in parts.items()
    )


def _constants(genes: Mapping[str, NDArray[np.floating]], unused: str) -> Iterator[str]:
    """With their logarithms undone."""
    for gene, values in genes.items():
        name = gene.removeprefix("log_")
        if name.startswith(unused):
            continue
        if values.size > _MOST_LISTED:
            yield f"{name}[{'x'.join(map(str, values.shape))}]"
        else:
            plain = np.ravel(values if name == gene else np.exp(values))
            yield f"{name}={'/'.join(f'{value:.3g}' for value in plain)}"
