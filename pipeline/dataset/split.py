"""Assign positions to training, validation and test, and balance training by game length."""

from dataclasses import asdict, dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from pipeline.dataset.positions import Positions
from pipeline.errors import require, require_choice, require_range
from pipeline.game.boards import Boards, board_keys, class_keys
from pipeline.game.rules import Game
from pipeline.runtime.files import file_digest
from pipeline.runtime.inputs import ConfigWithInputs

PARTS = ("train", "validation", "test")
TRAIN, VALIDATION, TEST = range(3)

_STREAM = 1  # keeps these draws apart from others that use the same seed


@dataclass(frozen=True)
class SplitConfig(ConfigWithInputs):
    """The keys of `conf/split/`, which holds their defaults and meanings."""

    by: str
    train_fraction: float
    validation_share: float
    test_fraction: float | None
    quota: bool
    weights: bool
    folds: int | None
    fold: int | None
    exclude: tuple[str, ...] | None
    test_lengths: tuple[int, ...] | None

    def __post_init__(self) -> None:
        require_choice("split.by", self.by, ("class", "position"))
        require(
            0 < self.train_fraction <= 1,
            f"split.train_fraction is {self.train_fraction}; give a number above 0, at most 1.",
        )
        require_range("split.validation_share", self.validation_share, 0, 1)
        require_range("split.test_fraction", self.test_fraction or 0, 0, 1)
        require(
            self.train_fraction + (self.test_fraction or 0) <= 1 + 1e-9,
            "split.train_fraction and split.test_fraction add up to more than 1. Lower one.",
        )
        if (self.folds, self.fold) != (None, None):
            folds = self.folds or 0
            require_range("split.folds", folds, 2, 1_000_000)
            require_range("split.fold", -1 if self.fold is None else self.fold, 0, folds - 1)
            require(self.by == "class", "Folds are of classes. Leave out split.by.")
            require(not self.exclude, "A fold trains on all the others. Leave out split.exclude.")
        if self.test_lengths is not None:
            require(
                bool(self.test_lengths), "split.test_lengths is empty. Give some, as in [0,1,2]."
            )
            require(
                (self.folds, self.test_fraction) == (None, None),
                "split.test_lengths is the whole test. Leave out folds and test_fraction.",
            )

    @property
    def unit(self) -> str:
        return "classes" if self.by == "class" else "positions"

    @property
    def has_validation(self) -> bool:
        is_rest = self.test_fraction is not None or self.test_lengths is not None
        left = 1 - self.train_fraction - (self.test_fraction or 0)
        return not self.folds and left > 1e-9 and (is_rest or self.validation_share > 0)

    def inputs(self) -> list[Any]:
        """List the files of `exclude`, searching folders recursively."""
        files = []
        for path in map(Path, self.exclude or ()):
            found = sorted(path.rglob("[!.]*")) if path.is_dir() else [path]
            require(
                any(each.is_file() for each in found),
                f"split.exclude found no file at {path}. Give files of boards, or their folder.",
            )
            files += [each for each in found if each.is_file()]
        return files

    def excluded_boards(self, game: Game) -> Boards:
        boards = (_boards_in(path, file_digest(path), game) for path in self.input_files())
        return np.concatenate([np.empty((0, game.cells), dtype=np.int8), *boards])

    def require_lengths(self, game: Game) -> None:
        for length in self.test_lengths or ():
            require_range("A length in split.test_lengths", length, 0, game.cells - 1)

    def identity(self) -> dict[str, Any]:
        """The settings that determine the split, besides the positions and the seed."""
        lists = {
            "exclude": sorted(map(file_digest, self.input_files())),
            "test_lengths": sorted(set(self.test_lengths or ())),
        }
        keys = {key: value for key, value in asdict(self).items() if key not in lists}
        return keys | {key: items for key, items in lists.items() if items}

    def sizes(self, total: int, coverage: str) -> tuple[int, int]:
        """Of `total` classes or positions, how many train and how many are reserved to test."""
        require(
            self.by == "class" or coverage != "classes",
            "split.by=position needs every position stored. Add positions.store=positions.",
        )
        require((self.folds or 0) <= total, f"There are only {total:,} classes. Lower split.folds.")
        test_size = round((self.test_fraction or 0) * total)
        train_size = min(round(self.train_fraction * total), total - test_size)
        require(
            train_size > 0, f"No {self.by} of {total:,} would train. Raise split.train_fraction."
        )
        return train_size, test_size


@dataclass(frozen=True)
class Split:
    parts: NDArray[np.int8]  # (n,): an index into PARTS
    sampling: NDArray[np.float64]  # (n,): the probability of being drawn in training
    settings: dict[str, Any]


