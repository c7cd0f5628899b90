"""A solved table that stays on disk: a file per layer, read a page at a time.

A file holds the layer's entries and then a CRC-32 for each page of them. A page is checked when it
is first read, so no damaged byte reaches a verdict and no command reads the whole table.
"""

import json
import mmap
import os
import zlib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.errors import RunError
from pipeline.game.identity import as_argument, cache_key
from pipeline.game.rules import Game
from pipeline.runtime.caches import cache_folder
from pipeline.runtime.files import atomic, value_digest, write_json

Table = NDArray[np.int8]

_VERSION = 1
_PAGE = 4096
_CHECKSUM = np.dtype("<u4")


class DamagedTableError(RunError):
    def __str__(self) -> str:
        game = self.args[0]
        return (
            f"The table of {game} in {folder_of(game)} is damaged. "
            f"`ttt solve --game {as_argument(game)} --on-disk` mends it."
        )


def folder_of(game: Game) -> Path:
    return cache_folder() / f"{cache_key(game)}.v{_VERSION}.layers"


def layer_path(game: Game, length: int) -> Path:
    return folder_of(game) / f"{length:02}.layer"


def counts_path(game: Game) -> Path:
    return folder_of(game) / "counts.json"


def is_on_disk(game: Game) -> bool:
    """Whether a solve on disk has finished; it writes the counts last."""
    return os.path.isfile(counts_path(game))


def store_counts(game: Game, counts: list[Any]) -> None:
    checksum = value_digest([cache_key(game), counts])
    write_json(counts_path(game), {"format_version": _VERSION, "counts": counts, "sum": checksum})


def load_counts(game: Game) -> list[Any]:
    try:
        stored = json.loads(counts_path(game).read_bytes())
        if stored["sum"] == value_digest([cache_key(game), stored["counts"]]):
            return list(stored["counts"])
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        pass
    raise DamagedTableError(game)


class Layer:
    """One layer's file, mapped into memory."""

    def __init__(self, game: Game, length: int, size: int, scattered: bool = False) -> None:
        self.game, self.length = game, length
        try:
            with layer_path(game, length).open("rb") as stream:
                mapped = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
        except (FileNotFoundError, ValueError):  # the latter if it is empty
            raise DamagedTableError(game) from None
        if len(mapped) != _file_size(size):
            raise DamagedTableError(game)
        if scattered and hasattr(mmap, "MADV_RANDOM"):
            mapped.madvise(mmap.MADV_RANDOM)  # or each look-up would read far ahead
        self.unchecked, self.stored = _parts(mapped, size)
        self.is_checked = np.zeros(len(self.stored), dtype=bool)

    def read(self, indices: NDArray[np.int64]) -> Table:
        pages = indices // _PAGE
        self._check(np.unique(pages[~self.is_checked[pages]]))
        return self.unchecked[indices]

    def check_all(self) -> None:
        self._check(np.flatnonzero(~self.is_checked))

    def _check(self, pages: NDArray[np.int64]) -> None:
        found = _checksums(self.game, self.length, self.unchecked, pages.tolist())
        if found != self.stored[pages].tolist():
            raise DamagedTableError(self.game)
        self.is_checked[pages] = True


def store_layer(game: Game, length: int, size: int, fill: Callable[[Table], None]) -> None:
    """`fill` writes straight to the file, so a layer need not fit in memory."""
    with atomic(layer_path(game, length)) as scratch, scratch.open("w+b") as stream:
        stream.truncate(_file_size(size))
        if hasattr(os, "posix_fallocate"):  # a full disk would otherwise kill the process
            os.posix_fallocate(stream.fileno(), 0, _file_size(size))
        entries, checksums = _parts(mmap.mmap(stream.fileno(), 0), size)
        fill(entries)
        checksums[:] = _checksums(game, length, entries, range(len(checksums)))
        del entries, checksums  # a mapped file cannot be renamed everywhere


def _file_size(size: int) -> int:
    return size + _CHECKSUM.itemsize * -(-size // _PAGE)


def _parts(mapped: mmap.mmap, size: int) -> tuple[Table, NDArray[np.uint32]]:
    return np.frombuffer(mapped, np.int8, size), np.frombuffer(mapped, _CHECKSUM, offset=size)


def _checksums(game: Game, length: int, entries: Table, pages: Iterable[int]) -> list[int]:
    """CRCs seeded with the game, layer and page, so that a misplaced page fails too."""
    start, data = zlib.crc32(f"{game} {length}".encode()), entries.data
    return [zlib.crc32(data[page * _PAGE : (page + 1) * _PAGE], start ^ page) for page in pages]


class DiskTable:
    def __init__(self, game: Game, offsets: NDArray[np.int64]) -> None:
        self.game, self.offsets = game, offsets
        self.layers: dict[int, Layer] = {}

    def read(self, indices: NDArray[np.int64]) -> Table:
        """Look up entries by their indices in the whole table, mapping layers on first use."""
        found = np.empty(len(indices), dtype=np.int8)
        lengths = np.searchsorted(self.offsets, indices, side="right") - 1
        for length in np.unique(lengths).tolist():
            start, stop = self.offsets[length : length + 2].tolist()
            if length not in self.layers:
                self.layers[length] = Layer(self.game, length, stop - start, scattered=True)
            among = lengths == length
            found[among] = self.layers[length].read(indices[among] - start)
        return found
