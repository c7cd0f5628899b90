"""Padded 3x3 convolutions with ReLU, then a dense read-out of the whole board."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from pipeline.game.rules import Game
from pipeline.nets.parts import BuiltInNet, Output, value_head


class Model(BuiltInNet):
    def __init__(
        self, game: Game, width: int, depth: int, encoding: str, value: bool = False
    ) -> None:
        super().__init__(game, width, depth, encoding)
        sizes = [self.planes, *[width] * depth]
        self.hidden = nn.ModuleList(nn.Conv2d(a, b, 3, padding=1) for a, b in pairwise(sizes))
        self.hidden.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.head = nn.Linear(width * game.cells, game.cells)
        self.value_head = value_head(width * game.cells, width) if value else None

    def forward(self, boards: Tensor) -> Output:
        state = self.grid(boards)
        for layer in self.hidden:
            state = self.dropout(layer(state).relu_(), (boards.shape[0], self.width, 1, 1))
        state = state.permute(0, 2, 3, 1).flatten(1)
        return self.with_value(self.head(state), state)
