"""The training targets: move probabilities and exact values for each position."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.dataset.labellers import LabelConfig, labeller
from pipeline.dataset.parquet import per_cell_column
from pipeline.dataset.positions import ALL, Positions
from pipeline.game.boards import Boards
from pipeline.game.policy import normalised
from pipeline.game.rules import Game
from pipeline.runtime.progress import chunks
from pipeline.search.oracle import oracle
from pipeline.search.tables.solver import ExactMoves

Rows = slice | NDArray[np.intp]

_ARRAYS = ("probabilities", "move_values", "move_distances")


@dataclass(frozen=True)
class Labels:
    probabilities: NDArray[np.float32]  # (n, cells)
    settings: dict[str, Any]  # what they were made with, for the file's header
    # Both (n, cells), as `ExactMoves` has them. A search gives distances only if labels need them.
    move_values: NDArray[np.int8] | None = None
    move_distances: NDArray[np.int8] | None = None

    @classmethod
    def assemble(cls, count: int, pieces: Iterable[tuple[Rows, "Labels"]]) -> "Labels":
        """Assemble `count` rows from (rows, labels) pieces that cover them all."""
        arrays: dict[str, Any] = {}
        for rows, piece in pieces:
            for name in _ARRAYS:
                if (part := getattr(piece, name)) is not None:
                    if name not in arrays:
                        arrays[name] = np.empty((count, part.shape[1]), part.dtype)
                    arrays[name][rows] = part
        return cls(settings=piece.settings, **arrays)

    @property
    def values(self) -> NDArray[np.int8] | None:
        return None if self.move_values is None else self.move_values.max(axis=1)

    @property
    def are_observed(self) -> bool:
        """Whether they are someone's own moves, from a file or arrays, and not a labeller's."""
        return bool(self.settings.get("observed"))

    def take(self, rows: Rows) -> "Labels":
        return self.mapped(lambda array: array[rows])

    def mapped(self, change: Callable[[NDArray[Any]], NDArray[Any]]) -> "Labels":
        present = {name: getattr(self, name) for name in _ARRAYS}
        changed: dict[str, Any] = {k: change(v) for k, v in present.items() if v is not None}
        return replace(self, **changed)

    def with_exact(self, exact: ExactMoves) -> "Labels":
        distances = exact.distances.astype(np.int8) if exact.has_distances else None
        return replace(self, move_values=exact.values, move_distances=distances)

    def exact(self, game: Game, boards: Boards) -> ExactMoves | None:
        """Exact move values for these labels' boards, or None if they would need a search."""
        if oracle(game).has_table:
            return oracle(game).moves(boards)
        if self.move_values is None:
            return None
        return ExactMoves.from_values(boards, self.move_values, self.move_distances)


def are_optimal_moves(settings: Mapping[str, Any]) -> bool:
    """Whether labels with these settings make top-move accuracy the same as optimality."""
    return (settings.get("kind"), settings.get("moves")) == ("minimax", "optimal")


def make_labels(game: Game, boards: Boards, config: LabelConfig, seed: int = 0) -> Labels:
    """Label boards with move probabilities, and with exact values if those are affordable."""
    label, identity = labeller(game, config, seed), config.identity(seed)

    def piece(boards: Boards) -> Labels:
        if label and not config.gives_values(game):
            return Labels(label(boards).astype(np.float32), identity)
        exact = oracle(game).moves(boards, config.needs_distances)
        best = exact.fastest if config.needs_distances else exact.optimal
        probabilities = label(boards) if label else normalised(best)
        return Labels(probabilities.astype(np.float32), identity).with_exact(exact)

    parts = chunks(max(len(boards), 1), config.chunk_size, "label", "position")
    return Labels.assemble(len(boards), ((rows, piece(boards[rows])) for rows in parts))


def with_values(game: Game, boards: Boards, labels: Labels) -> Labels:
    """Add exact values from the solver's table to labels whose file has none."""
    is_needed = labels.move_values is None and oracle(game).has_table
    return labels.with_exact(oracle(game).moves(boards)) if is_needed else labels


def save_labels(labels: Labels, path: Path, positions: Positions, rows: slice = ALL) -> None:
    """Write the labels file. For a shard, `rows` says which of the positions it covers."""
    columns = {"probabilities": per_cell_column(labels.probabilities)}
    if labels.move_values is not None:
        columns |= {"value": labels.values, "move_values": per_cell_column(labels.move_values)}
    if labels.move_distances is not None:
        columns["move_distances"] = per_cell_column(labels.move_distances)
    positions.write_file(path, "labels", columns, rows, settings=labels.settings)


def load_labels(path: Path, positions: Positions, rows: slice = ALL) -> Labels:
    stored = positions.open_file(path, "labels")
    probabilities = stored.column("probabilities", np.float32, per_cell=True)
    stored.require(
        len(probabilities) == len(positions.boards[rows])
        and bool((probabilities >= 0).all())
        and np.allclose(probabilities.sum(axis=1), 1, atol=1e-3),
        "does not hold one set of probabilities per position",
    )
    values = distances = None
    if "move_values" in stored.names:
        values = stored.column("move_values", np.int8, per_cell=True)
        legal = positions.game.legal_moves(positions.boards[rows])
        stored.require(np.array_equal((values >= -1) & (values <= 1), legal), "has damaged values")
        if "move_distances" in stored.names:
            distances = stored.column("move_distances", np.int8, per_cell=True)
    return Labels(probabilities, stored.header.get("settings", {}), values, distances)
