"""Among the optimal moves, those that win most often against a known, fallible opponent."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pipeline.dataset.positions import coverage_by_size
from pipeline.errors import require
from pipeline.game.boards import (
    Boards,
    completing_moves,
    lengths,
    play,
    position_keys,
    symmetric_copies,
)
from pipeline.game.player import PolicyPlayer
from pipeline.game.policy import normalised
from pipeline.runtime.progress import bar, chunks
from pipeline.search.oracle import oracle
from pipeline.search.tables.layout import all_classes

Probabilities = NDArray[np.float64]

_CHUNK = 1 << 15
_TIE = 1e-12


@dataclass(frozen=True)
class _Layer:
    """For each position of one length: our probability of a win, by who is to move."""

    keys: NDArray[np.int64]  # sorted
    if_we_move: Probabilities
    if_opponent_moves: Probabilities


class Traps:
    """Expectimax by backward induction: a best response that plays only optimal moves."""

    def __init__(self, opponent: PolicyPlayer) -> None:
        self.opponent, self.game = opponent, opponent.policy.game
        require(
            coverage_by_size(self.game) != "sample",
            f"{self.game} has too many positions for labels=traps. Use a smaller board.",
        )
        self.is_symmetric = opponent.policy.traits.symmetric
        self.layers: dict[int, _Layer] = {}
        classes = all_classes(self.game)[0]
        with bar(len(classes), "traps", "class") as progress:
            for length in np.unique(lengths(classes))[::-1].tolist():
                boards = classes[lengths(classes) == length]
                self.layers[length] = self._layer(boards)
                progress.update(len(boards))

    def labels(self, boards: Boards) -> Probabilities:
        """(n, cells): uniform over the optimal moves with the highest probability of a win."""
        wins = np.empty(boards.shape)
        for length in np.unique(lengths(boards)).tolist():
            rows = lengths(boards) == length
            wins[rows] = self._our_moves(boards[rows])
        return normalised(wins >= wins.max(axis=1, keepdims=True) - _TIE)

    def _layer(self, classes: Boards) -> _Layer:
        boards = classes if self.is_symmetric else symmetric_copies(self.game, classes)
        keys = position_keys(self.game, boards, self.is_symmetric)
        keys, first = np.unique(keys, return_index=True)
        ours, opponent = np.empty(len(keys)), np.empty(len(keys))
        for rows in chunks(len(keys), _CHUNK):
            part = boards[first[rows]]
            ours[rows] = self._our_moves(part).max(axis=1)
            opponent[rows] = (self.opponent.chances(part) * self._wins_after(part, False)).sum(1)
        require(
            not self.opponent.policy.traits.uses_chance,
            "labels.opponent uses chance in its scores, so its moves' chances are unknown. Give a "
            "fixed player, with a temperature if it should vary.",
        )
        return _Layer(keys, ours, opponent)

    def _our_moves(self, boards: Boards) -> Probabilities:
        return np.where(oracle(self.game).moves(boards).optimal, self._wins_after(boards, True), -1)

    def _wins_after(self, boards: Boards, is_our_turn: bool) -> Probabilities:
        """(n, cells): our probability of a win after each move, on boards of one length."""
        ends = completing_moves(self.game, boards)
        wins = np.where(ends, float((self.game.line_result > 0) == is_our_turn), 0.0)
        if layer := self.layers.get(int(lengths(boards[:1])[0]) + 1):
            rows, cells = np.nonzero(self.game.legal_moves(boards) & ~ends)
            keys = position_keys(self.game, play(boards[rows], cells), self.is_symmetric)
            later = layer.if_opponent_moves if is_our_turn else layer.if_we_move
            wins[rows, cells] = later[np.searchsorted(layer.keys, keys)]
        return wins
