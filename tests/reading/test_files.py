import csv
import io
import json
import re
import shlex
import zipfile
from itertools import product
from pathlib import Path

import numpy as np
import openpyxl
import pandas
import pytest

from tests.naive import NAIVE
from tests.support import INPUTS, child, needs_inputs

BOARDS = ["....X....", "XO..X....", ".......XO", "X.O.X.O..", "........X", "XOXOXO...", "..X.O.X.O"]
MOVES = [NAIVE.optimal(board)[-1] + 1 for board in BOARDS]
UCI = ["TL", "TM", "TR", "ML", "MM", "MR", "BL", "BM", "BR"]


def cells(board, code):
    return [code["XO.".index(mark)] for mark in board]


LAYOUTS = {
    "text": (["board"], lambda b: [b]),
    "slashes": (["Position"], lambda b: [f"{b[:3]}/{b[3:6]}/{b[6:]}"]),
    "digits": (["board"], lambda b: ["".join(cells(b, "120"))]),
    "dropped zeros": (["board"], lambda b: [int("".join(cells(b, "120")))]),
    "list": (["state"], lambda b: [json.dumps(cells(b, (1, -1, 0)))]),
    "drawn": (["board"], lambda b: [f"{b[:3]}\n{b[3:6]}\n{b[6:]}"]),
    "cells": (UCI, lambda b: cells(b, "xob")),
    "signed cells": ([f"c{n}" for n in range(9)], lambda b: cells(b, (1, -1, 0))),
    "numbered cells": (list(range(1, 10)), lambda b: cells(b, (1, 2, 0))),
    "blank cells": ([f"cell {n}" for n in range(1, 10)], lambda b: cells(b, ("X", "O", ""))),
}
TEXT_FORMS = {
    "plain": str.encode,
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 without a mark": lambda text: text.encode("utf-16-le"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "fenced": lambda text: f"```text\n{text}\n```\n".encode(),
    "empty rows": lambda text: f"\n\n{text}\n\n".encode(),
    "title": lambda text: f"Résultats of my bot, December\n\n{text}".encode("cp1252"),
}


def table_of(layout, header, extra):
    names, write = LAYOUTS[layout]
    table = [[*write(board), move] for board, move in zip(BOARDS, MOVES, strict=True)]
    names = [*names, "move"]
    if extra:
        table = [[f"game-{n}", *row, "a note, with; marks"] for n, row in enumerate(table)]
        names = ["id", *names, "comment"]
    return [names, *table] if header else table


def as_text(table, kind, header):
    if kind in ("json", "jsonl"):
        items = [dict(zip(table[0], row, strict=True)) for row in table[1:]] if header else table
        return json.dumps(items, indent=1) if kind == "json" else "\n".join(map(json.dumps, items))
    text = io.StringIO()
    csv.writer(text, delimiter=kind, lineterminator="\n").writerows(table)
    return text.getvalue()


def assert_reads(ttt, name):
    assert [line["board"] for line in ttt("analyze", "--json", "--file", name).lines] == BOARDS
    guessed = ttt("score", "--json", name)
    assert guessed.json["rows"] == guessed.json["optimal"] == len(BOARDS)
    flags = shlex.split(re.search(rf"Read 7 boards from {name} \((.*)\), in the", guessed.err)[1])
    assert ttt("score", "--json", name, *flags).json == guessed.json


@pytest.mark.parametrize(
    ("kind", "layout", "header", "extra"),
    [
        (kind, layout, header, extra)
        for k, kind in enumerate([",", " ", "json", "xlsx", ";", "jsonl", "\t"])
        for n, layout in enumerate(LAYOUTS)
        for header, extra in product([True, False], repeat=2)
        # Commas and spaces get every case. The others share their code, and alternate.
        if k < 2 or (k + n + header + extra) % 2
    ],
)
def test_each_format_in_each_form_gives_the_clean_result(kind, layout, header, extra, ttt):
    table = table_of(layout, header, extra)
    if kind == " " and layout in ("drawn", "blank cells"):
        table = table_of("text", header, extra)  # spaces cannot separate blanks or hold line breaks
    if kind == "xlsx":
        book = openpyxl.Workbook()
        for row in [["My positions"], [], *table[:3], [], *table[3:]]:
            book.active.append([None if value == "" else value for value in row])
        book.save("boards.xlsx")
        assert_reads(ttt, "boards.xlsx")
        return
    Path("boards").write_text(as_text(table, kind, header))
    assert_reads(ttt, "boards")


