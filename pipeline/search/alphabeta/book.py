"""Connect Four's opening book: Markus Thill's `bitbully-databases`, from the extra `connect4`.

It has every position of 12 stones without a win in one, up to mirroring. An entry is a big-endian
32-bit code and a signed byte. The code lists each column from the bottom: 10 for the first player's
stone, 11 for the second's, and 0 to end the column. The byte is 0 for a draw, else 100 less the
moves to the end, negative if the first player loses.
"""

from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pipeline.errors import require
from pipeline.game.rules import Game
from pipeline.runtime.files import file_digest
from pipeline.search.kernels import Array, kernel

_GAME = Game.parse("connect4")
BOOK_STONES = 12
_FILE = "assets/book_12ply_distances.dat"
_SHA256 = "1e01874dbb9b296a96baa2f5483ae69333ac7009377b34b222f112d9d8e89704"


class Book(NamedTuple):
    empty: int  # cells, in each of its positions
    keys: NDArray[np.uint64]  # sorted
    scores: NDArray[np.int8]


NO_BOOK = Book(-1, np.empty(0, dtype=np.uint64), np.empty(0, dtype=np.int8))


def has_book(game: Game) -> bool:
    return game == _GAME and find_spec("bitbully_databases") is not None


def install_hint(game: Game) -> str:
    is_missing = game == _GAME and not has_book(game)
    return 'For an opening book, run: pip install ".[connect4]"' if is_missing else ""


def book_for(game: Game, most_empty: int) -> Book:
    """The book, if there is one and positions with that many empty cells could use it."""
    return _load() if has_book(game) and most_empty >= game.cells - BOOK_STONES else NO_BOOK


@cache
def _load() -> Book:
    package = find_spec("bitbully_databases")
    path = Path((package and package.origin) or "").parent / _FILE
    require(
        path.is_file() and file_digest(path) == _SHA256,  # a wrong entry would be a wrong verdict
        f"The opening book {path} is missing or damaged. Install bitbully-databases again.",
    )
    entries = np.fromfile(path, dtype=[("code", ">u4"), ("score", "i1")])
    keys = _keys(entries["code"].astype(np.int64), _GAME.rows + 1, _GAME.columns).view(np.uint64)
    empty, stored = _GAME.cells - BOOK_STONES, entries["score"].astype(np.int16)
    before_the_last_move = empty - (100 - np.abs(stored)) + 1
    scores = (np.sign(stored) * ((before_the_last_move + 1) // 2)).astype(np.int8)
    order = np.argsort(keys)
    return Book(empty, keys[order], scores[order])


@kernel
def _keys(codes: Array, stride: int, columns: int) -> Any:
    """Convert codes to negamax's keys: per column the mover's stones, and a 1 above the top."""
    keys = np.empty_like(codes)
    for index, code in enumerate(codes):
        key, image, bit = 0, 0, 31
        for column in range(columns):
            stones = height = 0
            while code >> bit & 1:
                stones |= (~code >> (bit - 1) & 1) << height
                height, bit = height + 1, bit - 2
            stones, bit = stones | 1 << height, bit - 1
            key, image = key | stones << (column * stride), image << stride | stones
        keys[index] = min(key, image)
    return keys
