"""Minimax to a fixed depth, with no heuristic: whatever lies beyond counts as a draw."""

import numpy as np
from numpy.typing import NDArray

from pipeline.game.boards import Boards, expand
from pipeline.game.rules import Game
from pipeline.runtime.progress import chunks
from pipeline.search.oracle import oracle
from pipeline.search.tables.layout import solver_bytes
from pipeline.search.tables.solver import ExactMoves, one_ply

_CHUNK = 1 << 16
_QUICK_TABLE_BYTES = 1 << 28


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
