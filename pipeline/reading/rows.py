"""Read the rows of a file under one reading."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache, partial
from itertools import pairwise
from math import inf
from typing import NamedTuple

import numpy as np

from pipeline.errors import InputError, require
from pipeline.game.boards import Mask
from pipeline.game.notation import Board, is_playable
from pipeline.game.rules import Game
from pipeline.reading.boards import read_side
from pipeline.reading.layout import FileLayout, field_at
from pipeline.reading.legality import judge, opening, play_cell
from pipeline.reading.moves import answer_cell, numbers_per_cell, read_answer
from pipeline.reading.text_files import Record
from pipeline.runtime.progress import note

Cells = tuple[int, ...]  # from 0
Parsed = tuple[Cells, list[float] | None, str | None]  # the last fields of a `Row`

_UNQUOTED_MOVES = "This row has more fields than the header. Put its list of moves in quotes."


class Row(NamedTuple):
    line: int
    board: Board | None
    problem: str | None = None  # why there is no board
    answer: str = ""  # as it is written
    cells: Cells = ()  # its move, or its best moves; none if there is a `fault`
    numbers: list[float] | None = None  # if it has one per cell
    fault: str | None = None  # `illegal` or `unreadable`


class RowReader:
    """Streams the rows. A bad one carries its problem."""

    def __init__(self, layout: FileLayout) -> None:
        self.layout, self.game = layout, layout.reader.game
        self.found: dict[str, bool] = {}  # each notation that was met, and whether with an O
        self.board_of = lru_cache(maxsize=1 << 15)(self._read)
        self.parse = lru_cache(maxsize=1 << 15)(self._parse)  # a log repeats its rows
        self.previous: Board | None = None
        self.game_key: str | None = None
        first_keys = [field_at(row.fields, layout.game or 0).strip() for row in layout.head[:2]]
        self.first_ply = first_keys[0] if len(set(first_keys)) > 1 else None

    @property
    def notations(self) -> set[str]:
        """The notations met so far. A board without an O fits several, so it counts last."""
        return {notation for notation, has_o in self.found.items() if has_o} or set(self.found)

    def __iter__(self) -> Iterator[Row]:
        return self.read(_data(self.layout))

    def read(self, records: Iterable[Record]) -> Iterator[Row]:
        layout = self.layout
        for line, fields, problem in records:
            text = layout.text(fields) if layout.columns else ""
            side = "" if layout.side is None else field_at(fields, layout.side)
            overflows = layout.names and any(fields[len(layout.names) :])
            if overflows and len(text) <= 2 and text.isdecimal():
                problem = _UNQUOTED_MOVES
            try:
                if problem:
                    raise InputError(problem)
                if layout.form is None:
                    yield Row(line, self._board(text, side))
                    continue
                for board, answer in [*self._moves(text, side, fields)]:
                    yield Row(line, board, None, answer, *self.parse(board, answer))
            except InputError as error:
                yield Row(line, None, str(error))

    def _moves(self, text: str, side: str, fields: list[str]) -> Iterable[tuple[Board, str]]:
        form, answer = self.layout.form, self.layout.answer(fields)
        if form == "before-move":
            return [(self._board(text, side), answer)]
        if form == "after-move":
            return [(self._undo_move(text, answer), answer)]
        if form == "move-per-row":
            return [(self._next_in_game(side, answer, fields), answer)]
        return self._game(text) if form == "games" else self._successive(text)

    def after(self, row: Row) -> Board:
        """The board once the row's move is made, if it is legal."""
        assert row.board
        return play_cell(self.game, row.board, row.cells[0]) if row.cells else row.board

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

    def _parse(self, board: Board, text: str) -> Parsed:
        game, layout, numbers = self.game, self.layout.reader.layout, None
        if answer := read_answer(game, text):
            cell = answer_cell(game, board.text, answer, layout)
            cells: Cells = () if cell is None else (cell,)
        elif numbers := numbers_per_cell(game, board.text, text, layout):
            # A number of 0 or less on a cell that cannot be played is only a filler.
            playable = partial(is_playable, game, board.text)
            counted = {cell: n for cell, n in enumerate(numbers) if n > 0 or playable(cell)}
            top = max(counted.values(), default=-inf)
            cells = tuple(cell for cell, number in counted.items() if number == top > -inf)
        else:
            return (), None, "unreadable"
        is_legal = cells and board.to_move and all(is_playable(game, board.text, c) for c in cells)
        return (cells, numbers, None) if is_legal else ((), None, "illegal")

    def _undo_move(self, text: str, answer: str) -> Board:
        after, written = self._board_of_either(text), read_answer(self.game, answer)
        layout = self.layout.reader.layout
        cell = answer_cell(self.game, after.text, written, layout, made=True) if written else None
        require(
            written is None or (cell is not None and after.text[cell] != "."),
            f"{after.text} does not hold the move {answer}. Check it.",
        )
        return after if cell is None else self._before(after, cell)

    def _next_in_game(self, side: str, answer: str, fields: list[str]) -> Board:
        """A game ends where its name changes or its ply starts again; else where it is over."""
        board, key = self.previous, field_at(fields, self.layout.game or 0).strip()
        if self.layout.game is None:
            is_new = board is None or board.result is not None
        else:
            is_new = key == self.first_ply if self.first_ply else key != self.game_key
        self.previous, self.game_key, mover = None, key, read_side(side)
        board = opening(self.game, mover or "X") if is_new else board
        if board is None:
            raise InputError("An earlier move of this game could not be made. Mend that one.")
        require(mover in (None, board.to_move), f"{mover} cannot move on {board.text}. Check it.")
        if cells := self.parse(board, answer)[0]:
            self.previous = play_cell(self.game, board, cells[0])
        return board

    def _before(self, after: Board, cell: int) -> Board:
        before = judge(self.game, f"{after.text[:cell]}.{after.text[cell + 1 :]}", after.text[cell])
        require(before.result is None, f"{after.text} was over before that move. Check the marks.")
        return before

    def _successive(self, text: str) -> Iterator[tuple[Board, str]]:
        """A game may leave out the empty board."""
        previous, self.previous = self.previous, None  # a bad row ends its game
        self.previous = board = self._board_of_either(text)
        marks = self.game.cells - board.text.count(".")
        cell = added_mark(opening(self.game) if marks == 1 else previous, board)
        require(
            cell is not None or marks == 0,
            f"{board.text} is not one move after the board before it, so its move is unknown.",
        )
        if cell is not None:
            yield self._before(board, cell), self._answer(cell)

    def _game(self, text: str) -> Iterator[tuple[Board, str]]:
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
    first, started = layout.head[0], False
    cells = (row.fields[i] for row in layout.head for i in layout.columns if i < len(row.fields))
    blank_is_empty = len(layout.columns) > 1 and not all(map(str.strip, cells))
    for record in layout.dialect.records():
        started = started or record == first
        is_header = layout.names and record.fields == layout.names and not layout.dialect.names
        if not started or is_header:
            continue  # above the data, or a header repeated where files were joined
        if record.is_filled(layout.reader.game.cells):
            yield record
        elif blank_is_empty and len(record.fields) >= len(layout.columns):
            note(f"Line {record.line} is blank and is skipped. Write dots for the empty board.")


def as_mask(game: Game, rows: Sequence[Row]) -> Mask:
    """(n, cells): each row's move, or its best moves."""
    mask = np.zeros(len(rows) * game.cells, dtype=bool)
    mask[[index * game.cells + cell for index, row in enumerate(rows) for cell in row.cells]] = True
    return mask.reshape(-1, game.cells)
