"""The line net on what is left to play for: the empty cells, and the lines that can still be won.

Stones reach it only as what each such line lacks. Positions that differ in stones which no longer
matter thus look the same to it, and what it learns in one holds in all.
"""

import torch
from torch import Tensor, nn

from pipeline.errors import require
from pipeline.game.rules import Game
from pipeline.nets.line_rounds import LiveRound, lacking, mix, stones_held
from pipeline.nets.parts import Answer, BuiltInNet, value_head

_MOST_MISSING = 4  # a line that lacks more stones than this counts as lacking this many
_SILENT = -1e4  # before a ReLU


class Model(BuiltInNet):
    symmetric = True
    fits_any_board = True

    incidence: Tensor

    def __init__(self, game: Game, width: int, depth: int, value: bool = False) -> None:
        super().__init__(game, width, depth)
        require(
            not (game.gravity or game.misere),
            f"model=live leaves out cells that still matter in {game}. Use model=line.",
        )
        self.embed = nn.Linear(2 * _MOST_MISSING, width)
        self.facts = nn.Linear(2 * _MOST_MISSING, width, bias=False)
        self.rounds = nn.ModuleList(LiveRound(width) for _ in range(depth))
        self.head = nn.Linear(width, 1, bias=False)
        self.value_head = value_head(width, width) if value else None
        self.register_buffer("incidence", torch.tensor(game.incidence), persistent=False)

    def forward(self, boards: Tensor) -> Answer:
        marks = boards.T
        empty = (marks == 0).to(boards.dtype).unsqueeze(2)
        held = stones_held(self.incidence, marks)
        lacks = lacking(held, self.game.k, _MOST_MISSING)
        facts = self.facts(lacks) + _SILENT * (held.amin(2, keepdim=True) > 0)
        cells = self.embed(mix(self.incidence.T, lacks)) * empty
        for each in self.rounds:
            cells = each(cells, self.incidence, facts, empty)
        scores: Tensor = self.head(cells).squeeze(2).T
        return scores if self.value_head is None else (scores, self.value_head(cells.amax(0)))
