"""Exact values of positions: from the solver's table, or by search where no table fits. And
minimax to a fixed depth, where whatever lies beyond counts as a draw."""

from contextlib import suppress
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from pipeline.errors import require
from pipeline.game.boards import Boards, empty_board, expand
from pipeline.game.rules import Game
from pipeline.runtime.progress import chunks
from pipeline.search.alphabeta import book
from pipeline.search.alphabeta.searcher import Searcher, is_searchable, most_empty_if_quick
from pipeline.search.tables.disk_table import is_on_disk
from pipeline.search.tables.layout import fits_in_memory, require_solvable, solver_bytes
from pipeline.search.tables.solver import ExactMoves, one_ply, solve

# In empty cells, counted from `most_empty_if_quick`:
_IN_BULK = -12  # up to here, a search labels thousands of positions a second
_IN_HOURS = 4  # and up to here, thousands in some hours

_SECONDS_FOR_A_TRY = 5
_CHUNK = 1 << 16
_QUICK_TABLE_BYTES = 1 << 28


class Oracle:
    """Gives a game's exact values by table or by search, and says which are cheap. It is lazy."""

    def __init__(self, game: Game) -> None:
        self.game, self.table_in_memory = game, fits_in_memory(game)

    @property
    def has_table(self) -> bool:
        """Whether every position can be listed and looked up."""
        return self.table_in_memory or is_on_disk(self.game)

    @property
    def solves_openings(self) -> bool:
        """Whether even the empty board needs no long search."""
        return self.has_table or book.has_book(self.game)

    def is_fast_at(self, length: int) -> bool:
        """Whether positions of this length get their values by the thousand each second."""
        game, empty = self.game, self.game.cells - length
        is_late = is_searchable(game) and empty <= most_empty_if_quick(game) + _IN_BULK
        return self.has_table or is_late or (book.has_book(game) and length < book.BOOK_STONES)

    def moves(
        self, boards: Boards, distances: bool = True, seconds: float | None = None
    ) -> ExactMoves:
        """Every move's value. A search is quicker without `distances`, and gives them up after
        `seconds`; a table has them in any case."""
        if not self._searches:
            return solve(self.game).moves(boards)
        try:
            return self._searcher.moves(boards, distances, seconds)
        except TimeoutError:
            return self._searcher.moves(boards, distances=False)

    def values(self, boards: Boards) -> NDArray[np.int8]:
        """(n,): each position's own value, which a search finds sooner than all its moves'."""
        return self._searcher.values(boards) if self._searches else self.moves(boards).value

    @property
    def game_value(self) -> int:
        """For the first player."""
        return int(self.values(empty_board(self.game))[0])

    def solves_empty_board_soon(self) -> bool:
        """Short lines can make a large board quick to search, which only a try shows."""
        if self._searches and not self.solves_openings and not book.install_hint(self.game):
            with suppress(TimeoutError):
                self._searcher.scores(empty_board(self.game), seconds=_SECONDS_FOR_A_TRY)
                return True
        return self.solves_openings

    def require_table(self) -> None:
        require_solvable(self.game)

    def require_answers(self) -> None:
        if not self._searches:
            self.require_table()

    def require_bulk_answers(self, shortest: int, remedy: str) -> None:
        """Refuse to search thousands of positions, from this length on, that each take minutes."""
        self.require_answers()
        least = self.game.cells - most_empty_if_quick(self.game) - _IN_HOURS
        require(
            self.solves_openings or shortest >= least,
            f"Searching many positions of {self.game} with fewer than {least} stones would take "
            f"days. {book.install_hint(self.game) or remedy}",
        )

    def require_book(self, purpose: str) -> None:
        """Refuse work that would take days without the opening book that this game has."""
        hint = "" if self.has_table else book.install_hint(self.game)
        require(not hint, f"{purpose} on {self.game} needs its opening book. {hint}")

    @property
    def _searches(self) -> bool:
        return is_searchable(self.game) and not self.has_table

    @cached_property
    def _searcher(self) -> Searcher:
        return Searcher(self.game)


@lru_cache(maxsize=4)
def oracle(game: Game) -> Oracle:
    """One per game, so that a search keeps its transposition table."""
    return Oracle(game)


def look_ahead(game: Game, boards: Boards, depth: int) -> ExactMoves:
    """Score each move by a search of `depth` plies. A small game's table gives the same, faster."""
    if not (oracle(game).has_table and solver_bytes(game) <= _QUICK_TABLE_BYTES):
        return ExactMoves(searched_scores(game, boards, depth), boards)
    exact = oracle(game).moves(boards)
    return ExactMoves(np.where(exact.distances > depth, np.int8(0), exact.scores), boards)


def searched_scores(game: Game, boards: Boards, depth: int) -> NDArray[np.int8]:
    """(n, cells): depth-limited negamax scores, on the solver's scale."""
    scores, (rows, cells) = one_ply(game, boards)
    if depth > 1:
        children, _, inverse = expand(game, boards, rows, cells, symmetric=True)
        best = np.empty(len(children), dtype=np.int8)
        for part in chunks(len(children), _CHUNK):
            best[part] = searched_scores(game, children[part], depth - 1).max(axis=1)
        scores[rows, cells] = -best[inverse]
    return scores
