"""Exact values and distances to the end, by backward induction one game length at a time."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from pipeline.errors import require
from pipeline.game.boards import Boards, Mask, empty_board, lengths
from pipeline.game.rules import Game
from pipeline.progress import bar
from pipeline.search import table_cache
from pipeline.search.kernels import in_parallel
from pipeline.search.layout import Table, layout_of

ILLEGAL = -128  # the score of a cell that cannot be played


@dataclass(frozen=True)
class ExactMoves:
    """The truth about every move of a batch of positions, for the side to move."""

    scores: NDArray[np.int8]  # (n, cells); sooner wins and later losses are higher
    boards: Boards
    has_distances: bool = True  # else a score is the move's value alone

    @classmethod
    def from_values(
        cls, boards: Boards, values: NDArray[np.int8], distances: NDArray[np.int8] | None
    ) -> "ExactMoves":
        """The reverse of `values` and `distances`."""
        empty = (boards.shape[1] - lengths(boards))[:, None]
        scores = values if distances is None else values * (empty - distances + 1)
        legal_scores = np.where(values < -1, ILLEGAL, scores).astype(np.int8)
        return cls(legal_scores, boards, distances is not None)

    def take(self, rows: NDArray[np.intp]) -> "ExactMoves":
        return ExactMoves(self.scores[rows], self.boards[rows], self.has_distances)

    @property
    def legal(self) -> Mask:
        legal: Mask = self.scores != ILLEGAL
        return legal

    @property
    def values(self) -> NDArray[np.int8]:
        """(n, cells): 1, 0 or -1 after each move with best play; -2 if it is illegal."""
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
    def decisive(self) -> Mask:
        """(n,): whether some legal move is a mistake."""
        return np.asarray((self.legal & ~self.optimal).any(axis=1))

    @property
    def fastest(self) -> Mask:
        """The optimal moves that win soonest or lose latest."""
        assert self.has_distances
        fastest: Mask = self.scores == self.scores.max(axis=1, keepdims=True)
        return fastest

    @property
    def distances(self) -> NDArray[np.int64]:
        """(n, cells): moves to the end with best play, this one included; 0 if illegal."""
        assert self.has_distances
        left_empty = np.maximum(np.abs(self.scores.astype(np.int64)) - 1, 0)
        empty = self.boards.shape[1] - lengths(self.boards)
        return np.where(self.legal, empty[:, None] - left_empty, 0)


@dataclass(frozen=True)
class Solution:
    game: Game
    table: Table

    @property
    def value(self) -> int:
        """The game's value for the first player."""
        return int(self.moves(empty_board(self.game)).value[0])

    def values(self, boards: Boards) -> NDArray[np.int8]:
        return self.moves(boards).value

    def moves(self, boards: Boards, distances: bool = True) -> ExactMoves:
        """Look up a batch of positions: legal boards that are not finished."""
        require(
            boards.ndim == 2 and boards.shape[1] == self.game.cells,
            f"Boards of {self.game} have shape (n, {self.game.cells}), not {boards.shape}.",
        )
        layout, batch = layout_of(self.game), np.require(boards, np.int8, ["C", "W"])
        scores = np.full_like(batch, ILLEGAL)

        def look_up(start: int, stop: int) -> None:
            require(
                layout.look_up(self.table, batch[start:stop], scores[start:stop]),
                "A board's marks cannot come from taking turns. Give +1 to the side to move, "
                "which has as many marks as its opponent or one fewer.",
            )

        in_parallel(look_up, len(batch), grain=8192)
        return ExactMoves(scores, batch)


@lru_cache(maxsize=4)
def solve(game: Game) -> Solution:
    """The game's solution, from the cache on disk when that holds a sound copy."""
    table = table_cache.load(game, int(layout_of(game).offsets[-1]))
    if table is None:
        table = compute_table(game)
        table_cache.store(game, table)
    return Solution(game, table)


def compute_table(game: Game, threads: int | None = None) -> Table:
    layout = layout_of(game)
    table = np.empty(layout.offsets[-1], dtype=np.int8)
    with bar(len(table), f"solve {game}", "board") as progress:
        for length in range(game.cells, -1, -1):
            layout.solve_layer(length, table, threads)
            progress.update(int(layout.offsets[length + 1] - layout.offsets[length]))
    return table
