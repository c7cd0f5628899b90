"""Choose, among all the ways to cut a file, the one that its first rows bear out best."""

import re
from dataclasses import replace
from functools import partial
from itertools import islice, pairwise
from pathlib import Path

from pipeline.errors import InputError, require, require_choice
from pipeline.game.rules import Game
from pipeline.reading.boards import BoardReader
from pipeline.reading.guessing import headers
from pipeline.reading.guessing.columns import Placement, placements
from pipeline.reading.guessing.roles import move_columns, side_column
from pipeline.reading.json_files import json_cuts
from pipeline.reading.layout import FileHints, Layout, as_flag
from pipeline.reading.legality import Board
from pipeline.reading.moves import Answer, answer_cell, read_answer
from pipeline.reading.records import Cut, Record
from pipeline.reading.rows import added_mark
from pipeline.reading.symbols import symbol
from pipeline.reading.text_files import text_cuts
from pipeline.reading.xlsx_files import is_workbook, sheet_cuts

_HEAD_ROWS = 200
_NEARLY_ALL = 0.9  # of the rows; a few bad ones must not decide anything
_SMALL = re.compile(r"[0-9]{1,2}(?:[,; ]+[0-9]{1,2})*")
_FEWEST_TELLING_STONES = 10
_NO_MOVES = (
    "No column of moves was found. Name it `move`, or pass --move-column. For whole games, pass "
    "--games if each row lists moves, or --successive if the rows are boards."
)


def guess_layout(path: Path, reader: BoardReader, hints: FileHints, with_answers: bool) -> Layout:
    """Fill in whatever the hints leave open."""
    if hints.form == "games" and not reader.notation and (hints.base == 0 or hints.board_column):
        reader = replace(reader, notation="moves0" if hints.base == 0 else "moves")
    has_column = with_answers and hints.form not in ("successive", "games")
    found = _place_boards(path, reader, hints, has_column)
    if hints.form == "successive":  # there, a column called `moves` holds boards
        found = replace(found, reader=replace(found.reader, notation=reader.notation))
    found = replace(found, side=side_column(found, hints.to_move_column), base=int(hints.base != 0))
    if not with_answers:
        return found
    answers = move_columns(found, hints.move_column, found.side) if has_column else ()
    found = replace(found, answers=answers)
    form = hints.form or _form(found)
    if form == "games" and hints.base == 0 and not reader.notation:
        found = replace(found, reader=replace(reader, notation="moves0"))
    require(bool(answers) or form in ("successive", "games"), _NO_MOVES)
    require(
        form != "after-move" or hints.base is not None or _base_of_held_moves(found) != 0,
        "These boards hold their moves only if those count from 0. Pass --zero-based.",
    )
    return replace(found, form=form)


def _form(found: Placement) -> str:
    """What the header states. A form that only the contents suggest must be asked for."""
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


def _lists_cells(answer: str, found: Placement) -> bool:
    is_list = re.fullmatch(r"[\[({]?\s*\d+(\s*[,; ]\s*\d+){2,}\s*[\])}]?", answer.strip())
    return bool(is_list) and len(re.findall(r"\d+", answer)) < len(found.reader.game.stacks)


def _lists_columns(found: Placement) -> bool:
    """Under gravity a list of right moves can be as long as a number per move, or a pair. But
    such lists rise, and differ in length."""
    answers = (found.answer(row.fields).strip("[](){} ") for row in found.rows)
    lists = [list(map(int, re.split("[,; ]+", each))) for each in answers if _SMALL.fullmatch(each)]
    rising = [each for each in lists if each == sorted(set(each))]
    is_mostly = len(rising) >= _NEARLY_ALL * len(found.rows)
    return found.reader.game.gravity and is_mostly and len(set(map(len, rising))) > 1


def _base_of_held_moves(found: Placement) -> int | None:
    """The count under which nine answers in ten are on marked cells, if none makes them legal."""
    game = found.reader.game
    answers = (read_answer(game, found.answer(row.fields)) for row in found.rows)
    given = [(b, answer) for b, answer in zip(found.boards, answers, strict=False) if b and answer]
    pairs = [(board.text, answer) for board, answer in given]
    if game.gravity and (base := _base_of_last_stones(game, given)) is not None:
        return base

    def count(base: int, made: bool) -> int:
        cells = ((text, answer_cell(game, text, answer, base, made)) for text, answer in pairs)
        return sum(cell is not None and (text[cell] != ".") == made for text, cell in cells)

    held, legal = ([count(base, made) for base in (0, 1)] for made in (True, False))
    if (
        len(pairs) < 3
        or max(held) < _NEARLY_ALL * len(pairs)
        or max(legal) >= _NEARLY_ALL * len(pairs)
    ):
        return None
    return int(held[1] >= held[0])


def _base_of_last_stones(game: Game, given: list[tuple[Board, Answer]]) -> int | None:
    """A column that was just played is mostly still legal. But its top stone is always that of the
    side that has just moved, which in play is so about half the time."""
    playing = [(board, answer) for board, answer in given if board.to_move]
    for base in (1, 0) if len(playing) >= _FEWEST_TELLING_STONES else ():
        tops = [(b, answer_cell(game, b.text, answer, base, made=True)) for b, answer in playing]
        fitting = sum(c is not None and b.text[c] not in (".", b.to_move) for b, c in tops)
        if fitting >= _NEARLY_ALL * len(playing):
            return base
    return None


