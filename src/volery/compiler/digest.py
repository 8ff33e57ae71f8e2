"""A hash of what a program computes, which tells whether two programs are the same."""

import hashlib
from collections.abc import Sequence

from volery.compiler.graph import Node, reachable
from volery.compiler.program import Cell, Program
from volery.compiler.pruning import pruned


def program_digest(program: Program, outputs: Sequence[Cell]) -> str:
    """Of all that leads to `outputs`, with its constants. The order in which it was traced does not count."""
    setup, tick = pruned(program, outputs)
    hashes: dict[Node, str] = {}
    for node in reachable(value for phase in setup + tick for value in phase.results.values()):
        hashes[node] = _hash((node.op, node.detail, [hashes[arg] for arg in node.args]))
    phases = [
        [(phase.agents, sorted((str(key), hashes[x]) for key, x in phase.results.items())) for phase in part]
        for part in (setup, tick)
    ]
    return _hash((program.agents, program.ticks, phases, program.table.tobytes()))


def _hash(value: object) -> str:
    return hashlib.blake2b(repr(value).encode(), digest_size=16).hexdigest()
