"""Files that are easily misread. The game's rules decide each, or else the user does."""

import json
import random
import re
import shlex
from pathlib import Path

import pandas
import pytest

from pipeline import api
from tests.naive import NAIVE
from tests.support import CASES, INPUTS, needs_inputs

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
    assert counts(ttt("score", write(rows), "--json")) == all_right
    stated = ["--notation", "one-hot", "--board-column", "1-18"]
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
    assert "--after-move" in ttt("score", write(rows, ["board", "move"]), status=2).err
    assert counts(ttt("score", write(rows), "--json")) == (6, 1, 7)
    assert counts(ttt("score", "a.csv", "--after-move", "--json")) == (6, 1, 7)
    flags = ("--move-column", 2, "--before-move", "--one-based", "--json")
    assert ttt("score", "a.csv", *flags, status=2).json["illegal"] == 7
    assert counts(ttt("score", write(rows, ["board_after", "move"]), "--json")) == (6, 1, 7)


def test_games_as_successive_boards(ttt):
    assert counts(ttt("score", write(frames() + frames()[1:], ["board"]), "--json")) == (12, 2, 14)
    Path("a.jsonl").write_text(f"{json.dumps({'moves': frames()})}\n" * 2)
    assert counts(ttt("score", "a.jsonl", "--successive", "--json")) == (12, 2, 14)
    gap = ttt("score", write(frames()[:3] + frames()[4:]), "--successive", "--json", status=2)
    assert gap.json["rows"] == 5 and "line 4" in gap.err


def test_games_as_a_move_per_column(ttt):
    rows = [[*GAME, "win"], [*GAME[:2], *"?????", "open"]]
    assert counts(ttt("score", write(rows, [*names("MOVE")[:7], "CLASS"]), "--json")) == (7, 2, 9)
    assert counts(ttt("score", write([GAME, GAME]), "--json")) == (12, 2, 14)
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
    for flags in (["--move-column", "3"], ["--move-column", "absent"]):
        ran = ttt("score", name, *flags, status=None)
        assert "\x1b" not in ran.out + ran.err and "\\x1b" in ran.err


