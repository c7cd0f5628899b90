"""What is measured about the moves chosen in each position."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.evaluation.config import Tolerance, tolerance_name
from pipeline.game.boards import Boards, Mask, completing_moves, lengths
from pipeline.game.rules import Game
from pipeline.game.values import Values, is_right
from pipeline.search.tables.solver import ExactMoves

_ROUNDING = 1e-6  # labels are stored in single precision


@dataclass(frozen=True)
class Measure:
    """One number per position. A share is their mean over `among`; a count is their sum."""

    values: NDArray[Any]
    among: Mask | None = None
    is_count: bool = False


def per_row(per_cell: NDArray[Any]) -> NDArray[np.float32]:
    """Row sums. As a product they are several times faster than numpy's sum over a short axis."""
    return per_cell.astype(np.float32, copy=False) @ np.ones(per_cell.shape[1], dtype=np.float32)


def grade_optimality(
    exact: ExactMoves, weights: NDArray[Any], possible: Mask
) -> dict[str, Measure]:
    """`optimal` is the probability of an optimal move, where moves are drawn by their `weights`.
    A position is among the `mistakes` if any `possible` move is not optimal."""
    optimal, decisive = exact.optimal, exact.decisive
    errs = per_row(possible & ~optimal) > 0
    probability = np.where(errs, per_row(weights * optimal) / per_row(weights), 1)
    return {
        "optimal": Measure(probability),
        "mistakes": Measure(errs, is_count=True),
        "decisive_positions": Measure(decisive, is_count=True),
        "optimal_decisive": Measure(probability, decisive),
    }


def grade_exactly(game: Game, boards: Boards, top: Mask, exact: ExactMoves) -> dict[str, Measure]:
    """For a greedy player, which picks evenly among its `top` moves."""
    measures = grade_optimality(exact, top, top)
    if exact.has_distances:
        measures["fastest"] = Measure(per_row(top & exact.fastest) / per_row(top))
    wins = completing_moves(game, boards) & (game.line_result > 0)
    can_win = per_row(wins) > 0
    return measures | {
        "immediate_wins": Measure(can_win, is_count=True),
        "missed_wins": Measure(can_win & (per_row(top & ~wins) > 0), is_count=True),
    }


def grade_values(values: Values | None, exact: ExactMoves) -> dict[str, Measure]:
    if values is None:
        return {}
    right = is_right(values, exact.value)
    return {"value_accuracy": Measure(right), "wrong_values": Measure(~right, is_count=True)}


def grade_by_labels(
    game: Game,
    boards: Boards,
    top: Mask,
    labels: NDArray[np.float32],
    tolerances: Sequence[Tolerance],
) -> dict[str, Measure]:
    tied = per_row(top)
    return {
        f"accuracy_{name}": Measure(per_row(top & moves) / tied)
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
