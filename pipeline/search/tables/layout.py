"""A game's table: how its boards are laid out, whether it fits, and which of them play reaches.

A table has a *layer* per game length. An entry is a *score* for the side to move: 0 for a draw,
else plus or minus one more than the cells left empty when the game ends. Faster wins and slower
losses score higher, so a position's score is the best of its children's, negated.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from pipeline.errors import InputError, require
from pipeline.game.boards import board_count
from pipeline.game.identity import as_argument
from pipeline.game.rules import Game
from pipeline.runtime.process import gigabytes, memory_limit, require_memory
from pipeline.runtime.progress import bar
from pipeline.search.tables import disk_table
from pipeline.search.tables.disk_table import is_on_disk
from pipeline.search.tables.gravity_layout import Block, GravityLayout, concatenate_blocks
from pipeline.search.tables.plain_layout import PlainLayout

Layout = PlainLayout | GravityLayout


def layout_kind(game: Game) -> type[Layout]:
    return GravityLayout if game.gravity else PlainLayout


@lru_cache(maxsize=4)
def layout_of(game: Game) -> Layout:
    require_solvable(game)
    return layout_kind(game)(game)


def table_bytes(game: Game) -> int:
    """An estimate: about a byte per symmetry class of boards."""
    boards = sum(board_count(game, length) for length in range(game.cells + 1))
    return int(layout_kind(game).OVERHEAD * boards / len(game.symmetries))


def solver_bytes(game: Game) -> int:
    """An estimate of the solver's peak memory: the table and its index."""
    return table_bytes(game) + layout_kind(game).index_bytes(game)


def fits_in_memory(game: Game) -> bool:
    return game.cells <= layout_kind(game).MAX_CELLS and solver_bytes(game) <= memory_limit()


def require_solvable(game: Game) -> None:
    if not (fits_in_memory(game) or is_on_disk(game)):
        once = f"Solve it once with `ttt solve --game {as_argument(game)} --on-disk`, use"
        raise InputError(
            f"Solving {game} needs about {gigabytes(solver_bytes(game))} of memory, and the limit "
            f"here is {gigabytes(memory_limit())} (half of this machine's). "
            f"{once if _index_fits(game) else 'Use'} a smaller board, or train on a sample: "
            f"ttt run game={as_argument(game)} labels=mcts"
        )


def require_index_fits(game: Game) -> None:
    require(
        _index_fits(game),
        f"{game} is too large to solve, even on disk: its table would take about "
        f"{gigabytes(table_bytes(game))}, and {gigabytes(_working_bytes(game))} of memory "
        f"beside that, where the limit is {gigabytes(memory_limit())}. Use a smaller board.",
    )


def _index_fits(game: Game) -> bool:
    return game.cells <= layout_kind(game).MAX_CELLS and _working_bytes(game) <= memory_limit()


def _working_bytes(game: Game) -> int:
    """The memory that solving needs when the table is on disk."""
    return layout_kind(game).index_bytes(game) + layout_kind(game).counting_bytes(game)


class PositionCounts(NamedTuple):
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


def all_classes(game: Game) -> Block:
    require_room_for_classes(game)
    return concatenate_blocks(class_blocks(game))


def require_room_for_classes(game: Game) -> None:
    require_memory(
        sum(position_counts(game).classes) * game.cells, f"Listing {game}", "Use a smaller board."
    )
