"""A user's file of boards or of moves, as a config names it. `file_rows.py` reads it."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pipeline.errors import require, require_choice
from pipeline.game.board_layout import FIRST_ROWS, ORDERS
from pipeline.game.rules import Game
from pipeline.runtime.files import file_digest
from pipeline.runtime.validation import build

if TYPE_CHECKING:
    from pipeline.dataset.file_rows import PooledRows

_OF_MOVES = ("move_column", "form", "base")


@dataclass(frozen=True)
class DataFile:
    """The keys after `path` are the flags of `ttt score`. Whatever is None is guessed."""

    group: str  # `labels`, whose file has moves too, or `positions`
    path: str
    format: str | None = None
    sheet: str | None = None
    notation: str | None = None
    first_row: str | None = None
    order: str | None = None
    to_move: str | None = None
    board_column: str | None = None
    to_move_column: str | None = None
    move_column: str | None = None
    form: str | None = None
    base: int | None = None

    @classmethod
    def split_keys(
        cls, keys: Mapping[str, Any], group: str
    ) -> tuple["DataFile | None", dict[str, Any]]:
        """The file that a group's keys name, if any, and the group's other keys."""
        own = {each.name for each in fields(cls)} - {"group", *_OF_MOVES * (group != "labels")}
        given = {key: value for key, value in keys.items() if key in own and value is not None}
        require(
            "path" in given or not given, f"{group}.{min(given, default='')} needs {group}.path."
        )
        file = build(cls, {"group": group, **given}, f"{group}.") if given else None
        return file, {key: value for key, value in keys.items() if key not in own}

    def __post_init__(self) -> None:
        require_choice(f"{self.group}.to_move", (self.to_move or "x").lower(), ("x", "o"))
        require(self.base in (None, 0, 1), f"{self.group}.base is {self.base}; give 0 or 1.")
        require_choice(f"{self.group}.first_row", self.first_row or FIRST_ROWS[0], FIRST_ROWS)
        require_choice(f"{self.group}.order", self.order or ORDERS[0], ORDERS)

    def require_present(self) -> None:
        require(
            Path(self.path).is_file(), f"There is no file {self.path}. Check {self.group}.path."
        )

    def identity(self) -> dict[str, Any]:
        """All that decides what is read, wherever the file lies."""
        self.require_present()
        given = {
            k: v for k, v in vars(self).items() if v is not None and k not in ("group", "path")
        }
        return {"sha256": file_digest(Path(self.path)), **given}

    def read(self, game: Game, anew: bool = False) -> "PooledRows":
        """Unless it is read `anew`, the rows may be those of the last reading, with no notes."""
        from pipeline.dataset.file_rows import read_file  # the default run does without it

        if anew:
            read_file.cache_clear()
        return read_file(self, game, self.identity()["sha256"])
