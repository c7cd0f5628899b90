"""Message passing on the bipartite graph of cells and lines, for the line, live and graph nets.

A line is *live* while one side can still complete it. Hidden states are
(cells or lines, n, width), so that aggregating is one product with the incidence matrix.

Net files fix some attributes' names: `rounds` are the layers, `facts` embeds input features,
`places` encodes a cell's position, and `room` embeds its number of empty neighbours.
"""

import numpy as np
import torch
from torch import Tensor, nn

from pipeline.errors import require
from pipeline.game.lines import O, X
from pipeline.game.rules import Game
from pipeline.nets.parts import ChannelDropout, LegalMoves, register_tables

_MOST_MISSING = 3  # a line that lacks more stones than this counts as lacking this many
EPSILON = 1e-6
LIVE_FEATURES = 8  # for each side, whether a line lacks one stone, two, three, or more


class MessageWeights(nn.Module):
    """One layer's linear maps: `line` updates the lines from their cells, and a cell's update sums
    terms from itself, from its lines, and from all lines pooled."""

    def __init__(self, width: int, line_bias: bool = False) -> None:
        super().__init__()
        self.line = nn.Linear(width, width, bias=line_bias)
        self.from_cell = nn.Linear(width, width, bias=False)
        self.from_lines = nn.Linear(width, width, bias=False)
        self.from_board = nn.Linear(width, width)
        self.dropout = ChannelDropout()


class MessageLayer(MessageWeights):
    """Passes messages from cells to lines and back, with a residual connection."""

    def forward(self, cells: Tensor, incidence: Tensor) -> Tensor:
        lines = self.dropout(self.line(aggregate(incidence, cells)).relu_(), cells.shape[1:])
        update = self.from_cell(cells).add_(aggregate(incidence.T, self.from_lines(lines)))
        result: Tensor = cells + update.add_(self.from_board(lines.amax(0))).relu_()
        return result


class LiveLayer(MessageWeights):
    """A `MessageLayer` that adds each line's input features, and updates empty cells only."""

    def forward(self, cells: Tensor, incidence: Tensor, features: Tensor, empty: Tensor) -> Tensor:
        lines = _add_linear(features, self.line, aggregate(incidence, cells)).relu_()
        lines = self.dropout(lines, cells.shape[1:])
        update = _add_linear(aggregate(incidence.T, self.from_lines(lines)), self.from_cell, cells)
        return torch.addcmul(cells, update.add_(self.from_board(lines.amax(0))).relu_(), empty)


class GravityLayer(nn.Module):
    """A pre-norm `MessageLayer`, for the deeper nets that gravity needs. A cell also gets messages
    from the cells above and below it, through half of its channels each."""

    def __init__(self, width: int, columns: int, message_scale: float) -> None:
        super().__init__()
        self.columns, self.message_scale = columns, message_scale
        self.line = nn.Linear(width, width, bias=False)
        self.from_cell = nn.Linear(width, width, bias=False)
        self.from_column = nn.Linear(width, width, bias=False)
        self.from_lines = nn.Linear(width, width, bias=False)
        self.from_board = nn.Linear(width, width)
        self.out = nn.Linear(width, width, bias=False)
        self.dropout = ChannelDropout()

    def forward(self, cells: Tensor, incidence: Tensor, line_features: Tensor) -> Tensor:
        # Memory traffic decides the speed, hence the sums in place and within products. Weights
        # commute with the sums over lines, so they go where there are fewer rows.
        state, edges = rms_norm(cells), incidence.to(cells.dtype)
        messages = self.line(state).flatten(1)
        lines = torch.addmm(line_features.flatten(1), edges, messages).relu_()
        mean = torch.full_like(edges[:, :1], 1 / len(edges))
        received = torch.cat([edges * self.message_scale, mean], 1).T @ lines
        received = received.reshape(len(cells) + 1, -1, cells.shape[2])
        from_lines, from_board = torch.split(received, [len(cells), 1])
        update = self._neighbours(state).add_(self.from_board(from_board))
        update = _add_linear(update, self.from_cell, state)
        update = _add_linear(update, self.from_lines, from_lines)
        return _add_linear(cells, self.out, self.dropout(update.relu(), cells.shape[1:]))

    def _neighbours(self, state: Tensor) -> Tensor:
        half, row = state.shape[2] // 2, self.columns
        halves = torch.split(self.from_column.weight, [half, state.shape[2] - half])
        shifted = [
            nn.functional.pad(nn.functional.linear(state, weights), (0, 0, 0, 0, shift, -shift))
            for weights, shift in zip(halves, (row, -row), strict=True)
        ]
        return torch.cat(shifted, 2)


