"""A net with its slow and losing moves replaced, so that a walk goes on past its failures."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from pipeline.evaluation.certify.walk import equivalent_moves
from pipeline.game.boards import Boards, Mask, completing_moves, position_keys
from pipeline.game.policy import Policy, PolicyWrapper, Scores, Traits, margins, mask_scores
from pipeline.search.alphabeta.delays import TOO_SLOW, DelaySearch
from pipeline.training import losses

_DELAY_COST = 1.5  # a move's weight is exp(-this * delay)
_DELAY_OF_A_SLOW_WIN = 3
_MARGINS = (0.3, 3.5)  # the least and the most; it grows with the moves to the end


class Choices(NamedTuple):
    """The move that a walk followed in each position, and its lead over the others."""

    keys: NDArray[np.int64]
    cells: NDArray[np.int8]
    leads: Scores

    @classmethod
    def of_none(cls) -> "Choices":
        return cls(np.empty(0, np.int64), np.empty(0, np.int8), np.empty(0, np.float32))

    def at(self, keys: NDArray[np.int64]) -> "Choices":
        """Its own keys must be sorted. An unknown position has a lead of NaN."""
        if not len(self.keys):
            return Choices(keys, np.zeros(len(keys), np.int8), np.full(len(keys), np.nan, "f4"))
        rows = np.searchsorted(self.keys[:-1], keys)
        leads = np.where(self.keys[rows] == keys, self.leads[rows], np.nan)
        return Choices(keys, self.cells[rows], leads)


class Scored(NamedTuple):
    """The positions that the net has scored."""

    boards: Boards
    labels: NDArray[np.float16]  # as the loss `margin` takes them
    losses: Scores
    leads: Scores


@dataclass(frozen=True)
class WalkOptions:
    lean: float = 0  # a move's score counts this much less per delay
    takes_slow_wins: bool = False  # a top move is accepted if it wins at all
    drift: float = 0  # the most that a lead is taken to have changed since the walk before
    wins_in_one: float = 1  # the fraction of them that is scored


class CorrectedPolicy(PolicyWrapper):
    """Plays the net's best accepted move. Where that led widely before, it is played unscored."""

    def __init__(
        self,
        net: Policy,
        search: DelaySearch,
        before: Choices,
        options: WalkOptions,
        rng: np.random.Generator,
    ) -> None:
        super().__init__(net)
        self.search, self.before, self.options, self.rng = search, before, options, rng
        boards, leads = np.empty((0, net.game.cells), np.int8), np.empty(0, np.float32)
        self.scored = [Scored(boards, boards.astype(np.float16), leads, leads)]  # it may score none
        self.choices, self.walked = list[Choices](), 0

    @property
    def traits(self) -> Traits:
        return replace(self.policy.traits, parameters=None)  # its scores are not the net's

    def scores(self, boards: Boards) -> Scores:
        game, options = self.game, self.options
        wins = completing_moves(game, boards) & (game.line_result > 0)
        keys, cells, leads = self.before.at(position_keys(game, boards, symmetric=False))
        is_drawn = ~wins.any(axis=1) | (self.rng.random(len(boards)) < options.wins_in_one)
        leads -= options.drift
        is_scored = np.where(np.isnan(leads), is_drawn, leads < 0)
        if is_scored.any():
            cells[is_scored], leads[is_scored] = self._choose(boards[is_scored], wins[is_scored])
        has_choice, moves = ~np.isnan(leads), wins.astype(np.float32)
        self.choices.append(Choices(keys[has_choice], cells[has_choice], leads[has_choice]))
        self.walked += len(boards)
        moves[has_choice, cells[has_choice]] = 1
        return moves

    def _choose(self, boards: Boards, wins: Mask) -> tuple[NDArray[np.intp], Scores]:
        """Each board's move and its lead. Its label goes to `scored`."""
        game, scores = self.game, self.policy.scores(boards)
        delays, moves_left = np.where(wins, 0, TOO_SLOW), np.ones(len(boards))
        if (deep := ~wins.any(axis=1)).any():
            delays[deep], moves_left[deep] = self.search.delays(boards[deep])
        if self.options.takes_slow_wins:
            delays[self._slow_wins(boards, scores, delays)] = _DELAY_OF_A_SLOW_WIN
        is_accepted = delays < TOO_SLOW
        cells = np.where(is_accepted, scores - self.options.lean * delays, -np.inf).argmax(axis=1)
        followed = equivalent_moves(game, boards, cells, wins)
        if not self.traits.symmetric:  # then a mirror image is another position to it
            followed &= wins | (np.arange(game.cells) == cells[:, None])
        wanted = np.clip((moves_left - 1) / 3, *_MARGINS)[:, None]
        labels = np.where(followed, 1 + wanted, is_accepted * np.exp(-_DELAY_COST * delays))
        tensors = map(torch.from_numpy, (scores, ~game.legal_moves(boards), labels.astype("f4")))
        loss, leads = losses.margin(*tensors).numpy(), margins(game, boards, scores, followed)
        self.scored.append(Scored(boards, labels.astype(np.float16), loss, leads))
        return cells, leads

    def _slow_wins(self, boards: Boards, scores: Scores, delays: NDArray[np.int64]) -> Mask:
        """(n, cells): the top moves that win, but too slowly."""
        top = mask_scores(self.game, boards, scores).argmax(axis=1, keepdims=True)
        moves: Mask = (np.arange(self.game.cells) == top) & (delays == TOO_SLOW)
        if (rows := moves.any(axis=1)).any():
            moves[rows] &= self.search.searcher.moves(boards[rows], distances=False).values > 0
        return moves
