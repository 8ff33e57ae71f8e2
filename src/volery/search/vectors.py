"""Genomes that are vectors of bounded real numbers."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from volery.compiler.onboard import Genes, split
from volery.search.base import Genomes, Space, blocks
from volery.support.errors import InputError, suggestion


class VectorSpace(Space):
    """Named parts, joined into one float32 vector. `low`, `start` and the like have a value for each gene."""

    def __init__(self, parts: Sequence[Genes]) -> None:
        self.parts = {part.name: part for part in parts}

        def each(attribute: str) -> NDArray[np.float64]:
            values = (np.broadcast_to(getattr(part, attribute), part.shape).ravel() for part in parts)
            return np.concatenate([np.zeros(0), *values])

        self.low, self.high, self.start = each("low"), each("high"), each("start")
        self.scatter, self.scale = each("scatter"), each("scale")
        self.size = len(self.low)
        places = self.named(np.arange(self.size))
        self.choices = {int(places[part.name]): np.array(part.options) for part in parts if part.options}
        """The values allowed, for the genes that are choices."""

    def named(self, genome: NDArray[Any]) -> dict[str, NDArray[Any]]:
        flat = split(genome, {name: part.size for name, part in self.parts.items()})
        return {name: values.reshape(self.parts[name].shape) for name, values in flat.items()}

    def legal(self, points: ArrayLike) -> Genomes:
        """The nearest genomes to these rows: clipped to the bounds, with each choice at its nearest option."""
        genomes = np.clip(points, self.low, self.high).astype(np.float32)
        for gene, options in self.choices.items():
            genomes[:, gene] = options[np.abs(genomes[:, gene, None] - options).argmin(axis=1)]
        return genomes

    def uniform(self, count: int, rng: np.random.Generator) -> Genomes:
        genomes = np.empty((count, self.size), np.float32)
        for rows in blocks(count):
            points = rng.uniform(self.low, self.high, genomes[rows].shape)
            for gene, options in self.choices.items():
                points[:, gene] = rng.choice(options, len(points))
            genomes[rows] = self.legal(points)
        return genomes

    def first_point(self, seeds: Genomes | None, rng: np.random.Generator) -> NDArray[np.float64]:
        """Where a search that moves one point begins."""
        return (
            self.start + self.scatter * rng.standard_normal(self.size)
            if seeds is None
            else seeds[0].astype(float)
        )

    def encode(self, genome: NDArray[Any]) -> dict[str, Any]:
        # Through text, since that gives the shortest decimals that restore each float32.
        shortest = genome.astype(np.float32).astype(str).astype(float)
        return {name: values.tolist() for name, values in self.named(shortest).items()}

    def decode(self, data: Any) -> NDArray[np.float32]:
        if not isinstance(data, Mapping):
            raise InputError("genome: should be a table of named genes")
        for name in data.keys() - self.parts.keys():
            raise InputError(f"genome.{name}: unknown genes. {suggestion(name, self.parts)}")
        return np.concatenate(
            [np.zeros(0, np.float32), *(_checked(p, data.get(p.name)) for p in self.parts.values())]
        )


def _checked(part: Genes, given: Any) -> NDArray[np.float32]:
    try:
        with np.errstate(over="ignore"):
            values = np.array(given, np.float32)
    except (TypeError, ValueError, OverflowError):
        values = None
    if given is None or values is None or values.shape != part.shape:
        wanted = f"{' by '.join(map(str, part.shape))} numbers" if part.shape else "a number"
        raise InputError(f"genome.{part.name}: should be {wanted}")
    if part.options and values not in np.array(part.options, np.float32):
        raise InputError(f"genome.{part.name}: should be one of {list(part.options)}")
    if not np.all((values >= np.float32(part.low)) & (values <= np.float32(part.high))):
        raise InputError(f"genome.{part.name}: should lie between {part.low:g} and {part.high:g}")
    return values.ravel()
