"""Chance as a player: the two baselines beside every metric, and noise on top of any player."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pipeline.game.boards import Boards, completing_moves
from pipeline.game.player import PolicyPlayer
from pipeline.game.policy import PlainPolicy, Policy, PolicyWrapper, Scores, Traits, normalised
from pipeline.game.rules import Game
from pipeline.players.arguments import PlayerArguments


def win_or_block(game: Game, boards: Boards) -> Scores:
    """Completes a line, else stops the opponent's, else has no preference. Under misère it
    completes no line and blocks none while it has a choice."""
    lines, blocks = (completing_moves(game, boards, side) for side in (1, -1))
    return np.maximum(lines * np.float32(2), blocks) * np.float32(game.line_result)


def baselines(game: Game) -> dict[str, Policy]:
    named: dict[str, Any] = {"random": np.zeros_like, "win-or-block": partial(win_or_block, game)}
    return {name: PlainPolicy(game, each, Traits(symmetric=True)) for name, each in named.items()}


def load_baseline(given: PlayerArguments) -> Policy:
    given.require_no_options()
    return baselines(given.game)[given.name]


class Noisy(PolicyWrapper):
    """The option `noise`: at a temperature of 1, this is epsilon-greedy play."""

    def __init__(self, player: PolicyPlayer, noise: float) -> None:
        super().__init__(player.policy)
        self.player, self.noise = player, noise

    @property
    def traits(self) -> Traits:
        return replace(self.policy.traits, scale="softmax")

    def scores(self, boards: Boards) -> Scores:
        at_random = normalised(self.game.legal_moves(boards))
        mixed = (1 - self.noise) * self.player.chances(boards) + self.noise * at_random
        with np.errstate(divide="ignore"):
            return np.log(mixed).astype(np.float32)
