"""A net with its slow and losing moves replaced, so that a walk goes on past its failures."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from pipeline.evaluation.certify.walk import equivalent_moves
from pipeline.game.boards import Boards, Mask, completing_moves
from pipeline.game.policy import Policy, PolicyWrapper, Scores, Traits, margins, mask_scores
from pipeline.search.alphabeta.delays import TOO_SLOW, DelaySearch
from pipeline.teaching.config import RoundConfig
from pipeline.training import losses

_DELAY_COST = 1.5  # a move's weight is exp(-this * delay)
_DELAY_OF_A_SLOW_WIN = 3
_MARGINS = (0.3, 3.5)  # the least and the most; it grows with the moves to the end


class Scored(NamedTuple):
    """The positions that the net has scored."""

    boards: Boards
    labels: NDArray[np.float16]  # as the loss `margin` takes them
    losses: Scores
    margins: Scores  # of the move that was followed, over all others


class CorrectedPolicy(PolicyWrapper):
    """Plays the net's best accepted move, and keeps a label for each position in `scored`."""

    def __init__(self, net: Policy, search: DelaySearch, options: RoundConfig) -> None:
        super().__init__(net)
        self.search, self.options, self.scored = search, options, list[Scored]()

    @property
    def traits(self) -> Traits:
        return replace(self.policy.traits, parameters=None)  # its scores are not the net's

    def scores(self, boards: Boards) -> Scores:
        game, scores = self.game, self.policy.scores(boards)
        wins = completing_moves(game, boards) & (game.line_result > 0)
        delays, moves_left = np.where(wins, 0, TOO_SLOW), np.ones(len(boards))
        if (deep := ~wins.any(axis=1)).any():
            delays[deep], moves_left[deep] = self.search.delays(boards[deep])
        if self.options.slow_wins:
            delays[self._slow_wins(boards, scores, delays)] = _DELAY_OF_A_SLOW_WIN
        is_accepted = delays < TOO_SLOW
        cells = np.where(is_accepted, scores - self.options.delay_penalty * delays, -np.inf).argmax(
            axis=1
        )
        followed = equivalent_moves(game, boards, cells, wins)
        if not self.traits.symmetric:  # then a mirror image is another position to it
            followed &= wins | (np.arange(game.cells) == cells[:, None])
        wanted = np.clip((moves_left - 1) / 3, *_MARGINS)[:, None]
        labels = np.where(followed, 1 + wanted, is_accepted * np.exp(-_DELAY_COST * delays))
        tensors = map(torch.from_numpy, (scores, ~game.legal_moves(boards), labels.astype("f4")))
        loss, found = losses.margin(*tensors).numpy(), margins(game, boards, scores, followed)
        self.scored.append(Scored(boards, labels.astype(np.float16), loss, found))
        return np.asarray(np.arange(game.cells) == cells[:, None], np.float32)

    def _slow_wins(self, boards: Boards, scores: Scores, delays: NDArray[np.int64]) -> Mask:
        """(n, cells): the top moves that win, but too slowly."""
        top = mask_scores(self.game, boards, scores).argmax(axis=1, keepdims=True)
        moves: Mask = (np.arange(self.game.cells) == top) & (delays == TOO_SLOW)
        if (rows := moves.any(axis=1)).any():
            moves[rows] &= self.search.searcher.moves(boards[rows], distances=False).values > 0
        return moves
