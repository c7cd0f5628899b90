"""Tokenize a written board into cells, whatever separates its rows and cells."""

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
_SEPARATORS = [re.compile(pattern) for pattern in ("[|│┃║]", ",", ";", "\t")]
_LABELS = ("123456789", "012345678", "abcdefghi")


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
                if items is not stack[0] and [type(item) for item in items[0]] == [str, str]:
                    break  # one move, as a row and a column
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
    """Every tokenization that gives each cell of the game one token."""
    if "\n" in text.strip("\n"):
        for rows in _drawn_rows(text, game):
            yield from _from_rows(rows, game, maybe_trimmed=True)
        if wrapped := _separated(" ".join(text.split()), game.cells):
            yield wrapped
        return
    text = text.strip("\n")
    yield from filter(None, (style(text, game.cells) for style in _STYLES))
    for separator in ("/", "|", ";", ",", "\t", None):
        for whole in dict.fromkeys((text, text.strip(), text.strip().strip(separator))):
            if len(rows := whole.split(separator)) == game.rows:
                yield from _from_rows(rows, game)


def is_border(line: str) -> bool:
    return _BORDER.fullmatch(line) is not None


def _drawn_rows(text: str, game: Game) -> Iterator[list[str]]:
    """A border can look like an empty row, so borders are dropped only to make the count fit."""
    lines = [line for line in text.strip("\n").split("\n") if not is_column_labels(line, game)]
    filled = [line for line in lines if line.strip()]
    choices = [lines, filled, [line for line in filled if not is_border(line)]]
    choices.append([line for line in filled if not (is_border(line) and "--" in line)])
    choices += [_without_labels(each, game) for each in choices[2:]]
    for keep in (0, 1):
        if all(map(is_border, filled[1 - keep :: 2])):
            choices.append(filled[keep::2])
    if len(filled) == game.rows + 2 and is_border(filled[0]) and is_border(filled[-1]):
        choices.append(filled[1:-1])
    yield from (rows for rows in choices if len(rows) == game.rows)


def _is_run(labels: str, count: int) -> bool:
    return len(labels) == count and any(run.startswith(labels) for run in _LABELS)


def has_labels(line: str, game: Game) -> bool:
    return _is_run("".join(re.findall(r"\w", line.lower())), game.columns)


def is_column_labels(line: str, game: Game) -> bool:
    """Whether a line above or below a board numbers its columns. On a small board, or without
    gravity, that could also be a row of cells."""
    return game.gravity and game.columns > 3 and has_labels(line, game)


def _without_labels(lines: list[str], game: Game) -> list[str]:
    """The rows of a grid that has 1 2 3 or a b c above or below it, or before its rows."""
    for end, rest in ((lines[:1], lines[1:]), (lines[-1:], lines[:-1])):
        if len(rest) == game.rows and has_labels(end[0], game):
            lines = rest
            break
    found = [re.fullmatch(r"\s*([0-9a-hA-H])(?:[|:]| [|:]?)(.*)", line) for line in lines]
    labels = "".join(match[1].lower() for match in found if match)
    is_labelled = _is_run(labels, len(lines)) or _is_run(labels[::-1], len(lines))
    if not is_labelled:
        return lines
    rows = [match[2] for match in found if match]
    is_boxed = all(row.rstrip().endswith("|") and row.count("|") == 1 for row in rows)
    return [row.rstrip()[:-1] for row in rows] if is_boxed else rows


def _from_rows(rows: list[str], game: Game, maybe_trimmed: bool = False) -> Iterator[list[str]]:
    """All rows share one style, or a space could be a gap in one and a cell in the next."""
    boxed = [re.fullmatch(rf"[|│┃║]([^|│┃║]{{{game.columns},}})[|│┃║]\s*", row) for row in rows]
    if all(boxed):
        rows = [match[1] for match in boxed if match]
        if all(len(row) > game.columns and row[0] == row[-1] == " " for row in rows):
            rows = [row[1:-1] for row in rows]
    for style in _STYLES:
        split = [style(row, game.columns) for row in rows]
        if all(split):
            yield [cell for row in split for cell in row]
            return
    if maybe_trimmed and re.fullmatch("[xoXO ]*", "".join(rows)):
        for style, width in ((_run_together, game.columns), (_spaced_out, 2 * game.columns - 1)):
            split = [style(row.rstrip().ljust(width), game.columns) for row in rows]
            if all(split):
                yield [cell for row in split for cell in row]


def _separated(text: str, count: int) -> list[str]:
    """`count` cells with a separator between them; nothing if the text is not so."""
    for separator in _SEPARATORS:
        if len(parts := separator.split(text)) > 1:
            if len(parts) == count + 2 and not (parts[0] + parts[-1]).strip():
                parts = parts[1:-1]
            return parts if len(parts) == count else []
    is_signed_run = "1" in text and _SIGNED_RUN.fullmatch(text.strip())
    parts = re.findall(r"[-+]?[01]", text) if is_signed_run else text.split()
    return parts if len(parts) == count else []


def _run_together(text: str, count: int) -> list[str]:
    """A character per cell. Spaces around it are padding only if none stands for a cell."""
    if len(text) != count and " " not in text.strip():
        text = text.strip()
    is_separated = any(separator.search(text) for separator in _SEPARATORS) or "-1" in text
    return list(text) if len(text) == count and not is_separated else []


def _spaced_out(text: str, count: int) -> list[str]:
    """A space between cells, and a space for an empty one."""
    return list(text[::2]) if len(text) == 2 * count - 1 and not text[1::2].strip() else []


_STYLES = (_separated, _run_together, _spaced_out)


def rough_count(text: str) -> int:
    """About how many cells were written, for the message when no tokenization fits."""
    pieces = re.split(r"[\s,;|/\[\](){}]+", re.sub(r"""["']""", "", text))
    words = [each for each in pieces if not (len(each) > 4 and is_border(each) and "+" in each)]
    one_cell = re.compile(r"[-+]?\d(\.0*)?|None|null")
    return sum(1 if one_cell.fullmatch(word) else len(word) for word in words)