@pytest.mark.parametrize("form", list(TEXT_FORMS)[1:])
@pytest.mark.parametrize("kind", [",", ";", "\t", " ", "json", "jsonl"])
def test_each_way_of_saving_gives_the_clean_result(kind, form, ttt):
    for layout, header, extra in (
        ("text", True, True),
        ("text", False, True),
        ("cells", True, False),
        ("cells", False, False),
    ):
        Path("boards").write_bytes(
            TEXT_FORMS[form](as_text(table_of(layout, header, extra), kind, header))
        )
        found = ttt("score", "--json", "boards").json
        assert found["rows"] == found["optimal"] == len(BOARDS)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("XO..X....", "utf-16-le"),
        ("XO..X....", "utf-16-be"),
        ("XO..X....", "utf-32"),
        ("board,note\nXO..X....,a\0b\n", "utf-16"),
        ("XO··X····\n", "cp1252"),
        ("×O••×••••\n", "cp1252"),
        ("結果、\nXO..X....\n", "shift_jis"),  # a title with a byte that cp1252 lacks
        pytest.param("×O••×••••\n" * 3000, "utf-8", id="a character across the end of the head"),
    ],
)
def test_encodings_that_a_guess_by_language_would_misread(text, encoding, ttt):
    Path("boards").write_bytes(text.encode(encoding))
    found = ttt("analyze", "--json", "--file", "boards", "--player", "random").lines
    assert {line["board"] for line in found} == {"XO..X...."}


def test_arrays_as_numpy_saves_them(ttt):
    np.savetxt("array.txt", table_of("signed cells", header=False, extra=False))
    assert_reads(ttt, "array.txt")


@pytest.mark.parametrize("orient", ["records", "columns", "split", "index", "values", "table"])
def test_frames_as_pandas_writes_them(orient, ttt):
    pandas.DataFrame({"board": BOARDS, "move": MOVES}).to_json("frame.json", orient=orient)
    assert_reads(ttt, "frame.json")


@pytest.mark.parametrize(
    "text",
    [
        "XO..X....\n....X....\n",
        "XO. .X. ...\n... .X. ...",
        "XO.\n.X.\n...\n\n...\n.X.\n...\n",
        "X|O| \n-+-+-\n |X| \n-+-+-\n | | \n\n | | \n-+-+-\n |X| \n-+-+-\n | | \n",
        "[[1,-1,0],[0,1,0],[0,0,0]]\n[[0,0,0],[0,1,0],[0,0,0]]\n",
        "['X','O',2,3,'X',5,6,7,8]\n[0,1,2,3,'X',5,6,7,8]\n",
        '{"title": "mine", "boards": ["XO..X....", "....X...."]}',
        "1,2,5\n5\n",
        "1 2 5\n5\n",
        "moves\n1 2 5\n5\n",
        "game,moves\n1,1,2,5\n2,5\n",
        "XO \n X \n   \n\n   \n X \n   \n",
        "position,board_str\n5,XO..X....\n7,....X....\n",
        "c1r1,c2r1,c3r1,c1r2,c2r2,c3r2,c1r3,c2r3,c3r3\nX,O,,,X,,,,\n,,,,X,,,,\n",
        ",".join(f"move{n}" for n in range(1, 10)) + "\n1,2,5,,,,,,\n5,,,,,,,,\n",
        "| board | note |\n|---|---|\n| XO..X.... | a |\n| ....X.... | b |\n",
        "sep=;\nboard;n\nXO..X....;1\nboard;n\n....X....;2\n",
        'board,note\nXO..X....,"a stray quote\n....X....,fine\n',
        "BR,BM,BL,MR,MM,ML,TR,TM,TL\nb,b,b,b,x,b,b,o,x\nb,b,b,b,x,b,b,b,b\n",
    ],
)
def test_other_shapes_of_file(text, ttt):
    Path("boards.txt").write_text(text)
    found = ttt("analyze", "--json", "--file", "boards.txt").lines
    assert [line["board"] for line in found] == ["XO..X....", "....X...."]


@pytest.mark.parametrize("text", ["X O .\n. X .\n. . .\n", "[[1,-1,0],\n [0,1,0],\n [0,0,0]]"])
def test_one_board_on_standard_input(text):
    assert json.loads(child("analyze", "--json", input=text).stdout)["board"] == "XO..X...."


