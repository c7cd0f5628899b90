"""Dense layers with ReLU."""

from itertools import pairwise
from math import ceil

from torch import Tensor, nn

from pipeline.game.rules import Game
from pipeline.nets.parts import BuiltInNet, Output, value_head


class Model(BuiltInNet):
    keeps_cells = False

    def __init__(
        self, game: Game, width: int, depth: int, encoding: str, value: bool = False
    ) -> None:
        super().__init__(game, width, depth, encoding)
        sizes = [self.planes * game.cells, *[width] * depth]
        self.hidden = nn.ModuleList(nn.Linear(a, b) for a, b in pairwise(sizes))
        self.head = nn.Linear(width, game.cells)
        self.value_head = value_head(width, ceil(width / 2)) if value else None

    def forward(self, boards: Tensor) -> Output:
        state = self.encode(boards, 1).flatten(1)
        for layer in self.hidden:
            state = self.dropout(layer(state).relu_(), (boards.shape[0], self.width))
        return self.with_value(self.head(state), state)