def split_positions(positions: Positions, settings: SplitConfig, seed: int = 0) -> Split:
    """Assign whole classes, or single positions, to the parts, and weight the training rows."""
    units = positions.classes if settings.by == "class" else np.arange(len(positions))
    unit_lengths = np.zeros(units.max() + 1, dtype=np.int64)
    unit_lengths[units] = positions.lengths
    rng = np.random.default_rng([seed, _STREAM])
    assign = _assign_by_length if settings.test_lengths else _assign
    parts = assign(unit_lengths, settings, positions.coverage, rng)[units]
    header = settings.identity() | {"seed": seed}
    if settings.exclude:
        game = positions.game
        keys = partial(class_keys, game) if settings.by == "class" else board_keys
        is_excluded = np.isin(keys(positions.boards), keys(settings.excluded_boards(game)))
        parts[is_excluded] = TEST
        header[f"excluded_{settings.unit}"] = len(np.unique(units[is_excluded]))
        require(
            bool((parts == TRAIN).any()),
            "split.exclude leaves nothing to train on. Exclude fewer boards.",
        )
    sampling = np.where(parts == TRAIN, positions.weights, 0)
    if settings.weights:  # every game length gets the same total weight
        per_length = np.bincount(positions.lengths, sampling)[positions.lengths]
        sampling = np.divide(sampling, per_length, out=sampling, where=parts == TRAIN)
    return Split(parts, sampling / sampling.sum(), header)


@lru_cache(maxsize=64)
def _boards_in(path: Path, digest: str, game: Game) -> Boards:
    """`digest`, the file's hash, is only a cache key."""
    from pipeline.reading.board_files import read_positions  # the default run does without it

    return read_positions(path, game, skip_finished=True)


def _assign_by_length(
    lengths: NDArray[np.int64], settings: SplitConfig, coverage: str, rng: np.random.Generator
) -> NDArray[np.int8]:
    """The test is the `test_lengths`, and whatever else does not train validates."""
    is_test = np.isin(lengths, settings.test_lengths or ())
    require(
        bool(is_test.any() and not is_test.all()),
        f"split.test_lengths holds {'all' if is_test.any() else 'none'} of these positions, whose "
        f"lengths run from {lengths.min()} to {lengths.max()}. Choose others.",
    )
    parts = np.full(len(lengths), TEST, dtype=np.int8)
    others = _assign(lengths[~is_test], settings, coverage, rng)
    parts[~is_test] = np.where(others == TRAIN, TRAIN, VALIDATION)
    return parts


def _assign(
    lengths: NDArray[np.int64], settings: SplitConfig, coverage: str, rng: np.random.Generator
) -> NDArray[np.int8]:
    """Draw the part of each class or position, given their game lengths."""
    total = len(lengths)
    train_size, test_size = settings.sizes(total, coverage)
    pool = rng.permutation(total)
    if settings.folds:
        # Stratified: dealing round-robin in order of length spreads each length over the folds.
        held_out = pool[np.argsort(lengths[pool], kind="stable")][settings.fold :: settings.folds]
        return np.where(np.isin(np.arange(total), held_out), TEST, TRAIN).astype(np.int8)
    pool = pool[test_size:]
    if settings.quota:
        # Round-robin over the lengths, so that each is as evenly represented as it can be.
        pool = pool[np.argsort(_rank_within_length(lengths[pool]), kind="stable")]
    rest = rng.permutation(pool[train_size:])
    fraction = settings.validation_share if settings.test_fraction is None else 1
    validation_size = int(fraction * len(rest))
    parts = np.full(total, TEST, dtype=np.int8)
    parts[pool[:train_size]] = TRAIN
    parts[rest[:validation_size]] = VALIDATION
    return parts


def _rank_within_length(lengths: NDArray[np.int64]) -> NDArray[np.int64]:
    ranks = np.empty_like(lengths)
    for length in np.unique(lengths):
        ranks[lengths == length] = np.arange(np.count_nonzero(lengths == length))
    return ranks


def describe_split(positions: Positions, split: Split) -> dict[str, Any]:
    """Count each part. `leak` is the fraction of test positions whose class is in training."""
    summary: dict[str, Any] = {}
    for index, name in enumerate(PARTS):
        chosen = split.parts == index
        first = np.unique(positions.classes[chosen], return_index=True)[1]
        by_length = np.bincount(positions.lengths[chosen][first], minlength=positions.game.cells)
        summary[name] = {
            "positions": round(positions.counts[chosen].sum()),
            "classes": len(first),
            "classes_by_length": by_length.tolist(),
        }
    tested = positions.classes[split.parts == TEST]
    leaked = np.isin(tested, positions.classes[split.parts == TRAIN])
    return summary | {"leak": float(leaked.mean()) if len(tested) else None}


def save_split(split: Split, path: Path, positions: Positions) -> None:
    columns = {"split": pa.array(PARTS).take(split.parts), "sampling_weight": split.sampling}
    positions.write_file(path, "split", columns, settings=split.settings)


def load_split(path: Path, positions: Positions) -> Split:
    stored = positions.open_file(path, "split")
    names, sampling = stored.column("split", object), stored.column("sampling_weight", np.float64)
    parts = np.select([names == name for name in PARTS], list(range(3)), -1).astype(np.int8)
    stored.require(
        len(parts) == len(positions)
        and bool((parts >= 0).all() and (parts == TRAIN).any())
        and np.array_equal(sampling > 0, parts == TRAIN),
        "was changed after it was written",
    )
    return Split(parts, sampling, stored.header.get("settings", {}))
