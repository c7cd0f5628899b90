"""How someone else's bot, net, table or file writes a board and counts its moves."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from itertools import permutations, product
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray

from pipeline.errors import require, require_choice
from pipeline.game.boards import Boards, lengths
from pipeline.game.rules import Game
from pipeline.runtime.validation import between, build, one_of

FIRST_ROWS = ("top", "bottom")
ORDERS = ("rows", "columns")
CHANNELS = ("first", "last")
# What stands for X and for O. With `mover`, it is for the side to move and for its opponent.
MARKS: dict[str, tuple[Any, Any]] = {
    "letters": ("X", "O"),
    "lower": ("x", "o"),
    "digits": (1, 2),
    "signed": (1, -1),
    "mover": (1, -1),
}
NUMERIC_MARKS = ("digits", "signed", "mover")
# Short names for the usual inputs of nets.
ENCODINGS = {
    "signed": {"marks": "mover"},
    "xo": {"marks": "signed"},
    "digits": {"marks": "digits"},
    "planes": {"planes": "mover+opponent"},
    "planes3": {"planes": "mover+opponent+empty"},
    "xo-planes": {"planes": "x+o"},
    "openspiel": {"planes": "empty+o+x"},
}

_OPENSPIEL_CONNECT_FOUR = {"planes": "x+o+empty", "first_row": "bottom"}
_PLANES = ("mover", "opponent", "empty", "x", "o")
_MEANINGS = {
    "mover": "+1 for the side to move and -1 for its opponent",
    "signed": "+1 for X and -1 for O",
    "digits": "1 for X and 2 for O",
}

Options = dict[str, Any]
FirstRow = Annotated[str, one_of(*FIRST_ROWS)] | None
Order = Annotated[str, one_of(*ORDERS)] | None
Base = Annotated[int, between(0, 1)] | None


@dataclass(frozen=True)
class BoardLayout:
    """None stands for an option that was not given. The default is our own layout."""

    first_row: FirstRow = None
    order: Order = None  # row by row, or column by column
    marks: Annotated[str, one_of(*MARKS)] | None = None
    planes: str | None = None  # of zeros and ones, in place of marks: `mover+opponent`
    channels: Annotated[str, one_of(*CHANNELS)] | None = None  # planes before the cells, or after
    base: Base = None  # the number of the first cell, row and column in a move
    passing: str | None = None  # the option `pass`: which output is for passing, and is dropped

    @classmethod
    def from_options(cls, game: Game, options: Mapping[str, Any]) -> Self:
        """Build from a player's options. Those given beside an `encoding` override it."""
        own, preset = {"passing" if k == "pass" else k: v for k, v in options.items()}, {}
        if encoding := own.pop("encoding", None):
            require_choice("encoding", str(encoding), ENCODINGS)
            is_connect_four = game.gravity and encoding == "openspiel"
            preset = _OPENSPIEL_CONNECT_FOUR if is_connect_four else ENCODINGS[encoding]
        require(
            game.has_grid
            or not {"first_row", "order"} & {k for k, v in own.items() if v not in (None, "rows")},
            f"{game} has no grid of rows and columns. Leave out first_row and order.",
        )
        return build(cls, preset | own)

    def __post_init__(self) -> None:
        for plane in self.plane_names:
            require_choice("Each part of planes", plane, _PLANES)
        require(
            len(set(self.plane_names)) == len(self.plane_names) != 1,
            f"planes is {self.planes}; join two or more different ones, as in mover+opponent.",
        )
        require(self.passing in (None, "last"), f"pass is {self.passing}; give last.")

    @property
    def plane_names(self) -> list[str]:
        return self.planes.lower().split("+") if self.planes else []

    @property
    def depth(self) -> int:
        """The numbers per cell."""
        return len(self.plane_names) or 1

    @property
    def first_move(self) -> int:
        return 1 if self.base is None else self.base

    def grid(self, game: Game) -> Game:
        """The game whose rows and columns are those of a board as it is written."""
        return _transposed(game) if self.order == "columns" else game

    def shape(self, game: Game) -> tuple[int, ...]:
        grid, depth = self.grid(game), (self.depth,) if self.planes else ()
        cells = (grid.rows, grid.columns)
        return (*cells, *depth) if self.channels == "last" else (*depth, *cells)

    def cells(self, game: Game) -> list[int]:
        """Our cells, in the order in which they are written."""
        return _orders(game.rows, game.columns, self.first_row, self.order)[0]

    def places(self, game: Game) -> list[int]:
        """Where each of our cells is written: the inverse of `cells`."""
        return _orders(game.rows, game.columns, self.first_row, self.order)[1]

    def encode(self, game: Game, boards: Boards) -> NDArray[np.int8]:
        """A batch as numbers: (n, cells) of marks, or (n, *shape) of planes."""
        for_mover = boards.take(self.cells(game), axis=1)
        if not self.planes and self.marks in (None, "mover"):
            return for_mover
        for_x = np.where(lengths(boards)[:, None] % 2, -for_mover, for_mover)
        if not self.planes:
            require(self.marks in NUMERIC_MARKS, f"marks={self.marks} are not numbers. Drop that.")
            return np.array([0, *MARKS[self.marks or ""]], dtype=np.int8)[for_x]
        held = {"mover": for_mover > 0, "opponent": for_mover < 0, "empty": for_mover == 0}
        held |= {"x": for_x > 0, "o": for_x < 0}
        planes = np.stack([held[name] for name in self.plane_names], 1 + (self.channels == "last"))
        return planes.astype(np.int8).reshape(-1, *self.shape(game))

    def decode(self, game: Game, scores: NDArray[Any]) -> NDArray[Any]:
        """Put scores per cell in our order. Scores per column stay as they are."""
        return scores[:, self.places(game)] if scores.shape[1] == game.cells else scores

    def describe(self, game: Game) -> str:
        """How a net is given its input, as options and in words."""
        own = {"planes": self.planes} if self.planes else {"marks": self.marks or "mover"}
        named = next(({"encoding": name} for name in ENCODINGS if ENCODINGS[name] == own), own)
        meaning = _MEANINGS.get(self.marks or "mover")
        if self.planes:
            meaning = f"planes for {', '.join(self.plane_names)}"
        first_row = self.first_row or ("top" if game.gravity else None)
        rest = {"first_row": first_row, "order": self.order, "channels": self.channels}
        more = as_spec({k: v for k, v in rest.items() if v not in (None, ORDERS[0], CHANNELS[0])})
        return f"{as_spec(named)}: {meaning}" + (f", with {more}" if more else "")

    def other_orders(self, game: Game) -> list[Options]:
        """Changes of the cells' order, after the empty change. A symmetry would change nothing."""
        flipped = {"first_row": FIRST_ROWS[self.first_row != "bottom"]}
        transposed = {"order": ORDERS[self.order != "columns"]}
        if game.gravity or (game.has_grid and game.family in ("hex", "own")):
            return [{}, flipped, transposed, flipped | transposed]
        return [{}] if game.rows == game.columns or not game.has_grid else [{}, transposed]

    def other_marks(self) -> list[Options]:
        """Changes to other numbers or planes of the same shape, after the empty change."""
        if not self.planes:
            is_numeric = self.marks in NUMERIC_MARKS
            return [{}, *({"marks": m} for m in NUMERIC_MARKS if is_numeric and m != self.marks)]
        sets = [self.plane_names] if self.depth > 3 else [_PLANES[:3], ("x", "o", "empty")]
        orders = ("+".join(order) for each in sets for order in permutations(each[: self.depth]))
        planes = [{}, *({"planes": order} for order in orders if order != self.planes)]
        return combined(planes, [{}, {"channels": CHANNELS[self.channels != "last"]}])

    def net_alternatives(self, game: Game) -> list[Options]:
        """The other plausible options of a net. They override any `encoding`."""
        marks = replace(self, marks=self.marks or "mover").other_marks()
        return combined(self.other_orders(game), marks)[1:]


