"""Minimax to a fixed depth, with no heuristic: whatever lies beyond counts as a draw."""

import numpy as np
from numpy.typing import NDArray

from pipeline.game.boards import Boards, class_keys, completing_moves, lengths, play
from pipeline.game.rules import Game
from pipeline.search.tables.layout import is_solvable, solver_bytes
from pipeline.search.tables.solver import ILLEGAL, ExactMoves, solve

_CHUNK = 1 << 16
_QUICK_TABLE_BYTES = 1 << 28


def look_ahead(game: Game, boards: Boards, depth: int) -> ExactMoves:
    """What `depth` moves show, counting both sides'. A small game's table says the same sooner."""
    if not (is_solvable(game) and solver_bytes(game) <= _QUICK_TABLE_BYTES):
        return ExactMoves(searched_scores(game, boards, depth), boards)
    exact = solve(game).moves(boards)
    return ExactMoves(np.where(exact.distances > depth, np.int8(0), exact.scores), boards)


def searched_scores(game: Game, boards: Boards, depth: int) -> NDArray[np.int8]:
    """(n, cells), on the solver's scale."""
    legal, ends = game.legal_moves(boards), completing_moves(game, boards)
    empty = (game.cells - lengths(boards))[:, None]
    scores = np.where(legal, ends * game.line_result * empty, ILLEGAL).astype(np.int8)
    if depth > 1:
        rows, cells = np.nonzero(legal & ~ends & (empty > 1))
        children = play(boards[rows], cells)
        _, first, copies = np.unique(class_keys(game, children), True, True)
        best = np.empty(len(first), dtype=np.int8)
        for start in range(0, len(first), _CHUNK):
            part = children[first[start : start + _CHUNK]]
            best[start : start + _CHUNK] = searched_scores(game, part, depth - 1).max(axis=1)
        scores[rows, cells] = -best[copies]
    return scores
