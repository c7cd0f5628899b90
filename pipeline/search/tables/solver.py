"""Exact values and distances to the end, by backward induction one game length at a time."""

from copy import copy
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np
from numpy.typing import NDArray

from pipeline.errors import require
from pipeline.game.boards import Boards, Mask, completing_moves, empty_board, lengths
from pipeline.game.identity import cache_key
from pipeline.game.rules import Game
from pipeline.runtime.caches import cache_folder, load_arrays, store_arrays
from pipeline.runtime.progress import bar, chunks
from pipeline.search.kernels import Array, in_parallel, kernel
from pipeline.search.tables.disk_table import DiskTable, Table, is_on_disk
from pipeline.search.tables.layout import layout_of
from pipeline.search.tables.plain_layout import PlainLayout

ILLEGAL = -128  # the score of a cell that cannot be played

_CHUNK = 1 << 12


@dataclass(frozen=True)
class ExactMoves:
    """The exact result of every move of a batch of positions, for the side to move."""

    scores: NDArray[np.int8]  # (n, cells); sooner wins and later losses are higher
    boards: Boards
    has_distances: bool = True  # else a score is the move's value alone

    @classmethod
    def from_values(
        cls, boards: Boards, values: NDArray[np.int8], distances: NDArray[np.int8] | None
    ) -> "ExactMoves":
        """The inverse of the properties `values` and `distances`."""
        empty = (boards.shape[1] - lengths(boards))[:, None]
        scores = values if distances is None else values * (empty - distances + 1)
        legal_scores = np.where(values < -1, ILLEGAL, scores).astype(np.int8)
        return cls(legal_scores, boards, distances is not None)

    def take(self, rows: NDArray[np.intp]) -> "ExactMoves":
        return ExactMoves(self.scores[rows], self.boards[rows], self.has_distances)

    @property
    def legal(self) -> Mask:
        return np.asarray(self.scores != ILLEGAL)

    @property
    def values(self) -> NDArray[np.int8]:
        """(n, cells): 1, 0 or -1 after each move with best play; -2 if it is illegal."""
        return np.asarray(np.sign(self.scores) - ~self.legal)

    @property
    def value(self) -> NDArray[np.int8]:
        """(n,): each position's own value."""
        return np.asarray(np.sign(self.scores.max(axis=1)))

    @property
    def optimal(self) -> Mask:
        return np.asarray(self.values == self.value[:, None])

    @property
    def decisive(self) -> Mask:
        """(n,): whether some legal move is a mistake."""
        return np.asarray((self.legal & ~self.optimal).any(axis=1))

    @property
    def fastest(self) -> Mask:
        """The optimal moves that win soonest or lose latest."""
        assert self.has_distances
        return np.asarray(self.scores == self.scores.max(axis=1, keepdims=True))

    @property
    def distances(self) -> NDArray[np.int64]:
        """(n, cells): moves to the end with best play, this one included; 0 if illegal."""
        assert self.has_distances
        left_empty = np.maximum(np.abs(self.scores.astype(np.int64)) - 1, 0)
        empty = self.boards.shape[1] - lengths(self.boards)
        return np.where(self.legal, empty[:, None] - left_empty, 0)


@dataclass(frozen=True)
class SolvedGame:
    game: Game
    table: Table | DiskTable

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
        layout, batch = layout_of(self.game), np.require(boards, np.int8, ["C", "W"])
        scores, parts = np.full_like(batch, ILLEGAL), list(chunks(len(batch), _CHUNK))

        def look_up(first: int, stop: int) -> None:
            for part in parts[first:stop]:
                places = np.full(batch[part].shape, -1, dtype=np.int64)
                require(
                    layout.locate(batch[part], places),
                    "A board's marks cannot come from taking turns. Give +1 to the side to move, "
                    "which has as many marks as its opponent or one fewer.",
                )
                if isinstance(self.table, DiskTable):
                    scores[part][places >= 0] = -self.table.read(places[places >= 0])
                else:
                    _gather(self.table, places.ravel(), scores[part].ravel())

        in_parallel(look_up, len(parts), grain=2)
        return ExactMoves(scores, batch)


@kernel
def _gather(table: Table, places: NDArray[np.int64], scores: NDArray[np.int8]) -> None:
    for i in range(len(places)):
        child = table[max(places[i], 0)]
        scores[i] = ILLEGAL if places[i] < 0 else -child


@lru_cache(maxsize=4)
def solve(game: Game) -> SolvedGame:
    """The game's solution, from the cache on disk when that holds an intact copy."""
    layout = layout_of(game)  # which refuses a game that is too large
    if is_on_disk(game):
        return SolvedGame(game, DiskTable(game, layout.offsets))
    path = cache_folder() / f"{cache_key(game)}.v1.npz"
    if (table := load_arrays(path).get(cache_key(game))) is None:
        store_arrays(path, {cache_key(game): (table := compute_table(game))})
    return SolvedGame(game, table)


def solve_once(game: Game, boards: Boards) -> ExactMoves:
    """For one of very many small games, where symmetries and caches cost more than they save."""
    layout = copy(_layout_without_symmetries(game.cells))
    layout.game, table = game, np.empty(layout.offsets[-1], dtype=np.int8)
    layers = np.split(table, layout.offsets[1:])
    for length in range(game.cells, 0, -1):
        layout.solve_layer(length, layers[length + 1], layers[length], 1, lambda done: None)
    places = np.full(boards.shape, -1, dtype=np.int64)
    layout.locate(boards, places)
    return ExactMoves(np.where(places < 0, np.int8(ILLEGAL), -table[places]), boards)


@cache
def _layout_without_symmetries(cells: int) -> PlainLayout:
    return PlainLayout(Game.from_lines([[0]], cells=cells), np.arange(cells)[None])


def one_ply(game: Game, boards: Boards) -> tuple[NDArray[np.int8], tuple[Array, ...]]:
    """Scores (n, cells) of the moves that end the game, and the (rows, cells) of the others."""
    legal, ends = game.legal_moves(boards), completing_moves(game, boards)
    empty = (game.cells - lengths(boards))[:, None]
    scores = np.where(legal, ends * game.line_result * empty, ILLEGAL).astype(np.int8)
    return scores, np.nonzero(legal & ~ends & (empty > 1))


def compute_table(game: Game, threads: int | None = None) -> Table:
    layout = layout_of(game)
    table = np.empty(layout.offsets[-1], dtype=np.int8)
    layers = np.split(table, layout.offsets[1:])  # with an empty one after the last
    with bar(len(table), f"solve {game}", "board") as progress:
        for length in range(game.cells, -1, -1):
            layout.solve_layer(length, layers[length + 1], layers[length], threads, progress.update)
    return table