def _place_boards(
    path: Path, reader: BoardReader, hints: FileHints, with_answers: bool
) -> Placement:
    def best_of(cuts: list[Cut]) -> Placement | None:
        heads = [
            (cut, _head(cut, reader.game))
            for cut in cuts
            if hints.format in (None, cut.name) and not (with_answers and cut.whole)
            if hints.format or not (cut.is_inner and hints.board_column)
        ]
        found = [
            placement
            for cut, rows in heads
            for placement in placements(cut, rows, reader, hints.board_column)
            if placement.rows
            and (_is_convincing(placement) or (cut.whole and any(placement.support)))
        ]
        if not (reader.notation or any(each.named and any(each.support) for each in found)):
            for cut, rows in heads:
                keys = [name for name in cut.names or [] if len(name) >= reader.game.cells]
                if not any(map(reader.is_board, keys)):  # else these are values, keyed by board
                    _refuse_unnamed_planes(rows, reader.game)
        return _choose(found, with_answers) if found else None

    if is_workbook(path):
        sheets = {name: best_of([cut]) for name, cut in sheet_cuts(path, hints.sheet).items()}
        filled = {name: found for name, found in sheets.items() if found}
        require(
            len(filled) <= 1, f"The sheets {', '.join(filled)} all hold boards. Pass --sheet NAME."
        )
        best = next(iter(filled.values()), None)
    else:
        as_json = json_cuts(path)
        # Only when needed: a JSON document may be one line, past the limit for text.
        escape_controls = partial(text_cuts, path, reader.game)
        if hints.format and hints.format not in [cut.name for cut in as_json]:
            require_choice(
                "--format", hints.format, [cut.name for cut in (*as_json, *escape_controls())]
            )
        best = best_of(as_json) or best_of(escape_controls())
    if best is None:
        raise InputError(_nothing_found(path, reader, hints))
    return best


def _refuse_unnamed_planes(rows: list[Record], game: Game) -> None:
    """Some stretch of one-hot planes usually reads as a board, and wrongly."""
    data = [
        row.fields for row in rows[-20:] if any(symbol(field) in (0, 1) for field in row.fields)
    ]
    data = data[1:] or data  # the first may be a header of numbers
    bits = "".join(
        "01"[all(symbol(f) in (0, 1) for f in column)] for column in zip(*data, strict=False)
    )
    if (start := bits.find("1" * 2 * game.cells)) >= 0:
        raise InputError(
            "These columns of zeros and ones look like one-hot planes. For X's and then O's, pass "
            f"--notation one-hot --board-column {start + 1}-{start + 2 * game.cells}; for X and O "
            "cell by cell, --notation one-hot-cells."
        )


def _head(cut: Cut, game: Game) -> list[Record]:
    return list(islice((row for row in cut.records() if row.is_filled(game.cells)), _HEAD_ROWS))


def _is_convincing(placement: Placement) -> bool:
    """Ages and scores read as short games, so one column among others must show more than that."""
    return placement.named or placement.has_clear_board


def _choose(found: list[Placement], with_answers: bool) -> Placement:
    def standing(placement: Placement) -> tuple[bool, bool]:
        return placement.has_clear_board, placement.named and any(placement.support)

    def has_room(placement: Placement) -> bool:
        return with_answers and len(placement.rows[0].fields) > max(placement.columns) + 1

    if any(standing(each)[1] and not each.cut.drawn for each in found):
        found = [each for each in found if not each.cut.drawn]  # under a header, a line is a row
    # Last, a line that reads as a whole leaves less unexplained than any piece of it.
    best = max(
        found, key=lambda each: (standing(each), each.support, has_room(each), each.cut.whole)
    )
    for rival in (each for each in found if each.has_clear_board and any(each.boards)):
        require(
            not (best.cut.part and rival.cut.part) or best.cut.part == rival.cut.part,
            f"The lists {best.cut.part} and {rival.cut.part} both hold boards. Join them, or "
            f"choose one, as in --format {rival.cut.name}.",
        )
        # Another run of columns that reads as well.
        is_peer = rival.cut is best.cut and not best.named and has_room(rival) == has_room(best)
        if (
            is_peer
            and rival.support[0] >= _NEARLY_ALL * best.support[0]
            and rival.boards != best.boards
        ):
            options = " or ".join(
                f"--board-column {as_flag(each.columns)}" for each in (best, rival)
            )
            raise InputError(f"The boards could be in more than one place. Pass {options}.")
    return best


def _nothing_found(path: Path, reader: BoardReader, hints: FileHints) -> str:
    if hints.board_column:
        return f"--board-column {hints.board_column} holds no rows. Give a name or a number."
    reason = ""
    if not is_workbook(path):
        rows = _head(next(cut for cut in text_cuts(path, reader.game) if cut.whole), reader.game)
        if not rows:
            return "The file is empty. Give a board on each row."
        try:
            reader.read("".join(rows[-1].fields))
            return _NO_MOVES
        except InputError as error:
            reason = f" On line {rows[-1].line}: {error}"
    return f"No boards of {reader.game} were found. Name their column `board`.{reason}"
