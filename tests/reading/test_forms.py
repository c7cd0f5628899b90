"""Files that are easily misread. Each form is read when stated, and else refused by name."""

import json
from pathlib import Path

import pandas
import pytest

from tests.naive import NAIVE
from tests.support import CASES, needs_inputs

TEXTS = NAIVE.positions()[::150]
GAME = [5, 2, 1, 9, 4, 6, 7]  # the second move is its one mistake


def frames():
    boards = ["." * 9]
    for cell in GAME:
        boards.append(NAIVE.children(boards[-1])[cell - 1])
    return boards


def planes(text, marks="XO"):
    return [int(cell == mark) for mark in marks for cell in text]


def right_moves(text):
    return [int(cell in NAIVE.optimal(text)) for cell in range(9)]


def write(rows, header=None):
    pandas.DataFrame(rows, columns=header).to_csv("a.csv", index=False, header=bool(header))
    return "a.csv"


def counts(ran):
    return ran.json["optimal"], ran.json["mistakes"], ran.json["rows"]


def names(*families):
    return [f"{family}{n}" for family in families for n in range(1, 10)]


def test_one_hot_planes_and_a_column_per_right_move(ttt):
    rows, all_right = [planes(t) + right_moves(t) for t in TEXTS], (len(TEXTS), 0, len(TEXTS))
    assert counts(ttt("score", write(rows, names("x", "o", "m")), "--json")) == all_right
    assert "--notation one-hot" in ttt("score", write(rows), status=2).err
    stated = ["--notation", "one-hot", "--board-column", "1-18"]
    assert "--move-column 19-27" in ttt("score", "a.csv", *stated, status=2).err
    assert counts(ttt("score", "a.csv", *stated, "--move-column", "19-27", "--json")) == all_right

    cells = pandas.DataFrame(
        [list(text.lower().replace(".", "b")) for text in TEXTS], columns=names("c")
    )
    pandas.get_dummies(cells).to_csv("a.csv", index=False)
    assert [row["board"] for row in ttt("analyze", "--file", "a.csv", "--json").lines] == TEXTS
    typed = str(planes("XO..X....", "XO."))
    assert "--notation one-hot" in ttt("analyze", typed, status=2).err
    assert ttt("analyze", typed, "--notation", "one-hot", "--json").json["board"] == "XO..X...."


def test_an_answer_of_several_cells_is_optimal_only_if_all_are(ttt):
    rows = [["....X....", *marks] for marks in ([1, 0, 1] + [0] * 6, [1, 1] + [0] * 7, [0] * 9)]
    assert counts(ttt("score", write(rows, ["board", *names("best")]), "--json")) == (1, 2, 3)


def test_boards_that_hold_their_move(ttt):
    rows = list(zip(frames()[1:], GAME, strict=True))
    assert "Pass --after-move," in ttt("score", write(rows), status=2).err
    assert counts(ttt("score", "a.csv", "--after-move", "--json")) == (6, 1, 7)
    assert ttt("score", "a.csv", "--before-move", "--one-based", "--json").json["illegal"] == 7
    assert counts(ttt("score", write(rows, ["board_after", "move"]), "--json")) == (6, 1, 7)


def test_games_as_successive_boards(ttt):
    assert "--successive" in ttt("score", write(frames() + frames()[1:], ["board"]), status=2).err
    assert counts(ttt("score", "a.csv", "--successive", "--json")) == (12, 2, 14)
    Path("a.jsonl").write_text(f"{json.dumps({'moves': frames()})}\n" * 2)
    assert counts(ttt("score", "a.jsonl", "--successive", "--json")) == (12, 2, 14)
    gap = ttt("score", write(frames()[:3] + frames()[4:]), "--successive", "--json", status=2)
    assert gap.json["rows"] == 5 and "line 4" in gap.err


def test_games_as_a_move_per_column(ttt):
    rows = [[*GAME, "win"], [*GAME[:2], *"?????", "open"]]
    assert counts(ttt("score", write(rows, [*names("MOVE")[:7], "CLASS"]), "--json")) == (7, 2, 9)
    assert "--games" in ttt("score", write([GAME, GAME]), status=2).err
    assert counts(ttt("score", "a.csv", "--games", "--json")) == (12, 2, 14)
    from_zero = write([[cell - 1 for cell in GAME]])
    assert counts(ttt("score", from_zero, "--games", "--zero-based", "--json")) == (6, 1, 7)


def test_answers_by_o_are_noticed_and_a_weak_players_are_not(ttt):
    even = [text for text in NAIVE.positions()[::9] if text.count(".") % 2]
    by_o = [
        (text.translate(str.maketrans("XO", "OX")), NAIVE.optimal(text)[0] + 1) for text in even
    ]
    assert "--to-move o" in ttt("score", write(by_o), status=2).err
    assert counts(ttt("score", "a.csv", "--to-move", "o", "--json"))[1] == 0
    assert counts(ttt("score", "a.csv", "--to-move", "x", "--json"))[1] > 0
    ttt("score", write([(text, text.index(".") + 1) for text in even]))


RECORDS = [{"state": list(text), "scores": [{"move": 1}]} for text in TEXTS]
KEYED = {f"id{number}": record for number, record in enumerate(RECORDS)}


