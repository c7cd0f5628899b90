"""Choose the dialect, columns and form that fit a file's first rows best."""

import re
from dataclasses import replace
from functools import partial
from itertools import islice, pairwise
from pathlib import Path

from pipeline.errors import InputError, require, require_choice
from pipeline.game.notation import Board
from pipeline.game.rules import Game
from pipeline.reading.boards import BoardReader
from pipeline.reading.file_layout import FileHints, FileLayout, as_flag
from pipeline.reading.guessing import headers
from pipeline.reading.guessing.columns import Guess, guesses
from pipeline.reading.guessing.roles import move_columns, side_column
from pipeline.reading.json_files import json_dialects
from pipeline.reading.moves import Answer, answer_cell, read_answer
from pipeline.reading.records import Dialect, Record
from pipeline.reading.rows import added_mark
from pipeline.reading.symbols import symbol
from pipeline.reading.text_files import text_dialects
from pipeline.reading.xlsx_files import is_workbook, sheet_dialects

_HEAD_ROWS = 200
_NEARLY_ALL = 0.9  # of the rows; a few bad ones must not decide anything
_SMALL = re.compile(r"[0-9]{1,2}(?:[,; ]+[0-9]{1,2})*")
_MIN_GRAVITY_ROWS = 10
_NO_MOVES = (
    "No column of moves was found. Name it `move`, or pass --move-column. For whole games, pass "
    "--games if each row lists moves, or --successive if the rows are boards."
)


def guess_layout(
    path: Path, reader: BoardReader, hints: FileHints, with_answers: bool
) -> FileLayout:
    """Fill in whatever the hints leave open."""
    base = reader.layout.base
    if hints.form == "games" and not reader.notation and (base == 0 or hints.board_column):
        reader = replace(reader, notation="moves0" if base == 0 else "moves")
    has_column = with_answers and hints.form not in ("successive", "games")
    found = _find_boards(path, reader, hints, has_column)
    if hints.form == "successive":  # there, a column called `moves` holds boards
        found = replace(found, reader=replace(found.reader, notation=reader.notation))
    if reader.game.gravity:
        _refuse_if_another_reading_fits(found, reader)
    found = replace(found, side=side_column(found, hints.to_move_column))
    if not with_answers:
        return found
    answers = move_columns(found, hints.move_column, found.side) if has_column else ()
    found = replace(found, answers=answers)
    form = hints.form or _form(found)
    if form == "games" and base == 0 and not reader.notation:
        found = replace(found, reader=replace(reader, notation="moves0"))
    require(bool(answers) or form in ("successive", "games"), _NO_MOVES)
    require(
        form != "after-move" or base is not None or _base_of_held_moves(found) != 0,
        "These boards hold their moves only if those count from 0. Pass --zero-based.",
    )
    return replace(found, form=form)


def _refuse_if_another_reading_fits(found: Guess, given: BoardReader) -> None:
    """Some rows can be read either way, so the whole file stops and not just the others."""
    texts, reader = [found.text(row.fields) for row in found.rows], found.reader
    read = sum(board is not None for board in found.boards)
    others = {} if given.layout.first_row or given.layout.order else reader.other_orders()
    if not given.notation:
        others["--notation moves0"] = replace(reader, notation="moves0", dropped_zeros=False)
    counts = {
        flags: sum(map(r.is_board, texts)) for flags, r in others.items() if read < len(texts)
    }
    most = max(counts.values(), default=0)
    fitting = " or ".join(flags for flags, count in counts.items() if count == most)
    cause = "count their columns from 0" if "moves0" in fitting else "be in another order"
    require(
        most <= read or most < _NEARLY_ALL * len(texts),
        f"These boards seem to {cause}: of the first {len(texts)} rows, {read} can be read as they "
        f"are, and {most} with {fitting}. Pass that.",
    )


