"""Find where a table's rows begin and which of its columns hold the board."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from pipeline.errors import InputError
from pipeline.game.rules import Game
from pipeline.reading import headers
from pipeline.reading.boards import AmbiguousBoardError, BoardReader, short_digits
from pipeline.reading.legality import Board, ImpossibleBoardError
from pipeline.reading.records import Cut, Record
from pipeline.reading.symbols import symbol

_MOST_LEADING_ROWS = 30
_BOARD_LIKE = re.compile(r"(?:[xobe0-9\W_]|none|null)*", re.IGNORECASE)

Columns = tuple[int, ...]


@dataclass(frozen=True)
class Placement:
    """A guess at where the boards are, and how well the first rows bear it out."""

    cut: Cut
    rows: list[Record]  # the first rows of data
    skipped: list[Record]  # titles, above them
    names: list[str]
    columns: Columns
    reader: BoardReader
    named: bool = False  # chosen by a header or a flag rather than by contents
    merit: float = 0
    boards: tuple[Board | None, ...] = ()
    has_clear_board: bool = False

    def field(self, fields: Sequence[str], index: int) -> str:
        """One column. The last takes any overflow, as from a `(1,3)` that was not quoted."""
        if index == len(self.names) - 1 and len(fields) > len(self.names):
            return ",".join(fields[index:]).rstrip(",")
        return fields[index] if index < len(fields) else ""

    def text(self, fields: Sequence[str]) -> str:
        """The board's columns as one text for the board reader."""
        if len(self.columns) == 1:
            return self.field(fields, self.columns[0])
        parts = [fields[index] for index in self.columns if index < len(fields)]
        if self.reader.notation in ("moves", "moves0"):
            return ",".join(filter(str.strip, parts)) or "[]"
        if len(self.columns) != self.reader.game.cells:
            return "\n".join(part.strip("[]") for part in parts)
        return "|".join(parts)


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
    if named := _named(cut, rows, reader, choice):
        yield (named := _graded(named))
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
) -> Placement | None:
    candidates = [(cut.names, 0)] if cut.names else []
    candidates = candidates or [
        (row.fields, n + 1) for n, row in enumerate(rows[:_MOST_LEADING_ROWS])
    ]
    found = []
    for names, start in candidates:
        if start and _is_data(names, reader):
            break
        if choice:
            columns = None if pick_columns(choice, []) else pick_columns(choice, names)
        else:
            board = headers.find(names, headers.BOARD[:4])
            columns = (board,) if board is not None else headers.cell_columns(names, reader.game)
            if not columns and (board := headers.find(names, headers.BOARD)) is not None:
                columns = (board,)
        if columns:
            lists_moves = all(
                re.fullmatch(r"moves|move\d+", headers.plain(names[i]))
                for i in columns
                if i < len(names)
            )
            used = replace(reader, notation=reader.notation or "moves") if lists_moves else reader
            found.append(Placement(cut, rows[start:], [], names, columns, used, named=True))
    # An earlier one is a title that happens to read as a header.
    return found[-1] if found else None


def _is_data(fields: list[str], reader: BoardReader) -> bool:
    """Whether a row holds a board, other than the bare cell numbers that make a header."""
    cells = [symbol(field) for field in fields]
    if sum(cell in ("X", "O", 0, 1, -1, 2) for cell in cells) > 4:
        return True
    return any(
        len(field) > 4 and _merit(reader, field)[0] == 1 and _merit(reader, field)[1]
        for field in fields
    )


def _spans(rows: list[Record], reader: BoardReader) -> Iterator[Columns]:
    """Single columns, runs of one column per cell, and runs of one column per row."""
    game, width = reader.game, max((len(row.fields) for row in rows), default=0)
    yield from ((index,) for index in range(width))
    for size in (game.cells, game.rows):
        likely = [
            any(_could_be_part(row, index, size == game.cells, game) for row in rows[-20:])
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
        if _merit(placement.reader, text)[0] or (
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
        telling = [text for text in digits if text.strip() not in ("1", "2", "12", "21")]
        if telling and 2 * len(digits) > len(texts):
            reader = replace(reader, dropped_zeros=True)
    if not placement.named and not any(
        _merit(reader, text)[0] for text in texts[:10] + texts[-10:]
    ):
        return placement
    graded = [_merit(reader, text) for text in texts]
    # By lines rather than rows, so that a board drawn over three lines outweighs its pieces.
    spans = [text.count("\n") + 1 if placement.cut.drawn else 1 for text in texts]
    merit = sum(m * span for (m, _), span in zip(graded, spans, strict=True))
    boards, clear = tuple(board for _, board in graded), any(m >= 0.5 for m, _ in graded)
    return replace(placement, reader=reader, merit=merit, boards=boards, has_clear_board=clear)


@lru_cache(maxsize=1 << 12)
def _merit(reader: BoardReader, text: str) -> tuple[float, Board | None]:
    """How strongly a text suggests a board. A plain number is one only at a stretch."""
    number = text.strip().removesuffix(".0")
    is_slight = len(number) <= 3 or (number.isdecimal() and not short_digits(number, reader.game))
    try:
        return 0.3 if is_slight else 1, reader.read(text)
    except (ImpossibleBoardError, AmbiguousBoardError):
        return 0.25 if is_slight else 0.5, None
    except InputError:
        return 0.25 if short_digits(text, reader.game) else 0, None
