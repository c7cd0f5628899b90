"""The solver's table for a game under gravity.

A layer's *rows* are lists of column heights, one for each list and its mirror image. A row's
entries are *patterns*: bit i says whether the i-th stone is the first player's, counting up each
column from the left. The stones of a column must have come in turn, so play reaches under half of
these boards, and only a forward pass can tell which.
"""

from collections.abc import Iterable, Iterator
from functools import cache
from math import comb
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.game.boards import Boards, board_count
from pipeline.game.rules import Game
from pipeline.search.kernels import Array, Progress, in_parallel, thread_count
from pipeline.search.tables import gravity_kernels
from pipeline.search.tables.gravity_kernels import LOW, Index

Block = tuple[Boards, NDArray[np.integer[Any]]]  # a position per class, and each class's size

_INDEX_BYTES_PER_CODE = 64  # beside its heights
_ENTRIES_PER_PIECE = 1 << 16
_BOARDS_PER_BLOCK = 1 << 17


class GravityLayout:
    """Has the interface of `PlainLayout`, which documents it."""

    MAX_CELLS = 40  # beyond, the index of blocks alone takes gigabytes
    OVERHEAD = 1.1  # entries per symmetry class, since self-symmetric rows hold duplicates

    @staticmethod
    def index_bytes(game: Game) -> int:
        index = (_INDEX_BYTES_PER_CODE + game.columns) * (game.rows + 1) ** game.columns
        mirrored_rows = thread_count() * comb(game.cells, game.cells // 2)
        return int(index + mirrored_rows)

    @staticmethod
    def counting_bytes(game: Game) -> int:
        """The forward pass holds two layers of flags."""
        largest = max(board_count(game, length) for length in range(game.cells + 1))
        return 2 * largest // len(game.symmetries)

    def __init__(self, game: Game) -> None:
        self.game, layers = game, range(game.cells + 1)
        steps = (game.rows + 1) ** np.arange(game.columns, dtype=np.int64)
        codes = np.arange(steps[-1] * (game.rows + 1))
        heights = np.stack([(codes // step % (game.rows + 1)).astype(np.int8) for step in steps], 1)
        mirror = sum(column * step for column, step in zip(heights.T, steps[::-1], strict=True))
        lengths = heights.sum(axis=1)
        self.codes = [np.flatnonzero((lengths == n) & (codes <= mirror)) for n in layers]
        widths = np.array([comb(n, n // 2) for n in layers], dtype=np.int64)
        row_start = np.zeros(len(codes), dtype=np.int64)
        for kept, width in zip(self.codes, widths, strict=True):
            row_start[kept] = width * np.arange(len(kept))
        blocks = [_block_starts(length) for length in layers]
        self.offsets = np.cumsum([0, *map(len, self.codes)] * np.append(0, widths))
        self.index = Index(
            game.stacks,
            game.lines,
            steps,
            heights,
            np.asarray(mirror),
            row_start[np.minimum(codes, mirror)],
            widths,
            np.concatenate(blocks),
            np.cumsum([0, *map(len, blocks)]),
            *_low_tables(),
        )

    def solve_layer(
        self, length: int, children: Array, layer: Array, threads: int | None, done: Progress
    ) -> None:
        line_score = self.game.line_result * (self.game.cells + 1 - length)

        def work(start: int, stop: int) -> None:
            codes = self.codes[length][start:stop]
            gravity_kernels.solve_rows(self.index, length, codes, line_score, children, layer)
            done(len(codes) * int(self.index.widths[length]))

        in_parallel(work, len(self.codes[length]), self._grain(length), threads)

    def locate(self, boards: Boards, places: NDArray[np.int64]) -> bool:
        return bool(gravity_kernels.locate_moves(self.index, self.offsets, boards, places))

    def count(self, threads: int | None) -> Iterator[tuple[int, int, int]]:
        for length, (flags, counts) in enumerate(self._reached_layers(threads)):
            codes = self.codes[length]
            is_symmetric = self.index.mirror[codes] == codes
            reached, positions = ((2 - is_symmetric) @ counts).tolist()
            classes = int(counts[~is_symmetric, 1].sum())
            for row in np.flatnonzero(is_symmetric).tolist():
                classes += int(np.count_nonzero(self._class_sizes(length, row, flags)))
            yield positions, classes, reached - positions

    def class_blocks(self) -> Iterator[Block]:
        for length, (flags, _) in zip(range(self.game.cells), self._reached_layers(), strict=False):
            pieces, count = [], 0
            for boards, sizes in self._classes(length, flags):
                pieces.append((boards, sizes))
                if (count := count + len(boards)) >= _BOARDS_PER_BLOCK:
                    yield concatenate_blocks(pieces)
                    pieces, count = [], 0
            if pieces:
                yield concatenate_blocks(pieces)

    def _classes(self, length: int, flags: Array) -> Iterator[Block]:
        for row, code in enumerate(self.codes[length].tolist()):
            sizes = self._class_sizes(length, row, flags)
            chosen = np.flatnonzero(sizes)
            for start in range(0, len(chosen), _BOARDS_PER_BLOCK):
                places = chosen[start : start + _BOARDS_PER_BLOCK]
                boards = np.zeros((len(places), self.game.cells), dtype=np.int8)
                gravity_kernels.unpack(self.index, code, length, places, boards)
                yield boards, sizes[places]

    def _class_sizes(self, length: int, row: int, flags: Array) -> Any:
        code, width = self.codes[length][row], self.index.widths[length]
        return gravity_kernels.class_sizes(self.index, code, length, flags[row * width :][:width])

    def _reached_layers(self, threads: int | None = None) -> Iterator[tuple[Array, Array]]:
        """Per layer, flags of the reachable boards and each row's counts; two layers at a time."""
        flags = np.empty(0, dtype=np.int8)
        for length in range(self.game.cells + 1):
            flags, counts = self._reach(length, flags, threads)
            yield flags, counts

    def _reach(self, length: int, parents: Array, threads: int | None) -> tuple[Array, Array]:
        flags = np.empty(self.offsets[length + 1] - self.offsets[length], dtype=np.int8)
        counts = np.empty((len(self.codes[length]), 2), dtype=np.int64)

        def work(start: int, stop: int) -> None:
            codes, found = self.codes[length][start:stop], counts[start:stop]
            gravity_kernels.reach_rows(self.index, length, codes, parents, flags, found)

        in_parallel(work, len(counts), self._grain(length), threads)
        return flags, counts

    def _grain(self, length: int) -> int:
        return _ENTRIES_PER_PIECE // int(self.index.widths[length])


def concatenate_blocks(blocks: Iterable[Block]) -> Block:
    boards, sizes = zip(*blocks, strict=True)
    return np.concatenate(boards), np.concatenate(sizes)


def _ones_below(bits: int) -> NDArray[np.int8]:
    """The count of ones in each number of that many bits."""
    return np.bitwise_count(np.arange(1 << bits, dtype=np.uint32)).astype(np.int8)


def _block_starts(length: int) -> NDArray[np.int64]:
    low_bits, stones = min(length, LOW), (length + 1) // 2
    sizes = [comb(low_bits, stones - n) if n <= stones else 0 for n in range(length + 1)]
    return np.cumsum(np.append(0, np.array(sizes)[_ones_below(length - low_bits)]))


@cache
def _low_tables() -> tuple[Array, Array, Array, Array]:
    """The last four tables of an `Index`, which are the same for every game."""
    ones = _ones_below(LOW + 1)
    rank = np.empty(len(ones), dtype=np.uint16)
    for count in range(LOW + 2):
        rank[ones == count] = np.arange(comb(LOW + 1, count))
    lows = np.argsort(ones[: 1 << LOW], kind="stable")
    first_low = np.cumsum([0, *(comb(LOW, count) for count in range(LOW + 1))])
    bits, places = np.ogrid[:2, :LOW]
    below = lows & ((1 << places[..., None]) - 1)
    inserted = rank[below | (bits << places)[..., None] | (lows ^ below) << 1]
    return lows.astype(np.uint16), first_low, rank[: 1 << LOW].copy(), inserted
