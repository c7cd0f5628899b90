"""The flags that tool commands share."""

import json
import re
import socket
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Sequence
from dataclasses import fields
from typing import Any, NoReturn

from pipeline.errors import InputError, require_range
from pipeline.game.board_layout import FIRST_ROWS, ORDERS, BoardLayout
from pipeline.game.names import NAMES
from pipeline.game.notation import warn_if_transposed
from pipeline.game.rules import Game
from pipeline.players.registry import players_help
from pipeline.reading.boards import NOTATIONS, BoardReader
from pipeline.reading.layout import FileHints
from pipeline.runtime.device import DEVICES, chosen_device, require_device

LOOPBACK = "127.0.0.1"

# A board that begins with a dash is escaped from argparse. Every flag has some other letter.
_DASHED_BOARD = re.compile(r"-[-xobe0-9\W_]+", re.IGNORECASE)
_ESCAPE = "\0"


class Parser(ArgumentParser):
    def __init__(
        self,
        command: str,
        description: str,
        players: bool = False,
        json: bool = True,
        game: bool = True,
    ) -> None:
        super().__init__(f"ttt {command}", description=description, allow_abbrev=False)
        self.takes_players = players
        self.set_defaults(game=None, to_move=None, base=None, device=None)
        if game:
            self.add_argument(
                "--game",
                help=f"like {NAMES}; or a .yaml file (default: 3x3k3, or a net's own)",
            )
        if players:
            self.add_argument("--device", choices=DEVICES, help="where nets run (default: cpu)")
        if json:
            self.add_argument("--json", action="store_true", help="print JSON alone")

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
        self.add_argument(
            "--seed", type=at_least(0), default=default, help="for all that is random"
        )

    def add_counting_flags(self) -> Any:
        """Add --exhaustive and --sample, and return their mutually exclusive group."""
        counting = self.add_mutually_exclusive_group()
        counting.add_argument(
            "--exhaustive", action="store_true", help="count mistakes in all of a large game"
        )
        counting.add_argument(
            "--sample", type=at_least(1), metavar="N", help="count in only N positions per length"
        )
        return counting

    def add_board_flags(self) -> None:
        self.add_argument(
            "--to-move",
            type=str.upper,
            choices=["X", "O"],
            metavar="x|o",
            help="who moves when the counts are equal",
        )
        self.add_notation_flags()

    def add_notation_flags(self) -> None:
        self.add_argument("--notation", choices=NOTATIONS, help="settles an ambiguous board")
        self.add_argument(
            "--marks", metavar="X,O,EMPTY", help="other symbols, as in --marks=1,0,-1"
        )
        self.add_argument("--first-row", choices=FIRST_ROWS, help="the row that is written first")
        self.add_argument("--order", choices=ORDERS, help="row by row, or column by column")

    def add_file_flags(self) -> None:
        self.add_board_flags()
        self.add_argument(
            "--board-column",
            metavar="COLUMN",
            help="a name, a number from 1, or a range such as 2-10",
        )
        self.add_argument("--to-move-column", metavar="COLUMN")
        self.add_argument("--format", help="how it is cut into fields, such as commas or json")
        self.add_argument("--sheet", help="of an xlsx workbook")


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


def board_reader(flags: Namespace, game: Game) -> BoardReader:
    layout = BoardLayout(flags.first_row, flags.order, base=flags.base)
    return BoardReader(
        game,
        flags.notation,
        flags.to_move or "X",
        layout,
        marks=flags.marks,
        is_stated=bool(flags.notation),
    )


def file_hints(flags: Namespace) -> FileHints:
    return FileHints(**{each.name: getattr(flags, each.name, None) for each in fields(FileHints)})


def print_result(flags: Namespace, result: Any, text: str) -> None:
    print(json.dumps(result) if flags.json else text)
