"""The option `noise`: a player that moves at random some of the time."""

from dataclasses import replace

import numpy as np

from pipeline.game.boards import Boards
from pipeline.game.policy import PolicyPlayer, PolicyWrapper, Scores, Traits, uniform_over


def with_noise(player: PolicyPlayer, noise: float) -> PolicyPlayer:
    """Epsilon-greedy play, as a player that samples from exactly those probabilities."""
    return PolicyPlayer(_Mixture(player, noise), temperature=1.0)


class _Mixture(PolicyWrapper):
    def __init__(self, player: PolicyPlayer, noise: float) -> None:
        super().__init__(player.policy)
        self.player, self.noise = player, noise

    @property
    def traits(self) -> Traits:
        return replace(self.policy.traits, scale="softmax")

    def scores(self, boards: Boards) -> Scores:
        at_random = uniform_over(self.game.legal_moves(boards))
        mixed = (1 - self.noise) * self.player.chances(boards) + self.noise * at_random
        with np.errstate(divide="ignore"):
            return np.log(mixed).astype(np.float32)
