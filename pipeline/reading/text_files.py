"""Decode a text file, and split its rows at each likely delimiter."""

import csv
import re
from collections import deque
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TextIO

import chardet

from pipeline.errors import require
from pipeline.game.rules import Game
from pipeline.reading.records import MAX_COLUMNS, MAX_LINE_CHARACTERS, Dialect, Record
from pipeline.reading.shapes import has_labels, is_border, is_column_labels

FENCE = re.compile(r"^```\w*\s*?$", re.MULTILINE)  # around text copied from a chat or a README

_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_DELIMITERS = {"tabs": "\t", "commas": ",", "semicolons": ";", "bars": "|"}
_MOST_LINES_IN_A_FIELD = 1000
_SPACED_FIELD = re.compile(r""""([^"]*)"|(\S+)""")
_RULE = re.compile(r"\s*\|?(?:\s*:?-{3,}:?\s*\|)+\s*")


def open_text(path: Path) -> TextIO:
    with path.open("rb") as stream:
        head = stream.read(1 << 16)
    encoding = chardet.detect(head, include_encodings=_ENCODINGS)["encoding"]
    require(
        bool(encoding) or b"\0" not in head,
        "This is not a text or xlsx file. Save it as CSV, TSV, JSON, JSON Lines or xlsx.",
    )
    return path.open(encoding=encoding or "utf-8", errors="replace")


def lines_of(path: Path) -> Iterator[tuple[int, str]]:
    """Numbered lines, without their endings."""
    with open_text(path) as stream:
        lines = iter(partial(stream.readline, MAX_LINE_CHARACTERS + 2), "")
        for number, line in enumerate(lines, 1):
            require(
                len(line) <= MAX_LINE_CHARACTERS + 1,
                f"Line {number} is longer than the limit of {MAX_LINE_CHARACTERS:,} characters. "
                "Put each board on a line of its own.",
            )
            line = line.rstrip("\n\x1a").lstrip("\ufeff")
            yield number, "" if "`" in line and FENCE.fullmatch(line) else line


def text_dialects(path: Path, game: Game) -> list[Dialect]:
    head = "\n".join(line for _, line in islice(lines_of(path), 200))
    marks = {name: mark for name, mark in _DELIMITERS.items() if mark in head}
    dialects = [Dialect(name, partial(_delimited, path, mark)) for name, mark in marks.items()]
    if " " in head:
        dialects.append(Dialect("spaces", partial(_spaced, path)))
    dialects.append(Dialect("lines", partial(_delimited, path, "\0"), whole=True))
    if game.rows > 1:
        dialects.append(Dialect("grids", partial(_drawn, path, game), whole=True, drawn=True))
    return dialects


def _delimited(path: Path, delimiter: str) -> Iterator[Record]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))
    lines, ahead = lines_of(path), deque[tuple[int, str]]()
    while entry := (ahead.popleft() if ahead else next(lines, None)):
        number, line = entry
        if delimiter == "|" and _RULE.fullmatch(line) and line.strip()[0] == "|":
            continue  # the rule under a Markdown table's header
        fields = _quoted(line, delimiter, ahead, lines) if '"' in line else line.split(delimiter)
        if len(fields) > MAX_COLUMNS:
            yield Record(number, [], f"More than {MAX_COLUMNS:,} columns. Remove the unused ones.")
        else:
            yield Record(number, fields)


def _quoted(
    line: str, delimiter: str, ahead: deque[tuple[int, str]], lines: Iterator[tuple[int, str]]
) -> list[str]:
    """A quoted field may run over several lines, but a stray quote must not swallow them."""
    text, used = line, 0
    if line.count('"') % 2 and re.search(f'(^|{re.escape(delimiter)}) *"', line):
        while used < _MOST_LINES_IN_A_FIELD and (used < len(ahead) or _fetch(ahead, lines)):
            used += 1
            if ahead[used - 1][1].count('"') % 2:
                break
        text = "\n".join([line, *(more for _, more in islice(ahead, used))])
    padded = delimiter != "\0" and f'{delimiter} "' in text
    try:
        (fields,) = csv.reader([text], delimiter=delimiter, strict=True, skipinitialspace=padded)
    except (csv.Error, ValueError):
        return line.split(delimiter)
    for _ in range(used):
        ahead.popleft()
    return fields


def _fetch(ahead: deque[tuple[int, str]], lines: Iterator[tuple[int, str]]) -> bool:
    entry = next(lines, None)
    if entry:
        ahead.append(entry)
    return entry is not None


def _spaced(path: Path) -> Iterator[Record]:
    for number, line in lines_of(path):
        found = islice(_SPACED_FIELD.finditer(line), MAX_COLUMNS)
        yield Record(number, [match[2] or match[1] for match in found])


def _drawn(path: Path, game: Game) -> Iterator[Record]:
    """Boards that take several lines each: parted by blank lines, or simply one after another."""
    block: list[str] = []
    start, bordered = 0, False
    for number, line in lines_of(path):
        # Labels that could be a row of cells are told by their indent, over the rows' own labels.
        is_indented = not block and line.startswith(("  ", "\t")) and "|" not in line.strip()[1:]
        if is_column_labels(line, game) or (is_indented and has_labels(line, game)):
            continue
        is_prose = any(map(str.isalpha, re.sub(r"(?i)^\s*[a-h][\s|:]|[xobery]", "", line)))
        if (line.strip() or len(line) >= game.columns) and not is_prose:
            start, bordered = (start, bordered) if block else (number, False)
            block.append(line)
            bordered |= bool(line.strip()) and is_border(line)
            if len(block) < (2 * game.rows + 1 if bordered else game.rows):
                continue
        if block:
            yield from _block(start, block, game)
            block = []
        if is_prose:
            yield Record(number, [line])
    yield from _block(start, block, game)


def _block(start: int, lines: list[str], game: Game) -> Iterator[Record]:
    """Nothing for a stray border, such as the floor under a board's last row."""
    if len(lines) >= game.rows or not all(map(is_border, lines)):
        yield Record(start, ["\n".join(lines)])
