"""The compiled lawn. A square or a vector is one integer, `8 * first + second`."""

import numpy as np
from numpy.typing import NDArray

from volery.engine.jit import jit
from volery.search.gp.interpreter import DONE, Machine, answer, argument, begin, load, wanted

SIDE = 8
SQUARES = SIDE * SIDE
LEFT, MOW, FROG, V8A, PROGN = range(5)
START = 4 * SIDE + 4


def _joined(first: NDArray[np.int64], second: NDArray[np.int64]) -> NDArray[np.uint8]:
    return (first % SIDE * SIDE + second % SIDE).astype(np.uint8)


_ahead, _left = np.divmod(np.arange(SQUARES), SIDE)
_SUM = _joined(_ahead[:, None] + _ahead, _left[:, None] + _left)
# (ahead, left) as (east, north), for a mower that faces north, west, south and east.
_TURNED = _joined(np.array([-_left, -_ahead, _left, _ahead]), np.array([_ahead, -_left, -_ahead, _left]))

# A table stands in for branches on the primitive, which the processor cannot predict in a program that runs once.
_ALL, _ONE_AHEAD = SQUARES - 1, SIDE
_TURNS, _MOVES, _FIXED_JUMP, _JUMPS_BY_FIRST, _GIVES_FIRST, _GIVES_SECOND = range(6)
_RULES = np.array(
    [
        (1, 0, 0, 0, 0, 0),  # left
        (0, 1, _ONE_AHEAD, 0, 0, 0),  # mow
        (0, 1, 0, _ALL, _ALL, 0),  # frog
        (0, 0, 0, 0, _ALL, _ALL),  # v8a
        (0, 0, 0, 0, 0, _ALL),  # progn
    ]
)


@jit(allocates=False)
def mow(
    machine: Machine,
    genomes: NDArray[np.int32],
    most_turns: int,
    most_moves: int,
    totals: NDArray[np.int64],
    trail: NDArray[np.int64],
) -> None:
    """Run each program once; `totals` gets its squares mown, turns and moves.

    Unless it is empty, `trail[n]` gets the square, the turns and the squares mown after n turns and moves.
    """
    for index in range(len(genomes)):
        load(machine, genomes[index])
        square = np.uint8(START)
        cut = mown = turns = moves = 0
        at = begin(machine)
        while at != DONE and turns < most_turns and moves < most_moves:
            code = wanted(machine, at)
            first, second = int(argument(machine, at, 0)), int(argument(machine, at, 1))
            jump = first & _RULES[code, _JUMPS_BY_FIRST] | _RULES[code, _FIXED_JUMP]
            square = _SUM[square, _TURNED[turns & 3, np.uint8(jump)]]
            moved = _RULES[code, _MOVES]
            mown += moved & ~(cut >> square)
            cut |= moved << square
            moves += moved
            turns += _RULES[code, _TURNS]
            if len(trail):
                step = turns + moves
                trail[step, 0], trail[step, 1], trail[step, 2] = square, turns, mown
            first &= _RULES[code, _GIVES_FIRST]
            second &= _RULES[code, _GIVES_SECOND]
            at = answer(machine, at, float(_SUM[np.uint8(first), np.uint8(second)]))
        totals[index, 0], totals[index, 1], totals[index, 2] = mown, turns, moves
