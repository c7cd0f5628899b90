"""The documented names of columns, and the groups that names such as c1 to c9 form."""

import re
from collections.abc import Iterator, Sequence
from itertools import product
from string import ascii_lowercase

from pipeline.errors import InputError
from pipeline.game.rules import Game
from pipeline.reading.layout import Columns

# Each is a pattern for a whole name, less its case and punctuation. The earlier ones win.
BOARD = (
    "boards?|boardst(ate|r|ring)",
    "grid|state|position|cells|(board|state|position)after(move)?|afterstate",
)
GAME = ("moves",)
TO_MOVE = (".*to(move|play).*",)
SIDE = (".*(turn|side|player|mover|mark|symbol|colou?r).*|next",)
MOVE = (
    "move",
    "(?!.*(num(ber)?|n[or]|count|time|ms|row|col(umn)?)$)(.*(move(?![sr])|answer|action|pred|response|guess|choice).*|cell|play)",
)
ROW, COLUMN = ("(move)?(row)|r",), ("(move)?col(umn)?|c",)

_DOWN = ("t|top|upper", "m|middle|mid|c|centre|center", "b|bottom|lower")
_ACROSS = ("l|left", "m|middle|mid|c|centre|center", "r|right")
_SQUARES = [f"({down})({across})(square)?" for down in _DOWN for across in _ACROSS]
_SQUARES[4] += "|cent(er|re)|middle"


def plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", name[:200].lower())


def named(names: Sequence[str], patterns: Sequence[str]) -> list[int]:
    """The columns that match the earliest pattern that any does."""
    known = list(map(plain, names))
    found = ([i for i, name in enumerate(known) if re.fullmatch(p, name)] for p in patterns)
    return next(filter(None, found), [])


def stated(flag: str, choice: str, names: Sequence[str]) -> Columns:
    """`NAME`, `3`, `2-10` or a list of these, counting from 1."""
    picked, known = list[int](), list(map(plain, names))
    for part in choice.split(","):
        if span := re.fullmatch(r"\s*([1-9][0-9]{0,3})(?:-([1-9][0-9]{0,3}))?\s*", part):
            picked += range(int(span[1]) - 1, int(span[2] or span[1]))
        elif plain(part) in known:
            picked.append(known.index(plain(part)))
        else:
            there = ", ".join(filter(None, names[:20])) or "no names"
            raise InputError(
                f"{flag} {choice} is not a column here ({there}). Give a name or a number."
            )
    return tuple(picked)


def families(names: Sequence[str]) -> list[Columns]:
    """Columns whose names differ in their numbers alone, in order: c1 to c9, or r1c1 to r3c3."""
    found: dict[str, dict[tuple[int, ...], int]] = {}
    for index, name in enumerate(names):
        numbers = tuple(map(int, re.findall(r"[0-9]{1,4}", name[:200])))
        family = plain(re.sub(r"[0-9]+", "n", re.sub(r"\(\w\)", "", name[:200])))
        if re.search(r"(c|col|column|x)n(r|row|y)n$", family):  # the column is named first
            numbers = numbers[::-1]
        if numbers:
            found.setdefault(family, {})[numbers] = index
    return [tuple(i for _, i in sorted(each.items())) for each in found.values() if len(each) > 1]


def cell_columns(names: Sequence[str], game: Game) -> Iterator[Columns]:
    """Each group that has a column per cell, in the order of the cells."""
    yield from (each for each in families(names) if len(each) == game.cells)
    squares = [named(names, [pattern]) for pattern in _SQUARES] if game.cells == 9 else []
    if squares and all(len(each) == 1 for each in squares):
        yield tuple(each[0] for each in squares)


def square_columns(names: Sequence[str], game: Game) -> Columns:
    """Under gravity, those named a1, a2 and so on: a letter is a column, and row 1 the lowest."""
    known = {plain(name): index for index, name in enumerate(names)}
    squares = product(ascii_lowercase[: game.columns], range(1, game.rows + 1))
    found = tuple(known.get(f"{letter}{row}", -1) for letter, row in squares)
    return found if game.gravity and min(found) >= 0 else ()


def plane_columns(names: Sequence[str], game: Game) -> Columns:
    """One-hot planes for X and then O, from names such as `x1` or `TL_x`."""
    planes = []
    for mark in "xo":
        pattern = rf"{mark}(?![a-z])[\W_]*(.+)|(.+?)[\W_]*(?<![a-z]){mark}"
        found = (re.fullmatch(pattern, name[:200].strip().lower()) for name in names)
        planes.append(next(cell_columns([(m[1] or m[2]) if m else "" for m in found], game), ()))
    return planes[0] + planes[1] if all(planes) else ()