def default_encoding(depth: int) -> Options:
    """The option that a net with this many numbers per cell is assumed to have."""
    return {"encoding": {2: "planes", 3: "planes3"}.get(depth, "signed")}


def options_of_shape(game: Game, shape: tuple[int, ...]) -> Options:
    """The options that the shape of one board's input settles; none if it is flat."""
    fitting = [
        {"order": order, "channels": channels} | default_encoding(depth)
        for order, channels, depth in product(ORDERS, CHANNELS, (1, 2, 3))
        for planes in ["+".join(_PLANES[:depth]) if depth > 1 else None]
        if BoardLayout(order=order, planes=planes, channels=channels).shape(game)
        == tuple(size for size in shape if size != 1)
    ]
    agreed = (item for each in fitting[:1] for item in each.items())
    return {name: value for name, value in agreed if all(each[name] == value for each in fitting)}


def combined(*choices: list[Options]) -> list[Options]:
    """One of each list, merged in every way, with the fewest changes first."""
    merged = ({k: v for each in chosen for k, v in each.items()} for chosen in product(*choices))
    return sorted(merged, key=len)


def as_spec(options: Mapping[str, Any]) -> str:
    return ",".join(f"{name}={value}" for name, value in options.items())


@cache
def _transposed(game: Game) -> Game:
    return replace(game, rows=game.columns, columns=game.rows)


@cache
def _orders(
    rows: int, columns: int, first_row: str | None, order: str | None
) -> tuple[list[int], list[int]]:
    grid = np.arange(rows * columns).reshape(rows, columns)[:: -1 if first_row == "bottom" else 1]
    cells = (grid.T if order == "columns" else grid).ravel()
    return cells.tolist(), cells.argsort().tolist()
