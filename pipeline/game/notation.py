"""Boards as people see them: strings of X, O and dots, with moves named from 1."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pipeline.errors import InputError, require
from pipeline.game.boards import Boards, lengths
from pipeline.game.lines import BOTH, O, X, cells_of
from pipeline.game.rules import Game
from pipeline.runtime.progress import note

_MOST_LINES_SHOWN = 30


class Board(NamedTuple):
    text: str  # X, O and dots
    to_move: str | None  # None once the game is over
    result: str | None  # `X`, `O` or `draw`

    def position(self) -> Boards:
        """A batch of one, from the mover's side."""
        require(self.result is None, f"{self.text} is finished. Give a board with a move to make.")
        return mover_view(self.text, self.to_move)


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


def warn_if_transposed(game: Game | None) -> None:
    """Warn of 7x6k4-gravity: Connect Four's literature writes the width first, and we do not."""
    if game and game.gravity and (game.rows, game.columns, game.k) == (7, 6, 4):
        note(f"{game} has 7 rows and 6 columns. The usual Connect Four board is connect4.")


def move_range(game: Game) -> str:
    return f"{game.move_word.capitalize()}s run from 1 to {len(game.stacks)}."


def column_numbers(game: Game) -> list[str]:
    """A row to print under the board, where moves are columns."""
    return [str(name) for name in game.move_names[-game.columns :]] if game.gravity else []


def describe_rules(game: Game) -> str:
    result = "loses" if game.misere else "wins"
    if game.family == "hex":
        return f"X joins top and bottom, and O left and right. The first to do so {result}."
    if game.family == "own":
        return f"The first to hold every cell of a line {result}. {_listed_lines(game)}"
    board = {
        "torus": "Lines wrap around the edges, and ",
        "3d": "Lines also run through the layers, and ",
    }.get(game.family, "Stones fall to the bottom of their column, and " * game.gravity)
    sentence = f"{board}the first with {game.k} in a line {result}."
    return sentence[0].upper() + sentence[1:]


def _listed_lines(game: Game) -> str:
    sentences = []
    for whose, side in (("Lines", BOTH), ("Lines for X alone", X), ("Lines for O alone", O)):
        lines = sorted(cells_of(mask << 1) for mask, owner in game.listed if owner == side)
        shown = ", ".join("-".join(map(str, line)) for line in lines[:_MOST_LINES_SHOWN])
        more = f" and {len(lines) - _MOST_LINES_SHOWN:,} more" * (len(lines) > _MOST_LINES_SHOWN)
        sentences += [f"{whose}: {shown}{more}."] if lines else []
    return " ".join(sentences)


def next_cell(game: Game, text: str, move: int) -> int:
    """The cell, from 0, that the move of this name would fill; if it cannot, the one it filled."""
    stack = _stack(game, move)
    return next((cell for cell in stack if text[cell] == "."), stack[-1])


def last_cell(game: Game, text: str, move: int) -> int:
    """The cell that the move of this name filled last; if it filled none, the one it would."""
    stack = _stack(game, move)
    return next((cell for cell in stack[::-1] if text[cell] != "."), stack[0])


def is_playable(game: Game, text: str, cell: int) -> bool:
    return text[cell] == "." and next_cell(game, text, game.move_names[cell]) == cell


def cells_played(game: Game, moves: Sequence[int], start: str | None = None) -> list[int]:
    """The cell, from 0, of each of a game's named moves."""
    unfilled = {
        move: [cell for cell in stack if not start or start[cell] == "."]
        for move, stack in enumerate(game.stacks.tolist(), 1)
    }
    try:
        return [unfilled[move].pop(0) for move in moves]
    except LookupError:
        raise InputError(f"These moves cannot be played on {game}. Check them.") from None


def replay(
    game: Game, moves: Sequence[int], start: str | None = None, first: str | None = None
) -> list[str]:
    """The board after each named move, by default of a game that X began on the empty board."""
    marks = list(start or "." * game.cells)
    frames = []
    for turn, cell in enumerate(cells_played(game, moves, start), first == "O"):
        marks[cell] = "XO"[turn % 2]
        frames.append("".join(marks))
    return frames


def _stack(game: Game, move: int) -> range:
    """A row of `Game.stacks`, for code that takes one move at a time."""
    moves = len(game.stacks)
    return range(game.cells - moves + move - 1, -1, -moves)
