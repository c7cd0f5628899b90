"""The winning lines of the built-in games, as bit masks in which bit i is cell i."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from math import prod

MAX_CELLS = 64  # one side's marks fit a machine word
MAX_LINES = 10_000  # which Hex has room in up to 6x6
BOTH, X, O = 0, 1, -1  # a line's owner: the side for which it counts  # noqa: E741

OwnedLines = tuple[tuple[int, int], ...]  # masks, each with its owner


def cells_of(mask: int) -> list[int]:
    return [cell for cell in range(mask.bit_length()) if mask >> cell & 1]


def lines_through(masks: Sequence[int], cells: int) -> list[list[int]]:
    """Per cell, the masks that it is in."""
    return [[mask for mask in masks if mask >> cell & 1] for cell in range(cells)]


def owned(both: Iterable[int], for_x: Iterable[int] = (), for_o: Iterable[int] = ()) -> OwnedLines:
    """Sorted and without repeats, so that the same rules give the same value."""
    shared = set(both)
    x, o = shared.union(for_x), shared.union(for_o)
    return tuple((mask, (mask in x) - (mask in o)) for mask in sorted(x | o))


def straight_lines(shape: tuple[int, ...], k: int, wrap: bool = False) -> Iterator[int]:
    """Every `k` cells in a row, in a box of any dimension whose edges may `wrap` around."""
    strides = [prod(shape[axis + 1 :]) for axis in range(len(shape))]
    directions = (
        each for each in product((0, 1, -1), repeat=len(shape)) if each > (0,) * len(each)
    )
    for direction, start in product(directions, product(*map(range, shape))):
        axes = list(zip(start, direction, shape, strides, strict=True))
        if wrap or all(0 <= at + (k - 1) * step < size for at, step, size, _ in axes):
            cells = {sum((a + i * d) % size * s for a, d, size, s in axes) for i in range(k)}
            if len(cells) == k:
                yield sum(1 << cell for cell in cells)


def hex_paths(size: int, transposed: bool) -> Iterator[int]:
    """The minimal paths from the top row to the bottom one, or from left to right."""

    def extended(path: list[tuple[int, int]], touched: set[tuple[int, int]]) -> Iterator[int]:
        row, column = path[-1]
        if row == size - 1:
            yield sum(1 << (c * size + r if transposed else r * size + c) for r, c in path)
            return
        steps = ((-1, 0), (-1, 1), (0, -1), (0, 1), (1, -1), (1, 0))
        neighbours = {(row + down, column + across) for down, across in steps}
        for r, c in neighbours - touched:  # a cell that touches an earlier one makes a shortcut
            if r > 0 and 0 <= c < size:
                yield from extended([*path, (r, c)], touched | neighbours)

    for column in range(size):
        yield from extended([(0, column)], set())
