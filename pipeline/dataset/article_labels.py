"""Read the article's pickled labels: a list of (board, probabilities), as rows of numbers."""

import pickle
import pickletools
import re
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.dataset.pooling import LabelTable
from pipeline.errors import InputError, require
from pipeline.game.rules import Game

MAX_BYTES = 64 << 20

# Lists, tuples and numbers need no other instruction. None of these can import or call anything.
_PLAIN_DATA = re.compile(
    r"PROTO|FRAME|STOP|MARK|MEMOIZE|(LONG_)?(BIN)?(PUT|GET)|(EMPTY_)?(LIST|TUPLE)[123]?|APPENDS?"
    r"|(BIN)?(INT[12]?|FLOAT)|LONG1?"
)
_REMEDY = "Give a pickled list of (board, probabilities) made of lists, tuples and numbers."


def is_pickle(path: Path) -> bool:
    with path.open("rb") as stream:  # each protocol begins a list in one of these ways
        begins_as_one = stream.read(2).startswith((b"\x80", b"(l", b"]q"))
    return begins_as_one or path.suffix.lower() in (".pkl", ".pickle")


def article_labels(path: Path, game: Game) -> LabelTable:
    require(
        path.stat().st_size <= MAX_BYTES,
        f"{path} is larger than the limit of {MAX_BYTES >> 20} MB. {_REMEDY}",
    )
    content = path.read_bytes()
    try:
        _require_plain_data(path, content)
        pairs = pickle.loads(content)
        table = np.array([[_cells(grid, game) for grid in pair] for pair in pairs])
        boards, probabilities = table.transpose(1, 0, 2)
    except InputError:
        raise
    except (pickle.UnpicklingError, ValueError, TypeError, LookupError, EOFError, OverflowError):
        raise InputError(f"{path} is truncated or holds no labels of {game}. {_REMEDY}") from None
    require(
        bool(np.isin(boards, (-1, 0, 1)).all()),
        f"{path} has a board with a cell that is not 1, -1 or 0. {_REMEDY}",
    )
    return LabelTable(boards.astype(np.int8), probabilities, str(path))


def _require_plain_data(path: Path, content: bytes) -> None:
    for instruction, argument, _ in pickletools.genops(content):
        require(
            _PLAIN_DATA.fullmatch(instruction.name) is not None,
            f"{path} could run code ({instruction.name}), so it was not loaded. {_REMEDY}",
        )
        # The unpickler allocates its memo up to the largest index that a file names.
        if instruction.name.endswith("PUT") and int(argument or 0) > len(content):
            raise ValueError("memo index out of range")


def _cells(grid: Any, game: Game) -> list[float]:
    """Flatten a grid. Its size is checked first, as a pickle can repeat a list a billion times."""
    if len(grid) == game.rows and all(len(row) == game.columns for row in grid):
        return [float(cell) for row in grid for cell in row]
    raise ValueError("not a grid of this game")
