"""Grade someone's answers against the exact values, with the baselines on the same boards."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from pipeline.errors import require
from pipeline.evaluation.analysis import positions_of
from pipeline.evaluation.grading import grade_exactly
from pipeline.evaluation.mistakes import KINDS, kinds_of
from pipeline.evaluation.tally import Tally
from pipeline.game.boards import lengths
from pipeline.game.policy import top_moves
from pipeline.game.rules import Game
from pipeline.players.baselines import baselines
from pipeline.reading.board_files import Row
from pipeline.reading.legality import Board
from pipeline.reading.moves import Answer, answer_cell, read_answer
from pipeline.search.solver import solve

_EXAMPLES = 10  # of each kind of wrong answer

_read_answer = lru_cache(maxsize=1 << 10)(read_answer)


class Scorecard:
    """Shares are taken over the legal answers; illegal and unreadable ones are counted apart."""

    def __init__(self, game: Game, base: int = 1) -> None:
        self.game, self.base, self.solution = game, base, solve(game)
        self.counts = Counter[str]()
        self.mistake_kinds = dict.fromkeys(KINDS, 0)
        self.by_length = Counter[tuple[int, str]]()
        self.examples: list[dict[str, Any]] = []
        self.tallies = {name: Tally(game.cells) for name in ("answers", *baselines(game))}
        self.illegal_from_zero = self.zeros = self.misfits = 0

    def add(self, rows: Sequence[Row]) -> None:
        legal: list[tuple[Row, Board, int]] = []
        for row in rows:
            if row.board is None:
                self.counts["bad_rows"] += 1
            elif (answer := _read_answer(row.answer)) is None:
                self._count("unreadable", row, row.board)
            elif (cell := self._legal_cell(row.board, answer, self.base)) is None:
                self._count("illegal", row, row.board)
            else:
                legal.append((row, row.board, cell))
            if row.board and row.board.to_move and answer:
                self.misfits += self._legal_cell(row.board, answer, 1) is None
                self.illegal_from_zero += self._legal_cell(row.board, answer, 0) is None
                self.zeros += 0 in answer
        if legal:
            self._grade(legal)

    def _legal_cell(self, board: Board, answer: Answer, base: int) -> int | None:
        cell = answer_cell(self.game, answer, base)
        return cell if board.to_move and cell is not None and board.text[cell] == "." else None

    def _grade(self, legal: list[tuple[Row, Board, int]]) -> None:
        boards = positions_of(self.game, [board for _, board, _ in legal])
        played = np.eye(self.game.cells, dtype=bool)[[cell for _, _, cell in legal]]
        exact = self.solution.moves(boards)
        tops = {
            name: top_moves(boards, p.scores(boards)) for name, p in baselines(self.game).items()
        }
        for name, top in ({"answers": played} | tops).items():
            self.tallies[name].add(grade_exactly(self.game, boards, top, exact), lengths(boards))
        verdicts = (exact.optimal[played].tolist(), kinds_of(exact, played).tolist())
        for (row, board, _), right, kind in zip(legal, *verdicts, strict=True):
            if right:
                self._count("optimal", row, board)
            else:
                self.mistake_kinds[KINDS[kind]] += 1
                self._count("mistakes", row, board, mistake=KINDS[kind])

    def _count(self, kind: str, row: Row, board: Board, **details: str) -> None:
        self.counts[kind] += 1
        self.by_length[self.game.cells - board.text.count("."), kind] += 1
        if kind != "optimal" and self.counts[kind] <= _EXAMPLES:
            example = {"line": row.line, "kind": kind, "board": board.text, "move": row.answer[:60]}
            self.examples.append(example | details)

    def require_base_one(self) -> None:
        """Refuse a file whose moves fit much better when counted from 0."""
        suspicious = self.zeros or self.misfits >= 3
        require(
            not (suspicious and self.misfits > 2 * self.illegal_from_zero + 0.1 * self.rows),
            f"These moves look as if they count from 0: {self.misfits:,} of {self.rows:,} are "
            f"illegal counted from 1, and {self.illegal_from_zero:,} counted from 0. "
            "Pass --zero-based, or --one-based to score them as they are.",
        )

    @property
    def rows(self) -> int:
        return self.counts.total() - self.counts["bad_rows"]

    def as_json(self) -> dict[str, Any]:
        kinds = ("optimal", "mistakes", "illegal", "unreadable")
        seen = sorted({length for length, _ in self.by_length})
        figures = {name: tally.figures() for name, tally in self.tallies.items()}
        return {
            "rows": self.rows,
            **{kind: self.counts[kind] for kind in (*kinds, "bad_rows")},
            "by_length": [{"length": n} | {k: self.by_length[n, k] for k in kinds} for n in seen],
            "mistake_kinds": self.mistake_kinds,
            "figures": figures.pop("answers"),
            "baselines": figures,
            "examples": sorted(self.examples, key=lambda example: example["line"]),
        }
