"""Assign positions to training, validation and test, and balance training by game length."""

import json
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from pipeline.dataset.positions import Positions
from pipeline.errors import require, require_range
from pipeline.game.boards import Boards, Mask, board_keys, first_of_each, split_keys
from pipeline.game.data_file import DataFile
from pipeline.game.rules import Game
from pipeline.runtime.files import file_digest
from pipeline.runtime.inputs import ConfigWithInputs, Input
from pipeline.runtime.validation import Fraction, Several, build, one_of

PARTS = ("train", "validation", "test")
TRAIN, VALIDATION, TEST = range(3)

_FEWEST_TO_TEST = 3  # classes of one length
_STREAM = 1  # keeps these draws apart from others that use the same seed


@dataclass(frozen=True)
class SplitConfig(ConfigWithInputs):
    """The keys of `conf/split/`, which holds their defaults and meanings."""

    by: Annotated[str, one_of("class", "position")]
    train_fraction: float
    validation_share: Fraction
    test_fraction: Fraction | None
    quota: bool
    weights: bool
    folds: int | None
    fold: int | None
    exclude: Several[str] | None
    test_lengths: Several[int] | None

    def __post_init__(self) -> None:
        require(
            0 < self.train_fraction <= 1,
            f"split.train_fraction is {self.train_fraction}; give a number above 0, at most 1.",
        )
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
            require(bool(self.test_lengths), "split.test_lengths is empty. Give some, as in [0,1].")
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

    def inputs(self) -> list[Input]:
        """List the files of `exclude`, searching folders recursively."""
        files: list[Input] = []
        for path in map(Path, self.exclude or ()):
            found = list(filter(Path.is_file, [path, *sorted(path.rglob("[!.]*"))]))
            require(bool(found), f"split.exclude found no file at {path}. Give files of boards.")
            files += found
        return files

    def excluded_boards(self, game: Game, like: DataFile | None) -> Boards:
        """The files of `exclude`, each read as the file `like` is."""
        boards = [np.empty((0, game.cells), dtype=np.int8)]
        for path in self.input_files():
            from pipeline.dataset.file_rows import read_boards  # the default run does without it

            boards.append(read_boards(replace(like or DataFile(), path=str(path)), game))
        return np.concatenate(boards)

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

    def require_fit(self, total: int, coverage: str) -> None:
        """For `total` classes or positions, stored in this way."""
        require(
            self.by == "class" or coverage != "classes",
            "split.by=position needs every position stored. Add positions.store=positions.",
        )
        require((self.folds or 0) <= total, f"There are only {total:,} classes. Lower split.folds.")
        require(
            round(self.train_fraction * total) > 0 and self.test_size(total) < total,
            f"No {self.by} of {total:,} would train. Raise split.train_fraction.",
        )

    def test_size(self, total: int) -> int:
        if self.test_fraction is not None:
            return round(self.test_fraction * total)
        held_out = total - round(self.train_fraction * total)
        return held_out - int(self.validation_share * held_out)


@dataclass(frozen=True)
class Split:
    parts: NDArray[np.int8]  # (n,): an index into PARTS
    sampling: NDArray[np.float64]  # (n,): the probability of being drawn in training
    settings: dict[str, Any]


def split_positions(
    positions: Positions, settings: SplitConfig, seed: int = 0, like: DataFile | None = None
) -> Split:
    """Assign whole classes, or single positions, to the parts, and weight the training rows.

    `split.exclude` is read as the file `like` is, by default the one that the positions are from.
    """
    units = positions.line_classes if settings.by == "class" else np.arange(len(positions))
    lengths = np.zeros(units.max() + 1, dtype=np.int64)
    lengths[units] = positions.lengths
    settings.require_fit(len(lengths), positions.coverage)
    rng = np.random.default_rng([seed, _STREAM])
    parts = _assign(lengths, _draw_test(lengths, settings, rng), settings, rng)[units]
    header = settings.identity() | {"seed": seed}
    if settings.exclude:
        header |= _exclude(parts, positions, settings, like or positions.file)
    sampling = np.where(parts == TRAIN, positions.weights, 0)
    if settings.weights:  # every game length gets the same total weight
        per_length = np.bincount(positions.lengths, sampling)[positions.lengths]
        sampling = np.divide(sampling, per_length, out=sampling, where=parts == TRAIN)
    return Split(parts, sampling / sampling.sum(), header)


def _draw_test(lengths: NDArray[np.int64], settings: SplitConfig, rng: np.random.Generator) -> Mask:
    """Which classes or positions are in the test, given their game lengths."""
    if settings.test_lengths:
        is_test = np.isin(lengths, settings.test_lengths)
        require(
            bool(is_test.any() and not is_test.all()),
            f"split.test_lengths holds {'all' if is_test.any() else 'none'} of these positions, "
            f"whose lengths run from {lengths.min()} to {lengths.max()}. Choose others.",
        )
        return is_test
    order, size = rng.permutation(len(lengths)), settings.test_size(len(lengths))
    if settings.folds:  # dealing round-robin in order of length spreads each length over the folds
        chosen = order[np.argsort(lengths[order], kind="stable")][settings.fold :: settings.folds]
    elif settings.by == "position":  # as in the article, without regard to length
        chosen = order[len(order) - size :]
    else:  # one of each length that can spare it, and then each length in proportion to its size
        ranks, sizes = _rank_within_length(lengths[order]), np.bincount(lengths)[lengths[order]]
        turns = np.select([sizes < _FEWEST_TO_TEST, ranks == 0], [1, 0], (ranks + 0.5) / sizes)
        size = size and max(size, int(np.count_nonzero(turns == 0)))
        chosen = order[np.argsort(turns, kind="stable")[:size]]
    return np.isin(np.arange(len(lengths)), chosen)


