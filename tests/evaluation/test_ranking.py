"""Who is called best, and how a net compares with the log that taught it."""

from pathlib import Path

import numpy as np
import pandas
import pytest

from pipeline import api
from pipeline.evaluation.ranking import Standing, ranks
from tests.naive import NAIVE
from tests.support import QUIET, TOY, read, write_files


def test_the_certificate_comes_first_then_exploitability_then_mistakes():
    unbeatable, unproved = Standing(0, 0, 0.01, 45), Standing(1, None, 0, 0)
    seldom, often, oftener = (
        Standing(2, 0.1, 0.1, 450),
        Standing(2, 1, 0.001, 4),
        Standing(2, 1, 0.002, 9),
    )
    assert ranks([oftener, often, seldom, unproved, unbeatable, often]) == [6, 4, 3, 2, 1, 4]


def test_grades_put_a_proof_above_fewer_mistakes_and_count_expected_ones(ttt):
    best = {text: NAIVE.optimal(text)[0] + 1 for text in NAIVE.positions()}
    unreached = {
        text: text.index(".") + 1 for text in best if text.count(".") == 7 and text[0] != "X"
    }
    for name, changes in (("loses", {"....X....": 2}), ("safe", unreached)):
        write_files(
            {f"{name}.py": f"MOVES = {best | changes}\ndef move(board): return MOVES[board]"}
        )
    assert "The best is safe.py" in ttt("grade", "loses.py", "safe.py").out
    (noisy,) = ttt("grade", "minimax:noise=0.1", "--json").lines
    wrong = sum(1 - len(NAIVE.optimal(text)) / text.count(".") for text in NAIVE.positions())
    assert noisy["expected_mistakes"] == pytest.approx(0.1 * wrong, abs=0.01)


def test_a_log_is_graded_beside_its_net_on_the_same_rows(ttt):
    ttt("match", "random", "win-or-block", "--games", 150, "--out", "games.csv")
    said = ttt("run", "labels=file", "labels.path=games.csv", "model=logistic", *TOY, QUIET[0]).out
    rows = pandas.read_csv("games.csv")
    rows["right"] = [row.move - 1 in NAIVE.optimal(row.board) for row in rows.itertuples()]
    test = pandas.read_parquet("data/split.parquet").query("split == 'test'").board
    logged = read("reports/metrics.json")["logged"]
    assert logged["all_optimal"] == pytest.approx(rows.right.mean())
    assert logged["test_optimal"] == pytest.approx(rows[rows.board.isin(test)].right.mean())
    page = Path("reports/report.html").read_text()
    assert f"your log scores {logged['test_optimal']:.2%}" in page
    assert "rejects optimal" not in page + said
    assert "logged" in pandas.read_csv("reports/accuracy_by_length.csv")


def test_a_net_has_seen_nothing_of_another_game():
    found = api.evaluate("pretrained:trained_on=3x3k3", api.dataset(game="2x4k3"))
    assert found.held_out is True


def test_evaluate_takes_a_temperature():
    found = api.evaluate("pretrained", temperature=3)
    data = api.dataset()
    chances = api.load("pretrained", temperature=3).probabilities(data.boards)
    regret = (chances * (data.values[:, None] - data.move_values)).sum(axis=1)
    assert found.parts["all"]["regret"] == pytest.approx(np.mean(regret), abs=1e-6)
    assert found.certificate.exploitability > 0


def test_an_exported_notebook_is_one_student(ttt):
    write_files(
        {
            "class/ann.ipynb": "{}",
            "class/ann.py": "def move(board):\n    return board.index('.') + 1",
        }
    )
    assert [each["player"] for each in ttt("grade", "class", "--json").lines] == ["class/ann.py"]
