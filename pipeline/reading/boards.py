"""Parse a board in any notation, and refuse it if two notations give different boards."""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from pipeline.errors import InputError, require, require_choice
from pipeline.game.board_layout import BoardLayout, Options
from pipeline.game.data_file import DataFile
from pipeline.game.notation import Board
from pipeline.game.rules import Game
from pipeline.reading.legality import (
    FloatingStoneError,
    ImpossibleBoardError,
    judge,
    opening,
    other,
    play_cell,
)
from pipeline.reading.moves import MOVE_NOTATIONS, Moves, answer_cell, looks_like_moves, move_lists
from pipeline.reading.shapes import list_cells, nested_list, rough_count, text_cells
from pipeline.reading.symbols import ONE_HOT, meanings, one_hot_marks, plain

NOTATIONS = ("marks", "signed", "digits", "zero-is-o", *MOVE_NOTATIONS, *ONE_HOT)
MAX_CHARACTERS = 4000

_CLEAN = re.compile(r"[XO.]+")
_DIGITS = re.compile(r"([012]+)(?:\.0+)?|[12][012]{0,2}(?:[,.' ][012]{3})+")
_SCIENTIFIC = re.compile(r"\d(?:[.,]\d+)?e\+?\d+", re.IGNORECASE)
# `state = ...`, `const board: Cell[] = ...;` or `Board: ...`, with any comment after it.
_ASSIGNMENT = re.compile(
    r"\s*(?:(?:const|let|var) )?(?:[a-z_][\w.]*(?:: ?[\w\[\], ]+?)? ?=(?!=)"
    r"|(?:board|state|position|grid|moves):)"
    r"(?: ?|\s*(?=[\[({'\"]))(.+?)(?:(?<=[\])}'\"])\s*;?\s*(?:(?:#|//)[^\n]*)?)?",
    re.DOTALL | re.IGNORECASE,
)
_STRING_PREFIX = re.compile(r"""(?<![^\s,=\[({])[bu]('[^']*'|"[^"]*")""")  # b'X'
_TYPOGRAPHY = str.maketrans("−“”‘’", "-\"\"''", "\ufe0f\u20e3\ufeff\u200b")
_BAD_COLUMN = "unreadable. Write columns from 1, with spaces between them."
_BAD_CELL = "repeated or unreadable. Write them as 5 1 9, as (2,2) (1,1), or as X5 O1."


class AmbiguousBoardError(InputError):
    """Two notations fit, and give different boards."""


class WrongShapeError(InputError):
    """The text has a board's number of cells, but not its rows."""


def layout_flags(options: Options) -> str:
    return " ".join(f"--{name.replace('_', '-')} {value}" for name, value in options.items())


def read_side(text: str) -> str | None:
    """`X` or `O`; None for a blank."""
    word = text.strip().upper().removesuffix(" TO MOVE").removesuffix(".0")
    sides = {"": None, "X": "X", "O": "O", "1": "X", "+1": "X", "-1": "O", "2": "O"}
    sides |= {"R": "X", "RED": "X", "Y": "O", "YELLOW": "O"}
    require(word in sides, f"{text[:20]!r} is not a side to move. Write x or o.")
    return sides[word]


def short_digits(text: str, game: Game) -> str | None:
    """A 0/1/2 board with its leading zeros put back, if the text could be one."""
    match = _DIGITS.fullmatch(text.strip())
    digits = match and (match[1] or re.sub(r"\D", "", match[0]))
    return digits.zfill(game.cells) if digits and len(digits) <= game.cells else None


def could_be_game(digits: str, game: Game) -> bool:
    """Whether the digits of a short board are also a list of moves."""
    if not game.gravity:
        return digits.strip() in ("1", "2", "12", "21")
    run = re.sub(r"\.0+$|\D", "", digits.strip())
    return "0" not in run and len(run) < game.cells


