"""Batches of boards: `int8` arrays (n, cells), +1 the side to move, -1 the opponent, 0 empty."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.game.rules import Game

Boards = NDArray[np.int8]
Mask = NDArray[np.bool_]

_CHUNK = 1 << 16


def empty_board(game: Game) -> Boards:
    """A batch of one empty board."""
    return np.zeros((1, game.cells), dtype=np.int8)


def lengths(boards: Boards) -> NDArray[np.int64]:
    return np.asarray(np.count_nonzero(boards, axis=1), dtype=np.int64)


def play(boards: Boards, moves: NDArray[np.integer[Any]]) -> Boards:
    """The boards after one move each, seen by the side that moves next."""
    after = -boards
    after[np.arange(len(boards)), moves] = -1
    return after


def has_line(game: Game, boards: Boards, side: int) -> Mask:
    """(n,): whether `side`, +1 or -1, holds a whole line."""
    found: Mask = (_line_sums(game, boards) == side * game.k).any(axis=1)
    return found


def is_finished(game: Game, boards: Boards) -> Mask:
    won = (np.abs(_line_sums(game, boards)) == game.k).any(axis=1)
    finished: Mask = won | boards.all(axis=1)
    return finished


def winning_moves(game: Game, boards: Boards, side: int = 1) -> Mask:
    """(n, cells): the empty cells that would complete a line for `side`."""
    one_short = (_line_sums(game, boards) == side * (game.k - 1)).astype(np.float32)
    moves: Mask = (one_short @ game.incidence > 0) & (boards == 0)
    return moves


def _line_sums(game: Game, boards: Boards) -> NDArray[np.float32]:
    return boards.astype(np.float32) @ game.incidence.T


def board_keys(boards: Boards) -> NDArray[np.int64]:
    """(n,): one number per board."""
    return _least_keys(boards, np.arange(boards.shape[1])[None])


def class_keys(game: Game, boards: Boards) -> NDArray[np.int64]:
    """(n,): one number per board, shared by its rotations and reflections."""
    return _least_keys(boards, game.symmetries)


def _least_keys(boards: Boards, orders: NDArray[np.int64]) -> NDArray[np.int64]:
    # Base 3 is exact up to 40 cells. Beyond, it wraps around and serves as a 64-bit hash.
    powers = np.int64(3) ** np.argsort(orders, axis=1).T
    keys = np.empty(len(boards), dtype=np.int64)
    for start in range(0, len(boards), _CHUNK):
        part = slice(start, start + _CHUNK)
        keys[part] = (boards[part].astype(np.int64) @ powers).min(axis=1)
    return keys


def first_of_each(keys: NDArray[np.int64]) -> NDArray[np.intp]:
    """The index of each key's first appearance, in order of appearance."""
    return np.sort(np.unique(keys, return_index=True)[1])


def twins(game: Game, per_cell: NDArray[Any]) -> NDArray[Any]:
    """(n * symmetries, cells): each row under every symmetry, repeats included."""
    return per_cell[:, game.symmetries].reshape(-1, game.cells)
