"""Find where a table's rows begin and which of its columns hold the board."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import lru_cache, partial

from pipeline.errors import InputError
from pipeline.game.notation import Board
from pipeline.game.rules import Game
from pipeline.reading.boards import (
    AmbiguousBoardError,
    BoardReader,
    WrongShapeError,
    could_be_game,
    short_digits,
)
from pipeline.reading.file_layout import Columns, FileLayout
from pipeline.reading.guessing import headers
from pipeline.reading.legality import ImpossibleBoardError
from pipeline.reading.records import Dialect, Record
from pipeline.reading.symbols import ONE_HOT, symbol

_MOST_LEADING_ROWS = 30
_LONG_GAME = 6  # under gravity, other numbers this long seldom read as a game
_BOARD_LIKE = re.compile(r"(?:[xobery0-9\W_]|none|null)*", re.IGNORECASE)


class Evidence(IntEnum):
    """How strongly a text suggests a board."""

    NONE = 0
    NUMBER = 1  # a short number that is no board, though it could have been
    SHORT_GAME = 2  # a short number that reads as a board, as an age or a score would too
    FAULTY = 3  # a board's shape, but impossible or ambiguous
    BOARD = 4


@dataclass(frozen=True)
class Guess(FileLayout):
    """A guess at where the boards are, and how well the first rows support it."""

    named: bool = False  # chosen by a header or a flag rather than by contents
    support: tuple[int, ...] = (0, 0, 0, 0)  # lines with each kind of evidence, the strongest first
    boards: tuple[Board | None, ...] = ()

    @property
    def has_clear_board(self) -> bool:
        return any(self.support[:2])

    @property
    def is_plausible(self) -> bool:
        """Ages and scores parse as short games, so one column of several needs more than that."""
        return self.named or self.has_clear_board or (self.dialect.whole and any(self.support))


def pick_columns(choice: str, names: Sequence[str]) -> Columns | None:
    """`NAME`, `3`, `2-10` or a list of these, counting from 1. None if a name is unknown."""
    picked: list[int] = []
    for part in choice.split(","):
        span = re.fullmatch(r"\s*([1-9][0-9]{0,3})(?:-([1-9][0-9]{0,3}))?\s*", part)
        if span:
            picked += range(int(span[1]) - 1, int(span[2] or span[1]))
        elif (index := headers.find(names, [headers.plain(part)])) is not None:
            picked.append(index)
        else:
            return None
    return tuple(picked) or None


def guesses(
    dialect: Dialect, rows: list[Record], reader: BoardReader, choice: str | None
) -> Iterator[Guess]:
    """Every set of columns, in this dialect, that holds something like boards."""
    for named in map(_scored, _named(dialect, rows, reader, choice)):
        yield named
        if choice or named.has_clear_board:
            return
    if choice:
        spans = [columns] if (columns := pick_columns(choice, [])) else []
    else:
        spans = list(_spans(rows, reader))
    for columns in spans:
        guess = _without_titles(Guess(dialect, rows, [], dialect.names or [], columns, reader))
        names = [guess.names[i] for i in columns if i < len(guess.names)]
        if choice or not any(map(headers.has_other_role, names)):
            yield _scored(replace(guess, named=bool(choice)))


def _named(
    dialect: Dialect, rows: list[Record], reader: BoardReader, choice: str | None
) -> list[Guess]:
    leading = [(row.fields, n + 1) for n, row in enumerate(rows[:_MOST_LEADING_ROWS])]
    found: list[Guess] = []
    for names, start in [(dialect.names, 0)] if dialect.names else leading:
        if start and (_is_data(names, reader) or any(each.reader.lists_moves for each in found)):
            break
        offered = list(headers.board_columns(names, reader.game))
        if choice:  # a header still says where the data begins, and in which notation
            picked, is_number = pick_columns(choice, names), bool(pick_columns(choice, []))
            implied = next((implied for columns, implied in offered if columns == picked), None)
            offered = [(picked, implied)] if picked and (offered or not is_number) else []
        if offered:  # any earlier one was a title that happens to read as a header
            guess = partial(Guess, dialect, rows[start:], [], names, named=True)
            found = [guess(columns, _implied(reader, implied)) for columns, implied in offered]
    return found


def _implied(reader: BoardReader, by_header: str | None) -> BoardReader:
    if by_header == headers.SQUARES:
        return reader.with_layout(order="columns", first_row=reader.layout.first_row or "bottom")
    return replace(reader, notation=reader.notation or by_header)


def _is_data(fields: list[str], reader: BoardReader) -> bool:
    """Whether a row holds a board, other than the bare cell numbers that make a header."""
    cells = [symbol(field) for field in fields]
    if sum(cell in ("X", "O", 0, 1, -1, 2) for cell in cells) > 4:
        return True
    numbers = [int(field) for field in fields if re.fullmatch(r"\s*[0-9]{1,2}\s*", field)]
    if len(numbers) > 4 and numbers != sorted(numbers):  # a whole game also has every number
        as_game = BoardReader(reader.game, "moves0" if 0 in numbers else "moves")
        if as_game.is_board(str(numbers[: reader.game.cells])):
            return True
    return any(len(field) > 4 and _evidence(reader, field)[0] is Evidence.BOARD for field in fields)


def _spans(rows: list[Record], reader: BoardReader) -> Iterator[Columns]:
    """Single columns, runs of one column per cell, and runs of one column per row."""
    game, width = reader.game, max((len(row.fields) for row in rows), default=0)
    yield from ((index,) for index in range(width))
    is_one_hot = reader.notation in ONE_HOT
    for size in (2 * game.cells, 3 * game.cells) if is_one_hot else (game.cells, reader.grid.rows):
        likely = [
            any(_could_be_part(row, index, size >= game.cells, reader.grid) for row in rows[-20:])
            for index in range(width)
        ]
        if size > 1:
            starts = (s for s in range(width - size + 1) if all(likely[s : s + size]))
            yield from (tuple(range(start, start + size)) for start in starts)


def _could_be_part(row: Record, index: int, is_cell: bool, game: Game) -> bool:
    if index >= len(row.fields):
        return False
    field = row.fields[index]
    return symbol(field) is not None if is_cell else len(field) >= game.columns


def _without_titles(guess: Guess) -> Guess:
    """Leading rows that do not even resemble boards are titles, and the last may be a header."""
    rows, start = guess.rows, 0
    while start < min(len(rows), _MOST_LEADING_ROWS) and not rows[start].problem:
        text = guess.text(rows[start].fields)
        is_comment = text.lstrip().startswith("#") or re.fullmatch(r"[\d\s]{4}[-/.].*", text)
        unfilled = not text.strip("|\n ") and not guess.dialect.names
        is_similar = _resembles_board(text) and not (is_comment or unfilled)
        if _evidence(guess.reader, text)[0] or is_similar:
            break
        start += 1
    names = guess.names
    if 0 < start < len(rows) and len(rows[start - 1].fields) >= max(len(rows[start].fields), 2):
        names = names or rows[start - 1].fields
    skipped = [row for row in rows[:start] if row.fields is not names]
    return replace(guess, rows=rows[start:], skipped=skipped, names=names)


def _resembles_board(text: str) -> bool:
    strange = len(_BOARD_LIKE.sub("", text))
    return strange == 0 or (strange <= 2 and len(re.findall(r"[xo.]", text.lower())) >= 4)


def _scored(guess: Guess) -> Guess:
    texts = [guess.text(row.fields) for row in guess.rows]
    game, reader = guess.reader.game, guess.reader
    if len(guess.columns) == 1 and not reader.notation:
        digits = [text for text in texts if short_digits(text, game)]
        not_games = [text for text in digits if not could_be_game(text, game)]
        # Under gravity these are games from 0, since a spreadsheet leaves no zero in front.
        has_zeros = any(text.strip()[0] == "0" and 1 < len(text) < game.cells for text in digits)
        if not_games and not (game.gravity and has_zeros) and 2 * len(digits) > len(texts):
            reader = replace(reader, dropped_zeros=True)
    ends = texts[:10] + texts[-10:]
    if not guess.named and not any(_evidence(reader, text)[0] for text in ends):
        return guess
    scored = [_evidence(reader, text) for text in texts]
    lines = Counter[Evidence]()
    for (evidence, _), text in zip(scored, texts, strict=True):
        # By lines rather than rows, so that a board drawn over three lines outweighs its pieces.
        lines[evidence] += text.count("\n") + 1 if guess.dialect.drawn else 1
    support = tuple(lines[kind] for kind in reversed(Evidence) if kind)
    return replace(guess, reader=reader, support=support, boards=tuple(b for _, b in scored))


@lru_cache(maxsize=1 << 12)
def _evidence(reader: BoardReader, text: str) -> tuple[Evidence, Board | None]:
    number = text.strip().removesuffix(".0")
    is_any_number = number.isdecimal() and not short_digits(number, reader.game)
    is_long_game = reader.game.gravity and len(number) >= _LONG_GAME
    is_short = len(number) <= 3 or (is_any_number and not is_long_game)
    try:
        return Evidence.SHORT_GAME if is_short else Evidence.BOARD, reader.read(text)
    except (ImpossibleBoardError, AmbiguousBoardError):
        return Evidence.NUMBER if is_short else Evidence.FAULTY, None
    except InputError as error:
        others = list(reader.other_orders().values()) if isinstance(error, WrongShapeError) else []
        # A row of a board is no game from 0, although it reads as one.
        is_no_row = number.isdecimal() or sum(map(str.isdecimal, text)) > reader.game.columns
        if is_long_game and is_no_row and not reader.notation:
            others.append(replace(reader, notation="moves0"))
        if any(other.is_board(text) for other in others):
            return Evidence.FAULTY, None
        return Evidence.NUMBER if short_digits(text, reader.game) else Evidence.NONE, None
