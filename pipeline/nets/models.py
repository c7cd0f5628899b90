"""The nets. Each maps float boards (n, cells) to unmasked move scores (n, cells).

For dropout, `keep` (depth, n, width) scales each hidden layer's channels.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn

from pipeline.game.rules import Game
from pipeline.nets.architecture import Architecture


class Net(nn.Module):
    def __init__(self, game: Game, architecture: Architecture) -> None:
        super().__init__()
        self.game = game
        self.architecture = architecture
        self.planes = 2 if architecture.encoding == "planes" else 1

    @property
    def parameter_count(self) -> int:
        return sum(weights.numel() for weights in self.parameters())

    def encode(self, boards: Tensor, dim: int) -> Tensor:
        """The boards with an axis of `planes` added at `dim`."""
        if self.planes == 1:
            return boards.unsqueeze(dim)
        return torch.stack([boards, -boards], dim).relu()


class Mlp(Net):
    """Dense layers with ReLU. With no hidden layer it is the logistic model."""

    def __init__(self, game: Game, architecture: Architecture) -> None:
        super().__init__(game, architecture)
        sizes = [self.planes * game.cells, *[architecture.width] * architecture.depth]
        self.hidden = nn.ModuleList(nn.Linear(a, b) for a, b in pairwise(sizes))
        self.head = nn.Linear(sizes[-1], game.cells)

    def forward(self, boards: Tensor, keep: Tensor | None = None) -> Tensor:
        state = self.encode(boards, 1).flatten(1)
        for index, layer in enumerate(self.hidden):
            state = layer(state).relu()
            state = state if keep is None else state * keep[index]
        scores: Tensor = self.head(state)
        return scores


class Cnn(Net):
    """Padded 3x3 convolutions with ReLU, then a dense read-out of the whole board."""

    def __init__(self, game: Game, architecture: Architecture) -> None:
        super().__init__(game, architecture)
        sizes = [self.planes, *[architecture.width] * architecture.depth]
        self.hidden = nn.ModuleList(nn.Conv2d(a, b, 3, padding=1) for a, b in pairwise(sizes))
        self.head = nn.Linear(architecture.width * game.cells, game.cells)

    def forward(self, boards: Tensor, keep: Tensor | None = None) -> Tensor:
        # Channels last in memory: CPU convolutions then need no reordering.
        grid = self.encode(boards, 2).reshape(-1, self.game.rows, self.game.columns, self.planes)
        state = grid.permute(0, 3, 1, 2)
        for index, layer in enumerate(self.hidden):
            state = layer(state).relu()
            state = state if keep is None else state * keep[index, :, :, None, None]
        scores: Tensor = self.head(state.permute(0, 2, 3, 1).flatten(1))
        return scores


class LineRound(nn.Module):
    """Cells tell their lines, and lines tell their cells, through weights that all share."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.line = nn.Linear(width, width)
        self.from_cell = nn.Linear(width, width, bias=False)
        self.from_lines = nn.Linear(width, width, bias=False)
        self.from_board = nn.Linear(width, width)

    def forward(self, cells: Tensor, incidence: Tensor, keep: Tensor | None) -> Tensor:
        """`cells` is (cells, n, width), so each sum over lines is one matrix product."""
        lines = self.line(_mix(incidence, cells)).relu()
        lines = lines if keep is None else lines * keep
        update = self.from_cell(cells) + _mix(incidence.T, self.from_lines(lines))
        result: Tensor = cells + (update + self.from_board(lines.amax(0))).relu()
        return result


def _mix(matrix: Tensor, state: Tensor) -> Tensor:
    return (matrix @ state.flatten(1)).reshape(matrix.shape[0], -1, state.shape[2])


class LineNet(Net):
    """Messages between cells and winning lines. No weight belongs to a place on the board,
    so the net is symmetric by construction and its weights fit any game."""

    incidence: Tensor

    def __init__(self, game: Game, architecture: Architecture) -> None:
        super().__init__(game, architecture)
        distinct = 1 if architecture.shared else architecture.depth
        self.embed = nn.Linear(self.planes, architecture.width, bias=False)
        self.rounds = nn.ModuleList(LineRound(architecture.width) for _ in range(distinct))
        self.head = nn.Linear(architecture.width, 1, bias=False)
        self.register_buffer("incidence", torch.tensor(game.incidence), persistent=False)

    def forward(self, boards: Tensor, keep: Tensor | None = None) -> Tensor:
        cells = self.embed(self.encode(boards.T, 2))
        for index in range(self.architecture.depth):
            kept = None if keep is None else keep[index]
            cells = self.rounds[index % len(self.rounds)](cells, self.incidence, kept)
        scores: Tensor = self.head(cells).squeeze(2).T
        return scores


_CLASSES: dict[str, type[Net]] = {"logistic": Mlp, "mlp": Mlp, "cnn": Cnn, "line": LineNet}


def build_net(game: Game, architecture: Architecture, seed: int = 0) -> Net:
    """A net with fresh weights that depend on the seed alone."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return _CLASSES[architecture.kind](game, architecture)
