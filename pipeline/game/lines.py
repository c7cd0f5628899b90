"""The built-in games: their names, and their lines as bit masks in which bit i is cell i."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from math import prod
from typing import Any

from pipeline.errors import InputError, require

MAX_CELLS = 64  # one side's marks fit a machine word
MAX_LINES = 10_000  # which Hex has room in up to 6x6
BOTH, X, O = 0, 1, -1  # a line's owner: the side for which it counts  # noqa: E741

OwnedLines = tuple[tuple[int, int], ...]  # masks, each with its owner
NAMES = "3x3k3 (rows, columns, line), 4x4k4-gravity, connect4, 3x3k3-torus, 3x3x3k3 or hex4"

_NICKNAMES = {"connect4": "6x7k4-gravity"}
_BOX = re.compile(r"(\d{1,6}(?:x\d{1,6}){1,2})k(\d{1,6})(-gravity|-torus)?")
_HEX = re.compile(r"hex(\d{1,6})")
_LARGEST_HEX = 6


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
    directions = (d for d in product((0, 1, -1), repeat=len(shape)) if d > (0,) * len(shape))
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


def named_game(text: str) -> dict[str, Any]:
    board, dash, variant = text.strip().lower().replace("è", "e").partition("-")
    name = _NICKNAMES.get(board, board) + dash + variant
    stem = name.removesuffix("-misere")
    if match := _HEX.fullmatch(stem):
        arguments = _hex(int(match[1]))
    elif match := _BOX.fullmatch(stem):
        arguments = _box(stem, tuple(map(int, match[1].split("x"))), int(match[2]), match[3])
    else:
        raise InputError(
            f"{text!r} is not a game. Write a name like {NAMES}, perhaps with -misere at its end; "
            "or the path of a .yaml file."
        )
    return arguments | {"misere": stem != name, "name": name if "listed" in arguments else ""}


def require_box(name: str, shape: tuple[int, ...], k: int) -> None:
    require(
        min(shape) >= 1 and k >= 2,
        f"{name} is not a game. Give at least one row and column, and k of at least 2.",
    )
    require(
        k <= max(shape),
        f"{name} is impossible: no line of {k} fits. Lower k or enlarge the board.",
    )
    require(
        prod(shape) <= MAX_CELLS,
        f"{name} has {prod(shape):,} cells and the limit is {MAX_CELLS}. Use a smaller board.",
    )


def _box(name: str, shape: tuple[int, ...], k: int, variant: str | None) -> dict[str, Any]:
    require_box(name, shape, k)
    size = {"rows": prod(shape[:-1]), "columns": shape[-1], "k": k}
    if len(shape) == 2 and variant != "-torus":
        return size | {"gravity": bool(variant)}
    require(len(shape) == 2 or not variant, f"{variant} is for two dimensions. Leave it out.")
    lines = owned(straight_lines(shape, k, wrap=bool(variant)))
    if variant:
        return size | {"listed": lines, "family": "torus"}
    places = tuple((z * (shape[2] + 0.5) + x, y) for z, y, x in product(*map(range, shape)))
    return size | {"listed": lines, "family": "3d", "has_grid": False, "places": places}


def _hex(size: int) -> dict[str, Any]:
    require(
        2 <= size <= _LARGEST_HEX,
        f"Hex runs from hex2 to hex{_LARGEST_HEX}. A larger board has more paths than the limit of "
        f"{MAX_LINES:,} lines.",
    )
    lines = owned((), hex_paths(size, False), hex_paths(size, True))
    places = tuple((x + y / 2, y * 0.75**0.5) for y in range(size) for x in range(size))
    return {"rows": size, "columns": size, "listed": lines, "family": "hex", "places": places}