@dataclass(frozen=True)
class BoardReader:
    game: Game
    notation: str | None = None  # read in this notation alone
    when_equal: str = "X"  # who moves when the counts are equal and nothing else says
    layout: BoardLayout = BoardLayout()  # its `base` is that of the answers beside the boards
    dropped_zeros: bool = False  # known to be a column of digit boards, which may have lost zeros
    marks: str | None = None  # the symbols for X, O and an empty cell, with commas between

    @classmethod
    def of(cls, game: Game, file: DataFile) -> "BoardReader":
        layout = BoardLayout(file.first_row, file.order, base=file.base)
        return cls(game, file.notation, (file.to_move or "x").upper(), layout, marks=file.marks)

    def __post_init__(self) -> None:
        if self.notation:
            require_choice("The notation", self.notation, NOTATIONS)
        require(
            self.marks is None
            or len({*map(plain, self.marks.split(","))}) == 3 == self.marks.count(",") + 1,
            f"--marks is {self.marks}; give three symbols, for X, O and empty, as in 1,0,-1.",
        )

    @property
    def grid(self) -> Game:
        return self.layout.grid(self.game)

    def with_layout(self, **changes: Any) -> "BoardReader":
        return replace(self, layout=replace(self.layout, **changes))

    def other_orders(self) -> dict[str, "BoardReader"]:
        """Under gravity, a reader for each other order of the cells, by its flags."""
        changes = self.layout.other_orders(self.game)[1:] if self.game.gravity else []
        return {layout_flags(each): self.with_layout(**each) for each in changes}

    @property
    def lists_moves(self) -> bool:
        return self.notation in MOVE_NOTATIONS

    def read(self, text: str, to_move: str | None = None) -> Board:
        return self.read_with_notation(text, to_move)[0]

    def is_board(self, text: str, even_if_impossible: bool = False) -> bool:
        found = _outcome(self, text, None)
        if isinstance(found, ImpossibleBoardError | AmbiguousBoardError):
            return even_if_impossible and not self.lists_moves
        return not isinstance(found, InputError)

    def tokens(self, text: str) -> list[str]:
        """Its cells as they are written; none if it has not a board's shape."""
        with suppress(InputError):
            if len(text) <= MAX_CHARACTERS:
                return [plain(token) for token in next(self._tokenizations(_normalize(text)), [])]
        return []

    def _tokenizations(self, text: str) -> Iterator[list[str]]:
        items = nested_list(text.strip())
        return text_cells(text, self.grid) if items is None else list_cells(items, self.grid)

    def read_game(self, text: str) -> list[Board]:
        """Every board of a list of moves, from the empty one."""
        notation, text = self.read_with_notation(text)[1], _normalize(text)
        require(notation in MOVE_NOTATIONS, f"{_quoted(text)} is a board. Give a list of moves.")
        moves = move_lists(text, nested_list(text.strip()), self.game)[notation]
        return self._replay(moves, notation)

    def read_with_notation(self, text: str, to_move: str | None = None) -> tuple[Board, str]:
        found, remedy = _outcome(self, text, to_move), ""
        if not isinstance(found, InputError):
            return found
        if isinstance(found, FloatingStoneError | WrongShapeError):
            fitting = [flags for flags, each in self.other_orders().items() if each.is_board(text)]
            remedy = f"It fits {' or '.join(fitting)}." if fitting else ""
        if isinstance(found, FloatingStoneError):
            remedy = remedy or "Check the marks, and write the rows from the top down."
        raise type(found)(f"{found} {remedy}".strip())

    def _judge(self, written: str, to_move: str | None) -> Board:
        if self.layout.first_row or self.layout.order:
            written = "".join(written[place] for place in self.layout.places(self.game))
        return judge(self.game, written, to_move, self.when_equal)

    def _read(self, text: str, to_move: str | None) -> tuple[Board, str]:
        is_clean = len(text) == self.game.cells and _CLEAN.fullmatch(text)
        if is_clean and not (self.notation or self.marks):
            return self._judge(text, to_move), "marks"
        require(
            len(text) <= MAX_CHARACTERS,
            f"A board of over {MAX_CHARACTERS:,} characters is past the limit. Give one at a time.",
        )
        text = _normalize(text)
        if self.notation in ONE_HOT:
            tokens = re.findall(r"[^\s,;|\[\]()]+", text)
            by_cell = {"channels": "last"} if self.notation == ONE_HOT[1] else {}
            marks = one_hot_marks(tokens, self.game.cells, self.with_layout(**by_cell).layout)
            return self._judge(marks, to_move), self.notation
        if self.marks:
            code = dict(zip(map(plain, self.marks.split(",")), "XO.", strict=True))
            tokens = self.tokens(text)
            require(
                bool(tokens) and set(tokens) <= set(code),
                f"{_quoted(text)} is no board in the marks {self.marks}. Check it.",
            )
            return self._judge("".join(code[token] for token in tokens), to_move), self.marks
        boards, errors = dict[Board, str](), list[InputError]()
        for notation, written in self._parses(text, errors):
            if self.notation in (None, notation):
                try:
                    if isinstance(written, str):
                        boards.setdefault(self._judge(written, to_move), notation)
                    else:
                        boards.setdefault(self._replay(written, notation, to_move)[-1], notation)
                except InputError as error:
                    errors.append(error)
        require(
            len(set(boards.values())) == len(boards),
            f"The spaces in {_quoted(text)} could be cells or gaps. Write a dot for an empty cell.",
        )
        if len(boards) > 1:
            options = " or ".join(f"{board.text} (--notation {n})" for board, n in boards.items())
            raise AmbiguousBoardError(f"{_quoted(text)} could be {options}. Say which.")
        if boards:
            return next(iter(boards.items()))
        impossible = [error for error in errors if isinstance(error, ImpossibleBoardError)]
        raise (impossible or errors or [self._explain_failure(text)])[0]

    def _parses(self, text: str, errors: list[InputError]) -> Iterator[tuple[str, str | Moves]]:
        """Each notation that could be meant, with the marks or the moves that it gives."""
        game, items = self.game, nested_list(text.strip())
        tokenizations = list(self._tokenizations(text))
        padded = short_digits(text, game)
        is_digits = self.dropped_zeros or self.notation == "digits"
        is_full = padded is not None and len(re.sub(r"\.0+$|\D", "", text.strip())) == game.cells
        games = move_lists(text, items, game) if text.strip() else {}
        if game.gravity and could_be_game(text, game) and not is_digits:
            padded = None
        # A bare 1, 2, 12 or 21 is both a game and a digit board that lost its zeros.
        is_ambiguous = bool(games) and "0" not in text and padded is not None
        if padded and (is_digits or is_full or is_ambiguous):
            tokenizations = [list(padded)]
        for tokens in tokenizations:
            try:
                yield from meanings(tokens)
            except InputError as error:
                errors.append(error)
        if self.lists_moves or not padded or (is_ambiguous and not is_digits):
            for notation, moves in games.items():
                if notation != "moves0" or self.notation == notation:  # never assumed
                    yield notation, moves

    def _replay(self, moves: Moves, notation: str, to_move: str | None = None) -> list[Board]:
        """The empty board, and the board after each move."""
        first, base = self.when_equal if len(moves) % 2 == 0 else "X", int(notation != "moves0")
        # Squares such as b2 have their own order.
        layout = BoardLayout() if notation.startswith("a1") else replace(self.layout, base=base)
        if to_move:
            first = other(to_move) if len(moves) % 2 else to_move
        boards = [board := opening(self.game, (moves[0][0] if moves else None) or first)]
        for side, answer in moves:
            cell = answer_cell(self.game, board.text, answer, layout)
            if cell is None:
                is_from_0 = bool(base and 0 in answer)
                remedy = "If they count from 0, pass --notation moves0." * is_from_0
                problem = f"As a move, {','.join(map(str, answer))} is off the board"
                raise InputError(f"{problem}; moves count from {base}. {remedy or 'Check it.'}")
            if side and board.to_move and side != board.to_move:
                raise ImpossibleBoardError(f"{side} moves twice in a row. Check the list of moves.")
            boards.append(board := play_cell(self.game, board, cell))
        if to_move and board.to_move and to_move != board.to_move:
            raise ImpossibleBoardError(f"After these moves {board.to_move} is to move. Correct it.")
        return boards

    def _explain_failure(self, text: str) -> InputError:
        count, game = rough_count(text), self.game
        if not text.strip():
            return InputError("The board is blank. Write a dot for each empty cell.")
        if _SCIENTIFIC.fullmatch(text.strip()):
            return InputError(f"A spreadsheet has rounded this board to {text}. Save it as text.")
        if count == game.cells:
            how = f"in the notation {self.notation}" if self.notation else f"of {game}"
            return WrongShapeError(
                f"{_quoted(text)} is not a board {how}. Give {game.rows} rows of {game.columns} "
                "cells, as X, O and dots, as 1, -1 and 0, or as 1, 2 and 0."
            )
        if looks_like_moves(text):
            fault = _BAD_COLUMN if game.gravity else _BAD_CELL
            return InputError(f"{_quoted(text)} looks like a list of moves, but one is {fault}")
        remedy = "Write every cell, or set --game."
        if count in (2 * game.cells, 3 * game.cells) and not re.search("[2-9xo]", text.lower()):
            remedy = "If these are one-hot planes, pass --notation one-hot."
        if short_digits(text, game):
            remedy = "If it lost its leading zeros, pass --notation digits."
            remedy += " If it lists columns from 0, pass --notation moves0." * game.gravity
        has = f"has {count} cells, and the game has {game.cells}"
        return InputError(f"{_quoted(text)} {has}. {remedy}")


