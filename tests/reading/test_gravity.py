"""Connect Four's boards and scores, as people write them."""

import json
from pathlib import Path

import numpy as np
import pytest

from pipeline import api
from tests.support import INPUTS, needs_inputs

ON = ("--game", "connect4")
GAMES = ["44454551232172277613", "3246117513515211", "215562315615152465", "7341522443333666"]
SHARED = INPUTS / "connect4-cases"


def grid_of(moves):
    grid = np.full((6, 7), ".")
    for turn, column in enumerate(int(move) - 1 for move in moves):
        grid[list(grid[:, column]).count(".") - 1, column] = "XO"[turn % 2]
    return grid


GRIDS = list(map(grid_of, GAMES))
TEXTS = ["".join(grid.ravel()) for grid in GRIDS]


def drawn(grid, marks="XO.", gap=" ", edge=""):
    table = dict(zip("XO.", marks, strict=True))
    return "".join(f"{edge}{gap.join(table[mark] for mark in row)}{edge}\n" for row in grid)


def numbers(grid):
    return (grid == "X") + 2.0 * (grid == "O")


def read(ttt, content, *flags, status=0):
    Path("a.txt").write_text(content, encoding="utf-8")
    return ttt("analyze", "--file", "a.txt", *flags, *ON, "--json", status=status)


LABELS = "1 2 3 4 5 6 7\n"
DRAWINGS = {
    "numbers below": lambda grid: drawn(grid) + LABELS,
    "numbers above": lambda grid: LABELS + drawn(grid),
    "both, from 0": lambda grid: "0 1 2 3 4 5 6\n" + drawn(grid) + "0 1 2 3 4 5 6\n\n",
    "a frame": lambda grid: drawn(grid, "XO ", "|", "|") + "-" * 15 + f"\n {LABELS}\n",
    "labelled rows": lambda grid: (
        "".join(f"{6 - n} {row}\n" for n, row in enumerate(drawn(grid).splitlines()))
        + "  a b c d e f g\n"
    ),
    "letters": lambda grid: drawn(grid, "RY."),
    "letters and zeros": lambda grid: drawn(grid, "RY0", ""),
    "letters and rings": lambda grid: drawn(grid, "RYO"),
    "red and black": lambda grid: drawn(grid, "RB."),
    "discs": lambda grid: (
        drawn(grid, ["🔴", "🟡", "⚪\ufe0f"], "") + "\ufe0f\u20e3".join("1234567\n")
    ),
    "blue discs": lambda grid: drawn(grid, "🔴🔵⚫", ""),
    "blue holes": lambda grid: drawn(grid, "🔴🟡🟦", ""),
    "black and white": lambda grid: drawn(grid, "⚫⚪."),
}


@pytest.mark.parametrize("name", DRAWINGS)
def test_drawn_boards(ttt, name):
    drawings = list(map(DRAWINGS[name], GRIDS))
    assert [line["board"] for line in read(ttt, "".join(drawings)).lines] == TEXTS
    assert api.analyze(drawings[0], game="connect4").board == TEXTS[0]


def test_colours_in_words_and_what_cannot_be_told():
    words = {"X": "red", "O": "yellow", ".": None}
    assert api.analyze([words[mark] for mark in TEXTS[0]], game="connect4").board == TEXTS[0]
    for board, reason in (("XOR......", "both colours"), ("🔴🟡🔵......", "three colours")):
        with pytest.raises(api.InputError, match=reason):
            api.analyze(board)


@pytest.mark.parametrize(
    ("flags", "write"),
    [
        ("--first-row bottom", lambda grid: f"{numbers(grid[::-1])}\n"),
        ("--order columns", lambda grid: json.dumps({"board": numbers(grid.T).tolist()}) + "\n"),
        ("--first-row bottom --order columns", lambda g: ",".join([*g[::-1].T.flat, "win\n"])),
    ],
)
def test_floating_stones_name_the_flag_that_fits(ttt, flags, write):
    content = "".join(map(write, GRIDS))
    refused = read(ttt, content, status=2)
    assert refused.err.endswith(f" {flags}\n") and not refused.out
    assert [line["board"] for line in read(ttt, content, *flags.split()).lines] == TEXTS
    keys = [
        f"positions.{f[2:].replace('-', '_')}={v}" for f, v in np.reshape(flags.split(), (-1, 2))
    ]
    data = api.dataset("positions.path=a.txt", "split=all", *keys, game="connect4")
    assert sorted(map(np.count_nonzero, data.boards)) == sorted(map(len, GAMES))


