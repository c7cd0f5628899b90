"""A JSON table of move values keyed by board, such as someone's Q-table, as a policy."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np

from pipeline.errors import InputError, require, require_choice
from pipeline.game.board_layout import BoardLayout, Options
from pipeline.game.boards import Boards
from pipeline.game.notation import Board, is_playable
from pipeline.game.policy import TIE, Policy, Scores, Traits
from pipeline.game.rules import Game
from pipeline.reading.boards import BoardReader
from pipeline.reading.moves import answer_cell, read_answer
from pipeline.runtime.validation import one_of
from pipeline.search.oracle import oracle
from pipeline.search.tables.layout import position_counts

_FORM = (
    "Give {BOARD: {MOVE: VALUE}}, {(BOARD, MOVE): VALUE}, a value per move, or a file that "
    "`ttt learn` wrote."
)
_NOTATIONS = {"signed": "signed", "mover": "signed", "digits": "digits"}  # by `marks`
_BOARD_AND_MOVE = re.compile(r"(.+?)(?:,\s*|[|:;_ ])([(\[]\d+, ?\d+[)\]]|\d+)", re.DOTALL)


def is_finite(value: Any) -> bool:
    """Whether a JSON value is a number that fits a float32."""
    return type(value) in (int, float) and abs(value) < 1e30


@dataclass(frozen=True)
class TableOptions(BoardLayout):
    """By default, its `base` is the one under which its moves are legal."""

    notation: str | None = None  # of its boards
    to_move: Annotated[str, one_of("x", "o")] = "x"  # when the counts are equal
    values: Annotated[str, one_of("mover", "x")] = "mover"  # whom a high value favours
    table: str | None = None  # its key, in a file that holds several


class TablePolicy:
    """On a board that the table lacks, every move is tied."""

    def __init__(self, path: Path, game: Game, stored: Any, given: dict[str, Any]) -> None:
        self.path, self.game, self.stored, self.given = path, game, stored, given
        self.options = options = TableOptions.from_options(game, given)
        notation = "one-hot" if options.planes else _NOTATIONS.get(options.marks or "")
        reader = BoardReader(game, options.notation or notation, options.to_move.upper(), options)
        self.bases = [replace(options, base=base) for base in (0, 1)]
        entries = self._entries(self._table(reader, options.table), reader)
        base = self._base(entries) if options.base is None else options.base
        self.rows: dict[bytes, Scores] = {}
        # A game that O began is one that X began with the marks swapped; X's entry comes last.
        entries.sort(key=lambda entry: entry[0].text.count("X") - entry[0].text.count("O"))
        for board, moves in entries:
            sign = -1 if options.values == "x" and board.to_move == "O" else 1
            if (row := self._row(board, moves, base, sign)) is not None:
                self.rows[board.position().tobytes()] = row
        covered = f"{path} covers {len(self.rows):,}"
        if oracle(game).has_table:
            covered += f" of the game's {sum(position_counts(game).positions):,}"
        favoured = "X" if options.values == "x" else "the side to move"
        reading = (
            f"Its moves count from {base}, a higher value is better for {favoured}, and "
            f"{options.to_move.upper()} moves when the counts are equal."
        )
        covered += " positions. Elsewhere all moves tie."
        self.traits = Traits(assumptions=(covered, reading))

    def scores(self, boards: Boards) -> Scores:
        unknown = np.zeros(self.game.cells, dtype=np.float32)
        rows = [self.rows.get(board.tobytes(), unknown) for board in boards]
        return np.array(rows, dtype=np.float32).reshape(boards.shape)

    def alternatives(self) -> Iterator[tuple[Options, Policy]]:
        """Another order of the cells would float stones, so the keys have settled that."""
        for changes in ({"values": "x"}, {"to_move": "o"}):
            if not changes.keys() & self.given.keys():
                with suppress(InputError):
                    given = self.given | changes
                    yield changes, TablePolicy(self.path, self.game, self.stored, given)

    def _table(self, reader: BoardReader, choice: str | None) -> dict[str, Any]:
        """Find the table: at the top, under a key, or split in parts such as one per side."""
        stored = self.stored
        require(isinstance(stored, dict) and bool(stored), f"{self.path} is not a table. {_FORM}")
        inner = {
            key: _by_board(value, reader)
            for key, value in stored.items()
            if isinstance(value, dict) and key.isidentifier() and not reader.is_board(key)
        }
        parts = {key: value for key, value in inner.items() if any(map(reader.is_board, value))}
        parts = parts or inner  # then reading them says why their keys are no boards
        if choice:
            require_choice("table", choice, parts)
            return parts[choice]
        merged = {board: moves for part in parts.values() for board, moves in part.items()}
        require(
            len(merged) == sum(map(len, parts.values())),
            f"{self.path} holds the tables {', '.join(parts)}. Choose one with :table=NAME.",
        )
        return merged or _by_board(stored, reader)

    def _entries(self, table: dict[str, Any], reader: BoardReader) -> list[tuple[Board, Any]]:
        entries = []
        for key, moves in table.items():
            try:
                board = reader.read(key)
            except InputError as error:
                why = str(error).replace("--game", "the game")
                why = re.sub(r"--([a-z-]+) ", lambda flag: f"{flag[1].replace('-', '_')}=", why)
                raise InputError(f"{self.path} has a key that is no board: {why}") from None
            if not isinstance(moves, dict | list):
                raise InputError(f"{self.path} has no value per move for {key!r}. {_FORM}")
            entries += [(board, moves)] if board.to_move else []
        return entries

    def _base(self, entries: list[tuple[Board, Any]]) -> int:
        """Infer whether moves count from 0 or 1: by the fewest off the board, then illegal."""
        named = [(b, move) for b, moves in entries if isinstance(moves, dict) for move in moves]
        misfits = []
        for base in (0, 1):
            cells = [(board, self._cell(board, move, base)) for board, move in named]
            off = sum(cell is None for _, cell in cells)
            illegal = sum(c is not None and not is_playable(self.game, b.text, c) for b, c in cells)
            misfits.append((off, illegal))
        require(
            misfits[0] != misfits[1] or not named,
            f"The moves in {self.path} could count from 0 or from 1. Add :base=0 or :base=1.",
        )
        return misfits.index(min(misfits))

    def _cell(self, board: Board, move: str, base: int) -> int | None:
        answer = read_answer(self.game, move)
        return answer_cell(self.game, board.text, answer, self.bases[base]) if answer else None

    def _row(self, board: Board, moves: Any, base: int, sign: int) -> Scores | None:
        """One board's scores; None if the table values no legal move there."""
        values: dict[Any, Any]
        if isinstance(moves, list):
            flat = [v for item in moves for v in (item if isinstance(item, list) else [item])]
            if len(flat) == self.game.cells:
                flat = [flat[place] for place in self.options.places(self.game)]
            elif len(flat) == len(self.game.stacks):
                flat = [flat[name - 1] for name in self.game.move_names]
            values = dict(enumerate(flat)) if len(flat) == self.game.cells else {None: 0}
        else:
            values = {self._cell(board, move, base): value for move, value in moves.items()}
        require(
            None not in values,
            f"{self.path} has a move on {board.text} that is not a {self.game.move_word}. {_FORM}",
        )
        valued = {cell: value for cell, value in values.items() if value is not None}
        legal = {c: v for c, v in valued.items() if is_playable(self.game, board.text, c)}
        require(
            all(v == -np.inf or is_finite(v) for v in legal.values()),
            f"{self.path} has a value on {board.text} that is not a number. Repair it.",
        )
        row = np.full(self.game.cells, -np.inf)
        row[list(legal)] = [value if value == -np.inf else sign * value for value in legal.values()]
        if not np.isfinite(best := row.max()):
            return None
        # Stored values are exact, so the best must not tie with one that is merely close.
        return np.where(row == best, best + 3 * TIE * max(1, abs(best)), row).astype(np.float32)


def _by_board(table: dict[str, Any], reader: BoardReader) -> dict[str, Any]:
    """A table that is keyed by (board, move) as one that is keyed by board. Any other as it is."""
    grouped: dict[str, dict[str, Any]] = {}
    for key, value in table.items():
        plain = re.sub(r"np\.\w+\(([^()]*)\)", r"\1", key)  # as in np.int64(3)
        is_tuple = plain[:1] + plain[-1:] in ("()", "[]")
        found = _BOARD_AND_MOVE.fullmatch(plain[1:-1] if is_tuple else plain)
        if not found or isinstance(value, dict | list) or (not grouped and reader.is_board(key)):
            return table
        grouped.setdefault(found[1], {})[found[2]] = value
    return grouped
