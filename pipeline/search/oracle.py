"""Exact answers about given positions: from the table, or by search where no table fits."""

from functools import lru_cache
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from pipeline.errors import require
from pipeline.game.boards import Boards, empty_board
from pipeline.game.rules import Game
from pipeline.search.alphabeta.book import BOOK_STONES, has_book, remedy_for
from pipeline.search.alphabeta.searcher import Searcher, is_searchable, most_empty_if_quick
from pipeline.search.tables.layout import is_solvable, require_solvable
from pipeline.search.tables.solver import ExactMoves, solve

# In empty cells, counted from `most_empty_if_quick`:
_IN_BULK = -12  # up to here, a search labels thousands of positions a second
_IN_HOURS = 4  # and up to here, thousands in some hours


class Oracle(Protocol):
    def moves(self, boards: Boards, distances: bool = True) -> ExactMoves:
        """Without `distances` only the values need be right, which may be quicker."""
        ...

    def values(self, boards: Boards) -> NDArray[np.int8]:
        """(n,): each position's own value, which may be quicker than all its moves'."""
        ...


def require_oracle(game: Game) -> None:
    if not is_searchable(game):
        require_solvable(game)


def require_book(game: Game, purpose: str) -> None:
    """For work that would take days without the book that this game has."""
    remedy = "" if is_solvable(game) else remedy_for(game)
    require(not remedy, f"{purpose} on {game} needs its opening book. {remedy}")


def require_many_answers(game: Game, shortest: int, remedy: str) -> None:
    """Refuses to search thousands of positions that would each take minutes."""
    require_oracle(game)
    least = game.cells - most_empty_if_quick(game) - _IN_HOURS
    require(
        answers_at_once(game) or shortest >= least,
        f"Searching many positions of {game} with fewer than {least} stones would take days. "
        f"{remedy_for(game) or remedy}",
    )


def answers_at_once(game: Game) -> bool:
    """Whether even the empty board needs no long search."""
    return is_solvable(game) or has_book(game)


def is_quick_at(game: Game, length: int) -> bool:
    """Whether positions of this length get their values by the thousand each second."""
    is_late = is_searchable(game) and game.cells - length <= most_empty_if_quick(game) + _IN_BULK
    return is_solvable(game) or is_late or (has_book(game) and length < BOOK_STONES)


def oracle(game: Game) -> Oracle:
    return _searcher(game) if is_searchable(game) and not is_solvable(game) else solve(game)


def game_value(game: Game) -> int:
    """For the first player."""
    return int(oracle(game).values(empty_board(game))[0])


def moves_in_time(game: Game, boards: Boards, seconds: float) -> ExactMoves:
    """With distances, unless a search for them takes longer than this."""
    if is_solvable(game):
        return solve(game).moves(boards)
    try:
        return _searcher(game).moves(boards, seconds=seconds)
    except TimeoutError:
        return _searcher(game).moves(boards, distances=False)


@lru_cache(maxsize=2)
def _searcher(game: Game) -> Searcher:
    return Searcher(game)
