"""A deep live net for any game of lines, which can train on many games in one batch.

States are (n, cells, width). The incidence is its game's, or in training each row's own.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from pipeline.errors import require
from pipeline.game.live_lines import SIDE_BITS
from pipeline.game.rules import Game
from pipeline.nets.line_layers import MessageWeights, rms_norm, sided_boards, sided_incidence
from pipeline.nets.parts import BuiltInNet, Output, register_tables, value_head

MOST_MISSING = 5  # a line that lacks more stones counts as lacking this many
MESSAGE_SCALE = 0.5
_FEATURES = 3 * MOST_MISSING  # for the side to move alone, its opponent alone, or both
_MASKED = -1e4


class _Layer(MessageWeights):
    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.out = nn.Linear(width, width, bias=False)

    def forward(self, cells: Tensor, edges: Tensor, features: Tensor) -> Tensor:
        state = rms_norm(cells)
        lines = torch.baddbmm(features, edges, self.line(state)).relu_()
        update = self.from_cell(state).add_(self.from_lines(edges.transpose(1, 2) @ lines))
        update = update.add_(self.from_board(lines.max(1, keepdim=True).values)).relu_()
        result: Tensor = cells + self.out(self.dropout(update, (cells.shape[0], 1, cells.shape[2])))
        return result


class Model(BuiltInNet):
    symmetric = knows_lines_only = knows_live_lines_only = fits_any_board = True

    incidence: Tensor

    def __init__(self, game: Game, width: int, depth: int, value: bool = False) -> None:
        super().__init__(game, width, depth)
        require(
            not game.variant,
            f"The generalist cannot play {game}: it sees only the lines that are still open, and "
            "under gravity or misère the other cells matter too. Use a line net, or mcts.",
        )
        self.embed = nn.Linear(_FEATURES, width)
        self.facts = nn.Linear(_FEATURES, width, bias=False)
        self.rounds = nn.ModuleList(_Layer(width) for _ in range(depth))
        self.head = nn.Linear(width, 1, bias=False)
        self.value_head = value_head(width, width) if value else None
        self.outcome_head = nn.Linear(width, 3) if value else None
        register_tables(self, incidence=sided_incidence(game))

    def forward(self, boards: Tensor, live_lines: Tensor | None = None) -> Output:
        edges, sides = self._own(boards) if live_lines is None else _unpacked(boards, live_lines)
        missing = edges.sum(2).clamp(max=MOST_MISSING).long()
        kinds = (sides - 1) * MOST_MISSING + missing - 1  # below 0 for a dead line
        one_hot = (kinds.unsqueeze(2) == torch.arange(_FEATURES, device=kinds.device)).to(edges)
        features = self.facts(one_hot).masked_fill((sides == 0).unsqueeze(2), _MASKED)
        edges = (edges * MESSAGE_SCALE).to(features.dtype)
        cells = self.embed(edges.transpose(1, 2) @ one_hot)
        for layer in self.rounds:
            cells = layer(cells, edges, features)
        cells = pad(rms_norm(cells), (0, 0, 0, boards.shape[1] - edges.shape[2]))
        scores: Tensor = self.head(cells).squeeze(2)
        if self.value_head is None or self.outcome_head is None:
            return scores
        values = self.value_head(cells.masked_fill((boards != 0).unsqueeze(2), _MASKED).amax(1))
        return (scores, values, self.outcome_head(cells)) if self.training else (scores, values)

    def _own(self, boards: Tensor) -> tuple[Tensor, Tensor]:
        """Each line's empty cells (n, lines, cells), and the bits of who can complete it."""
        marks = sided_boards(self.game, boards)
        mine, theirs = (((-side * marks).relu() @ self.incidence.T == 0).long() for side in (1, -1))
        edges = self.incidence[:, : self.game.cells] * (boards == 0).unsqueeze(1)
        return edges, mine + 2 * theirs


def _unpacked(boards: Tensor, live_lines: Tensor) -> tuple[Tensor, Tensor]:
    """As `Model._own`, without the padding that all rows of the batch have."""
    cells, lines = int((boards == 0).sum(1).max()), max(int(live_lines.count_nonzero(1).max()), 1)
    codes, bits = live_lines[:, :lines], torch.arange(cells, device=boards.device) + SIDE_BITS
    return (codes.unsqueeze(2) >> bits & 1).to(boards.dtype), codes.long() % (1 << SIDE_BITS)
