"""The rows of a file, before anything is known about what its columns mean."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

MAX_FILE_BYTES = 1 << 30
MAX_LINE_CHARACTERS = 1 << 20
MAX_COLUMNS = 2000


class Record(NamedTuple):
    line: int
    fields: list[str]
    problem: str | None = None  # why this row could not be cut into fields


@dataclass(frozen=True)
class Cut:
    """One way of cutting a file into rows and fields."""

    records: Callable[[], Iterator[Record]]
    names: list[str] | None = None  # the columns' names, where the format itself gives them
    whole: bool = False  # each row is one field, uncut
