"""A game's rules: its moves, its lines and their result, and its symmetries.

They are defined here only. Kernels, nets and JavaScript are given these tables.
"""

import re
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import permutations
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pipeline.errors import InputError, require

MAX_CELLS = 64  # one side's marks fit a machine word
NO_CELL = -1
NICKNAMES = {"connect4": "6x7k4-gravity"}

_NAME = re.compile(r"(\d{1,6})x(\d{1,6})k(\d{1,6})(-gravity)?(-misere)?")


@dataclass(frozen=True)
class Game:
    """An m,n,k game: two sides mark cells in turn, and the first with `k` in a line wins.

    Cells count from 0, row by row from the top.

    Args:
        rows, columns: The board's size, with at most 64 cells.
        k: The length of a line.
        gravity: A mark falls to the lowest empty cell of its column.
        misere: The first with a line loses.

    Raises:
        InputError: If the board is too large, or no line fits on it.
    """

    rows: int = 3
    columns: int = 3
    k: int = 3
    gravity: bool = False
    misere: bool = False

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
        """Read `ROWSxCOLSkK[-gravity][-misere]`, such as `3x3k3`, or `connect4`.

        Raises:
            InputError: If `text` names no possible game.
        """
        board, dash, variant = text.strip().lower().replace("è", "e").partition("-")
        match = _NAME.fullmatch(NICKNAMES.get(board, board) + dash + variant)
        if match is None:
            raise InputError(
                f"{text!r} is not a game. Write ROWSxCOLSkK, such as 3x3k3, then -gravity and "
                "then -misere if you want them; or connect4."
            )
        return cls(int(match[1]), int(match[2]), int(match[3]), bool(match[4]), bool(match[5]))

    def __str__(self) -> str:
        return f"{self.rows}x{self.columns}k{self.k}{self.variant}"

    @property
    def variant(self) -> str:
        """The end of its name, which is empty for a plain game."""
        return "-gravity" * self.gravity + "-misere" * self.misere

    @property
    def cells(self) -> int:
        return self.rows * self.columns

    @cached_property
    def _grid(self) -> NDArray[np.int64]:
        return np.arange(self.cells, dtype=np.int64).reshape(self.rows, self.columns)

    @cached_property
    def stacks(self) -> NDArray[np.int64]:
        """(moves, depth): for each move that people can name, the cells that it fills in turn."""
        return self._grid[::-1].T.copy() if self.gravity else self._grid.reshape(-1, 1)

    @cached_property
    def stack_lists(self) -> tuple[tuple[int, ...], ...]:
        """`stacks`, for code that takes one move at a time."""
        return tuple(map(tuple, self.stacks.tolist()))

    @property
    def move_word(self) -> str:
        """What a move's name is the number of."""
        return "column" if self.gravity else "cell"

    @cached_property
    def move_names(self) -> tuple[int, ...]:
        """Per cell: the number, from 1, by which people, bots and JSON know a move there."""
        places = np.argsort(self.stacks.ravel())
        return tuple((places // self.stacks.shape[1] + 1).tolist())

    @cached_property
    def below(self) -> NDArray[np.int64]:
        """(cells,): the cell that must be filled before this one, or NO_CELL."""
        below = np.full(self.cells, NO_CELL, dtype=np.int64)
        below[self.stacks[:, 1:]] = self.stacks[:, :-1]
        return below

    @cached_property
    def above(self) -> NDArray[np.int64]:
        """(cells,): the cell that a mark in this one makes playable, or NO_CELL."""
        above = np.full(self.cells, NO_CELL, dtype=np.int64)
        above[self.stacks[:, :-1]] = self.stacks[:, 1:]
        return above

    def supported(self, boards: NDArray[Any]) -> NDArray[np.bool_]:
        """(..., cells): the cells with no empty one to fall to."""
        beneath = boards.take(self.below, axis=-1)  # indexing's layout slows later steps tenfold
        supported: NDArray[np.bool_] = (self.below == NO_CELL) | (beneath != 0)
        return supported

    def legal_moves(self, boards: ArrayLike) -> NDArray[np.bool_]:
        """From boards (..., cells), a mask of the playable cells. It ignores finished lines."""
        cells = np.asarray(boards)
        require(cells.shape[-1:] == (self.cells,), f"Give boards of {self.cells} numbers each.")
        empty: NDArray[np.bool_] = cells == 0
        return empty & self.supported(cells) if self.gravity else empty

    @property
    def line_result(self) -> int:
        """What completing a line gives the side that does it: 1, a win, or -1, a loss."""
        return -1 if self.misere else 1

    def winner(self, seat: int) -> int:
        """Who has won once `seat`, 0 or 1, has completed a line."""
        return seat if self.line_result > 0 else 1 - seat

    @cached_property
    def lines(self) -> NDArray[np.int64]:
        """(lines, k): the cells of each line."""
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
    def line_masks(self) -> tuple[int, ...]:
        """Each line as a bit mask, in which bit i is cell i."""
        return tuple(sum(1 << cell for cell in line) for line in self.lines.tolist())

    @cached_property
    def line_masks_through(self) -> tuple[tuple[int, ...], ...]:
        """Per cell: the masks of the lines through it."""
        return tuple(
            tuple(mask for mask in self.line_masks if mask >> cell & 1)
            for cell in range(self.cells)
        )

    @cached_property
    def symmetries(self) -> NDArray[np.int64]:
        """(symmetries, cells): `boards[:, symmetries[s]]` applies symmetry s; 0 is the identity."""
        images = [self._grid, self._grid[:, ::-1]]
        if not self.gravity:
            images += [image[::-1] for image in images]
            images += [image.T for image in images if self.rows == self.columns]
        return np.unique([image.ravel() for image in images], axis=0)

    @cached_property
    def line_symmetries(self) -> NDArray[np.int64]:
        """`symmetries`, and other permutations that map lines to lines: where a line spans a
        square, rows and columns may be reordered alike, if opposite ones stay opposite."""
        if self.gravity or not self.rows == self.columns == self.k:
            return self.symmetries
        orders = [
            order
            for order in permutations(range(self.k))
            if all(a + b == self.k - 1 for a, b in zip(order, order[::-1], strict=True))
        ]
        images = [self.symmetries[:, self._grid[np.ix_(order, order)].ravel()] for order in orders]
        return np.unique(np.concatenate(images), axis=0)


def standard_game(game: Game | str) -> Game:
    """A caller's game or its name, as a plain `Game`. One with rules of its own is refused.

    Solved tables, nets and data files know a game by its name alone, so a verdict on other rules
    would be about the standard game of that name.
    """
    if not isinstance(game, Game):
        return Game.parse(str(game))
    values = {each.name: getattr(game, each.name) for each in fields(Game)}
    standard = Game(**values)
    for name, member in vars(Game).items():
        if name.startswith("_") or name in values or isinstance(member, classmethod):
            continue
        own = getattr(game, name)
        if callable(member):
            is_same = getattr(own, "__func__", None) is member
        else:
            usual = getattr(standard, name)
            is_same = np.array_equal(own, usual) if isinstance(usual, np.ndarray) else own == usual
        require(
            is_same,
            f"{type(game).__name__} changes `{name}`, so it is not {standard}. Only the m,n,k "
            "rules with gravity and misère can be judged. Give a plain Game, or its name.",
        )
    return standard
