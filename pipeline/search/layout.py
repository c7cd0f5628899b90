"""Where each board lives in the solver's table, and how much memory that takes.

A *layer* holds the boards of one game length. Its *rows* are sets of occupied cells, one per
symmetry class of such sets. Its *columns* are patterns: bit i of a pattern says whether the
row's i-th occupied cell belongs to the side to move.
"""

from dataclasses import dataclass
from functools import lru_cache
from math import comb

import numpy as np
from numpy.typing import NDArray

from pipeline.errors import require
from pipeline.game.rules import Game
from pipeline.memory import gigabytes, memory_limit
from pipeline.search import layer_kernels

MAX_SOLVED_CELLS = 30  # patterns are 32-bit integers

_INDEX_BYTES_PER_MASK = 14


@dataclass(frozen=True)
class Layout:
    """The index tables of one game. A *mask* is a set of cells, one bit each."""

    images: NDArray[np.int64]  # (symmetries, cells): where each cell goes
    line_masks: NDArray[np.int64]  # (lines,)
    row_of: NDArray[np.int32]  # (masks,): the row of an occupied set's class
    turn_of: NDArray[np.int8]  # (masks,): the symmetry that takes the set to that row's
    rank: NDArray[np.int32]  # (masks,): a pattern's column
    rows: list[NDArray[np.int32]]  # per layer: each row's mask
    patterns: list[NDArray[np.int32]]  # per layer: each column's pattern
    offsets: NDArray[np.int64]  # (layers + 1,): where each layer starts in the table
    widths: NDArray[np.int64]  # (layers,): columns per layer


@lru_cache(maxsize=4)
def layout_of(game: Game) -> Layout:
    require_solvable(game)
    images = np.argsort(game.symmetries, axis=1)
    row_of, turn_of, rank, size = layer_kernels.index_masks(images)
    layers = range(game.cells + 1)
    kept = np.flatnonzero(turn_of == 0).astype(np.int32)
    kept_size = size[kept]
    rows = [kept[kept_size == length] for length in layers]
    patterns = [np.flatnonzero(size[: 1 << n] == n // 2).astype(np.int32) for n in layers]
    widths = np.array([len(layer) for layer in patterns], dtype=np.int64)
    offsets = np.cumsum([0, *(len(layer) for layer in rows)] * np.append(0, widths))
    line_masks = (1 << game.lines).sum(axis=1)
    return Layout(images, line_masks, row_of, turn_of, rank, rows, patterns, offsets, widths)


def board_count(game: Game, length: int) -> int:
    """Boards with the right number of marks for each side, finished or not."""
    return comb(game.cells, length) * comb(length, length // 2)


def solver_bytes(game: Game) -> int:
    """An estimate of the solver's peak memory: a byte per class of boards, and the index."""
    boards = sum(board_count(game, length) for length in range(game.cells + 1))
    return int(1.05 * boards / len(game.symmetries)) + (_INDEX_BYTES_PER_MASK << game.cells)


def is_solvable(game: Game) -> bool:
    return game.cells <= MAX_SOLVED_CELLS and solver_bytes(game) <= memory_limit()


def require_solvable(game: Game) -> None:
    require(
        is_solvable(game),
        f"Solving {game} needs about {gigabytes(solver_bytes(game))} of memory, and the limit "
        f"here is {gigabytes(memory_limit())} (half of what this job may use). Use a smaller "
        f"board, or train without exact values: ttt run game={game} labels=mcts",
    )
