"""Test whether a board under gravity can be reached by alternating moves."""

import numpy as np

from pipeline.game.boards import Boards, Mask
from pipeline.game.rules import Game
from pipeline.search.kernels import Array, kernel

# On a very wide board the search could take years. Connect Four has fewer states than this.
_MOST_STATES = 1 << 21


def has_an_order(game: Game, boards: Boards) -> Mask:
    """(n,): whether taking turns can lead to each board, with the opponent moving last.

    The boards have no floating stone, and lines are ignored.
    """
    found = np.ones(len(boards), dtype=bool)
    if game.gravity:
        _find_orders(np.require(boards, np.int8, ["C", "W"]), game.stacks, found)
    return found


@kernel
def _find_orders(boards: Array, stacks: Array, found: Array) -> None:
    """Depth-first search backwards: remove top stones of alternating sides until none is left."""
    columns = len(stacks)
    heights, taken_from = np.empty(columns, np.int64), np.empty(boards.shape[1] + 1, np.int64)
    for i in range(len(boards)):
        for column in range(columns):
            heights[column] = 0
            for cell in stacks[column]:
                heights[column] += boards[i, cell] != 0
        stones, depth, taken = heights.sum(), 0, 0  # `taken` has a bit per cell
        seen, taken_from[0] = {taken}, -1
        while 0 <= depth < stones and len(seen) < _MOST_STATES:
            column = taken_from[depth] = taken_from[depth] + 1
            if column == columns:  # a dead end, so the last stone goes back
                depth -= 1
                if depth >= 0:
                    column = taken_from[depth]
                    taken ^= 1 << stacks[column, heights[column]]
                    heights[column] += 1
            elif heights[column]:
                top = stacks[column, heights[column] - 1]
                if boards[i, top] == 2 * (depth & 1) - 1 and taken | 1 << top not in seen:
                    taken |= 1 << top
                    seen.add(taken)
                    heights[column] -= 1
                    depth += 1
                    taken_from[depth] = -1
        found[i] = depth >= 0
