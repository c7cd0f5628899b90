"""What the built-in nets share."""

import torch
from torch import Tensor, nn

from pipeline.errors import require_choice, require_range
from pipeline.game.rules import NO_CELL, Game

Answer = Tensor | tuple[Tensor, ...]


class ChannelDropout(nn.Module):
    """Silences a channel in all of a board's cells at once. `train.dropout` sets `p`."""

    p = 0.0

    def forward(self, state: Tensor, shape: tuple[int, ...]) -> Tensor:
        """`shape` has an entry per board and channel, and broadcasts over the rest of `state`."""
        if not (self.training and self.p):
            return state
        return state * ((torch.rand(shape, device=state.device) >= self.p) / (1 - self.p))


class LegalMoves(nn.Module):
    """`Game.legal_moves` on float boards (n, cells), for use inside a net or an export."""

    below: Tensor

    def __init__(self, game: Game) -> None:
        super().__init__()
        # A cell with nothing below it points at an added one that is always filled.
        below = [game.cells if cell == NO_CELL else cell for cell in game.below.tolist()]
        self.register_buffer("below", torch.tensor(below), persistent=False)

    def forward(self, boards: Tensor) -> Tensor:
        padded = nn.functional.pad(boards, (0, 1), value=1.0)
        return (boards == 0) & (padded.index_select(1, self.below) != 0)


def value_head(features: int, hidden: int) -> nn.Module:
    """From (n, features) to values (n,). With no `hidden` units it is linear.

    It ends in no tanh, which saturates on the few values that are wrong. Its readers clip instead.
    """
    first = [nn.Linear(features, hidden), nn.ReLU()] if hidden else []
    return nn.Sequential(*first, nn.Linear(hidden or features, 1), nn.Flatten(0))


class BuiltInNet(nn.Module):
    """Maps float boards (n, cells) to unmasked move scores (n, cells), and says what it is.

    With a value head it gives (scores, values). In training a third output may follow: each move's
    logits of a loss, a draw and a win, (n, cells, 3).
    """

    symmetric = False  # twins get twin scores, by construction
    knows_lines_only = False  # of the board's shape, so it has all of `Game.line_symmetries`
    knows_live_lines_only = False  # of the marks; see `live_keys`
    fits_any_board = False  # no weight belongs to a place on the board
    keeps_cells = True  # a layer holds `width` numbers per cell, and not per board
    rows_kept = 1.0  # about the share of the cells that it does so for
    takes_workers = True  # a training pass changes nothing in it, so several can run at once
    value_head: nn.Module | None  # made last, so that it changes no other first weight

    def __init__(self, game: Game, width: int, depth: int, encoding: str = "signed") -> None:
        super().__init__()
        require_range("model.width", width, 1, 8192)
        require_range("model.depth", depth, 1, 64)
        require_choice("model.encoding", encoding, ("planes", "signed"))
        self.game, self.width, self.depth = game, width, depth
        self.planes = 2 if encoding == "planes" else 1
        self.dropout, self.value_head = ChannelDropout(), None

    def answer(self, scores: Tensor, features: Tensor) -> Answer:
        return scores if self.value_head is None else (scores, self.value_head(features))

    def encode(self, boards: Tensor, dim: int) -> Tensor:
        """The boards with an axis of `planes` added at `dim`."""
        if self.planes == 1:
            return boards.unsqueeze(dim)
        return torch.stack([boards, -boards], dim).relu()

    def grid(self, boards: Tensor) -> Tensor:
        """(n, planes, rows, columns), with channels last in memory, as CPU convolutions like."""
        cells = self.encode(boards, 2).reshape(-1, self.game.rows, self.game.columns, self.planes)
        return cells.permute(0, 3, 1, 2)
