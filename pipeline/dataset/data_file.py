"""A user's file of boards or of moves, as a config names it. `file_rows.py` reads it."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any

from pipeline.errors import require
from pipeline.game.board_layout import FIRST_ROWS, ORDERS
from pipeline.runtime.files import file_digest
from pipeline.runtime.validation import between, build, one_of

_OF_MOVES = ("move_column", "game_column", "form", "base")


@dataclass(frozen=True)
class DataFile:
    """The keys after `path` are the flags of `ttt score`. The rules decide whatever is None."""

    group: str  # `labels`, whose file has moves too, or `positions`
    path: str
    format: str | None = None
    sheet: str | None = None
    notation: str | None = None
    marks: str | None = None
    first_row: Annotated[str, one_of(*FIRST_ROWS)] | None = None
    order: Annotated[str, one_of(*ORDERS)] | None = None
    to_move: Annotated[str, one_of("x", "o", "X", "O")] | None = None
    board_column: str | None = None
    to_move_column: str | None = None
    move_column: str | None = None
    game_column: str | None = None
    form: str | None = None
    base: Annotated[int, between(0, 1)] | None = None

    @classmethod
    def split_keys(
        cls, keys: Mapping[str, Any], group: str
    ) -> tuple["DataFile | None", dict[str, Any]]:
        """The file that a group's keys name, if any, and the group's other keys."""
        own = {each.name for each in fields(cls)} - {"group", *_OF_MOVES * (group != "labels")}
        given = {key: value for key, value in keys.items() if key in own and value is not None}
        if isinstance(marks := given.get("marks"), list):
            given["marks"] = ",".join(map(str, marks))
        require(
            "path" in given or not given, f"{group}.{min(given, default='')} needs {group}.path."
        )
        file = build(cls, {"group": group, **given}, f"{group}.") if given else None
        return file, {key: value for key, value in keys.items() if key not in own}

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