@lru_cache(maxsize=1 << 14)  # every reading of a file is tried on the same rows
def _outcome(reader: BoardReader, text: str, to_move: str | None) -> tuple[Board, str] | InputError:
    try:
        return reader._read(text, to_move)
    except InputError as error:
        return error.with_traceback(None)


def _normalize(text: str) -> str:
    """Strip what surrounds a pasted board: quotes, a code fence, an assignment."""
    # NFKC turns full-width letters and non-breaking spaces into plain ones, and … into three dots.
    text = unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY)
    text = re.sub(r"\\r\\n|\\n|\r\n|\r", "\n", text)
    text = _STRING_PREFIX.sub(r"\1", text)
    if assigned := _ASSIGNMENT.fullmatch(text):
        text = assigned[1]
    if re.fullmatch(r"(?:\s*\[.\]){4,}\s*", text):  # a bracket around each cell
        return "|".join(re.findall(r"\[(.)\]", text))
    quoted = re.fullmatch(
        r"""\s*(?:```\w*\n(.*)\n```|(["'`])([^"'`]*)\2|'([0-9]+))\s*""", text, re.DOTALL
    )
    return text if quoted is None else quoted[1] or quoted[3] or quoted[4] or ""


def _quoted(text: str) -> str:
    return repr(text if len(text) <= 60 else f"{text[:57]}...")
