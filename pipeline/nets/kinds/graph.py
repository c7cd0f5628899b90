"""The live net on a sparse graph, for large games: stones and dead lines cost nothing.

A batch is one graph of empty cells and live lines. Edge lists are padded to a fixed degree, since
`embedding_bag` sums bags of one size three times as fast as bags of mixed sizes.

Message passing alone cannot distinguish some cycles of lines (the Weisfeiler-Leman limit), which on
4x5k4 would force mistakes. So a cell also has a positional embedding, shared within its symmetry
orbit, and its number of empty neighbours as a feature.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import embedding_bag, pad

from pipeline.errors import require
from pipeline.game.rules import Game
from pipeline.nets.line_layers import (
    LIVE_FEATURES,
    MessageWeights,
    missing_stones,
    require_plain,
    stones_held,
)
from pipeline.nets.parts import BuiltInNet, Output, register_tables, value_head

POOLED = 0.25  # keeps the sum over all lines about as large as that over a cell's


class Edges(NamedTuple):
    """For each receiving node, the nodes whose messages it sums."""

    sources: Tensor  # (receivers, maximum degree)
    weights: Tensor  # 1, or 0 for padding

    def aggregate(self, state: Tensor) -> Tensor:
        if torch.compiler.is_exporting() or not len(state):
            padded = pad(state, (0, 0, 0, 1))  # there may be no live line
            return (padded[self.sources] * self.weights.unsqueeze(2)).sum(1)
        weights = self.weights.to(state.dtype)
        return embedding_bag(self.sources, state, mode="sum", per_sample_weights=weights)


class Nodes:
    """A node per true entry of a mask (n, cells or lines), with edges to and from its board."""

    def __init__(self, mask: Tensor) -> None:
        self.board, self.index = mask.nonzero().unbind(1)
        numbers = (mask.flatten().cumsum(0) - 1).clamp(min=0).reshape(mask.shape)
        self.to_boards = Edges(numbers, mask.float())
        self.from_boards = Edges(self.board[:, None], torch.ones_like(self.board[:, None]).float())

    def edges_from(self, others: "Nodes", table: Tensor) -> Edges:
        """Our incoming edges. `table` lists the neighbours of each cell or line on one board."""
        start = self.board * others.to_boards.sources.shape[1]
        at = start[:, None] + table.index_select(0, self.index)
        gathered = (part.flatten().index_select(0, at.flatten()) for part in others.to_boards)
        return Edges(*(part.view_as(at) for part in gathered))


class _Propagate(torch.autograd.Function):
    """The gradient of a sum over edges is the sum over the reversed edges. `embedding_bag`'s
    own backward pass would sort the edges at every step."""

    @staticmethod
    def forward(ctx: Any, state: Tensor, edges: Edges, reverse: Edges) -> Tensor:
        ctx.reverse = reverse
        return edges.aggregate(state.detach())

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return ctx.reverse.aggregate(gradient.contiguous()), None, None


def propagate(state: Tensor, edges: Edges, reverse: Edges) -> Tensor:
    """Sum `state` over `edges`. `reverse` must be the same edges in the other direction."""
    if not (torch.is_grad_enabled() and state.requires_grad) or torch.compiler.is_exporting():
        return edges.aggregate(state)
    result: Tensor = _Propagate.apply(state, edges, reverse)  # type: ignore[no-untyped-call]
    return result


class _Graph(NamedTuple):
    cells: Nodes
    lines: Nodes
    to_lines: Edges
    to_cells: Edges


class _Layer(MessageWeights):
    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.out = nn.Linear(width, width, bias=False)

    def forward(self, state: Tensor, graph: _Graph, features: Tensor) -> Tensor:
        cells, lines, to_lines, to_cells = graph
        sent = torch.addmm(features, propagate(state, to_lines, to_cells), self.line.weight.T)
        sent = self.dropout(sent.relu_(), sent.shape)
        board = self.from_board(POOLED * propagate(sent, lines.to_boards, lines.from_boards))
        update = propagate(self.from_lines(sent), to_cells, to_lines)
        update = update.add_(propagate(board, cells.from_boards, cells.to_boards))
        return _add_linear(state, self.out, _add_linear(update, self.from_cell, state).relu_())


def _add_linear(total: Tensor, layer: nn.Linear, state: Tensor) -> Tensor:
    """`total + layer(state)`. In inference it overwrites `total`, which saves a copy."""
    add = Tensor.addmm if layer.training or torch.is_grad_enabled() else Tensor.addmm_
    return add(total, state, layer.weight.T)


class Model(BuiltInNet):
    symmetric = True
    knows_live_lines_only = True
    rows_kept = 0.25

    incidence: Tensor
    cells_of_line: Tensor
    lines_of_cell: Tensor
    places: Tensor
    adjacency: Tensor

    def __init__(
        self, game: Game, width: int, depth: int, neighbours: bool, value: bool = False
    ) -> None:
        super().__init__(game, width, depth)
        require_plain(game, "graph")
        require(not game.listed, f"model=graph is for m,n,k games, unlike {game}. Use model=live.")
        register_tables(self, incidence=game.incidence, cells_of_line=game.lines)
        register_tables(self, lines_of_cell=_lines_of_cells(game))
        register_tables(self, places=places(game), adjacency=adjacency(game))
        self.embed = nn.Linear(LIVE_FEATURES + self.places.shape[1], width, bias=False)
        self.facts = nn.Linear(LIVE_FEATURES, width, bias=False)
        self.rounds = nn.ModuleList(_Layer(width) for _ in range(depth))
        self.head = nn.Linear(width, 1, bias=False)
        self.room = nn.Parameter(torch.zeros(width)) if neighbours else None
        self.value_head = value_head(width, width) if value else None
        with torch.no_grad():  # positional embeddings start equal, and diverge only if needed
            self.embed.weight[:, LIVE_FEATURES:] = self.embed.weight[:, -1:].clone()

    def forward(self, boards: Tensor) -> Output:
        held = stones_held(self.incidence, boards.T)
        is_live = nn.functional.pad((held[..., 0] * held[..., 1]).T == 0, (0, 1))
        cells, lines = Nodes(boards == 0), Nodes(is_live)
        to_cells = cells.edges_from(lines, self.lines_of_cell)
        graph = _Graph(cells, lines, lines.edges_from(cells, self.cells_of_line), to_cells)
        held = held.flatten(0, 1).index_select(0, lines.index * boards.shape[0] + lines.board)
        missing = missing_stones(held[None], self.game.k)[0]
        orbit = self.places.index_select(0, cells.index)
        state = self.embed(torch.cat([to_cells.aggregate(missing), orbit], 1))
        features = self.facts(missing)
        if self.room is not None:
            room = (boards == 0).to(boards.dtype) @ self.adjacency
            state = state + room[cells.board, cells.index].unsqueeze(1) * self.room
        for layer in self.rounds:
            state = layer(state, graph, features)
        spread = nn.functional.pad(self.head(state).squeeze(1), (0, 1))[cells.to_boards.sources]
        scores = spread * cells.to_boards.weights
        if self.value_head is None:
            return scores
        pooled = POOLED * propagate(state, cells.to_boards, cells.from_boards)
        return scores, self.value_head(pooled)


def places(game: Game) -> np.ndarray:
    """(cells, orbits): one-hot, the orbit of each cell under the board's symmetries."""
    least = game.symmetries.min(axis=0)
    return np.asarray(least[:, None] == np.unique(least), dtype=np.float32)


def adjacency(game: Game) -> np.ndarray:
    """(cells, cells): a quarter for each pair that touch, also at a corner."""
    spots = np.stack(np.divmod(np.arange(game.cells), game.columns), 1)
    return np.asarray((np.abs(spots[:, None] - spots).max(axis=2) == 1) / 4, dtype=np.float32)


def _lines_of_cells(game: Game) -> np.ndarray:
    """(cells, most lines through one), padded with a line after the last, which is never live."""
    count = len(game.lines)
    numbers = np.where(game.incidence.T > 0, np.arange(count), count)
    return np.sort(numbers, axis=1)[:, : int(game.incidence.sum(axis=0).max())]
