"""Mining along the walk on a game without a table, where every label takes a search.

The walk stays small only if the net wins fast, so a much slower win counts as a failure. And it
settles only if the net stops changing its moves, since each change opens new positions. So every
label also asks for a margin by which the move that was followed must outscore all others, and
`teach.schedule` makes the last rounds gentle.
"""

from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from pipeline.game.boards import Boards, Mask, completing_moves
from pipeline.game.player import PolicyPlayer
from pipeline.game.policy import PlainPolicy, Policy, Scores, Traits, margins, mask_scores
from pipeline.search.alphabeta.delays import TOO_SLOW, DelaySearch
from pipeline.search.walk import equivalent_moves, value_by_seat, walk_seat
from pipeline.teaching.config import RoundConfig
from pipeline.teaching.mining import Miner, Round
from pipeline.training import losses
from pipeline.training.data import Examples
from pipeline.training.fit import Recipe

_DELAY_COST = 1.5  # a move's weight is exp(-this * delay)
_DELAY_OF_A_SLOW_WIN = 3
_MARGINS = (0.3, 3.5)  # the least and the most; it grows with the moves to the end
LEAST_MARGIN = 0.002  # many times what float32's rounding changes

_STREAM = 7
_FLOOR, _MOST_LOSS = 0.01, 2.0  # of a row's sampling weight
_FAILURES_DRAWN = 1 / 8  # of the draws


class Scored(NamedTuple):
    """The positions that the net has scored."""

    boards: Boards
    labels: NDArray[np.float16]  # as the loss `margin` takes them
    losses: Scores
    margins: Scores  # of the move that was followed, over all others


def for_proofs(recipe: Recipe) -> Recipe:
    """With the loss that reads this miner's labels, and no value heads, which they cannot train."""
    model, config = recipe.architecture, replace(recipe.config, loss="margin")
    heads = [] if model.target else model.options.keys() & {"value", "outcomes"}
    model = replace(model, options=model.options | dict.fromkeys(heads, False))
    return replace(recipe, architecture=model, config=config)


class ProofMiner(Miner):
    """Round 1 walks with the initial net, and each later one first trains on the walk before."""

    second_lr = 1.0

    def training_set(self, number: int) -> Examples | None:
        if number == 1:
            return None
        boards, labels, weights = (self.state[name] for name in ("boards", "labels", "weights"))
        return Examples(boards, labels.astype(np.float32), weights)

    @cached_property
    def search(self) -> DelaySearch:
        return DelaySearch(self.game)

    def mine(self, policy: Policy, number: int) -> Round:
        options, parts = self.config.round(number), list[Scored]()
        corrected = partial(self._corrected, policy, options, parts)
        player = PolicyPlayer(PlainPolicy(self.game, corrected, Traits(policy.traits.symmetric)))
        for seat, target in value_by_seat(self.game, self.start):
            walk_seat(player, seat, target, start=self.start)
        self.search.save()
        scored = Scored(*map(np.concatenate, zip(*parts, strict=True)))
        self.state = self._draw(scored, number + 1)
        failures = int((scored.margins < LEAST_MARGIN).sum())
        return {"walked": len(scored.boards), "failures": failures}

    def _draw(self, scored: Scored, number: int) -> dict[str, NDArray[Any]]:
        """About as many rows as that round draws, each as likely as its weight says.

        As the margins fall below 1, the draws narrow to the closest moves, and the loss to a hinge.
        """
        own, rng = self.config.round(number), np.random.default_rng([self.seed, _STREAM, number])
        margin = own.margin
        scale, is_wrong = min(margin, 1), scored.margins < 0
        nearness = np.exp(-np.maximum(scored.margins, 0, dtype=float) / scale) / 4  # to a rival
        weights = nearness + scale**2 * (np.minimum(scored.losses, _MOST_LOSS) + _FLOOR)
        weights /= weights.sum()
        weights += _FAILURES_DRAWN * (is_wrong / max(is_wrong.sum(), 1) - weights)
        expected = weights * (own.steps or self.config.steps) * self.recipe.config.batch_size
        kept = (rng.random(len(expected)) < expected) | (scored.margins < LEAST_MARGIN)
        labels = scored.labels[kept].clip(1 - scale, 1 + margin)
        return {"boards": scored.boards[kept], "labels": labels, "weights": expected[kept].clip(1)}

    def _corrected(
        self, policy: Policy, options: RoundConfig, scored: list[Scored], boards: Boards
    ) -> Any:
        """The net's best accepted move, so that the walk goes on past its failures."""
        game, scores = self.game, policy.scores(boards)
        wins = completing_moves(game, boards) & (game.line_result > 0)
        delays, moves_left = np.where(wins, 0, TOO_SLOW), np.ones(len(boards))
        if (deep := ~wins.any(axis=1)).any():
            delays[deep], moves_left[deep] = self.search.delays(boards[deep])
        if options.slow_wins:
            delays[self._slow_wins(boards, scores, delays)] = _DELAY_OF_A_SLOW_WIN
        is_accepted = delays < TOO_SLOW
        penalised = scores - options.delay_penalty * delays
        cells = np.where(is_accepted, penalised, -np.inf).argmax(axis=1)
        followed = equivalent_moves(game, boards, cells, wins)
        if not policy.traits.symmetric:  # then a mirror image is another position to it
            followed &= wins | (np.arange(game.cells) == cells[:, None])
        wanted = np.clip((moves_left - 1) / 3, *_MARGINS)[:, None]
        labels = np.where(followed, 1 + wanted, is_accepted * np.exp(-_DELAY_COST * delays))
        tensors = map(torch.from_numpy, (scores, ~game.legal_moves(boards), labels.astype("f4")))
        loss, found = losses.margin(*tensors).numpy(), margins(game, boards, scores, followed)
        scored.append(Scored(boards, labels.astype(np.float16), loss, found))
        return np.arange(game.cells) == cells[:, None]

    def _slow_wins(self, boards: Boards, scores: Scores, delays: NDArray[np.int64]) -> Mask:
        """(n, cells): the top moves that win, but too slowly."""
        top = mask_scores(self.game, boards, scores).argmax(axis=1, keepdims=True)
        moves: Mask = (np.arange(self.game.cells) == top) & (delays == TOO_SLOW)
        if (rows := moves.any(axis=1)).any():
            moves[rows] &= self.search.searcher.moves(boards[rows], distances=False).values > 0
        return moves
