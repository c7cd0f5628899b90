"""Moves as people write them: one answer, or a whole game."""

import math
import re
import unicodedata
from itertools import pairwise
from typing import Any

from pipeline.errors import require
from pipeline.game.board_layout import BoardLayout
from pipeline.game.notation import last_cell, next_cell
from pipeline.game.rules import Game

MOVE_NOTATIONS = ("moves", "moves0", "a1-top", "a1-bottom")

_INTEGER = r"([-+]?[0-9]{1,9})(?:\.0+)?(?:e[-+]?0+)?"
_LEAD_IN = (
    r"(?:(?:the|my|i|best|next|is|play|plays|at|in|move|answer|cell|square|position|x|o)\W*?)*"
)
_COLUMN_LEAD_IN = _LEAD_IN.replace("cell|square|position", "column|col|drop|into")
_NAMED = {
    "cell": re.compile(rf"{_LEAD_IN}\s*{_INTEGER}"),
    "column": re.compile(rf"{_COLUMN_LEAD_IN}\s*{_INTEGER}"),
}
_PAIR = re.compile(
    rf"{_LEAD_IN}\s*\(?(?:r|row)?\W*?{_INTEGER}(?:[\s,;/_:]+|-|[\s,;\"']*(?:c|col|column)\W*?){_INTEGER}"
)
_GAME_MOVE = re.compile(r"([xo])?[:@]?([0-9]{1,2})(?:\.0+)?")
_SPEAKER = (
    r"(?:player )?[xo](?![a-z])|(?:player ?|p)[12](?= ?:| pl)"
    r"|(?:me|i|you|human|user|player|ai|bot|computer|cpu|opponent|agent|model|white|black)\b"
    r"(?: \([xo]\))?"
)
_SPOKEN_MOVE = re.compile(
    rf"[\s,;>→\[\]'\"-]*(?:then\s+)?({_SPEAKER})?(?:[\s:@=]|->|played|plays?|takes|took|picks|moves?|at|on|to|in)*+"
    r"(?:[(\[]\s*([0-9])\s*[, ]\s*([0-9])\s*[)\]]|([a-h])([0-9])\b|([0-9]{1,2})(?![0-9]))"
)
# A run of columns that a spreadsheet or pandas took for a number: 4453.0, or 4,453.
_AS_A_NUMBER = re.compile(r"([1-9]+|[1-9]{1,3}(?:[,.' ][1-9]{3})+)(?:\.0+)?")
_LONGEST_ANSWER = 60
_NO_NUMBER = ("", "-", "nan", "none", "null")

Answer = tuple[int, ...]  # a move's number, or a row and a column, as written
Moves = list[tuple[str | None, tuple[Any, ...]]]  # each with its side, if that is named


def read_answer(game: Game, text: str) -> Answer | None:
    """None if the text does not plainly name one move."""
    text = unicodedata.normalize("NFKC", text).strip().lower().strip("\"'`*[](){}.! ")
    if len(text) > _LONGEST_ANSWER:
        return None
    match = _NAMED[game.move_word].fullmatch(text) or _PAIR.fullmatch(text)
    return tuple(map(int, match.groups())) if match else None


def answer_cell(
    game: Game, text: str, answer: Answer, layout: BoardLayout, made: bool = False
) -> int | None:
    """The cell, from 0, that an answer means on the board `text`; None if it is off the board.

    With `made`, the board holds the move already.
    """
    if len(answer) == 1:
        move, find = answer[0] - layout.first_move, last_cell if made else next_cell
        if not 0 <= move < len(game.stacks):
            return None
        return find(game, text, move + 1) if game.gravity else layout.cells(game)[move]
    require(
        game.has_grid, f"{game} has no grid of rows and columns. Give a move as a cell's number."
    )
    row, column = (number - layout.first_move for number in answer)
    inside = 0 <= row < game.rows and 0 <= column < game.columns
    row = game.rows - 1 - row if layout.first_row == "bottom" else row
    return row * game.columns + column if inside else None


def numbers_in(text: str) -> list[float | None] | None:
    """A list of numbers, with None for a blank; None if it is anything else."""
    parts = re.split(r"\s*,\s*|\s+", re.sub(r"\s*%", "", text).strip("[]() ").lower())
    try:
        return [None if part in _NO_NUMBER else float(part) for part in parts]
    except ValueError:
        return None


