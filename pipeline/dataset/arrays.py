"""A caller's own arrays, as the positions, labels and split of a dataset."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.dataset.labels import Labels, with_values
from pipeline.dataset.pooling import Repeats, checked_labels
from pipeline.dataset.positions import GIVEN, Positions
from pipeline.dataset.split import PARTS, TRAIN, Split
from pipeline.errors import InputError, require
from pipeline.game.boards import as_array, checked_positions, per_cell
from pipeline.game.rules import Game


def pool_arrays(
    game: Game, boards: Any, labels: Any, weights: Any, split: Any
) -> tuple[Positions, Labels, Split]:
    """`Dataset.from_arrays` describes the arguments."""
    boards = checked_positions(game, boards)
    require(len(boards) > 0, "There are no boards. Give at least one.")
    labels = checked_labels(game, _move_weights(game, labels, len(boards)), boards, "labels")
    weights = np.ones(len(boards)) if weights is None else _numbers(weights, "weights")
    require(
        weights.shape == (len(boards),) and bool((np.isfinite(weights) & (weights > 0)).all()),
        f"weights must hold a number above 0 for each of the {len(boards):,} boards.",
    )
    repeats = Repeats.of(boards)
    positions = Positions.of(game, GIVEN, boards[repeats.first], repeats.totals(weights))
    pooled = Labels(repeats.mean(labels, weights), {"kind": "arrays", "observed": True})
    parts = _parts(split, repeats)
    sampling = np.where(parts == TRAIN, positions.weights, 0)
    splitting = Split(parts, sampling / (sampling.sum() or 1), {"by": "arrays"})
    return positions, with_values(game, positions.boards, pooled), splitting


def _numbers(values: Any, name: str) -> NDArray[np.float64]:
    try:
        return as_array(values).astype(np.float64)
    except (TypeError, ValueError, RuntimeError):
        raise InputError(f"{name} must be an array of numbers.") from None


def _move_weights(game: Game, labels: Any, count: int) -> NDArray[Any]:
    numbers, moves = _numbers(labels, "labels"), len(game.stacks)
    if numbers.shape == (count,):
        require(
            bool(np.isin(numbers, range(moves)).all()),
            f"As {game.move_word}s, labels must be whole numbers from 0 to {moves - 1}.",
        )
        numbers = np.eye(moves)[numbers.astype(int)]
    require(
        numbers.shape in ((count, moves), (count, game.cells)),
        f"labels has the shape {numbers.shape}. Give ({count},) or ({count}, {moves}).",
    )
    return per_cell(game, numbers)


def _parts(split: Any, repeats: Repeats) -> NDArray[np.int8]:
    names = np.full(len(repeats.inverse), "train") if split is None else np.asarray(split, str)
    require(
        names.shape == repeats.inverse.shape and bool(np.isin(names, PARTS).all()),
        f"split must hold one of {', '.join(PARTS)} for each board.",
    )
    parts = np.select([names == name for name in PARTS], range(len(PARTS))).astype(np.int8)
    leaks = np.flatnonzero(parts != parts[repeats.first][repeats.inverse])
    for row in leaks[:1]:
        raise InputError(
            f"Rows {repeats.first[repeats.inverse[row]]} and {row} have the same board in two "
            "parts of the split. Put all rows of a board in one part."
        )
    return np.asarray(parts[repeats.first])
