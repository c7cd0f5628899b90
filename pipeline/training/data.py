"""The LightningDataModule. An epoch's batches depend on the seed and the epoch alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil
from typing import Any, NamedTuple

import numpy as np
import torch
from lightning.pytorch import LightningDataModule
from numpy.typing import NDArray
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from pipeline.dataset.labels import Labels
from pipeline.game.boards import Boards, Mask
from pipeline.game.live_lines import LiveLines, rows_by_size
from pipeline.game.policy import top_moves
from pipeline.game.rules import Game
from pipeline.runtime.progress import chunks
from pipeline.training.config import TrainConfig

_CHUNK = 1 << 15
_CURVE_ROWS = 2048  # that a curve is measured on, so that curves cost little on large games
_STREAM = 2  # keeps these draws apart from others that use the same seed


@dataclass(frozen=True)
class Examples:
    """A training set, as arrays with a row per position."""

    boards: Boards
    labels: NDArray[np.float32]
    weights: NDArray[np.float64]  # (n,): in proportion to how often each row is drawn
    move_values: NDArray[np.int8] | None = None  # (n, cells), as in `ExactMoves.values`
    live_lines: LiveLines | None = None  # if each row is of a game of its own

    @classmethod
    def of(cls, boards: Boards, labels: Labels, weights: NDArray[np.float64]) -> "Examples":
        return cls(boards, labels.probabilities, weights, labels.move_values)

    def __len__(self) -> int:
        return len(self.boards)

    def take(self, rows: NDArray[np.intp] | NDArray[np.bool_]) -> "Examples":
        return replace(self, **{name: v[rows] for name, v in vars(self).items() if v is not None})

    def subsample(self, most: int) -> "Examples":
        """At most this many rows, evenly spaced."""
        count = min(len(self), most)
        return self.take(np.arange(count) * len(self) // count)

    def decisive(self, game: Game) -> Mask:
        """(n,): whether some legal move is not a top move of the label."""
        found = np.empty(len(self), dtype=bool)
        for rows in chunks(len(self), _CHUNK):
            top = top_moves(game, self.boards[rows], self.labels[rows])
            found[rows] = (top != game.legal_moves(self.boards[rows])).any(axis=1)
        return found


class Batch(NamedTuple):
    """All are (batch, cells) but the weights. The loss is the weighted mean over the rows."""

    boards: Tensor
    illegal: Tensor  # the cells that cannot be played
    targets: Tensor  # the labels, or the moves' values for the loss of that name
    move_values: Tensor  # zeros if they are not known
    loss_weights: Tensor  # (batch,), which sum to 1
    live_lines: Tensor | None = None  # (batch, lines), as in `Examples`

    @property
    def inputs(self) -> tuple[Tensor, ...]:
        """For the net, with a copy of the boards, since a user's net may write to them."""
        return self.boards.clone(), *([] if self.live_lines is None else [self.live_lines])

    def chunk(self, count: int) -> list["Batch"]:
        parts = (each.chunk(count) for each in self if each is not None)
        return [Batch(*part) for part in zip(*parts, strict=True)]


@dataclass
class Batches(Dataset[Batch]):
    """A dataset whose items are whole batches: collating rows would take longer than a step."""

    game: Game
    examples: Examples
    loss: object
    rows: Sequence[NDArray[np.intp]] | NDArray[np.intp]  # like the next two, an array per batch
    weights: Sequence[NDArray[np.float64]] | NDArray[np.float64]
    symmetries: NDArray[np.int64] | None = None  # for each row, its rotation or reflection

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, step: int) -> Batch:
        index: Any = self.rows[step]
        if self.symmetries is not None:
            index = index[:, None], self.game.symmetries[self.symmetries[step]]
        boards, known = self.examples.boards[index], self.examples.move_values
        values = np.zeros_like(boards) if known is None else known[index]
        targets = values if self.loss == "move_values" else self.examples.labels[index]
        arrays = (boards, targets, values, self.weights[step])
        inputs, *rest = (torch.from_numpy(each.astype(np.float32)) for each in arrays)
        if self.examples.live_lines is not None:
            rest.append(torch.from_numpy(self.examples.live_lines[index]))
        return Batch(inputs, torch.from_numpy(~self.game.legal_moves(boards)), *rest)


class PolicyDataModule(LightningDataModule):
    """The Trainer asks for a new training loader in every epoch."""

    def __init__(
        self,
        game: Game,
        examples: Examples,
        validation: Examples | None,
        config: TrainConfig,
        seed: int,
    ) -> None:
        super().__init__()
        self.game, self.examples, self.config, self.seed = game, examples, config, seed
        self.batch_size = min(config.batch_size, len(examples))
        self.steps = config.steps_per_epoch or ceil(len(examples) / self.batch_size)
        self.measured = [examples.subsample(_CURVE_ROWS)]
        if validation:  # all of it, if it may choose the net
            is_sample = not config.has_plugins
            self.measured.append(validation.subsample(_CURVE_ROWS) if is_sample else validation)

    def train_dataloader(self) -> DataLoader[Batch]:
        assert self.trainer
        rank, world_size = self.trainer.global_rank, self.trainer.world_size
        return _loader(self.batches(self.trainer.current_epoch, rank, world_size))

    def val_dataloader(self) -> list[DataLoader[Batch]]:
        """A sample of the training rows, and then any validation rows."""
        return [_loader(self._in_order(examples)) for examples in self.measured]

    def batches(self, epoch: int, rank: int = 0, world_size: int = 1) -> Batches:
        """Under DDP every rank draws the same batches, and keeps its own rows of each."""
        rng = np.random.default_rng([self.seed, _STREAM, epoch])
        rows, weights = self._sample(rng)
        own = np.s_[:, rank::world_size]
        turns = rng.integers(len(self.game.symmetries), size=rows.shape)[own]
        symmetries = None if self.config.augment is False else turns
        weights = weights[own] * world_size  # DDP averages over the ranks
        return Batches(self.game, self.examples, self.config.loss, rows[own], weights, symmetries)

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
        if (lines := self.examples.live_lines) is not None:  # batches that need little padding
            order = rows_by_size(self.examples.boards[rows.ravel()], lines[rows.ravel()])
            order = rng.permutation(order.reshape(shape))
            rows, used = rows.ravel()[order], used.ravel()[order]
        return rows, used / used.sum(axis=1, keepdims=True).clip(1)

    def _in_order(self, examples: Examples) -> Batches:
        rows = np.array_split(np.arange(len(examples)), ceil(len(examples) / _CURVE_ROWS))
        weights = [np.full(len(each), 1 / len(each)) for each in rows]
        return Batches(self.game, examples, self.config.loss, rows, weights)


def _loader(batches: Batches) -> DataLoader[Batch]:
    # Without a generator of its own, a loader draws from the one that dropout uses.
    return DataLoader(batches, batch_size=None, generator=torch.Generator())
