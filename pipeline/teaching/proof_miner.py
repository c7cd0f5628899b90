"""Mining along the walk on a game without a table, where every label takes a search.

The walk stays small only if the net wins fast, so a much slower win counts as a failure. And it
settles only if the net stops changing its moves, since each change opens new positions. So every
label also asks for a margin by which the move that was followed must lead all others.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from pipeline.evaluation.certify.walk import equivalent_moves, value_by_seat, walk_seat
from pipeline.game.boards import Boards, Mask, completing_moves, position_keys
from pipeline.game.policy import Policy, PolicyPlayer, PolicyWrapper, Scores, margins, mask_scores
from pipeline.game.rules import Game
from pipeline.nets.net import build_net
from pipeline.nets.policy import NetPolicy
from pipeline.search.alphabeta.delays import TOO_SLOW, DelaySearch
from pipeline.teaching.config import TeachConfig
from pipeline.teaching.mining import NetTrainer, Round, TrainingSet
from pipeline.training import losses
from pipeline.training.config import TrainConfig
from pipeline.training.trainer import with_supported_precision

LEAST_LEAD = 0.002  # twenty times the tie rule's, so that no processor's rounding matters

_STREAM = 7
_BFLOAT16_ERROR = 0.25
_DELAY_COST = 1.5  # a move's weight is exp(-this * delay)
_MARGINS = (0.3, 3.5)  # the least and the most; it grows with the moves to the end
_LEANS = (3.0, 1.0)  # in the first rounds, a move's score counts this much less per delay
_WINS_IN_ONE_ASKED = 0.02  # they are most of a walk and seldom fail, so only the last has them all
_FLOOR, _MOST_LOSS = 0.01, 2.0  # of a row's sampling weight
_EARLIER_FAILURES = 1 / 8  # of the draws


def for_proofs(trainer: NetTrainer) -> NetTrainer:
    """With the loss that reads this miner's labels, and no value heads, which they cannot train."""
    heads = {name: False for name in ("value", "outcomes") if name in trainer.architecture.options}
    architecture = replace(trainer.architecture, options=trainer.architecture.options | heads)
    if trainer.architecture.target:
        architecture = trainer.architecture
    changed = replace(
        trainer, architecture=architecture, config=replace(trainer.config, loss="margin")
    )
    if trainer.init is None:
        return changed
    init = build_net(trainer.game, architecture, trainer.init.seed)
    init.module.load_state_dict(trainer.init.module.state_dict(), strict=False)
    return replace(changed, init=init)


class ProofMiner:
    """Round 1 walks with the initial net, and each later one first trains on the walk before."""

    def __init__(
        self, game: Game, config: TeachConfig, seed: int, start: Boards | None, train: TrainConfig
    ) -> None:
        self.game, self.decay, self.seed, self.start = game, config.decay, seed, start
        self.draws, self.search = config.steps * train.batch_size, DelaySearch(game)
        self.in_bfloat16 = with_supported_precision(train).precision == "bfloat16"
        self.state: dict[str, NDArray[Any]] = {"failed": np.empty(0, np.int64)}

    def training_set(self, number: int) -> TrainingSet | None:
        if number == 1:
            return None
        return TrainingSet(*(self.state[name] for name in TrainingSet._fields))

    def lr_factor(self, number: int) -> float:
        return self.decay ** (number - 2)

    def mine(self, policy: NetPolicy, number: int) -> Round:
        rng = np.random.default_rng([self.seed, _STREAM, number])
        lean = _LEANS[number - 1] if number <= len(_LEANS) else 0
        net = _InBfloat16(policy) if self.in_bfloat16 else policy
        for asked in (_WINS_IN_ONE_ASKED, 1):
            corrected = _CorrectedPolicy(net, self.search, lean, asked, rng)
            for seat, target in value_by_seat(self.game, self.start):
                walk_seat(PolicyPlayer(corrected), seat, target, self.game.cells, None, self.start)
            self.search.save()
            seen = _Rows(*map(np.concatenate, zip(*corrected.seen, strict=True)))
            if seen.failed.any():
                break
        self._draw(seen, rng)
        return {"walked": corrected.walked, "failures": int(seen.failed.sum())}

    def is_solved(self, last: Round) -> bool:
        return not last["failures"]

    def best_round(self, rounds: list[Round]) -> Round:
        return min(rounds, key=lambda each: each["failures"])

    def _draw(self, seen: "_Rows", rng: np.random.Generator) -> None:
        """Keep about as many rows as the next round draws, each as likely as its weight says."""
        keys = position_keys(self.game, seen.boards, symmetric=True)
        failed = np.union1d(self.state["failed"], keys[seen.failed])
        has_failed, weights = np.isin(keys, failed), seen.weights / seen.weights.sum()
        weights += _EARLIER_FAILURES * (has_failed / max(has_failed.sum(), 1) - weights)
        expected = weights * self.draws
        kept = (rng.random(len(keys)) < expected) | seen.failed
        drawn = TrainingSet(seen.boards[kept], np.maximum(expected[kept], 1), seen.labels[kept])
        self.state = {"failed": failed, **drawn._asdict()}


