"""Mining along the walk on a game without a table, where every label takes a search.

The walk stays small only if the net wins fast, so a much slower win counts as a failure. And it
settles only if the net stops changing its moves, since each change opens new positions. So every
label also asks for a margin by which the move that was followed must lead all others, and the
learning rate falls with the count of wrong moves.
"""

from dataclasses import replace
from math import ceil, sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.evaluation.certify.walk import value_by_seat, walk_seat
from pipeline.game.boards import Boards
from pipeline.game.policy import Policy, PolicyPlayer
from pipeline.game.rules import Game
from pipeline.search.alphabeta.delays import DelaySearch
from pipeline.teaching.config import TeachConfig
from pipeline.teaching.corrected_policy import Choices, CorrectedPolicy, Scored, WalkOptions
from pipeline.teaching.mining import LEAST_LR_FACTOR, NetTrainer, Round, TrainingSet

LEAST_LEAD = 0.002  # many times what float32's rounding changes

_STREAM = 7
_LEANS = (3.0, 1.0)  # of the first rounds
_WINS_IN_ONE = 0.02  # they are most of a walk and seldom fail
_FLOOR, _MOST_LOSS = 0.01, 2.0  # of a row's sampling weight
_FAILURES_DRAWN = 1 / 8  # of the draws

# Fitted to runs on Connect Four. A factor is a learning rate over `train.lr`.
_FACTOR_PER_ERROR_RATE, _LEAST_FACTOR = 1750, 2e-4
_FACTOR_FOR_SLOW_WINS = 0.015  # below it, a slow win costs less than the drift of mending it
_DRIFT = 18  # times the factor's root
_FEWEST_STEPS = 0.15  # of `teach.steps`


def _most_margin(factor: float) -> float:
    return float(4 * factor**0.75)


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
        self.game, self.decay, self.seed, self.start = game, config.decay, seed, start
        self.most_steps, self.batch_size, self.search = config.steps, batch_size, DelaySearch(game)
        self.state: dict[str, NDArray[Any]] = {"factor": np.ones(1), **Choices.of_none()._asdict()}

    def training_set(self, number: int) -> TrainingSet | None:
        if number == 1:
            return None
        return TrainingSet(*(self.state[name] for name in TrainingSet._fields))

    def lr_factor(self, number: int) -> float:
        return float(self.state["factor"][0])

    def steps(self, number: int) -> int:
        """Scores drift with every step, so a round that has little to mend is short."""
        fraction = sqrt(min(_most_margin(self.lr_factor(number)), 1))
        return ceil(self.most_steps * max(fraction, _FEWEST_STEPS))

    def mine(self, policy: Policy, number: int) -> Round:
        """A quick walk, and if nothing fails in that, one that scores every position."""
        rng, factor = np.random.default_rng([self.seed, _STREAM, number]), self.lr_factor(number)
        lean = _LEANS[number - 1] if number <= len(_LEANS) else 0
        whole = WalkOptions(lean, takes_slow_wins=factor < _FACTOR_FOR_SLOW_WINS)
        quick = replace(whole, drift=_DRIFT * sqrt(factor), wins_in_one=_WINS_IN_ONE)
        known = Choices(*(self.state[name] for name in Choices._fields))
        for options, before in ((quick, known), (whole, Choices.of_none())):
            walked, scored, choices = self._walk(policy, before, options, rng)
            if failures := int((scored.leads < LEAST_LEAD).sum()):
                break
        by_errors = _FACTOR_PER_ERROR_RATE * (int((scored.leads < 0).sum()) + 1) / walked
        by_decay = max(self.decay ** (number - 1), LEAST_LR_FACTOR)
        factor = max(min(by_errors, by_decay), _LEAST_FACTOR)
        self.state = {"factor": np.array([factor]), **choices._asdict()}
        self.state |= self._draw(scored, number + 1, rng)._asdict()
        return {"walked": walked, "failures": failures}

    def is_solved(self, last: Round) -> bool:
        return not last["failures"]

    def best_round(self, rounds: list[Round]) -> Round:
        return min(rounds, key=lambda each: each["failures"])

    def _walk(
        self, net: Policy, before: Choices, options: WalkOptions, rng: np.random.Generator
    ) -> tuple[int, Scored, Choices]:
        corrected = CorrectedPolicy(net, self.search, before, options, rng)
        for seat, target in value_by_seat(self.game, self.start):
            walk_seat(PolicyPlayer(corrected), seat, target, self.game.cells, None, self.start)
        self.search.save()
        scored = Scored(*map(np.concatenate, zip(*corrected.scored, strict=True)))
        keys, cells, leads = map(np.concatenate, zip(*corrected.choices, strict=True))
        order = keys.argsort()
        return corrected.walked, scored, Choices(keys[order], cells[order], leads[order])

    def _draw(self, scored: Scored, number: int, rng: np.random.Generator) -> TrainingSet:
        """About as many rows as that round draws, each as likely as its weight says.

        As the margins fall below 1, the draws narrow to the closest moves, and the loss to a hinge.
        """
        margin = _most_margin(self.lr_factor(number))
        scale, is_wrong = min(margin, 1), scored.leads < 0
        nearness = np.exp(-np.maximum(scored.leads, 0, dtype=float) / scale) / 4  # to another move
        weights = nearness + scale**2 * (np.minimum(scored.losses, _MOST_LOSS) + _FLOOR)
        weights /= weights.sum()
        weights += _FAILURES_DRAWN * (is_wrong / max(is_wrong.sum(), 1) - weights)
        expected = weights * self.steps(number) * self.batch_size
        kept = (rng.random(len(expected)) < expected) | (scored.leads < LEAST_LEAD)
        labels = scored.labels[kept].clip(1 - scale, 1 + margin)
        return TrainingSet(scored.boards[kept], np.maximum(expected[kept], 1), labels)
