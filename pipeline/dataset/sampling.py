"""Seeded samples of positions, uniform within each game length, for boards too large to list."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from pipeline.game.boards import (
    Boards,
    board_count,
    board_keys,
    fillings,
    first_of_each,
    is_finished,
)
from pipeline.game.rules import Game
from pipeline.runtime.progress import chunks
from pipeline.search.oracle import oracle
from pipeline.search.stone_order import has_an_order
from pipeline.search.tables.counts import position_counts

_DRAW = 1 << 15
_MAX_DRAWS_PER_POSITION = 500  # late in a game with short lines, nearly every board is finished


def sample_positions(game: Game, per_length: int, seed: int) -> tuple[Boards, NDArray[np.float64]]:
    """Distinct positions, and how many of the game's positions each one stands for."""
    boards, weights = [], []
    for length in (part.start for part in chunks(game.cells, 1, "sample", "length")):
        rng = np.random.default_rng([seed, length])
        drawn, acceptance = _sample_length(game, length, per_length, rng)
        if not len(drawn):
            continue
        population = board_count(game, length) * acceptance
        if oracle(game).has_table:
            population = position_counts(game).positions[length]
        boards.append(drawn)
        weights.append(np.full(len(drawn), population / len(drawn)))
    return np.concatenate(boards), np.concatenate(weights)


def _sample_length(
    game: Game, length: int, wanted: int, rng: np.random.Generator
) -> tuple[Boards, float]:
    """Rejection-sample distinct positions of one length. Also gives the acceptance rate."""
    if board_count(game, length) <= 4 * wanted:
        boards = rng.permutation(_every_board(game, length))
        boards = _positions_among(game, boards)
        return boards[:wanted], len(boards) / board_count(game, length)
    kept = np.empty((0, game.cells), dtype=np.int8)
    tried = accepted = 0
    while len(kept) < wanted and tried < _MAX_DRAWS_PER_POSITION * wanted:
        boards = _draw_boards(game, length, min(4 * wanted, _DRAW), rng)
        tried += len(boards)
        boards = _positions_among(game, boards)
        accepted += len(boards)
        kept = np.concatenate([kept, boards])
        kept = kept[first_of_each(board_keys(kept))]
    return kept[:wanted], accepted / tried


def _positions_among(game: Game, boards: Boards) -> Boards:
    boards = boards[~is_finished(game, boards)]
    return boards[has_an_order(game, boards)]


def _draw_boards(game: Game, length: int, count: int, rng: np.random.Generator) -> Boards:
    """Draw uniformly from the boards that `board_count` counts."""
    marks = np.zeros(game.cells, dtype=np.int8)
    marks[:length] = -1
    marks[: length // 2] = 1
    if not game.gravity:
        return rng.permuted(np.tile(marks, (count, 1)), axis=1)
    occupied, left = np.zeros((count, game.cells), dtype=bool), np.full(count, length)
    for done, stack in enumerate(game.stacks, 1):
        # A height is as likely as the number of ways to fill the remaining columns.
        rest, options = game.columns - done, range(game.rows + 1)
        ways = [[fillings(rest, game.rows, n - h) for h in options] for n in range(length + 1)]
        cumulative = np.cumsum(ways, axis=1, dtype=np.float64)[left]
        heights = (cumulative > rng.random((count, 1)) * cumulative[:, -1:]).argmax(axis=1)
        occupied[:, stack], left = np.arange(game.rows) < heights[:, None], left - heights
    boards = np.zeros(occupied.shape, dtype=np.int8)
    boards[occupied] = rng.permuted(np.tile(marks[:length], (count, 1)), axis=1).ravel()
    return boards


def _every_board(game: Game, length: int) -> Boards:
    boards = np.zeros((board_count(game, length), game.cells), dtype=np.int8)
    pairs = (
        (occupied, mine)
        for occupied in _occupied_sets(game.stacks.tolist(), length)
        for mine in combinations(occupied, length // 2)
    )
    for board, (occupied, mine) in zip(boards, pairs, strict=True):
        board[list(occupied)] = -1
        board[list(mine)] = 1
    return boards


def _occupied_sets(stacks: list[list[int]], count: int) -> Iterator[list[int]]:
    if not stacks:
        yield []
        return
    depth, rest = len(stacks[0]), stacks[1:]
    for height in range(min(depth, count), max(count - depth * len(rest), 0) - 1, -1):
        yield from (stacks[0][:height] + cells for cells in _occupied_sets(rest, count - height))
