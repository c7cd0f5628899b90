"""Read the rows of a file whose layout is known."""

import json
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from pipeline.errors import InputError, require
from pipeline.game.notation import Board
from pipeline.reading.boards import read_side
from pipeline.reading.file_layout import FileLayout, field_at
from pipeline.reading.legality import judge, opening
from pipeline.reading.moves import answer_cell, read_answer
from pipeline.reading.records import Record
from pipeline.runtime.progress import note

_UNQUOTED_MOVES = "This row has more fields than the header. Put its list of moves in quotes."


class Row(NamedTuple):
    line: int
    board: Board | None
    problem: str | None  # why there is no board
    answer: str = ""
    side_is_assumed: bool = False  # nothing in the file says who moves if the counts are equal


class RowReader:
    """Streams the rows. A bad one carries its problem."""

    def __init__(self, layout: FileLayout) -> None:
        self.layout, self.game = layout, layout.reader.game
        self.found: dict[str, bool] = {}  # each notation that was met, and whether with an O
        self.board_of = lru_cache(maxsize=1 << 15)(self._read)
        self.previous: Board | None = None

    @property
    def notations(self) -> set[str]:
        """The notations met so far. A board without an O fits several, so it counts last."""
        return {notation for notation, has_o in self.found.items() if has_o} or set(self.found)

    def __iter__(self) -> Iterator[Row]:
        layout = self.layout
        forms = {"after-move": self._undo_move, "successive": self._successive, "games": self._game}
        for line, fields, problem in _data(layout):
            text, answer = layout.text(fields), layout.answer(fields)
            side = "" if layout.side is None else field_at(fields, layout.side)
            overflow = "".join(fields[len(layout.names) or len(fields) :])
            if overflow and len(text) <= 2 and text.isdecimal():
                problem = _UNQUOTED_MOVES
            try:
                if problem:
                    raise InputError(problem)
                if expand := forms.get(layout.form or ""):
                    yield from [Row(line, board, None, a) for board, a in expand(text, answer)]
                else:
                    yield Row(line, self._board(text, side), None, answer, not side.strip())
            except InputError as error:
                yield Row(line, None, str(error))

    def _read(self, text: str, side: str) -> Board | str:
        try:
            board, notation = self.layout.reader.read_with_notation(text, read_side(side))
        except InputError as error:
            return str(error)
        self.found[notation] = self.found.get(notation) or "O" in board.text
        return board

    def _board(self, text: str, side: str = "") -> Board:
        if isinstance(board := self.board_of(text, side), str):
            raise InputError(board)
        return board

    def _board_of_either(self, text: str) -> Board:
        """The board with either side to move. Under gravity it may fit only one of the two."""
        for side in ("", "O", "X"):
            if isinstance(board := self.board_of(text, side), Board):
                return board
        return self._board(text)

    def _undo_move(self, text: str, answer: str) -> Iterator[tuple[Board, str]]:
        after, written = self._board_of_either(text), read_answer(self.game, answer)
        layout = self.layout.reader.layout
        cell = answer_cell(self.game, after.text, written, layout, made=True) if written else None
        require(
            cell is None or after.text[cell] != ".",
            f"{after.text} does not hold the move {answer}. Check it.",
        )
        yield (after if cell is None else self._before(after, cell)), answer

    def _before(self, after: Board, cell: int) -> Board:
        before = judge(self.game, f"{after.text[:cell]}.{after.text[cell + 1 :]}", after.text[cell])
        require(before.result is None, f"{after.text} was over before that move. Check the marks.")
        return before

    def _successive(self, text: str, _: str) -> Iterator[tuple[Board, str]]:
        """A game may leave out the empty board. A row may also hold all the boards of one."""
        texts = [text]
        with suppress(ValueError, TypeError):
            is_board = isinstance(self.board_of(text, ""), Board)
            if not is_board and isinstance(items := json.loads(text), list):
                texts = [item if isinstance(item, str) else json.dumps(item) for item in items]
                self.previous = None
        for each in texts:
            previous, self.previous = self.previous, None  # a bad row ends its game
            self.previous = board = self._board_of_either(each)
            marks = self.game.cells - board.text.count(".")
            cell = added_mark(opening(self.game) if marks == 1 else previous, board)
            require(
                cell is not None or marks == 0,
                f"{board.text} is not one move after the board before it, so its move is unknown.",
            )
            if cell is not None:
                yield self._before(board, cell), self._answer(cell)

    def _game(self, text: str, _: str) -> Iterator[tuple[Board, str]]:
        self._board(text)
        boards = self.layout.reader.read_game(text)
        for before, after in pairwise(boards):
            yield before, self._answer(added_mark(before, after) or 0)

    def _answer(self, cell: int) -> str:
        game, layout = self.game, self.layout.reader.layout
        move = game.move_names[cell] - 1 if game.gravity else layout.places(game)[cell]
        return str(move + layout.first_move)


def added_mark(before: Board | None, after: Board | None) -> int | None:
    """The one cell, from 0, that has been marked; None if the boards differ in any other way."""
    if before is None or after is None:
        return None
    changed = [cell for cell, mark in enumerate(before.text) if mark != after.text[cell]]
    return changed[0] if len(changed) == 1 and before.text[changed[0]] == "." else None


def _data(layout: FileLayout) -> Iterator[Record]:
    first, started = layout.rows[0], False
    cells = (row.fields[i] for row in layout.rows for i in layout.columns if i < len(row.fields))
    blank_is_empty = len(layout.columns) > 1 and not all(map(str.strip, cells))
    for record in layout.dialect.records():
        started = started or record == first
        is_header = layout.names and record.fields == layout.names and not layout.dialect.names
        if not started or is_header:
            continue  # above the data, or a header repeated where files were joined
        if record.is_filled(layout.reader.game.cells):
            yield record
        elif blank_is_empty and len(record.fields) >= len(layout.columns):
            note(
                f"Line {record.line} is blank and is skipped. Write dots if it is the empty board."
            )
