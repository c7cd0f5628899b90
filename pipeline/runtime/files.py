"""Atomic writes, locks, content digests and the check of a stored format's version."""

import csv
import hashlib
import io
import json
import os
import re
import shutil
import tempfile
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from pipeline.errors import InputError, WriteError, require
from pipeline.runtime.process import has_ended, is_on_this_host, process_name
from pipeline.runtime.progress import note

_PARTIAL = re.compile(r"\..+\.(?:(?P<process>[0-9a-f]{8}-\d{1,9})-)?[0-9a-f]{8}\.partial")
_DAY = 24 * 3600  # seconds
_COLON = re.compile(r"(?<!^[A-Za-z])(?<![:=][A-Za-z]):|:(?![\\/])")


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """A failure in the block is reported as one of writing `path`."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise WriteError(path, os.strerror(error.errno) if error.errno else str(error)) from None


def require_writable(folder: Path) -> None:
    """Fail before the work, if its results could not be written to `folder`. Nothing is left."""
    with writing(folder):
        existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
        tempfile.TemporaryFile(dir=existing).close()


def remove(*paths: Path) -> None:
    """Files or whole folders, if they are there."""
    for path in paths:
        with writing(path), suppress(FileNotFoundError):
            shutil.rmtree(path) if path.is_dir() else path.unlink()


def split_at_colons(text: str, most: int = 0) -> list[str]:
    """Split a spec at most so many times, or everywhere. A Windows drive keeps its colon."""
    return _COLON.split(text, most)


@contextmanager
def scratch_beside(path: Path) -> Iterator[Path]:
    """A free name next to `path`, for a file or a folder that is gone after the block."""
    scratch = path.with_name(f".{path.name}.{process_name()}-{uuid.uuid4().hex[:8]}.partial")
    try:
        with writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            clear_partials(path.parent)
            yield scratch
    except WriteError as error:  # of a nested scratch file, whose name would mean nothing
        raise WriteError(path, error.cause) from None
    finally:
        with suppress(WriteError):
            remove(scratch)


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` only if the block finishes."""
    with scratch_beside(path) as scratch:
        yield scratch
        os.replace(scratch, path)


def clear_partials(folder: Path) -> None:
    """Remove the scratch files of processes that were killed. Those of another machine, whose
    processes cannot be asked, go by their age."""
    for path in folder.glob(".*.partial"):
        with suppress(OSError, WriteError):
            if named := _PARTIAL.fullmatch(path.name):
                owner, age = named["process"], time.time() - path.stat().st_mtime
                if not owner or (has_ended(owner) if is_on_this_host(owner) else age > _DAY):
                    remove(path)


@contextmanager
def locked(path: Path, waiting: str | None = None) -> Iterator[None]:
    """Hold a lock file. The note `waiting` is shown if another process has it."""
    from filelock import FileLock, Timeout  # most commands take no lock

    lock = FileLock(path)
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire(timeout=0)
        except Timeout:
            if waiting:
                note(waiting)
            lock.acquire()
    try:
        yield
    finally:
        lock.release()


def write_bytes(path: Path, content: bytes) -> None:
    with atomic(path) as scratch:
        scratch.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=1, allow_nan=False) + "\n")


def write_csv(path: Path, rows: Sequence[Mapping[str, Any]]) -> None:
    text = io.StringIO()
    columns = list(dict.fromkeys(key for row in rows for key in row))
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows([_inert(row.get(column)) for column in columns] for row in rows)
    write_text(path, text.getvalue())


def _inert(cell: Any) -> Any:
    """Keep a spreadsheet from running text as a formula."""
    is_formula = isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{cell}" if is_formula else cell


def file_digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def value_digest(value: Any) -> str:
    """A short name for any JSON-like value."""
    text = json.dumps(value, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def require_version(path: Path, found: Any, newest: int) -> None:
    if not (str(found).isdecimal() and int(found) >= 1):
        raise InputError(f"{path} has no valid format version, so it is damaged. Make it again.")
    require(
        int(found) <= newest,
        f"{path} has format version {found}, and this release reads up to {newest}. "
        "Upgrade tictactoe-policy.",
    )