def test_rows_of_numbers_are_no_games_from_zero(ttt):
    rows = (str(row) for grid in GRIDS for row in numbers(grid).astype(int).tolist())
    assert [line["board"] for line in read(ttt, "\n".join(rows)).lines] == TEXTS
    by_columns = json.dumps({"board": numbers(GRIDS[0].T).astype(int).tolist(), "move": 3})
    said = read(ttt, by_columns, status=2).err
    assert "--order columns" in said and "moves0" not in said


def test_a_typed_board_names_the_flag_too(ttt):
    board = "".join(GRIDS[0][::-1].flat)
    assert "--first-row bottom." in ttt("analyze", board, *ON, status=2).err
    assert ttt("analyze", board, *ON, "--first-row", "bottom", "--json").json["board"] == TEXTS[0]


@pytest.mark.parametrize("flags", ["", "--order columns --first-row bottom"])
@pytest.mark.parametrize("by_rows", [False, True])
def test_a_header_of_squares(ttt, flags, by_rows):
    names = np.array([[f"{letter}{row}" for letter in "abcdefg"] for row in range(6, 0, -1)])
    rows = (",".join((g if by_rows else g[::-1].T).flat) for g in [names, *GRIDS])
    assert [line["board"] for line in read(ttt, "\n".join(rows), *flags.split()).lines] == TEXTS


@pytest.mark.parametrize("line", ["{} 3\n", "{}\n"])
def test_games_from_zero_get_the_hint_before_any_is_misread(ttt, line):
    games = ["".join(str(int(move) - 1) for move in game) for game in [*GAMES, "4444443333"]]
    content = "".join(map(line.format, games))
    refused = read(ttt, content, status=2)
    assert "--notation moves0" in refused.err and not refused.out
    assert [each["board"] for each in read(ttt, content, "--notation", "moves0").lines][:4] == TEXTS


def test_a_column_of_spaced_games_under_a_header(ttt):
    Path("a.txt").write_text("moves\n5 1 9 3\n1 2\n")
    assert [a["board"] for a in ttt("analyze", "--file", "a.txt", "--json").lines] == [
        "O.O.X...X",
        "XO.......",
    ]


@pytest.mark.parametrize("full", [0, -99, None])
def test_scores_need_not_be_positive(ttt, full):
    found = [api.analyze(text, game="connect4") for text in TEXTS]
    rows = []
    for text, each in zip(TEXTS, found, strict=True):
        values = {move["cell"]: move["value"] - 2 for move in each.as_json()["moves"]}
        rows.append({"board": text, "move_scores": [values.get(n, full) for n in range(1, 8)]})
    Path("a.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert ttt("score", "a.jsonl", *ON, "--json").json["optimal"] == len(rows)


def test_a_row_of_zeros_ties_its_moves():
    Path("a.csv").write_text('board,move\nXX.OO....,"[0,0,0,0,0,0,0,0,0]"\nX........,5\n')
    labels = api.dataset("labels=file", "labels.path=a.csv", "split=all").labels
    assert sorted(labels.max(axis=1)) == pytest.approx([0.2, 1])


def test_cell_numbers_follow_the_first_row(ttt):
    """As on a numeric keypad."""
    Path("a.csv").write_text("board,move\nXX.OO....,3\n")
    assert ttt("score", "a.csv", "--first-row", "bottom", "--json").json["optimal"] == 1
    Path("a.csv").write_text("moves\n15243\n")
    flags = ("--games", "--json")
    assert (
        ttt("score", "a.csv", *flags, "--first-row", "bottom").json["by_length"]
        == (ttt("score", "a.csv", *flags).json["by_length"])
    )
    assert ttt("analyze", "1 5", "--first-row", "bottom", "--json").json["board"] == "....O.X.."


@needs_inputs
@pytest.mark.parametrize(
    ("case", "flags", "values", "optimal"),
    [
        ("column_numbers.txt", "", [1], [3]),
        ("colours.txt", "", [1], [3]),
        ("upside_down.txt", "--first-row bottom", [1], [3]),
        ("column_major.data", "--first-row bottom --order columns", [0, 1, 1], None),
        ("zero_based_games.txt", "--notation moves0", [1, 1, 1], None),
    ],
)
def test_the_shared_boards(ttt, case, flags, values, optimal):
    command = ("analyze", "--file", SHARED / case, *ON, "--json")
    assert flags in ttt(*command, status=2 if flags else 0).err
    lines = ttt(*command, *flags.split()).lines
    assert [line["value"] for line in lines] == values and optimal in (None, lines[0]["optimal"])


@needs_inputs
def test_the_shared_scores(ttt):
    assert ttt("score", SHARED / "negative_scores.jsonl", *ON, "--json").json["optimal"] == 6
