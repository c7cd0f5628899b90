"""Exact values for a batch of boards, as `api.solve` gives them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pipeline.game.boards import Boards, Mask
from pipeline.game.rules import Game
from pipeline.search.oracle import oracle


@dataclass(frozen=True)
class Solution:
    """The result of best play by both sides, for the side to move: 1 wins, 0 draws and -1 loses.

    Attributes:
        values: int8 (n,), of each board.
        move_values: int8 (n, cells), after each move; -2 if it is illegal.
        optimal: bool (n, cells), the moves that keep the board's value.
        move_distances: int8 (n, cells), the moves to the end with best play, this one included;
            0 if it is illegal. None unless they were asked for.
    """

    values: NDArray[np.int8]
    move_values: NDArray[np.int8]
    optimal: Mask
    move_distances: NDArray[np.int8] | None = None


def solve_boards(game: Game, boards: Boards, distances: bool) -> Solution:
    oracle(game).require_answers()
    exact = oracle(game).moves(boards, distances)
    values, move_values = exact.value, exact.values
    move_distances = exact.distances.astype(np.int8) if distances else None
    return Solution(values, move_values, move_values == values[:, None], move_distances)
