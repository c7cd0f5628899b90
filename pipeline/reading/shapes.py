"""Cut a written board into one token per cell, whatever parts its rows and cells."""

import re
from collections.abc import Iterator
from typing import Any

from pipeline.errors import InputError
from pipeline.game.rules import Game

MAX_NESTING = 4

_LIST_PIECE = re.compile(r"""[\[\](){},]|"[^"]*"|'[^']*'|[^\s\[\](){},"']+""")
_WRAPPER = re.compile(r"(?:\w+\.)?(?:array|tensor)\((.*?)(?:,\s*dtype=[\w.']+)?\)", re.DOTALL)
_BORDER = re.compile(r"[-+=_|:\s\u2500-\u257f—–]*")
_SIGNED_RUN = re.compile(r"(?:[-+]?[01])+")
_BARS = re.compile("[|│┃║]")


def nested_list(text: str) -> list[Any] | None:
    """A list as Python, JSON or numpy prints it, with every item as text; None if it is not one."""
    wrapped = _WRAPPER.fullmatch(text)
    text = wrapped[1] if wrapped else text
    if not text.startswith(("[", "(", "{")):
        return None
    stack: list[list[Any]] = [[]]
    for piece in _LIST_PIECE.findall(text):
        if piece in "[({":
            stack.append([])
            if len(stack) > MAX_NESTING + 1:
                raise InputError(f"Lists are nested over {MAX_NESTING} deep. Give cells or rows.")
        elif piece in "])}":
            if len(stack) == 1:
                break
            done = stack.pop()
            stack[-1].append(done)
        elif piece != ",":
            stack[-1].append(piece[1:-1] if piece[0] in "\"'" else piece)
    else:
        if len(stack) == 1:
            items = stack[0]
            while len(items) == 1 and isinstance(items[0], list):
                items = items[0]
            return items
    raise InputError("The brackets do not match. Close each one that is opened.")


def list_cells(items: list[Any], game: Game) -> Iterator[list[str]]:
    if all(isinstance(item, str) for item in items):
        if len(items) == game.cells:
            yield items
        elif len(items) == game.rows:
            yield from _from_rows(items, game)
        elif len(items) == 1:
            yield from text_cells(items[0], game)
    elif len(items) == game.rows and all(
        isinstance(row, list) and len(row) == game.columns and all(type(c) is str for c in row)
        for row in items
    ):
        yield [cell for row in items for cell in row]


def text_cells(text: str, game: Game) -> Iterator[list[str]]:
    """Every way of cutting the text that gives each cell of the game one token."""
    if "\n" in text.strip("\n"):
        for rows in _drawn_rows(text, game):
            yield from _from_rows(rows, game)
        yield from _from_run(" ".join(text.split()), game.cells)
        return
    text = text.strip("\n")
    yield from _from_run(text, game.cells)
    for separator in ("/", "|", ";", ",", "\t", None):
        for whole in dict.fromkeys((text, text.strip(), text.strip().strip(separator))):
            if len(rows := whole.split(separator)) == game.rows:
                yield from _from_rows(rows, game)


def is_border(line: str) -> bool:
    return _BORDER.fullmatch(line) is not None


def _drawn_rows(text: str, game: Game) -> Iterator[list[str]]:
    """A border can look like an empty row, so borders are dropped only to make the count fit."""
    lines = text.strip("\n").split("\n")
    filled = [line for line in lines if line.strip()]
    choices = [lines, filled, [line for line in filled if not is_border(line)]]
    choices.append([line for line in filled if not (is_border(line) and "--" in line)])
    for keep in (0, 1):
        if all(map(is_border, filled[1 - keep :: 2])):
            choices.append(filled[keep::2])
    if len(filled) == game.rows + 2 and is_border(filled[0]) and is_border(filled[-1]):
        choices.append(filled[1:-1])
    yield from (rows for rows in choices if len(rows) == game.rows)


def _from_rows(rows: list[str], game: Game) -> Iterator[list[str]]:
    cut = [next(_from_run(row, game.columns), None) for row in rows]
    if all(cut):
        yield [cell for row in cut for cell in row or []]


def _from_run(text: str, count: int) -> Iterator[list[str]]:
    """Cut one row, or a whole flat board, into `count` tokens."""
    for separator in (_BARS, ",", ";", "\t"):
        parts = text.split(separator) if isinstance(separator, str) else separator.split(text)
        if len(parts) > 1:
            if len(parts) == count + 2 and not (parts[0] + parts[-1]).strip():
                parts = parts[1:-1]
            if len(parts) == count:
                yield parts
            return
    stripped = text.strip()
    if len(stripped.split()) == count:
        yield stripped.split()
    elif "1" in stripped and _SIGNED_RUN.fullmatch(stripped):
        if len(signed := re.findall(r"[-+]?[01]", stripped)) == count:
            yield signed
    elif len(text) == count:
        yield list(text)
    elif len(stripped) == count:
        yield list(stripped)


def rough_count(text: str) -> int:
    """About how many cells were written, for the message when no cut fits."""
    pieces = re.split(r"[\s,;|/\[\](){}]+", re.sub(r"""["']""", "", text))
    words = [
        piece
        for piece in pieces
        if piece and not (len(piece) > 4 and is_border(piece) and "+" in piece)
    ]
    return sum(
        1 if re.fullmatch(r"[-+]?\d(\.0*)?|None|null", word) else len(word) for word in words
    )
