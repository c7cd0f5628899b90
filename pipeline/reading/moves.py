"""Moves as people write them: one answer, or a whole game."""

import re
import unicodedata
from typing import Any

from pipeline.errors import InputError
from pipeline.game.rules import Game
from pipeline.reading.legality import Board, ImpossibleBoardError, opening, other, play_cell

_INTEGER = r"([-+]?[0-9]{1,9})(?:\.0+)?(?:e[-+]?0+)?"
_LEAD_IN = (
    r"(?:(?:the|my|i|best|next|is|play|plays|at|in|move|answer|cell|square|position|x|o)\W*?)*"
)
_CELL = re.compile(rf"{_LEAD_IN}\s*{_INTEGER}")
_PAIR = re.compile(
    rf"{_LEAD_IN}\s*\(?(?:r|row)?\W*?{_INTEGER}(?:[\s,;/]+|[\s,;]*(?:c|col|column)\W*?){_INTEGER}"
)
_GAME_MOVE = re.compile(r"([xo])?[:@]?([0-9]{1,2})(?:\.0+)?")
_LONGEST_ANSWER = 60

Answer = tuple[int, ...]  # a cell, or a row and a column, as written


def read_answer(text: str) -> Answer | None:
    """None if the text does not plainly name one move."""
    text = unicodedata.normalize("NFKC", text).strip().lower().strip("\"'`*[](){}.! ")
    if len(text) > _LONGEST_ANSWER:
        return None
    match = _CELL.fullmatch(text) or _PAIR.fullmatch(text)
    return tuple(map(int, match.groups())) if match else None


def answer_cell(game: Game, answer: Answer, base: int) -> int | None:
    """The cell, from 0; None if it is off the board."""
    if len(answer) == 1:
        return answer[0] - base if 0 <= answer[0] - base < game.cells else None
    row, column = answer[0] - base, answer[1] - base
    inside = 0 <= row < game.rows and 0 <= column < game.columns
    return row * game.columns + column if inside else None


def move_list(
    text: str, items: list[Any] | None, game: Game
) -> list[tuple[str | None, Answer]] | None:
    """Each move with its side, if named; None if the text is not a list of moves."""
    if items and all(isinstance(item, list) and len(item) == 2 for item in items):
        pairs = [read_answer(f"{row},{column}") for row, column in items]
        return [(None, pair) for pair in pairs if pair] if all(pairs) else None
    if items is None:
        text = text.strip().lower()
        items = re.split(r"\s*(?:->|→|[,;>-])\s*|\s+", text)
        if len(items) == 1 and game.cells <= 9 and re.fullmatch(r"(?:[xo]?[0-9])+", text):
            items = re.findall(r"[xo]?[0-9]", text)
    found = [_GAME_MOVE.fullmatch(str(item).lower()) for item in items]
    moves = [(m[1] and m[1].upper(), (int(m[2]),)) for m in found if m]
    distinct = len({answer for _, answer in moves}) == len(found)
    named = len({side is None for side, _ in moves}) <= 1
    return list(moves) if distinct and named else None


def replay_moves(
    game: Game,
    moves: list[tuple[str | None, Answer]],
    base: int,
    to_move: str | None,
    when_equal: str,
) -> Board:
    first = when_equal if len(moves) % 2 == 0 else "X"
    if to_move:
        first = other(to_move) if len(moves) % 2 else to_move
    board = opening(game, (moves[0][0] if moves else None) or first)
    for side, answer in moves:
        cell = answer_cell(game, answer, base)
        if cell is None:
            remedy = (
                "If they count from 0, pass --notation moves0."
                if base and 0 in answer
                else "Check it."
            )
            written = ",".join(map(str, answer))
            raise InputError(
                f"As a move, {written} is off the board; moves count from {base}. {remedy}"
            )
        if side and board.to_move and side != board.to_move:
            raise ImpossibleBoardError(f"{side} moves twice in a row. Check the list of moves.")
        board = play_cell(game, board, cell + 1)
    if to_move and board.to_move and to_move != board.to_move:
        raise ImpossibleBoardError(
            f"After these moves {board.to_move} is to move. Correct the side."
        )
    return board
