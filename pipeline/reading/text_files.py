"""Cut a file into rows and fields, before anything is known about what they mean. This has the
dialects of plain text; JSON and xlsx have their own files."""

import csv
import re
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TextIO

import chardet

from pipeline.errors import require
from pipeline.game.rules import Game
from pipeline.reading.shapes import has_labels, is_border, is_column_labels

MAX_FILE_BYTES = 1 << 30
MAX_DOCUMENT_BYTES = 48 << 20  # of JSON, which can take 30 times that once it is parsed
MAX_LINE_CHARACTERS = 1 << 20
MAX_COLUMNS = 2000
FENCE = re.compile(r"^```\w*\s*?$", re.MULTILINE)  # around text copied from a chat or a README

_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_DELIMITERS = {"tabs": "\t", "commas": ",", "semicolons": ";", "bars": "|"}
_MOST_LINES_IN_A_FIELD = 1000
_SPACED_FIELD = re.compile(r""""([^"]*)"|(\S+)""")
_RULE = re.compile(r"\s*\|?(?:\s*:?-{3,}:?\s*\|)+\s*")


class Record(NamedTuple):
    line: int
    fields: list[str]
    problem: str | None = None  # why this row could not be split into fields

    def is_filled(self, cells: int) -> bool:
        """Whether it holds anything. A lone field of one space per cell is the empty board."""
        is_empty_board = len(self.fields) == 1 and len(self.fields[0]) == cells
        return bool(self.problem or "".join(self.fields).strip() or is_empty_board)


@dataclass(frozen=True)
class Dialect:
    """One way to split a file into rows and fields, such as at commas or as JSON Lines."""

    name: str  # as `--format` or `--sheet` takes it
    records: Callable[[], Iterator[Record]]
    names: list[str] | None = None  # the columns' names, where the format itself gives them
    whole: bool = False  # each row is one field
    drawn: bool = False  # each row is a grid over several lines
    part: str | None = None  # the list of a JSON object, or the sheet, that it covers
    is_sheet: bool = False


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
        ahead.extend(islice(lines, _MOST_LINES_IN_A_FIELD - len(ahead)))
        used = next((n for n, (_, more) in enumerate(ahead, 1) if more.count('"') % 2), 0)
        text = "\n".join([line, *(more for _, more in islice(ahead, used))])
    padded = delimiter != "\0" and f'{delimiter} "' in text
    try:
        (fields,) = csv.reader([text], delimiter=delimiter, strict=True, skipinitialspace=padded)
    except (csv.Error, ValueError):
        return line.split(delimiter)
    for _ in range(used):
        ahead.popleft()
    return fields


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
