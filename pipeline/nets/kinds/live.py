"""The line net restricted to the empty cells and the live lines.

Its only input is how many stones each live line lacks. Positions that differ only in stones on
dead lines thus get the same scores, which helps it generalise.
"""

from torch import Tensor, nn

from pipeline.game.rules import Game
from pipeline.nets.line_layers import (
    LIVE_FEATURES,
    LiveLayer,
    aggregate,
    missing_stones,
    require_plain,
    sided_boards,
    sided_incidence,
    stones_held,
)
from pipeline.nets.parts import BuiltInNet, Output, register_tables, value_head

_MASKED = -1e4  # added to dead lines before a ReLU, which zeroes them


class Model(BuiltInNet):
    symmetric = knows_lines_only = knows_live_lines_only = fits_any_board = True

    incidence: Tensor

    def __init__(self, game: Game, width: int, depth: int, value: bool = False) -> None:
        super().__init__(game, width, depth)
        require_plain(game, "live")
        self.embed = nn.Linear(LIVE_FEATURES, width)
        self.facts = nn.Linear(LIVE_FEATURES, width, bias=False)
        self.rounds = nn.ModuleList(LiveLayer(width) for _ in range(depth))
        self.head = nn.Linear(width, 1, bias=False)
        self.value_head = value_head(width, width) if value else None
        register_tables(self, incidence=sided_incidence(game))

    def forward(self, boards: Tensor) -> Output:
        marks = sided_boards(self.game, boards).T
        empty = (marks == 0).to(boards.dtype).unsqueeze(2)
        held = stones_held(self.incidence, marks)
        missing = missing_stones(held, self.incidence.sum(1)[:, None, None])
        features = self.facts(missing) + _MASKED * (held.amin(2, keepdim=True) > 0)
        cells = self.embed(aggregate(self.incidence.T, missing)) * empty
        for layer in self.rounds:
            cells = layer(cells, self.incidence, features, empty)
        scores: Tensor = self.head(cells[: self.game.cells]).squeeze(2).T
        return scores if self.value_head is None else (scores, self.value_head(cells.amax(0)))