@pytest.mark.parametrize(
    "document",
    [
        KEYED,
        {"boards": KEYED},
        {"version": 2, "boards": KEYED},
        {"meta": {"by": "me"}, "data": {"size": 3, "positions": RECORDS}},
        {text: {"best": 1} for text in TEXTS},
        dict.fromkeys(TEXTS, 1),
    ],
)
def test_no_record_of_a_json_document_is_dropped(document, ttt):
    Path("a.json").write_text(json.dumps(document))
    ran = ttt("analyze", "--file", "a.json", "--json")
    assert [row["board"] for row in ran.lines] == TEXTS
    assert ran.err.startswith(f"Read {len(TEXTS)} boards") and len(ran.err.splitlines()) == 1


def test_escape_codes_stay_text(ttt):
    name = "a\x1b[2J.csv"
    Path(name).write_text("board,\x1b[31mmove,\x1b]0;answer\nXO..X....,\x1b[1m,3\n")
    for flags in ([], ["--move-column", "2"], ["--move-column", "absent"]):
        ran = ttt("score", name, *flags, status=None)
        assert "\x1b" not in ran.out + ran.err and "\\x1b" in ran.err


@needs_inputs
@pytest.mark.parametrize(
    ("case", "flags", "expected"),
    [
        ("all-answers-by-o.txt", "--to-move o", (40, 0, 40)),
        ("board-after-move.csv", "--after-move --zero-based", (15, 0, 15)),
        ("successive-boards.json", "--successive", (6, 1, 7)),
        ("one-hot.csv", "", (5, 0, 5)),
    ],
)
def test_the_shared_answers(case, flags, expected, ttt):
    assert flags in ttt("score", CASES / case, status=2 if flags else 0).err
    assert counts(ttt("score", CASES / case, *flags.split(), "--json")) == expected


@needs_inputs
@pytest.mark.parametrize(
    ("case", "optimal"),
    [
        ("nested.json", [[3], [1, 3, 7, 9], [2, 4, 6, 8]]),
        ("moves-marked-pairs.txt", [[2, 4, 6, 8]]),
        ("assignment.txt", [[3]]),
    ],
)
def test_the_shared_boards(case, optimal, ttt):
    found = ttt("analyze", "--file", CASES / case, "--json").lines
    assert [row["optimal"] for row in found] == optimal


def test_rows_with_other_keys_are_reported(ttt):
    rows = [{"board": "XX.OO....", "move": 3}] * 200 + [{"state": "XX.OO....", "action": 9}]
    Path("a.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert ttt("score", "a.jsonl", "--json", status=2).json["bad_rows"] == 1


@pytest.mark.parametrize("form", [str, list])
def test_a_list_of_games_that_are_lists_of_boards(form, ttt):
    games = [frames()[1:], frames()[1:3], frames()[1:2]]
    Path("a.json").write_text(json.dumps([list(map(form, game)) for game in games]))
    assert counts(ttt("score", "a.json", "--successive", "--json")) == (8, 2, 10)
    assert len(ttt("analyze", "--file", "a.json", "--json").lines) == 10


@pytest.mark.parametrize("header", [names("move"), None])
def test_a_game_of_nine_moves_is_no_header(header, ttt):
    rows = [[*GAME, "", ""], [5, 1, 9, 3, 2, 8, 4, 6, 7], [*GAME, "", ""]]
    flags = [] if header else ["--games", "--board-column", "1-9"]
    assert ttt("score", write(rows, header), *flags, "--json").json["rows"] == 23


def test_lists_of_right_moves_are_not_taken_for_rows_and_columns(ttt):
    rows = [(text, str([cell + 1 for cell in NAIVE.optimal(text)])) for text in TEXTS]
    assert "lists of right moves" in ttt("score", write(rows, ["board", "best_move"]), status=2).err
    Path("a.jsonl").write_text(json.dumps({"board": "XX.OO....", "move": {"row": 1, "col": 3}}))
    ran = ttt("score", "a.jsonl", "--json")
    assert counts(ran) == (1, 0, 1) and "a pair is a row and a column" in ran.err


def test_a_weak_players_games_that_o_began_are_noticed(ttt):
    rows = [
        (
            t.translate(str.maketrans("XO", "OX")),
            (NAIVE.optimal(t)[0] if n % 2 else t.find(".")) + 1,
        )
        for n, t in enumerate(NAIVE.positions()[::9])
    ]
    assert "--to-move o" in ttt("score", write(rows), status=2).err


def test_a_count_of_moves_is_not_the_move(ttt):
    rows = [("XX.OO....", 5, 3), ("X........", 2, 5)]
    assert "--move-column" in ttt("score", write(rows, ["board", "move_no", "best"]), status=2).err
    named = write(rows, ["board", "move_number", "move_played"])
    assert counts(ttt("score", named, "--json")) == (2, 0, 2)


@pytest.mark.parametrize("flags", [[], ["--format", "json"]])
def test_a_json_document_may_be_one_long_line(flags, ttt):
    Path("a.json").write_text(json.dumps([{"board": "XX.OO....", "move": 3}] * 40_000))
    assert counts(ttt("score", "a.json", *flags, "--json")) == (40_000, 0, 40_000)
