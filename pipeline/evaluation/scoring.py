"""Grade someone's answers against the exact values, with the baselines on the same boards."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np

from pipeline.errors import require
from pipeline.evaluation.accumulator import MetricAccumulator
from pipeline.evaluation.analysis import positions_of
from pipeline.evaluation.metrics import greedy_measures, row_sums
from pipeline.evaluation.mistakes import kinds_in, kinds_of
from pipeline.game.boards import lengths
from pipeline.game.notation import is_playable
from pipeline.game.policy import top_moves
from pipeline.game.rules import Game
from pipeline.players.baselines import baselines
from pipeline.reading.legality import Board
from pipeline.reading.moves import Answer, answer_cell, marked_cells, read_answer
from pipeline.reading.rows import Row
from pipeline.search.oracle import oracle
from pipeline.search.stone_order import has_an_order

Cells = tuple[int, ...]  # of an answer, from 0; none if it is illegal

_BASES = "Pass --zero-based, or --one-based to score them as they are."
_EXAMPLES = 10  # of each kind of wrong answer


class Scorecard:
    """Metrics are over the legal answers; illegal and unreadable ones are counted apart."""

    def __init__(self, game: Game, base: int = 1) -> None:
        self.game, self.base, self.oracle = game, base, oracle(game)
        self.oracle.require_answers()
        self.counts = Counter[str]()
        self.mistake_kinds = dict.fromkeys(kinds_in(game), 0)
        self.read_answer = lru_cache(maxsize=1 << 10)(partial(read_answer, game))
        self.by_length = Counter[tuple[int, str]]()
        self.examples: list[dict[str, Any]] = []
        self.baselines = baselines(game)
        self.accumulators = {n: MetricAccumulator(game.cells) for n in ("answers", *self.baselines)}
        self.illegal_from_zero = self.zeros = self.illegal_from_one = 0
        self.wrong_from = [0, 0]  # under gravity: answers that are not optimal, by base
        self.wrong_as_x = self.wrong_as_o = 0  # where the counts are equal and no side is given
        self.ahead = Counter[int]()  # boards by how many more marks O has than X

    def add(self, rows: Sequence[Row]) -> None:
        legal: list[tuple[Row, Board, Cells]] = []
        either_way: list[tuple[Board, list[Cells]]] = []
        for row in rows:
            if row.board is None:
                self.counts["bad_rows"] += 1
                continue
            self.ahead[row.board.text.count("O") - row.board.text.count("X")] += 1
            board, answer = row.board, self.read_answer(row.answer)
            if answer:
                by_base = [self._legal_cell(board, answer, base) for base in (0, 1)]
                cells: Cells | None = by_base[self.base]
                if board.to_move:
                    self.illegal_from_zero += not by_base[0]
                    self.illegal_from_one += not by_base[1]
                    self.zeros += 0 in answer
                    if self.game.gravity:
                        either_way.append((board, by_base))
            else:
                cells = marked_cells(self.game, board.text, row.answer)
                if cells and not all(is_playable(self.game, board.text, cell) for cell in cells):
                    cells = ()
            if cells and board.to_move:
                legal.append((row, board, cells))
            else:
                self._count("unreadable" if cells is None else "illegal", row, board)
        if legal:
            self._grade(legal)
        if either_way:
            self._compare_bases(either_way)

    def _compare_bases(self, answers: list[tuple[Board, list[Cells]]]) -> None:
        boards = positions_of(self.game, [board for board, _ in answers])
        optimal = self.oracle.moves(boards, distances=False).optimal
        for right, (_, by_base) in zip(optimal.tolist(), answers, strict=True):
            for base, cells in enumerate(by_base):
                self.wrong_from[base] += not (cells and right[cells[0]])

    def _legal_cell(self, board: Board, answer: Answer, base: int) -> Cells:
        cell = answer_cell(self.game, board.text, answer, base)
        return (cell,) if cell is not None and is_playable(self.game, board.text, cell) else ()

    def _grade(self, legal: list[tuple[Row, Board, Cells]]) -> None:
        """An answer of several cells is optimal if they all are."""
        boards = positions_of(self.game, [board for _, board, _ in legal])
        played = np.zeros(boards.shape, dtype=bool)
        places = [(index, cell) for index, (_, _, cells) in enumerate(legal) for cell in cells]
        played[tuple(np.transpose(places))] = True
        exact = self.oracle.moves(boards)
        tops = {
            n: top_moves(self.game, boards, p.scores(boards)) for n, p in self.baselines.items()
        }
        for name, top in ({"answers": played} | tops).items():
            measures = greedy_measures(self.game, boards, top, exact)
            self.accumulators[name].add(measures, lengths(boards))
        wrong = played & ~exact.optimal
        errs, kinds = row_sums(wrong) > 0, kinds_of(self.game, exact, wrong).tolist()
        for (row, board, _), is_wrong, kind in zip(legal, errs, kinds, strict=True):
            if is_wrong:
                self.mistake_kinds[kind] += 1
                self._count("mistakes", row, board, mistake=kind)
            else:
                self._count("optimal", row, board)
        # Where the file names no side and either could be to move, grade the answer as O's too.
        assumed = np.array([row.side_is_assumed for row, _, _ in legal])
        ambiguous = assumed & (boards.sum(axis=1) == 0)
        ambiguous[ambiguous] = has_an_order(self.game, -boards[ambiguous])
        self.wrong_as_x += int(errs[ambiguous].sum())
        as_o = self.oracle.moves(-boards[ambiguous], distances=False)
        self.wrong_as_o += int((played[ambiguous] & ~as_o.optimal).any(axis=1).sum())

    def _count(self, kind: str, row: Row, board: Board, **details: str) -> None:
        self.counts[kind] += 1
        self.by_length[self.game.cells - board.text.count("."), kind] += 1
        if kind != "optimal" and self.counts[kind] <= _EXAMPLES:
            example = {"line": row.line, "kind": kind, "board": board.text, "move": row.answer[:60]}
            self.examples.append(example | details)

    def require_base_one(self) -> None:
        """Refuse a file whose moves fit much better when counted from 0."""
        suspicious = self.zeros or self.illegal_from_one >= 3
        # Under gravity a shifted move is nearly always legal, so even a few illegal ones count.
        leeway = 0 if self.game.gravity and self.zeros else 0.1 * self.rows
        require(
            not (suspicious and self.illegal_from_one > 2 * self.illegal_from_zero + leeway),
            f"These moves look as if they count from 0: {self.illegal_from_one:,} of {self.rows:,} "
            f"are illegal counted from 1, and {self.illegal_from_zero:,} counted from 0. {_BASES}",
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
            "score them as they are.",
        )

    @property
    def rows(self) -> int:
        return self.counts.total() - self.counts["bad_rows"]

    def as_json(self) -> dict[str, Any]:
        kinds = ("optimal", "mistakes", "illegal", "unreadable")
        seen = sorted({length for length, _ in self.by_length})
        metrics = {name: accumulator.metrics() for name, accumulator in self.accumulators.items()}
        return {
            "rows": self.rows,
            **{kind: self.counts[kind] for kind in (*kinds, "bad_rows")},
            "by_length": [{"length": n} | {k: self.by_length[n, k] for k in kinds} for n in seen],
            "mistake_kinds": self.mistake_kinds,
            "figures": metrics.pop("answers"),
            "baselines": metrics,
            "examples": sorted(self.examples, key=lambda example: example["line"]),
        }
