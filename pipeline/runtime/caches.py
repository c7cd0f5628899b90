"""Arrays that only save time, so that a missing, damaged or unwritable file stops nothing."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray
from platformdirs.unix import Unix

from pipeline.errors import WriteError
from pipeline.runtime.files import atomic


def cache_folder() -> Path:
    """XDG's place on every system, since tables on disk must be found there again."""
    return Path(os.environ.get("TTT_CACHE_DIR") or Unix("tictactoe-policy").user_cache_dir)


def load_arrays(path: Path) -> dict[str, NDArray[Any]]:
    """Empty if the file is absent, or fails its checksums."""
    try:
        with path.open("rb") as stream, np.load(stream, allow_pickle=False) as stored:
            return dict(stored)
    except (OSError, ValueError, EOFError, BadZipFile, NotImplementedError):
        return {}


def store_arrays(path: Path, arrays: Mapping[str, NDArray[Any]]) -> None:
    with suppress(WriteError), atomic(path) as scratch, scratch.open("wb") as stream:
        np.savez(stream, allow_pickle=False, **arrays)
