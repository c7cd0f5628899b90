"""Seeded samples of positions, uniform within each game length, for boards too large to list."""

from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from pipeline.game.boards import Boards, board_keys, first_of_each, is_finished
from pipeline.game.rules import Game
from pipeline.progress import bar
from pipeline.search.census import census
from pipeline.search.layout import board_count, is_solvable

_DRAW = 1 << 15
_MAX_DRAWS_PER_POSITION = 500  # late in a game with short lines, nearly every board is finished


def sample_positions(game: Game, per_length: int, seed: int) -> tuple[Boards, NDArray[np.float64]]:
    """Distinct positions, and how many of the game's positions each one stands for."""
    boards, weights = [], []
    with bar(game.cells, "sample", "length") as progress:
        for length in range(game.cells):
            rng = np.random.default_rng([seed, length])
            drawn, open_share = _sample_length(game, length, per_length, rng)
            progress.update()
            if not len(drawn):
                continue
            population = board_count(game, length) * open_share
            if is_solvable(game):
                population = census(game).positions[length]
            boards.append(drawn)
            weights.append(np.full(len(drawn), population / len(drawn)))
    return np.concatenate(boards), np.concatenate(weights)


def _sample_length(
    game: Game, length: int, wanted: int, rng: np.random.Generator
) -> tuple[Boards, float]:
    """Draw boards and reject the finished ones. Also gives the share that was not finished."""
    if board_count(game, length) <= 4 * wanted:
        boards = rng.permutation(_every_board(game, length))
        boards = boards[~is_finished(game, boards)]
        return boards[:wanted], len(boards) / board_count(game, length)
    marks = np.zeros(game.cells, dtype=np.int8)
    marks[:length] = -1
    marks[: length // 2] = 1
    kept = np.empty((0, game.cells), dtype=np.int8)
    tried = accepted = 0
    while len(kept) < wanted and tried < _MAX_DRAWS_PER_POSITION * wanted:
        boards = rng.permuted(np.tile(marks, (min(4 * wanted, _DRAW), 1)), axis=1)
        tried += len(boards)
        boards = boards[~is_finished(game, boards)]
        accepted += len(boards)
        kept = np.concatenate([kept, boards])
        kept = kept[first_of_each(board_keys(kept))]
    return kept[:wanted], accepted / tried


def _every_board(game: Game, length: int) -> Boards:
    boards = np.zeros((board_count(game, length), game.cells), dtype=np.int8)
    pairs = (
        (occupied, mine)
        for occupied in combinations(range(game.cells), length)
        for mine in combinations(occupied, length // 2)
    )
    for board, (occupied, mine) in zip(boards, pairs, strict=True):
        board[list(occupied)] = -1
        board[list(mine)] = 1
    return boards
