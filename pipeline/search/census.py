"""Count and list a game's positions and their symmetry classes."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from pipeline.game.boards import Boards
from pipeline.game.rules import Game
from pipeline.search import layer_kernels
from pipeline.search.layout import layout_of

_ENTRIES_PER_BLOCK = 1 << 18


@dataclass(frozen=True)
class Census:
    """Counts by game length, from 0."""

    positions: tuple[int, ...]
    classes: tuple[int, ...]


@lru_cache(maxsize=4)
def census(game: Game) -> Census:
    positions, classes = [0] * game.cells, [0] * game.cells
    for length, _, sizes in _size_blocks(game):
        positions[length] += int(sizes.sum(dtype=np.int32))
        classes[length] += int(np.count_nonzero(sizes))
    return Census(tuple(positions), tuple(classes))


def class_blocks(game: Game) -> Iterator[tuple[Boards, NDArray[np.int8]]]:
    """One position per class with the class's size, in blocks, shortest games first."""
    for length, masks, sizes in _size_blocks(game):
        rows, columns = np.nonzero(sizes)
        if len(rows):
            boards = np.zeros((len(rows), game.cells), dtype=np.int8)
            layer_kernels.unpack(masks[rows], layout_of(game).patterns[length][columns], boards)
            yield boards, sizes[rows, columns]


def all_classes(game: Game) -> tuple[Boards, NDArray[np.int8]]:
    boards, sizes = zip(*class_blocks(game), strict=True)
    return np.concatenate(boards), np.concatenate(sizes)


def _size_blocks(game: Game) -> Iterator[tuple[int, NDArray[np.int32], NDArray[np.int8]]]:
    index = layout_of(game)
    for length in range(game.cells):
        patterns = index.patterns[length]
        step = max(_ENTRIES_PER_BLOCK // len(patterns), 1)
        for start in range(0, len(index.rows[length]), step):
            masks = index.rows[length][start : start + step]
            sizes = np.empty((len(masks), len(patterns)), dtype=np.int8)
            layer_kernels.class_sizes(
                length, masks, patterns, index.images, index.line_masks, sizes
            )
            yield length, masks, sizes
