"""Boards, and answers to them, from a file in any of the forms that people save."""

import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pipeline.errors import InputError, require
from pipeline.game.boards import Boards
from pipeline.game.rules import Game
from pipeline.progress import note
from pipeline.reading.boards import BoardReader, read_side
from pipeline.reading.columns import Placement
from pipeline.reading.legality import Board
from pipeline.reading.locating import FileHints, place_boards
from pipeline.reading.records import MAX_FILE_BYTES, Record
from pipeline.reading.roles import move_columns, side_column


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
    placement = place_boards(path, reader, hints, with_answers)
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
        text = placement.text(fields)
        if (
            text.isdecimal()
            and len(text) <= 2
            and "".join(fields[len(placement.names) or len(fields) :])
        ):
            problem = "This row has more fields than the header. Put its list of moves in quotes."
        board = problem or board_of(text, to_move)
        answer = ",".join(placement.field(fields, index) for index in moves)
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
        if record.is_filled(placement.reader.game.cells):
            yield record
        elif blank_is_empty and len(record.fields) >= len(placement.columns):
            note(
                f"Line {record.line} is blank and is skipped. Write dots if it is the empty board."
            )
