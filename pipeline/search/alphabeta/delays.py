"""Which moves win nearly as fast as the fastest. That is far cheaper than every move's score."""

import time
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.game.boards import Boards, lengths, per_cell, play, position_keys
from pipeline.game.rules import Game
from pipeline.runtime.caches import cache_folder, load_arrays, store_arrays
from pipeline.search.alphabeta.searcher import Searcher
from pipeline.search.tables.solver import ILLEGAL, one_ply

TOO_SLOW = 100  # the delay of any other move

_VERSION = 1
_SECONDS_BETWEEN_SAVES = 60


class DelaySearch:
    """For positions that are not lost. Its answers are kept on disk, in a file per game length."""

    def __init__(self, game: Game) -> None:
        self.game, self.searcher = game, Searcher(game)
        self.length, self.stored = -1, dict[str, NDArray[Any]]()
        self.is_saved, self.saved_at = True, time.monotonic()

    def delays(self, boards: Boards) -> tuple[NDArray[np.int8], NDArray[np.int8]]:
        """For boards of one length: (n, cells), how many of its own moves later than the fastest
        each move wins, or 0 if it keeps a draw; and (n,), its own moves to the end."""
        game = self.game
        self._open(int(lengths(boards[:1])[0]))
        keys = position_keys(game, boards, symmetric=True)
        is_mirrored = (keys != position_keys(game, boards, symmetric=False))[:, None]
        known = np.append(self.stored["keys"], -1)
        missing = known[np.searchsorted(known[:-1], keys)] != keys
        if missing.any():
            canonical = np.where(is_mirrored, boards[:, game.symmetries[-1]], boards)
            self._add(keys[missing], self._search(canonical[missing]))
        found = self.stored["answers"][np.searchsorted(self.stored["keys"], keys)]
        delays = per_cell(game, np.where(is_mirrored, found[:, -2::-1], found[:, :-1]))
        return np.where(game.legal_moves(boards), delays, np.int8(TOO_SLOW)), found[:, -1]

    def save(self) -> None:
        if not self.is_saved:
            store_arrays(self._path(), self.stored)
        self.is_saved, self.saved_at = True, time.monotonic()

    def _path(self) -> Path:
        return cache_folder() / f"{self.game}.v{_VERSION}.delays" / f"{self.length}.npz"

    def _open(self, length: int) -> None:
        if length != self.length:
            self.save()
            self.length, answers = length, np.empty((0, self.game.columns + 1), np.int8)
            empty: dict[str, NDArray[Any]] = {"keys": np.empty(0, np.int64), "answers": answers}
            self.stored = load_arrays(self._path()) or empty

    def _add(self, keys: NDArray[np.int64], answers: NDArray[np.int8]) -> None:
        keys, first = np.unique(keys, return_index=True)
        places = np.searchsorted(self.stored["keys"], keys)
        new: dict[str, NDArray[Any]] = {"keys": keys, "answers": answers[first]}
        self.stored = {n: np.insert(self.stored[n], places, new[n], axis=0) for n in new}
        self.is_saved = False
        if time.monotonic() > self.saved_at + _SECONDS_BETWEEN_SAVES:
            self.save()

    def _search(self, boards: Boards) -> NDArray[np.int8]:
        """Per board: each column's delay, and then the moves to the end.

        In negamax's scores, a win that takes one more of the winner's moves is worth one less.
        """
        game, search = self.game, self.searcher.negamax_scores
        best = search(boards, np.tile([0, game.cells], (len(boards), 1))).astype(np.int64)
        moves_left = (game.cells - lengths(boards) + 1) // 2 - np.maximum(best - 1, 0)
        slack = (moves_left > 1).astype(int) + (moves_left > 3)
        least = np.maximum(best - slack, np.minimum(best, 1))
        ending, (rows, cells) = one_ply(game, boards)
        scores = np.sign(ending) * ((np.abs(ending.astype(np.int64)) + 1) // 2)
        windows = np.stack([-best[rows], 1 - least[rows]], axis=1)
        scores[rows, cells] = -search(play(boards[rows], cells), windows)
        is_accepted = (ending != ILLEGAL) & (scores >= least[:, None])
        delays = np.where(is_accepted, best[:, None] - scores, TOO_SLOW)
        return np.column_stack([delays[:, game.stacks].min(axis=2), moves_left]).astype(np.int8)
