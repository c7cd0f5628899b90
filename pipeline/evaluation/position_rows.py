"""An evaluation as a row per position, for a user's own analysis."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from pipeline.dataset.dataset import Dataset
from pipeline.dataset.split import PARTS
from pipeline.evaluation.accuracy import batches, right_moves
from pipeline.evaluation.config import Tolerance
from pipeline.game.boards import lengths
from pipeline.game.notation import board_texts
from pipeline.game.policy import Policy, top_moves

COLUMNS = ("board", "length", "part", "top_move", "right", "weight")


def position_rows(
    policy: Policy, dataset: Dataset, tolerances: Sequence[Tolerance]
) -> Iterator[tuple[Any, ...]]:
    """Of tied top moves a wrong one is shown, as the count of mistakes takes the worst."""
    game = dataset.game
    for boards, labels, weights, parts in batches(dataset, dataset.positions.coverage == "classes"):
        top = top_moves(game, boards, policy.scores(boards))
        right = right_moves(game, boards, labels, tolerances)
        cells = (top.astype(np.int8) + (top & ~right)).argmax(axis=1)
        yield from zip(
            board_texts(boards),
            lengths(boards).tolist(),
            np.array(PARTS)[parts].tolist(),
            np.array(game.move_names)[cells].tolist(),
            right[np.arange(len(cells)), cells].tolist(),
            (f"{weight:.10g}" for weight in weights.tolist()),
            strict=True,
        )
