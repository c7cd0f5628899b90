"""Merging the rows of a user's data that have the same board."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.errors import InputError
from pipeline.game.boards import Boards, board_keys
from pipeline.game.notation import board_texts
from pipeline.game.policy import normalised
from pipeline.game.rules import Game


def pooled(
    boards: Boards, weights: NDArray[Any], labels: NDArray[Any] | None = None
) -> tuple[NDArray[np.intp], NDArray[np.float64], NDArray[np.float32]]:
    """For each distinct board in order: its first row, its total weight and its mean label."""
    _, first, inverse = np.unique(board_keys(boards), return_index=True, return_inverse=True)
    order, totals = np.argsort(first), np.bincount(inverse, weights).astype(np.float64)
    means = np.zeros((len(first), boards.shape[1]), dtype=np.float32)
    if labels is not None:
        for cell in range(labels.shape[1]):  # one at a time, to keep the peak memory low
            means[:, cell] = (np.bincount(inverse, labels[:, cell] * weights) / totals)[order]
    return first[order], totals[order], means


def checked_labels(
    game: Game, weights: NDArray[Any], boards: Boards, source: str
) -> NDArray[np.float64]:
    """Mask a user's move weights to the legal moves, validate them, and normalise them."""
    legal = np.where(game.legal_moves(boards), weights, 0)
    totals = legal.sum(axis=1)
    faulty = ~((legal >= 0).all(axis=1) & (totals > 0) & np.isfinite(totals))
    if faulty.any():
        raise InputError(
            f"{source} has a label that is negative, not finite or zero on every legal move, on "
            f"{board_texts(boards[faulty][:1])[0]}. Give some legal move a weight above 0."
        )
    return normalised(legal)


class LabelTable:
    """Looks up the labels of boards."""

    def __init__(self, boards: Boards, labels: NDArray[Any], source: str) -> None:
        keys = board_keys(boards)
        self.order = np.argsort(keys, kind="stable")
        self.keys, self.labels, self.source = keys[self.order], labels, source

    def __getitem__(self, boards: Boards) -> NDArray[np.float64]:
        keys = board_keys(boards)
        places = np.searchsorted(self.keys, keys, side="right") - 1
        if (missing := self.keys[places] != keys).any():
            raise InputError(
                f"{self.source} has no label for {missing.sum():,} of {len(keys):,} positions, "
                f"such as {board_texts(boards[missing][:1])[0]}. Its boards must cover every "
                "position, with +1 for the side to move."
            )
        return np.asarray(self.labels[self.order[places]], dtype=np.float64)
