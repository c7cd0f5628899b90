"""The metrics, each as one number per position, and their running sums by part and length."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pipeline.evaluation.config import Tolerance, tolerance_name
from pipeline.evaluation.intervals import wilson
from pipeline.game.boards import Boards, Mask, completing_moves, lengths
from pipeline.game.policy import Values, is_right
from pipeline.game.rules import Game
from pipeline.search.tables.solver import ExactMoves

_ROUNDING = 1e-6  # labels are stored in single precision
Metrics = dict[str, Any]


class Measure(NamedTuple):
    """A metric's value in each position, to be summed if `is_count`, else averaged over `mask`."""

    values: NDArray[Any]
    mask: Mask | None = None
    is_count: bool = False
    most: float = 1  # that a mean can be


def row_sums(per_cell: NDArray[Any]) -> NDArray[np.float32]:
    """As a matrix product, which is several times faster than numpy's sum over a short axis."""
    return per_cell.astype(np.float32, copy=False) @ np.ones(per_cell.shape[1], dtype=np.float32)


def optimality_measures(
    exact: ExactMoves, weights: NDArray[Any], possible: Mask, total: Any = 1
) -> dict[str, Measure]:
    """`optimal` is the probability of an optimal move, where a move's is its weight over `total`.
    A position counts in `mistakes` if any `possible` move is not optimal. `regret` is its value
    less the expected value of the move."""
    optimal, decisive = exact.optimal, exact.decisive
    errs = row_sums(possible & ~optimal) > 0
    probability = np.where(errs, row_sums(weights * optimal) / total, 1)
    regret = row_sums(weights * (exact.value[:, None] - exact.values)) / total
    return {
        "optimal": Measure(probability),
        "regret": Measure(regret, most=2),
        "mistakes": Measure(errs, is_count=True),
        "decisive_positions": Measure(decisive, is_count=True),
        "optimal_decisive": Measure(probability, decisive),
    }


def move_measures(
    game: Game, boards: Boards, top: NDArray[Any], exact: ExactMoves
) -> dict[str, Measure]:
    """Metrics against the exact values. `top` weighs the moves, or marks equally likely ones."""
    possible = top > 0
    measures = optimality_measures(exact, top, possible, row_sums(top))
    if exact.has_distances:
        measures["fastest"] = Measure(row_sums(top * exact.fastest) / row_sums(top))
    wins = completing_moves(game, boards) & (game.line_result > 0)
    can_win = row_sums(wins) > 0
    return measures | {
        "immediate_wins": Measure(can_win, is_count=True),
        "missed_wins": Measure(can_win & (row_sums(possible & ~wins) > 0), is_count=True),
    }


def value_measures(values: Values | None, exact: ExactMoves) -> dict[str, Measure]:
    if values is None:
        return {}
    right = is_right(values, exact.value)
    return {"value_accuracy": Measure(right), "wrong_values": Measure(~right, is_count=True)}


def accepted_moves(
    game: Game, boards: Boards, labels: NDArray[np.float32], tolerances: Sequence[Tolerance]
) -> dict[str, Mask]:
    """Per tolerance: the legal moves whose label is above zero and near enough to the top."""
    candidates = game.legal_moves(boards) & (labels > 0)
    shortfall = labels.max(axis=1, keepdims=True) - labels - np.float32(_ROUNDING)
    accepted = {}
    for tolerance in tolerances:
        limit: Any = tolerance
        if isinstance(tolerance, tuple):
            limit = np.array(tolerance)[lengths(boards), None]
        accepted[tolerance_name(tolerance)] = candidates & (shortfall <= limit)
    return accepted


class MetricAccumulator:
    """For a sample, counts are of the rows drawn, and weighted means estimate the whole game's."""

    def __init__(self, cells: int, parts: int = 1, sampled: bool = False) -> None:
        self.shape, self.sampled = (parts, cells), sampled
        self.counts: dict[str, NDArray[np.float64]] = {}
        # Per mean: the weighted sum, the sum of weights, and the sum of their squares.
        self.means: dict[str, NDArray[np.float64]] = {}
        self.most: dict[str, float] = {}  # for every metric, in order

    def add(
        self,
        measures: dict[str, Measure],
        lengths: NDArray[Any],
        weights: Any = None,
        parts: Any = 0,
    ) -> None:
        bins = np.asarray(parts, dtype=np.int64) * self.shape[1] + lengths
        weights = np.ones(len(lengths)) if weights is None else weights

        def binned(values: NDArray[Any]) -> NDArray[Any]:
            return np.bincount(bins, values, self.shape[0] * self.shape[1]).reshape(self.shape)

        everything = [binned(weights), binned(weights**2)]
        measures = {"positions": Measure(np.ones(len(bins)), is_count=True), **measures}
        self.most |= {name: measure.most for name, measure in measures.items()}
        for name, measure in measures.items():
            if measure.is_count:
                added = binned(measure.values if self.sampled else measure.values * weights)
                self.counts[name] = self.counts.get(name, 0) + added
                continue
            used = weights if measure.mask is None else weights * measure.mask
            base = everything if measure.mask is None else [binned(used), binned(used**2)]
            added = np.stack([binned(measure.values * used), *base])
            self.means[name] = self.means.get(name, 0) + added

    def metrics(self, part: int | None = None) -> Metrics | None:
        """The metrics of one part of the split, or of all, with `by_length`; None if empty."""
        rows = slice(None) if part is None else slice(part, part + 1)
        if not self.counts or not self.counts["positions"][rows].any():
            return None
        present = np.flatnonzero(self.counts["positions"][rows].sum(axis=0)).tolist()
        by_length = [{"length": n, **self._reduce(rows, slice(n, n + 1))} for n in present]
        return {**self._reduce(rows, slice(None)), "by_length": by_length}

    def _reduce(self, parts: slice, lengths: slice) -> Metrics:
        metrics: Metrics = {}
        for name, most in self.most.items():
            if name in self.counts:
                metrics[name] = round(self.counts[name][parts, lengths].sum())
                continue
            total, weight, squares = self.means[name][:, parts, lengths].sum(axis=(1, 2)).tolist()
            metrics[name] = min(round(total / weight, 10), float(most)) if weight else None
            if self.sampled and weight:
                # Kish's effective sample size, since lengths carry unequal weights.
                ends = wilson(metrics[name] / most, weight**2 / squares)
                metrics[f"{name}_interval"] = [most * end for end in ends]
        return metrics
