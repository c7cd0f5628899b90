"""Training on a user's files of moves and of boards."""

import csv
import json
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from pipeline import api
from pipeline.game.notation import board_texts
from pipeline.nets.file import read_metadata
from tests.naive import NAIVE, as_boards
from tests.support import CASES, QUIET, TOY, needs_inputs, read, write_files

TEACHER = "minimax:moves=optimal,noise=0.3"
FILE = ("labels=file", "labels.path=moves.csv")
LOG = "board,move\n.........,5\n.........,5\n.........,1\n....X....,1\n"


def rows_of(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def labels_of(text, *keys, path="moves.csv"):
    write_files({path: text})
    data = api.dataset("labels=file", f"labels.path={path}", "split=all", *keys)
    moves = ({c + 1: round(p, 3) for c, p in enumerate(row) if p} for row in data.labels.tolist())
    return dict(zip(board_texts(data.boards), moves, strict=True))


def test_repeated_boards_pool_into_a_distribution_and_a_weight():
    assert labels_of(LOG) == {".........": {1: 0.333, 5: 0.667}, "....X....": {1: 1}}
    assert api.dataset(*FILE, "split=all", "split.weights=false").weights.tolist() == [0.75, 0.25]


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        ("id,moves\n1,5 1\n", []),
        ("4 0\n", ["labels.form=games", "labels.base=0"]),
        ("....X....\nO...X....\n", ["labels.form=successive"]),
        ("board,move\n....X....,5\nO...X....,1\n", ["labels.form=after-move"]),
        ("a;b;c;d\n7;.........;2;2\n7;....X....;1;1\n", ["labels.move_column=3,4"]),
        ('[{"board": ".........", "move": 5}, {"board": "....O....", "move": 1}]', []),
    ],
)
def test_every_form_of_a_game_gives_the_same_labels(text, keys):
    assert labels_of(text, *keys) == {".........": {5: 1}, "....X....": {1: 1}}


def test_numbers_per_cell_are_weights_unless_one_is_negative():
    header = "board," + ",".join(f"move{n}" for n in range(1, 10))
    visits = f"{header}\n.........,1,0,0,0,3,0,0,0,0\n....X....,6,2,0,0,-1,0,0,0,0\n"
    assert labels_of(visits) == {".........": {1: 0.25, 5: 0.75}, "....X....": {1: 0.75, 2: 0.25}}
    assert labels_of(visits.replace("6,2,0", "6,6,-2")) == {
        ".........": {5: 1},
        "....X....": {1: 0.5, 2: 0.5},
    }


@needs_inputs
@pytest.mark.parametrize(
    ("name", "flags", "keys"),
    [
        ("all-answers-by-o.txt", ["--to-move", "o"], ["labels.to_move=o"]),
        (
            "board-after-move.csv",
            ["--after-move", "--zero-based"],
            ["labels.form=after-move", "labels.base=0"],
        ),
        ("successive-boards.json", ["--successive"], ["labels.form=successive"]),
    ],
)
def test_it_trains_on_the_rows_that_score_grades(name, flags, keys, ttt):
    score = ttt("score", CASES / name, *flags, "--json", status=None).json
    data = api.dataset("labels=file", f"labels.path={CASES / name}", "split=all", *keys)
    counts, solved = data.positions.weights, api.solve(data.boards)
    assert counts.sum() == score["optimal"] + score["mistakes"]
    assert (data.labels * solved.optimal).sum(axis=1) @ counts == pytest.approx(score["optimal"])


def test_skipped_rows_are_counted_and_named(ttt):
    bad = "....X....,5\n....X....,<b>\nXXXXX....,9\nXXXOO....,9\n"
    write_files({"moves.csv": LOG + 10 * "X........,5\n" + bad})
    ran = ttt("run", *FILE, "split=all", "model=mlp", *TOY, "tracking=false")
    assert all(n in ran.err for n in ("4 of 18", "1 illegal", "2 unreadable", "1 finished"))
    page = Path("reports/report.html").read_text()
    assert all(f"line {n}: " in text for n in (16, 17, 18, 19) for text in (ran.err, page))
    assert "&lt;b&gt;" in page and read("reports/evaluation.json")["source"]["rows"] == 14


@pytest.mark.parametrize(
    ("text", "keys", "message"),
    [
        ("board,move\n" + 4 * "....X....,0\n", [], "labels.base=0\n"),
        ("board,answer,guess\n.........,5,1\n", [], "labels.move_column=3"),
        ("board,move\n....X....,5\n", ["labels.base=1"], "labels.form=after-move"),
        (LOG, ["labels.form=game"], "Did you mean games?"),
        (LOG, ["positions.store=sample"], "those of your file"),
        (LOG, ["positions.path=absent.txt"], "There is no file absent.txt"),
    ],
)
def test_a_file_that_is_unclear_is_refused_in_the_configs_words(text, keys, message, ttt):
    write_files({"moves.csv": text})
    assert message in ttt("run", *FILE, *keys, *QUIET, status=2).err


