"""Training batches, drawn from a generator that depends on the seed and the epoch alone."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from pipeline.dataset.labels import Labels
from pipeline.game.boards import Boards, Mask
from pipeline.game.policy import top_moves
from pipeline.game.rules import Game
from pipeline.runtime.progress import chunks
from pipeline.training.config import TrainConfig

_ROWS_PER_GROUP = 1 << 15
_STEPS_PER_GROUP = 500
_STREAM = 2  # keeps these draws apart from others that use the same seed


@dataclass(frozen=True)
class Examples:
    """A training set, as arrays with a row per position."""

    boards: Boards
    labels: NDArray[np.float32]
    weights: NDArray[np.float64]  # (n,): in proportion to how often each row is drawn
    move_values: NDArray[np.int8] | None = None  # (n, cells), as in `ExactMoves.values`

    @classmethod
    def of(cls, boards: Boards, labels: Labels, weights: NDArray[np.float64]) -> "Examples":
        return cls(boards, labels.probabilities, weights, labels.move_values)

    def targets(self, config: TrainConfig) -> NDArray[Any]:
        """(n, cells): the labels, or the moves' values for the loss of that name."""
        targets = self.move_values if config.loss == "move_values" else self.labels
        assert targets is not None
        return targets

    def decisive(self, game: Game) -> Mask:
        """(n,): whether some legal move is not a top move of the label."""
        found = np.empty(len(self), dtype=bool)
        for rows in chunks(len(self), _ROWS_PER_GROUP):
            top = top_moves(game, self.boards[rows], self.labels[rows])
            found[rows] = (top != game.legal_moves(self.boards[rows])).any(axis=1)
        return found

    def __len__(self) -> int:
        return len(self.boards)

    def take(self, rows: NDArray[np.intp] | NDArray[np.bool_]) -> "Examples":
        move_values = None if self.move_values is None else self.move_values[rows]
        return Examples(self.boards[rows], self.labels[rows], self.weights[rows], move_values)

    def subsample(self, most: int) -> "Examples":
        """At most this many rows, evenly spaced."""
        count = min(len(self), most)
        return self.take(np.arange(count) * len(self) // count)

    def arrays_per_cell(self, config: TrainConfig) -> list[NDArray[Any]]:
        """The boards, the targets and the moves' values."""
        known = self.move_values
        return [self.boards, self.targets(config), 0 * self.boards if known is None else known]

    def in_order(self, game: Game, config: TrainConfig) -> list["Batch"]:
        """Every row once, equally weighted, in large batches for evaluation."""
        arrays = self.arrays_per_cell(config)
        parts = ([array[rows] for array in arrays] for rows in chunks(len(self), _ROWS_PER_GROUP))
        return [Batch.of(game, part, np.ones(len(part[0])) / len(part[0])) for part in parts]


class Batch(NamedTuple):
    """All are (batch, cells) but the weights. The loss is the weighted mean over the rows."""

    boards: Tensor
    illegal: Tensor  # the cells that cannot be played
    targets: Tensor  # see `Examples.targets`
    move_values: Tensor  # zeros if they are not known
    loss_weights: Tensor  # (batch,), which sum to 1

    @classmethod
    def of(cls, game: Game, per_cell: list[NDArray[Any]], weights: NDArray[Any]) -> "Batch":
        """`per_cell` is as from `Examples.arrays_per_cell`."""
        boards, *rest = (torch.from_numpy(a.astype(np.float32)) for a in (*per_cell, weights))
        return cls(boards, torch.from_numpy(~game.legal_moves(per_cell[0])), *rest)

    def chunk(self, count: int) -> list["Batch"]:
        return [Batch(*part) for part in zip(*(each.chunk(count) for each in self), strict=True)]


class BatchGroup(NamedTuple):
    """Consecutive batches, which Lightning moves to the device together."""

    stacked: Batch  # each tensor has one more dimension in front, for the step

    @property
    def batches(self) -> list[Batch]:
        return [Batch(*tensors) for tensors in zip(*self.stacked, strict=True)]


class Batches:
    """One epoch of batches. It stands in for a DataLoader, which would double a small net's step
    time. Under DDP every rank draws the same batches and keeps its own rows of each."""

    def __init__(self, game: Game, examples: Examples, config: TrainConfig, seed: int) -> None:
        self.game, self.examples, self.config, self.seed = game, examples, config, seed
        self.batch_size = min(config.batch_size, len(examples))
        self.steps = config.steps_per_epoch or ceil(len(examples) / self.batch_size)
        self.steps_per_group = min(max(_ROWS_PER_GROUP // self.batch_size, 1), _STEPS_PER_GROUP)
        self.total_steps = self.steps * config.epochs
        self.arrays_per_cell = examples.arrays_per_cell(config)
        self.epoch, self.rank, self.world_size = 0, 0, 1

    def __len__(self) -> int:
        return ceil(self.steps / self.steps_per_group)

    def __iter__(self) -> Iterator[BatchGroup]:
        # Read when the first group is asked for: Lightning makes the iterator before the epoch.
        epoch = self.epoch
        rng = np.random.default_rng([self.seed, _STREAM, epoch])
        rows, row_weights = self._sample(rng)
        symmetries = rng.integers(len(self.game.symmetries), size=rows.shape)
        for steps in chunks(self.steps, self.steps_per_group):
            part = np.s_[steps, self.rank :: self.world_size]
            arrays = [array[rows[part]] for array in self.arrays_per_cell]
            if self.config.augment is not False:  # a random rotation or reflection of each row
                order = self.game.symmetries[symmetries[part]]
                arrays = [np.take_along_axis(array, order, axis=2) for array in arrays]
            weights = row_weights[part] * self.world_size  # DDP averages over the ranks
            yield BatchGroup(Batch.of(self.game, arrays, weights))

    def _sample(self, rng: np.random.Generator) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
        """The epoch's rows and their weights in the loss, both (steps, batch)."""
        count, shape = len(self.examples), (self.steps, self.batch_size)
        probabilities = self.examples.weights / self.examples.weights.sum()
        if self.batch_size == count:  # full-batch training
            return np.broadcast_to(np.arange(count), shape), np.broadcast_to(probabilities, shape)
        draws = self.steps * self.batch_size if self.config.steps_per_epoch else count
        # Systematic sampling: a row is drawn as often as its weight says, to within one.
        points = (rng.random() + np.arange(draws)) / draws
        drawn = np.minimum(np.searchsorted(probabilities.cumsum(), points), count - 1)
        # A short last batch is padded with earlier rows of weight zero, so that batch norm still
        # sees a fair sample.
        rows = np.resize(rng.permutation(drawn), shape)
        used = np.arange(rows.size).reshape(shape) < draws
        return rows, used / used.sum(axis=1, keepdims=True)


@dataclass
class SingleBatches:
    """The same batches, one at a time."""

    groups: Batches

    def __len__(self) -> int:
        return self.groups.steps

    def __iter__(self) -> Iterator[Batch]:
        for group in self.groups:
            yield from group.batches
