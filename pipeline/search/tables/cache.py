"""Solved tables on disk: a header with a version and a checksum, then one byte per entry."""

import os
import zlib
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from platformdirs.unix import Unix

from pipeline.errors import WriteError
from pipeline.game.rules import Game
from pipeline.runtime.files import atomic
from pipeline.runtime.progress import note

_VERSION = 1


def cache_folder() -> Path:
    """XDG's place on every system, since tables on disk must be found there again."""
    return Path(os.environ.get("TTT_CACHE_DIR") or Unix("tictactoe-policy").user_cache_dir)


def table_path(game: Game) -> Path:
    return cache_folder() / f"{game}.v{_VERSION}.solved"


def load(game: Game, size: int) -> NDArray[np.int8] | None:
    """The stored table, or None if it is missing or damaged."""
    try:
        with table_path(game).open("rb") as stream:
            header = stream.readline(200)
            table = np.fromfile(stream, dtype=np.int8, count=size)
    except OSError:
        return None
    if len(table) == size and header == _header(game, table):
        return table
    note(f"The cached solution of {game} is damaged; solving again.")
    return None


def store(game: Game, table: NDArray[np.int8]) -> None:
    # The cache only saves time, so a full or read-only disk is no reason to stop.
    with suppress(WriteError), atomic(table_path(game)) as scratch, scratch.open("wb") as stream:
        stream.write(_header(game, table))
        stream.write(table.data)


def _header(game: Game, table: NDArray[np.int8]) -> bytes:
    return f"tictactoe-policy solution {_VERSION} {game} {zlib.crc32(table.data):08x}\n".encode()
