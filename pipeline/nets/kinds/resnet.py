"""AlphaZero's kind of net: residual blocks with batch norm, and a policy head of two planes.

After Silver and others, "Mastering the game of Go without human knowledge", 2017.
"""

from torch import Tensor, nn

from pipeline.game.rules import Game
from pipeline.nets.parts import BuiltInNet, Output, value_head

_POLICY_PLANES = 2


def _convolution(inputs: int, outputs: int, size: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, padding=size // 2, bias=False), nn.BatchNorm2d(outputs)
    )


class Model(BuiltInNet):
    takes_workers = False  # batch norm keeps running means

    def __init__(
        self, game: Game, width: int, depth: int, encoding: str, value: bool = False
    ) -> None:
        super().__init__(game, width, depth, encoding)
        self.stem = _convolution(self.planes, width, 3)
        self.blocks = nn.ModuleList(
            nn.Sequential(_convolution(width, width, 3), nn.ReLU(), _convolution(width, width, 3))
            for _ in range(depth)
        )
        self.policy = _convolution(width, _POLICY_PLANES, 1)
        self.head = nn.Linear(_POLICY_PLANES * game.cells, game.cells)
        self.value_head = value_head(width * game.cells, width) if value else None

    def forward(self, boards: Tensor) -> Output:
        state = self.stem(self.grid(boards)).relu()
        for block in self.blocks:
            state = (state + self.dropout(block(state), (boards.shape[0], self.width, 1, 1))).relu()
        scores = self.head(self.policy(state).relu().permute(0, 2, 3, 1).flatten(1))
        return self.with_value(scores, state.permute(0, 2, 3, 1).flatten(1))
