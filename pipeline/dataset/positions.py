"""The positions of a dataset: all of them, one per symmetry class, a sample, or a user's own."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from pipeline.dataset.parquet import (
    StoredTable,
    board_column,
    open_table,
    per_cell_column,
    write_table,
)
from pipeline.dataset.sampling import sample_from_games, sample_positions
from pipeline.errors import require, require_range
from pipeline.game.boards import (
    Boards,
    board_count,
    class_keys,
    expand_classes,
    lengths,
    split_keys,
)
from pipeline.game.data_file import DataFile
from pipeline.game.rules import Game
from pipeline.runtime.inputs import ConfigWithInputs, Input
from pipeline.runtime.process import require_memory
from pipeline.runtime.validation import build, one_of
from pipeline.search.oracle import oracle
from pipeline.search.tables.layout import all_classes

SAMPLES = ("sample", "games")  # uniform within each length, or from games of mixed skill
GIVEN = "given"  # by the user, in a file or an array
COVERAGES = ("positions", "classes", *SAMPLES)
ALL = slice(None)

_MAX_SMALL = 20_000
_MAX_POSITIONS = 250_000
_MAX_CLASSES = 2_000_000
# Peak memory of a labelled row, over all stages.
_BYTES_PER_CELL = {"positions": 40, "classes": 40, "sample": 40, "games": 16}
_BYTES_PER_FILE_BYTE = 30


@dataclass(frozen=True)
class PositionsConfig(ConfigWithInputs):
    """The keys of `conf/positions/`, which holds their defaults and meanings."""

    store: Annotated[str, one_of("auto", *COVERAGES)]
    per_length: int | tuple[int, ...]
    file: DataFile | None = None  # that of `positions.path`, or else of `labels=file`

    @classmethod
    def from_keys(cls, keys: Mapping[str, Any], moves_file: DataFile | None) -> "PositionsConfig":
        file, others = DataFile.split_keys(keys, "positions")
        return build(cls, others | {"file": file or moves_file}, "positions.")

    def inputs(self) -> list[Input]:
        return [self.file.checked_path()] if self.file else []

    def __post_init__(self) -> None:
        counts = self.per_length if isinstance(self.per_length, tuple) else (self.per_length,)
        for count in (max(counts, default=0), *filter(None, counts)):
            require_range("positions.per_length", count, 1, 10_000_000)

    def draws(self, game: Game) -> tuple[int, ...]:
        """The size of a sample at each game length."""
        if isinstance(self.per_length, int):
            return (self.per_length,) * game.cells
        require(
            len(self.per_length) == game.cells and self.store == "games",
            f"A list as positions.per_length needs positions.store=games, and {game.cells} numbers "
            f"on {game}: one for each length from 0.",
        )
        return self.per_length

    def bytes_needed(self, game: Game) -> int:
        """Estimate the peak memory of a run, over all stages."""
        if self.file:
            return Path(self.file.path).stat().st_size * _BYTES_PER_FILE_BYTE
        store, rows = self._store(game), open_board_bound(game)
        if store in SAMPLES:
            rows = min(rows, sum(self.draws(game)))
        elif store == "classes":
            rows //= len(game.symmetries)
        return rows * game.cells * _BYTES_PER_CELL[store]

    def _store(self, game: Game) -> str:
        return coverage_by_size(game) if self.store == "auto" else self.store

    def coverage(self, game: Game) -> str:
        """What will be stored for this game. Refuses what does not fit in memory."""
        if self.file:
            return GIVEN
        store, remedy = self._store(game), "Use positions.store=sample, and a small per_length."
        require_memory(self.bytes_needed(game), f"Storing the {store} of {game}", remedy)
        if store not in SAMPLES:
            oracle(game).require_table()
        return store


def open_board_bound(game: Game) -> int:
    """An upper bound on the number of positions: the boards that are not full."""
    return sum(board_count(game, length) for length in range(game.cells))


def is_small(game: Game) -> bool:
    """Whether grading a net on every position takes only a moment."""
    return open_board_bound(game) <= _MAX_SMALL


def coverage_by_size(game: Game) -> str:
    """What `positions.store=auto` stores for this game."""
    if open_board_bound(game) <= _MAX_POSITIONS:
        return "positions"
    classes = open_board_bound(game) // len(game.symmetries)
    return "classes" if oracle(game).has_table and classes <= _MAX_CLASSES else "sample"


@dataclass(frozen=True)
class Positions:
    game: Game
    coverage: str  # one of COVERAGES, or GIVEN
    boards: Boards
    classes: NDArray[np.int64]  # (n,): each row's symmetry class, numbered from 0
    weights: NDArray[np.float64]  # (n,): how many positions, draws or rows of a file it stands for
    source: dict[str, Any] | None = None  # of a file: its `name`, and what `PooledRows` sums up

    @classmethod
    def of(cls, game: Game, coverage: str, boards: Boards, weights: NDArray[Any]) -> "Positions":
        classes = np.unique(class_keys(game, boards), return_inverse=True)[1]
        return cls(game, coverage, boards, classes, weights)

    def __len__(self) -> int:
        return len(self.boards)

    @cached_property
    def lengths(self) -> NDArray[np.int64]:
        return lengths(self.boards)

    @cached_property
    def line_classes(self) -> NDArray[np.int64]:
        """(n,): as `classes`, under every symmetry of the lines. Some boards have more of those
        than rotations and reflections, and a line net cannot tell such positions apart."""
        group, is_whole = self.game.line_group
        if is_whole and len(group) == len(self.game.symmetries):
            return self.classes
        return np.unique(split_keys(self.game, self.boards), return_inverse=True)[1]

    @cached_property
    def digest(self) -> str:
        """A hash of the boards in order, by which label and split files refer to them."""
        return hashlib.sha256(self.boards.tobytes()).hexdigest()

    @property
    def file(self) -> DataFile | None:
        """How the file that they are from was read."""
        if not self.source:
            return None
        keys = {key: value for key, value in self.source["read"].items() if key != "sha256"}
        return build(DataFile, keys | {"group": self.source.get("group", "labels")})

    @property
    def is_sample(self) -> bool:
        """Whether it holds only some of the game's positions."""
        return self.coverage in (*SAMPLES, GIVEN)

    @property
    def counts(self) -> NDArray[np.float64]:
        """(n,): each row's weight in counts of positions: its class's size, or 1 in a sample."""
        return np.ones(len(self)) if self.is_sample else self.weights

    def write_file(
        self, path: Path, kind: str, columns: dict[str, Any], rows: slice = ALL, **header: Any
    ) -> None:
        """Write a data file with these positions' boards as its first column."""
        columns = {"board": board_column(self.boards[rows]), **columns}
        write_table(path, kind, self.game, columns, positions=self.digest, **header)

    def open_file(self, path: Path, kind: str) -> StoredTable:
        """Open a label or split file, and check that it was made for these positions."""
        stored = open_table(path, kind, self.game)
        stored.require(stored.header.get("positions") == self.digest, "is for other positions")
        return stored


