"""Excel workbooks, read row by row."""

import zipfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from pipeline.errors import InputError, require, require_choice, require_extra
from pipeline.reading.text_files import (
    MAX_COLUMNS,
    MAX_DOCUMENT_BYTES,
    MAX_FILE_BYTES,
    Dialect,
    Record,
)
from pipeline.runtime.process import quiet

_DAMAGED = "This is damaged or is not an xlsx workbook. Save it again as xlsx or CSV."
_MOST_EXACT_DIGITS = 15
_MOST_ROWS = 1 << 20  # Excel's own limit
_MOST_GROWTH = 200  # a real workbook unpacks to some tens of times its size


def is_workbook(path: Path) -> bool:
    with path.open("rb") as stream:
        return stream.read(4) == b"PK\x03\x04"


def sheet_dialects(path: Path, sheet: str | None) -> list[Dialect]:
    """A dialect per visible sheet, or the one that is asked for."""
    require_extra("xlsx", "openpyxl", "defusedxml")
    try:
        with zipfile.ZipFile(path) as archive:
            sizes = {entry.filename: entry.file_size for entry in archive.infolist()}
    except zipfile.BadZipFile:
        raise InputError(_DAMAGED) from None
    unpacked = sum(sizes.values())
    held = sum(size for name, size in sizes.items() if "worksheets/" not in name)  # not streamed
    require(
        unpacked <= min(MAX_FILE_BYTES, _MOST_GROWTH * path.stat().st_size + (1 << 24))
        and held <= MAX_DOCUMENT_BYTES,
        f"This workbook unpacks to {unpacked >> 20:,} MB, which is past the limit. Save it as CSV.",
    )
    with path.open("rb") as stream:
        book = _open(stream)
    if sheet:
        require_choice("--sheet", sheet, book.sheetnames)
    titles = [page.title for page in book.worksheets if sheet or page.sheet_state == "visible"]
    titles = [title for title in titles if not sheet or title == sheet]
    return [Dialect(t, partial(_rows, path, t), part=t, is_sheet=True) for t in titles]


def _open(stream: Any) -> Any:
    import openpyxl

    try:
        with quiet():
            return openpyxl.load_workbook(stream, read_only=True, data_only=True, keep_links=False)
    except Exception:  # openpyxl passes on whatever its zip and XML readers raise
        raise InputError(_DAMAGED) from None


def _rows(path: Path, title: str) -> Iterator[Record]:
    with path.open("rb") as stream:
        page = _open(stream)[title]
        page.reset_dimensions()  # some writers state them wrongly
        width = 0
        try:
            for number, values in enumerate(page.iter_rows(values_only=True), 1):
                if number > _MOST_ROWS:
                    raise ValueError("more rows than a sheet can have")
                # A blank cell at the end of a row is not stored.
                width = min(max(width, len(values)), MAX_COLUMNS)
                fields = [_field(value) for value in values[:width]]
                yield Record(number, fields + [""] * (width - len(fields)))
        except Exception:
            raise InputError(_DAMAGED) from None


def _field(value: Any) -> str:
    if isinstance(value, int | float) and abs(value) >= 10**_MOST_EXACT_DIGITS:
        return f"{value:.14E}"  # its last digits are lost, and the board reader says so
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else str(value)
