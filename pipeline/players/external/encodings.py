"""The input encodings of external nets."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pipeline.errors import require_choice
from pipeline.game.boards import Boards, lengths
from pipeline.game.rules import Game


class Encoding(NamedTuple):
    absolute: bool  # whether +1 is X rather than the side to move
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
_OPENSPIEL_GRAVITY = Encoding(True, [[0, 0, 1], [1, 0, 0], [0, 1, 0]], "planes for X, O and empty")
CHANNELS = ("first", "last")  # whether planes come before the cells or after them
FIRST_ROWS = ("top", "bottom")


@dataclass(frozen=True)
class NetInput:
    """The options, shared by ONNX files and state dicts, that say how a net takes a board."""

    encoding: str | None = None  # by default, the first that fits
    channels: str = "first"
    first_row: str | None = None  # by default the top one, unless it is OpenSpiel's Connect Four

    def __post_init__(self) -> None:
        require_choice("encoding", self.encoding or "signed", ENCODINGS)
        require_choice("channels", self.channels, CHANNELS)
        require_choice("first_row", self.first_row or "top", FIRST_ROWS)


class Encoder:
    """Turns boards into a net's input, and its output into scores."""

    def __init__(self, game: Game, options: NetInput, default: str = "signed") -> None:
        self.game, self.name, self.channels = game, options.encoding or default, options.channels
        # OpenSpiel's connect_four has other planes than its tic_tac_toe, and counts rows upwards.
        is_connect_four = game.gravity and self.name == "openspiel"
        self.encoding = _OPENSPIEL_GRAVITY if is_connect_four else ENCODINGS[self.name]
        self.first_row = options.first_row or FIRST_ROWS[is_connect_four]
        self.planes = len(self.encoding.planes)
        self.size = self.planes * game.cells

    def __str__(self) -> str:
        says_rows = self.game.gravity or self.first_row != "top"
        rows = f", with first_row={self.first_row}" if says_rows else ""
        return f"encoding={self.name}: {self.encoding.meaning}{rows}"

    def encode(self, boards: Boards) -> NDArray[Any]:
        """The net's flat input, of shape (n, planes * cells)."""
        boards = self._flip_rows(boards)
        if self.encoding.absolute:
            boards = np.where(lengths(boards)[:, None] % 2, -boards, boards)
        planes = np.array(self.encoding.planes)[:, boards + 1]
        return np.moveaxis(planes, 0, 1 + (self.channels == "last")).reshape(len(boards), self.size)

    def decode(self, outputs: NDArray[Any]) -> NDArray[Any]:
        """Outputs per cell come in the order of the input. Those per column stay as they are."""
        return self._flip_rows(outputs) if outputs.shape[1] == self.game.cells else outputs

    def _flip_rows(self, cells: NDArray[Any]) -> NDArray[Any]:
        if self.first_row == "top":
            return cells
        return cells.reshape(-1, self.game.rows, self.game.columns)[:, ::-1].reshape(cells.shape)


def encodings_of(planes: int) -> list[str]:
    return [name for name, encoding in ENCODINGS.items() if len(encoding.planes) == planes]


def open_choices(
    game: Game, planes: int, given: dict[str, Any], **more: tuple[str, ...]
) -> Iterator[dict[str, str]]:
    """Every combination of the options that the user has left to be assumed."""
    choices = {"encoding": encodings_of(planes), "channels": CHANNELS[:planes], **more}
    choices["first_row"] = FIRST_ROWS[: 1 + game.gravity]
    left = {name: values for name, values in choices.items() if name not in given and values[1:]}
    return (dict(zip(left, values, strict=True)) for values in product(*left.values()) if left)
