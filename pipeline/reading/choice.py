"""Choose a file's reading: the game's rules decide, or else the user does.

Each reading is tried on the first rows. One that is stated is taken, unless it breaks the rules
where another does not. Otherwise those that fit must all give the same positions and moves.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby, pairwise, starmap
from math import inf
from pathlib import Path
from typing import Any, NoReturn

from pipeline.errors import InputError, require, require_choice
from pipeline.game.data_file import DataFile
from pipeline.game.notation import Board
from pipeline.reading import headers
from pipeline.reading.boards import BoardReader, short_digits
from pipeline.reading.json_files import json_dialects
from pipeline.reading.layout import Columns, FileLayout, field_at
from pipeline.reading.moves import MOVE_NOTATIONS, numbers_in
from pipeline.reading.readings import (
    Reading,
    boards_in,
    is_words,
    moves_in,
    other_conventions,
    table_of,
    with_side,
)
from pipeline.reading.rows import Row, RowReader
from pipeline.reading.text_files import Dialect, text_dialects
from pipeline.reading.xlsx_files import is_workbook, sheet_dialects

_CONCLUSIVE = 5  # rows that the usual convention fails on, where another fails on none
_PROBED = 8  # rows that a column must show a board in, before the rest is read
_MOST_LISTED = 6


@dataclass(eq=False)
class _Trial:
    """A reading, applied to the first rows."""

    layout: FileLayout
    is_stated: bool = False

    @cached_property
    def rows(self) -> list[Row]:
        return list(RowReader(self.layout).read(self.layout.head))

    @cached_property
    def misfits(self) -> int:
        """The rows that break the rules. A move that is no move at all is no evidence."""
        return sum(bool(row.problem or row.fault == "illegal") for row in self.rows)

    @cached_property
    def content(self) -> list[Any]:
        return [(row.board, row.cells) for row in self.rows if row.board and not row.fault]

    @property
    def boards(self) -> list[Board | None]:
        return [row.board for row in self.rows]

    @property
    def is_mostly_boards(self) -> bool:
        return 2 * self.misfits <= len(self.rows)

    @property
    def lines_read(self) -> int:
        """By lines, so that a board drawn over three of them outweighs its pieces."""
        layout, texts = self.layout, (row.fields[0] for row in self.layout.head)
        lines = (text.count("\n") + 1 for text, b in zip(texts, self.boards, strict=False) if b)
        return sum(lines) if layout.dialect.drawn else len(self.content)


def choose_layout(path: Path, reader: BoardReader, file: DataFile, with_moves: bool) -> FileLayout:
    tables = _tables(path, reader, file)
    # Each sheet, and each list of a document, has its own: none may be dropped in silence.
    parts = [[*group] for _, group in groupby(tables, lambda table: table.dialect.part)]
    places = [p for part in parts if file.form != "move-per-row" for p in _places(part, file)]
    places = [p for p in places if any(t.is_mostly_boards for t in p)] or places[:1]
    # The small numbers of a log with a move per row may happen to read as short games.
    if not any(place[0].is_stated or _has_marks(place[0]) for place in places):
        logs = _move_trials([(table, []) for table in tables if _may_be_a_log(table, file)], file)
        is_named = with_moves and not places and any(each.is_stated for each in logs)
        if is_named or any(_fits(each, 0, file) for each in logs):
            return _move_reading(logs, 0, file)
    if not places:
        _refuse(tables, file)
    found = sorted(map(_usual_or_only, places), key=lambda each: each.misfits)
    if not with_moves:
        return _agreed([_Trial(with_side(t.layout, file, t.boards)) for t in found], "boards")
    trials = _move_trials([(each.layout, each.boards) for each in found], file)
    require(bool(trials), "No column of moves was found. Name it `move`, or pass --move-column.")
    return _move_reading(trials, found[0].misfits, file)


def _tables(path: Path, reader: BoardReader, file: DataFile) -> list[FileLayout]:
    """The file in each of its dialects. Under a header of fields, spaces part nothing more."""
    tables = [t for each in _dialects(path, reader, file) if (t := table_of(each, reader)).head]
    require(bool(tables), "The file is empty. Give a board on each row.")
    others = [table for table in tables if table.dialect.name != "spaces"]
    headed = (t for t in others if len(t.names) == len(t.head[0].fields) > 1)
    return others if any(not is_words(t.head[0], reader, t.head[-1]) for t in headed) else tables


def _has_marks(trial: _Trial) -> bool:
    """Whether its boards are written out, and not as the moves that lead to them."""
    reader = RowReader(trial.layout)
    list(reader.read(trial.layout.head[:_PROBED]))
    return not reader.notations <= set(MOVE_NOTATIONS)


def _may_be_a_log(table: FileLayout, file: DataFile) -> bool:
    is_allowed = file.form in (None, "move-per-row") and not file.board_column
    return is_allowed and not (table.dialect.drawn or headers.named(table.names, headers.BOARD[:1]))


def _from_each(sources: Iterable[Iterable[Reading]]) -> list[Reading]:
    """A stated name is in one dialect's header at most, so an error counts only if all fail."""
    readings, errors = list[Reading](), []
    for source in sources:
        try:
            readings += source
        except InputError as error:
            errors.append(error)
    if errors and not readings:
        raise errors[0]
    return readings


