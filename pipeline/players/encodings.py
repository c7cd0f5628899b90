"""How other people's nets take a board."""

from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pipeline.game.boards import Boards, lengths


class Encoding(NamedTuple):
    by_mark: bool  # whether +1 is X rather than the side to move
    planes: list[list[int]]  # each plane's value of -1, 0 and +1
    meaning: str


ENCODINGS = {
    "signed": Encoding(False, [[-1, 0, 1]], "+1 for the side to move and -1 for its opponent"),
    "planes": Encoding(False, [[0, 0, 1], [1, 0, 0]], "planes for the mover and its opponent"),
    "planes3": Encoding(
        False, [[0, 0, 1], [1, 0, 0], [0, 1, 0]], "planes for the mover, its opponent and empty"
    ),
    "xo": Encoding(True, [[-1, 0, 1]], "+1 for X and -1 for O"),
    "digits": Encoding(True, [[2, 0, 1]], "1 for X and 2 for O"),
    "xo-planes": Encoding(True, [[0, 0, 1], [1, 0, 0]], "planes for X and O"),
    "openspiel": Encoding(True, [[0, 1, 0], [1, 0, 0], [0, 0, 1]], "planes for empty, O and X"),
}
CHANNELS = ("first", "last")  # whether planes come before the cells or after them


def encode(boards: Boards, encoding: str, channels: str) -> NDArray[Any]:
    """(n, planes * cells)."""
    by_mark, planes, _ = ENCODINGS[encoding]
    if by_mark:
        boards = np.where(lengths(boards)[:, None] % 2, -boards, boards)
    encoded = np.moveaxis(np.array(planes)[:, boards + 1], 0, 1 + (channels == "last"))
    return encoded.reshape(len(boards), len(planes) * boards.shape[1])


def encodings_of(planes: int) -> list[str]:
    return [name for name, encoding in ENCODINGS.items() if len(encoding.planes) == planes]


def open_choices(
    planes: int, given: dict[str, Any], **more: tuple[str, ...]
) -> Iterator[dict[str, str]]:
    """Every combination of the options that the user has left to be assumed."""
    choices = {"encoding": encodings_of(planes), "channels": CHANNELS[:planes], **more}
    left = {name: values for name, values in choices.items() if name not in given and values[1:]}
    return (dict(zip(left, values, strict=True)) for values in product(*left.values()) if left)
