"""The positions that a net has missed or nearly missed."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pipeline.game.boards import Boards, board_keys, first_of_each
from pipeline.game.policy import Policy, Scores, margins, top_moves
from pipeline.game.rules import Game
from pipeline.search.tables.solver import solve

_NEAR = 12.0  # a right move that leads the best wrong one by less than this is a near miss
_MOST_WATCHED = 1_000_000
_TEMPERATURE = 2.5  # at 1, the same few mistakes are learned by heart and others take their place
_CHUNK = 1 << 16


@dataclass(frozen=True)
class WatchList:
    boards: Boards
    leads: Scores  # of the best right move over the best wrong one; 0 or less for a mistake

    @classmethod
    def empty(cls, game: Game) -> "WatchList":
        return cls(np.empty((0, game.cells), np.int8), np.empty(0, np.float32))

    @classmethod
    def of(cls, game: Game, boards: Boards, scores: Scores) -> "WatchList":
        right = solve(game).moves(boards).optimal
        leads = margins(game, boards, scores, right)
        close = np.flatnonzero((leads > 0) & (leads < _NEAR))
        tied = (top_moves(game, boards[close], scores[close]) & ~right[close]).any(axis=1)
        leads[close[tied]] = 0
        return cls(boards, leads)

    @classmethod
    def joined(cls, parts: list["WatchList"]) -> "WatchList":
        """Each board once, and of too many those with the narrowest leads."""
        boards = np.concatenate([part.boards for part in parts])
        leads = np.concatenate([part.leads for part in parts])
        rows = first_of_each(board_keys(boards))
        rows = rows[np.argsort(leads[rows], kind="stable")[:_MOST_WATCHED]]
        return cls(boards[rows], leads[rows])

    def __len__(self) -> int:
        return len(self.boards)

    @property
    def mistakes(self) -> int:
        return int((self.leads <= 0).sum())

    @property
    def urgency(self) -> NDArray[np.float64]:
        """(n,): about the chance that a softened net plays the wrong move, up to a half."""
        leads = np.clip(self.leads, 0, 5 * _NEAR).astype(np.float64)
        return np.asarray(1 / (1 + np.exp(leads / _TEMPERATURE)))

    def near_misses(self) -> "WatchList":
        return WatchList(self.boards[self.leads < _NEAR], self.leads[self.leads < _NEAR])

    def regraded(self, policy: Policy) -> "WatchList":
        return WatchList.of(policy.game, self.boards, policy.scores(self.boards))


class Watcher:
    """A policy that adds its near misses to a watch list while it is asked."""

    def __init__(self, policy: Policy, watched: WatchList) -> None:
        self.policy, self.game, self.traits = policy, policy.game, policy.traits
        self._parts, self._count, self._mistakes = [watched], len(watched), 0

    def scores(self, boards: Boards) -> Scores:
        scores = self.policy.scores(boards)
        self._parts.append(missed := WatchList.of(self.game, boards, scores).near_misses())
        self._count, self._mistakes = self._count + len(missed), self._mistakes + missed.mistakes
        if self._count > 3 * _MOST_WATCHED:
            self._parts, self._count = [self.watched], _MOST_WATCHED
        return scores

    def mistakes_in(self, boards: Boards) -> int:
        before = self._mistakes
        for start in range(0, len(boards), _CHUNK):
            self.scores(boards[start : start + _CHUNK])
        return self._mistakes - before

    @property
    def watched(self) -> WatchList:
        return WatchList.joined(self._parts)
