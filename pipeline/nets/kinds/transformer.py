"""An encoder-only transformer with a token per cell and learned positional embeddings (`places`).

After Ruoss and others, "Amortized planning with large-scale transformers", 2024. The heads read
one extra token, like BERT's [CLS]. Nothing of the board's geometry is built in.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import silu

from pipeline.errors import require, require_range
from pipeline.game.rules import Game
from pipeline.nets.parts import BuiltInNet, ChannelDropout, Output, value_head

_MARKS = 3


class Layer(nn.Module):
    """Self-attention, then a SwiGLU block, each after a layer norm."""

    def __init__(self, width: int, heads: int, hidden: int) -> None:
        super().__init__()
        self.heads = heads
        self.attention_norm = nn.LayerNorm(width)
        self.queries_keys_values = nn.Linear(width, 3 * width, bias=False)
        self.attention_out = nn.Linear(width, width, bias=False)
        self.dense_norm = nn.LayerNorm(width)
        self.gates_values = nn.Linear(width, 2 * hidden, bias=False)
        self.dense_out = nn.Linear(hidden, width, bias=False)
        self.dropout = ChannelDropout()

    def forward(self, tokens: Tensor) -> Tensor:
        """(n, tokens, width) to the same shape."""
        channels = (tokens.shape[0], 1, tokens.shape[2])
        tokens = tokens + self.dropout(self._attend(self.attention_norm(tokens)), channels)
        gates, values = self.gates_values(self.dense_norm(tokens)).chunk(2, dim=2)
        result: Tensor = tokens + self.dropout(self.dense_out(silu(gates) * values), channels)
        return result

    def _attend(self, tokens: Tensor) -> Tensor:
        by_head = self.queries_keys_values(tokens).unflatten(2, (3, self.heads, -1))
        queries, keys, values = by_head.permute(2, 0, 3, 1, 4).unbind()
        mixed = nn.functional.scaled_dot_product_attention(queries, keys, values)
        attended: Tensor = self.attention_out(mixed.transpose(1, 2).flatten(2))
        return attended


class Model(BuiltInNet):
    def __init__(
        self, game: Game, width: int, depth: int, heads: int, widening: float, value: bool = False
    ) -> None:
        super().__init__(game, width, depth)
        require_range("model.widening", widening, 1, 16)
        require(
            heads > 0 and width % heads == 0,
            f"model.heads is {heads}; give a number that divides model.width, {width}.",
        )
        self.marks = nn.Embedding(_MARKS, width)
        self.places = nn.Parameter(torch.randn(game.cells + 1, width))
        hidden = round(widening * width)
        self.layers = nn.Sequential(*(Layer(width, heads, hidden) for _ in range(depth)))
        self.norm = nn.LayerNorm(width)
        self.head = nn.Linear(width, game.cells)
        self.value_head = value_head(width, width) if value else None

    def forward(self, boards: Tensor) -> Output:
        tokens = nn.functional.pad(self.marks(boards.long() + 1), (0, 0, 0, 1)) + self.places
        state = self.norm(self.layers(tokens)[:, -1])
        return self.with_value(self.head(state), state)
