"""The test has every game length, and is called held out only if it is."""

import csv
from itertools import product
from pathlib import Path

import numpy as np
import pandas
import pytest

from pipeline import api
from pipeline.api import Game
from pipeline.dataset.positions import Positions
from pipeline.dataset.split import TEST, TRAIN, split_positions
from pipeline.game.boards import random_positions
from tests.naive import NAIVE, as_boards
from tests.support import QUIET, TOY, read, split_config, write_files

RUN = ["model=logistic", *TOY, *QUIET]


def held_out():
    return read("reports/evaluation.json")["nets"]["logistic"]["held_out"]


@pytest.mark.parametrize(
    "keys", [{}, {"train_fraction": 0.99}, {"train_fraction": 0.2, "test_fraction": 0.1}]
)
@pytest.mark.parametrize("seed", range(4))
def test_the_test_has_every_length_and_balancing_never_moves_it(keys, seed, dataset):
    tests = [
        split_positions(dataset.positions, split_config(quota=q, weights=w, **keys), seed).parts
        == TEST
        for q, w in product([False, True], repeat=2)
    ]
    assert all(np.array_equal(each, tests[0]) for each in tests)
    assert set(dataset.lengths[tests[0]]) == set(range(1, 9))


@pytest.mark.parametrize(
    ("game", "rows", "columns"),
    [(Game(4, 4, 4), [1, 0, 3, 2], [1, 0, 3, 2]), (Game(3, 4, 4), [1, 0, 2], [0, 2, 3, 1])],
    ids=str,
)
def test_no_position_has_a_twin_under_the_lines_symmetries_in_another_part(game, rows, columns):
    """These orders keep the lines, and are no rotation or reflection."""
    boards = random_positions(game, 20)
    twins = boards.reshape(-1, len(rows), 4)[:, rows][:, :, columns].reshape(boards.shape)
    positions = Positions.of(
        game, "given", np.concatenate([boards, twins]), np.ones(2 * len(boards))
    )
    first, second = split_positions(positions, split_config()).parts.reshape(2, -1)
    assert np.array_equal(first, second) and {TRAIN, TEST} <= set(first)


def test_a_run_leads_with_held_out_accuracy_and_says_what_includes_training(ttt):
    out = ttt("run", "model=logistic", *TOY, "tracking=false").out
    heading, _, header, *rows = Path("reports/summary.txt").read_text().splitlines()[:11]
    assert "held-out" in heading and header.split()[:3] == ["length", "classes", "logistic"]
    assert "accuracy" not in out
    found = read("reports/evaluation.json")
    classes, test = found["split"]["test"]["classes_by_length"], found["nets"]["logistic"]["test"]
    assert [row.split()[:3] for row in rows] == [
        [str(row["length"]), str(classes[row["length"]]), f"{row['optimal']:.2%}"]
        for row in test["by_length"]
    ]
    table = pandas.read_csv("reports/accuracy_by_length.csv")
    assert list(table.part.unique()) == ["test", "validation", "train", "all"]
    assert table.groupby("part").classes.sum().to_dict() == {
        "test": 63,
        "validation": 62,
        "train": 502,
        "all": 627,
    }
    assert list(table.logistic[:8]) == [row["optimal"] for row in test["by_length"]]
    metrics = read("reports/metrics.json")["logistic"]
    assert metrics["test_regret"] == test["regret"] > 0
    assert (
        metrics["exploitability"] == api.certify("checkpoints/logistic.safetensors").exploitability
    )


def test_regret_is_the_expected_loss_of_value():
    texts = NAIVE.positions()
    values = [[value for value, _ in NAIVE.moves(text).values()] for text in texts]
    regrets = np.array([max(each) - np.mean(each) for each in values])
    found = api.evaluate("random", as_boards(texts))
    assert found.parts["all"]["regret"] == pytest.approx(regrets.mean())
    assert api.evaluate("random", ["XX.OO.XO."]).parts["all"]["regret"] == pytest.approx(
        regrets[texts.index("XX.OO.XO.")]
    )


def test_a_split_by_position_is_not_held_out(ttt):
    assert "not held out" in ttt("run", "split=position", "train.augment=true", *RUN).out
    assert held_out() is False


@pytest.mark.parametrize(
    ("parts", "keys", "expected"),
    [
        (["train", "test", "validation"], [], False),
        (["validation", "test", "train"], [], True),
        (["validation", "test", "train"], ["callbacks=early_stopping"], False),
    ],
)
def test_a_callers_split_is_held_out_unless_a_twin_took_part(parts, keys, expected):
    boards = as_boards(["X........", "..X......", "XO......."])
    data = api.Dataset.from_arrays(boards, [4, 4, 4], split=parts)
    net = api.train("train.augment=true", *keys, *RUN, data=data)
    assert held_out() is expected and api.evaluate(net, data).held_out is expected


@pytest.mark.parametrize("keys", [["seed=1"], ["seed=2", "split=fold", "split.fold=3"]])
def test_evaluate_takes_the_nets_own_split(keys):
    found = api.evaluate(api.train(*keys, *RUN))
    assert found.held_out
    assert found.parts["test"] == read("reports/evaluation.json")["nets"]["logistic"]["test"]
    assert api.evaluate("checkpoints/logistic.safetensors", seed=0).held_out is False


def test_every_position_of_an_excluded_game_is_tested_also_stage_by_stage(ttt):
    ttt("match", "random", "random", "--games", 60, "--out", "moves.csv")
    rows = list(csv.DictReader(Path("moves.csv").read_text().splitlines()))
    games = [" ".join(r["move"] for r in rows if r["game"] == str(n)) for n in range(1, 61)]
    write_files({"games.txt": "\n".join(games), "held.txt": "\n".join(games[:20])})
    ttt("enumerate", "labels=file", "labels.path=games.txt", "labels.form=games")
    out = ttt("split", "split.exclude=held.txt").out
    held = {row["board"] for row in rows if int(row["game"]) <= 20}
    parts = pandas.read_parquet("data/split.parquet").set_index("board").split
    assert set(parts[list(held)]) == {"test"} and f"{len(held)} of its {len(held)} boards" in out


def test_excluded_boards_are_read_in_the_labels_order_and_must_match(ttt):
    moves = "board,move\n.........,5\nXO.......,5\nXO.X.....,5\n"
    write_files({"moves.csv": moves, "held.txt": "XO.......", "other.txt": "X...O...X"})
    keys = ["labels=file", "labels.path=moves.csv", "labels.order=columns", "split=position"]
    data = api.dataset(*keys, "split.train_fraction=1", "split.exclude=held.txt")
    assert np.array_equal(data.boards[data.split == "test"], as_boards(["X..O....."]))
    assert "None of the 1 " in ttt("run", *keys, "split.exclude=other.txt", *RUN, status=2).err