def _move_trials(places: Iterable[tuple[FileLayout, list[Any]]], file: DataFile) -> list[_Trial]:
    """Of the ways to find moves beside these boards, those that give most rows a move."""
    trials = list(starmap(_Trial, _from_each(moves_in(*place, file) for place in places)))
    return [each for each in trials if each.is_stated or _reads_moves(each.layout)]


def _dialects(path: Path, reader: BoardReader, file: DataFile) -> list[Dialect]:
    if is_workbook(path):
        return sheet_dialects(path, file.sheet)
    found, is_document = json_dialects(path)
    found += [] if is_document else text_dialects(path, reader.grid)
    if file.format:
        require_choice("--format", file.format, [each.name for each in found])
    return [each for each in found if file.format in (None, each.name)]


def _places(tables: Sequence[FileLayout], file: DataFile) -> list[list[_Trial]]:
    """The columns that hold the most boards, each with its conventions. Stated ones come first."""
    readings, tried = _from_each(boards_in(table, file) for table in tables), {}
    for is_stated in (True, False):
        found = (_conventions(*each, file) for each in readings if each[1] == is_stated)
        tried[is_stated] = list(filter(None, found))
        if usable := [each for each in tried[is_stated] if any(t.is_mostly_boards for t in each)]:
            break
    else:  # then each row gets its own message
        usable = tried[True] or [each for each in tried[False] if each[0].layout.dialect.whole][:1]
    most = max((trial.lines_read for each in usable for trial in each), default=0)
    best = [each for each in usable if each[0].lines_read == most]
    best = best or [each for each in usable if max(t.lines_read for t in each) == most]
    return [each for each in best if not any(_is_part_of(each[0], other[0]) for other in best)]


def _conventions(layout: FileLayout, is_stated: bool, file: DataFile) -> list[_Trial]:
    """These columns as usual, and then under each convention that fits better; none if they hold
    no boards."""
    others = list(other_conventions(layout, file)) if layout.head else []
    if not any(_shows_a_board(each, is_stated) for each in (layout, *others)):
        return []
    usual = _Trial(layout, is_stated)
    trials = (_Trial(each, is_stated) for each in others if usual.misfits)
    better = [t for t in trials if 2 * t.misfits < usual.misfits and not _swaps_the_sides(t)]
    return [usual, *sorted(better, key=lambda each: each.misfits)]


def _shows_a_board(layout: FileLayout, is_stated: bool) -> bool:
    """Ages and scores read as short games, so one column of several needs more than that."""
    game, probed = layout.reader.game, [*layout.head[:_PROBED], *layout.head[-_PROBED:]]
    is_vague = headers.named([field_at(layout.names, layout.columns[0])], headers.BOARD[1:])
    is_sure = (is_stated and not is_vague) or (layout.dialect.whole and not layout.dialect.part)
    for text in (layout.text(row.fields) for row in probed):
        bare = text.strip().removesuffix(".0")
        is_game = game.gravity and len(bare) > 5
        is_number = bare.isdecimal() and not (is_game or short_digits(bare, game))
        is_clear = is_sure or not (len(bare) <= 3 or is_number)
        if is_clear and text != "[]" and layout.reader.is_board(text, even_if_impossible=True):
            return True
    return False


def _swaps_the_sides(trial: _Trial) -> bool:
    """Of two unknown symbols, X is the one that begins."""
    texts = [board.text for board in trial.boards if board]
    return bool(trial.layout.reader.marks) and any(t.count("O") > t.count("X") for t in texts)


def _is_part_of(one: _Trial, other: _Trial) -> bool:
    """Some columns of a game, or some fields of a line that reads whole, explain less of it."""
    own, theirs = one.layout, other.layout
    if own.dialect is theirs.dialect:
        return set(own.columns) < set(theirs.columns)
    is_cut = theirs.dialect.whole > own.dialect.whole and not own.dialect.part
    return is_cut and own.reader.lists_moves


def _usual_or_only(trials: list[_Trial]) -> _Trial:
    """A few misfits may be typing errors, and many that another convention mends are not."""
    usual, *better = trials
    fitting = [each for each in better if not each.misfits]
    if better and not (fitting and usual.misfits >= _CONCLUSIVE):
        cause = f"{usual.misfits} of the first {len(usual.rows)} boards cannot be read as usual"
        _ask(f"{cause}. Check them, or pass one of these:", better)
    return _Trial(_agreed(fitting, "boards"), usual.is_stated) if better else usual


def _reads_moves(layout: FileLayout) -> bool:
    rows = _Trial(replace(layout, head=layout.head[: 4 * _PROBED])).rows
    return 2 * sum(bool(row.board) and row.fault != "unreadable" for row in rows) > len(rows)


