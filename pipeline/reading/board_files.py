"""Boards, and answers to them, from a file in any of the forms that people save."""

import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from pipeline.errors import InputError, require
from pipeline.game.boards import Boards, lengths
from pipeline.game.data_file import FORMS, DataFile
from pipeline.game.rules import Game
from pipeline.reading.boards import BoardReader
from pipeline.reading.choice import choose_layout
from pipeline.reading.layout import FileLayout
from pipeline.reading.legality import positions_of
from pipeline.reading.moves import read_answer
from pipeline.reading.rows import Row, RowReader, as_mask
from pipeline.reading.text_files import MAX_FILE_BYTES
from pipeline.runtime.progress import note
from pipeline.search.oracle import oracle
from pipeline.search.stone_order import has_an_order


@contextmanager
def _local_file(name: str) -> Iterator[Path]:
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


def read_rows(file: DataFile, game: Game, with_answers: bool = False) -> Iterator[Row]:
    """Stream the rows, and then say what was read. A file that cannot be read at all raises."""
    with _local_file(file.path) as path:
        require(
            path.stat().st_size <= MAX_FILE_BYTES,
            f"The file is larger than the limit of {MAX_FILE_BYTES >> 30} GB. Split it.",
        )
        layout = choose_layout(path, BoardReader.of(game, file), file, with_answers)
        if layout.form == "before-move" and layout.side is None and not file.to_move:
            _require_x_at_equal_counts(layout)
        for title in layout.titles:
            note(f"Line {title.line} is read as a title or header.")
        rows, count = RowReader(layout), 0
        for row in rows:
            count += row.board is not None
            yield row
    note(_summary(file.path, count, layout, rows.notations))


def _require_x_at_equal_counts(layout: FileLayout) -> None:
    """The rules let either side move there. So ask, if O began these games, or if the moves are far
    better as O's."""
    game, rows = layout.reader.game, [r for r in RowReader(layout).read(layout.head) if r.cells]
    if not (written := [row.board for row in rows if row.board]):
        return
    ahead = Counter(each.text.count("O") - each.text.count("X") for each in written)
    boards = positions_of(game, written)
    is_fast = np.array([oracle(game).is_fast_at(n) for n in lengths(boards).tolist()], dtype=bool)
    either = (boards.sum(axis=1) == 0) & is_fast
    either[either] = has_an_order(game, -boards[either])
    if either.any():
        played, boards = as_mask(game, rows)[either], boards[either]
        optimal = (oracle(game).moves(each, distances=False).optimal for each in (boards, -boards))
        as_x, as_o = (int((played & ~each).any(axis=1).sum()) for each in optimal)
        require(
            as_x < (as_o + 1 if ahead[1] > 9 * ahead[-1] + 2 else 3 * as_o + 4),
            f"These look like O's moves: where the counts are equal, {as_x:,} are mistakes for X "
            f"and {as_o:,} for O. Pass one of these:\n  --to-move o\n  --to-move x",
        )


def _summary(name: str, count: int, layout: FileLayout, notations: set[str]) -> str:
    source = "standard input" if name == "-" else name
    clauses = [f"in the notation {' and '.join(sorted(notations)) or 'marks'}"]
    if layout.answers or notations & {"moves", "moves0"}:
        base = layout.reader.layout.first_move if layout.answers else int("moves" in notations)
        clauses.append(f"{'columns' if layout.reader.game.gravity else 'moves'} count from {base}")
    answers = (read_answer(layout.reader.game, layout.answer(row.fields)) for row in layout.head)
    if any(len(answer or ()) == 2 for answer in answers):
        clauses.append("a pair is a row and a column")
    if layout.form in (None, "before-move"):
        unless = "" if layout.side is None else f", unless column {layout.side + 1} says otherwise"
        clauses.append(f"{layout.reader.when_equal} moves at equal counts{unless}")
    else:
        clauses.append(f"{FORMS[layout.form]}, which shows who moves")
    boards = "board" if count == 1 else "boards"
    return f"Read {count:,} {boards} from {source} ({layout.flags()}), {'; '.join(clauses)}."


def read_positions(
    file: DataFile, game: Game, bad_rows: list[Row] | None = None, with_answers: bool = False
) -> Boards:
    """The file's unfinished boards. A bad row is an error, unless there is a list for those."""
    boards = []
    for row in read_rows(file, game, with_answers):
        if row.board:
            boards.append(row.board)
        elif bad_rows is None:
            raise InputError(f"{file.path}, line {row.line}: {row.problem}")
        else:
            bad_rows.append(row)
    if finished := sum(bool(board.result) for board in boards):
        note(f"Finished boards have no move, so {finished:,} of these are left out.")
    return positions_of(game, [board for board in boards if not board.result])
