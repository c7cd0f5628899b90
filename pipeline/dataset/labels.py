"""Move probabilities and values for each position, and their file."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.dataset.labellers import LABELLERS, LabelConfig
from pipeline.dataset.parquet import board_column, open_table, per_cell_column, write_table
from pipeline.dataset.positions import Positions
from pipeline.game.boards import Boards
from pipeline.game.rules import Game
from pipeline.runtime.progress import bar
from pipeline.search.oracle import oracle
from pipeline.search.tables.solver import ExactMoves

Rows = slice | NDArray[np.intp]

_CHUNK = 1 << 16
_ARRAYS = ("probabilities", "move_values", "move_distances")


@dataclass(frozen=True)
class Labels:
    probabilities: NDArray[np.float32]  # (n, cells)
    settings: dict[str, Any]
    # Both (n, cells), as `ExactMoves` has them. A search gives distances only if labels need them.
    move_values: NDArray[np.int8] | None = None
    move_distances: NDArray[np.int8] | None = None

    @classmethod
    def gathered(cls, count: int, pieces: Iterable[tuple[Rows, "Labels"]]) -> "Labels":
        """Of `count` positions, from pieces that cover them all."""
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

    def take(self, rows: Rows) -> "Labels":
        return self.mapped(lambda array: array[rows])

    def mapped(self, change: Callable[[NDArray[Any]], NDArray[Any]]) -> "Labels":
        present = {name: getattr(self, name) for name in _ARRAYS}
        changed: dict[str, Any] = {k: change(v) for k, v in present.items() if v is not None}
        return replace(self, **changed)

    def exact(self, game: Game, boards: Boards) -> ExactMoves | None:
        """The truth about the boards that these labels are for, if it takes no search."""
        if oracle(game).has_table:
            return oracle(game).moves(boards)
        if self.move_values is None:
            return None
        return ExactMoves.from_values(boards, self.move_values, self.move_distances)


def make_labels(game: Game, boards: Boards, settings: LabelConfig, seed: int = 0) -> Labels:
    """Probabilities, with exact values where those can be had."""
    given = None if settings.kind == "minimax" else label_boards(game, boards, settings, seed)
    if given and not settings.gives_values(game):
        return given
    made_with = given.settings if given else settings.identity(seed)

    def piece(rows: slice) -> Labels:
        exact = oracle(game).moves(boards[rows], settings.needs_distances)
        shares = given.probabilities[rows] if given else settings.exact_probabilities(exact)
        return _valued(Labels(shares.astype(np.float32), made_with), exact)

    return Labels.gathered(len(boards), ((rows, piece(rows)) for rows in _chunks(len(boards))))


def with_values(game: Game, boards: Boards, labels: Labels) -> Labels:
    """Labels from a file that has no values get them from the table."""
    if labels.move_values is not None or not oracle(game).has_table:
        return labels
    pieces = (
        (rows, _valued(labels.take(rows), oracle(game).moves(boards[rows])))
        for rows in _chunks(len(boards))
    )
    return Labels.gathered(len(boards), pieces)


def _valued(labels: Labels, exact: ExactMoves) -> Labels:
    distances = exact.distances.astype(np.int8) if exact.has_distances else None
    return replace(labels, move_values=exact.values, move_distances=distances)


def _chunks(count: int) -> Iterator[slice]:
    with bar(count, "exact values", "position") as progress:
        for start in range(0, max(count, 1), _CHUNK):
            yield slice(start, start + _CHUNK)
            progress.update(min(_CHUNK, count - start))


def label_boards(
    game: Game, boards: Boards, settings: LabelConfig, seed: int = 0, threads: int | None = None
) -> Labels:
    labeller = LABELLERS[settings.kind]
    step, made_with = labeller.chunk(settings), settings.identity(seed)
    probabilities = np.empty(boards.shape, dtype=np.float32)
    with bar(len(boards), "label", "position") as progress:
        for start in range(0, len(boards), step):
            part = boards[start : start + step]
            probabilities[start : start + step] = labeller.label(
                game, part, settings, seed, threads
            )
            progress.update(len(part))
    return Labels(probabilities, made_with)


def save_labels(
    labels: Labels, path: Path, positions: Positions, rows: slice = slice(None)
) -> None:
    """`rows` says which of the positions a shard covers."""
    columns = {
        "board": board_column(positions.boards[rows]),
        "probabilities": per_cell_column(labels.probabilities),
    }
    if labels.move_values is not None:
        columns |= {"value": labels.values, "move_values": per_cell_column(labels.move_values)}
    if labels.move_distances is not None:
        columns["move_distances"] = per_cell_column(labels.move_distances)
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
        stored.column(name, np.int8, per_cell=True) if name in stored.names else None
        for name in ("move_values", "move_distances")
    )
    assert values is not None
    legal = positions.game.legal_moves(positions.boards[rows])
    stored.require(np.array_equal((values >= -1) & (values <= 1), legal), "has damaged values")
    return replace(labels, move_values=values, move_distances=distances)
