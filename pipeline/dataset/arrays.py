"""A caller's own arrays, as the positions, labels and split of a dataset."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.dataset.labels import Labels, with_values
from pipeline.dataset.pooling import checked_labels, pooled
from pipeline.dataset.positions import GIVEN, Positions
from pipeline.dataset.split import PARTS, TRAIN, Split, part_numbers
from pipeline.errors import InputError, require
from pipeline.game.boards import Boards, as_array, board_keys, checked_positions, per_cell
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
    first, totals, means = pooled(boards, weights, labels)
    positions = Positions.of(game, GIVEN, boards[first], totals)
    parts = _parts(split, boards)[first]
    own = Labels(means, {"kind": "arrays", "observed": True})
    sampling = np.where(parts == TRAIN, positions.weights, 0)
    splitting = Split(parts, sampling / (sampling.sum() or 1), {"by": "arrays"})
    return positions, with_values(game, positions.boards, own), splitting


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


def _parts(split: Any, boards: Boards) -> NDArray[np.int8]:
    names = np.full(len(boards), "train") if split is None else np.asarray(split, str)
    require(
        names.shape == (len(boards),) and bool(np.isin(names, PARTS).all()),
        f"split must hold one of {', '.join(PARTS)} for each board.",
    )
    _, first, inverse = np.unique(board_keys(boards), return_index=True, return_inverse=True)
    for row in np.flatnonzero(names != names[first][inverse])[:1]:
        raise InputError(
            f"Rows {first[inverse[row]]} and {row} have the same board in two parts of the split. "
            "Put all rows of a board in one part."
        )
    return part_numbers(names)
