"""`Game.step`: one compiled pass that checks a batch of boards and plays a move on each."""

from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from pipeline.errors import InputError, require
from pipeline.game.boards import Boards, Mask, as_array, checked_positions
from pipeline.game.rules import Game


def checked_step(game: Game, given: Any, cells: Any) -> tuple[Boards, Mask, NDArray[np.float32]]:
    numbers, moves = as_array(given), as_array(cells)
    require(
        numbers.shape[1:] == (game.cells,) and moves.shape == numbers.shape[:1],
        f"Give boards of shape (n, {game.cells}) and moves of shape (n,), not {numbers.shape} and "
        f"{moves.shape}.",
    )
    require(moves.dtype.kind in "iuf", "These moves are not numbers. Give cells, from 0.")
    boards = np.ascontiguousarray(
        numbers if numbers.dtype == np.int8 else checked_positions(game, numbers)
    )
    chosen = np.where(moves == np.round(moves), moves, -1).astype(np.int64)
    terminated, has_line = flags = np.empty((2, len(boards)), dtype=bool)
    lines = tuple(np.array(masks, np.uint64) for masks in game.masks_by_seat)
    after, moves_per_row = -boards, np.uint64(len(game.stacks) if game.gravity else 0)
    row = _play(boards, chosen, lines, moves_per_row, after, flags)
    if row < len(boards):
        checked_positions(game, numbers)  # which says what is wrong with a board
        raise InputError(
            f"Move {row}, {moves[row]}, cannot be played on {boards[row].tolist()}. Give a cell "
            "from 0 that `legal_moves` allows."
        )
    return after, terminated, (has_line * game.line_result).astype(np.float32)


@njit(nogil=True)  # type: ignore[untyped-decorator]
def _play(boards: Any, moves: Any, lines: Any, drop: Any, after: Any, flags: Any) -> int:
    """Gives the first row that is no position or has an illegal move, or else their number. Under
    gravity, a cell rests on the one `drop` further on."""
    cells, (for_x, for_o), terminated, has_line = boards.shape[1], lines, flags[0], flags[1]
    for row in range(len(boards)):
        mine, theirs, total, is_bad = np.uint64(0), np.uint64(0), 0, False
        for cell in range(cells):
            mark = boards[row, cell]
            mine |= np.uint64(mark > 0) << np.uint64(cell)
            theirs |= np.uint64(mark < 0) << np.uint64(cell)
            total, is_bad = total + mark, is_bad | (mark > 1) | (mark < -1)
        move = moves[row]
        if is_bad or not -1 <= total <= 0 or not 0 <= move < cells or boards[row, move]:
            return row
        played = mine | np.uint64(1) << np.uint64(move)
        full = ~np.uint64(0) >> np.uint64(64 - cells)
        floating = (played | theirs) << drop & full & ~(mine | theirs) if drop else np.uint64(0)
        was_over, ends = floating != 0, False
        own, other = (for_o, for_x) if total else (for_x, for_o)
        for i in range(len(own)):
            was_over |= mine & own[i] == own[i]
            ends |= played & own[i] == own[i]
        for i in range(len(other)):
            was_over |= theirs & other[i] == other[i]
        if was_over:
            return row
        after[row, move], has_line[row], terminated[row] = -1, ends, ends or played | theirs == full
    return len(boards)
