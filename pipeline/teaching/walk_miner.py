"""Mining along the certificate's walk: to be unbeatable, a net need only be right there."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.dataset.played import played_positions
from pipeline.evaluation.certify.walk import value_by_seat, walk_seat
from pipeline.game.boards import Boards, Mask, board_keys, class_keys, first_of_each
from pipeline.game.policy import Policy, PolicyPlayer, PolicyWrapper, Scores, margins, top_moves
from pipeline.game.rules import Game
from pipeline.search.oracle import oracle
from pipeline.teaching.config import TeachConfig
from pipeline.teaching.mining import LEAST_LR_FACTOR, Round, TrainingSet

_MARGIN = 2.0  # a position is hard if a right move leads the best failing one by less
_FRACTIONS = (0.25, 0.5, 0.25)  # of the draws: from the games, the last walk, and hard examples
_FIRST_LR_FACTOR = 0.3


class WalkMiner:
    """Starts from the positions of some games, and then walks both seats in every round."""

    def __init__(
        self, game: Game, config: TeachConfig, seed: int, start: Boards | None = None
    ) -> None:
        self.game, self.config, self.start = game, config, start
        self.played = played_positions(game, config.games, seed)
        self.state: dict[str, NDArray[Any]] = {
            "hard": self.played[:0],
            "classes": class_keys(game, self.played),  # of all that it can train on
            "class_counts": np.empty(0, np.int64),  # per round, their number when it trained
        }

    def training_set(self, number: int) -> TrainingSet:
        if number == 1:
            return TrainingSet(self.played, np.full(len(self.played), 1 / len(self.played)))
        parts = (self.played, self.state["walked"], self.state["hard"])
        weights = [np.full(len(p), f / len(p)) for p, f in zip(parts, _FRACTIONS, strict=True)]
        return TrainingSet(np.concatenate(parts), np.concatenate(weights))

    def lr_factor(self, number: int) -> float:
        return max(_FIRST_LR_FACTOR * self.config.decay ** (number - 2), LEAST_LR_FACTOR)

    def mine(self, policy: Policy, number: int) -> Round:
        seen = []
        for seat, target in value_by_seat(self.game, self.start):
            corrected = _CorrectedPolicy(policy, target)
            walk_seat(PolicyPlayer(corrected), seat, target, self.game.cells, None, self.start)
            seen += corrected.seen
        walked, failed, is_hard = map(np.concatenate, zip(*seen, strict=True))
        hard, classes = np.concatenate([self.state["hard"], walked[is_hard]]), self.state["classes"]
        self.state = {
            "walked": walked,
            "hard": hard[first_of_each(board_keys(hard))],
            "classes": np.union1d(classes, class_keys(self.game, walked)),
            "class_counts": np.append(self.state["class_counts"], len(classes)),
        }
        return {"walked": len(walked), "failures": int(failed.sum())}

    def is_solved(self, last: Round) -> bool:
        return not last["failures"]

    def best_round(self, rounds: list[Round]) -> Round:
        return min(rounds, key=lambda each: each["failures"])


class _CorrectedPolicy(PolicyWrapper):
    """Plays a fastest move where the net's would give less than `target`, so the walk goes on."""

    def __init__(self, policy: Policy, target: int) -> None:
        super().__init__(policy)
        self.target = target
        self.seen: list[tuple[Boards, Mask, Mask]] = []  # with which failed, and which were hard

    def scores(self, boards: Boards) -> Scores:
        exact, scores = oracle(self.game).moves(boards), self.policy.scores(boards)
        enough, top = exact.values >= self.target, top_moves(self.game, boards, scores)
        failed = np.asarray((top & ~enough).any(axis=1))
        is_hard = failed | (margins(self.game, boards, scores, enough) < _MARGIN)
        self.seen.append((boards, failed, is_hard))
        best = np.where(exact.fastest, scores, -np.inf).argmax(axis=1)
        instead = np.arange(self.game.cells) == best[:, None]
        return np.where(failed[:, None], instead, top).astype(np.float32)