def _form(found: Guess) -> str:
    """The form that the header states. One that only the contents suggest needs its flag."""
    if not found.answers and found.reader.lists_moves:
        return "games"
    named = [found.names[index] for index in found.columns if index < len(found.names)]
    if headers.find(named, headers.AFTER) is not None:
        return "after-move"
    steps = [added_mark(*pair) is not None for pair in pairwise(found.boards)]
    require(
        bool(found.answers) or 2 * sum(steps) <= len(steps),
        "These look like the successive boards of games. Pass --successive to grade those moves.",
    )
    lists = [row for row in found.rows if _lists_cells(found.answer(row.fields), found)]
    require(
        len(lists) <= (1 - _NEARLY_ALL) * len(found.rows) and not _lists_columns(found),
        "These answers look like lists of right moves, and a list of two would be read as a row "
        "and a column. Give one move per row or a number per cell, or pass --before-move.",
    )
    if (base := _base_of_held_moves(found)) is not None:
        flags = "--after-move --zero-based" if base == 0 else "--after-move"
        raise InputError(
            f"Each board seems to hold its move already. Pass {flags}, or --before-move to score "
            "those moves as they are."
        )
    return "before-move"


def _lists_cells(answer: str, found: Guess) -> bool:
    is_list = re.fullmatch(r"[\[({]?\s*\d+(\s*[,; ]\s*\d+){2,}\s*[\])}]?", answer.strip())
    return bool(is_list) and len(re.findall(r"\d+", answer)) < len(found.reader.game.stacks)


def _lists_columns(found: Guess) -> bool:
    """Whether the answers are lists of columns, which ascend and differ in length."""
    answers = (found.answer(row.fields).strip("[](){} ") for row in found.rows)
    lists = [list(map(int, re.split("[,; ]+", each))) for each in answers if _SMALL.fullmatch(each)]
    rising = [each for each in lists if each == sorted(set(each))]
    is_mostly = len(rising) >= _NEARLY_ALL * len(found.rows)
    return found.reader.game.gravity and is_mostly and len(set(map(len, rising))) > 1


def _base_of_held_moves(found: Guess) -> int | None:
    """The base, 0 or 1, that puts nearly all answers on marked cells, if none makes them legal."""
    game = found.reader.game
    answers = (read_answer(game, found.answer(row.fields)) for row in found.rows)
    given = [(b, answer) for b, answer in zip(found.boards, answers, strict=False) if b and answer]
    pairs = [(board.text, answer) for board, answer in given]
    if game.gravity and (base := _base_of_last_stones(found.reader, given)) is not None:
        return base

    def count(base: int, made: bool) -> int:
        layout = replace(found.reader.layout, base=base)
        cells = ((text, answer_cell(game, text, answer, layout, made)) for text, answer in pairs)
        return sum(cell is not None and (text[cell] != ".") == made for text, cell in cells)

    held, legal = ([count(base, made) for base in (0, 1)] for made in (True, False))
    is_held = len(pairs) >= 3 and max(legal) < _NEARLY_ALL * len(pairs) <= max(held)
    return int(held[1] >= held[0]) if is_held else None


def _base_of_last_stones(reader: BoardReader, given: list[tuple[Board, Answer]]) -> int | None:
    """The base under which each answer's column is topped by a stone of the side that just moved.

    That always holds of a move already made, and of a move still to make about half the time.
    """
    playing = [(board, answer) for board, answer in given if board.to_move]
    for base in (1, 0) if len(playing) >= _MIN_GRAVITY_ROWS else ():
        game, layout = reader.game, replace(reader.layout, base=base)
        tops = [(b, answer_cell(game, b.text, answer, layout, made=True)) for b, answer in playing]
        fitting = sum(c is not None and b.text[c] not in (".", b.to_move) for b, c in tops)
        if fitting >= _NEARLY_ALL * len(playing):
            return base
    return None


