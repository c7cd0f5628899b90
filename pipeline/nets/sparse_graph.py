"""A batch of boards as one graph, with rows for the empty cells and the live lines alone.

Each row has a fixed number of links, of which the unused weigh nothing. torch sums such bags three
times as fast as bags of mixed sizes.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn


class Links(NamedTuple):
    """For each receiving row, the rows that it hears."""

    rows: Tensor  # (receivers, most links)
    weights: Tensor  # 1, or 0 for padding

    def summed(self, state: Tensor) -> Tensor:
        if torch.compiler.is_exporting() or not len(state):
            padded = nn.functional.pad(state, (0, 0, 0, 1))  # there may be no live line
            return (padded[self.rows] * self.weights.unsqueeze(2)).sum(1)
        weights = self.weights.to(state.dtype)
        return nn.functional.embedding_bag(self.rows, state, mode="sum", per_sample_weights=weights)


class Rows:
    """Numbers the places where a mask (n, places) holds."""

    def __init__(self, mask: Tensor) -> None:
        self.board, self.place = mask.nonzero().unbind(1)
        numbers = (mask.flatten().cumsum(0) - 1).clamp(min=0).reshape(mask.shape)
        self.to_boards = Links(numbers, mask.float())
        self.from_boards = Links(self.board[:, None], torch.ones_like(self.board[:, None]).float())

    def hearing(self, others: "Rows", table: Tensor) -> Links:
        """`table` has, for each of our places, the places of `others` that it is linked to."""
        start = self.board * others.to_boards.rows.shape[1]
        at = start[:, None] + table.index_select(0, self.place)
        return Links(
            *(part.flatten().index_select(0, at.flatten()).view_as(at) for part in others.to_boards)
        )


class _Passing(torch.autograd.Function):
    """The gradient of a sum along links is the sum along the same links reversed. torch would
    sort them anew at each step."""

    @staticmethod
    def forward(context: Any, state: Tensor, there: Links, back: Links) -> Tensor:
        context.back = back
        return there.summed(state.detach())

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return context.back.summed(gradient.contiguous()), None, None


def passed(state: Tensor, there: Links, back: Links) -> Tensor:
    if not (torch.is_grad_enabled() and state.requires_grad) or torch.compiler.is_exporting():
        return there.summed(state)
    result: Tensor = _Passing.apply(state, there, back)  # type: ignore[no-untyped-call]
    return result
