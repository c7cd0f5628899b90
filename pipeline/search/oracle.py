"""Exact answers about given positions: from the table, or by search where no table fits."""

from functools import lru_cache
from typing import Protocol

from pipeline.game.boards import Boards
from pipeline.game.rules import Game
from pipeline.search.alphabeta import Searcher, is_searchable
from pipeline.search.book import has_book
from pipeline.search.layout import is_solvable, require_solvable
from pipeline.search.solver import ExactMoves, solve


class Oracle(Protocol):
    def moves(self, boards: Boards, distances: bool = True) -> ExactMoves:
        """Without `distances` only the values need be right, which may be quicker."""
        ...


def require_oracle(game: Game) -> None:
    if not is_searchable(game):
        require_solvable(game)


def answers_at_once(game: Game) -> bool:
    """Whether even the empty board needs no long search."""
    return is_solvable(game) or has_book(game)


def oracle(game: Game) -> Oracle:
    return _searcher(game) if is_searchable(game) and not is_solvable(game) else solve(game)


@lru_cache(maxsize=2)
def _searcher(game: Game) -> Searcher:
    return Searcher(game)
