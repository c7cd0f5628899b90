"""Messages between cells and winning lines, through weights that all of them share."""

import torch
from torch import Tensor, nn

from pipeline.game.rules import Game
from pipeline.nets.parts import BuiltInNet, ChannelDropout


class Round(nn.Module):
    """Cells tell their lines, and lines tell their cells."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.line = nn.Linear(width, width)
        self.from_cell = nn.Linear(width, width, bias=False)
        self.from_lines = nn.Linear(width, width, bias=False)
        self.from_board = nn.Linear(width, width)
        self.dropout = ChannelDropout()

    def forward(self, cells: Tensor, incidence: Tensor) -> Tensor:
        """`cells` is (cells, n, width), so each sum over lines is one matrix product."""
        lines = self.dropout(self.line(_mix(incidence, cells)).relu(), cells.shape[1:])
        update = self.from_cell(cells) + _mix(incidence.T, self.from_lines(lines))
        result: Tensor = cells + (update + self.from_board(lines.amax(0))).relu()
        return result


def _mix(matrix: Tensor, state: Tensor) -> Tensor:
    return (matrix @ state.flatten(1)).reshape(matrix.shape[0], -1, state.shape[2])


class Model(BuiltInNet):
    symmetric = True
    fits_any_board = True

    incidence: Tensor

    def __init__(self, game: Game, width: int, depth: int, encoding: str, shared: bool) -> None:
        super().__init__(game, width, depth, encoding)
        self.embed = nn.Linear(self.planes, width, bias=False)
        self.rounds = nn.ModuleList(Round(width) for _ in range(1 if shared else depth))
        self.head = nn.Linear(width, 1, bias=False)
        self.register_buffer("incidence", torch.tensor(game.incidence), persistent=False)

    def forward(self, boards: Tensor) -> Tensor:
        cells = self.embed(self.encode(boards.T, 2))
        for index in range(self.depth):
            cells = self.rounds[index % len(self.rounds)](cells, self.incidence)
        scores: Tensor = self.head(cells).squeeze(2).T
        return scores
