"""An m,n,k game: its size, its winning lines and its symmetries."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from pipeline.errors import InputError, require

MAX_CELLS = 64  # one side's marks fit a machine word


@dataclass(frozen=True)
class Game:
    """Two sides mark cells in turn on `rows` by `columns`; the first with `k` in a line wins."""

    rows: int = 3
    columns: int = 3
    k: int = 3

    def __post_init__(self) -> None:
        require(
            self.rows >= 1 and self.columns >= 1 and self.k >= 2,
            f"{self} is not a game. Give at least one row and column, and k of at least 2.",
        )
        require(
            self.k <= max(self.rows, self.columns),
            f"{self} is impossible: no line of {self.k} fits. Lower k or enlarge the board.",
        )
        require(
            self.cells <= MAX_CELLS,
            f"{self} has {self.cells:,} cells and the limit is {MAX_CELLS}. Use a smaller board.",
        )

    @classmethod
    def parse(cls, text: str) -> "Game":
        """Read `ROWSxCOLSkK`, such as `3x3k3`."""
        match = re.fullmatch(r"(\d{1,6})x(\d{1,6})k(\d{1,6})", text.strip().lower())
        if match is None:
            raise InputError(f"{text!r} is not a game. Write ROWSxCOLSkK, such as 3x3k3.")
        return cls(*map(int, match.groups()))

    def __str__(self) -> str:
        return f"{self.rows}x{self.columns}k{self.k}"

    @property
    def cells(self) -> int:
        return self.rows * self.columns

    @cached_property
    def lines(self) -> NDArray[np.int64]:
        """(lines, k): the cells of each winning line."""
        reach = self.k - 1
        found = [
            [(row + i * down) * self.columns + column + i * across for i in range(self.k)]
            for down, across in ((0, 1), (1, 0), (1, 1), (1, -1))
            for row in range(self.rows - reach * down)
            for column in range(self.columns)
            if 0 <= column + reach * across < self.columns
        ]
        return np.array(found, dtype=np.int64)

    @cached_property
    def incidence(self) -> NDArray[np.float32]:
        """(lines, cells): 1 where the cell lies on the line."""
        table = np.zeros((len(self.lines), self.cells), dtype=np.float32)
        np.put_along_axis(table, self.lines, 1, axis=1)
        return table

    @cached_property
    def symmetries(self) -> NDArray[np.int64]:
        """(symmetries, cells): `boards[:, symmetries[s]]` is a twin. The identity comes first."""
        grid = np.arange(self.cells, dtype=np.int64).reshape(self.rows, self.columns)
        images = [grid, grid[::-1], grid[:, ::-1], grid[::-1, ::-1]]
        if self.rows == self.columns:
            images += [image.T for image in images]
        return np.unique([image.ravel() for image in images], axis=0)
