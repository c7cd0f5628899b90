"""What the tokens of a board mean: marks, numbers, or a cell's own number."""

import re
from collections.abc import Iterator

from pipeline.errors import InputError, require

_X = {"x", "×", "✕", "✖", "✗", "❌", "х"}
_O = {"o", "○", "◯", "⭕", "о"}
_EMPTY = {"", ".", "_", "-", "b", "e", "·", "•", "□", "⬜", "–", "—", "*", "#"}
_EMPTY |= {"blank", "empty", "none", "null", "nan"}
_NUMBER = re.compile(r"([-+]?[0-9]{1,3})(?:[.,]0*)?(?:e[-+]?0+)?")  # numpy saves 1 as 1.000e+00

# The numbers that stand for X and O in files, bots and nets alike. An empty cell is 0.
NUMERIC_MARKS = {"signed": {"X": 1, "O": -1}, "digits": {"X": 1, "O": 2}}
_CODES = {
    name: {number: mark for mark, number in NUMERIC_MARKS[name].items()} | {0: "."}
    for name in ("digits", "signed")  # a board without an O fits both, and is named by the first
}

# A plane of X and one of O, perhaps with one of empty cells; or those numbers cell by cell.
ONE_HOT = ("one-hot", "one-hot-cells")


def one_hot_marks(tokens: list[str], cells: int, notation: str) -> str:
    bits = [{"true": 1, "false": 0}.get(token.lower(), symbol(token)) for token in tokens]
    planes = len(bits) // cells
    form = f"Give 2 or 3 planes of {cells} zeros and ones: X, O, and perhaps empty."
    require(
        len(bits) in (2 * cells, 3 * cells) and set(bits) <= {0, 1}, f"This is not one-hot. {form}"
    )
    by_cell = [
        bits[c::cells] if notation == ONE_HOT[0] else bits[c * planes :][:planes]
        for c in range(cells)
    ]
    require(
        all(cell.count(1) == 1 or (planes == 2 and 1 not in cell) for cell in by_cell),
        f"A cell is in none or several of these planes. {form}",
    )
    return "".join("X" if cell[0] else "O" if cell[1] else "." for cell in by_cell)


def symbol(token: str) -> str | int | None:
    """`X`, `O`, a dot for empty, a number, or None if the token cannot be a cell."""
    token = token.strip().strip("\"'").strip().lower()
    if token in _EMPTY:
        return "."
    if token in _X or token in _O:
        return "X" if token in _X else "O"
    number = _NUMBER.fullmatch(token)
    return int(number[1]) if number else None


def meanings(tokens: list[str]) -> Iterator[tuple[str, str]]:
    """Each notation that fits the tokens, with the board that it gives."""
    cells = [symbol(token) for token in tokens]
    if None in cells:
        raise InputError(
            f"{tokens[cells.index(None)].strip()[:20]!r} is not a mark. Write X, O, and a dot for "
            "an empty cell."
        )
    numbers = {index: cell for index, cell in enumerate(cells) if isinstance(cell, int)}

    def written(code: dict[int, str]) -> str:
        return "".join(
            cell if isinstance(cell, str) else code.get(cell or 0, ".") for cell in cells
        )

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
