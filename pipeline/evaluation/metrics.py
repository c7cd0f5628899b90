"""The definitions of the metrics, each as one number per position."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.evaluation.config import Tolerance, tolerance_name
from pipeline.game.boards import Boards, Mask, completing_moves, lengths
from pipeline.game.policy import Values
from pipeline.game.rules import Game
from pipeline.game.values import is_right
from pipeline.search.tables.solver import ExactMoves

_ROUNDING = 1e-6  # labels are stored in single precision


@dataclass(frozen=True)
class Measure:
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


def label_accuracies(
    game: Game,
    boards: Boards,
    top: NDArray[Any],
    labels: NDArray[np.float32],
    tolerances: Sequence[Tolerance],
) -> dict[str, Measure]:
    tied = row_sums(top)
    return {
        f"accuracy_{name}": Measure(row_sums(top * moves) / tied)
        for name, moves in accepted_moves(game, boards, labels, tolerances).items()
    }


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
