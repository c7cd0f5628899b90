"""The search oracle, against our own table and Pascal Pons's scores."""

import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest

from pipeline import api
from pipeline.api import Game
from pipeline.dataset.sampling import sample_positions
from pipeline.game.notation import mover_view, replay
from pipeline.search.alphabeta import book
from pipeline.search.alphabeta.searcher import Searcher
from pipeline.search.tables.solver import solve
from tests.support import INPUTS, TTT, needs_inputs, write_files

CONNECT4 = Game.parse("connect4")
ON = ("--game", "connect4")
SETS = ["L3_R1", "L2_R1", "L2_R2", "L1_R1", "L1_R2", "L1_R3"]


def pons(name, count):
    lines = (INPUTS / "connect4" / f"Test_{name}").read_text().splitlines()[:count]
    return [(moves, int(score)) for moves, score in map(str.split, lines)]


@pytest.mark.parametrize(
    "name",
    [
        *("4x4k4", "4x5k4", "5x4k4", "2x7k4", "4x4k4-misere", "3x5k3-misere"),
        *(
            pytest.param(n, marks=pytest.mark.slow)
            for n in ("4x6k4", "6x4k4", "4x5k3", "5x5k5", "5x4k4-misere")
        ),
    ],
)
def test_it_agrees_with_the_table(name):
    size, dash, variant = name.partition("-")
    game = Game.parse(f"{size}-gravity{dash}{variant}")
    boards = sample_positions(game, 60, 0)[0]
    exact = solve(game).moves(boards)
    assert np.array_equal(Searcher(game).moves(boards, distances=False).values, exact.values)
    for threads in (1, 2):
        assert np.array_equal(Searcher(game, threads=threads).moves(boards).scores, exact.scores)


@needs_inputs
@pytest.mark.parametrize("name", SETS)
@pytest.mark.parametrize("count", [12, pytest.param(150, marks=pytest.mark.slow)])
def test_it_agrees_with_pons(name, count):
    rows = pons(name, count)
    boards = np.concatenate([mover_view(replay(CONNECT4, list(map(int, m)))[-1]) for m, _ in rows])
    for (moves, published), score in zip(rows, Searcher(CONNECT4).scores(boards), strict=True):
        winners_stones = (42 - (abs(int(score)) - 1) + 1) // 2
        assert np.sign(score) * (22 - winners_stones) == published, moves


@pytest.mark.slow
def test_the_book_agrees_with_the_search():
    boards = sample_positions(CONNECT4, 25, 0)[0]
    boards = boards[np.count_nonzero(boards, axis=1) == 12]
    with_book, without = (Searcher(CONNECT4, use).scores(boards) for use in (True, False))
    assert np.array_equal(with_book, without)


def test_of_the_seven_openings_one_wins_and_two_draw():
    found = api.analyze("." * 42, game="connect4")
    assert [move.value for move in found.moves] == [-1, -1, 0, 1, 0, -1, -1]
    assert found.moves[3].distance == 41


def test_a_search_that_runs_out_of_time_gives_up_and_spoils_nothing():
    searcher, board = Searcher(CONNECT4, use_book=False), mover_view(replay(CONNECT4, [4])[-1])
    with pytest.raises(TimeoutError):
        searcher.moves(board, seconds=0.05)
    searcher.use_book = True
    assert searcher.values(board).tolist() == [-1]


def test_a_damaged_book_is_refused(monkeypatch):
    monkeypatch.setattr(book, "_SHA256", "0")
    with pytest.raises(api.InputError, match="Install bitbully-databases again"):
        book._load.__wrapped__()


@needs_inputs
def test_a_kaggle_agent_is_graded_on_ponss_file(ttt):
    agent = (
        "def helper():\n    pass\n"
        "def my_agent(obs, config):\n"
        "    assert obs['mark'] == 1 + obs.step % 2 and config.inarow == 4\n"
        "    return min(c for c in range(config.columns) if obs.board[c] == 0)\n"
    )
    write_files({"agent.py": agent})
    file = INPUTS / "connect4/Test_L3_R1"
    analyses = ttt("analyze", "--file", file, *ON, "--json").lines
    assert [a["value"] for a in analyses] == [np.sign(s) for _, s in pons("L3_R1", 1000)]
    players = ["agent.py:style=kaggle", "random", "minimax"]
    agents, random, best = ttt("grade", *players, "--positions", file, *ON, "--json").lines
    assert agents["mistakes"] == sum(a["moves"][0]["cell"] not in a["optimal"] for a in analyses)
    assert (round(1 - random["optimal"], 3), best["mistakes"]) == (0.311, 0)


def test_what_needs_a_table_says_so(ttt):
    assert "too large" in ttt("grade", "random", *ON, "--exhaustive", status=2).err
    assert "--positions" in ttt("certify", "random", "--game", "connect4-misere", status=2).err
    with pytest.raises(api.InputError, match="ConnectX"):
        api.load(max, style="kaggle")


def test_score_uses_the_search(ttt):
    Path("a.csv").write_text("moves,move\n44556,3\n4455,3\n4455,1\n")
    found = ttt("score", "a.csv", *ON, "--json", "--to-move", "x").json
    assert (found["rows"], found["mistake_kinds"]["missed_fork"]) == (3, 1)


@pytest.mark.slow
def test_a_long_search_says_so_and_can_be_interrupted():
    command = [*TTT, "analyze", "4", "--game", "6x8k4-gravity"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as job:
        assert "Ctrl-C" in job.stderr.readline()
        with pytest.raises(subprocess.TimeoutExpired):
            job.wait(3)
        job.send_signal(signal.SIGINT)
        assert job.wait(60) == 130


@pytest.mark.slow
def test_a_search_that_is_slow_with_few_empty_cells_says_so(capsys, monkeypatch):
    monkeypatch.setattr("pipeline.search.alphabeta.searcher._SLOW_SECONDS", 0.2)
    game = Game.parse("1x31k22-gravity")
    searcher, board = Searcher(game), np.zeros((1, 31), np.int8)
    late = np.resize(np.int8([1, -1]), (1, 31)) * (np.arange(31) < 28)
    searcher.moves(late.astype(np.int8))
    assert not capsys.readouterr().err
    with pytest.raises(TimeoutError):
        searcher.moves(board, seconds=1)
    assert capsys.readouterr().err.count("can take minutes") == 1
