"""How far labels can be trusted, by comparing them with the exact values."""

from collections.abc import Sequence

import numpy as np

from pipeline.dataset.labels import Labels
from pipeline.dataset.positions import Positions
from pipeline.evaluation.accumulator import MetricAccumulator, Metrics
from pipeline.evaluation.config import Tolerance
from pipeline.evaluation.metrics import (
    Measure,
    accepted_moves,
    per_row,
)
from pipeline.game.policy import top_moves
from pipeline.search.oracle import oracle

_CHUNK = 1 << 14


def audit_labels(
    positions: Positions, labels: Labels, tolerances: Sequence[Tolerance]
) -> Metrics | None:
    """Counts of positions, overall and by length; None without exact values.

    `pile` is the share of the optimal moves' probability that the favourite takes, where there
    are several; `even_pile` is what an even spread would give it.
    """
    game = positions.game
    if labels.move_values is None and not oracle(game).has_table:
        return None
    accumulator = MetricAccumulator(game.cells, sampled=positions.is_sample)
    for start in range(0, len(positions), _CHUNK):
        rows = slice(start, start + _CHUNK)
        boards, shares = positions.boards[rows], labels.probabilities[rows]
        exact = labels.take(rows).exact(game, boards)
        assert exact
        optimal = exact.optimal
        found = {"wrong_top": top_moves(game, boards, shares) & ~optimal}
        for name, accepted in accepted_moves(game, boards, shares, tolerances).items():
            found[f"rejects_optimal_{name}"] = optimal & ~accepted
            found[f"accepts_mistake_{name}"] = accepted & ~optimal
        measures = {name: Measure(per_row(m) > 0, is_count=True) for name, m in found.items()}
        on_optimal, choices = shares * optimal, per_row(optimal)
        several = (choices > 1) & (per_row(on_optimal) > 0)
        pile = on_optimal.max(axis=1) / np.where(several, per_row(on_optimal), 1)
        measures |= {"pile": Measure(pile, several), "even_pile": Measure(1 / choices, several)}
        accumulator.add(measures, positions.lengths[rows], positions.weights[rows])
    return accumulator.metrics()
