"""Find the columns beside the board: the side to move, and someone's answer."""

from pipeline.errors import InputError, require
from pipeline.reading.boards import read_side
from pipeline.reading.file_layout import Columns, as_flag, field_at
from pipeline.reading.guessing import headers
from pipeline.reading.guessing.columns import Guess, pick_columns
from pipeline.reading.moves import read_answer
from pipeline.runtime.progress import note


def _values(guess: Guess, column: int) -> list[str]:
    return [field_at(row.fields, column).strip() for row in guess.rows]


def _chosen(guess: Guess, flag: str, choice: str) -> Columns:
    columns = pick_columns(choice, guess.names)
    if columns is None:
        known = ", ".join(name for name in guess.names[:20] if name) or "no names"
        raise InputError(
            f"{flag} {choice} is not a column here ({known}). Give a name or a number."
        )
    return columns


def _others(guess: Guess) -> list[int]:
    width = max((len(row.fields) for row in guess.rows), default=0)
    return [index for index in range(width) if index not in guess.columns]


def side_column(guess: Guess, choice: str | None) -> int | None:
    if choice:
        return _chosen(guess, "--to-move-column", choice)[0]
    names = {i: headers.plain(field_at(guess.names, i)) for i in _others(guess)}
    for column, name in names.items():
        if headers.SIDE.search(name):
            return column
    for column, name in names.items():
        if guess.names and not headers.MAYBE_SIDE.search(name):
            continue
        values = _values(guess, column)
        sides = list(map(_side_or_none, values))
        filled, display_scores = sum(map(bool, values)), sum(map(bool, sides))
        lettered = 2 * sum(value[:1].upper() in ("X", "O") for value in values) > filled
        if 2 * display_scores <= filled or not (lettered or guess.names):
            continue
        if guess.names and lettered:
            return column
        # A turn may be a count, and an unnamed x the winner, so the boards must agree with it.
        movers = [
            board.to_move == side or board.text.count("X") == board.text.count("O")
            for board, side in zip(guess.boards, sides, strict=True)
            if board and board.to_move and side
        ]
        if movers and all(movers) and display_scores == filled:
            return column
        if guess.names:
            note(
                f"Column {column + 1} is not read as the side to move; --to-move-column says it is."
            )
    return None


def _side_or_none(text: str) -> str | None:
    try:
        return read_side(text)
    except InputError:
        return None


def move_columns(guess: Guess, choice: str | None, side: int | None) -> Columns:
    """The answer's column, its row's and its column's, or one per cell. There may be none."""
    game = guess.reader.game
    if choice:
        columns = _chosen(guess, "--move-column", choice)
        require(
            len(columns) in (1, 2, game.cells, len(game.stacks)),
            "--move-column takes one column, two for row and column, or one per cell or move.",
        )
        return columns
    row, across = (headers.find(guess.names, n) for n in (headers.ROW, headers.COLUMN))
    names = dict(enumerate(map(headers.plain, guess.names)))
    others = [i for i in _others(guess) if i != side and names.get(i) not in headers.METADATA]
    named = [i for i in others if headers.MOVE.search(names.get(i, "")) and i not in (row, across)]
    named = [i for i in named if not headers.COUNTER.search(names[i])]
    titles = " and ".join(guess.names[index] for index in named)
    if (move := headers.find(guess.names, ["move"])) is not None:
        if len(named) > 1:
            note(f"Of the columns {titles}, move is graded; --move-column chooses another.")
        return (move,)
    free = [name if index in others else "" for index, name in enumerate(guess.names)]
    if per_cell := headers.answer_columns(free, game):
        return per_cell
    if game.gravity and across is not None:  # a row adds nothing, and may count from the bottom
        require(
            not named,
            f"{titles} and {guess.names[across]} could each hold the move. Pass --move-column.",
        )
        return (across,)
    if row is not None and across is not None:
        return row, across
    require(len(named) <= 1, f"{titles} could each hold the move. Pass --move-column NAME.")
    if named:
        return (named[0],)
    answers = {
        i: [a for value in _values(guess, i) if (a := read_answer(game, value))] for i in others
    }
    numeric = [i for i in others if 2 * len(answers[i]) >= len(guess.rows)]
    after = [i for i in numeric if i > max(guess.columns)] or numeric
    if not after and len(others) == 1 and not guess.reader.lists_moves:
        after = others
    if not after:
        return ()
    require(
        len(after) < len(game.stacks),
        "Many columns could hold the move. Pass --move-column N, or if there is one per "
        f"{game.move_word} that marks the right moves, --move-column "
        f"{as_flag(tuple(after[: len(game.stacks)]))}.",
    )
    if len(after) > 1 and (guess.names or _could_be_pair(guess, after, answers)):
        first, second = (index + 1 for index in after[:2])
        raise InputError(
            f"Columns {first} and {second} could each hold the move. Pass --move-column {first} or "
            f"{second}, or --move-column {first},{second} if they are its row and column."
        )
    return (after[0],)


def _could_be_pair(
    guess: Guess, columns: list[int], answers: dict[int, list[tuple[int, ...]]]
) -> bool:
    game = guess.reader.game
    return all(
        sum(len(each) == 1 and each[0] <= size for each in answers[i]) / len(answers[i]) > 0.9
        for i, size in zip(columns, (game.rows, game.columns), strict=False)
    )
