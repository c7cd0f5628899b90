"""Mining along the walk on a game without a table, where every label takes a search.

The walk stays small only if the net wins fast, so a much slower win counts as a failure. And it
settles only if the net stops changing its moves, since each change opens new positions. So every
label also asks for a margin by which the move that was followed must outscore all others, and
`teach.schedule` makes the last rounds gentle.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.evaluation.certify.walk import value_by_seat, walk_seat
from pipeline.game.boards import Boards
from pipeline.game.policy import Policy, PolicyPlayer
from pipeline.game.rules import Game
from pipeline.search.alphabeta.delays import DelaySearch
from pipeline.teaching.config import TeachConfig
from pipeline.teaching.corrected_policy import CorrectedPolicy, Scored
from pipeline.teaching.mining import LEAST_LR_FACTOR, NetTrainer, Round, TrainingSet

LEAST_MARGIN = 0.002  # many times what float32's rounding changes

_ROWS = ("boards", "weights", "labels")
_STREAM = 7
_FLOOR, _MOST_LOSS = 0.01, 2.0  # of a row's sampling weight
_FAILURES_DRAWN = 1 / 8  # of the draws


def for_proofs(trainer: NetTrainer) -> NetTrainer:
    """With the loss that reads this miner's labels, and no value heads, which they cannot train."""
    heads = {name: False for name in ("value", "outcomes") if name in trainer.architecture.options}
    architecture = replace(trainer.architecture, options=trainer.architecture.options | heads)
    if trainer.architecture.target:
        architecture = trainer.architecture
    return replace(
        trainer, architecture=architecture, config=replace(trainer.config, loss="margin")
    )


class ProofMiner:
    """Round 1 walks with the initial net, and each later one first trains on the walk before."""

    def __init__(
        self, game: Game, config: TeachConfig, seed: int, start: Boards | None, batch_size: int
    ) -> None:
        self.game, self.config, self.seed, self.start = game, config, seed, start
        self.batch_size, self.search = batch_size, DelaySearch(game)
        self.state: dict[str, NDArray[Any]] = {}

    def training_set(self, number: int) -> TrainingSet | None:
        if number == 1:
            return None
        return TrainingSet(*(self.state[name] for name in _ROWS))

    def lr_factor(self, number: int) -> float:
        return max(self.config.decay ** (number - 2), LEAST_LR_FACTOR)

    def mine(self, policy: Policy, number: int) -> Round:
        corrected = CorrectedPolicy(policy, self.search, self.config.round(number))
        for seat, target in value_by_seat(self.game, self.start):
            walk_seat(PolicyPlayer(corrected), seat, target, self.game.cells, None, self.start)
        self.search.save()
        scored = Scored(*map(np.concatenate, zip(*corrected.scored, strict=True)))
        drawn = self._draw(scored, number + 1)
        self.state = {name: getattr(drawn, name) for name in _ROWS}
        return {
            "walked": len(scored.boards),
            "failures": int((scored.margins < LEAST_MARGIN).sum()),
        }

    def is_solved(self, last: Round) -> bool:
        return not last["failures"]

    def best_round(self, rounds: list[Round]) -> Round:
        return min(rounds, key=lambda each: each["failures"])

    def _draw(self, scored: Scored, number: int) -> TrainingSet:
        """About as many rows as that round draws, each as likely as its weight says.

        As the margins fall below 1, the draws narrow to the closest moves, and the loss to a hinge.
        """
        own, rng = self.config.round(number), np.random.default_rng([self.seed, _STREAM, number])
        margin = own.margin
        scale, is_wrong = min(margin, 1), scored.margins < 0
        nearness = (
            np.exp(-np.maximum(scored.margins, 0, dtype=float) / scale) / 4
        )  # to another move
        weights = nearness + scale**2 * (np.minimum(scored.losses, _MOST_LOSS) + _FLOOR)
        weights /= weights.sum()
        weights += _FAILURES_DRAWN * (is_wrong / max(is_wrong.sum(), 1) - weights)
        expected = weights * (own.steps or self.config.steps) * self.batch_size
        kept = (rng.random(len(expected)) < expected) | (scored.margins < LEAST_MARGIN)
        labels = scored.labels[kept].clip(1 - scale, 1 + margin)
        return TrainingSet(scored.boards[kept], np.maximum(expected[kept], 1), labels)
