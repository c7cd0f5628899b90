"""A bounded collection of mistakes, spread over the game lengths."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import chain, zip_longest

import numpy as np
from numpy.typing import NDArray

from pipeline.game.boards import Boards, Mask, lengths
from pipeline.game.notation import board_texts


@dataclass(frozen=True)
class Mistake:
    board: str
    part: str
    played: list[int]  # the wrong top moves, from 1
    right: list[int]
    label: list[float]


class Gallery:
    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.by_length: defaultdict[int, list[Mistake]] = defaultdict(list)

    def add(
        self,
        boards: Boards,
        wrong: Mask,
        right: Mask,
        labels: NDArray[np.float32],
        parts: NDArray[np.str_],
    ) -> None:
        board_lengths = lengths(boards)
        for length in np.unique(board_lengths).tolist():
            kept = self.by_length[length]
            rows = np.flatnonzero(board_lengths == length)[: self.limit - len(kept)]
            for row, text in zip(rows, board_texts(boards[rows]), strict=True):
                played, best = ((np.flatnonzero(m[row]) + 1).tolist() for m in (wrong, right))
                kept.append(Mistake(text, str(parts[row]), played, best, labels[row].tolist()))

    def mistakes(self) -> list[Mistake]:
        """At most `limit`, taken from each length in turn, shortest games first."""
        in_turn = chain.from_iterable(zip_longest(*self.by_length.values()))
        chosen = [mistake for mistake in in_turn if mistake][: self.limit]
        return sorted(chosen, key=lambda mistake: -mistake.board.count("."))