def numbers_per_cell(game: Game, text: str, answer: str, layout: BoardLayout) -> list[float] | None:
    """An answer of a number per cell or per move, on the board `text`; None for any other.

    A column's number goes to the cell that its stone would fill, and the rest are minus infinity.
    """
    if (given := numbers_in(answer)) is None:
        return None
    top = max((number for number in given if number is not None), default=-math.inf)
    if len(given) not in (game.cells, len(game.stacks)) or top == -math.inf:
        return None
    # Among positive numbers a blank is a weight of 0. Among the others 0 would be the best score.
    blank = 0 if top > 0 else -math.inf
    numbers = [blank if number is None else number for number in given]
    if len(numbers) == game.cells:
        return [numbers[place] for place in layout.places(game)]
    per_cell = [-math.inf] * game.cells
    for move, number in enumerate(numbers, 1):
        per_cell[next_cell(game, text, move)] = number
    return per_cell


def move_lists(text: str, items: list[Any] | None, game: Game) -> dict[str, Moves]:
    """The text as a game, in each notation that could be meant; none if it is not one."""
    is_drawn = not items and "\n" in text.strip()
    moves = (None if is_drawn else _bare_moves(text, items, game)) or _spoken_moves(text)
    if items == []:
        moves = []
    if moves is None:
        return {}
    if not any(isinstance(move[0], str) for _, move in moves):
        return {"moves": moves, "moves0": moves}
    if not all(isinstance(move[0], str) for _, move in moves):
        return {}
    places = [(side, ord(move[0]) - ord("a") + 1, move[1]) for side, move in moves]
    return {
        "a1-top": [(side, (row, column)) for side, column, row in places],
        "a1-bottom": [(side, (game.rows + 1 - row, column)) for side, column, row in places],
    }


def _bare_moves(text: str, items: list[Any] | None, game: Game) -> Moves | None:
    if items and all(isinstance(item, list) and len(item) == 2 for item in items):
        pairs = [read_answer(game, f"{row},{column}") for row, column in items]
        return [(None, pair) for pair in pairs if pair] if all(pairs) else None
    if items is None:
        text = text.strip().lower()
        if game.gravity and game.columns <= 9 and (number := _AS_A_NUMBER.fullmatch(text)):
            text = re.sub(r"\D", "", number[1])
        items = re.split(r"\s*(?:->|→|[,;>-])\s*|\s+", text)
        if len(items) == 1 and len(game.stacks) <= 9 and re.fullmatch(r"(?:[xo]?[0-9])+", text):
            items = re.findall(r"[xo]?[0-9]", text)
    found = [_GAME_MOVE.fullmatch(str(item).lower()) for item in items]
    moves: Moves = [(m[1] and m[1].upper(), (int(m[2]),)) for m in found if m]
    fits = len(moves if game.gravity else {answer for _, answer in moves}) == len(found)
    named = len({side is None for side, _ in moves}) <= 1
    return moves if fits and named else None


def _spoken_moves(text: str) -> Moves | None:
    """Moves behind marks, speakers or numbers, as in `1. O(1,1) - me: b2`."""
    text, at, moves, speakers = text.lower(), 0, Moves(), []
    if re.match(r"\W*1[.)]\s", text):
        text = re.sub(r"(?<![\w,(])[0-9]{1,2}[.)]\s+", " ", text)
    while found := _SPOKEN_MOVE.match(text, at):
        who, row, column, letter, number, cell = found.groups()
        move = (letter, int(number)) if letter else (int(row), int(column)) if row else (int(cell),)
        side = re.search(r"\b[xo]\b", who or "")
        moves.append((side[0].upper() if side else None, move))
        speakers.append(who)
        at = found.end()
    take_turns = all(a != b for a, b in pairwise(speakers)) and len(set(speakers)) <= 2
    is_plain = not any(speakers) and all(len(move) == 2 for _, move in moves)
    # Two marks in a row are left for the replay, which says so.
    is_spoken = all(speakers) and (take_turns or all(side for side, _ in moves))
    # Alone, `X plays 5` may be one line of a longer game.
    is_game = len(moves) > 1 or any(len(move) == 2 for _, move in moves)
    is_whole = not re.search(r"\w", text[at:])
    return moves if is_game and is_whole and (is_plain or is_spoken) else None


def looks_like_moves(text: str) -> bool:
    """Whether unreadable text is likelier a list of moves than a board of the wrong size."""
    text = text.lower()
    if re.search(r"[(\[]\s*\d\s*,\s*\d\s*[)\]]|\b[a-h]\d\b|[a-z] ?: ?\d|[a-z]{3} \d\b|->|→", text):
        return True
    numbers = re.fullmatch(r"\W*(?:[xo]?\d\d?(?:[\s,;-]+|\W*$))+", text)
    return bool(numbers and re.search("[3-9]", text))
