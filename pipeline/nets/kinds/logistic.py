"""One dense layer."""

from torch import Tensor, nn

from pipeline.game.rules import Game
from pipeline.nets.parts import BuiltInNet, Output, value_head


class Model(BuiltInNet):
    keeps_cells = False

    def __init__(self, game: Game, encoding: str, value: bool = False) -> None:
        super().__init__(game, 1, 1, encoding)
        self.head = nn.Linear(self.planes * game.cells, game.cells)
        self.value_head = value_head(self.planes * game.cells, 0) if value else None

    def forward(self, boards: Tensor) -> Output:
        state = self.encode(boards, 1).flatten(1)
        return self.with_value(self.head(state), state)
