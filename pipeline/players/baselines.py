"""The two baselines that every metric is compared with."""

from dataclasses import dataclass

import numpy as np

from pipeline.game.boards import Boards, completing_moves
from pipeline.game.policy import Policy, Scores, Traits
from pipeline.game.rules import Game
from pipeline.players.arguments import PlayerArguments


@dataclass(frozen=True)
class RandomPolicy:
    """Every move is tied, so the player picks among them all."""

    game: Game
    traits: Traits = Traits(symmetric=True)

    def scores(self, boards: Boards) -> Scores:
        return np.zeros(boards.shape, dtype=np.float32)


@dataclass(frozen=True)
class WinOrBlock:
    """Completes a line, else stops the opponent's, else has no preference.

    Under misère it does the opposite: it completes no line and blocks none while it has a choice.
    """

    game: Game
    traits: Traits = Traits(symmetric=True)

    def scores(self, boards: Boards) -> Scores:
        lines, blocks = (completing_moves(self.game, boards, side) for side in (1, -1))
        return np.maximum(lines * np.float32(2), blocks) * np.float32(self.game.line_result)


def baselines(game: Game) -> dict[str, Policy]:
    return {"random": RandomPolicy(game), "win-or-block": WinOrBlock(game)}


def load_baseline(given: PlayerArguments) -> Policy:
    given.require_no_options()
    return baselines(given.game)[given.name]
