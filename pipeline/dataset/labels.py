"""Move probabilities for each position, from the solver, from MCTS or from the article's file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.dataset.article_labels import article_labels
from pipeline.dataset.parquet import board_column, open_table, per_cell_column, write_table
from pipeline.dataset.positions import Positions
from pipeline.errors import require, require_choice, require_range
from pipeline.files import file_digest
from pipeline.game.boards import Boards
from pipeline.game.policy import uniform_over
from pipeline.game.rules import Game
from pipeline.progress import bar
from pipeline.search.kernels import thread_count
from pipeline.search.mcts import Search, root_visits
from pipeline.search.solver import solve

Probabilities = NDArray[np.float32]

_PLAYOUTS_PER_UPDATE = 10_000_000
_LOOKUPS_PER_UPDATE = 1 << 16


@dataclass(frozen=True)
class Labelling:
    kind: str = "minimax"
    moves: str = "optimal"  # minimax: share evenly among the `optimal` or the `fastest` moves
    iterations: int = Search.iterations
    playouts: int = Search.playouts
    exploration: float = Search.exploration
    shards: int = 1
    shard: int | None = None
    path: str | None = None

    def __post_init__(self) -> None:
        require_choice("labels.kind", self.kind, ("minimax", "mcts", "file"))
        require_choice("labels.moves", self.moves, ("optimal", "fastest"))
        require_range("labels.shards", self.shards, 1, 10_000)
        require_range("labels.shard", self.shard or 0, 0, self.shards - 1)
        require(
            self.kind != "file" or Path(self.path or "").is_file(),
            f"labels=file found no file at {self.path}. Give labels.path=FILE.pkl.",
        )
        self.search()

    def search(self) -> Search:
        return Search(self.iterations, self.playouts, self.exploration)

    def identity(self, seed: int) -> dict[str, Any]:
        """All that decides the labels, and nothing that does not."""
        if self.kind == "minimax":
            return {"kind": self.kind, "moves": self.moves}
        if self.kind == "file":
            return {"kind": self.kind, "sha256": file_digest(Path(self.path or ""))}
        options = ("kind", "iterations", "playouts", "exploration")
        return {name: getattr(self, name) for name in options} | {"seed": seed}


@dataclass(frozen=True)
class Labels:
    probabilities: Probabilities  # (n, cells)
    settings: dict[str, Any]


def label_boards(
    game: Game, boards: Boards, settings: Labelling, seed: int = 0, threads: int | None = None
) -> Labels:
    if settings.kind == "file":
        return Labels(article_labels(Path(settings.path or ""), game, boards), settings.identity(0))
    step = _LOOKUPS_PER_UPDATE
    if settings.kind == "mcts":
        step = _PLAYOUTS_PER_UPDATE // (settings.iterations * settings.playouts) + thread_count()
    probabilities = np.empty(boards.shape, dtype=np.float32)
    with bar(len(boards), "label", "position") as progress:
        for start in range(0, len(boards), step):
            part = boards[start : start + step]
            probabilities[start : start + step] = _label(game, part, settings, seed, threads)
            progress.update(len(part))
    return Labels(probabilities, settings.identity(seed))


def _label(
    game: Game, boards: Boards, settings: Labelling, seed: int, threads: int | None
) -> NDArray[np.float64]:
    if settings.kind == "mcts":
        return root_visits(game, boards, settings.search(), seed, threads) / settings.iterations
    exact = solve(game).moves(boards)
    return uniform_over(exact.fastest if settings.moves == "fastest" else exact.optimal)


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
