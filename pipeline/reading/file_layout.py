"""Where a file holds its boards and answers. Whether stated or guessed, it prints as flags."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from pipeline.reading.boards import BoardReader, layout_flags
from pipeline.reading.records import Dialect, Record

Columns = tuple[int, ...]

# How boards and answers belong together. Each is also a flag of `ttt score`.
FORMS = {
    "before-move": "each row has a board and the move to make on it",
    "after-move": "each row's board already holds its move",
    "successive": "the rows are a game's boards, one move apart",
    "games": "each row is a whole game, as a list of moves",
}


@dataclass(frozen=True)
class FileHints:
    """What the user has said about a file. Whatever is None is guessed."""

    format: str | None = None
    sheet: str | None = None
    board_column: str | None = None
    to_move_column: str | None = None
    move_column: str | None = None
    form: str | None = None


@dataclass(frozen=True)
class FileLayout:
    dialect: Dialect
    rows: list[Record]  # the first rows of data
    skipped: list[Record]  # titles, above them
    names: list[str]
    columns: Columns  # of the board
    reader: BoardReader
    side: int | None = None  # the column of the side to move
    answers: Columns = ()  # a cell; a row and a column; or one per cell
    form: str | None = None  # None if no answers are read

    @property
    def base(self) -> int:
        """Of the answers."""
        return self.reader.layout.first_move

    def field(self, fields: Sequence[str], index: int) -> str:
        """One column. The last takes any overflow, as from a `(1,3)` that was not quoted."""
        if index == len(self.names) - 1 and len(fields) > len(self.names):
            return ",".join(fields[index:]).rstrip(",")
        return field_at(fields, index)

    def text(self, fields: Sequence[str]) -> str:
        """The board's columns as one text for the board reader."""
        if len(self.columns) == 1:
            return self.field(fields, self.columns[0])
        parts = [fields[index] for index in self.columns if index < len(fields)]
        if self.reader.lists_moves:
            return ",".join(part for part in parts if part.strip(" ?-")) or "[]"
        if len(self.columns) < self.reader.game.cells:
            return "\n".join(part.strip("[]") for part in parts)
        return "|".join(parts)

    def answer(self, fields: Sequence[str]) -> str:
        return ",".join([self.field(fields, index) for index in self.answers])

    def flags(self) -> str:
        words = ["--sheet" if self.dialect.is_sheet else "--format", self.dialect.name]
        words += ["--board-column", as_flag(self.columns)]
        if notation := "digits" if self.reader.dropped_zeros else self.reader.notation:
            words += ["--notation", notation]
        order = {name: getattr(self.reader.layout, name) for name in ("first_row", "order")}
        words += layout_flags({name: value for name, value in order.items() if value}).split()
        if self.side is not None:
            words += ["--to-move-column", as_flag((self.side,))]
        if self.answers:
            words += ["--move-column", as_flag(self.answers)]
        if self.form not in (None, "before-move"):
            words.append(f"--{self.form}")
        if self.base == 0:
            words.append("--zero-based")
        return shlex.join(words)


def field_at(fields: Sequence[str], index: int) -> str:
    return fields[index] if index < len(fields) else ""


def as_flag(columns: Columns) -> str:
    """The columns as a flag takes them: counted from 1, with runs as ranges."""
    runs: list[list[int]] = []
    for column in columns:
        if runs and runs[-1][-1] == column:
            runs[-1].append(column + 1)
        else:
            runs.append([column + 1])
    return ",".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs)
