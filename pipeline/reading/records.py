"""The rows of a file, before anything is known about what its columns mean."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

MAX_FILE_BYTES = 1 << 30
MAX_DOCUMENT_BYTES = 48 << 20  # of JSON, which can take 30 times that once it is parsed
MAX_LINE_CHARACTERS = 1 << 20
MAX_COLUMNS = 2000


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
