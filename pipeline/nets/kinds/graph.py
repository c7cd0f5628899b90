"""The live net for large games: it spends no work on stones and dead lines.

Messages alone cannot tell some rings of lines from others (the Weisfeiler-Leman limit), and on
4x5k4 that would force mistakes. So a cell also knows its place on the board, up to symmetry, and
how many of its neighbours are empty.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from pipeline.game.rules import Game
from pipeline.nets.line_layers import LIVE_FEATURES, live_features, require_plain, stones_held
from pipeline.nets.parts import Answer, BuiltInNet, ChannelDropout, value_head
from pipeline.nets.sparse_graph import Links, Rows, passed

POOLED = 0.25  # keeps the sum over all lines about as large as that over a cell's


class _Graph(NamedTuple):
    cells: Rows
    lines: Rows
    to_lines: Links
    to_cells: Links


class _Layer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.line = nn.Linear(width, width, bias=False)
        self.from_cell = nn.Linear(width, width, bias=False)
        self.from_lines = nn.Linear(width, width, bias=False)
        self.from_board = nn.Linear(width, width)
        self.out = nn.Linear(width, width, bias=False)
        self.dropout = ChannelDropout()

    def forward(self, state: Tensor, graph: _Graph, facts: Tensor) -> Tensor:
        cells, lines, to_lines, to_cells = graph
        told = torch.addmm(facts, passed(state, to_lines, to_cells), self.line.weight.T).relu_()
        told = self.dropout(told, told.shape)
        board = self.from_board(POOLED * passed(told, lines.to_boards, lines.from_boards))
        update = passed(self.from_lines(told), to_cells, to_lines)
        update = update.add_(passed(board, cells.from_boards, cells.to_boards))
        return _added(state, self.out, _added(update, self.from_cell, state).relu_())


def _added(total: Tensor, layer: nn.Linear, state: Tensor) -> Tensor:
    """In play `total` is overwritten, which saves a copy."""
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
        tables = {
            "incidence": game.incidence,
            "cells_of_line": game.lines,
            "lines_of_cell": _lines_of_cells(game),
            "places": places(game),
            "adjacency": adjacency(game),
        }
        for name, table in tables.items():
            self.register_buffer(name, torch.tensor(table), persistent=False)
        self.embed = nn.Linear(LIVE_FEATURES + self.places.shape[1], width, bias=False)
        self.facts = nn.Linear(LIVE_FEATURES, width, bias=False)
        self.rounds = nn.ModuleList(_Layer(width) for _ in range(depth))
        self.head = nn.Linear(width, 1, bias=False)
        self.room = nn.Parameter(torch.zeros(width)) if neighbours else None
        self.value_head = value_head(width, width) if value else None
        with torch.no_grad():  # places start alike, and come to differ only where they must
            self.embed.weight[:, LIVE_FEATURES:] = self.embed.weight[:, -1:].clone()

    def forward(self, boards: Tensor) -> Answer:
        held = stones_held(self.incidence, boards.T)
        is_live = nn.functional.pad((held[..., 0] * held[..., 1]).T == 0, (0, 1))
        cells, lines = Rows(boards == 0), Rows(is_live)
        to_cells = cells.hearing(lines, self.lines_of_cell)
        graph = _Graph(cells, lines, lines.hearing(cells, self.cells_of_line), to_cells)
        held = held.flatten(0, 1).index_select(0, lines.place * boards.shape[0] + lines.board)
        lacks = live_features(held[None], self.game.k)[0]
        place = self.places.index_select(0, cells.place)
        state, facts = self.embed(torch.cat([to_cells.summed(lacks), place], 1)), self.facts(lacks)
        if self.room is not None:
            room = (boards == 0).to(boards.dtype) @ self.adjacency
            state = state + room[cells.board, cells.place].unsqueeze(1) * self.room
        for each in self.rounds:
            state = each(state, graph, facts)
        spread = nn.functional.pad(self.head(state).squeeze(1), (0, 1))[cells.to_boards.rows]
        scores = spread * cells.to_boards.weights
        if self.value_head is None:
            return scores
        return scores, self.value_head(POOLED * passed(state, cells.to_boards, cells.from_boards))


def places(game: Game) -> np.ndarray:
    """(cells, places), one-hot: cells share a place if a symmetry maps one to the other."""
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
