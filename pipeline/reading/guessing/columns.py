"""Find where a table's rows begin and which of its columns hold the board."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import lru_cache

from pipeline.errors import InputError
from pipeline.game.rules import Game
from pipeline.reading.boards import AmbiguousBoardError, BoardReader, could_be_game, short_digits
from pipeline.reading.guessing import headers
from pipeline.reading.layout import Columns, Layout
from pipeline.reading.legality import Board, ImpossibleBoardError
from pipeline.reading.records import Cut, Record
from pipeline.reading.symbols import ONE_HOT, symbol

_MOST_LEADING_ROWS = 30
_TELLING_MOVES = 6  # under gravity, other numbers this long seldom read as a game
_BOARD_LIKE = re.compile(r"(?:[xobe0-9\W_]|none|null)*", re.IGNORECASE)


class Evidence(IntEnum):
    """How strongly a text suggests a board."""

    NONE = 0
    NUMBER = 1  # a short number that is no board, though it could have been
    SHORT_GAME = 2  # a short number that reads as a board, as an age or a score would too
    FAULTY = 3  # a board's shape, but impossible or ambiguous
    BOARD = 4


@dataclass(frozen=True)
class Placement(Layout):
    """A guess at where the boards are, and how well the first rows bear it out."""

    named: bool = False  # chosen by a header or a flag rather than by contents
    support: tuple[int, ...] = (0, 0, 0, 0)  # lines with each kind of evidence, the strongest first
    boards: tuple[Board | None, ...] = ()

    @property
    def has_clear_board(self) -> bool:
        return any(self.support[:2])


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


def placements(
    cut: Cut, rows: list[Record], reader: BoardReader, choice: str | None
) -> Iterator[Placement]:
    """Every place in this cut that holds something like boards."""
    for named in map(_graded, _named(cut, rows, reader, choice)):
        yield named
        if choice or named.has_clear_board:
            return
    if choice:
        spans = [columns] if (columns := pick_columns(choice, [])) else []
    else:
        spans = list(_spans(rows, reader))
    for columns in spans:
        placement = _without_titles(Placement(cut, rows, [], cut.names or [], columns, reader))
        names = [placement.names[i] for i in columns if i < len(placement.names)]
        if choice or not any(map(headers.has_other_role, names)):
            yield _graded(replace(placement, named=bool(choice)))


def _named(
    cut: Cut, rows: list[Record], reader: BoardReader, choice: str | None
) -> list[Placement]:
    leading = [(row.fields, n + 1) for n, row in enumerate(rows[:_MOST_LEADING_ROWS])]
    found: list[Placement] = []
    for names, start in [(cut.names, 0)] if cut.names else leading:
        if start and (_is_data(names, reader) or any(each.reader.lists_moves for each in found)):
            break
        offered = list(headers.board_columns(names, reader.game))
        if choice:  # a header still says where the data begins, and in which notation
            picked, is_number = pick_columns(choice, names), bool(pick_columns(choice, []))
            notation = next((notation for columns, notation in offered if columns == picked), None)
            offered = [(picked, notation)] if picked and (offered or not is_number) else []
        # An earlier one is a title that happens to read as a header.
        found = [
            Placement(
                cut,
                rows[start:],
                [],
                names,
                columns,
                replace(reader, notation=reader.notation or notation),
                named=True,
            )
            for columns, notation in offered
        ] or found
    return found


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
    for size in (
        (2 * game.cells, 3 * game.cells) if reader.notation in ONE_HOT else (game.cells, game.rows)
    ):
        likely = [
            any(_could_be_part(row, index, size >= game.cells, game) for row in rows[-20:])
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


def _without_titles(placement: Placement) -> Placement:
    """Leading rows that do not even resemble boards are titles, and the last may be a header."""
    rows, start = placement.rows, 0
    while start < min(len(rows), _MOST_LEADING_ROWS) and not rows[start].problem:
        text = placement.text(rows[start].fields)
        is_comment = text.lstrip().startswith("#") or re.fullmatch(r"[\d\s]{4}[-/.].*", text)
        unfilled = not text.strip("|\n ") and not placement.cut.names
        if _evidence(placement.reader, text)[0] or (
            _resembles_board(text) and not (is_comment or unfilled)
        ):
            break
        start += 1
    names = placement.names
    if (
        0 < start < len(rows)
        and not names
        and len(rows[start - 1].fields) >= max(len(rows[start].fields), 2)
    ):
        names = rows[start - 1].fields
    skipped = [row for row in rows[:start] if row.fields is not names]
    return replace(placement, rows=rows[start:], skipped=skipped, names=names)


def _resembles_board(text: str) -> bool:
    strange = len(_BOARD_LIKE.sub("", text))
    return strange == 0 or (strange <= 2 and len(re.findall(r"[xo.]", text.lower())) >= 4)


def _graded(placement: Placement) -> Placement:
    texts = [placement.text(row.fields) for row in placement.rows]
    game, reader = placement.reader.game, placement.reader
    if len(placement.columns) == 1 and not reader.notation:
        digits = [text for text in texts if short_digits(text, game)]
        telling = [text for text in digits if not could_be_game(text, game)]
        # Under gravity these are games from 0, since a spreadsheet leaves no zero in front.
        has_zeros = any(text.strip()[0] == "0" and 1 < len(text) < game.cells for text in digits)
        if telling and not (game.gravity and has_zeros) and 2 * len(digits) > len(texts):
            reader = replace(reader, dropped_zeros=True)
    ends = texts[:10] + texts[-10:]
    if not placement.named and not any(_evidence(reader, text)[0] for text in ends):
        return placement
    graded = [_evidence(reader, text) for text in texts]
    lines = Counter[Evidence]()
    for (evidence, _), text in zip(graded, texts, strict=True):
        # By lines rather than rows, so that a board drawn over three lines outweighs its pieces.
        lines[evidence] += text.count("\n") + 1 if placement.cut.drawn else 1
    support = tuple(lines[kind] for kind in reversed(Evidence) if kind)
    return replace(placement, reader=reader, support=support, boards=tuple(b for _, b in graded))


@lru_cache(maxsize=1 << 12)
def _evidence(reader: BoardReader, text: str) -> tuple[Evidence, Board | None]:
    number = text.strip().removesuffix(".0")
    is_any_number = number.isdecimal() and not short_digits(number, reader.game)
    is_long_game = reader.game.gravity and len(number) >= _TELLING_MOVES
    is_short = len(number) <= 3 or (is_any_number and not is_long_game)
    try:
        return Evidence.SHORT_GAME if is_short else Evidence.BOARD, reader.read(text)
    except (ImpossibleBoardError, AmbiguousBoardError):
        return Evidence.NUMBER if is_short else Evidence.FAULTY, None
    except InputError:
        return Evidence.NUMBER if short_digits(text, reader.game) else Evidence.NONE, None