def _assign(
    lengths: NDArray[np.int64], is_test: Mask, settings: SplitConfig, rng: np.random.Generator
) -> NDArray[np.int8]:
    """Draw the training part from what the test leaves. The rest validates."""
    pool = rng.permutation(np.flatnonzero(~is_test))
    if settings.quota:
        # Round-robin over the lengths, so that each is as evenly represented as it can be.
        pool = pool[np.argsort(_rank_within_length(lengths[pool]), kind="stable")]
    total = len(pool) if settings.test_lengths else len(lengths)
    size = len(pool) if settings.folds else max(round(settings.train_fraction * total), 1)
    parts = np.where(is_test, TEST, VALIDATION).astype(np.int8)
    parts[pool[:size]] = TRAIN
    return parts


def _exclude(
    parts: NDArray[np.int8], positions: Positions, settings: SplitConfig, like: DataFile | None
) -> dict[str, int]:
    """Move the boards of `split.exclude` to the test, and count them."""
    keys = partial(split_keys, positions.game) if settings.by == "class" else board_keys
    given = settings.excluded_boards(positions.game, like)
    given = given[first_of_each(board_keys(given))]
    own_keys, given_keys = keys(positions.boards), keys(given)
    is_excluded = np.isin(own_keys, given_keys)
    require(
        bool(is_excluded.any()),
        f"None of the {len(given):,} boards of split.exclude is among the positions. Check how its "
        "files are read, or leave it out.",
    )
    parts[is_excluded] = TEST
    require(TRAIN in parts, "split.exclude leaves nothing to train on. Exclude fewer boards.")
    units = positions.classes if settings.by == "class" else np.arange(len(positions))
    return {
        f"excluded_{settings.unit}": len(np.unique(units[is_excluded])),
        "exclude_boards": len(given),
        "exclude_matched": int(np.isin(given_keys, own_keys).sum()),
    }


def _rank_within_length(lengths: NDArray[np.int64]) -> NDArray[np.int64]:
    ranks = np.empty_like(lengths)
    for length in np.unique(lengths):
        ranks[lengths == length] = np.arange(np.count_nonzero(lengths == length))
    return ranks


def describe_split(positions: Positions, split: Split) -> dict[str, Any]:
    """Count each part."""
    summary: dict[str, Any] = {}
    rows = {name: split.parts == index for index, name in enumerate(PARTS)}
    for name, chosen in (rows | {"all": np.ones(len(positions), dtype=bool)}).items():
        first = np.unique(positions.classes[chosen], return_index=True)[1]
        by_length = np.bincount(positions.lengths[chosen][first], minlength=positions.game.cells)
        summary[name] = {
            "positions": round(positions.counts[chosen].sum()),
            "classes": len(first),
            "classes_by_length": by_length.tolist(),
        }
    return summary | {"leak": leak(positions, split, TRAIN)}


def leak(positions: Positions, split: Split, part: int) -> float | None:
    """The fraction of the test's rows with a symmetric position in `part`; None without a test."""
    tested, others = (positions.line_classes[split.parts == each] for each in (TEST, part))
    return float(np.isin(tested, others).mean()) if len(tested) else None


def stored_split(text: str | None, default: SplitConfig) -> tuple[SplitConfig, int]:
    """The config and the seed in a split's settings as JSON, less the files that it excluded."""
    try:
        keys = json.loads(text or "")
        own = {key: keys.get(key) for key in asdict(default)} | {"exclude": None}
        return build(SplitConfig, own), abs(int(keys["seed"]))
    except (ValueError, KeyError, TypeError, AttributeError):  # an older net, or a caller's split
        return default, 0


def part_numbers(names: NDArray[Any]) -> NDArray[np.int8]:
    """Indices into PARTS, and -1 for any other name."""
    return np.select([names == name for name in PARTS], range(len(PARTS)), -1).astype(np.int8)


def save_split(split: Split, path: Path, positions: Positions) -> None:
    columns = {"split": pa.array(PARTS).take(split.parts), "sampling_weight": split.sampling}
    positions.write_file(path, "split", columns, settings=split.settings)


def load_split(path: Path, positions: Positions) -> Split:
    stored = positions.open_file(path, "split")
    parts = part_numbers(stored.column("split", object))
    sampling = stored.column("sampling_weight", np.float64)
    stored.require(
        len(parts) == len(positions)
        and bool((parts >= 0).all() and (parts == TRAIN).any())
        and np.array_equal(sampling > 0, parts == TRAIN),
        "was changed after it was written",
    )
    return Split(parts, sampling, stored.header.get("settings", {}))
