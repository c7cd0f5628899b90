"""Positions of different games in one form: nothing but the lines that can still be completed.

A row has an integer per live line, and zeros after those. Bit 0 says that the side to move can
complete the line, and bit 1 that its opponent can. The further bits are the line's empty cells,
numbered among the board's empty cells.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.game.boards import Boards
from pipeline.game.lines import owned
from pipeline.game.rules import Game
from pipeline.game.symmetries import refined

LiveLines = NDArray[np.int32]  # (n, lines)

SIDE_BITS = 2
_ROUNDS = 3  # fewer than a net's layers, so rows with different keys can be told apart


def live_lines(game: Game, boards: Boards) -> LiveLines:
    """For boards with at most 22 empty cells."""
    empty, incidence = boards == 0, game.incidence.T
    owners = game.owners * (1 + 2 * boards.sum(axis=1, keepdims=True))
    mine, theirs = (((boards == -side) @ incidence == 0) & (owners != -side) for side in (1, -1))
    cells = (empty << empty.cumsum(axis=1) >> 1).astype(np.float32) @ incidence
    codes = (cells.astype(np.int32) << SIDE_BITS | mine | theirs << 1) * (mine | theirs)
    return np.asarray(-np.sort(-codes, axis=1), dtype=np.int32)


def remaining_game(lines: NDArray[np.int32], cells: int) -> Game:
    """The game that is left of one row, with the side to move as X."""
    x, o = ([code >> SIDE_BITS for code in lines.tolist() if code & bit] for bit in (1, 2))
    return game_of_masks(owned((), x, o), cells, "the rest of a game")


def game_of_masks(listed: Any, cells: int, name: str) -> Game:
    return Game(1, cells, listed=listed, has_grid=False, name=name, family="own")


def rows_by_size(boards: NDArray[Any], lines: LiveLines) -> NDArray[np.intp]:
    """An order in which neighbours need about as much padding."""
    size = (boards == 0).sum(axis=1) + 64 * (np.count_nonzero(lines, axis=1) // 8)
    return np.argsort(size, kind="stable")


def row_keys(lines: LiveLines) -> NDArray[np.int64]:
    """(n,): equal for rows that message passing cannot tell apart, and for some more. It is a hash
    of the set of colours, since a net that pools by the maximum cannot count."""
    cells = max(int(lines.max(initial=0)).bit_length() - SIDE_BITS, 1)
    incidence = lines[:, :, None] >> np.arange(SIDE_BITS, SIDE_BITS + cells, dtype=np.int32) & 1
    colours = refined(np.zeros((len(lines), cells)), incidence, lines % (1 << SIDE_BITS), _ROUNDS)
    colours = np.sort(colours * incidence.any(axis=1), axis=1)
    return np.asarray((colours * (np.diff(colours, prepend=0) > 0)).sum(axis=1), dtype=np.int64)
