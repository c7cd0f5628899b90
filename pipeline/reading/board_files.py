"""Boards, and answers to them, from a file in any of the forms that people save."""

import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pipeline.errors import InputError, require
from pipeline.game.boards import Boards
from pipeline.game.rules import Game
from pipeline.progress import note
from pipeline.reading.boards import BoardReader, read_side
from pipeline.reading.columns import Placement, placements
from pipeline.reading.json_files import json_cuts
from pipeline.reading.legality import Board
from pipeline.reading.records import MAX_FILE_BYTES, Cut, Record
from pipeline.reading.roles import move_columns, side_column
from pipeline.reading.text_files import text_cuts
from pipeline.reading.xlsx_files import is_workbook, sheet_cuts

_HEAD_ROWS = 200


@dataclass(frozen=True)
class FileHints:
    """What the user has said about a file. Whatever is None is worked out from its first rows."""

    board_column: str | None = None
    to_move_column: str | None = None
    move_column: str | None = None
    sheet: str | None = None


class Row(NamedTuple):
    line: int
    board: Board | None
    problem: str | None  # why there is no board
    answer: str = ""


@contextmanager
def local_file(name: str) -> Iterator[Path]:
    """A path that can be read more than once. `-` is standard input."""
    path = Path(name)
    if name != "-":
        require(path.exists(), f"There is no file {name}. Check the path.")
        require(not path.is_dir(), f"{name} is a folder. Give a file.")
        if path.is_file():
            yield path
            return
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "input")
        with (
            copy.open("wb") as target,
            open(sys.stdin.fileno() if name == "-" else name, "rb", closefd=name != "-") as source,
        ):
            while (piece := source.read(1 << 20)) and target.tell() <= MAX_FILE_BYTES:
                target.write(piece)
        yield copy


def read_rows(
    path: Path, reader: BoardReader, hints: FileHints = FileHints(), with_answers: bool = False
) -> Iterator[Row]:
    """Stream the rows. A bad row carries its problem; a file that cannot be read raises."""
    require(
        path.stat().st_size <= MAX_FILE_BYTES,
        f"The file is larger than the limit of {MAX_FILE_BYTES >> 30} GB. Split it.",
    )
    placement = _place(path, reader, hints, with_answers)
    side = side_column(placement, hints.to_move_column)
    moves = move_columns(placement, hints.move_column, side) if with_answers else ()
    for title in placement.skipped:
        note(f"Line {title.line} is read as a title or header.")

    @lru_cache(maxsize=1 << 15)
    def board_of(text: str, to_move: str) -> Board | str:
        try:
            return placement.reader.read(text, read_side(to_move))
        except InputError as error:
            return str(error)

    for line, fields, problem in _data(placement):
        to_move = fields[side] if side is not None and side < len(fields) else ""
        board = problem or board_of(placement.text(fields), to_move)
        answer = ",".join(fields[index] for index in moves if index < len(fields))
        yield Row(line, None, board) if isinstance(board, str) else Row(line, board, None, answer)


def read_positions(path: Path, game: Game) -> Boards:
    """Every board of a file that must hold unfinished positions alone."""
    positions = []
    with local_file(str(path)) as local:
        for row in read_rows(local, BoardReader(game)):
            if row.board is None or row.board.result:
                problem = row.problem or "This board is finished. Remove it."
                raise InputError(f"{path}, line {row.line}: {problem}")
            positions.append(row.board.position())
    return np.concatenate(positions)


def _data(placement: Placement) -> Iterator[Record]:
    first, started = placement.rows[0], False
    names, many = [name.strip() for name in placement.names], len(placement.columns) > 1
    blank_is_empty = many and any(
        not row.fields[i].strip()
        for row in placement.rows
        for i in placement.columns
        if i < len(row.fields)
    )
    for record in placement.cut.records():
        started = started or record == first
        if not started or (names and record.fields == placement.names and not placement.cut.names):
            continue  # above the data, or a header repeated where files were joined
        if record.problem or "".join(record.fields).strip():
            yield record
        elif len(record.fields) == 1 and len(record.fields[0]) == placement.reader.game.cells:
            yield record  # an empty board, written in spaces
        elif blank_is_empty and len(record.fields) >= len(placement.columns):
            note(
                f"Line {record.line} is blank and is skipped. Write dots if it is the empty board."
            )


def _place(path: Path, reader: BoardReader, hints: FileHints, with_answers: bool) -> Placement:
    def best_of(cuts: list[Cut]) -> Placement | None:
        found = [
            placement
            for cut in cuts
            if not (with_answers and cut.whole)
            for placement in placements(cut, _head(cut), reader, hints.board_column)
            if placement.rows and (_is_convincing(placement) or (cut.whole and placement.merit))
        ]
        return _choose(found, with_answers) if found else None

    if is_workbook(path):
        sheets = {name: best_of([cut]) for name, cut in sheet_cuts(path, hints.sheet).items()}
        filled = {name: found for name, found in sheets.items() if found}
        require(
            len(filled) <= 1, f"The sheets {', '.join(filled)} all hold boards. Pass --sheet NAME."
        )
        best = next(iter(filled.values()), None)
    else:
        best = best_of(json_cuts(path)) or best_of(text_cuts(path, reader.game))
    if best is None:
        raise InputError(_nothing_found(path, reader, hints))
    return best


def _head(cut: Cut) -> list[Record]:
    filled = (
        record for record in cut.records() if record.problem or "".join(record.fields).strip()
    )
    return list(islice(filled, _HEAD_ROWS))


def _is_convincing(placement: Placement) -> bool:
    """Ages and scores read as short games, so one column among others must show more than that."""
    return placement.named or placement.has_clear_board


def _choose(found: list[Placement], with_answers: bool) -> Placement:
    def rank(placement: Placement) -> tuple[bool, float, bool]:
        has_room = len(placement.rows[0].fields) > max(placement.columns) + 1
        return (
            placement.named and placement.merit > 0,
            round(placement.merit, 6),
            with_answers and has_room,
        )

    best = max(found, key=rank)
    for rival in found:
        same_rows = rival.cut is best.cut and rank(rival)[::2] == rank(best)[::2] and not best.named
        # Another run of columns that reads as well; a few bad rows must not tip the choice.
        if (
            same_rows
            and rival.merit >= 0.95 * best.merit
            and rival.boards != best.boards
            and any(rival.boards)
        ):
            options = " or ".join(_column_flag(each) for each in (best, rival))
            raise InputError(f"The boards could be in more than one place. Pass {options}.")
    return best


def _column_flag(placement: Placement) -> str:
    first, last = placement.columns[0] + 1, placement.columns[-1] + 1
    return f"--board-column {first}" + (f"-{last}" if last != first else "")


def _nothing_found(path: Path, reader: BoardReader, hints: FileHints) -> str:
    if hints.board_column:
        return f"--board-column {hints.board_column} holds no rows. Give a name or a number."
    reason = ""
    if not is_workbook(path):
        rows = _head(text_cuts(path, reader.game)[-2 if reader.game.rows > 1 else -1])
        if not rows:
            return "The file is empty. Give a board on each row."
        try:
            reader.read("".join(rows[-1].fields))
            return "No column of moves was found. Give a board and a move on each row."
        except InputError as error:
            reason = f" On line {rows[-1].line}: {error}"
    return f"No boards of {reader.game} were found. Name their column `board`.{reason}"
