"""Grade someone's answers against the exact values, with the baselines on the same boards."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from pipeline.evaluation.metrics import MetricAccumulator, move_measures, row_sums
from pipeline.evaluation.mistakes import kinds_in, kinds_of
from pipeline.game.boards import lengths
from pipeline.game.policy import top_moves
from pipeline.game.rules import Game
from pipeline.players.baselines import baselines
from pipeline.reading.legality import positions_of
from pipeline.reading.rows import Row, as_mask
from pipeline.search.oracle import oracle

_EXAMPLES = 10  # of each kind of wrong answer


class Scorecard:
    """Metrics are over the legal answers; illegal and unreadable ones are counted apart."""

    def __init__(self, game: Game) -> None:
        self.game, self.oracle = game, oracle(game)
        self.oracle.require_answers()
        self.counts = Counter[str]()
        self.mistake_kinds = dict.fromkeys(kinds_in(game), 0)
        self.by_length = Counter[tuple[int, str]]()
        self.examples: list[dict[str, Any]] = []
        self.baselines = baselines(game)
        self.accumulators = {n: MetricAccumulator(game.cells) for n in ("answers", *self.baselines)}

    def add(self, rows: Sequence[Row]) -> None:
        answers = [row for row in rows if row.board]
        self.counts["bad_rows"] += len(rows) - len(answers)
        for each in answers:
            if each.fault:
                self._count(each.fault, each)
        if legal := [each for each in answers if not each.fault]:
            self._grade(legal)

    def _grade(self, legal: list[Row]) -> None:
        """An answer of several cells is optimal if they all are."""
        boards = positions_of(self.game, [each.board for each in legal if each.board])
        played = as_mask(self.game, legal)
        exact = self.oracle.moves(boards)
        for name, policy in (self.baselines | {"answers": None}).items():
            top = top_moves(self.game, boards, policy.scores(boards)) if policy else played
            measures = move_measures(self.game, boards, top, exact)
            self.accumulators[name].add(measures, lengths(boards))
        wrong = played & ~exact.optimal
        errs, kinds = row_sums(wrong) > 0, kinds_of(self.game, exact, wrong)
        for length, count in enumerate(np.bincount(lengths(boards[~errs])).tolist()):
            self.counts["optimal"] += count
            self.by_length += Counter({(length, "optimal"): count})
        for index in np.flatnonzero(errs).tolist():
            self.mistake_kinds[kind := str(kinds[index])] += 1
            self._count("mistakes", legal[index], mistake=kind)

    def _count(self, kind: str, row: Row, **details: str) -> None:
        board = row.board
        assert board
        self.counts[kind] += 1
        self.by_length[self.game.cells - board.text.count("."), kind] += 1
        if self.counts[kind] <= _EXAMPLES:
            example = {"line": row.line, "kind": kind, "board": board.text, "move": row.answer[:60]}
            self.examples.append(example | details)

    def as_json(self) -> dict[str, Any]:
        kinds = ("optimal", "mistakes", "illegal", "unreadable")
        seen = sorted({length for length, _ in self.by_length})
        metrics = {name: accumulator.metrics() for name, accumulator in self.accumulators.items()}
        return {
            "rows": sum(self.counts[kind] for kind in kinds),
            **{kind: self.counts[kind] for kind in (*kinds, "bad_rows")},
            "by_length": [{"length": n} | {k: self.by_length[n, k] for k in kinds} for n in seen],
            "mistake_kinds": self.mistake_kinds,
            "figures": metrics.pop("answers"),
            "baselines": metrics,
            "examples": sorted(self.examples, key=lambda example: example["line"]),
        }
