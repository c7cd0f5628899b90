"""List the possible readings of a table. `choice.py` tests them against the game's rules.

Each comes with whether it is stated, by a flag or by the documented name of a column.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, groupby, islice, pairwise, permutations, product

from pipeline.errors import InputError, require
from pipeline.game.data_file import DataFile
from pipeline.game.notation import Board
from pipeline.reading import headers
from pipeline.reading.boards import BoardReader, could_be_game, read_side, short_digits
from pipeline.reading.layout import NO_MOVE, Columns, FileLayout, field_at
from pipeline.reading.moves import numbers_in, read_answer
from pipeline.reading.symbols import BOOLEANS, ONE_HOT, symbol
from pipeline.reading.text_files import Dialect, Record

Reading = tuple[FileLayout, bool]

_HEAD_ROWS, _HEAD_CHARACTERS = 1000, 1 << 22
_MOST_TITLES = 30
_PROBED = 12  # rows


def table_of(dialect: Dialect, reader: BoardReader) -> FileLayout:
    """Its first rows, under its header if it has one: the last row of names above the data."""
    rows, size = list[Record](), 0
    for row in islice((r for r in dialect.records() if r.is_filled(reader.game.cells)), _HEAD_ROWS):
        rows.append(row)
        if (size := size + sum(map(len, row.fields))) > _HEAD_CHARACTERS:
            break
    if dialect.names:
        return FileLayout(dialect, rows, dialect.names, reader)
    start = 0
    while start < min(len(rows) - 1, _MOST_TITLES) and is_words(rows[start], reader, rows[-1]):
        start += 1
    width = len(rows[start].fields) if rows else 0
    above = rows[start - 1].fields if start else []
    names_a_board = bool(headers.named(above, headers.BOARD + headers.GAME))
    if dialect.drawn or not (names_a_board or len(above) >= max(width, 2)):
        return FileLayout(dialect, rows[start:], [], reader, titles=rows[:start])
    data = [row for row in rows[start:] if row.fields != above]
    return FileLayout(dialect, data, above, reader, titles=rows[: start - 1])


def is_words(row: Record, reader: BoardReader, last: Record) -> bool:
    """Whether a row is a title or a header, and holds neither a board nor moves, however faulty."""
    text, fields = " ".join(row.fields).strip(), [each for each in row.fields if each.strip()]
    numbers = [int(field) for field in fields if re.fullmatch(r"\s*[0-9]{1,2}\s*", field)]
    cells = [BOOLEANS.get(field.lower(), symbol(field)) for field in fields]
    if row.problem or text.startswith(("[", "{")):
        return False
    if len(numbers) > 4 and numbers == list(range(numbers[0], numbers[0] + len(numbers))):
        return "X" not in cells and "O" not in cells  # it numbers the columns
    if re.fullmatch(r"#\s.*|\d{4}[-/.]\d\d?[-/.]\d\d?\W*", text):  # a comment, or a date
        return True
    has_board = any(len(f) > 3 and (reader.is_board(f) or _resembles_board(f)) for f in fields)
    if len(row.fields) == len(last.fields):  # then a number may be a board that lost its zeros
        has_board |= any(short_digits(f.strip(), reader.game) for f in fields)
    has_words = re.search(r"[^\W\d_xobery]", text.lower()) is not None
    return has_words and not has_board and 2 * cells.count(None) > len(cells)


def _resembles_board(text: str) -> bool:
    return len(re.findall(r"[xo.]", text.lower())) >= max(len(text) - 2, 5)


def boards_in(table: FileLayout, file: DataFile) -> Iterator[Reading]:
    """Every set of columns that could hold a board, or the moves that lead to one."""
    reader, names, game = table.reader, table.names, table.reader.game
    from_zero = reader.layout.base == 0
    as_moves = replace(reader, notation=reader.notation or ("moves0" if from_zero else "moves"))
    reader = as_moves if file.form == "games" and from_zero else reader
    may_list_moves = reader.notation is None or reader.lists_moves
    in_squares = reader.with_layout(order="columns", first_row=reader.layout.first_row or "bottom")
    in_planes = replace(reader, notation=reader.notation or "one-hot")
    of_games = reader if file.form == "successive" else as_moves
    known: list[tuple[Columns, BoardReader]] = [
        (tuple(headers.named(names, headers.BOARD)[:1]), reader),
        (headers.square_columns(names, game), in_squares),
        (headers.plane_columns(names, game), in_planes),
        *((columns, reader) for columns in headers.cell_columns(names, game)),
        *((columns, as_moves) for columns in headers.families(names) if may_list_moves),
        *(((index,), of_games) for index in headers.named(names, headers.GAME)),
    ]
    if file.board_column:
        chosen = headers.stated("--board-column", file.board_column, names)
        is_game = chosen[1:] and (file.form == "games" or len(chosen) not in _sizes(reader))
        own = [each for each in known if each[0] == chosen and not is_game]
        known = own or [(chosen, as_moves if is_game else reader)]
    for columns, how in known:
        if columns:
            yield _with_zeros(replace(table, columns=columns, reader=how)), True
    if file.board_column:
        return
    width = max((len(row.fields) for row in table.head[:_PROBED]), default=0)
    others: list[tuple[Columns, BoardReader]] = [((index,), reader) for index in range(width)]
    for size in _sizes(reader):
        for run in _runs(table, partial(_could_be_part, reader, size)):
            others += [(run[start : start + size], reader) for start in range(len(run) - size + 1)]
    for run in _runs(table, lambda field: symbol(field) in (0, 1)):
        for notation, planes in product(ONE_HOT, (2, 3)):
            size = planes * game.cells
            if not reader.notation and len(run) >= size:
                spans = (run[start : start + size] for start in {0, 1, len(run) - size})
                others += [(each, replace(reader, notation=notation)) for each in spans]
    if may_list_moves:
        for run in _runs(table, lambda field: NO_MOVE.fullmatch(field) or read_answer(game, field)):
            others += [(each, as_moves) for each in (run, run[1:], run[:-1]) if len(each) > 2]
    for columns, how in others:
        yield _with_zeros(replace(table, columns=columns, reader=how)), False


def _sizes(reader: BoardReader) -> tuple[int, ...]:
    """How many columns a board can take: one per cell, per row, or per cell of each plane."""
    cells, rows = reader.game.cells, max(reader.grid.rows, 2)
    return (2 * cells, 3 * cells) if reader.notation in ONE_HOT else (cells, rows)


def _could_be_part(reader: BoardReader, size: int, field: str) -> bool:
    is_cell = size >= reader.game.cells
    return symbol(field) is not None if is_cell else len(field) >= reader.grid.columns


def _runs(table: FileLayout, fits: Callable[[str], object]) -> list[Columns]:
    """The longest runs of columns in which most fields fit."""
    rows = table.head[-_PROBED:]
    columns = range(max((len(row.fields) for row in rows), default=0))

    def is_fitting(index: int) -> bool:
        fields = [row.fields[index] for row in rows if index < len(row.fields)]
        return 2 * sum(map(bool, map(fits, fields))) > len(fields)

    return [tuple(run) for fitting, run in groupby(columns, is_fitting) if fitting]


def _with_zeros(layout: FileLayout) -> FileLayout:
    """A column of digit boards has lost its leading zeros, if most of it could be no game."""
    game = layout.reader.game
    if layout.columns[1:] or layout.reader.notation:
        return replace(layout, decimal_comma=_has_decimal_comma(layout, layout.columns))
    texts = [layout.text(row.fields) for row in layout.head[: 20 * _PROBED]]
    digits = [text for text in texts if short_digits(text, game)]
    # Under gravity these are games from 0, since a spreadsheet leaves no zero in front.
    has_zeros = any(text.strip()[0] == "0" and 1 < len(text) < game.cells for text in digits)
    is_digits = 2 * len(digits) > len(texts) and not all(could_be_game(t, game) for t in digits)
    dropped = is_digits and not (game.gravity and has_zeros)
    return replace(layout, reader=replace(layout.reader, dropped_zeros=dropped))


def _has_decimal_comma(layout: FileLayout, columns: Columns) -> bool:
    """As in `5,0`. No log of pairs has all its moves in one column."""
    fields = [field_at(row.fields, index).strip() for row in layout.head for index in columns[:3]]
    return all(re.fullmatch(r"(\d+,0+)?", field) for field in fields)


def other_conventions(layout: FileLayout, file: DataFile) -> Iterator[FileLayout]:
    """The same columns, counted from 0, in another order or with other symbols, unless stated."""
    reader = layout.reader
    is_ordered = reader.layout.first_row or reader.layout.order
    others = [] if is_ordered else list(reader.other_orders().values())
    if reader.notation in (None, "moves") and reader.layout.base is None and not file.notation:
        others.append(replace(reader, notation="moves0", dropped_zeros=False))
    if not (reader.notation or reader.marks):
        texts = [layout.text(row.fields) for row in layout.head[: 5 * _PROBED]]
        others += [replace(reader, notation=name) for name in ("digits", "moves")]
        tokens = sorted({token for text in texts for token in reader.tokens(text)})
        if len(tokens) == 3 and not {"x", "o"} <= set(tokens):
            others += [replace(reader, marks=",".join(each)) for each in permutations(tokens)]
    return (replace(layout, reader=each) for each in others)


def with_side(layout: FileLayout, file: DataFile, boards: Sequence[Board | None]) -> FileLayout:
    """A turn may be a count, and an unnamed X the winner, so the boards must agree with those."""
    if file.to_move_column:
        side = headers.stated("--to-move-column", file.to_move_column, layout.names)[0]
        return replace(layout, side=side)
    for index in headers.named(layout.names, headers.TO_MOVE):
        return replace(layout, side=index)
    for index in headers.named(layout.names, headers.SIDE) if layout.names else _free(layout):
        values = [field_at(row.fields, index).strip() for row in layout.head]
        try:
            sides = list(map(read_side, values))
        except InputError:
            continue
        is_lettered = any(values) and all(not value or value[0].isalpha() for value in values)
        agrees = all(
            not (board and board.to_move and side)
            or side == board.to_move
            or board.text.count("X") == board.text.count("O")
            for board, side in zip(boards, sides, strict=False)
        )
        if (is_lettered + agrees + bool(layout.names)) > 1 and index not in layout.columns:
            return replace(layout, side=index)
    return layout


def _free(layout: FileLayout) -> list[int]:
    width = max(len(row.fields) for row in layout.head)
    return [i for i in range(len(layout.names) or width) if i not in (*layout.columns, layout.side)]


def moves_in(
    layout: FileLayout, boards: Sequence[Board | None], file: DataFile
) -> Iterator[Reading]:
    """Every way to find moves beside these boards, or in a table without boards."""
    layout, own = with_side(layout, file, boards), layout.reader.layout
    answers = list(_answer_columns(layout, file, boards))
    header = headers.plain(field_at(layout.names, min(layout.columns, default=0)))
    if file.form not in ("games", "successive"):
        usual = file.form or ("after-move" if "after" in header else "before-move")
        forms = ["before-move", "after-move"] if layout.columns else ["move-per-row"]
        games: Sequence[int | None] = [None] if layout.columns else [*_free(layout), None]
        if file.game_column and not layout.columns:
            games = headers.stated("--game-column", file.game_column, layout.names)[:1]
        bases = (1, 0) if own.base is None else (own.base,)
        for columns, is_stated in answers:
            comma = _has_decimal_comma(layout, columns)
            for base, form, game in product(bases, [file.form] if file.form else forms, games):
                if game not in columns:
                    reader = layout.reader.with_layout(base=base)
                    found = replace(layout, reader=reader, answers=columns, decimal_comma=comma)
                    is_usual = is_stated and (base, form) == (own.first_move, usual)
                    yield replace(found, form=form, game=game), is_usual
    if layout.columns and file.form in ("games", "successive"):
        yield replace(layout, form=file.form), True
    elif layout.columns and not (file.form or any(is_stated for _, is_stated in answers)):
        yield replace(layout, form="games"), header.startswith("move")
        yield replace(layout, form="successive"), False


def _answer_columns(
    layout: FileLayout, file: DataFile, boards: Sequence[Board | None]
) -> Iterator[tuple[Columns, bool]]:
    game, names = layout.reader.game, layout.names
    per_move = (game.cells, len(game.stacks))
    if file.move_column:
        chosen = headers.stated("--move-column", file.move_column, names)
        require(
            len(chosen) in (1, 2, *per_move),
            "--move-column takes one column, two for row and column, or one per cell or move.",
        )
        yield chosen, True
        return
    free = [index for index in _free(layout) if not _counts_plies(layout, index, boards)]
    free_names = [name if index in free else "" for index, name in enumerate(names)]
    grouped = [each for each in headers.families(free_names) if len(each) in per_move]
    rows, across = (headers.named(free_names, each) for each in (headers.ROW, headers.COLUMN))
    # Under gravity a row adds nothing, and may count from the bottom.
    pairs: list[Columns] = [(index,) for index in across]
    if not game.gravity:
        pairs = list(product(rows[:1], across))
    singles = [(index,) for index in headers.named(free_names, headers.MOVE)]
    singles = [each for each in singles if not any(each[0] in group for group in grouped)]
    is_exact = len(singles) == 1 and headers.plain(names[singles[0][0]]) == "move"
    documented = singles if is_exact else grouped + pairs + singles
    others: list[Columns] = [(i,) for i in free if i not in [*rows, *across, *chain(*grouped)]]
    others += [(i, i + 1) for i in free if i + 1 in free and not game.gravity]
    if not names:
        runs = _runs(layout, lambda field: numbers_in(field.replace(",", ".")))
        runs = [tuple(index for index in run if index in free) for run in runs]
        grouped = [run for run in runs if len(run) in per_move]
        others = [each for each in others if not any(each[0] in group for group in grouped)]
    for columns in dict.fromkeys([*documented, *pairs, *grouped, *others]):
        yield columns, [columns] == documented


def _counts_plies(layout: FileLayout, index: int, boards: Sequence[Board | None]) -> bool:
    """Whether a column is the number of marks on each board, or counts its rows in each game."""
    values = [field_at(row.fields, index).strip() for row in layout.head]
    if len(set(values)) < 4 or not all(map(str.isdecimal, values)):
        return False
    numbers = list(map(int, values))
    if not layout.columns:
        return all(b in (a + 1, numbers[0]) for a, b in pairwise(numbers))
    pairs = zip(numbers, boards, strict=False)
    return len({n + board.text.count(".") for n, board in pairs if board}) == 1
