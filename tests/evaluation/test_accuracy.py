from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy.stats import binomtest

from pipeline.api import Game
from pipeline.evaluation.accuracy import audit_labels, measure_accuracy
from pipeline.evaluation.intervals import interval_of_mean, wilson
from pipeline.evaluation.metrics import accepted_moves
from pipeline.game.notation import board_texts
from pipeline.nets.net import build_net
from pipeline.nets.policy import NetPolicy
from pipeline.players.baselines import baselines
from pipeline.reporting.text import percent
from tests.naive import NAIVE
from tests.support import ARCHITECTURES, TOLERANCES, label_config, make_dataset


def test_the_baselines_score_their_published_shares(dataset):
    found = {
        n: measure_accuracy(p, dataset, TOLERANCES).parts["all"]
        for n, p in baselines(Game()).items()
    }
    assert found["random"]["optimal"] == pytest.approx(0.5797, abs=5e-5)
    assert found["win-or-block"]["optimal"] == pytest.approx(0.9395, abs=5e-5)
    assert found["random"]["decisive_positions"] == found["random"]["mistakes"] == 3191
    assert found["win-or-block"]["missed_wins"] == 0


@cache
def dataset_3x4(store):
    return make_dataset(Game(3, 4, 3), store)


def test_a_nets_metrics_equal_a_plain_count(dataset):
    policy = NetPolicy(build_net(Game(), ARCHITECTURES[0], 2))  # which has no tie in the test
    accuracy = measure_accuracy(policy, dataset, TOLERANCES, keep_mistakes=25)
    rows = np.flatnonzero(dataset.splitting.parts == 2)
    boards = dataset.positions.boards[rows]
    wrong = missed = illegal = 0
    for text, scores in zip(board_texts(boards), policy.scores(boards), strict=True):
        move = max(NAIVE.children(text), key=scores.__getitem__)
        wins = [cell for cell, after in NAIVE.children(text).items() if NAIVE.winner(after)]
        wrong += move not in NAIVE.optimal(text)
        missed += bool(wins) and move not in wins
        illegal += text[scores.argmax()] != "."
    test = accuracy.parts["test"]
    assert (test["positions"], test["mistakes"], test["missed_wins"]) == (len(rows), wrong, missed)
    assert test["illegal_top"] == pytest.approx(illegal / len(rows))
    assert test["accuracy_0.1"] == test["optimal"] == pytest.approx(1 - wrong / len(rows))
    assert sum(row["mistakes"] for row in test["by_length"]) == wrong
    assert len(accuracy.examples) == 25
    assert all(m.played[0] - 1 not in NAIVE.optimal(m.board) for m in accuracy.examples)


@pytest.mark.parametrize("architecture", ARCHITECTURES[2:4])
def test_one_row_per_class_gives_the_metrics_of_every_position(architecture):
    game = Game(3, 4, 3)
    policy = NetPolicy(build_net(game, architecture, 2))
    every, classes = (
        measure_accuracy(policy, dataset_3x4(s), TOLERANCES).parts for s in ("positions", "classes")
    )
    for part, metrics in classes.items():
        for name in metrics.keys() - {"by_length", "illegal_top"}:
            assert metrics[name] == pytest.approx(every[part][name], rel=1e-3), (part, name)


def test_a_samples_interval_covers_the_exhaustive_metric():
    game = Game(3, 4, 3)
    policy = baselines(game)["win-or-block"]
    exhaustive = measure_accuracy(policy, dataset_3x4("auto"), TOLERANCES).parts["all"]
    assert "optimal_interval" not in exhaustive
    samples = [
        measure_accuracy(policy, make_dataset(game, "sample", seed=s), TOLERANCES)
        for s in range(10)
    ]
    intervals = [sample.parts["all"]["optimal_interval"] for sample in samples]
    assert sum(low <= exhaustive["optimal"] <= high for low, high in intervals) >= 9
    assert all(high - low < 0.08 for low, high in intervals)


def test_a_tolerance_never_admits_an_occupied_cell_or_a_zero_label():
    boards = np.array([[0, 0, 0, 0], [-1, 0, 0, 0]], dtype=np.int8)
    labels = np.array([[0.55, 0.45, 0, 0], [0.3, 0.4, 0.3, 0]], dtype=np.float32)
    accepted = accepted_moves(Game(2, 2, 2), boards, labels, [0.0, 0.1, 1.0, (0.0, 0.1, 0.0, 0.0)])
    cells = {
        name: [np.flatnonzero(row).tolist() for row in moves] for name, moves in accepted.items()
    }
    assert cells["0"] == [[0], [1]]
    assert cells["0.1"] == cells["1"] == [[0, 1], [1, 2]]
    assert cells["by_length"] == [[0], [1, 2]]


def test_the_audit_equals_a_plain_count(dataset):
    data = make_dataset(labels=label_config(kind="mcts", iterations=50))
    wrong = rejected = 0
    for text, label in zip(
        board_texts(data.positions.boards), data.labelling.probabilities, strict=True
    ):
        visits, optimal = np.rint(50 * label), NAIVE.optimal(text)
        wrong += any(c not in optimal for c in np.flatnonzero(visits == visits.max()))
        rejected += any(visits[c] < visits.max() - 5 or not visits[c] for c in optimal)
    audit = audit_labels(data.positions, data.labelling, TOLERANCES)
    assert (audit["wrong_top"], audit["rejects_optimal_0.1"]) == (wrong, rejected)
    assert wrong and audit["pile"] > audit["even_pile"]
    exact = replace(data.labelling, probabilities=dataset.labelling.probabilities)
    assert audit_labels(data.positions, exact, TOLERANCES)["rejects_optimal_0"] == 0


def test_intervals_match_textbook_values():
    assert wilson(0.81, 100) == pytest.approx((0.7222, 0.8749), abs=1e-4)
    assert interval_of_mean([1, 2, 3, 4, 5]) == pytest.approx((1.0368, 4.9632), abs=1e-4)


@pytest.mark.parametrize(("k", "n"), [(0, 1), (0, 50), (1, 3), (81, 100), (999, 1000), (7, 7)])
def test_wilsons_interval_is_scipys_on_whole_counts(k, n):
    expected = binomtest(k, n).proportion_ci(method="wilson")
    assert wilson(k / n, n) == pytest.approx((expected.low, expected.high), abs=1e-7)


def test_only_a_perfect_score_prints_as_a_hundred():
    assert percent(1 - 1 / 9_062_619) == "99.9999%"
