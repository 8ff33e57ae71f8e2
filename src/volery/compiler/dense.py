"""A dense layer as loops, in tiles that keep the sums in registers."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from volery.compiler.graph import Node
from volery.compiler.loops import Dense, Reader
from volery.compiler.scratch import Scratch, Workspace
from volery.compiler.statements import Loop, Statement, Stores


class Tile(NamedTuple):
    """How many of each are worked on together. It changes no result."""

    agents: int
    sums: int
    """Agents times units. With a register for each weight and one for an input, they should fill the registers."""
    inputs: int
    """So few that the agents' inputs stay in the first-level cache while the weights stream by."""


ONE_AT_A_TIME = Tile(agents=1, sums=4, inputs=2**20)
_MOST_UNITS = 8
"""Enough separate sums to hide a multiply-add's latency."""
_ACTIVATED_TOGETHER = 4


def dense_layer(
    layer: Dense,
    arrays: Sequence[Scratch],
    result: Scratch,
    gene: Reader,
    work: Workspace,
    agents: range | None,
    tile: Tile,
) -> list[Statement]:
    """For all of `agents`, or without them for the present one."""
    index = work.graph.index

    def in_blocks(span: range, size: int, block: Callable[[Node, int], list[Statement]]) -> list[Statement]:
        """`block(first, count)` for each whole block, and then for the rest."""
        (blocks, rest), number = divmod(len(span), size), work.counter()
        whole = (
            [Loop(number, index(0), index(blocks), block(number * size + span.start, size))] if blocks else []
        )
        return [*whole, *(block(index(span.stop - rest), rest) if rest else [])]

    def for_group(first: Node, size: int) -> list[Statement]:
        group = [first + n for n in range(size)]

        def tiled(
            unit: Node, units: int, low: Node, inputs: int, opens: bool, closes: bool
        ) -> list[Statement]:
            sums = {(agent, n): work.local() for agent in group for n in range(units)}
            places = {(agent, n): result.of(agent).place(unit + n) for agent, n in sums}
            i = work.counter()

            def start(agent: Node, n: int) -> Node:
                if not opens:
                    return places[agent, n].load()
                return arrays[1].of(agent)(unit, n) if layer.biases is None else gene(unit, layer.biases + n)

            def added(agent: Node, n: int) -> Node:
                weight = gene(unit * layer.inputs + i, layer.weights + n * layer.inputs)
                return weight.apply("fma", arrays[0].of(agent)(i, 0), sums[agent, n].load())

            def finished(total: Node) -> Node:
                return layer.body.applied(carried=[total])[0] if closes else total

            # A few at a time, since the sums leave the activation few registers.
            keys = list(sums)
            ends = [keys[n : n + _ACTIVATED_TOGETHER] for n in range(0, len(keys), _ACTIVATED_TOGETHER)]
            return [
                Stores({place: start(*key) for key, place in sums.items()}),
                Loop(i, low, low + inputs, [Stores({place: added(*key) for key, place in sums.items()})]),
                *(Stores({places[key]: finished(sums[key].load()) for key in some}) for some in ends),
            ]

        def over(low: Node, inputs: int, opens: bool = False, closes: bool = False) -> list[Statement]:
            return in_blocks(
                range(layer.units),
                min(tile.sums // size, _MOST_UNITS),
                lambda unit, units: tiled(unit, units, low, inputs, opens, closes),
            )

        if layer.inputs <= tile.inputs:
            return over(index(0), layer.inputs, opens=True, closes=True)
        last = (layer.inputs - 1) // tile.inputs * tile.inputs
        return [
            *over(index(0), tile.inputs, opens=True),
            *in_blocks(range(tile.inputs, last), tile.inputs, over),
            *over(index(last), layer.inputs - last, closes=True),
        ]

    return for_group(result.agent, 1) if agents is None else in_blocks(agents, tile.agents, for_group)
