"""Count and list the positions that play can reach, and their symmetry classes."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from pipeline.errors import require
from pipeline.game.rules import Game
from pipeline.runtime.progress import bar
from pipeline.runtime.resources import gigabytes, memory_limit
from pipeline.search.tables import disk_table
from pipeline.search.tables.gravity_layout import Block, concatenate_blocks
from pipeline.search.tables.layout import Layout, layout_of


@dataclass(frozen=True)
class PositionCounts:
    positions: tuple[int, ...]  # by game length, from 0
    classes: tuple[int, ...]
    finished: int  # boards that have a line or are full


@lru_cache(maxsize=4)
def position_counts(game: Game, threads: int | None = None) -> PositionCounts:
    if disk_table.is_on_disk(game):
        positions, classes, finished = disk_table.load_counts(game)
        return PositionCounts(tuple(positions), tuple(classes), finished)
    return count_positions(game, layout_of(game), threads)


def count_positions(game: Game, layout: Layout, threads: int | None) -> PositionCounts:
    layers = []
    with bar(int(layout.offsets[-1]), f"count {game}", "board") as progress:
        for counts, size in zip(layout.count(threads), np.diff(layout.offsets), strict=True):
            layers.append(counts)
            progress.update(int(size))
    positions, classes, with_line = zip(*layers, strict=True)
    return PositionCounts(positions[:-1], classes[:-1], sum(with_line) + positions[-1])


def class_blocks(game: Game) -> Iterator[Block]:
    """One position per class with the class's size, in blocks, shortest games first."""
    return layout_of(game).class_blocks()


def require_room_for_classes(game: Game) -> None:
    needed = sum(position_counts(game).classes) * game.cells
    require(
        needed <= memory_limit(),
        f"This holds every class of {game}, which needs about {gigabytes(needed)} of memory, and "
        f"the limit here is {gigabytes(memory_limit())}. Use a smaller board.",
    )


def all_classes(game: Game) -> Block:
    require_room_for_classes(game)
    return concatenate_blocks(class_blocks(game))
