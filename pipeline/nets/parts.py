"""The base class of the built-in nets, and the layers that they share."""

from collections.abc import Callable

import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from pipeline.errors import require_choice, require_range
from pipeline.game.rules import NO_CELL, Game

Output = Tensor | tuple[Tensor, ...]


def register_tables(module: nn.Module, **tables: ArrayLike) -> None:
    """Register constants of the game as buffers, which stay out of the `state_dict`."""
    for name, table in tables.items():
        module.register_buffer(name, torch.tensor(table), persistent=False)


class ChannelDropout(nn.Module):
    """Drops a channel in all of a board's cells at once. `train.dropout` sets `p`."""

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
        register_tables(self, below=below)

    def forward(self, boards: Tensor) -> Tensor:
        padded = nn.functional.pad(boards, (0, 1), value=1.0)
        return (boards == 0) & (padded.index_select(1, self.below) != 0)


def value_head(features: int, hidden: int) -> nn.Module:
    """From (n, features) to values (n,). With no `hidden` units it is linear.

    There is no final tanh, which would saturate on the few wrong values. Callers clip instead.
    """
    first = [nn.Linear(features, hidden), nn.ReLU()] if hidden else []
    return nn.Sequential(*first, nn.Linear(hidden or features, 1), nn.Flatten(0))


class BuiltInNet(nn.Module):
    """Maps float boards (n, cells) to unmasked move scores (n, cells), and declares its properties.

    With a value head it gives (scores, values). In training a third output may follow: each move's
    logits of a loss, a draw and a win, (n, cells, 3).
    """

    symmetric = False  # equivariant under the board's symmetries, by construction
    knows_lines_only = False  # also equivariant under `Game.line_group`
    knows_live_lines_only = False  # boards with equal `live_keys` get equal scores
    fits_any_board = False  # no weight's shape depends on the board's size
    keeps_cells = True  # hidden states are per cell, and not per board; this sets the batch size
    rows_kept = 1.0  # roughly the fraction of cells that have a hidden state
    takes_workers = True  # a forward pass updates no buffer, so training workers can share it
    value_head: nn.Module | None  # made last, so that it changes no other initial weight

    def __init__(self, game: Game, width: int, depth: int, encoding: str = "signed") -> None:
        super().__init__()
        require_range("model.width", width, 1, 8192)
        require_range("model.depth", depth, 1, 64)
        require_choice("model.encoding", encoding, ("planes", "signed"))
        self.game, self.width, self.depth = game, width, depth
        self.planes = 2 if encoding == "planes" else 1
        self.dropout, self.value_head = ChannelDropout(), None

    def for_inference(self) -> Callable[..., Output]:
        """The forward pass with the present weights and no gradients, where that can be faster."""
        return self

    def with_value(self, scores: Tensor, features: Tensor) -> Output:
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
