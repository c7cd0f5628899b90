"""A batch of boards as one sparse graph, whose nodes are the empty cells and the live lines.

Edge lists are padded to a fixed degree, since `embedding_bag` sums bags of one size three times as
fast as bags of mixed sizes.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, pad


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
