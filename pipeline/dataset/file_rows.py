"""Read a user's file of boards or moves, and pool the rows that repeat a board."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pipeline.dataset.pooling import pooled
from pipeline.errors import InputError, require
from pipeline.game.boards import Boards, Mask
from pipeline.game.data_file import FORMS, DataFile
from pipeline.game.policy import normalised
from pipeline.game.rules import Game
from pipeline.reading.board_files import read_positions, read_rows
from pipeline.reading.legality import positions_of
from pipeline.reading.rows import Row, as_mask
from pipeline.runtime.progress import batched, note

_MOST_NOTED = 100
_MOST_STORED = 10
Numbered = tuple[NDArray[np.intp], NDArray[np.float32]]  # some rows, and their numbers per cell


class PooledRows(NamedTuple):
    boards: Boards  # each once, in the file's order
    counts: NDArray[np.float64]  # (n,): its rows with each
    labels: NDArray[np.float32]  # (n, cells), from a file of moves
    summary: dict[str, Any]  # `rows` used, those `skipped` by kind, and the first as `examples`


def read_file(file: DataFile, game: Game, anew: bool = False) -> PooledRows:
    """Unless it is read `anew`, the rows may be those of the last reading, with no notes."""
    if anew:
        _read_once.cache_clear()
    return _read_once(file, game, file.identity()["sha256"])


@lru_cache(maxsize=2)
def _read_once(file: DataFile, game: Game, digest: str) -> PooledRows:
    with _in_the_configs_words(file):
        return _read(file, game)


def read_boards(file: DataFile, game: Game) -> Boards:
    """Those of all its rows that are not finished. A file without moves is read for its boards."""
    with _in_the_configs_words(file):
        if file.group == "labels":
            with suppress(InputError):
                return read_positions(file, game, with_answers=True)
        return read_positions(file, game)


@contextmanager
def _in_the_configs_words(file: DataFile) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        message = _with_config_keys(str(error).removeprefix(f"{file.path}, "), file.group)
        raise InputError(f"{file.path}: {message}") from None


def _read(file: DataFile, game: Game) -> PooledRows:
    has_moves, skipped, examples = file.group == "labels", Counter[str](), list[str]()
    parts, best, numbered, count = list[Boards](), list[Mask](), list[Numbered](), 0
    for rows in batched(read_rows(file, game, has_moves), "read"):
        usable = []
        for row in rows:
            if (problem := _problem(row, file.group)) is None:
                usable.append(row)
                continue
            skipped[problem[0]] += 1
            if len(examples) < _MOST_NOTED:
                examples.append(f"line {row.line}: {problem[1]}")
                note(f"{file.path}, {examples[-1]}")
        parts.append(positions_of(game, [row.board for row in usable if row.board]))
        best += [as_mask(game, usable)] if has_moves else []
        if numbers := {n: row.numbers for n, row in enumerate(usable, count) if row.numbers}:
            numbered.append((np.array([*numbers]), np.array([*numbers.values()], np.float32)))
        count += len(usable)
    if total := skipped.total():
        kinds = ", ".join(f"{number:,} {kind}" for kind, number in skipped.items())
        named = f" The first {_MOST_NOTED} are named above." if total > _MOST_NOTED else ""
        note(f"Skipped {total:,} of {total + count:,} rows: {kinds}.{named}")
    require(count > 0, "No row has an unfinished board that can be used. Mend those above.")
    boards = np.concatenate(parts)
    labels = _labels(game, boards, np.concatenate(best), numbered) if has_moves else None
    first, counts, means = pooled(boards, np.ones(count), labels)
    summary = {"rows": count, "skipped": dict(skipped), "examples": examples[:_MOST_STORED]}
    return PooledRows(boards[first], counts, means, summary)


def _problem(row: Row, group: str) -> tuple[str, str] | None:
    """Its kind, and its description."""
    if row.board is None:
        return "unreadable", _with_config_keys(row.problem or "", group)
    if row.board.result:
        return "finished", f"{row.board.text} is finished, and has no move."
    if row.fault:
        return row.fault, f"The move {row.answer[:60]!r} on {row.board.text} is {row.fault}."
    return None


def _labels(
    game: Game, boards: Boards, best: Mask, numbered: list[Numbered]
) -> NDArray[np.float32]:
    """Each row's. Numbers per cell are weights, unless some legal move's in the file is negative:
    then they are scores, and only their best moves count."""
    labels = best / best.sum(axis=1, keepdims=True, dtype=np.float32)
    for rows, numbers in numbered:
        numbers[~game.legal_moves(boards[rows]) | (numbers == -np.inf)] = 0
    if any((numbers < 0).any() for _, numbers in numbered):
        note("These numbers are scores and not weights, so each row's label is its best moves.")
        numbered = []
    for rows, numbers in numbered:
        # Else its best moves tie: all of them, or those with an infinite weight.
        has_weight = numbers.any(axis=1) & np.isfinite(numbers).all(axis=1)
        labels[rows[has_weight]] = normalised(numbers[has_weight])
    return np.asarray(labels)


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

    value = r"[ =](?!(?:or|if|to|says)\b|--)[\w'-]+(?:,[\w'-]+)*"
    return re.sub(rf"(?<![\w-])--([a-z][a-z-]+)({value})?", key, message)
