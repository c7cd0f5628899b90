"""Choose, among all the ways to cut a file, the one that its first rows bear out best."""

from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from pipeline.errors import InputError, require
from pipeline.game.rules import Game
from pipeline.reading.boards import BoardReader
from pipeline.reading.columns import Placement, placements
from pipeline.reading.json_files import json_cuts
from pipeline.reading.records import Cut, Record
from pipeline.reading.text_files import text_cuts
from pipeline.reading.xlsx_files import is_workbook, sheet_cuts

_HEAD_ROWS = 200


@dataclass(frozen=True)
class FileHints:
    """What the user has said about a file. Whatever is None is worked out from its first rows."""

    board_column: str | None = None
    to_move_column: str | None = None
    move_column: str | None = None
    sheet: str | None = None


def place_boards(
    path: Path, reader: BoardReader, hints: FileHints, with_answers: bool
) -> Placement:
    def best_of(cuts: list[Cut]) -> Placement | None:
        found = [
            placement
            for cut in cuts
            if not (with_answers and cut.whole)
            for placement in placements(cut, _head(cut, reader.game), reader, hints.board_column)
            if placement.rows and (_is_convincing(placement) or (cut.whole and placement.merit))
        ]
        return _choose(found, with_answers) if found else None

    if is_workbook(path):
        sheets = {name: best_of([cut]) for name, cut in sheet_cuts(path, hints.sheet).items()}
        filled = {name: found for name, found in sheets.items() if found}
        require(
            len(filled) <= 1, f"The sheets {', '.join(filled)} all hold boards. Pass --sheet NAME."
        )
        best = next(iter(filled.values()), None)
    else:
        best = best_of(json_cuts(path)) or best_of(text_cuts(path, reader.game))
    if best is None:
        raise InputError(_nothing_found(path, reader, hints))
    return best


def _head(cut: Cut, game: Game) -> list[Record]:
    return list(islice((row for row in cut.records() if row.is_filled(game.cells)), _HEAD_ROWS))


def _is_convincing(placement: Placement) -> bool:
    """Ages and scores read as short games, so one column among others must show more than that."""
    return placement.named or placement.has_clear_board


def _choose(found: list[Placement], with_answers: bool) -> Placement:
    def standing(placement: Placement) -> tuple[bool, bool]:
        return placement.has_clear_board, placement.named and placement.merit > 0

    def has_room(placement: Placement) -> bool:
        return with_answers and len(placement.rows[0].fields) > max(placement.columns) + 1

    if any(standing(each)[1] and not each.cut.drawn for each in found):
        found = [each for each in found if not each.cut.drawn]  # under a header, a line is a row
    best = max(found, key=lambda each: (standing(each), round(each.merit, 6), has_room(each)))
    for rival in (each for each in found if each.has_clear_board and any(each.boards)):
        require(
            not (best.cut.part and rival.cut.part) or best.cut.part == rival.cut.part,
            f"The lists {best.cut.part} and {rival.cut.part} both hold boards. Join them, or "
            "save each in a file of its own.",
        )
        # Another run of columns that reads as well; a few bad rows must not tip the choice.
        is_peer = rival.cut is best.cut and not best.named and has_room(rival) == has_room(best)
        if is_peer and rival.merit >= 0.95 * best.merit and rival.boards != best.boards:
            options = " or ".join(_column_flag(each) for each in (best, rival))
            raise InputError(f"The boards could be in more than one place. Pass {options}.")
    return best


def _column_flag(placement: Placement) -> str:
    first, last = placement.columns[0] + 1, placement.columns[-1] + 1
    return f"--board-column {first}" + (f"-{last}" if last != first else "")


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
            return "No column of moves was found. Give a board and a move on each row."
        except InputError as error:
            reason = f" On line {rows[-1].line}: {error}"
    return f"No boards of {reader.game} were found. Name their column `board`.{reason}"