class _InBfloat16(PolicyWrapper):
    """Only the boards on which two moves are close are scored in float32."""

    def __init__(self, net: NetPolicy) -> None:
        super().__init__(net)
        self.quick = net.in_bfloat16()

    def scores(self, boards: Boards) -> Scores:
        scores = self.quick.scores(boards)
        second, best = np.sort(mask_scores(self.game, boards, scores))[:, -2:].T
        is_close = best - second < _BFLOAT16_ERROR
        scores[is_close] = self.policy.scores(boards[is_close])
        return scores


class _Rows(NamedTuple):
    boards: Boards
    labels: NDArray[np.float16]  # as the loss `margin` takes them
    weights: NDArray[np.float64]
    failed: Mask


class _CorrectedPolicy(PolicyWrapper):
    """Plays the net's best move of those that are fast enough, so that the walk goes on."""

    def __init__(
        self, net: Policy, search: DelaySearch, lean: float, asked: float, rng: np.random.Generator
    ) -> None:
        super().__init__(net)
        self.search, self.lean, self.asked, self.rng = search, lean, asked, rng
        self.seen, self.walked = list[_Rows](), 0

    def scores(self, boards: Boards) -> Scores:
        wins = completing_moves(self.game, boards) & (self.game.line_result > 0)
        is_asked = ~wins.any(axis=1) | (self.rng.random(len(boards)) < self.asked)
        moves = wins.copy()
        if is_asked.any():
            moves[is_asked] = self._follow(boards[is_asked], wins[is_asked])
        self.walked += len(boards)
        return moves.astype(np.float32)

    def _follow(self, boards: Boards, wins: Mask) -> Mask:
        game, scores = self.game, self.policy.scores(boards)
        delays, moves_left = np.where(wins, 0, TOO_SLOW), np.ones(len(boards))
        if (deep := ~wins.any(axis=1)).any():
            delays[deep], moves_left[deep] = self.search.delays(boards[deep])
        is_accepted = delays < TOO_SLOW
        cells = np.where(is_accepted, scores - self.lean * delays, -np.inf).argmax(axis=1)
        followed = equivalent_moves(game, boards, cells, wins)
        if not self.traits.symmetric:  # then a mirror image is another position to it
            followed = wins | (np.arange(game.cells) == cells[:, None])
        wanted = np.clip((moves_left - 1) / 3, *_MARGINS)[:, None]
        labels = np.where(followed, 1 + wanted, is_accepted * np.exp(-_DELAY_COST * delays))
        tensors = map(torch.from_numpy, (scores, ~game.legal_moves(boards), labels))
        lead = margins(game, boards, scores, followed)
        nearness = np.exp(-np.maximum(lead, 0)) / 4  # to a change of move
        weights = np.minimum(losses.margin(*tensors).numpy(), _MOST_LOSS) + nearness + _FLOOR
        self.seen.append(_Rows(boards, labels.astype(np.float16), weights, lead < LEAST_LEAD))
        return followed
