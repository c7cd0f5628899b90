import json
import pickle
import re
import shutil
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline import cli
from pipeline.api import Game
from pipeline.dataset.labels import make_labels
from pipeline.dataset.positions import enumerate_positions
from pipeline.dataset.sampling import sample_positions
from pipeline.dataset.shards import Shards
from pipeline.dataset.split import TEST, TRAIN, describe_split, split_positions
from pipeline.game.boards import class_keys, is_finished, lengths
from pipeline.game.notation import board_texts
from tests.naive import NAIVE, as_boards
from tests.support import QUIET, TOY, Planted, label_config, positions_config, split_config

MCTS = ["labels=mcts", "seed=4"]


@pytest.fixture(scope="module")
def data_folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("root")
    for stage in ("enumerate", "label", "split"):
        assert cli.run([stage, f"root={root}", *MCTS]) == 0
    return root / "data"


def test_every_position_is_listed_once_from_the_movers_side(dataset):
    texts = board_texts(dataset.positions.boards)
    assert sorted(texts) == sorted(NAIVE.positions())
    assert np.array_equal(as_boards(texts), dataset.positions.boards)
    pairs = set(
        zip(dataset.positions.classes, class_keys(Game(), dataset.positions.boards), strict=True)
    )
    assert len(pairs) == len(set(dataset.positions.classes)) == 627


def test_a_class_weighs_as_much_as_its_positions():
    every, classes = (
        enumerate_positions(Game(3, 4, 3), positions_config(store=s)) for s in ("auto", "classes")
    )
    assert len(every) == 79_563
    assert np.array_equal(np.bincount(every.classes), classes.weights)


def test_minimax_labels_are_uniform_over_the_optimal_moves(dataset):
    for text, label in zip(
        board_texts(dataset.positions.boards), dataset.labelling.probabilities, strict=True
    ):
        optimal = NAIVE.optimal(text)
        assert label.tolist() == pytest.approx([(c in optimal) / len(optimal) for c in range(9)])
    fastest = make_labels(Game(), dataset.positions.boards, label_config(moves="fastest"))
    assert np.count_nonzero(fastest.probabilities) == 7123


@given(st.floats(0.02, 1), st.booleans(), st.booleans(), st.integers(0, 99))
def test_no_class_crosses_parts_and_balancing_is_even(dataset, fraction, quota, weights, seed):
    positions = dataset.positions
    split = split_positions(
        positions, split_config(train_fraction=fraction, quota=quota, weights=weights), seed
    )
    assert len(set(zip(positions.classes, split.parts, strict=True))) == 627
    taken, left, tested = (
        np.array(describe_split(positions, split)[part]["classes_by_length"])
        for part in ("train", "validation", "test")
    )
    assert (taken + left + tested).tolist() == [1, 3, 12, 38, 108, 153, 183, 95, 34]
    assert taken.sum() == min(round(fraction * 627), 627 - 8 * tested.any())
    if quota:
        spare = left > 0
        assert (taken[spare] >= taken.max() - 1).all()
    if weights:
        per_length = np.bincount(positions.lengths, split.sampling, 9)[taken > 0]
        assert per_length == pytest.approx(1 / len(per_length))
    assert np.array_equal(split.sampling > 0, split.parts == TRAIN)


def test_a_reserved_test_is_the_same_whatever_the_balance(dataset):
    blind = split_config(train_fraction=0.4, test_fraction=0.2, quota=False)
    a, b = (
        split_positions(dataset.positions, s).parts for s in (blind, replace(blind, quota=True))
    )
    assert np.array_equal(a == TEST, b == TEST)
    assert not np.array_equal(a == TRAIN, b == TRAIN)
    assert TEST not in split_positions(dataset.positions, split_config(test_fraction=0)).parts


def test_the_articles_split_reports_its_leak(ttt, data_folder):
    shutil.copytree(data_folder, "data")
    assert re.search(r"Leak: (99|100)\.", ttt("split", "split=position").out)
    assert "Leak" not in ttt("split").out


def test_samples_are_seeded_distinct_and_uniform_within_a_length():
    seen = Counter()
    for seed in range(60):
        boards, weights = sample_positions(Game(), 100, seed)
        assert len(set(board_texts(boards))) == len(boards)
        assert weights.sum() == pytest.approx(4520)
        seen.update(board_texts(boards[lengths(boards) == 7]))
    assert set(seen) == {text for text in NAIVE.positions() if text.count(".") == 2}
    expected = 60 * 100 / 696
    chi_square = sum((count - expected) ** 2 / expected for count in seen.values())
    assert 0.7 < chi_square / (696 * (1 - 100 / 696)) < 1.3
    large = sample_positions(Game(7, 7, 4), 5, 1)[0]
    assert not is_finished(Game(7, 7, 4), large).any()
    assert np.array_equal(large, sample_positions(Game(7, 7, 4), 5, 1)[0])


