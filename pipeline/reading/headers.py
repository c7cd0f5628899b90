"""What a column's name says about it."""

import re
from collections.abc import Sequence

from pipeline.game.rules import Game

BOARD = (
    "board",
    "boards",
    "boardstate",
    "boardstring",
    "grid",
    "state",
    "position",
    "cells",
    "moves",
)
MOVE = (
    "move",
    "answer",
    "nextmove",
    "bestmove",
    "action",
    "prediction",
    "response",
    "cell",
    "play",
)
SIDE = ("tomove", "sidetomove", "playertomove", "toplay")
MAYBE_SIDE = ("turn", "side", "player", "mover", "next", "nextplayer", "currentplayer")
ROW = ("row", "moverow", "r")
COLUMN = ("column", "col", "movecolumn", "movecol", "c")
NOT_CELLS = {"id", "index", "class", "label", "result", "winner", "value", "score", "game"}
NOT_CELLS |= {*MOVE, *SIDE, *MAYBE_SIDE, *ROW, *COLUMN}

_DOWN = ("t|top|upper", "m|middle|mid|c|centre|center", "b|bottom|lower")
_ACROSS = ("l|left", "m|middle|mid|c|centre|center", "r|right")


def plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.lower())


def find(names: Sequence[str], wanted: Sequence[str]) -> int | None:
    """The column with the earliest of the `wanted` names."""
    known = [plain(name) for name in names]
    return next((known.index(name) for name in wanted if name in known), None)


def cell_columns(names: Sequence[str], game: Game) -> tuple[int, ...] | None:
    """The columns whose names say which cell they hold, in the order of the cells."""
    known = [plain(name) for name in names]
    if (game.rows, game.columns) == (3, 3):
        places = [f"({down})({across})(square)?" for down in _DOWN for across in _ACROSS]
        places[4] += "|cent(er|re)|middle"
        found = [[i for i, name in enumerate(known) if re.fullmatch(p, name)] for p in places]
        if all(len(each) == 1 for each in found):
            return tuple(each[0] for each in found)
    # Names that differ in their numbers alone: c1 to c9, 0 to 8, or r1c1 to r3c3.
    families: dict[str, dict[tuple[int, ...], int]] = {}
    for index, name in enumerate(names):
        numbers = tuple(map(int, re.findall(r"[0-9]{1,4}", name)))
        if numbers:
            families.setdefault(plain(re.sub(r"[0-9]+", "n", name)), {})[numbers] = index
    complete = [family for family in families.values() if len(family) == game.cells]
    if len(complete) == 1:
        return tuple(index for _, index in sorted(complete[0].items()))
    return None