@pytest.mark.parametrize(
    ("name", "text", "line"),
    [
        ("a.csv", "board\nXO..X....\n\nXXX......\n....X....\n", 4),
        ("a.csv", "XO..X...\nXO..X....\n....X....\n", 1),
        ("a.csv", "board,to_move\nXO..X....,o\nXO..X....,x\n....X....,\n", 3),
        ("a.jsonl", '{"board": "XO..X...."}\n{"board": oops\n{"board": "....X...."}', 2),
        ("a.jsonl", '{"board": oops\n{"board": "XO..X...."}\n{"board": "....X...."}', 1),
        ("a.json", '[\n"XO..X....",\n{"a": 1},\n"....X...."]', 3),
    ],
)
def test_a_bad_row_is_reported_and_the_others_are_answered(name, text, line, ttt):
    Path(name).write_text(text)
    ran = ttt("analyze", "--json", "--file", name, status=2)
    assert [found["board"] for found in ran.lines] == ["XO..X....", "....X...."]
    account, problem = ran.err.splitlines()
    assert account.startswith(f"Read 2 boards from {name}") and problem.startswith(
        f"ttt: line {line}: "
    )


@pytest.mark.parametrize(
    ("text", "game", "boards"),
    [
        ("board\n120\n100\n210\n", "3x3k3", ["......XO.", "......X..", "......OX."]),
        ("moves\n5\n1\n9\n", "3x3k3", ["....X....", "X........", "........X"]),
        ("moves\n10\n", "3x4k3", [".........X.."]),
        ("board\n         \nX        \n", "3x3k3", [".........", "X........"]),
    ],
)
def test_under_a_header_each_line_is_a_row(text, game, boards, ttt):
    Path("a.csv").write_text(text)
    found = ttt("analyze", "--json", "--file", "a.csv", "--game", game).lines
    assert [line["board"] for line in found] == boards


@pytest.mark.parametrize(
    ("name", "value"),
    [("turn", "-1"), ("player", "2"), ("whose_turn", "O"), ("to move (x/o)", "o")],
)
def test_side_columns_under_other_names(name, value, ttt):
    Path("a.csv").write_text(f"board,{name}\nXO.......,{value}\n")
    assert ttt("analyze", "--json", "--file", "a.csv").json["to_move"] == "O"


def test_a_column_or_the_flag_says_who_moves(ttt):
    Path("a.csv").write_text("board,turn\nXO.......,o\nXO.......,X\nXO.......,\nO........,\n")
    found = ttt("analyze", "--json", "--file", "a.csv", "--to-move", "o").lines
    assert [line["to_move"] for line in found] == ["O", "X", "O", "X"]


@pytest.mark.parametrize(
    ("text", "flag", "board"),
    [
        ("X........,XO.......\n", ["--board-column", "2"], "XO......."),
        ("0,0,0,0,1,0,0,0,0,0\n", ["--board-column", "2-10"], "...X....."),
        ("board\n12\n", ["--notation", "digits"], ".......XO"),
    ],
)
def test_a_truly_ambiguous_file_names_the_flag_that_settles_it(text, flag, board, ttt):
    Path("a.csv").write_text(text)
    assert " ".join(flag) in ttt("analyze", "--file", "a.csv", status=2).err
    assert ttt("analyze", "--json", "--file", "a.csv", *flag).json["board"] == board


def test_two_sheets_of_boards_need_a_choice(ttt):
    book = openpyxl.Workbook()
    book.active.append(["X........"])
    book.create_sheet("later").append(["XO......."])
    book.save("a.xlsx")
    assert "--sheet" in ttt("analyze", "--file", "a.xlsx", status=2).err
    assert (
        ttt("analyze", "--json", "--file", "a.xlsx", "--sheet", "later").json["board"]
        == "XO......."
    )


def zip_bomb():
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", b" " * (1 << 26))
    return content.getvalue()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: b"", "empty"),
        (lambda: "".encode("utf-16"), "empty"),
        (lambda: b"name,age\nAda,36\n", "No boards"),
        (lambda: b'{"a": [{"board": "X........"}], "b": ["....X...."]}', "--format json:a"),
        (lambda: bytes(range(256)), "not a text"),
        (lambda: b"PK\x03\x04broken", "damaged"),
        (zip_bomb, "limit"),
        (lambda: b"[" * 100_000, "nested"),
        (lambda: b"[\n" * 100_000, "nested"),
        (lambda: b"X" * (1 << 21), "limit"),
        (lambda: b'[{"board": "X........"},\n{"board": ', "line 2"),
    ],
)
def test_unreadable_files_get_a_short_error(make, message, ttt):
    Path("a.json").write_bytes(make())
    ran = ttt("analyze", "--file", "a.json", status=2)
    assert message in ran.err and len(ran.err) < 400 and not ran.out


@needs_inputs
def test_the_uci_endgames_agree_with_their_class(ttt):
    path = INPUTS / "uci-endgames.csv"
    found = ttt("analyze", "--json", "--file", path).lines
    assert [line["result"] == "X" for line in found] == pandas.read_csv(path)["class"].tolist()
    assert len(found) == 958 and all(line["result"] for line in found)
