import csv
import json
from contextlib import suppress
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.api import Game, InputError
from pipeline.reading.boards import BoardReader
from pipeline.reading.legality import judge
from pipeline.reading.moves import read_answer
from tests.naive import NAIVE, Naive
from tests.support import INPUTS, needs_inputs

READER = BoardReader(Game())


def rows(cells, columns):
    return [cells[start : start + columns] for start in range(0, len(cells), columns)]


def coded(text, x, o, empty):
    return [{"X": x, "O": o, ".": empty}[mark] for mark in text]


def writings(text, columns):
    for blank in "._-be":
        flat = text.replace(".", blank)
        yield from (flat, flat.lower(), ",".join(flat), " ".join(flat), "|".join(flat))
        yield from (part.join(rows(flat, columns)) for part in ("/", "|", "\n", "\r\n", " ", " / "))
    spaced = rows(text.replace(".", " "), columns)
    yield "/".join(spaced)
    rule = "+".join(["---"] * columns)
    yield f"\n{rule}\n".join(f" {' | '.join(row)} " for row in spaced)
    yield f"\n+{rule}+\n".join(["", *(f"| {' | '.join(row)} |" for row in spaced), ""])
    yield "\n-----\n".join("|".join(row) for row in spaced)
    yield "\n".join("|".join(row.replace(" ", "_")) for row in spaced)
    yield from ("\n".join(spaced), " ".join(text.replace(".", " ")))
    yield "\n".join(" ".join(row) for row in spaced)
    yield "\n".join(["-------", *(f"| {' '.join(row)} |" for row in spaced), "-------"])
    yield "\n".join("".join(f"[{mark}]" for mark in row) for row in spaced)
    labelled = [f"{n} {' '.join(row)}" for n, row in enumerate(rows(text, columns), 1)]
    yield "\n".join(["  " + " ".join("abcd"[:columns]), *labelled])
    for base in (0, 1):
        yield str([index + base if mark == "." else mark for index, mark in enumerate(text)])
    for code in ((1, -1, 0), (1, 2, 0), (1.0, -1.0, 0.0), ("X", "O", None), ("x", "o", "")):
        cells = coded(text, *code)
        yield from (str(cells), json.dumps(rows(cells, columns)), str(tuple(cells)))
    yield "".join(map(str, coded(text, 1, 2, 0)))
    yield repr(np.array(rows(coded(text, 1, -1, 0), columns)))
    yield str(np.array(rows(coded(text, 1, -1, 0), columns)))
    yield json.dumps(rows(text, columns))


@given(
    st.sampled_from([(3, 3, 3), (3, 4, 3), (4, 3, 3), (4, 4, 4)]), st.randoms(), st.integers(0, 9)
)
def test_every_notation_gives_the_same_board(size, rng, length):
    game, naive = Game(*size), Naive(*size)
    text, moves = "." * game.cells, []
    while len(moves) < length and not naive.is_over(text):
        cell, text = rng.choice(list(naive.children(text).items()))
        moves.append(cell + 1)
    for written in writings(text, game.columns):
        assert BoardReader(game).read(written).text == text, written
    if len(moves) > 1 and "".join(map(str, moves)) != "123456789":
        named = " ".join(f"{'XO'[turn % 2]}{cell}" for turn, cell in enumerate(moves))
        for written in (str(moves), ", ".join(map(str, moves)), named):
            assert BoardReader(game).read(written).text == text, written


@pytest.mark.parametrize("gap", ["", " "])
def test_a_grid_with_its_trailing_spaces_trimmed_is_never_misread(gap):
    answered = 0
    for text in NAIVE.positions():
        lines = [gap.join(row).rstrip() for row in rows(text.replace(".", " "), 3)]
        if gap and {len(line) for line in lines} == {3}:
            continue  # letter for letter a grid without gaps
        with suppress(InputError):
            assert READER.read("\n".join(lines)).text == text
            answered += 1
    assert answered > 2500


def test_one_move_as_a_row_and_a_column():
    assert READER.read("[(1, 3)]").text == "..X......"


def test_exactly_the_reachable_boards_are_accepted():
    reached = {c for board in NAIVE.positions() for c in (board, *NAIVE.children(board).values())}
    reached |= {board.translate(str.maketrans("XO", "OX")) for board in reached}
    accepted = set()
    for cells in product("XO.", repeat=9):
        try:
            accepted.add(judge(Game(), "".join(cells)).text)
        except InputError:
            continue
    assert accepted == reached