@needs_inputs
@pytest.mark.parametrize(
    ("case", "flags", "expected"),
    [
        ("all-answers-by-o.txt", "--to-move o", (40, 0, 40)),
        ("board-after-move.csv", "--after-move --zero-based", (15, 0, 15)),
        ("successive-boards.json", "", (6, 1, 7)),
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


LOGS = {
    "from-zero.csv": (104, 16),
    "dashed-pairs.csv": (30, 5),
    "numbered-header.csv": (51, 12),
    "move-per-row.csv": (42, 6),
    "tagged-moves.json": (27, 11),
    "minus-is-empty.csv": (34, 6),
    **dict.fromkeys(
        ["ply-and-label.csv", "label-and-weight.csv", "move-is-a-counter.csv"], (44, 12)
    ),
    **dict.fromkeys(["p1-to-p9.csv", "percent.csv", "decimal-comma.csv"], (44, 12)),
}


@needs_inputs
@pytest.mark.parametrize("case", LOGS)
def test_the_shared_logs_need_no_flag(case, ttt):
    path = INPUTS / "logs-and-nets" / case
    assert counts(ttt("score", path, "--json"))[:2] == LOGS[case]
    data = api.dataset("labels=file", f"labels.path={path}", "split=all")
    assert data.positions.weights.sum() == sum(LOGS[case])


def played_games(count=12):
    """Each as (board, cell from 0) per move."""
    rng, games = random.Random(0), []
    for _ in range(count):
        board, game = "." * 9, []
        while not NAIVE.is_over(board):
            game.append((board, cell := rng.choice(list(NAIVE.children(board)))))
            board = NAIVE.children(board)[cell]
        games.append(game)
    return games


def table(header, rows, between=","):
    return "\n".join(between.join(map(str, row)) for row in [*filter(None, [header]), *rows])


def per_move(games, row):
    return [row(n, ply, *move) for n, game in enumerate(games) for ply, move in enumerate(game)]


def in_marks(board, marks):
    return [marks["XO.".index(mark)] for mark in board]


WRITERS = {
    "a list from 0": lambda games: table(
        ["id", "history"], [(n, " ".join(str(c) for _, c in g)) for n, g in enumerate(games)]
    ),
    "run together": lambda games: table(None, [["".join(str(c + 1) for _, c in g)] for g in games]),
    "padded with zeros": lambda games: table(
        names("m"), [[*(c + 1 for _, c in g), *[0] * 9][:9] for g in games]
    ),
    "padded with -1": lambda games: table(
        None, [[*(c for _, c in g), *[-1] * 9][:9] for g in games], "\t"
    ),
    "an id and blanks": lambda games: table(
        None, [[n + 1, *(c + 1 for _, c in g), *[""] * 9][:10] for n, g in enumerate(games)], ";"
    ),
    "a ply alone": lambda games: table(
        ["turn", "square"], per_move(games, lambda n, ply, b, c: (ply, c))
    ),
    "names and pairs": lambda games: table(
        ["match", "player", "row", "col"],
        per_move(games, lambda n, ply, b, c: (f"g{n}", "xo"[ply % 2], *divmod(c, 3))),
    ),
    "no header": lambda games: table(
        None, per_move(games, lambda n, ply, b, c: (n + 1, "XO"[ply % 2], c + 1))
    ),
    "objects": lambda games: json.dumps(
        [
            [{"player": 1 + p % 2, "row": c // 3, "column": c % 3} for p, (_, c) in enumerate(g)]
            for g in games
        ]
    ),
    "nested objects": lambda games: "\n".join(
        json.dumps({"id": n, "turns": [{"by": "ann", "position": c} for _, c in g]})
        for n, g in enumerate(games)
    ),
    "two is empty": lambda games: table(
        [*names("f"), "target"], per_move(games, lambda n, ply, b, c: [*in_marks(b, (0, 1, 2)), c])
    ),
    "letters of its own": lambda games: table(
        ["board", "move"],
        per_move(games, lambda n, ply, b, c: ["".join(in_marks(b, "AZ~")), c + 1]),
    ),
    "decimal commas": lambda games: table(
        ["board", *names("p")],
        per_move(games, lambda n, ply, b, c: [b, *("0,9" if i == c else "0,01" for i in range(9))]),
        ";",
    ),
}


@pytest.mark.parametrize("form", WRITERS)
def test_logs_in_the_usual_forms(form, ttt):
    moves = [move for game in played_games() for move in game]
    right = sum(cell in NAIVE.optimal(board) for board, cell in moves)
    Path("log").write_text(WRITERS[form](played_games()))
    ran = ttt("score", "log", "--json")
    assert counts(ran) == (right, len(moves) - right, len(moves))
    flags = shlex.split(re.search(r"from log \((.*)\), in the", ran.err)[1])
    assert ttt("score", "log", "--json", *flags).json == ran.json


def test_one_sides_moves_are_no_games(ttt):
    rows = [[*(c + 1 for _, c in game[::2]), "", ""][:5] for game in played_games()]
    assert "one side" in ttt("score", write(rows, names("move")[:5]), status=2).err


def test_a_named_column_may_hold_illegal_moves_unless_another_has_none(ttt):
    rows = [(text, text.index(".") + 1, 1 + n % 9) for n, text in enumerate(TEXTS)]
    assert ttt("score", write([r[::2] for r in rows], ["board", "move"]), "--json").json["illegal"]
    said = ttt("score", write(rows, ["board", "best", "move"]), status=2).err
    each = [ttt("score", "a.csv", *line.split(), "--json").json for line in said.splitlines()[1:]]
    assert [bool(found["illegal"]) for found in each] == [False, True]


def test_nothing_graded_is_no_success(ttt):
    ttt("score", write([("X........", "corner")], ["board", "move"]), status=2)


def test_one_infinity_leaves_the_other_rows_soft():
    write(
        [["X........", 0, 1, 3, *[0] * 6], ["XO.......", 0, 0, "inf", 5, *[0] * 5]],
        ["board", *names("p")],
    )
    assert api.dataset("labels=file", "labels.path=a.csv", "split=all").labels[:, 2].tolist() == [
        0.75,
        1,
    ]
