"""How far labels can be trusted, by comparing them with the exact values."""

from collections.abc import Sequence

import numpy as np

from pipeline.dataset.labels import Labels
from pipeline.dataset.positions import Positions
from pipeline.evaluation.accumulator import MetricAccumulator, Metrics
from pipeline.evaluation.config import Tolerance
from pipeline.evaluation.metrics import Measure, accepted_moves, row_sums
from pipeline.game.policy import top_moves
from pipeline.runtime.progress import chunks
from pipeline.search.oracle import oracle

_CHUNK = 1 << 14


def audit_labels(
    positions: Positions, labels: Labels, tolerances: Sequence[Tolerance]
) -> Metrics | None:
    """Count the positions whose label contradicts the exact values; None without such values.

    Where several moves are optimal, `pile` is the largest one's fraction of their probability mass,
    and `even_pile` is that fraction for a uniform label.
    """
    game = positions.game
    if labels.move_values is None and not oracle(game).has_table:
        return None
    accumulator = MetricAccumulator(game.cells, sampled=positions.is_sample)
    for rows in chunks(len(positions), _CHUNK):
        boards, probabilities = positions.boards[rows], labels.probabilities[rows]
        exact = labels.take(rows).exact(game, boards)
        assert exact
        optimal = exact.optimal
        found = {"wrong_top": top_moves(game, boards, probabilities) & ~optimal}
        for name, accepted in accepted_moves(game, boards, probabilities, tolerances).items():
            if not labels.are_observed:  # a log is not meant to hold every optimal move
                found[f"rejects_optimal_{name}"] = optimal & ~accepted
            found[f"accepts_mistake_{name}"] = accepted & ~optimal
        measures = {name: Measure(row_sums(m) > 0, is_count=True) for name, m in found.items()}
        on_optimal, choices = probabilities * optimal, row_sums(optimal)
        several = (choices > 1) & (row_sums(on_optimal) > 0)
        largest = on_optimal.max(axis=1) / np.where(several, row_sums(on_optimal), 1)
        measures |= {"pile": Measure(largest, several), "even_pile": Measure(1 / choices, several)}
        accumulator.add(measures, positions.lengths[rows], positions.weights[rows])
    return accumulator.metrics()