@pytest.mark.parametrize(
    ("text", "side", "mover"),
    [
        ("O........", None, "X"),
        ("XO.......", None, "X"),
        ("XO.......", "O", "O"),
        ("5 1", "O", "O"),
    ],
)
def test_the_side_to_move(text, side, mover):
    assert READER.read(text, side).to_move == mover


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("XXXOOO...", "both sides have a line"),
        ("XXXOO.OO.", "O moved after X had won"),
        ("XO..X...", "8 cells, and the game has 9"),
        ("XO?......", "not a mark"),
        (",-1,0,0,1,0,0,0,0", "blank among numbers"),
        ("12", "--notation"),
        ("X0.......", "--notation"),
        ("10002001", "--notation digits"),
        ("0 4 8", "--notation moves0"),
        ("1 4 2 5 3 6", "after the game has ended"),
        ("X5 X1", "twice in a row"),
        ("1.0002E+08", "rounded"),
        ("[[1,0,0],[0,0,0]", "brackets"),
        ("[" * 50 + "]" * 50, "nested"),
        ("X" * 5000, "limit"),
        ("", "blank"),
    ],
    ids=lambda value: value[:20],
)
def test_impossible_and_ambiguous_boards_get_their_reason(text, message):
    with pytest.raises(InputError, match=message):
        READER.read(text)


def test_a_notation_settles_an_ambiguous_board():
    found = {n: BoardReader(Game(), n).read("12").text for n in ("digits", "moves", "moves0")}
    assert found == {"digits": ".......XO", "moves": "XO.......", "moves0": ".XO......"}


def test_two_lines_must_share_the_last_move():
    with pytest.raises(InputError, match="no single move"):
        BoardReader(Game(4, 4, 3)).read("XXX.OO.OXXX.O.O.")


@given(st.text("XOxob0129.-_ |/,;\n[]()'\"+²٣", max_size=30))
def test_any_text_gives_a_board_or_a_reason(text):
    try:
        assert len(READER.read(text).text) == 9
    except InputError as error:
        assert str(error)


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        *(
            (text, (5,))
            for text in ("5", " 5.0", "5.", "５", "Move: 5", "cell 5", "**5**", "I play 5")
        ),
        *((text, (1, 2)) for text in ("1,2", "(1, 2)", "[1, 2]", "r1c2", "row 1, column 2", "1 2")),
        ("-1", (-1,)),
        *((text, None) for text in ("", "centre", "5 or 6", "not 5", "5.5", "1,2,3")),
    ],
)
def test_answers(text, answer):
    assert read_answer(Game(), text) == answer


@needs_inputs
def test_the_typed_boards_give_their_expected_answers(ttt):
    with (INPUTS / "typed-boards.tsv").open() as stream:
        cases = list(csv.DictReader(stream, delimiter="\t", quoting=csv.QUOTE_NONE))
    for case in cases:
        side = ["--to-move", case["to_move"]] if case["to_move"] else []
        ran = ttt("analyze", "--json", case["typed"].replace("\\n", "\n"), *side, status=None)
        if ran.status:
            assert ran.status == 2 and case["expected"].removeprefix("refused: ") in ran.err
            continue
        found = ran.json
        optimal, fastest = (",".join(map(str, found[key])) for key in ("optimal", "fastest"))
        said = f"{found['to_move']} to move; value {found['value']}; "
        said += f"optimal {optimal}; fastest {fastest}"
        assert found["board"] == case["board"]
        assert case["expected"] == (
            f"finished; {found['result']} has won" if found["result"] else said
        )


@pytest.mark.parametrize(
    "text",
    [
        "state = [[O, EMPTY, EMPTY], [EMPTY, X, EMPTY], [EMPTY, EMPTY, EMPTY]]",
        "const board = ['O','','','','X','','','',''];  // mine",
        "Board: O...X....",
        "b'O...X....'",
        "[b'O', b' ', b' ', b' ', b'X', b' ', b' ', b' ', b' ']",
        "X(2,2) - O(1,1)",
        "(2,2) -> (1,1)",
        "Me: 5, AI: 1",
        "1. X5 2. O1",
        "X takes 5, O takes 1",
        "X plays 5\nO plays 1",
        "Player 1: (2, 2) Player 2: (1, 1)",
    ],
)
def test_decoration_is_read_past(text):
    assert READER.read(text).text == "O...X...."


def test_a_letter_and_a_number_are_read_where_they_are_unambiguous():
    assert READER.read("b2 a2").text == "...OX...."
    with pytest.raises(InputError, match=r"a1-top.*a1-bottom"):
        READER.read("b2 a1")
    assert BoardReader(Game(), "a1-bottom").read("b2 a1").text == "....X.O.."


@pytest.mark.parametrize(
    "text",
    ["5 1 5", "me: 5, me: 1", "X (1,1), O (9", "Ann: 5, Bob: 1", "X grabs 5, O grabs 1", "b2 5"],
)
def test_a_faulty_list_of_moves_is_not_answered_with_a_count_of_cells(text):
    with pytest.raises(InputError, match="list of moves"):
        READER.read(text)
