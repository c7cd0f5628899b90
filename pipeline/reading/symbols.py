"""What the tokens of a board mean: marks, colours, numbers, or a cell's own number."""

import re
from collections.abc import Iterator

from pipeline.errors import InputError, require
from pipeline.game.board_layout import MARKS, BoardLayout

_X = {"x", "×", "✕", "✖", "✗", "❌", "х"}
_O = {"o", "○", "◯", "⭕", "о"}
_EMPTY = {"", ".", "_", "-", "b", "e", "·", "•", "□", "⬜", "–", "—", "*", "#"}
_EMPTY |= {"blank", "empty", "none", "null", "nan"}
_NUMBER = re.compile(r"([-+]?[0-9]{1,3})(?:[.,]0*)?(?:e[-+]?0+)?")  # numpy saves 1 as 1.000e+00

# Red is X and yellow is O. The other discs are empty cells, unless `_without_colours` needs them.
_COLOURS = {
    "red": {"r", "red", "🔴", "🟥"},
    "yellow": {"y", "yellow", "🟡", "🟨"},
    "blue": {"blue", "🔵", "🟦"},
    "black": {"black", "⚫", "⬛"},
    "white": {"white", "⚪"},
}
_COLOUR_OF = {token: colour for colour, tokens in _COLOURS.items() for token in tokens}
_STONES = {"red": "X", "yellow": "O"}
# A board without an O fits both, and is named by the first.
_CODES = {name: {0: ".", MARKS[name][0]: "X", MARKS[name][1]: "O"} for name in ("digits", "signed")}

# A plane of X and one of O, perhaps with one of empty cells; or those numbers cell by cell.
ONE_HOT = ("one-hot", "one-hot-cells")

BOOLEANS = {"true": 1, "false": 0}

_PLANE_MARKS = {"x": "X", "mover": "X", "o": "O", "opponent": "O", "empty": "."}


def one_hot_marks(tokens: list[str], cells: int, layout: BoardLayout) -> str:
    bits = [BOOLEANS.get(token.lower(), symbol(token)) for token in tokens]
    marks = [_PLANE_MARKS[name] for name in layout.plane_names] or [*"XO."][: len(bits) // cells]
    form = f"Give 2 or 3 planes of {cells} zeros and ones: X, O, and perhaps empty."
    depth = len(marks)
    is_one_hot = depth > 1 and len(bits) == depth * cells and set(bits) <= {0, 1}
    require(is_one_hot, f"This is not one-hot. {form}")
    by_cell = [
        bits[c * depth :][:depth] if layout.channels == "last" else bits[c::cells]
        for c in range(cells)
    ]
    require(
        all(cell.count(1) == 1 or ("." not in marks and 1 not in cell) for cell in by_cell),
        f"A cell is in none or several of these planes. {form}",
    )
    return "".join(marks[cell.index(1)] if 1 in cell else "." for cell in by_cell)


def plain(token: str) -> str:
    """Without its quotes and case, and for a whole number without any zeros after its point."""
    token = token.strip().strip("\"'").strip().lower()
    return str(int(number[1])) if (number := _NUMBER.fullmatch(token)) else token


def _without_colours(tokens: list[str]) -> list[str]:
    """Beside red or yellow, B is blue or black. Such a colour is a side's if the empty cells are
    written in some other way, and else it is theirs."""
    words = list(map(plain, tokens))
    if _COLOUR_OF.keys().isdisjoint(words):
        return tokens
    if {"red", "yellow"} <= set(map(_COLOUR_OF.get, words)):  # then a ring is a hole
        tokens = words = ["." if word in _O else word for word in words]
    require(
        not set(words) & (_X | _O),
        "This board has both colours and X or O. Write it in one way, with dots for empty cells.",
    )
    colours = [_COLOUR_OF.get(word, "black" if word == "b" else None) for word in words]
    spare = [colour for colour in _COLOURS if colour in colours and colour not in _STONES]
    stones = spare if None in colours else spare[:-1]
    free = [side for colour, side in _STONES.items() if colour not in colours]
    require(len(stones) <= len(free), "This board has stones of three colours. Check them.")
    sides = _STONES | dict(zip(stones, free, strict=False))
    return [sides.get(c, ".") if c else token for c, token in zip(colours, tokens, strict=True)]


def symbol(token: str) -> str | int | None:
    """`X`, `O`, a dot for empty, a number, or None if the token cannot be a cell."""
    token = plain(token)
    if token in _EMPTY or token in _COLOUR_OF:
        return _STONES.get(_COLOUR_OF.get(token, ""), ".")
    if token in _X or token in _O:
        return "X" if token in _X else "O"
    number = _NUMBER.fullmatch(token)
    return int(number[1]) if number else None


def meanings(tokens: list[str]) -> Iterator[tuple[str, str]]:
    """Each notation that fits the tokens, with the board that it gives."""
    cells = [symbol(token) for token in _without_colours(tokens)]
    if None in cells:
        raise InputError(
            f"{tokens[cells.index(None)].strip()[:20]!r} is not a mark. Write X, O, and a dot for "
            "an empty cell."
        )
    numbers = {index: cell for index, cell in enumerate(cells) if isinstance(cell, int)}

    def written(code: dict[int, str]) -> str:
        return "".join(c if isinstance(c, str) else code.get(c or 0, ".") for c in cells)

    has_letters, values = "X" in cells or "O" in cells, set(numbers.values())
    own_numbers = {cell - index for index, cell in numbers.items()} in (set(), {0}, {1})
    if not has_letters and 0 in values and "." in cells:
        raise InputError("A cell is blank among numbers, where 0 means empty. Fill it in.")
    if not has_letters and values:
        fitting = [name for name, code in _CODES.items() if values <= set(code)]
        yield from ((name, written(_CODES[name])) for name in fitting)
        if fitting:
            return
    if own_numbers or values == {0}:
        yield "marks", written({})
    if values == {0} and "O" not in cells:
        yield "zero-is-o", written({0: "O"})