def _find_boards(path: Path, reader: BoardReader, hints: FileHints, with_answers: bool) -> Guess:
    def best_of(dialects: list[Dialect]) -> Guess | None:
        heads = [
            (dialect, _head(dialect, reader.game))
            for dialect in dialects
            if hints.format in (None, dialect.name) and not (with_answers and dialect.whole)
            if hints.format or not (dialect.is_inner and hints.board_column)
        ]
        column = hints.board_column
        offered = (each for head in heads for each in guesses(*head, reader, column))
        found = [guess for guess in offered if guess.rows and guess.is_plausible]
        if not (reader.notation or any(each.named and any(each.support) for each in found)):
            for dialect, rows in heads:
                keys = [name for name in dialect.names or [] if len(name) >= reader.game.cells]
                if not any(map(reader.is_board, keys)):  # else these are values, keyed by board
                    _refuse_unnamed_planes(rows, reader.game)
        return _choose(found, with_answers) if found else None

    if is_workbook(path):
        sheets = {dialect.name: best_of([dialect]) for dialect in sheet_dialects(path, hints.sheet)}
        filled = {name: found for name, found in sheets.items() if found}
        require(
            len(filled) <= 1, f"The sheets {', '.join(filled)} all hold boards. Pass --sheet NAME."
        )
        best = next(iter(filled.values()), None)
    else:
        as_json = json_dialects(path)
        # Only when needed: a JSON document may be one line, past the limit for text.
        as_text = partial(text_dialects, path, reader.grid)
        formats = [each.name for each in as_json]
        if hints.format and hints.format not in formats:
            require_choice("--format", hints.format, formats + [each.name for each in as_text()])
        best = best_of(as_json)
        # Lines that are JSON lists, and mostly no boards, may be the rows of drawn boards.
        if best is None or (best.dialect.whole and 2 * best.boards.count(None) > len(best.boards)):
            found = filter(None, [best, best_of(as_text())])
            best = max(found, key=lambda each: each.support, default=None)
    if best is None:
        raise InputError(_nothing_found(path, reader, hints))
    return best


def _refuse_unnamed_planes(rows: list[Record], game: Game) -> None:
    """Some stretch of one-hot planes usually reads as a board, and wrongly."""
    is_bit = [[symbol(field) in (0, 1) for field in row.fields] for row in rows[-20:]]
    data = [row for row in is_bit if any(row)]
    data = data[1:] or data  # the first may be a header of numbers
    bits = "".join("01"[all(column)] for column in zip(*data, strict=False))
    if (start := bits.find("1" * 2 * game.cells)) >= 0:
        raise InputError(
            "These columns of zeros and ones look like one-hot planes. For X's and then O's, pass "
            f"--notation one-hot --board-column {start + 1}-{start + 2 * game.cells}; for X and O "
            "cell by cell, --notation one-hot-cells."
        )


def _head(dialect: Dialect, game: Game) -> list[Record]:
    return list(islice((row for row in dialect.records() if row.is_filled(game.cells)), _HEAD_ROWS))


def _choose(found: list[Guess], with_answers: bool) -> Guess:
    def rank(guess: Guess) -> tuple[bool, bool]:
        return guess.has_clear_board, guess.named and any(guess.support)

    def fits_answer(guess: Guess) -> bool:
        return with_answers and len(guess.rows[0].fields) > max(guess.columns) + 1

    by_line = [each for each in found if not each.dialect.drawn]
    if any(rank(each)[1] for each in by_line):  # under a header, a line is a row
        found = by_line
    # Last, a line that parses whole leaves less unexplained than any piece of it.
    best = max(found, key=lambda g: (rank(g), g.support, fits_answer(g), g.dialect.whole))
    for rival in (each for each in found if each.has_clear_board and any(each.boards)):
        part, rival_part = best.dialect.part, rival.dialect.part
        require(
            not (part and rival_part) or part == rival_part,
            f"The lists {part} and {rival_part} both hold boards. Join them, or choose one, as in "
            f"--format {rival.dialect.name}.",
        )
        is_peer = rival.dialect is best.dialect and fits_answer(rival) == fits_answer(best)
        is_close = rival.support[0] >= _NEARLY_ALL * best.support[0]
        require(
            best.named or not (is_peer and is_close and rival.boards != best.boards),
            f"The boards could be in more than one place. Pass --board-column "
            f"{as_flag(best.columns)} or --board-column {as_flag(rival.columns)}.",
        )
    return best


def _nothing_found(path: Path, reader: BoardReader, hints: FileHints) -> str:
    if hints.board_column:
        return f"--board-column {hints.board_column} holds no rows. Give a name or a number."
    reason = ""
    if not is_workbook(path):
        lines = next(each for each in text_dialects(path, reader.game) if each.whole)
        rows = _head(lines, reader.game)
        if not rows:
            return "The file is empty. Give a board on each row."
        try:
            reader.read("".join(rows[-1].fields))
            return _NO_MOVES
        except InputError as error:
            reason = f" On line {rows[-1].line}: {error}"
    return f"No boards of {reader.game} were found. Name their column `board`.{reason}"