def enumerate_positions(game: Game, settings: PositionsConfig, seed: int = 0) -> Positions:
    if file := settings.file:
        from pipeline.dataset.file_rows import read_file  # the default run does without it

        rows = read_file(file, game, anew=True)
        named = {"name": Path(file.path).name, "group": file.group, "read": file.identity()}
        positions = Positions.of(game, GIVEN, rows.boards, rows.counts)
        return replace(positions, source=named | rows.summary)
    coverage = settings.coverage(game)
    if coverage == "games":
        return Positions.of(game, coverage, *sample_from_games(game, settings.draws(game), seed))
    if coverage == "sample":
        return Positions.of(game, coverage, *sample_positions(game, settings.draws(game)[0], seed))
    boards, sizes = all_classes(game)
    if coverage == "classes":
        return Positions(game, coverage, boards, np.arange(len(boards)), sizes.astype(np.float64))
    boards, distinct = expand_classes(game, boards)
    classes = distinct // len(game.symmetries)
    return Positions(game, coverage, boards, classes, np.ones(len(distinct)))


def save_positions(positions: Positions, path: Path, settings: PositionsConfig, seed: int) -> None:
    columns = {
        "cells": per_cell_column(positions.boards),
        "length": positions.lengths.astype(np.int8),
        "class_id": positions.classes,
        "weight": positions.weights,
    }
    config = {"store": settings.store, "per_length": settings.per_length}
    config |= {"seed": seed} if positions.is_sample else {}
    header = {"source": positions.source} if positions.coverage == GIVEN else {"settings": config}
    positions.write_file(path, "positions", columns, ALL, coverage=positions.coverage, **header)


def load_positions(path: Path, game: Game) -> Positions:
    stored = open_table(path, "positions", game)
    positions = Positions(
        game,
        stored.header.get("coverage", ""),
        stored.column("cells", np.int8, per_cell=True),
        stored.column("class_id", np.int64),
        stored.column("weight", np.float64),
        stored.header.get("source"),
    )
    stored.require(
        positions.coverage in (*COVERAGES, GIVEN)
        and positions.digest == stored.header.get("positions")
        and bool((positions.weights > 0).all())
        and bool(((positions.classes >= 0) & (positions.classes < len(positions))).all()),
        "was changed after it was written",
    )
    return positions
