"""Whether a board can arise in a game, whose turn it is, and how it ended."""

from dataclasses import dataclass
from functools import cache, reduce
from operator import and_

from pipeline.errors import InputError, require
from pipeline.game.boards import Boards
from pipeline.game.notation import mover_view
from pipeline.game.rules import Game

_X_BITS, _O_BITS = str.maketrans("XO.", "100"), str.maketrans("XO.", "010")
_NUMBERS = ("no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")


class ImpossibleBoardError(InputError):
    """The text is a board, but no game leads to it."""


@dataclass(frozen=True, slots=True)
class Board:
    text: str  # X, O and dots
    to_move: str | None  # None once the game is over
    result: str | None  # `X`, `O` or `draw`

    def position(self) -> Boards:
        """A batch of one, from the mover's side."""
        require(self.result is None, f"{self.text} is finished. Give a board with a move to make.")
        return mover_view(self.text, self.to_move)


def other(side: str) -> str:
    return "O" if side == "X" else "X"


@cache
def _line_masks(game: Game) -> list[int]:
    return [sum(1 << cell for cell in line) for line in game.lines.tolist()]


def held_lines(game: Game, text: str, side: str) -> list[int]:
    """The complete lines of one side, as bit masks of cells."""
    marks = int(text.translate(_X_BITS if side == "X" else _O_BITS)[::-1], 2)
    return [line for line in _line_masks(game) if marks & line == line]


def judge(game: Game, text: str, to_move: str | None = None, when_equal: str = "X") -> Board:
    """`to_move` must agree with the counts; `when_equal` only settles equal ones."""
    lead = text.count("X") - text.count("O")
    ahead = "X" if lead > 0 else "O"

    def impossible(reason: str) -> ImpossibleBoardError:
        return ImpossibleBoardError(f"{text} is impossible: {reason}. Check the marks.")

    if abs(lead) > 1:
        count = _NUMBERS[abs(lead)] if abs(lead) < len(_NUMBERS) else abs(lead)
        raise impossible(f"{ahead} has {count} marks more than {other(ahead)}")
    lines = {side: found for side in "XO" if (found := held_lines(game, text, side))}
    if len(lines) == 2:
        raise impossible("both sides have a line")
    for winner, found in lines.items():
        if lead and ahead != winner:
            raise impossible(f"{ahead} moved after {winner} had won")
        if not reduce(and_, found):
            raise impossible(f"{winner} has lines that no single move could complete")
        return Board(text, None, winner)
    if "." not in text:
        return Board(text, None, "draw")
    if lead and to_move == ahead:
        raise ImpossibleBoardError(
            f"{ahead} cannot be to move on {text}: it has one mark more than {other(ahead)}. "
            "Correct the side to move, or leave it out."
        )
    return Board(text, other(ahead) if lead else to_move or when_equal, None)


def play_cell(game: Game, board: Board, cell: int) -> Board:
    """The board after the side to move marks `cell`, counted from 1."""
    if board.to_move is None:
        raise ImpossibleBoardError(
            f"Cell {cell} is played after the game has ended. Drop that move."
        )
    if not 1 <= cell <= game.cells:
        raise InputError(f"There is no cell {cell}. Cells run from 1 to {game.cells}.")
    if board.text[cell - 1] != ".":
        raise ImpossibleBoardError(f"Cell {cell} is taken. Choose an empty one.")
    text = board.text[: cell - 1] + board.to_move + board.text[cell:]
    return judge(game, text, when_equal=other(board.to_move))


def opening(game: Game, first: str = "X") -> Board:
    return Board("." * game.cells, first, None)
