"""The line net on what is left to play for: the empty cells, and the lines that can still be won.

Stones reach it only as what each such line lacks. Positions that differ in stones which no longer
matter thus look the same to it, and what it learns in one holds in all.
"""

import torch
from torch import Tensor, nn

from pipeline.game.rules import Game
from pipeline.nets.line_layers import (
    LIVE_FEATURES,
    LiveLayer,
    live_features,
    mix,
    require_plain,
    stones_held,
)
from pipeline.nets.parts import Answer, BuiltInNet, value_head

_SILENT = -1e4  # before a ReLU


class Model(BuiltInNet):
    symmetric = True
    knows_lines_only = True
    knows_live_lines_only = True
    fits_any_board = True

    incidence: Tensor

    def __init__(self, game: Game, width: int, depth: int, value: bool = False) -> None:
        super().__init__(game, width, depth)
        require_plain(game, "live")
        self.embed = nn.Linear(LIVE_FEATURES, width)
        self.facts = nn.Linear(LIVE_FEATURES, width, bias=False)
        self.rounds = nn.ModuleList(LiveLayer(width) for _ in range(depth))
        self.head = nn.Linear(width, 1, bias=False)
        self.value_head = value_head(width, width) if value else None
        self.register_buffer("incidence", torch.tensor(game.incidence), persistent=False)

    def forward(self, boards: Tensor) -> Answer:
        marks = boards.T
        empty = (marks == 0).to(boards.dtype).unsqueeze(2)
        held = stones_held(self.incidence, marks)
        lacks = live_features(held, self.game.k)
        facts = self.facts(lacks) + _SILENT * (held.amin(2, keepdim=True) > 0)
        cells = self.embed(mix(self.incidence.T, lacks)) * empty
        for each in self.rounds:
            cells = each(cells, self.incidence, facts, empty)
        scores: Tensor = self.head(cells).squeeze(2).T
        return scores if self.value_head is None else (scores, self.value_head(cells.amax(0)))
