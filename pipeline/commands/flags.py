"""The flags that tool commands share."""

import json
import re
import socket
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Iterable, Sequence
from dataclasses import fields
from typing import Any, NoReturn

from pipeline.errors import InputError, require_range
from pipeline.game.board_layout import FIRST_ROWS, ORDERS
from pipeline.game.data_file import DataFile
from pipeline.game.lines import NAMES
from pipeline.game.notation import Board, warn_if_transposed
from pipeline.game.rules import Game
from pipeline.players.registry import players_help
from pipeline.reading.boards import NOTATIONS, BoardReader
from pipeline.reading.rows import Row
from pipeline.runtime.device import DEVICES, chosen_device, require_device
from pipeline.runtime.progress import note

LOOPBACK = "127.0.0.1"

# A board that begins with a dash is escaped from argparse. Every flag has some other letter.
_DASHED_BOARD = re.compile(r"-[-xobe0-9\W_]+", re.IGNORECASE)
_ESCAPE = "\0"


class Parser(ArgumentParser):
    def __init__(
        self,
        command: str,
        summary: str,
        players: bool = False,
        json: bool = True,
        game: bool = True,
    ) -> None:
        super().__init__(f"ttt {command}", description=summary, allow_abbrev=False)
        self.takes_players, add = players, self.add_argument
        self.set_defaults(game=None, device=None)
        if game:
            add("--game", help=f"like {NAMES}; or a .yaml file (default: 3x3k3, or a net's own)")
        if players:
            add("--device", choices=DEVICES, help="where nets run (default: cpu)")
        if json:
            add("--json", action="store_true", help="print JSON alone")

    def format_help(self) -> str:
        text = super().format_help()
        return f"{text}\n{players_help()}\n" if self.takes_players else text

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message.replace(_ESCAPE, '')}. See `{self.prog} --help`.")

    def read(self, arguments: Sequence[str]) -> Namespace:
        escaped = [
            _ESCAPE + word if len(word) > 5 and _DASHED_BOARD.fullmatch(word) else word
            for word in arguments
        ]
        flags = self.parse_intermixed_args(escaped)
        for name, value in vars(flags).items():
            if isinstance(value, str):
                setattr(flags, name, value.removeprefix(_ESCAPE))
            elif isinstance(value, list):
                setattr(flags, name, [word.removeprefix(_ESCAPE) for word in value])
        flags.game = None if flags.game is None else Game.parse(flags.game)
        warn_if_transposed(flags.game)
        require_device(flags.device or "cpu")
        chosen_device.set(flags.device or "cpu")
        return flags

    def add_seed(self, default: int | None = 0) -> None:
        self.add_argument("--seed", type=at_least(0), default=default, help="for all chance")

    def add_counting_flags(self) -> Any:
        """Add --exhaustive and --sample, and return the `add_argument` of their exclusive group."""
        add = self.add_mutually_exclusive_group().add_argument
        add("--exhaustive", action="store_true", help="count mistakes in all of a large game")
        add("--sample", type=at_least(1), metavar="N", help="count in only N positions per length")
        return add

    def add_board_flags(self, side: str = "--to-move") -> None:
        add, meaning = self.add_argument, "who moves when the counts are equal"
        add(side, type=str.upper, choices=["X", "O"], metavar="x|o", help=meaning)
        add("--notation", choices=NOTATIONS, help="settles an ambiguous board")
        add("--marks", metavar="X,O,EMPTY", help="other symbols, as in --marks=1,0,-1")
        add("--first-row", choices=FIRST_ROWS, help="the row that is written first")
        add("--order", choices=ORDERS, help="row by row, or column by column")

    def add_file_flags(self) -> None:
        self.add_board_flags()
        add = self.add_argument
        add("--board-column", metavar="COLUMN", help="a name, a number from 1, or a range: 2-10")
        add("--to-move-column", metavar="COLUMN")
        add("--format", help="how it is cut into fields, such as commas or json")
        add("--sheet", help="of an xlsx workbook")


def at_least(least: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if re.fullmatch(r"[0-9_]{19,}", text):
            raise ArgumentTypeError(f"{text[:30]} is too large; give at most 18 digits")
        if not re.fullmatch(r"[0-9]+(_[0-9]+)*", text) or int(text) < least:
            raise ArgumentTypeError(f"give a whole number of at least {least}, not {text!r}")
        return int(text)

    return number


def listen(port: int) -> socket.socket:
    require_range("--port", port, 0, 65535)
    try:
        return socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise InputError(
            f"Port {port} cannot be used: {error.strerror}. Choose another with --port."
        ) from None


def data_file(flags: Namespace, path: str = "") -> DataFile:
    names = {each.name for each in fields(DataFile)}
    return DataFile(path, **{name: v for name, v in vars(flags).items() if name in names})


def start_board(flags: Namespace, game: Game, to_move: str | None) -> Board | None:
    reader = BoardReader.of(game, data_file(flags))
    return None if flags.start is None else reader.read(flags.start, to_move)


def note_bad_rows(rows: Iterable[Row], unit: str = "line") -> int:
    """Say what is wrong with them, and count them."""
    bad = [row for row in rows if row.problem]
    for row in bad:
        note(f"ttt: {unit} {row.line}: {row.problem}")
    return len(bad)


def print_result(flags: Namespace, result: Any, text: str) -> None:
    print(json.dumps(result) if flags.json else text)
