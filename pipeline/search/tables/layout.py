"""How a game's boards are laid out in the solver's table, and whether that table fits.

A table has a *layer* per game length. An entry is a *score* for the side to move: 0 for a draw,
else plus or minus one more than the cells left empty when the game ends. Faster wins and slower
losses score higher, so a position's score is the best of its children's, negated.
"""

from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from pipeline.errors import InputError, require
from pipeline.game.boards import Boards
from pipeline.game.rules import Game
from pipeline.runtime.resources import gigabytes, memory_limit
from pipeline.search.tables.disk_table import is_on_disk
from pipeline.search.tables.gravity_layout import GravityLayout
from pipeline.search.tables.plain_layout import PlainLayout

Table = NDArray[np.int8]


class Layout(Protocol):
    offsets: NDArray[np.int64]  # (cells + 2,): where each layer starts, and where the last ends

    def solve_layer(
        self,
        length: int,
        children: Table,
        layer: Table,
        threads: int | None,
        done: Callable[[int], Any],
    ) -> None:
        """Fill `layer` from the next one. `done` hears how many entries each piece had."""
        ...

    def locate(self, boards: Boards, places: NDArray[np.int64]) -> bool:
        """Write where each legal move leads into `places` (n, cells). False if a board is none."""
        ...

    def count(self, threads: int | None) -> Iterator[tuple[int, int, int]]:
        """Per length from 0 to `cells`, what play reaches: positions, classes, finished boards."""
        ...

    def class_blocks(self) -> Iterator[tuple[Boards, NDArray[np.int8]]]:
        """One position per class with the class's size, in blocks, shortest games first."""
        ...


def layout_kind(game: Game) -> type[GravityLayout] | type[PlainLayout]:
    return GravityLayout if game.gravity else PlainLayout


@lru_cache(maxsize=4)
def layout_of(game: Game) -> Layout:
    require_solvable(game)
    return layout_kind(game)(game)


def solver_bytes(game: Game) -> int:
    """An estimate of the solver's peak memory: a byte per class of boards, and the index."""
    return layout_kind(game).table_bytes(game) + layout_kind(game).index_bytes(game)


def fits_in_memory(game: Game) -> bool:
    return game.cells <= layout_kind(game).MAX_CELLS and solver_bytes(game) <= memory_limit()


def require_solvable(game: Game) -> None:
    if not (fits_in_memory(game) or is_on_disk(game)):
        once = f"Solve it once with `ttt solve --game {game} --on-disk`, use"
        raise InputError(
            f"Solving {game} needs about {gigabytes(solver_bytes(game))} of memory, and the limit "
            f"here is {gigabytes(memory_limit())} (half of what this job may use). "
            f"{once if _index_fits(game) else 'Use'} a smaller board, or train on a sample: "
            f"ttt run game={game} labels=mcts"
        )


def require_index_fits(game: Game) -> None:
    kind = layout_kind(game)
    require(
        _index_fits(game),
        f"{game} is too large to solve, even on disk: its table would take about "
        f"{gigabytes(kind.table_bytes(game))}, and {gigabytes(_beside_the_disk(game))} of memory "
        f"beside that, where the limit is {gigabytes(memory_limit())}. Use a smaller board.",
    )


def _index_fits(game: Game) -> bool:
    return game.cells <= layout_kind(game).MAX_CELLS and _beside_the_disk(game) <= memory_limit()


def _beside_the_disk(game: Game) -> int:
    return layout_kind(game).index_bytes(game) + layout_kind(game).counting_bytes(game)
