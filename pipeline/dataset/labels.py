"""Move probabilities and values for each position, and their file."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.dataset.labellers import LABELLERS, Labelling
from pipeline.dataset.parquet import board_column, open_table, per_cell_column, write_table
from pipeline.dataset.positions import Positions
from pipeline.game.boards import Boards
from pipeline.game.rules import Game
from pipeline.progress import bar
from pipeline.search.layout import is_solvable
from pipeline.search.solver import solve

_CHUNK = 1 << 16


@dataclass(frozen=True)
class Labels:
    probabilities: NDArray[np.float32]  # (n, cells)
    settings: dict[str, Any]
    # Both (n, cells), as `ExactMoves` has them; None past the solver's limit.
    move_values: NDArray[np.int8] | None = None
    move_distances: NDArray[np.int8] | None = None

    @property
    def values(self) -> NDArray[np.int8] | None:
        return None if self.move_values is None else self.move_values.max(axis=1)


def with_values(game: Game, boards: Boards, labels: Labels) -> Labels:
    """The labels with exact values, whatever their probabilities came from."""
    if labels.move_values is not None or not is_solvable(game):
        return labels
    values, distances = np.empty_like(boards), np.empty_like(boards)
    for start in range(0, len(boards), _CHUNK):
        exact = solve(game).moves(boards[start : start + _CHUNK])
        values[start : start + _CHUNK] = exact.values
        distances[start : start + _CHUNK] = exact.distances
    return replace(labels, move_values=values, move_distances=distances)


def label_boards(
    game: Game, boards: Boards, settings: Labelling, seed: int = 0, threads: int | None = None
) -> Labels:
    labeller = LABELLERS[settings.kind]
    step = labeller.chunk(settings)
    probabilities = np.empty(boards.shape, dtype=np.float32)
    with bar(len(boards), "label", "position") as progress:
        for start in range(0, len(boards), step):
            part = boards[start : start + step]
            probabilities[start : start + step] = labeller.label(
                game, part, settings, seed, threads
            )
            progress.update(len(part))
    return Labels(probabilities, settings.identity(seed))


def save_labels(
    labels: Labels, path: Path, positions: Positions, rows: slice = slice(None)
) -> None:
    """`rows` says which of the positions a shard covers."""
    columns = {
        "board": board_column(positions.boards[rows]),
        "probabilities": per_cell_column(labels.probabilities),
    }
    if labels.move_values is not None and labels.move_distances is not None:
        columns |= {
            "value": labels.values,
            "move_values": per_cell_column(labels.move_values),
            "move_distances": per_cell_column(labels.move_distances),
        }
    write_table(
        path,
        "labels",
        positions.game,
        columns,
        settings=labels.settings,
        positions=positions.digest,
    )


def load_labels(path: Path, positions: Positions, rows: slice = slice(None)) -> Labels:
    stored = open_table(path, "labels", positions.game)
    stored.require(stored.header.get("positions") == positions.digest, "is for other positions")
    probabilities = stored.column("probabilities", np.float32, per_cell=True)
    stored.require(
        len(probabilities) == len(positions.boards[rows])
        and bool((probabilities >= 0).all())
        and np.allclose(probabilities.sum(axis=1), 1, atol=1e-3),
        "does not hold one set of probabilities per position",
    )
    labels = Labels(probabilities, stored.header.get("settings", {}))
    if "move_values" not in stored.names:
        return labels
    values, distances = (
        stored.column(name, np.int8, per_cell=True) for name in ("move_values", "move_distances")
    )
    legal = positions.game.legal_moves(positions.boards[rows])
    stored.require(np.array_equal((values >= -1) & (values <= 1), legal), "has damaged values")
    return replace(labels, move_values=values, move_distances=distances)
