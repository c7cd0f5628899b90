"""One dense layer."""

from torch import Tensor, nn

from pipeline.game.rules import Game
from pipeline.nets.parts import BuiltInNet


class Model(BuiltInNet):
    keeps_cells = False

    def __init__(self, game: Game, encoding: str) -> None:
        super().__init__(game, 1, 1, encoding)
        self.head = nn.Linear(self.planes * game.cells, game.cells)

    def forward(self, boards: Tensor) -> Tensor:
        scores: Tensor = self.head(self.encode(boards, 1).flatten(1))
        return scores
