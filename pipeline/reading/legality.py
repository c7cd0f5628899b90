"""Whether a board can arise in a game, whose turn it is, and how it ended."""

from collections.abc import Sequence
from functools import reduce
from operator import and_

import numpy as np

from pipeline.errors import InputError, require
from pipeline.game.boards import Boards
from pipeline.game.notation import Board, is_playable, move_range, mover_view, next_cell
from pipeline.game.rules import NO_CELL, Game

_X_BITS, _O_BITS = str.maketrans("XO.", "100"), str.maketrans("XO.", "010")
_NO_ORDER = "no order of moves, taken in turn, drops these stones"
_X_BEGINS = "Where the sides have different lines, X always begins."


class ImpossibleBoardError(InputError):
    """The text is a board, but no game leads to it."""


class FloatingStoneError(ImpossibleBoardError):
    """Perhaps the board is written in another order."""


def other(side: str) -> str:
    return "O" if side == "X" else "X"


def held_lines(game: Game, text: str, side: str) -> list[int]:
    """The complete lines of one side, as bit masks of cells."""
    marks = int(text.translate(_X_BITS if side == "X" else _O_BITS)[::-1], 2)
    return [line for line in game.masks_by_seat[side == "O"] if marks & line == line]


def judge(game: Game, text: str, to_move: str | None = None, when_equal: str = "X") -> Board:
    """Check that a board is reachable, and find its side to move or its result.

    `to_move` must agree with the counts of marks; `when_equal` applies only to equal counts.
    """
    surplus = text.count("X") - text.count("O")
    ahead = "X" if surplus > 0 else "O"
    if abs(surplus) > 1:
        count = {2: "two", 3: "three", 4: "four"}.get(abs(surplus), abs(surplus))
        raise _impossible(text, f"{ahead} has {count} marks more than {other(ahead)}")
    if game.gravity:
        _require_no_floating_stone(game, text)
    lines = {side: found for side in "XO" if (found := held_lines(game, text, side))}
    last = next(iter(lines), other(to_move or when_equal))  # to have moved, if the counts are equal
    if game.has_sides and (surplus < 0 or (surplus == 0 and last == "X")):
        raise ImpossibleBoardError(f"{text} is impossible: O would have begun. {_X_BEGINS}")
    if len(lines) == 2:
        raise _impossible(text, "both sides have a line")
    for holder, found in lines.items():
        has_won = game.line_result > 0
        if surplus and ahead != holder:
            ended = "won" if has_won else "lost"
            raise _impossible(text, f"{ahead} moved after {holder} had {ended}")
        if not (last_cells := reduce(and_, found)):
            raise _impossible(text, f"{holder} has lines that no single move could complete")
        if game.gravity and not _ends_on(game, text, holder, last_cells):
            raise _impossible(text, f"{_NO_ORDER} with {holder}'s line as the last move")
        return Board(text, None, holder if has_won else other(holder))
    is_full = "." not in text
    if surplus and to_move == ahead and not is_full:
        raise ImpossibleBoardError(
            f"{ahead} cannot be to move on {text}: it has one mark more than {other(ahead)}. "
            "Correct the side to move, or leave it out."
        )
    mover = other(ahead) if surplus else to_move or when_equal
    if game.gravity and not _is_reachable(game, text, mover):
        if surplus or not _is_reachable(game, text, other(mover)):
            raise _impossible(text, _NO_ORDER)
        if not is_full:
            raise ImpossibleBoardError(
                f"{text} is impossible with {mover} to move: {_NO_ORDER} if {mover} began. Check "
                f"the marks, or say that {other(mover)} is to move."
            )
    return Board(text, None, "draw") if is_full else Board(text, mover, None)


def _impossible(text: str, reason: str) -> ImpossibleBoardError:
    return ImpossibleBoardError(f"{text} is impossible: {reason}. Check the marks.")


def _require_no_floating_stone(game: Game, text: str) -> None:
    board = mover_view(text, "X")
    if len(floating := np.flatnonzero((board != 0) & ~game.supported(board))):
        cell = int(floating[-1])
        reason = f"the {text[cell]} in column {game.move_names[cell]} floats above an empty cell"
        raise FloatingStoneError(f"{text} is impossible: {reason}.")


def _is_reachable(game: Game, text: str, mover: str) -> bool:
    from pipeline.search.stone_order import has_an_order  # late, so bots start without numba

    return bool(has_an_order(game, mover_view(text, mover))[0])


def _ends_on(game: Game, text: str, side: str, cells: int) -> bool:
    """Whether the last move can have been one of `cells`, a bit mask of that side's stones."""
    return any(
        _is_reachable(game, f"{text[:cell]}.{text[cell + 1 :]}", side)
        for cell, above in enumerate(game.above.tolist())
        if cells >> cell & 1 and (above == NO_CELL or text[above] == ".")
    )


def play_move(game: Game, board: Board, move: int) -> Board:
    """The board after the side to move makes this move, counted from 1."""
    require(
        1 <= move <= len(game.stacks), f"There is no {game.move_word} {move}. {move_range(game)}"
    )
    return play_cell(game, board, next_cell(game, board.text, move))


def play_cell(game: Game, board: Board, cell: int) -> Board:
    """The board after the side to move marks `cell`, counted from 0."""
    name = f"{game.move_word.capitalize()} {game.move_names[cell]}"
    if board.to_move is None:
        raise ImpossibleBoardError(f"{name} is played after the game has ended. Drop that move.")
    if not is_playable(game, board.text, cell):
        has_room = board.text[next_cell(game, board.text, game.move_names[cell])] == "."
        full = "is full. Choose another." if game.gravity else "is taken. Choose an empty one."
        elsewhere = "takes its next stone in another row. Give the column alone."
        raise ImpossibleBoardError(f"{name} {elsewhere if has_room else full}")
    text = board.text[:cell] + board.to_move + board.text[cell + 1 :]
    if held_lines(game, text, board.to_move):
        return Board(text, None, board.to_move if game.line_result > 0 else other(board.to_move))
    return Board(text, other(board.to_move), None) if "." in text else Board(text, None, "draw")


def opening(game: Game, first: str = "X") -> Board:
    require(first == "X" or not game.has_sides, f"O cannot begin {game}. {_X_BEGINS}")
    return Board("." * game.cells, first, None)


def positions_of(game: Game, boards: Sequence[Board]) -> Boards:
    """Unfinished boards as one batch, each from its mover's side."""
    codes = np.frombuffer("".join(board.text for board in boards).encode(), dtype=np.uint8)
    movers = np.frombuffer("".join(board.to_move or "" for board in boards).encode(), np.uint8)
    cells = codes.reshape(-1, game.cells)
    return np.where(cells == ord("."), 0, np.where(cells == movers[:, None], 1, -1)).astype(np.int8)