def _move_reading(trials: list[_Trial], bad_rows: int, file: DataFile) -> FileLayout:
    """`bad_rows` have no board under any reading."""
    fitting = [each for each in trials if _fits(each, bad_rows, file)]
    # Successive boards show all but the last moves, so they add nothing to a column that agrees.
    others = [{*each.content} for each in fitting if each.layout.form != "successive"]
    repeats = [t for t in fitting if any({*t.content} <= each for each in others)]
    fitting = [t for t in fitting if t.layout.form != "successive" or t not in repeats]
    if stated := [t for t in trials if t.is_stated and (file.form or not _ends_too_soon(t))]:
        _refuse_lists(stated[0], file)
        return _stated_reading(min(stated, key=lambda each: each.misfits), fitting, bad_rows)
    if fitting:
        return _agreed([*fitting, *_named_rivals(trials, fitting)], "moves")
    nearest = sorted(trials, key=lambda each: (not each.is_stated, -len(each.content)))
    cause = "No reading of the moves fits the game's rules"
    if _ends_too_soon(nearest[0]):
        cause = "Most of these games stop before they are over, as if they held one side's moves"
    _ask(f"{cause}. Mend the file, or take it as it is with:", nearest)


def _named_rivals(trials: list[_Trial], fitting: list[_Trial]) -> list[_Trial]:
    """A column with a move's name may be the answers, illegal ones included, beside their key."""
    rivals: dict[Columns, _Trial] = {}
    for each in sorted(trials, key=lambda each: each.misfits):
        names, columns = each.layout.names, each.layout.answers
        is_one = len(columns) == 1 and all(columns[0] not in f.layout.answers for f in fitting)
        if is_one and headers.named([field_at(names, columns[0])], headers.MOVE + headers.COLUMN):
            rivals.setdefault(columns, each)
    return list(rivals.values())


def _fits(trial: _Trial, bad_rows: int, file: DataFile) -> bool:
    is_legal = trial.misfits <= bad_rows and 2 * len(trial.content) > len(trial.rows) - bad_rows
    return is_legal and bool(file.form or not _ends_too_soon(trial))


def _stated_reading(stated: _Trial, fitting: list[_Trial], bad_rows: int) -> FileLayout:
    """A name says which column it is, and not from where its moves count."""
    if stated.misfits <= bad_rows or not fitting:
        return stated.layout
    for each in fitting:
        is_recounted = replace(each.layout, reader=stated.layout.reader) == stated.layout
        if is_recounted and stated.misfits >= bad_rows + _CONCLUSIVE:
            return each.layout
    cause = f"As it is named, {stated.misfits} of the first {len(stated.rows)} moves are illegal"
    _ask(f"{cause}, and under another reading none is. Pass one of these:", [*fitting, stated])


def _refuse_lists(trial: _Trial, file: DataFile) -> None:
    lists = [r for r in trial.rows if r.fault == "unreadable" and (numbers_in(r.answer) or [])[2:]]
    require(
        bool(file.form) or 10 * len(lists) <= len(trial.rows),
        "These answers look like lists of right moves, and a list of two would be read as a row "
        "and a column. Give one move per row or a number per cell, or pass --before-move.",
    )


def _ends_too_soon(trial: _Trial) -> bool:
    """Whether most of its games stop while they are open. A row may just have run out of columns,
    and a few such rows show nothing."""
    form = trial.layout.form
    rows = [(row, row.board.text.count(".")) for row in trial.rows if row.board]
    if form not in ("games", "move-per-row") or not rows:
        return False
    ends = [this for this, after in pairwise([*rows, (None, inf)]) if after[1] >= this[1]]
    if form == "games":
        fewest = min(empty for _, empty in rows)
        ends = [(row, empty) for row, empty in ends if empty > fewest]
    finished = sum(bool(RowReader(trial.layout).after(row).result) for row, _ in ends if row)
    return (len(ends) > 2 or form != "games") and 2 * finished < len(ends)


def _agreed(trials: Sequence[_Trial], what: str) -> FileLayout:
    distinct = {repr(each.content): each for each in reversed(trials)}
    if len(distinct) > 1:
        question = f"The {what} can be read in more than one way. Pass one of these:"
        _ask(question, [*reversed(distinct.values())])
    return trials[0].layout


def _ask(question: str, trials: Sequence[_Trial]) -> NoReturn:
    has_formats = len({each.layout.dialect.name for each in trials}) > 1
    lines = dict.fromkeys(f"  {each.layout.flags(has_formats)}" for each in trials)
    raise InputError("\n".join([question, *list(lines)[:_MOST_LISTED]]))


def _refuse(tables: Sequence[FileLayout], file: DataFile) -> NoReturn:
    require(not file.board_column, f"--board-column {file.board_column} holds no boards. Check it.")
    reader, last = tables[0].reader, min(tables, key=lambda t: len(t.head[-1].fields)).head[-1]
    reason = last.problem or ""
    try:
        reader.read(",".join(last.fields))
    except InputError as error:
        reason = reason or str(error)
    raise InputError(
        f"No boards of {reader.game} were found. Name their column `board`. "
        f"On line {last.line}: {reason}"
    )
