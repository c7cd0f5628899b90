"""The flags that tool commands share."""

import argparse
import json
import re
import socket
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields
from itertools import islice
from typing import Any, NoReturn, TypeVar

from pipeline.errors import InputError, require_range
from pipeline.game.notation import note_turned_board
from pipeline.game.rules import Game
from pipeline.players.registry import players_help
from pipeline.reading.boards import NOTATIONS, BoardReader
from pipeline.reading.layout import FileHints

T = TypeVar("T")

LOOPBACK = "127.0.0.1"

# A board may begin with a dash. Flags are told from boards by a letter that no board holds.
_DASHED_BOARD = re.compile(r"-[-xobe0-9\W_]+", re.IGNORECASE)
_SHIELD = "\0"


class Parser(argparse.ArgumentParser):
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
        self.set_defaults(game=None)
        if game:
            self.add_argument(
                "--game",
                help="ROWSxCOLSkK[-gravity][-misere] or connect4 (default: 3x3k3, or a file's own)",
            )
        if json:
            self.add_argument("--json", action="store_true", help="print JSON alone")

    def format_help(self) -> str:
        text = super().format_help()
        return f"{text}\n{players_help()}\n" if self.takes_players else text

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message.replace(_SHIELD, '')}. See `{self.prog} --help`.")

    def read(self, arguments: Sequence[str]) -> argparse.Namespace:
        shielded = [
            _SHIELD + word if len(word) > 5 and _DASHED_BOARD.fullmatch(word) else word
            for word in arguments
        ]
        flags = self.parse_intermixed_args(shielded)
        for name, value in vars(flags).items():
            if isinstance(value, str):
                setattr(flags, name, value.removeprefix(_SHIELD))
            elif isinstance(value, list):
                setattr(flags, name, [word.removeprefix(_SHIELD) for word in value])
        flags.game = None if flags.game is None else Game.parse(flags.game)
        note_turned_board(flags.game)
        return flags

    def add_seed(self, default: int | None = 0) -> None:
        self.add_argument("--seed", type=whole(0), default=default, help="for all that is random")

    def add_counting_flags(self) -> Any:
        """Gives their group, of which one may be used."""
        counting = self.add_mutually_exclusive_group()
        counting.add_argument(
            "--exhaustive", action="store_true", help="count mistakes in all of a large game"
        )
        counting.add_argument(
            "--sample", type=whole(1), metavar="N", help="count in N positions of each length only"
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
        self.add_argument("--notation", choices=NOTATIONS, help="settles an ambiguous board")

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


def whole(least: int) -> Any:
    def number(text: str) -> int:
        if not re.fullmatch(r"[0-9][0-9_]{0,17}", text) or int(text) < least:
            raise argparse.ArgumentTypeError(
                f"give a whole number of at least {least}, not {text!r}"
            )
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


def board_reader(flags: argparse.Namespace, game: Game) -> BoardReader:
    return BoardReader(game, flags.notation, flags.to_move or "X")


def file_hints(flags: argparse.Namespace) -> FileHints:
    return FileHints(
        **{field.name: getattr(flags, field.name, None) for field in fields(FileHints)}
    )


def print_json(value: Any) -> None:
    print(json.dumps(value))


def chunks(items: Iterable[T], size: int = 4096) -> Iterator[list[T]]:
    stream = iter(items)
    while chunk := list(islice(stream, size)):
        yield chunk
