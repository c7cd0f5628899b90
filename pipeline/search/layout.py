"""How a game's boards are laid out in the solver's table, and whether that table fits.

A table has a *layer* per game length. An entry is a *score* for the side to move: 0 for a draw,
else plus or minus one more than the cells left empty when the game ends. Faster wins and slower
losses score higher, so a position's score is the best of its children's, negated.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from pipeline.errors import require
from pipeline.game.boards import Boards
from pipeline.game.rules import Game
from pipeline.memory import gigabytes, memory_limit
from pipeline.search.gravity_layout import GravityLayout
from pipeline.search.plain_layout import PlainLayout

Table = NDArray[np.int8]


class Layout(Protocol):
    offsets: NDArray[np.int64]  # (cells + 2,): where each layer starts, and where the last ends

    def solve_layer(self, length: int, table: Table, threads: int | None) -> None:
        """Fill one layer of `table` from the next."""
        ...

    def look_up(self, table: Table, boards: Boards, scores: Table) -> bool:
        """Write each legal move's score into `scores` (n, cells). False if a board is none."""
        ...

    def count(self, threads: int | None) -> Iterator[tuple[int, int, int]]:
        """Per length from 0 to `cells`, what play reaches: positions, classes, finished boards."""
        ...

    def class_blocks(self) -> Iterator[tuple[Boards, NDArray[np.int8]]]:
        """One position per class with the class's size, in blocks, shortest games first."""
        ...


def _kind(game: Game) -> type[GravityLayout] | type[PlainLayout]:
    return GravityLayout if game.gravity else PlainLayout


@lru_cache(maxsize=4)
def layout_of(game: Game) -> Layout:
    require_solvable(game)
    return _kind(game)(game)


def solver_bytes(game: Game) -> int:
    """An estimate of the solver's peak memory: a byte per class of boards, and the index."""
    return _kind(game).bytes_needed(game)


def is_solvable(game: Game) -> bool:
    return game.cells <= _kind(game).MAX_CELLS and solver_bytes(game) <= memory_limit()


def require_solvable(game: Game) -> None:
    require(
        is_solvable(game),
        f"Solving {game} needs about {gigabytes(solver_bytes(game))} of memory, and the limit "
        f"here is {gigabytes(memory_limit())} (half of what this job may use). Use a smaller "
        f"board, or train on a sample: ttt run game={game} labels=mcts",
    )
