"""A game's rules, which are defined here only. Kernels, nets and JavaScript get these tables."""

from collections.abc import Collection
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pipeline.errors import require
from pipeline.game.definition import SUFFIXES, defined_game, read_game_file
from pipeline.game.lines import (
    BOTH,
    O,
    OwnedLines,
    X,
    cells_of,
    named_game,
    require_box,
    straight_lines,
)
from pipeline.game.symmetries import Permutations, automorphisms, grid_symmetries

NO_CELL = -1

Lines = Collection[Collection[int]]


@dataclass(frozen=True, repr=False)
class Game:
    """Two sides mark cells in turn, and the first to hold a whole line wins.

    The arguments give an m,n,k game, and `parse` and `from_lines` any other. Cells count from 0,
    row by row from the top. Games with the same cells and lines are equal, whatever their names.

    Args:
        rows, columns, k: The board's size, with at most 64 cells, and the length of a line.
        gravity: A mark falls to the lowest empty cell of its column.
        misere: The first with a line loses.
    """

    rows: int = 3
    columns: int = 3
    k: int = 3
    gravity: bool = False
    misere: bool = False
    _: KW_ONLY
    listed: OwnedLines = ()  # the lines, in place of `k` in a row
    has_grid: bool = True  # else rows and columns only say how a board is written
    name: str = field(default="", compare=False)
    family: str = field(default="mnk", compare=False)  # or torus, 3d, hex, own
    places: tuple[tuple[float, float], ...] | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        if self.listed:
            object.__setattr__(self, "k", max(mask.bit_count() for mask, _ in self.listed))
        else:
            require_box(str(self), (self.rows, self.columns), self.k)

    @classmethod
    def parse(cls, text: str) -> "Game":
        """Read a name, such as `4x4k4`, `connect4`, `3x3k3-torus` or `hex4`, or a YAML file."""
        is_file = text.lower().endswith(SUFFIXES)
        return cls(**read_game_file(Path(text).expanduser()) if is_file else named_game(text))

    @classmethod
    def from_lines(
        cls,
        lines: Lines,
        *,
        cells: int,
        x_lines: Lines = (),
        o_lines: Lines = (),
        misere: bool = False,
        name: str = "game",
    ) -> "Game":
        """A game from its lines' cells, from 0. `x_lines` and `o_lines` count for one side."""
        keys = {"lines": lines, "x_lines": x_lines, "o_lines": o_lines, "misere": misere}
        return cls(**defined_game(keys | {"cells": cells, "name": name}, first_cell=0))

    def __repr__(self) -> str:
        return self.name or f"{self.rows}x{self.columns}k{self.k}{self.variant}"

    @property
    def variant(self) -> str:
        return "-gravity" * self.gravity + "-misere" * self.misere

    @property
    def cells(self) -> int:
        return self.rows * self.columns

    @cached_property
    def stacks(self) -> NDArray[np.int64]:
        """(moves, depth): for each move that people can name, the cells that it fills in turn."""
        grid = np.arange(self.cells, dtype=np.int64).reshape(self.rows, self.columns)
        return grid[::-1].T.copy() if self.gravity else grid.reshape(-1, 1)

    @property
    def move_word(self) -> str:
        return "column" if self.gravity else "cell"

    @cached_property
    def move_names(self) -> tuple[int, ...]:
        """Per cell: the number, from 1, by which people, bots and JSON know a move there."""
        return tuple(cell % len(self.stacks) + 1 for cell in range(self.cells))

    @cached_property
    def below(self) -> NDArray[np.int64]:
        """(cells,): the cell that must be filled before this one, or NO_CELL."""
        cells = np.arange(self.cells) + len(self.stacks)
        return np.where(cells < self.cells, cells, NO_CELL)

    @cached_property
    def above(self) -> NDArray[np.int64]:
        """(cells,): the cell that a mark in this one makes playable, or NO_CELL."""
        return np.maximum(np.arange(self.cells) - len(self.stacks), NO_CELL)

    def supported(self, boards: NDArray[Any]) -> NDArray[np.bool_]:
        """(..., cells): the cells with no empty one to fall to."""
        beneath = boards.take(self.below, axis=-1)  # indexing's layout slows later steps tenfold
        return np.asarray((self.below == NO_CELL) | (beneath != 0))

    def legal_moves(self, boards: ArrayLike) -> NDArray[np.bool_]:
        """From boards (..., cells), a mask of the playable cells. It ignores finished lines."""
        cells = np.asarray(boards)
        require(cells.shape[-1:] == (self.cells,), f"Give boards of {self.cells} numbers each.")
        empty: NDArray[np.bool_] = cells == 0
        return empty & self.supported(cells) if self.gravity else empty

    def step(self, boards: ArrayLike, moves: ArrayLike) -> tuple[NDArray[Any], ...]:
        """Play a cell, from 0, on each of the unfinished boards (n, cells).

        Returns:
            The next boards, with +1 for the side that moves next; `terminated` (n,); and `rewards`
            (n,) for the side that moved: 1 for a win, -1 for a loss, else 0.
        """
        from pipeline.game.step import checked_step  # late, so that bots start without numba

        return checked_step(self, boards, moves)

    @property
    def line_result(self) -> int:
        """What completing a line gives the side that does it: 1, a win, or -1, a loss."""
        return -1 if self.misere else 1

    def winner(self, seat: int) -> int:
        """Who has won once `seat`, 0 or 1, has completed a line."""
        return seat ^ self.misere

    @cached_property
    def line_masks(self) -> tuple[int, ...]:
        """Each line as a bit mask, in which bit i is cell i."""
        listed = tuple(mask for mask, _ in self.listed)
        return listed or tuple(straight_lines((self.rows, self.columns), self.k))

    @cached_property
    def owners(self) -> NDArray[np.int64]:
        """(lines,): 1 if a line counts for X alone, -1 if for O alone, and 0 if for both."""
        return np.array([owner for _, owner in self.listed] or [BOTH] * len(self.line_masks))

    @cached_property
    def has_sides(self) -> bool:
        """Whether the sides have different lines. X then always begins."""
        return bool(self.owners.any())

    @cached_property
    def masks_by_seat(self) -> tuple[tuple[int, ...], ...]:
        """The lines that count for X, and those that count for O."""
        pairs = list(zip(self.line_masks, self.owners.tolist(), strict=True))
        return tuple(tuple(mask for mask, owner in pairs if owner != other) for other in (O, X))

    @cached_property
    def lines(self) -> NDArray[Any]:
        """(lines, k): the cells of each line. If their lengths differ, an array of lists."""
        lists = list(map(cells_of, self.line_masks))
        return np.array(lists, dtype=np.int64 if min(map(len, lists)) == self.k else object)

    @cached_property
    def incidence(self) -> NDArray[np.float32]:
        """(lines, cells): 1 where the cell lies on the line."""
        masks = np.array(self.line_masks, dtype=np.uint64)[:, None]
        return np.asarray(masks >> np.arange(self.cells, dtype=np.uint64) & 1, dtype=np.float32)

    @cached_property
    def symmetries(self) -> Permutations:
        """(symmetries, cells): `boards[:, symmetries[s]]` applies symmetry s; 0 is the identity."""
        return (
            self.line_group[0]
            if self.listed
            else grid_symmetries(self.rows, self.columns, self.gravity)
        )

    @property
    def line_group(self) -> tuple[Permutations, bool]:
        """The permutations that keep the rules, which on 4x4k4 are more than its rotations and
        reflections; and whether those are all, or a subgroup of too many."""
        return (self.symmetries, True) if self.gravity else _automorphisms(self)


@lru_cache(maxsize=8)
def _automorphisms(game: Game) -> tuple[Permutations, bool]:
    return automorphisms(game.incidence, game.owners)
