"""Find the columns beside the board: the side to move, and someone's answer."""

from pipeline.errors import InputError, require
from pipeline.progress import note
from pipeline.reading import headers
from pipeline.reading.columns import Columns, Placement, pick_columns
from pipeline.reading.moves import read_answer


def _values(placement: Placement, column: int) -> list[str]:
    return [
        row.fields[column].strip() if column < len(row.fields) else "" for row in placement.rows
    ]


def _chosen(placement: Placement, flag: str, choice: str) -> Columns:
    columns = pick_columns(choice, placement.names)
    if columns is None:
        known = ", ".join(name for name in placement.names[:20] if name) or "no names"
        raise InputError(
            f"{flag} {choice} is not a column here ({known}). Give a name or a number."
        )
    return columns


def _others(placement: Placement) -> list[int]:
    width = max((len(row.fields) for row in placement.rows), default=0)
    return [index for index in range(width) if index not in placement.columns]


def side_column(placement: Placement, choice: str | None) -> int | None:
    if choice:
        return _chosen(placement, "--to-move-column", choice)[0]
    if (column := headers.find(placement.names, headers.SIDE)) is not None:
        return column
    for column in _others(placement):
        sides = [value.upper() for value in _values(placement, column)]
        letters = sum(side in ("X", "O") for side in sides)
        if 2 * letters <= sum(map(bool, sides)):
            continue
        if placement.names:
            if headers.find(placement.names[column : column + 1], headers.MAYBE_SIDE) == 0:
                return column
            continue
        # An unnamed column of x and o may as well be the winner, so the counts must bear it out.
        movers = [
            board.to_move == side or board.text.count("X") == board.text.count("O")
            for board, side in zip(placement.boards, sides, strict=True)
            if board and board.to_move and side
        ]
        if movers and all(movers):
            note(f"Column {column + 1} is read as the side to move.")
            return column
    return None


def move_columns(placement: Placement, choice: str | None, side: int | None) -> Columns:
    """The answer's column, or its row's and its column's."""
    if choice:
        columns = _chosen(placement, "--move-column", choice)
        require(len(columns) <= 2, "--move-column takes one column, or two for row and column.")
        return columns
    row, across, move = (
        headers.find(placement.names, n) for n in (headers.ROW, headers.COLUMN, headers.MOVE)
    )
    if move is not None:
        return (move,)
    if row is not None and across is not None:
        return row, across
    others = [index for index in _others(placement) if index != side]
    answers = {
        i: [a for value in _values(placement, i) if (a := read_answer(value))] for i in others
    }
    numeric = [i for i in others if 2 * len(answers[i]) >= len(placement.rows)]
    after = [i for i in numeric if i > max(placement.columns)] or numeric
    if not after and len(others) == 1:
        after = others
    require(bool(after), "No column of moves was found. Name it `move`, or pass --move-column.")
    if len(after) > 1 and (placement.names or _could_be_pair(placement, after, answers)):
        first, second = (index + 1 for index in after[:2])
        raise InputError(
            f"Columns {first} and {second} could each hold the move. Pass --move-column {first} or "
            f"{second}, or --move-column {first},{second} if they are its row and column."
        )
    return (after[0],)


def _could_be_pair(
    placement: Placement, columns: list[int], answers: dict[int, list[tuple[int, ...]]]
) -> bool:
    game = placement.reader.game
    small = [
        sum(len(answer) == 1 and answer[0] <= size for answer in answers[column])
        / len(answers[column])
        for column, size in zip(columns, (game.rows, game.columns), strict=False)
    ]
    return min(small) > 0.9
