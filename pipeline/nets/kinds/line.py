"""Messages between cells and lines, through weights that all of them share."""

import torch
from torch import Tensor, nn

from pipeline.game.rules import Game
from pipeline.nets.line_rounds import GravityFacts, GravityRound, Round, normalised
from pipeline.nets.parts import BuiltInNet


class Model(BuiltInNet):
    symmetric = True
    fits_any_board = True

    incidence: Tensor

    def __init__(self, game: Game, width: int, depth: int, encoding: str, shared: bool) -> None:
        super().__init__(game, width, depth, encoding)
        self.embed = nn.Linear(self.planes, width, bias=False)
        self.facts = GravityFacts(game, width) if game.gravity else None
        self.rounds = nn.ModuleList(
            GravityRound(width, game.columns) if game.gravity else Round(width)
            for _ in range(1 if shared else depth)
        )
        self.head = nn.Linear(width, 1, bias=False)
        self.register_buffer("incidence", torch.tensor(game.incidence), persistent=False)

    def forward(self, boards: Tensor) -> Tensor:
        cells, given = self.embed(self.encode(boards.T, 2)), [self.incidence]
        if self.facts:
            cell_facts, line_facts = self.facts(boards, self.incidence)
            cells, given = cells + cell_facts, [self.incidence, line_facts]
        for index in range(self.depth):
            cells = self.rounds[index % len(self.rounds)](cells, *given)
        scores: Tensor = self.head(normalised(cells) if self.facts else cells).squeeze(2).T
        return scores
