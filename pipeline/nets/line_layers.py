"""The parts of the line net. States are (cells or lines, n, width), so that each sum over lines is
one matrix product."""

import numpy as np
import torch
from torch import Tensor, nn

from pipeline.errors import require
from pipeline.game.rules import Game
from pipeline.nets.parts import ChannelDropout, LegalMoves

_MOST_MISSING = 3  # a line that lacks more stones than this counts as lacking this many
_EPSILON = 1e-6
LIVE_FEATURES = 8  # for each side, whether a line lacks one stone, two, three, or more


class MessageLayer(nn.Module):
    """Cells tell their lines, and lines tell their cells."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.line = nn.Linear(width, width)
        self.from_cell = nn.Linear(width, width, bias=False)
        self.from_lines = nn.Linear(width, width, bias=False)
        self.from_board = nn.Linear(width, width)
        self.dropout = ChannelDropout()

    def forward(self, cells: Tensor, incidence: Tensor) -> Tensor:
        lines = self.dropout(self.line(mix(incidence, cells)).relu_(), cells.shape[1:])
        update = self.from_cell(cells).add_(mix(incidence.T, self.from_lines(lines)))
        result: Tensor = cells + update.add_(self.from_board(lines.amax(0))).relu_()
        return result


class LiveLayer(nn.Module):
    """A `MessageLayer` among the empty cells, in which a line also hears what it lacks."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.line = nn.Linear(width, width, bias=False)
        self.from_cell = nn.Linear(width, width, bias=False)
        self.from_lines = nn.Linear(width, width, bias=False)
        self.from_board = nn.Linear(width, width)
        self.dropout = ChannelDropout()

    def forward(self, cells: Tensor, incidence: Tensor, facts: Tensor, empty: Tensor) -> Tensor:
        lines = _add_linear(facts, self.line, mix(incidence, cells)).relu_()
        lines = self.dropout(lines, cells.shape[1:])
        update = _add_linear(mix(incidence.T, self.from_lines(lines)), self.from_cell, cells)
        return torch.addcmul(cells, update.add_(self.from_board(lines.amax(0))).relu_(), empty)


class GravityLayer(nn.Module):
    """A `MessageLayer` in which a cell also hears the cells above and below it, through half of its
    channels each. Games under gravity need deeper nets, so it is a normalised residual block."""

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

    def forward(self, cells: Tensor, incidence: Tensor, line_facts: Tensor) -> Tensor:
        # Memory traffic decides the speed, hence the sums in place and within products. Weights
        # commute with the sums over lines, so they go where there are fewer rows.
        state, mixing = normalised(cells), incidence.to(cells.dtype)
        told = self.line(state).flatten(1)
        lines = torch.addmm(line_facts.flatten(1), mixing, told).relu_()
        mean = torch.full_like(mixing[:, :1], 1 / len(mixing))
        heard = (torch.cat([mixing * self.message_scale, mean], 1).T @ lines).reshape(
            len(cells) + 1, -1, cells.shape[2]
        )
        from_lines, from_board = torch.split(heard, [len(cells), 1])
        update = self._neighbours(state).add_(self.from_board(from_board))
        update = _add_linear(
            _add_linear(update, self.from_cell, state), self.from_lines, from_lines
        )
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
    return torch.addmm(total.flatten(0, 1), state.flatten(0, 1), layer.weight.T).reshape(
        total.shape
    )


class GravityFeatures(nn.Module):
    """What cells and lines know at the start. No weight depends on the board's size."""

    places: Tensor
    directions: Tensor

    def __init__(self, game: Game, width: int) -> None:
        super().__init__()
        self.k, self.legal = game.k, LegalMoves(game)
        for name, table in gravity_tables(game).items():
            self.register_buffer(name, torch.tensor(table), persistent=False)
        self.cell = nn.Linear(3 + self.places.shape[1], width)
        self.line = nn.Linear(2 * _MOST_MISSING + self.directions.shape[1], width)

    def forward(self, boards: Tensor, incidence: Tensor) -> tuple[Tensor, Tensor]:
        """From boards (n, cells): the states of the cells and of the lines."""
        marks, count = boards.T, boards.shape[0]
        places = self.places[:, None].expand(-1, count, -1)
        turn = (1 + 2 * marks.sum(0)).expand_as(marks)  # 1 for the first player, else -1
        playable = self.legal(boards).T.to(boards.dtype)
        changing = torch.stack([playable, turn, turn * places[..., 0]], 2)
        held = stones_held(incidence, marks)
        lacks = lacking(held, self.k, _MOST_MISSING) * (held.sum(2, keepdim=True) > 0)
        directions = self.directions[:, None].expand(-1, count, -1)
        return (
            self.cell(torch.cat([changing, places], 2)),
            self.line(torch.cat([lacks, directions], 2)),
        )


def stones_held(incidence: Tensor, marks: Tensor) -> Tensor:
    """From marks (cells, n) to each side's stones in each line, (lines, n, 2)."""
    return torch.stack([incidence @ marks.relu(), incidence @ (-marks).relu()], 2)


def lacking(held: Tensor, k: int, most: int) -> Tensor:
    """From each side's stones in each line, (lines, n, 2), to (lines, n, 2 * most): for a side
    that can still complete the line, whether it lacks one stone, two, and so on to `most` or more.
    """
    missing = (k - held).clamp(max=most) * (held.flip(2) == 0)
    return torch.cat([missing == n + 1 for n in range(most)], 2).to(held.dtype)


def live_features(held: Tensor, k: int) -> Tensor:
    return lacking(held, k, LIVE_FEATURES // 2)


def require_plain(game: Game, kind: str) -> None:
    require(
        not (game.gravity or game.misere),
        f"model={kind} leaves out cells that still matter in {game}. Use model=line.",
    )


def gravity_tables(game: Game) -> dict[str, np.ndarray]:
    """Per cell: whether its row is odd, its height and how far it is from the middle, each from -1
    to 1. Per line: whether it is level, and whether upright. A mirror image has the same."""
    row, column = np.divmod(np.arange(game.cells), game.columns)
    height, reach = game.rows - 1 - row, np.abs(2 * column - (game.columns - 1))
    places = [1 - 2 * (height % 2), 2 * height / game.rows - 1, 2 * reach / game.columns - 1]
    first, second = game.lines.T[:2]
    directions = [row[first] == row[second], column[first] == column[second]]
    return {
        "places": np.stack(places, 1).astype(np.float32),
        "directions": np.stack(directions, 1).astype(np.float32),
    }


def normalised(state: Tensor) -> Tensor:
    """RMS norm (Zhang and Sennrich, 2019), without weights."""
    return state * (state.square().mean(2, keepdim=True) + _EPSILON).rsqrt()


def mix(matrix: Tensor, state: Tensor) -> Tensor:
    return (matrix @ state.flatten(1)).reshape(matrix.shape[0], -1, state.shape[2])
