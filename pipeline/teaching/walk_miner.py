"""Mining along the certificate's walk: to be unbeatable, a net need only be right there."""

from functools import cached_property, partial
from typing import Any

import numpy as np

from pipeline.dataset.sampling import played_positions
from pipeline.game.boards import Boards, Mask, board_keys, class_keys, first_of_each
from pipeline.game.player import PolicyPlayer
from pipeline.game.policy import PlainPolicy, Policy, margins, top_moves
from pipeline.search.oracle import oracle
from pipeline.search.walk import value_by_seat, walk_seat
from pipeline.teaching.mining import Miner, Round
from pipeline.training.data import Examples

_MARGIN = 2.0  # a position is hard if a right move leads the best failing one by less
_FRACTIONS = (0.25, 0.5, 0.25)  # of the draws: from the games, the last walk, and hard examples


class WalkMiner(Miner):
    """Starts from the positions of some games, and then walks both seats in every round."""

    second_lr = 0.3

    @cached_property
    def played(self) -> Boards:
        return played_positions(self.game, self.config.games, self.seed)

    def training_set(self, number: int) -> Examples:
        if number == 1:
            self.state = {
                "hard": self.played[:0],
                "classes": class_keys(self.game, self.played),  # of all that it can train on
                "class_counts": np.empty(0, np.int64),  # per round, their number when it trained
            }
            return self.examples(self.played, np.full(len(self.played), 1 / len(self.played)))
        parts = (self.played, self.state["walked"], self.state["hard"])
        weights = [np.full(len(p), f / len(p)) for p, f in zip(parts, _FRACTIONS, strict=True)]
        return self.examples(np.concatenate(parts), np.concatenate(weights))

    def mine(self, policy: Policy, number: int) -> Round:
        seen: list[tuple[Boards, Mask, Mask]] = []  # with which failed, and which were hard

        def corrected(target: int, boards: Boards) -> Any:
            """A fastest move where the net's would give less than `target`, so the walk goes on."""
            exact, scores = oracle(self.game).moves(boards), policy.scores(boards)
            enough, top = exact.values >= target, top_moves(self.game, boards, scores)
            failed = np.asarray((top & ~enough).any(axis=1))
            is_hard = failed | (margins(self.game, boards, scores, enough) < _MARGIN)
            seen.append((boards, failed, is_hard))
            best = np.where(exact.fastest, scores, -np.inf).argmax(axis=1, keepdims=True)
            return np.where(failed[:, None], np.arange(self.game.cells) == best, top)

        for seat, target in value_by_seat(self.game, self.start):
            player = PolicyPlayer(PlainPolicy(self.game, partial(corrected, target), policy.traits))
            walk_seat(player, seat, target, start=self.start)
        walked, failed, is_hard = map(np.concatenate, zip(*seen, strict=True))
        hard, classes = np.concatenate([self.state["hard"], walked[is_hard]]), self.state["classes"]
        self.state = {
            "walked": walked,
            "hard": hard[first_of_each(board_keys(hard))],
            "classes": np.union1d(classes, class_keys(self.game, walked)),
            "class_counts": np.append(self.state["class_counts"], len(classes)),
        }
        return {"walked": len(walked), "failures": int(failed.sum())}

    def counts(self, best: Round) -> dict[str, int]:
        classes = int(self.state["class_counts"][best["number"] - 1])
        return super().counts(best) | {"classes": classes}