def test_a_match_records_its_games(ttt):
    start = ("--start", "O........", "--seed", "3", "--json")
    match = ttt("match", "random", "minimax", "--games", 50, "--out", "log/games.csv", *start).json
    assert match == ttt("match", "random", "minimax", "--games", 50, *start).json
    rows, winners = rows_of("log/games.csv"), Counter()
    for last in {row["game"]: row for row in rows}.values():
        board = NAIVE.children(last["board"].translate(str.maketrans("XO", "OX")))[
            int(last["move"]) - 1
        ]
        assert NAIVE.is_over(board) and bool(NAIVE.winner(board)) == (
            last["winner"] == last["to_move"]
        )
        winners[last["player"] if NAIVE.winner(board) else "draw"] += 1
    assert [winners[each] for each in ("A", "B", "draw")] == [
        match[k] for k in ("a_wins", "b_wins", "draws")
    ]
    score = ttt("score", "log/games.csv", "--json").json
    assert score["rows"] == len(rows) == score["optimal"] + score["mistakes"]
    assert {rows[each["line"] - 2]["player"] for each in score["examples"]} == {"A"}


def test_noise_mixes_in_random_moves_exactly():
    (probabilities,) = api.load(TEACHER).probabilities(as_boards(["XX..O...."]))
    assert probabilities == pytest.approx([0, 0, 0.75, 0.05, 0, 0.05, 0.05, 0.05, 0.05])
    found = api.certify(TEACHER)
    assert found.unbeatable is False and found.optimal == pytest.approx(
        0.7 + 0.3 * 0.5797, abs=1e-4
    )


def test_the_report_has_agreement_on_held_out_rows_and_the_whole_games_verdict(ttt):
    ttt("match", TEACHER, TEACHER, "--games", 300, "--out", "moves.csv", "--no-exact")
    out = ttt("run", *FILE, "model=mlp", *TOY, *QUIET).out
    path, data = Path("checkpoints/mlp.safetensors"), api.dataset(*FILE)
    logged = rows_of("moves.csv")
    assert set(board_texts(data.boards)) == {row["board"] for row in logged}
    tested = set(board_texts(data.boards[data.split == "test"]))
    rows = [row for row in logged if row["board"] in tested]
    played = api.load(path).probabilities(as_boards([row["board"] for row in rows]))
    agreement = np.mean([p[int(row["move"]) - 1] for p, row in zip(played, rows, strict=True)])
    net = read("reports/evaluation.json")["nets"]["mlp"]
    assert net["test"]["agreement"] == pytest.approx(agreement, abs=1e-6)
    assert (
        net["certificate"] == api.certify(path).as_json()
        and net["certificate"]["positions"] == 4520
    )
    assert "agreement (test)" in out and "mistakes (game)" in out

    def is_augmented(*keys):
        ttt("train", "model=mlp", *keys, *TOY, *QUIET)
        return json.loads(read_metadata(path)["training"])["augment"]

    assert (is_augmented(), is_augmented("train.augment=true")) == (False, True)


@pytest.mark.slow
def test_no_stage_or_sweep_uses_an_older_state_of_the_file(ttt):
    write_files({"moves.csv": LOG, "more.csv": LOG + "X........,5\n"})
    keys = ("labels=file", "split=all", "model=mlp", *TOY, *QUIET)
    sweep = ("run", "-m", "labels.path=moves.csv,more.csv", *keys)
    assert "all agreement" in ttt(*sweep).out
    ttt("enumerate", *FILE)
    write_files({"moves.csv": LOG + ".X.......,5\n"})
    assert ttt(*sweep).reused == 1
    assert "Run `ttt enumerate`" in ttt("label", *FILE, status=2).err


@pytest.mark.parametrize("labels", ["minimax", "mcts"])
def test_any_labeller_labels_hand_picked_boards(labels, capsys):
    write_files({"boards.txt": "XX..O....\nXXXOO....\nXX.OO....\nXX..O....\n"})
    data = api.dataset("positions.path=boards.txt", f"labels={labels}", "split=all")
    assert board_texts(data.boards) == ["XX..O....", "XX.OO...."]
    assert data.labels.argmax(axis=1).tolist() == [2, 2] and "1 finished" in capsys.readouterr().err


def test_a_split_by_length_tests_on_those_lengths_alone(ttt):
    data = api.dataset("split=length", "split.test_lengths=[2,7]", "split.train_fraction=0.9")
    assert np.array_equal(data.split == "test", np.isin(data.lengths, (2, 7)))
    assert 0.05 < np.mean(data.split == "validation") < 0.15
    assert "from 0 to 8" in ttt("run", "split=length", "split.test_lengths=[9]", status=2).err


def test_a_split_by_position_excludes_positions_and_not_their_classes():
    write_files({"boards.txt": "X........\n"})
    for by, count in (("position", 1), ("class", 4)):
        data = api.dataset("split=all", f"split.by={by}", "split.exclude=boards.txt")
        assert np.count_nonzero(data.split == "test") == count


@pytest.mark.slow
def test_a_net_surpasses_its_noisy_teacher(ttt):
    ttt("match", TEACHER, TEACHER, "--games", 20_000, "--out", "moves.csv")
    assert api.certify(api.train(*FILE, "split=all", "model=mlp", *QUIET)).unbeatable


@pytest.mark.slow
def test_a_log_of_connect_four_fine_tunes_the_shipped_net(ttt):
    ttt(
        "match", "win-or-block", "random", "--game", "connect4", "--games", 30, "--out", "moves.csv"
    )
    ttt("run", "game=connect4", *FILE, "train.init=pretrained", *TOY, "tracking=false")
    (net,) = read("reports/evaluation.json")["nets"].values()
    assert 0 < net["test"]["agreement"] < 1 and net["certificate"]["from_games"]
    assert net["held_out"] is False
