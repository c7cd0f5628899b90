"""Move probabilities for each position, and their file."""

from dataclasses import dataclass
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


@dataclass(frozen=True)
class Labels:
    probabilities: NDArray[np.float32]  # (n, cells)
    settings: dict[str, Any]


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
    return Labels(probabilities, stored.header.get("settings", {}))
