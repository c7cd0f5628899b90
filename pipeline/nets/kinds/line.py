"""A graph net on cells and lines. All of them share its weights, so it is equivariant."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

from pipeline.errors import require, require_range
from pipeline.game.rules import Game
from pipeline.nets.gravity_kernel import compile_layers
from pipeline.nets.line_layers import (
    GravityFeatures,
    GravityLayer,
    MessageLayer,
    rms_norm,
    sided_boards,
    sided_incidence,
)
from pipeline.nets.parts import BuiltInNet, Output, register_tables, value_head


class Model(BuiltInNet):
    symmetric = True
    fits_any_board = True

    incidence: Tensor

    def __init__(
        self,
        game: Game,
        width: int,
        depth: int,
        encoding: str,
        shared: bool,
        value: bool = False,
        outcomes: bool = False,
        message_scale: float = 1.0,
    ) -> None:
        super().__init__(game, width, depth, encoding)
        require(value or not outcomes, "model.outcomes needs a value head. Add model.value=true.")
        require_range("model.message_scale", message_scale, 0, 1)
        require(game.gravity or message_scale == 1, "model.message_scale is for gravity alone.")
        self.knows_lines_only = not game.gravity
        self.embed = nn.Linear(self.planes, width, bias=False)
        self.facts = GravityFeatures(game, width) if game.gravity else None
        self.rounds = nn.ModuleList(
            GravityLayer(width, game.columns, message_scale)
            if game.gravity
            else MessageLayer(width, line_bias=True)
            for _ in range(1 if shared else depth)
        )
        self.head = nn.Linear(width, 1, bias=False)
        self.value_head = value_head(2 * width, width) if value else None
        self.outcome_head = nn.Linear(width, 3) if outcomes else None
        register_tables(self, incidence=sided_incidence(game))

    def for_inference(self) -> Callable[[Tensor], Output]:
        if not self.facts or self.incidence.device.type != "cpu":
            return self
        layers = [self.rounds[index % len(self.rounds)] for index in range(self.depth)]
        return partial(self.forward, compiled=compile_layers(layers, self.game))

    def forward(self, boards: Tensor, compiled: Callable[..., Tensor] | None = None) -> Output:
        marks = sided_boards(self.game, boards).T
        cells, inputs = self.embed(self.encode(marks, 2)), [self.incidence]
        if self.facts:
            cell_features, line_features = self.facts(boards, self.incidence)
            cells, inputs = cells + cell_features, [self.incidence, line_features]
        if compiled:
            cells = compiled(cells, line_features)
        else:
            for index in range(self.depth):
                cells = self.rounds[index % len(self.rounds)](cells, *inputs)
        cells = rms_norm(cells) if self.facts else cells[: self.game.cells]
        scores: Tensor = self.head(cells).squeeze(2).T
        if self.value_head is None:  # pooling is not free
            return scores
        values = self.value_head(torch.cat([cells.mean(0), cells.amax(0)], 1))
        if self.outcome_head is None or not self.training:
            return scores, values
        return scores, values, self.outcome_head(cells).transpose(0, 1)
