"""What a column's name says about it."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import product
from string import ascii_lowercase

from pipeline.game.rules import Game
from pipeline.reading.file_layout import Columns

BOARD = ("board", "boards", "boardstate", "boardstring")
MAYBE_BOARD = ("grid", "state", "position", "cells")
AFTER = ("boardafter", "boardaftermove", "afterstate", "stateafter", "positionafter")
SIDE = re.compile(r"tomove|toplay")
MAYBE_SIDE = re.compile(r"turn|side|player|mover|^next$")
MOVE = re.compile(r"move(?!s|r)|answer|action|pred|response|guess|choice|^(cell|play)$")
COUNTER = re.compile(r"(number|num|no|nr|count|time|ms)$")  # as in `move_number`
ROW = ("row", "moverow", "r")
COLUMN = ("column", "col", "movecolumn", "movecol", "c")
METADATA = {"id", "index", "class", "label", "result", "winner", "value", "score", "game"}
SQUARES = "squares"  # a1 to g6, which imply an order of the cells and not a notation

_ANSWERS = re.compile(
    r"(m|move|best|bestmove|optimal|right|label|target|policy|action|y|o|out|output)n+"
)
_DOWN = ("t|top|upper", "m|middle|mid|c|centre|center", "b|bottom|lower")
_ACROSS = ("l|left", "m|middle|mid|c|centre|center", "r|right")
_SQUARES = [f"({down})({across})(square)?" for down in _DOWN for across in _ACROSS]
_SQUARES[4] += "|cent(er|re)|middle"


@lru_cache(maxsize=1 << 12)
def plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.lower())


def has_other_role(name: str) -> bool:
    """Whether a column of this name holds something other than a board or a cell."""
    name = plain(name)
    patterns = (SIDE, MAYBE_SIDE, MOVE)
    return name in {*METADATA, *ROW, *COLUMN} or any(pattern.search(name) for pattern in patterns)


def find(names: Sequence[str], wanted: Sequence[str]) -> int | None:
    """The column with the earliest of the `wanted` names."""
    known = [plain(name) for name in names]
    return next((known.index(name) for name in wanted if name in known), None)


def board_columns(names: Sequence[str], game: Game) -> Iterator[tuple[Columns, str | None]]:
    """The board columns that these names suggest, each with any notation that they imply."""
    if (board := find(names, BOARD)) is not None:
        yield (board,), None
        return
    if game.gravity and (squares := _square_columns(names, game)):
        yield squares, SQUARES
        return
    x, o = (cell_columns([_without_mark(name, mark) for name in names], game) for mark in "xo")
    if x and o:
        yield x + o, "one-hot"
    numbered = (re.fullmatch(r"move(\d{1,2})", plain(name)) for name in names)
    turns = [(int(match[1]), index) for index, match in enumerate(numbered) if match]
    if cells := cell_columns(["" if _is_answer(name) else name for name in names], game):
        yield cells, None
    elif (board := find(names, (*MAYBE_BOARD, *AFTER))) is not None:
        yield (board,), None
    elif len(turns) > 2:
        yield tuple(index for _, index in sorted(turns)), "moves"
    elif cells := cell_columns(names, game):
        yield cells, None
    elif (board := find(names, ["moves"])) is not None:
        yield (board,), "moves"


def _square_columns(names: Sequence[str], game: Game) -> Columns | None:
    """Those named a1, a2 and so on, in that order: a letter is a column."""
    known = {plain(name): index for index, name in enumerate(names)}
    squares = product(ascii_lowercase[: game.columns], range(1, game.rows + 1))
    found = [known.get(f"{letter}{row}", -1) for letter, row in squares]
    return tuple(found) if min(found) >= 0 else None


def answer_columns(names: Sequence[str], game: Game) -> Columns | None:
    """A column per cell or per move that says which moves are right, such as `m1` to `m9`."""
    names = [name if _is_answer(name) else "" for name in names]
    return cell_columns(names, game) or _numbered_columns(names, len(game.stacks))


@lru_cache(maxsize=1 << 12)
def _without_mark(name: str, mark: str) -> str:
    """The cell that a name such as `x1` or `TL_x` gives for this mark; nothing for other names."""
    pattern = rf"{mark}(?![a-z])[\W_]*(.+)|(.+?)[\W_]*(?<![a-z]){mark}"
    found = re.fullmatch(pattern, name.strip().lower())
    return (found[1] or found[2]) if found else ""


def _is_answer(name: str) -> bool:
    return bool(_ANSWERS.fullmatch(_family(name)))


@lru_cache(maxsize=1 << 12)
def _family(name: str) -> str:
    """The name with `n` for each number, which `c1` to `c9` have in common."""
    return plain(re.sub(r"[0-9]+", "n", name))


def cell_columns(names: Sequence[str], game: Game) -> Columns | None:
    """The columns whose names say which cell they hold, in the order of the cells."""
    if sum(map(bool, names)) < game.cells:
        return None
    if (game.rows, game.columns) == (3, 3):
        known = [plain(name) for name in names]
        found = [[i for i, name in enumerate(known) if re.fullmatch(p, name)] for p in _SQUARES]
        if all(len(each) == 1 for each in found):
            return tuple(each[0] for each in found)
    return _numbered_columns(names, game.cells)


def _numbered_columns(names: Sequence[str], count: int) -> Columns | None:
    """Names that differ in their numbers alone: c1 to c9, 0 to 8, or r1c1 to r3c3."""
    families: dict[str, dict[tuple[int, ...], int]] = {}
    for index, name in enumerate(names):
        numbers = tuple(map(int, re.findall(r"[0-9]{1,4}", name)))
        family = _family(name)
        if re.search(r"(c|col|column|x)n(r|row|y)n$", family):  # the column is named first
            numbers = numbers[::-1]
        if numbers:
            families.setdefault(family, {})[numbers] = index
    complete = [family for family in families.values() if len(family) == count]
    if len(complete) == 1:
        return tuple(index for _, index in sorted(complete[0].items()))
    return None
