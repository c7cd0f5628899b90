"""Exact values and distances to the end, by backward induction one game length at a time."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.errors import require
from pipeline.game.boards import Boards, Mask, empty_board
from pipeline.game.rules import Game
from pipeline.progress import bar
from pipeline.search import layer_kernels, table_cache
from pipeline.search.kernels import in_parallel
from pipeline.search.layer_kernels import OCCUPIED
from pipeline.search.layout import Layout, layout_of

_ENTRIES_PER_PIECE = 1 << 16


@dataclass(frozen=True)
class ExactMoves:
    """The truth about every move of a batch of positions, for the side to move."""

    scores: NDArray[np.int8]  # (n, cells); sooner wins and later losses are higher

    @property
    def legal(self) -> Mask:
        legal: Mask = self.scores != OCCUPIED
        return legal

    @property
    def values(self) -> NDArray[np.int8]:
        """(n, cells): 1, 0 or -1 after each move with best play; -2 on occupied cells."""
        values: NDArray[np.int8] = np.sign(self.scores) - ~self.legal
        return values

    @property
    def value(self) -> NDArray[np.int8]:
        """(n,): each position's own value."""
        value: NDArray[np.int8] = np.sign(self.scores.max(axis=1))
        return value

    @property
    def optimal(self) -> Mask:
        optimal: Mask = self.values == self.value[:, None]
        return optimal

    @property
    def fastest(self) -> Mask:
        """The optimal moves that win soonest or lose latest."""
        fastest: Mask = self.scores == self.scores.max(axis=1, keepdims=True)
        return fastest

    @property
    def distances(self) -> NDArray[np.int64]:
        """(n, cells): moves to the end with best play, this one included; 0 if occupied."""
        left_empty = np.maximum(np.abs(self.scores.astype(np.int64)) - 1, 0)
        return np.where(self.legal, self.legal.sum(axis=1, keepdims=True) - left_empty, 0)


@dataclass(frozen=True)
class Solution:
    game: Game
    table: NDArray[np.int8]

    @property
    def value(self) -> int:
        """The game's value for the first player."""
        return int(self.moves(empty_board(self.game)).value[0])

    def moves(self, boards: Boards) -> ExactMoves:
        """Look up a batch of positions: legal boards that are not finished."""
        require(
            boards.ndim == 2 and boards.shape[1] == self.game.cells,
            f"Boards of {self.game} have shape (n, {self.game.cells}), not {boards.shape}.",
        )
        index = layout_of(self.game)
        batch = np.require(boards, np.int8, ["C", "W"])
        scores = np.empty_like(batch)
        tables = (index.row_of, index.turn_of, index.rank, index.offsets, index.widths)

        def look_up(start: int, stop: int) -> None:
            counts_fit = layer_kernels.look_up_moves(
                batch[start:stop], self.game.symmetries, *tables, self.table, scores[start:stop]
            )
            require(
                counts_fit,
                "A board's marks cannot come from taking turns. Give +1 to the side to move, "
                "which has as many marks as its opponent or one fewer.",
            )

        in_parallel(look_up, len(batch), grain=8192)
        return ExactMoves(scores)


@lru_cache(maxsize=4)
def solve(game: Game) -> Solution:
    """The game's solution, from the cache on disk when that holds a sound copy."""
    table = table_cache.load(game, int(layout_of(game).offsets[-1]))
    if table is None:
        table = compute_table(game)
        table_cache.store(game, table)
    return Solution(game, table)


def compute_table(game: Game, threads: int | None = None) -> NDArray[np.int8]:
    index = layout_of(game)
    table = np.empty(index.offsets[-1], dtype=np.int8)
    children: NDArray[Any] = np.empty((0, 0), dtype=np.int8)
    with bar(len(table), f"solve {game}", "board") as progress:
        for length in range(game.cells, -1, -1):
            layer = table[index.offsets[length] : index.offsets[length + 1]]
            layer = layer.reshape(-1, index.widths[length])
            _solve_layer(index, length, children, layer, threads)
            children = layer
            progress.update(layer.size)
    return table


def _solve_layer(
    index: Layout, length: int, children: NDArray[Any], layer: NDArray[Any], threads: int | None
) -> None:
    tables = (index.images, index.line_masks, index.row_of, index.turn_of, index.rank)

    def work(start: int, stop: int) -> None:
        masks = index.rows[length][start:stop]
        layer_kernels.solve_rows(
            length, masks, index.patterns[length], *tables, children, layer[start:stop]
        )

    in_parallel(work, len(layer), max(_ENTRIES_PER_PIECE // layer.shape[1], 16), threads)