def test_shards_join_into_the_unsharded_labels(dataset, tmp_path):
    settings = label_config(kind="mcts", iterations=30, shards=3)
    shards = Shards(tmp_path, dataset.positions, settings, 5)
    whole = make_labels(Game(), dataset.positions.boards, settings, 5)
    assert np.array_equal(shards.join().probabilities, whole.probabilities)
    shards.path(1).write_bytes(b"PAR1")
    assert shards.missing() == [1]


def test_pandas_opens_the_files_as_they_are(data_folder):
    frames = [
        pandas.read_parquet(data_folder / f"{name}.parquet")
        for name in ("positions", "labels", "split")
    ]
    joined = frames[0].merge(frames[1], on="board").merge(frames[2], on="board").set_index("board")
    assert len(joined) == 4520
    assert joined.loc["X........"].cells.tolist() == [-1, *[0] * 8]
    header = json.loads(
        pq.read_schema(data_folder / "labels.parquet").metadata[b"tictactoe-policy"]
    )
    assert header["format_version"] == 2
    assert header["settings"] == {
        "kind": "mcts",
        "iterations": 200,
        "playouts": 10,
        "exploration": 1.4142,
        "seed": 4,
    }


def restamp(path, **changes):
    table = pq.read_table(path)
    header = json.loads(table.schema.metadata[b"tictactoe-policy"]) | changes
    pq.write_table(table.replace_schema_metadata({"tictactoe-policy": json.dumps(header)}), path)


def flip_middle(path):
    content = bytearray(path.read_bytes())
    start = pq.read_metadata(path).row_group(0).column(1).data_page_offset
    content[start + 200] ^= 0xFF
    path.write_bytes(content)


@pytest.mark.parametrize("name", ["positions", "labels", "split"])
@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: path.unlink(), "is missing"),
        (lambda path: path.write_bytes(path.read_bytes()[:999]), "truncated"),
        (lambda path: pandas.DataFrame({"a": [1]}).to_parquet(path), "of this pipeline"),
        (lambda path: restamp(path, format_version=3), "Upgrade"),
        (lambda path: restamp(path, game="4x4k4"), "is for 4x4k4"),
        (lambda path: restamp(path, positions="0"), "Run `ttt"),
        (flip_middle, "damaged"),
    ],
)
def test_bad_data_files_stop_training_before_it_starts(
    name, damage, message, ttt, tmp_path, data_folder
):
    shutil.copytree(data_folder, "data")
    damage(tmp_path / "data" / f"{name}.parquet")
    assert message in ttt("train", *MCTS, "model=mlp", "tracking=false", status=2).err
    assert not (tmp_path / "checkpoints").exists()


def test_the_articles_labels_are_audited_and_trained_on(ttt, tmp_path):
    texts = NAIVE.positions()
    first_empty = np.eye(9)[[text.index(".") for text in texts]]
    pairs = list(
        zip(
            as_boards(texts).reshape(-1, 3, 3).tolist(),
            first_empty.reshape(-1, 3, 3).tolist(),
            strict=True,
        )
    )
    (tmp_path / "my labels.pkl").write_bytes(pickle.dumps(pairs))
    ttt("run", "labels=file", "labels.path=my labels.pkl", "model=mlp", *TOY, *QUIET)
    audit = json.loads((tmp_path / "reports/label_audit.json").read_text())["audit"]
    assert audit["wrong_top"] == sum(text.index(".") not in NAIVE.optimal(text) for text in texts)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (pickle.dumps([Planted()]), "could run code"),
        (pickle.dumps([([[0] * 3] * 3, [[0.1] * 3] * 3)]), "has no label for 4,519"),
        (pickle.dumps([[[[[0] * 999] * 999] * 999] * 999]), "holds no labels"),
        (pickle.dumps([1, 2, 3])[:-2], "truncated"),
        (pickle.dumps([]), "holds no labels"),
    ],
    ids=range(5),
)
def test_a_label_file_runs_no_code(content, message, ttt, tmp_path):
    (tmp_path / "x.pkl").write_bytes(content)
    run = ("run", "model=mlp", "labels=file", "labels.path=x.pkl", "tracking=false")
    assert message in ttt(*run, status=2).err
    assert not (tmp_path / "planted").exists()
