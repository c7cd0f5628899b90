"""Boards as people see them: strings of X, O and dots, with cells numbered from 1."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from pipeline.game.boards import Boards, lengths
from pipeline.game.rules import Game


def letters(boards: Boards) -> NDArray[np.uint8]:
    """(n, cells): the ASCII code of each cell, for games that X began."""
    x_moves = np.where(lengths(boards) % 2 == 0, 1, -1).astype(np.int8)
    return np.frombuffer(b"O.X", dtype=np.uint8)[boards * x_moves[:, None] + 1]


def board_texts(boards: Boards) -> list[str]:
    """Each board as one string, for games that X began."""
    return [row.tobytes().decode() for row in letters(boards)]


def side_to_move(text: str) -> str:
    """The side with fewer marks, or X."""
    return "O" if text.count("X") > text.count("O") else "X"


def mover_view(text: str, to_move: str | None = None) -> Boards:
    """A batch of one board from a clean string. By default the side with fewer marks moves."""
    mover = to_move or side_to_move(text)
    cells = [0 if mark == "." else 1 if mark == mover else -1 for mark in text]
    return np.array([cells], dtype=np.int8)


def replay(game: Game, cells: Sequence[int]) -> list[str]:
    """The board after each move of a game that X began; `cells` count from 1."""
    marks = ["."] * game.cells
    frames = []
    for turn, cell in enumerate(cells):
        marks[cell - 1] = "XO"[turn % 2]
        frames.append("".join(marks))
    return frames


def grid_rows(game: Game, text: str) -> list[str]:
    """A board's string as one spaced line per row."""
    starts = range(0, game.cells, game.columns)
    return [" ".join(text[start : start + game.columns]) for start in starts]
