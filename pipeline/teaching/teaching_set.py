"""Machine teaching: search for a small set of classes from which a net learns perfect play.

The set grows by the net's counterexamples, and is then shrunk by local search.
"""

from collections.abc import Callable
from math import ceil, exp
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pipeline.dataset.labellers import LabelConfig
from pipeline.dataset.labels import make_labels
from pipeline.game.boards import symmetric_copies
from pipeline.game.policy import margins, top_moves
from pipeline.nets.net import Net
from pipeline.nets.policy import NetPolicy
from pipeline.runtime.progress import chunks
from pipeline.search.tables.layout import all_classes
from pipeline.teaching.config import TeachConfig
from pipeline.teaching.mining import Round
from pipeline.training.data import Examples
from pipeline.training.fit import Recipe, fit_with_restarts

Classes = NDArray[np.int64]  # indices into `TeachingSetSearch.boards`

_STREAM = 3  # keeps these draws apart from others that use the same seed
_TEMPERATURE = 1.0  # a swap that adds this many wrong classes is accepted about one time in three
_KEPT = 2 / 3  # of a perfect set, when the search for a smaller one begins
_SWAPS = 14  # at one size, before the set may grow
_CHUNK = 1 << 14


class Candidate(NamedTuple):
    """A set, and how the net that was trained on it alone does in the whole game."""

    classes: Classes  # sorted
    net: Net
    wrong: Classes  # those with a mistake in some position
    margins: NDArray[np.float32]  # (all classes,): best right score less best wrong score


class TeachingSetSearch:
    """Every round trains from fresh weights, so a set alone gives its net again."""

    def __init__(
        self, recipe: Recipe, config: TeachConfig, labels: LabelConfig, on_round: Callable[..., Any]
    ) -> None:
        self.recipe, self.game, self.config = recipe, recipe.game, config
        self.boards = all_classes(self.game)[0]
        self.labels = make_labels(self.game, self.boards, labels)
        self.right, legal = self.labels.probabilities > 0, self.game.legal_moves(self.boards)
        self.decisive = np.flatnonzero((self.right != legal).any(axis=1))
        self.rng = np.random.default_rng([recipe.seed, _STREAM])
        self.rounds: list[Round] = []
        self.on_round, self.last_round = on_round, config.rounds

    def search(self) -> Candidate:
        """The smallest perfect set found or, if the budget ran out, the least wrong one."""
        best = self._grow()
        self.last_round = len(self.rounds) + self.config.prune_rounds
        while self._has_budget() and not len(best.wrong) and len(best.classes) > 1:
            smaller = self._shrink(best)
            if len(smaller.wrong):
                break
            best = smaller
        return best

    def train_on(self, classes: Classes, phase: str) -> Candidate:
        """One round. The order of the classes does not matter."""
        classes = np.unique(classes)
        rows = Examples.of(self.boards[classes], self.labels.take(classes), np.ones(len(classes)))
        net = fit_with_restarts(self.recipe, rows)[0].net
        found = Candidate(classes, net, *self._evaluate(NetPolicy(net)))
        counts = {"classes": len(classes), "wrong_classes": len(found.wrong)}
        self.rounds.append({"number": len(self.rounds) + 1, "phase": phase} | counts)
        self.on_round(self.rounds[-1])
        return found

    def _evaluate(self, policy: NetPolicy) -> tuple[Classes, NDArray[np.float32]]:
        wrong = np.zeros(len(self.boards), dtype=bool)
        least = np.full(len(self.boards), np.inf, dtype=np.float32)
        for part in chunks(len(self.decisive), _CHUNK, "evaluate", "class"):
            rows = self.decisive[part]
            boards, right = self.boards[rows], self.right[rows]
            if not policy.traits.symmetric:
                boards, right = (symmetric_copies(self.game, each) for each in (boards, right))
            scores = policy.scores(boards)
            errors = top_moves(self.game, boards, scores) & ~right
            wrong[rows] = errors.reshape(len(rows), -1).any(axis=1)
            least[rows] = margins(self.game, boards, scores, right).reshape(len(rows), -1).min(1)
        return np.flatnonzero(wrong), least

    def _has_budget(self) -> bool:
        return len(self.rounds) < self.last_round

    def _grow(self) -> Candidate:
        config, pool = self.config, self.decisive
        if not len(pool):  # no move is wrong in this game, so any class will do
            return self.train_on(np.zeros(1, dtype=np.int64), "grow")
        room = min(config.max_classes or len(pool), len(pool))
        best = last = self.train_on(self.rng.permutation(pool)[: config.start], "grow")
        while len(last.wrong) and len(last.classes) < len(pool) and self._has_budget():
            size = len(last.classes)
            count = min(max(config.add, ceil(config.growth * size)), len(pool) - size, room)
            # A full set makes room by dropping the classes with the largest margins.
            kept = last.classes[np.argsort(last.margins[last.classes], kind="stable")]
            grown = np.append(kept[: room - count], self._hardest(last, count))
            last = self.train_on(grown, "grow")
            best = min(best, last, key=lambda each: len(each.wrong))
        return best

    def _hardest(self, last: Candidate, count: int) -> Classes:
        """New classes: mistakes at random, then the smallest margins if mistakes run short."""
        order = np.maximum(last.margins, 0)
        order[last.wrong] = -self.rng.random(len(last.wrong))
        order[last.classes] = np.inf
        return np.argsort(order, kind="stable")[:count]

    def _shrink(self, perfect: Candidate) -> Candidate:
        """A smaller perfect set, unless the rounds run out. It drops a third and grows again:
        dropping one class at a time stalls, on sets that are perfect by luck."""
        most = len(perfect.classes) - 1
        kept = self.rng.permutation(perfect.classes)[: int(_KEPT * len(perfect.classes))]
        last = self._swap(self.train_on(kept, "drop"))
        while len(last.wrong) and self._has_budget():
            size = len(last.classes)
            if count := min(max(size // 10, 1), most - size):
                last = self.train_on(np.append(last.classes, self._hardest(last, count)), "add")
            last = self._swap(last)
        return last

    def _swap(self, last: Candidate) -> Candidate:
        """Exchange members for counterexamples, one at a time, by the Metropolis rule."""
        for _ in range(_SWAPS):
            if not len(last.wrong) or not self._has_budget():
                break
            kept = np.delete(last.classes, self.rng.integers(len(last.classes)))
            proposal = self.train_on(np.append(kept, self._hardest(last, 1)), "swap")
            worsening = max(len(proposal.wrong) - len(last.wrong), 0)
            if self.rng.random() < exp(-worsening / _TEMPERATURE):
                last = proposal
        return last
