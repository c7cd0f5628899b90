"""Training batches, drawn from a generator that depends on the seed and the epoch alone."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from pipeline.dataset.labels import Labels
from pipeline.game.boards import Boards, Mask
from pipeline.game.policy import top_moves
from pipeline.game.rules import Game
from pipeline.training.config import TrainConfig

_ROWS_PER_BLOCK = 1 << 15
_STEPS_PER_BLOCK = 500
_STREAM = 2  # keeps these draws apart from others that use the same seed


@dataclass(frozen=True)
class Examples:
    boards: Boards
    labels: NDArray[np.float32]
    weights: NDArray[np.float64]  # (n,): in proportion to how often each row is drawn
    move_values: NDArray[np.int8] | None = None  # (n, cells), as in `ExactMoves.values`

    @classmethod
    def of(cls, boards: Boards, labels: Labels, weights: NDArray[np.float64]) -> "Examples":
        return cls(boards, labels.probabilities, weights, labels.move_values)

    def targets(self, config: TrainConfig) -> NDArray[Any]:
        """(n, cells): what the recipe's loss takes as labels."""
        targets = self.move_values if config.loss == "move_values" else self.labels
        assert targets is not None
        return targets

    def values(self) -> NDArray[np.int8]:
        """(n,): each position's exact value."""
        assert self.move_values is not None
        return np.asarray(self.move_values.max(axis=1))

    def decisive(self, game: Game) -> Mask:
        """(n,): whether some legal move is not a top move of the label."""
        found = np.empty(len(self), dtype=bool)
        for start in range(0, len(self), _ROWS_PER_BLOCK):
            rows = slice(start, start + _ROWS_PER_BLOCK)
            top = top_moves(game, self.boards[rows], self.labels[rows])
            found[rows] = (top != game.legal_moves(self.boards[rows])).any(axis=1)
        return found

    def __len__(self) -> int:
        return len(self.boards)

    def take(self, rows: NDArray[np.intp] | NDArray[np.bool_]) -> "Examples":
        move_values = None if self.move_values is None else self.move_values[rows]
        return Examples(self.boards[rows], self.labels[rows], self.weights[rows], move_values)

    def spread(self, most: int) -> "Examples":
        """At most this many rows, evenly spaced."""
        count = min(len(self), most)
        return self.take(np.arange(count) * len(self) // count)


class Block(NamedTuple):
    """Consecutive batches. A step's loss is the sum of its rows' losses times their shares."""

    first_step: int
    boards: torch.Tensor  # (steps, batch, cells)
    illegal: torch.Tensor  # (steps, batch, cells): the cells that cannot be played
    labels: torch.Tensor  # (steps, batch, cells)
    move_values: torch.Tensor  # (steps, batch, cells); zeros if they are not known
    shares: torch.Tensor  # (steps, batch)


class Batches:
    """One epoch of blocks. Every rank draws the same batches and keeps its own rows of each."""

    def __init__(self, game: Game, examples: Examples, config: TrainConfig, seed: int) -> None:
        self.game, self.examples, self.config, self.seed = game, examples, config, seed
        self.size = min(config.batch_size, len(examples))
        self.steps = config.steps_per_epoch or ceil(len(examples) / self.size)
        self.block_steps = min(max(_ROWS_PER_BLOCK // self.size, 1), _STEPS_PER_BLOCK)
        known = examples.move_values
        move_values = np.zeros_like(examples.boards) if known is None else known
        self.per_cell = (examples.boards, examples.targets(config), move_values)
        self.epoch, self.rank, self.ranks = 0, 0, 1

    def __len__(self) -> int:
        return ceil(self.steps / self.block_steps)

    def __iter__(self) -> Iterator[Block]:
        # Read when the first block is asked for: Lightning makes the iterator before the epoch.
        epoch = self.epoch
        rng = np.random.default_rng([self.seed, _STREAM, epoch])
        rows, shares = self._draw(rng)
        turns = rng.integers(len(self.game.symmetries), size=rows.shape)
        for start in range(0, self.steps, self.block_steps):
            part = np.s_[start : start + self.block_steps, self.rank :: self.ranks]
            drawn = [array[rows[part]] for array in self.per_cell]
            if self.config.augment:
                order = self.game.symmetries[turns[part]]
                drawn = [np.take_along_axis(array, order, axis=2) for array in drawn]
            own_shares = shares[part] * self.ranks  # DDP averages over the ranks
            arrays = (*drawn, own_shares)
            inputs, *targets = (torch.from_numpy(array.astype(np.float32)) for array in arrays)
            illegal = torch.from_numpy(~self.game.legal_moves(drawn[0]))
            yield Block(epoch * self.steps + start, inputs, illegal, *targets)

    def _draw(self, rng: np.random.Generator) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
        """Rows and their shares of the loss, both (steps, batch)."""
        count, shape = len(self.examples), (self.steps, self.size)
        chances = self.examples.weights / self.examples.weights.sum()
        if self.size == count:
            return np.broadcast_to(np.arange(count), shape), np.broadcast_to(chances, shape)
        draws = self.steps * self.size if self.config.steps_per_epoch else count
        # Systematic sampling: a row is drawn as often as its weight says, to within one.
        points = (rng.random() + np.arange(draws)) / draws
        drawn = np.minimum(np.searchsorted(chances.cumsum(), points), count - 1)
        # A short last batch is filled up with earlier rows that carry no loss, so that batch norm
        # still sees a fair sample.
        rows = np.resize(rng.permutation(drawn), shape)
        used = np.arange(rows.size).reshape(shape) < draws
        return rows, used / used.sum(axis=1, keepdims=True)
