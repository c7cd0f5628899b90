"""Samples from games, labels by search, and boards that are kept out of training."""

from pathlib import Path

import numpy as np
import pytest

from pipeline import api
from pipeline.api import Game
from pipeline.dataset import shards
from pipeline.dataset.labels import load_labels, make_labels
from pipeline.dataset.positions import load_positions
from pipeline.dataset.sampling import sample_from_games, sample_positions
from pipeline.dataset.split import TEST, split_positions
from pipeline.game.boards import checked_positions, class_keys, completing_moves, lengths
from pipeline.game.notation import board_texts
from pipeline.search import kernels
from pipeline.search.alphabeta import book
from pipeline.search.stone_order import has_an_order
from pipeline.search.tables.solver import ExactMoves, solve
from tests.support import label_config, split_config, without_tables, write_files

SMALL = Game.parse("4x5k4-gravity")
FROM_GAMES = [f"game={SMALL}", "positions.store=games", "positions.per_length=40"]


@pytest.mark.parametrize("name", ["3x3k3", "3x3k3-misere", "4x5k4-gravity", "6x6k4"])
def test_each_length_gets_its_draws(name):
    game = Game.parse(name)
    wanted = [0 if length == 2 else 20 + length for length in range(game.cells)]
    boards, weights = sample_from_games(game, wanted, 0)
    drawn = np.bincount(lengths(boards), weights).tolist()
    assert drawn == wanted[: len(drawn)] and len(drawn) > game.cells * 0.6
    assert has_an_order(game, checked_positions(game, boards)).all()
    assert len(set(class_keys(game, boards))) == len(boards)
    assert np.array_equal(boards, sample_from_games(game, wanted, 0)[0])
    assert not np.array_equal(boards, sample_from_games(game, wanted, 1)[0])


def test_games_give_far_fewer_wins_in_one_than_a_uniform_sample():
    game = Game.parse("7x7k4")
    samples = (sample_from_games(game, [20] * 49, 0)[0], sample_positions(game, 20, 0)[0])
    played, uniform = (
        completing_moves(game, boards[np.isin(lengths(boards), range(16, 26))]).any(axis=1).mean()
        for boards in samples
    )
    assert played < 0.6 * uniform


@pytest.mark.parametrize("moves", ["optimal", "fastest"])
def test_labels_by_search_are_the_tables_on_any_number_of_threads(moves, monkeypatch):
    boards, settings = sample_from_games(SMALL, [30] * 20, 0)[0], label_config(moves=moves)
    expected = make_labels(SMALL, boards, settings)
    for threads in (1, 3):
        monkeypatch.setattr(kernels, "thread_count", lambda count=threads: count)
        with without_tables():
            found = make_labels(SMALL, boards, settings)
        assert np.array_equal(found.probabilities, expected.probabilities)
        assert np.array_equal(found.move_values, expected.move_values)
        assert (found.move_distances is None) == (moves == "optimal")
    exact = ExactMoves.from_values(boards, found.move_values, found.move_distances)
    assert np.array_equal(exact.scores, solve(SMALL).moves(boards).scores) == (moves == "fastest")


@pytest.mark.slow
def test_a_stopped_search_is_taken_up_and_shards_give_the_same_file(ttt, monkeypatch):
    file, made = Path("data/labels.parquet"), []

    def counted(*arguments):
        made.append(None)
        if len(made) == 20:
            raise api.RunError("Stopped.")
        return make_labels(*arguments)

    monkeypatch.setattr(shards, "make_labels", counted)
    with without_tables():
        ttt("enumerate", *FROM_GAMES)
        ttt("label", *FROM_GAMES, status=3)
        ttt("label", *FROM_GAMES)
        assert len(made) == 33 and not list(Path("data/shards").rglob("*.parquet"))
        whole = file.read_bytes()
        ttt("label", *FROM_GAMES, "labels.shards=3", "labels.shard=1")
        ttt("label", *FROM_GAMES, "labels.shards=3")
    assert file.read_bytes() == whole and len(made) == 36
    positions = load_positions(Path("data/positions.parquet"), SMALL)
    values = solve(SMALL).moves(positions.boards).values
    assert np.array_equal(load_labels(file, positions).move_values, values)


def test_excluded_boards_take_their_symmetry_classes_to_the_test(dataset):
    write_files({"held/a.txt": "X........\nXXXOO....\n", "held/more/b.csv": "board\nXO.......\n"})
    before = split_positions(dataset.positions, split_config())
    after = split_positions(dataset.positions, split_config(exclude=("held",)))
    moved = set(board_texts(dataset.boards[before.parts != after.parts]))
    assert {"X........", "..X......", "........X", "XO.......", ".....O..X"} < moved
    assert len(moved) == 4 + 8 and after.settings["excluded_classes"] == 2
    assert not after.sampling[after.parts == TEST].any()
    write_files({"held/a.txt": "....X....\n"})
    assert split_config(exclude=("held",)).identity()["exclude"] != after.settings["exclude"]


@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        (["split.exclude=absent.txt"], "found no file"),
        (["split=fold", "+split.exclude=bad.txt"], "Leave out split.exclude"),
        (["split=all", "split.exclude=[bad.txt]"], "bad.txt"),
        (["positions.per_length=[1,2]"], "positions.store=games"),
        (["positions.store=games", "positions.per_length=[1,2]"], "9 numbers"),
        (["positions.store=games", "positions.per_length=[0]"], "per_length"),
        (["positions.store=games", "positions.per_length=[1,-1]"], "per_length"),
        (["game=6x8k4-gravity"], "would take days"),
    ],
)
def test_bad_settings_are_refused(overrides, words):
    write_files({"bad.txt": "X........\nXXXX.....\n"})
    with pytest.raises(api.InputError, match=words):
        api.dataset(*overrides)


@pytest.mark.parametrize("more", [[], ["labels=mcts", "positions.store=games"]])
def test_without_the_book_connect_four_names_the_extra(more, monkeypatch):
    monkeypatch.setattr(book, "find_spec", lambda name: None)
    with pytest.raises(api.InputError, match=r"\.\[connect4\]"):
        api.dataset("game=connect4", *more)
