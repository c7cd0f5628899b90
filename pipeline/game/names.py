"""The built-in games by name, as the arguments of `Game`."""

import re
from math import prod
from typing import Any

from pipeline.errors import InputError, require
from pipeline.game.lines import MAX_CELLS, MAX_LINES, hex_paths, owned, straight_lines

NAMES = "3x3k3 (rows, columns, line), 4x4k4-gravity, connect4, 3x3k3-torus, 3x3x3k3 or hex4"

_NICKNAMES = {"connect4": "6x7k4-gravity"}
_BOX = re.compile(r"(\d{1,6}(?:x\d{1,6}){1,2})k(\d{1,6})(-gravity|-torus)?")
_HEX = re.compile(r"hex(\d{1,6})")
_LARGEST_HEX = 6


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
    layer, rows, columns = shape
    places = tuple(
        (z * (columns + 0.5) + x, y)
        for z in range(layer)
        for y in range(rows)
        for x in range(columns)
    )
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