def _add_linear(total: Tensor, layer: nn.Linear, state: Tensor) -> Tensor:
    """`total + layer(state)` in one fused product."""
    flat = torch.addmm(total.flatten(0, 1), state.flatten(0, 1), layer.weight.T)
    return flat.reshape(total.shape)


class GravityFeatures(nn.Module):
    """Embeds the input features of cells and lines. No weight depends on the board's size."""

    places: Tensor
    directions: Tensor

    def __init__(self, game: Game, width: int) -> None:
        super().__init__()
        self.k, self.legal = game.k, LegalMoves(game)
        register_tables(self, **gravity_tables(game))
        self.cell = nn.Linear(3 + self.places.shape[1], width)
        self.line = nn.Linear(2 * _MOST_MISSING + self.directions.shape[1], width)

    def forward(self, boards: Tensor, incidence: Tensor) -> tuple[Tensor, Tensor]:
        """From boards (n, cells): the states of the cells and of the lines."""
        marks, count = boards.T, boards.shape[0]
        places = self.places[:, None].expand(-1, count, -1)
        turn = (1 + 2 * marks.sum(0)).expand_as(marks)  # 1 for the first player, else -1
        playable = self.legal(boards).T.to(boards.dtype)
        dynamic = torch.stack([playable, turn, turn * places[..., 0]], 2)
        held = stones_held(incidence, marks)
        missing = missing_stones(held, self.k, _MOST_MISSING) * (held.sum(2, keepdim=True) > 0)
        directions = self.directions[:, None].expand(-1, count, -1)
        cells = self.cell(torch.cat([dynamic, places], 2))
        return cells, self.line(torch.cat([missing, directions], 2))


def sided_incidence(game: Game) -> np.ndarray:
    """The incidence, with two more cells where the sides have different lines. The first always
    holds an X and lies on X's lines, which O thus cannot complete; the second does that for O."""
    owned = [game.owners == side for side in (X, O)] if game.has_sides else []
    return np.column_stack([game.incidence, *owned]).astype(np.float32)


def sided_boards(game: Game, boards: Tensor) -> Tensor:
    """The boards with the stones of those two cells."""
    if not game.has_sides:
        return boards
    x = 1 + 2 * boards.sum(1, keepdim=True)  # 1 if X is to move, else -1
    return torch.cat([boards, x, -x], 1)


def stones_held(incidence: Tensor, marks: Tensor) -> Tensor:
    """From marks (cells, n) to each side's stones in each line, (lines, n, 2)."""
    return torch.stack([incidence @ marks.relu(), incidence @ (-marks).relu()], 2)


def missing_stones(held: Tensor, k: int | Tensor, most: int = LIVE_FEATURES // 2) -> Tensor:
    """From each side's stones in each line, (lines, n, 2), to (lines, n, 2 * most): for a side
    that can still complete the line, whether it lacks one stone, two, and so on to `most` or more.
    """
    missing = (k - held).clamp(max=most) * (held.flip(2) == 0)
    return torch.cat([missing == n + 1 for n in range(most)], 2).to(held.dtype)


def require_plain(game: Game, kind: str) -> None:
    require(
        not (game.gravity or game.misere),
        f"model={kind} leaves out cells that still matter in {game}. Use model=line.",
    )


def gravity_tables(game: Game) -> dict[str, np.ndarray]:
    """Mirror-invariant static features. Per cell: row parity, height and distance from the middle,
    each from -1 to 1. Per line: whether it is horizontal, and whether vertical."""
    row, column = np.divmod(np.arange(game.cells), game.columns)
    height, reach = game.rows - 1 - row, np.abs(2 * column - (game.columns - 1))
    places = [1 - 2 * (height % 2), 2 * height / game.rows - 1, 2 * reach / game.columns - 1]
    first, second = game.lines.T[:2]
    directions = [row[first] == row[second], column[first] == column[second]]
    tables = {"places": places, "directions": directions}
    return {name: np.stack(table, 1).astype(np.float32) for name, table in tables.items()}


def rms_norm(state: Tensor) -> Tensor:
    """RMS norm (Zhang and Sennrich, 2019), without weights."""
    return state * (state.square().mean(2, keepdim=True) + EPSILON).rsqrt()


def aggregate(matrix: Tensor, state: Tensor) -> Tensor:
    return (matrix @ state.flatten(1)).reshape(matrix.shape[0], -1, state.shape[2])
