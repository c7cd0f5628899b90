"""A user's file of boards or of moves, and what the user has said about it by flags or keys."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any

from pipeline.errors import require
from pipeline.game.board_layout import Base, FirstRow, Order
from pipeline.runtime.files import file_digest
from pipeline.runtime.validation import build, one_of

# How boards and moves belong together. Each is also a flag of `ttt score`.
FORMS = {
    "before-move": "each row has a board and the move to make on it",
    "after-move": "each row's board already holds its move",
    "successive": "the rows are a game's boards, one move apart",
    "games": "each row is a whole game, as a list of moves",
    "move-per-row": "the rows are the moves of games, without boards",
}
_OF_MOVES = ("move_column", "game_column", "form", "base")


@dataclass(frozen=True)
class DataFile:
    """The keys after `group` are the flags of `ttt score`. The rules decide whatever is None."""

    path: str = ""  # `-` is standard input
    group: str = "positions"  # of a config; or `labels`, whose file has moves too
    format: str | None = None
    sheet: str | None = None
    notation: str | None = None
    marks: str | None = None
    first_row: FirstRow = None
    order: Order = None
    to_move: Annotated[str, one_of("x", "o", "X", "O")] | None = None
    board_column: str | None = None
    to_move_column: str | None = None
    move_column: str | None = None
    game_column: str | None = None
    form: Annotated[str, one_of(*FORMS)] | None = None
    base: Base = None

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

    def checked_path(self) -> Path:
        require(
            Path(self.path).is_file(), f"There is no file {self.path}. Check {self.group}.path."
        )
        return Path(self.path)

    def identity(self) -> dict[str, Any]:
        """All that decides what is read, wherever the file lies."""
        given = {k: v for k, v in vars(self).items() if k not in ("group", "path")}
        digest = file_digest(self.checked_path())
        return {"sha256": digest} | {key: v for key, v in given.items() if v is not None}
