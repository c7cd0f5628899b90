"""Exact answers by search, for games under gravity whose table would not fit."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from threading import Timer

import numpy as np
from numpy.typing import NDArray

from pipeline.game.boards import Boards, cell_bits, fits_a_bitboard, lengths, play, position_keys
from pipeline.game.rules import Game
from pipeline.runtime.progress import bar, chunks, note
from pipeline.search.alphabeta.book import NO_BOOK, book_for, has_book, install_hint
from pipeline.search.alphabeta.negamax import Shape, solve_positions
from pipeline.search.kernels import in_parallel
from pipeline.search.tables.solver import ILLEGAL, ExactMoves, one_ply

_TABLE_BITS = 23  # 64 MB
_PIECES = 1000  # of a batch; few positions take most of the time, so threads take small pieces
_PIECE_SIZES = (4, 256)
_SLOW_SECONDS = 3.0  # for one piece


def is_searchable(game: Game) -> bool:
    """Whether a bitboard holds the game, and the shifts along a diagonal stay within its word."""
    return fits_a_bitboard(game) and (game.k - 1) * (game.rows + 2) < 64


def most_empty_if_quick(game: Game) -> int:
    """The most empty cells at which a search stays under minutes; misère forces no moves."""
    return 26 if game.misere else 32


class Searcher:
    """Alpha-beta search with a transposition table that persists between calls."""

    def __init__(self, game: Game, use_book: bool = True, threads: int | None = None) -> None:
        self.game, self.use_book, self.threads = game, use_book, threads
        self.table, self.has_warned = np.zeros(1 << _TABLE_BITS, dtype=np.uint64), False
        self.cell_bits = cell_bits(game).astype(np.uint64)
        bits = self.cell_bits[game.stacks]  # (columns, rows)
        middle_first = np.abs(2 * np.arange(game.columns) - game.columns + 1).argsort(kind="stable")
        self.shape = Shape(
            (0,) * game.k,
            np.uint64(game.rows + 1),
            game.cells,
            bits.sum(),
            bits[:, 0].sum(),
            bits[:, -2::-2].sum() + (2 * bits[:, -1]).sum(),
            bits[middle_first].sum(axis=1),
            game.misere,
        )

    def values(self, boards: Boards) -> NDArray[np.int8]:
        return self.scores(boards, distances=False)

    def moves(
        self, boards: Boards, distances: bool = True, seconds: float | None = None
    ) -> ExactMoves:
        """Solve every move, several times as fast without `distances`. Raises `TimeoutError` after
        `seconds`."""
        scores, (rows, cells) = one_ply(self.game, boards)
        if not distances:
            scores = np.where(scores == ILLEGAL, scores, np.sign(scores))
        children = play(boards[rows], cells)
        keys = position_keys(self.game, children, symmetric=True)
        _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
        found, in_order = np.empty(len(first), dtype=np.int8), np.argsort(first)
        found[in_order] = self.scores(children[first[in_order]], distances, seconds)
        scores[rows, cells] = -found[inverse]
        return ExactMoves(scores, boards, distances)

    def scores(
        self, boards: Boards, distances: bool = True, seconds: float | None = None
    ) -> NDArray[np.int8]:
        """(n,): each position's own score, on the solver's scale; without `distances`, its sign."""
        windows = np.tile([-self.game.cells, self.game.cells], (len(boards), 1))
        halves = self.negamax_scores(boards, windows, distances, seconds)
        if not distances:
            return np.sign(halves)
        # Undo negamax's halving, with the parity of the empty cells before the last move.
        parity = (self.game.cells - lengths(boards) + (halves * self.game.line_result < 0)) % 2
        return (2 * halves - np.sign(halves) * parity).astype(np.int8)

    def negamax_scores(
        self,
        boards: Boards,
        windows: NDArray[np.int64],
        distances: bool = True,
        seconds: float | None = None,
    ) -> NDArray[np.int8]:
        """(n,): as `solve_positions` gives them, on all threads."""
        empty = self.game.cells - lengths(boards)
        most_empty, positions = int(empty.max(initial=0)), self._bitboards(boards)
        book = book_for(self.game, most_empty) if self.use_book else NO_BOOK
        if book is NO_BOOK and most_empty > most_empty_if_quick(self.game):
            self._warn(most_empty)
        halves = np.empty(len(boards), dtype=np.int8)
        cancelled = np.zeros(1, dtype=np.uint8)
        size = int(np.clip(len(boards) // _PIECES, *_PIECE_SIZES))
        waiting = iter(list(chunks(len(boards), size)))  # threads cannot share a generator
        stop, warn = partial(cancelled.fill, 1), partial(self._warn, most_empty)
        # The count of empty cells misses what else makes a search slow, such as a wide board.
        warn_after = None if has_book(self.game) or self.has_warned else _SLOW_SECONDS

        def solve(part: slice) -> None:
            asked = (positions[part], windows[part], distances)
            solve_positions(self.shape, *asked, self.table, *book, halves[part], cancelled)

        if warn_after:  # compile first, so that only the search is timed
            solve(slice(0))
        with bar(len(boards), f"search {self.game}", "position") as progress, _timer(seconds, stop):

            def work(*_: int) -> None:
                for part in waiting:
                    with _timer(warn_after, warn):
                        solve(part)
                    if cancelled[0]:
                        raise TimeoutError
                    progress.update(len(halves[part]))

            in_parallel(work, len(boards), 1, self.threads, stop)
        return halves

    def _warn(self, most_empty: int) -> None:
        if not self.has_warned:
            self.has_warned = True
            note(
                f"A position with {most_empty} empty cells can take minutes or far longer to "
                f"search; Ctrl-C stops it. {install_hint(self.game)}".strip()
            )

    def _bitboards(self, boards: Boards) -> NDArray[np.uint64]:
        return np.stack([(boards > 0) @ self.cell_bits, (boards != 0) @ self.cell_bits], axis=1)


@contextmanager
def _timer(seconds: float | None, callback: Callable[[], None]) -> Iterator[None]:
    timer = Timer(seconds or 0, callback)
    if seconds is not None:
        timer.start()
    try:
        yield
    finally:
        timer.cancel()
