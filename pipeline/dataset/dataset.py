"""Positions with their labels and split: all that training and evaluation read."""

import hashlib
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pipeline.dataset.arrays import pool_arrays
from pipeline.dataset.labellers import LabelConfig
from pipeline.dataset.labels import Labels, make_labels
from pipeline.dataset.positions import GIVEN, Positions, PositionsConfig, enumerate_positions
from pipeline.dataset.split import (
    PARTS,
    TEST,
    TRAIN,
    VALIDATION,
    Split,
    SplitConfig,
    leak,
    split_positions,
)
from pipeline.errors import require, require_choice
from pipeline.game.boards import Boards
from pipeline.game.identity import cache_key, may_be_isomorphic, standard_game, stored_game
from pipeline.game.provenance import Provenance
from pipeline.game.rules import Game
from pipeline.search.oracle import oracle

if TYPE_CHECKING:
    from torch.utils.data import TensorDataset


@dataclass(frozen=True, repr=False)
class Dataset:
    """Labelled positions and their split, as `api.dataset` gives them.

    There is a row per position; on larger games, per class or per sampled position. Each array
    below gives its shape, and is a copy, so changing one changes no later evaluation.
    """

    positions: Positions
    labelling: Labels  # the contents of labels.parquet
    splitting: Split  # and of split.parquet

    @classmethod
    def from_arrays(
        cls,
        boards: ArrayLike,
        labels: ArrayLike,
        *,
        weights: ArrayLike | None = None,
        split: ArrayLike | None = None,
        game: str | Game = "3x3k3",
    ) -> "Dataset":
        """Make a dataset of your own examples. Rows with the same board are pooled into one.

        Args:
            boards: (n, cells), with +1 for the side to move.
            labels: (n,), each a move's index from 0; or (n, moves), a weight of zero or more for
                each move. A move is a cell, or under gravity a column; there, (n, cells) works too.
            weights: (n,), above 0: how much each row counts. By default, all alike.
            split: (n,), each `train`, `validation` or `test`. By default every row trains.
            game: A `Game` or its name.

        Returns:
            The dataset, with a row per distinct board, in the order of their first rows.

        Raises:
            InputError: If a shape is wrong, a board is finished or impossible, a label names no
                legal move, or a board is in two parts.
        """
        return cls(*pool_arrays(standard_game(game), boards, labels, weights, split))

    def __len__(self) -> int:
        return len(self.positions)

    def __repr__(self) -> str:
        sizes = ", ".join(f"{np.count_nonzero(self.split == part):,} {part}" for part in PARTS)
        return f"<Dataset of {self.game}: {sizes}>"

    @property
    def game(self) -> Game:
        return self.positions.game

    @property
    def boards(self) -> Boards:
        """(n, cells): +1 for the side to move, -1 for its opponent and 0 for empty."""
        return self.positions.boards.copy()

    @property
    def labels(self) -> NDArray[np.float32]:
        """(n, cells): the probability of each move."""
        return self.labelling.probabilities.copy()

    @property
    def values(self) -> NDArray[np.int8] | None:
        """(n,): 1, 0 or -1 for the side to move. Like the next two, None if it is unknown."""
        return self.labelling.values

    @property
    def move_values(self) -> NDArray[np.int8] | None:
        """(n, cells): each move's value, and -2 if it is illegal."""
        return copy(self.labelling.move_values)

    @property
    def move_distances(self) -> NDArray[np.int8] | None:
        """(n, cells): the moves to the end with best play, this one included; 0 if illegal."""
        return copy(self.labelling.move_distances)

    @property
    def lengths(self) -> NDArray[np.int64]:
        """(n,): the number of marks on each board."""
        return self.positions.lengths.copy()

    @property
    def split(self) -> NDArray[np.str_]:
        """(n,): `train`, `validation` or `test`."""
        return np.array(PARTS)[self.splitting.parts]

    @property
    def weights(self) -> NDArray[np.float64]:
        """(n,): each row's probability of being drawn in training; 0 in the other parts."""
        return self.splitting.sampling.copy()

    def to_torch(self, part: str = "all") -> "TensorDataset":
        """Make a torch dataset of (board, label) pairs, both float32 (cells,).

        Args:
            part: `all`, `train`, `validation` or `test`.

        Raises:
            InputError: For any other part.
        """
        import torch

        require_choice("part", part, ("all", *PARTS))
        rows = slice(None) if part == "all" else self.split == part
        tensors = (torch.tensor(a[rows], dtype=torch.float32) for a in (self.boards, self.labels))
        return torch.utils.data.TensorDataset(*tensors)

    def with_training_rows(self, most: int | None) -> "Dataset":
        """Thin a sampled dataset to at most `most` training rows, reweighted to the same total."""
        parts, positions = self.splitting.parts, self.positions
        training = np.flatnonzero(parts == TRAIN)
        if most is None or len(training) <= most or not positions.is_sample:
            return self
        kept = training[np.arange(most) * len(training) // most]
        rows = np.union1d(kept, np.flatnonzero(parts != TRAIN))
        weights = positions.weights[rows] * np.where(parts[rows] == TRAIN, len(training) / most, 1)
        boards, classes = positions.boards[rows], positions.classes[rows]
        return Dataset(
            replace(positions, boards=boards, classes=classes, weights=weights),
            self.labelling.take(rows),
            replace(self.splitting, parts=parts[rows], sampling=self.splitting.sampling[rows]),
        )

    def holds_out(self, provenance: Provenance) -> bool | None:
        """Whether no test position, or symmetric one, had a part in training or choosing that net.
        None if nothing is known of it, or if there is no test."""
        leaks = [leak(self.positions, self.splitting, part) for part in (TRAIN, VALIDATION)]
        if provenance.games and leaks[0] is not None and not provenance.init:
            return True if cache_key(self.game) in provenance.unseen_positions else None
        if provenance.data_hash is None or leaks[0] is None:
            return None
        if provenance.game and not may_be_isomorphic(stored_game(provenance.game), self.game):
            return None if provenance.init else True  # an ancestor may have seen this game
        is_same = provenance.data_hash == self.digest or provenance.split_hash == self.split_digest
        has_leak = leaks[0] or (leaks[1] and provenance.monitored)
        is_seen = has_leak or provenance.is_chosen_by_test or not provenance.init_held_out
        return is_same and not is_seen

    @cached_property
    def split_digest(self) -> str:
        """A hash of which positions are in which part, whatever their labels."""
        return _digest(f"{cache_key(self.game)} {self.positions.digest}", self.splitting.parts)

    @property
    def test_digest(self) -> str:
        is_test = self.splitting.parts == TEST
        return _digest(f"{cache_key(self.game)} {self.positions.digest}", is_test)

    @cached_property
    def digest(self) -> str:
        """A hash of the contents, whichever library version wrote the files."""
        labels, split = self.labelling.probabilities, self.splitting
        return _digest(self.positions.digest, labels, split.parts, split.sampling)


def _digest(text: str, *arrays: NDArray[Any]) -> str:
    digest = hashlib.sha256(text.encode())
    for each in arrays:
        digest.update(each.data)
    return digest.hexdigest()


def make_dataset(
    game: Game, listing: PositionsConfig, labels: LabelConfig, split: SplitConfig, seed: int
) -> Dataset:
    """Run the stages enumerate, label and split in memory."""
    positions = enumerate_positions(game, listing, seed)
    labelling = make_labels(game, positions.boards, labels, seed)
    return Dataset(positions, labelling, split_positions(positions, split, seed, labels.moves_file))


def exact_dataset(game: Game, boards: Boards, labelling: LabelConfig) -> Dataset:
    """These very rows, repeats included, labelled by the solver and all in one part."""
    require(len(boards) > 0, "There are no boards. Give at least one.")
    oracle(game).require_answers()
    each_once, parts = np.ones(len(boards)), np.full(len(boards), TRAIN, dtype=np.int8)
    positions, split = Positions.of(game, GIVEN, boards, each_once), Split(parts, each_once, {})
    return Dataset(positions, make_labels(game, boards, labelling), split)
