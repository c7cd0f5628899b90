"""Solved tables, kept for the next command."""

import os
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from platformdirs.unix import Unix

from pipeline.game.identity import cache_key
from pipeline.game.rules import Game
from pipeline.runtime.caches import load_arrays, store_arrays

_VERSION = 1


def cache_folder() -> Path:
    """XDG's place on every system, since tables on disk must be found there again."""
    return Path(os.environ.get("TTT_CACHE_DIR") or Unix("tictactoe-policy").user_cache_dir)


def table_path(game: Game) -> Path:
    return cache_folder() / f"{cache_key(game)}.v{_VERSION}.npz"


def load(game: Game) -> NDArray[np.int8] | None:
    """The stored table, or None if it is missing or damaged."""
    return load_arrays(table_path(game)).get(cache_key(game))


def store(game: Game, table: NDArray[np.int8]) -> None:
    store_arrays(table_path(game), {cache_key(game): table})
