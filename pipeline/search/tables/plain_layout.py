"""The solver's table for a game in which any empty cell can be played.

A layer's *rows* are sets of occupied cells, one per symmetry class of such sets. Its *columns* are
patterns: bit i of a pattern says whether the row's i-th occupied cell belongs to the side to move.
A *mask* is a set of cells, one bit each.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from pipeline.game.boards import Boards
from pipeline.game.rules import Game
from pipeline.game.symmetries import Permutations
from pipeline.runtime.progress import chunks
from pipeline.search.kernels import Array, Progress, in_parallel
from pipeline.search.tables import plain_kernels

_INDEX_BYTES_PER_MASK = 15
_ENTRIES_PER_PIECE = 1 << 16
_ENTRIES_PER_BLOCK = 1 << 18


class PlainLayout:
    MAX_CELLS = 30  # patterns are 32-bit integers
    OVERHEAD = 1.05  # entries per symmetry class, since self-symmetric rows hold duplicates

    @staticmethod
    def index_bytes(game: Game) -> int:
        return _INDEX_BYTES_PER_MASK << game.cells

    @staticmethod
    def counting_bytes(game: Game) -> int:
        return 0  # it goes block by block

    def __init__(self, game: Game, symmetries: Permutations | None = None) -> None:
        self.game, layers = game, range(game.cells + 1)
        self.symmetries = game.symmetries if symmetries is None else symmetries
        self.images = np.argsort(self.symmetries, axis=1)  # where each cell goes
        # Per mask: its class's row, the symmetry into that row, and its column as a pattern.
        self.row_of, self.symmetry_of, self.rank, size = plain_kernels.index_masks(self.images)
        kept = np.flatnonzero(self.symmetry_of == 0).astype(np.int32)
        kept_size = size[kept]
        self.rows = [kept[kept_size == length] for length in layers]
        self.patterns = [np.flatnonzero(size[: 1 << n] == n // 2).astype(np.int32) for n in layers]
        self.widths = np.array([len(layer) for layer in self.patterns], dtype=np.int64)
        # (cells + 2,): where each layer starts in the table, and where the last one ends.
        self.offsets = np.cumsum([0, *map(len, self.rows)] * np.append(0, self.widths))

    def solve_layer(
        self, length: int, children: Array, layer: Array, threads: int | None, done: Progress
    ) -> None:
        """Fill `layer` from the next one. `done` is called with each finished piece's size."""
        rows, patterns = layer.reshape(-1, self.widths[length]), self.patterns[length]
        later = children.reshape(-1, self.widths[min(length + 1, self.game.cells)])
        index = (self.images, self._lines(length), self.row_of, self.symmetry_of, self.rank)
        line_score = self.game.line_result * (self.game.cells + 1 - length)

        def work(start: int, stop: int) -> None:
            masks, scores = self.rows[length][start:stop], rows[start:stop]
            plain_kernels.solve_rows(length, masks, patterns, *index, line_score, later, scores)
            done(scores.size)

        in_parallel(work, len(rows), max(_ENTRIES_PER_PIECE // rows.shape[1], 16), threads)

    def locate(self, boards: Boards, places: NDArray[np.int64]) -> bool:
        """Write each legal move's table index to `places` (n, cells). False if a board is bad."""
        index = (self.row_of, self.symmetry_of, self.rank, self.offsets, self.widths)
        return bool(plain_kernels.locate_moves(boards, self.symmetries, *index, places))

    def count(self, threads: int | None) -> Iterator[tuple[int, int, int]]:
        """Per length from 0 to `cells`, what play reaches: positions, classes, finished boards."""
        return (self._count(length, threads) for length in range(self.game.cells + 1))

    def _lines(self, length: int) -> NDArray[np.int64]:
        """(lines, 2): each mask with its owner, as the side to move sees that."""
        owners = self.game.owners * (-1) ** length
        return np.array([self.game.line_masks, owners], dtype=np.int64).T.copy()

    def _count(self, length: int, threads: int | None) -> tuple[int, int, int]:
        counts: list[tuple[int, int, int]] = []

        def work(start: int, stop: int) -> None:
            for _, sizes, ended in self._size_blocks(length, self.rows[length][start:stop]):
                positions = int(sizes.sum(dtype=np.int32))
                counts.append((positions, int(np.count_nonzero(sizes)), ended))

        grain = _ENTRIES_PER_BLOCK // len(self.patterns[length])
        in_parallel(work, len(self.rows[length]), grain, threads)
        positions, classes, finished = map(sum, zip(*counts, strict=True))
        return positions, classes, finished

    def class_blocks(self) -> Iterator[tuple[Boards, NDArray[np.int16]]]:
        """One position per class with the class's size, in blocks, shortest games first."""
        for length in range(self.game.cells):
            for masks, sizes, _ in self._size_blocks(length, self.rows[length]):
                rows, columns = np.nonzero(sizes)
                if len(rows):
                    boards = np.zeros((len(rows), self.game.cells), dtype=np.int8)
                    plain_kernels.unpack(masks[rows], self.patterns[length][columns], boards)
                    yield boards, sizes[rows, columns]

    def _size_blocks(
        self, length: int, rows: NDArray[np.int32]
    ) -> Iterator[tuple[NDArray[np.int32], NDArray[np.int16], int]]:
        """Some rows' masks, their classes' sizes, and the finished boards among them."""
        patterns = self.patterns[length]
        step = max(_ENTRIES_PER_BLOCK // len(patterns), 1)
        for part in chunks(len(rows), step):
            masks = rows[part]
            sizes = np.empty((len(masks), len(patterns)), dtype=np.int16)
            finished = plain_kernels.class_sizes(
                length, masks, patterns, self.images, self._lines(length), sizes
            )
            yield masks, sizes, int(finished)
