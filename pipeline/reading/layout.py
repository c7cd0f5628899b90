"""One reading of a file: where its boards and moves are, and what they mean. It prints as flags."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from pipeline.reading.boards import BoardReader, layout_flags
from pipeline.reading.moves import read_answer
from pipeline.reading.text_files import Dialect, Record

Columns = tuple[int, ...]

NO_MOVE = re.compile(r"[\s?._-]*|nan?|none|null|-1(\.0+)?", re.IGNORECASE)  # pads a short game


@dataclass(frozen=True)
class FileLayout:
    dialect: Dialect
    head: Sequence[Record]  # the first rows of data
    names: Sequence[str]
    reader: BoardReader
    columns: Columns = ()  # of the board, or of a game's moves
    titles: Sequence[Record] = ()  # above the header
    side: int | None = None  # the column of the side to move
    answers: Columns = ()  # a move; a row and a column; or a number per cell
    game: int | None = None  # the column of a game's name, or of a ply that starts again
    form: str | None = None  # None if no moves are read
    decimal_comma: bool = False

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
            return self._moves(parts)
        if len(self.columns) < self.reader.game.cells:
            return "\n".join(part.strip("[]") for part in parts)
        return "|".join(parts)

    def _moves(self, parts: list[str]) -> str:
        zeros_pad = self.reader.notation != "moves0"
        while parts and (NO_MOVE.fullmatch(parts[-1]) or (zeros_pad and parts[-1].strip() == "0")):
            parts.pop()
        moves = [
            read_answer(self.reader.game, re.sub(r",0+$", "", p) if self.decimal_comma else p)
            for p in parts
        ]
        if not all(moves):
            return ",".join(part or "?" for part in parts)
        return str([list(move) if move[1:] else move[0] for move in moves if move])

    def answer(self, fields: Sequence[str]) -> str:
        parts = [self.field(fields, index) for index in self.answers]
        if self.decimal_comma or parts[1:]:
            parts = [part.replace(",", ".") for part in parts]
        return ",".join(parts)

    def flags(self, with_format: bool = True) -> str:
        """Those that state all of this reading."""
        reader, words = self.reader, []
        if with_format:
            words += ["--sheet" if self.dialect.is_sheet else "--format", self.dialect.name]
        for flag, columns in (
            ("board", self.columns),
            ("to-move", () if self.side is None else (self.side,)),
            ("move", self.answers),
            ("game", () if self.game is None else (self.game,)),
        ):
            words += [f"--{flag}-column", as_flag(columns)] if columns else []
        if reader.marks:
            words.append(f"--marks={reader.marks}")
        elif notation := "digits" if reader.dropped_zeros else reader.notation:
            words += ["--notation", notation]
        order = {name: getattr(reader.layout, name) for name in ("first_row", "order")}
        words += layout_flags({name: value for name, value in order.items() if value}).split()
        words += [f"--{self.form}"] if self.form else []
        if 0 < len(self.answers) < 3:
            words.append("--one-based" if reader.layout.first_move else "--zero-based")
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
