"""Read a user's file of boards or moves, and pool the rows that repeat a board."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, fields, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.dataset.data_file import DataFile
from pipeline.dataset.pooling import LabelTable, Repeats
from pipeline.errors import InputError, require, require_choice
from pipeline.game.board_layout import BoardLayout
from pipeline.game.boards import Boards, Mask
from pipeline.game.policy import normalised
from pipeline.game.rules import Game
from pipeline.reading.board_files import read_rows
from pipeline.reading.boards import BoardReader
from pipeline.reading.layout import FORMS, FileHints
from pipeline.reading.legality import positions_of
from pipeline.reading.rows import Row, as_mask
from pipeline.runtime.progress import bar, batched, note

_MOST_NOTED = 100
_MOST_STORED = 10


@dataclass(frozen=True)
class PooledRows:
    path: str
    boards: Boards  # each once, in the file's order
    counts: NDArray[np.float64]  # (n,): its rows with each
    labels: NDArray[np.float32] | None  # (n, cells), from a file of moves
    summary: dict[str, Any]  # `rows` used, those `skipped` by kind, and the first as `examples`

    @cached_property
    def table(self) -> LabelTable:
        assert self.labels is not None
        return LabelTable(self.boards, self.labels, self.path)


def read_file(file: DataFile, game: Game, anew: bool = False) -> PooledRows:
    """Unless it is read `anew`, the rows may be those of the last reading, with no notes."""
    if anew:
        _read_once.cache_clear()
    return _read_once(file, game, file.identity()["sha256"])


@lru_cache(maxsize=2)
def _read_once(file: DataFile, game: Game, digest: str) -> PooledRows:
    with _in_the_configs_words(file):
        return _FileReader(file, game).read()


def read_boards(file: DataFile, game: Game) -> Boards:
    """Those of all its rows that are not finished. A file without moves is read for its boards."""
    with _in_the_configs_words(file):
        with suppress(InputError):
            return _FileReader(file, game).all_boards()
        return _FileReader(replace(file, group="positions"), game).all_boards()


@contextmanager
def _in_the_configs_words(file: DataFile) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{file.path}: {_with_config_keys(str(error), file.group)}") from None


class _FileReader:
    def __init__(self, file: DataFile, game: Game) -> None:
        self.file, self.game, self.has_moves = file, game, file.group == "labels"
        self.skipped, self.examples = Counter[str](), list[str]()
        self.boards = [np.empty((0, game.cells), dtype=np.int8)]
        self.best: list[Mask] = []
        self.numbers: list[tuple[NDArray[np.intp], NDArray[np.float32]]] = []  # with their rows
        self.rows = 0

    def _rows(self) -> Iterator[Row]:
        file = self.file
        if file.form:
            require_choice("labels.form", file.form, FORMS)
        reader = BoardReader(
            self.game,
            file.notation,
            (file.to_move or "x").upper(),
            BoardLayout(file.first_row, file.order, base=file.base),
            marks=file.marks,
            is_stated=bool(file.notation),
        )
        hints = FileHints(**{each.name: getattr(file, each.name) for each in fields(FileHints)})
        return read_rows(file.path, reader, hints, self.has_moves)

    def all_boards(self) -> Boards:
        boards = []
        for row in self._rows():
            if row.board is None:
                raise InputError(f"line {row.line}: {row.problem}")
            if not row.board.result:
                boards.append(row.board)
        return positions_of(self.game, boards)

    def read(self) -> PooledRows:
        file = self.file
        with bar(None, "read", "row") as progress:
            for rows in batched(self._rows()):
                self._add(rows)
                progress.update(len(rows))
        self._note_skipped()
        require(self.rows > 0, "No row has an unfinished board that can be used. Mend those above.")
        boards, each_once = np.concatenate(self.boards), np.ones(self.rows)
        repeats = Repeats.of(boards)
        labels = repeats.mean(self._labels(boards), each_once) if self.has_moves else None
        summary = {"rows": self.rows, "skipped": dict(self.skipped)}
        summary["examples"] = self.examples[:_MOST_STORED]
        return PooledRows(
            file.path, boards[repeats.first], repeats.totals(each_once), labels, summary
        )

    def _add(self, rows: Sequence[Row]) -> None:
        usable = []
        for row in rows:
            if row.board is None:
                self._skip("unreadable", row, _with_config_keys(row.problem or "", self.file.group))
            elif row.board.result:
                self._skip("finished", row, f"{row.board.text} is finished, and has no move.")
            elif row.fault:
                problem = f"The move {row.answer[:60]!r} on {row.board.text} is {row.fault}."
                self._skip(row.fault, row, problem)
            else:
                usable.append(row)
        self.boards.append(positions_of(self.game, [each.board for each in usable if each.board]))
        if self.has_moves:
            self.best.append(as_mask(self.game, usable))
        if numbered := [index for index, each in enumerate(usable) if each.numbers]:
            numbers = np.array([usable[index].numbers for index in numbered], dtype=np.float32)
            self.numbers.append((self.rows + np.array(numbered), numbers))
        self.rows += len(usable)

    def _skip(self, kind: str, row: Row, problem: str) -> None:
        self.skipped[kind] += 1
        if len(self.examples) < _MOST_NOTED:
            self.examples.append(f"line {row.line}: {problem}")

    def _note_skipped(self) -> None:
        for example in self.examples:
            note(f"{self.file.path}, {example}")
        if total := self.skipped.total():
            kinds = ", ".join(f"{count:,} {kind}" for kind, count in self.skipped.items())
            named = f" The first {_MOST_NOTED} are named above." if total > _MOST_NOTED else ""
            note(f"Skipped {total:,} of {total + self.rows:,} rows: {kinds}.{named}")

    def _labels(self, boards: Boards) -> NDArray[np.float32]:
        """Each row's. Numbers per cell are weights, unless some legal move's in the file is
        negative: then they are scores, and only their best moves count."""
        labels = np.concatenate(self.best).astype(np.float32)
        labels /= labels.sum(axis=1, keepdims=True)
        for rows, numbers in self.numbers:
            numbers[~self.game.legal_moves(boards[rows])] = 0
        if all((each[np.isfinite(each)] >= 0).all() for _, each in self.numbers):
            for rows, numbers in self.numbers:
                numbers[numbers == -np.inf] = 0
                # Else its best moves tie: all of them, or those with an infinite weight.
                has_weight = numbers.any(axis=1) & np.isfinite(numbers).all(axis=1)
                labels[rows[has_weight]] = normalised(numbers[has_weight])
        else:
            note("These numbers are scores and not weights, so each row's label is its best moves.")
        return labels


def _with_config_keys(message: str, group: str) -> str:
    """A message of `ttt score`, with this group's keys in place of its flags."""
    switches = {"zero-based": "base=0", "one-based": "base=1"} | {f: f"form={f}" for f in FORMS}

    def key(found: re.Match[str]) -> str:
        flag, value = found[1], found[2] or ""
        if flag in switches:
            return f"{group}.{switches[flag]}{value}"
        name = "game" if flag == "game" else f"{group}.{flag.replace('-', '_')}"
        value = value[1:].strip("'")
        return f"\"{name}='{value}'\"" if "," in value else f"{name}={value}"

    return re.sub(
        r"(?<![\w-])--([a-z][a-z-]+)([ =](?!(?:or|if|to|says)\b|--)[\w'-]+(?:,[\w'-]+)*)?",
        key,
        message,
    )
