"""Which cells a row's answer means, and whether the whole file fits another convention better."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, lru_cache, partial
from math import inf
from typing import NamedTuple

import numpy as np

from pipeline.errors import require
from pipeline.game.board_layout import BoardLayout
from pipeline.game.boards import Mask
from pipeline.game.notation import Board, is_playable
from pipeline.game.rules import Game
from pipeline.reading.legality import positions_of
from pipeline.reading.moves import Answer, answer_cell, numbers_per_cell, read_answer
from pipeline.reading.rows import Row
from pipeline.search.oracle import oracle
from pipeline.search.stone_order import has_an_order

Cells = tuple[int, ...]  # from 0
Parsed = tuple[Cells, list[float] | None, str | None]  # the last fields of `Answered`

_MOST_SEARCHED = 1000
_BASES = "Pass --zero-based, or --one-based to take them as they are."


class Answered(NamedTuple):
    """A row that has a board."""

    row: Row
    board: Board
    cells: Cells = ()  # its move, or its best moves; none if there is a `fault`
    numbers: list[float] | None = None  # if it has one per cell
    fault: str | None = None  # `illegal` or `unreadable`


class Misfits(NamedTuple):
    """What an answer says about the base."""

    is_illegal_from_zero: bool = False
    is_illegal_from_one: bool = False
    has_zero: bool = False


def as_mask(game: Game, cells: Sequence[Cells]) -> Mask:
    mask = np.zeros((len(cells), game.cells), dtype=bool)
    rows = [row for row, each in enumerate(cells) for _ in each]
    mask[rows, [cell for each in cells for cell in each]] = True
    return mask


class AnswerReader:
    """Counts, as it reads, how well the answers would fit as counted from 0, or as O's.

    That takes exact values. With `quick`, a searched game's are asked for in few rows only.
    """

    def __init__(self, game: Game, layout: BoardLayout, quick: bool = False) -> None:
        self.game, self.layout, self.oracle = game, layout, oracle(game)
        self.bases = [replace(layout, base=base) for base in (0, 1)]
        self.is_limited, self.searched = quick and not self.oracle.has_table, 0
        self.is_fast_at = cache(self.oracle.is_fast_at)
        self.read_answer = lru_cache(maxsize=1 << 10)(partial(read_answer, game))
        self.parse = lru_cache(maxsize=1 << 15)(self._parse)  # a log repeats its rows
        self.misfits = Counter[Misfits]()
        self.wrong_from = [0, 0]  # by base, under gravity
        self.wrong_as_x = self.wrong_as_o = 0  # where the counts are equal and no side is given
        self.ahead = Counter[int]()  # boards by how many more marks O has than X

    def read(self, rows: Sequence[Row]) -> list[Answered]:
        """Each of the rows that has a board."""
        found = [self._read(row, row.board) for row in rows if row.board]
        self.ahead.update(a.board.text.count("O") - a.board.text.count("X") for a in found)
        checked = [each for each in found if each.board.to_move]
        if self.is_limited:
            checked = [each for each in checked if self._is_checked(each.board)]
        if self.game.gravity:
            self._compare_bases(checked)
        self._compare_sides([each for each in checked if each.cells and each.row.side_is_assumed])
        return found

    def _read(self, row: Row, board: Board) -> Answered:
        parsed, misfits = self.parse(board, row.answer)
        self.misfits[misfits] += 1
        return Answered(row, board, *parsed)

    def _parse(self, board: Board, text: str) -> tuple[Parsed, Misfits]:
        numbers, misfits = None, Misfits()
        if answer := self.read_answer(text):
            by_base = [self._legal_cell(board, answer, base) for base in (0, 1)]
            cells = by_base[self.layout.first_move]
            if board.to_move:
                misfits = Misfits(not by_base[0], not by_base[1], 0 in answer)
        elif numbers := numbers_per_cell(self.game, board.text, text, self.layout):
            cells = self._best_cells(board, numbers)
        else:
            return ((), None, "unreadable"), misfits
        return (cells, numbers, None) if cells and board.to_move else ((), None, "illegal"), misfits

    def _best_cells(self, board: Board, numbers: list[float]) -> Cells:
        """None if one of them is illegal. A number of 0 or less there is only a filler."""
        legal = [is_playable(self.game, board.text, cell) for cell in range(self.game.cells)]
        counted = {cell: n for cell, n in enumerate(numbers) if legal[cell] or n > 0}
        top = max(counted.values(), default=-inf)
        cells = tuple(cell for cell, number in counted.items() if number == top > -inf)
        return cells if all(legal[cell] for cell in cells) else ()

    def _legal_cell(self, board: Board, answer: Answer, base: int) -> Cells:
        cell = answer_cell(self.game, board.text, answer, self.bases[base])
        return (cell,) if cell is not None and is_playable(self.game, board.text, cell) else ()

    def _is_checked(self, board: Board) -> bool:
        is_fast = self.is_fast_at(self.game.cells - board.text.count("."))
        self.searched += is_fast
        return is_fast and self.searched <= _MOST_SEARCHED

    def _compare_bases(self, answers: Sequence[Answered]) -> None:
        """Under gravity a shifted move is nearly always legal, so only its quality can tell."""
        moves = [(a.board, move) for a in answers if (move := self.read_answer(a.row.answer))]
        if moves:
            boards = positions_of(self.game, [board for board, _ in moves])
            optimal = self.oracle.moves(boards, distances=False).optimal
            for base in (0, 1):
                played = as_mask(self.game, [self._legal_cell(*each, base) for each in moves])
                self.wrong_from[base] += int((~(played & optimal).any(axis=1)).sum())

    def _compare_sides(self, answers: Sequence[Answered]) -> None:
        """Where either side could be to move, grade the answer as the other's too."""
        boards = positions_of(self.game, [each.board for each in answers])
        either = boards.sum(axis=1) == 0
        either[either] = has_an_order(self.game, -boards[either])
        if either.any():
            played = as_mask(self.game, [each.cells for each in answers])[either]
            as_x, as_o = (self.oracle.moves(s * boards[either], distances=False) for s in (1, -1))
            self.wrong_as_x += int((played & ~as_x.optimal).any(axis=1).sum())
            self.wrong_as_o += int((played & ~as_o.optimal).any(axis=1).sum())

    def require_base_one(self) -> None:
        """Refuse a file whose moves fit much better when counted from 0."""
        counted = self.misfits.items()
        from_zero, from_one, zeros = (sum(n for each, n in counted if each[i]) for i in range(3))
        rows = self.misfits.total()
        # Under gravity a shifted move is nearly always legal, so even a few illegal ones count.
        leeway = 0 if self.game.gravity and zeros else 0.1 * rows
        require(
            not ((zeros or from_one >= 3) and from_one > 2 * from_zero + leeway),
            f"These moves look as if they count from 0: {from_one:,} of {rows:,} are illegal "
            f"counted from 1, and {from_zero:,} counted from 0. {_BASES}",
        )
        require(
            self.wrong_from[1] < 3 * self.wrong_from[0] + 10,
            f"These columns look as if they count from 0: {self.wrong_from[1]:,} are not optimal "
            f"counted from 1, and {self.wrong_from[0]:,} counted from 0. {_BASES}",
        )

    def require_x_at_equal_counts(self) -> None:
        """Refuse a file whose answers fit much better as O's, or better in games that O began."""
        o_began = self.ahead[1] > 9 * self.ahead[-1] + 2
        require(
            self.wrong_as_x < (self.wrong_as_o + 1 if o_began else 3 * self.wrong_as_o + 4),
            f"These look like O's answers: where the counts are equal, {self.wrong_as_x:,} are "
            f"mistakes for X and {self.wrong_as_o:,} for O. Pass --to-move o, or --to-move x to "
            "take them as they are.",
        )
