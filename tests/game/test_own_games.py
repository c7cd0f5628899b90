"""Games from lines, against published counts, the naive solver and OpenSpiel."""

import json
import re
from itertools import combinations, permutations
from pathlib import Path

import numpy as np
import pytest
import torch

from pipeline import api
from pipeline.api import Game, InputError
from pipeline.game.boards import is_finished
from pipeline.game.identity import game_text, stored_game
from pipeline.game.notation import board_texts
from pipeline.nets.net import build_net
from pipeline.search.tables.layout import position_counts
from tests.naive import NaiveLines, as_boards
from tests.support import LIVE, REPO, WITH_JAVASCRIPT

FANO = REPO / "games/fano.yaml"
ROWS = Game().lines.tolist()
QUICK = ("train.epochs=2", "train.steps_per_epoch=5", "tracking=false")


def random_rules(seed):
    rng = np.random.default_rng(seed)
    cells = int(rng.integers(3, 9))

    def lines(count):
        sizes = rng.integers(1 + (seed % 5 > 0), min(cells, 4) + 1, count)
        return [rng.permutation(cells)[:size].tolist() for size in sizes]

    sided = {"x_lines": lines(seed % 3), "o_lines": lines(seed % 2)}
    return {"lines": lines(rng.integers(1, 6)), "cells": cells, "misere": seed % 4 == 3, **sided}


@pytest.mark.parametrize(
    ("game", "value", "positions", "finished", "openings"),
    [
        (Game.parse(str(FANO)), 1, 617, 98, range(1, 8)),
        (Game.parse("3x3k3-torus"), 1, 3880, 1314, range(1, 10)),
        (Game.parse("4x4k4-torus"), 0, 8_473_901, 989_704, range(1, 17)),
        (Game.parse("hex3"), 1, 4520, 994, [3, 4, 5, 6, 7]),
        (Game.parse("hex4"), 1, 8_188_705, 1_197_530, [4, 7, 10, 13]),
        (Game.from_lines([*ROWS, [0, 2, 6, 8]], cells=9), 0, 4510, 961, range(1, 10)),
        (Game.from_lines([], cells=9, x_lines=ROWS), 1, 4920, 726, [1, 3, 5, 7, 9]),
    ],
    ids=str,
)
def test_counts_and_openings_are_those_of_another_solver(
    game, value, positions, finished, openings
):
    counts, found = position_counts(game), api.solve(np.zeros((1, game.cells)), game=game)
    assert (sum(counts.positions), counts.finished, found.values[0]) == (positions, finished, value)
    assert (np.flatnonzero(found.optimal[0]) + 1).tolist() == list(openings)


@pytest.mark.parametrize("seed", range(24))
def test_a_random_game_agrees_with_the_naive_solver(seed):
    rules = random_rules(seed)
    game, naive = Game.from_lines(**rules), NaiveLines(**rules)
    texts = naive.positions()
    boards = as_boards(texts)
    assert sum(position_counts(game).positions) == len(texts)
    assert stored_game(game_text(game)) == game
    found = api.solve(boards, game=game, distances=True)
    rows, cells = np.nonzero(boards == 0)
    after, terminated, rewards = game.step(boards[rows], cells)
    for index, (row, cell) in enumerate(zip(rows, cells, strict=True)):
        ours = (found.move_values[row, cell], found.move_distances[row, cell])
        child = naive.children(texts[row])[cell]
        assert ours == naive.moves(texts[row])[cell] and terminated[index] == naive.is_over(child)
        assert rewards[index] == (-naive.outcome(child)[0] if terminated[index] else 0)
    assert board_texts(after) == [
        naive.children(texts[r])[c] for r, c in zip(rows, cells, strict=True)
    ]
    assert api.certify("minimax", game=game).perfect
    late = boards[(boards == 0).sum(axis=1) <= 3]
    if len(late):  # where a search sees everything
        searched = api.evaluate("mcts:iterations=400,playout=semi-random", late[:40], game=game)
        assert searched.parts["all"]["mistakes"] == 0


@pytest.mark.parametrize("seed", range(12))
def test_the_symmetries_are_all_permutations_that_keep_the_lines(seed):
    rules = random_rules(seed) | {"cells": 6}
    for key in ("lines", "x_lines", "o_lines"):
        rules[key] = [sorted({cell % 6 for cell in line}) for line in rules[key]]

    def sides(order):
        return [
            {frozenset(order[c] for c in line) for line in rules["lines"] + rules[own]}
            for own in ("x_lines", "o_lines")
        ]

    kept = [list(order) for order in permutations(range(6)) if sides(order) == sides(range(6))]
    assert Game.from_lines(**rules).symmetries.tolist() == kept


def test_well_known_groups_have_their_orders():
    orders = {str(FANO): 168, "3x3k3-torus": 432, "3x3x3k3": 48, "4x4x4k4": 192, "hex4": 2}
    assert {name: len(Game.parse(name).symmetries) for name in orders} == orders


def test_under_a_huge_group_counts_are_exact_and_no_symmetric_pair_is_split():
    rules = {"lines": list(combinations(range(8), 4)), "cells": 9}  # 40,320 symmetries
    data = api.dataset(game=Game.from_lines(**rules))
    assert not data.game.line_group[1] and len(data.boards) == len(NaiveLines(**rules).positions())
    parts = {}
    for board, part in zip(data.boards, data.split, strict=True):
        parts.setdefault((board[8], *sorted(board[:8])), set()).add(part)
    assert "test" in data.split and all(len(each) == 1 for each in parts.values())


@pytest.mark.parametrize(
    ("name", "theirs"),
    [
        ("hex4", "hex(board_size=4)"),
        ("hex5", "hex(board_size=5)"),
        ("3x3k3", "tic_tac_toe"),
        ("4x4k3-torus", "gomoku(size=4,connect=3,wrap=true)"),
        ("4x4k4-torus", "gomoku(size=4,connect=4,wrap=true)"),
        ("3x3x3k3", "gomoku(size=3,connect=3,dims=3)"),
        ("4x4x4k4", "gomoku(size=4,connect=4,dims=3)"),
    ],
)
def test_random_play_ends_as_in_openspiel(name, theirs):
    peer = pytest.importorskip("pyspiel").load_game(theirs)
    game, rng = Game.parse(name), np.random.default_rng(0)
    for _ in range(40):
        state, board = peer.new_initial_state(), np.zeros((1, game.cells), np.int8)
        while not state.is_terminal():
            mover, move = state.current_player(), rng.choice(state.legal_actions())
            state.apply_action(move)
            board, terminated, rewards = game.step(board, [move])
            assert (terminated[0], rewards[0]) == (state.is_terminal(), state.returns()[mover])


@pytest.mark.parametrize(
    ("boards", "moves", "cause"),
    [
        ([[0, 0, 0, 0, -1, 0, 0, 0, 0]], [4], "cannot be played"),
        ([[0] * 9], [9], "cannot be played"),
        ([[0] * 9], [-1], "cannot be played"),
        ([[0] * 9], [0.5], "cannot be played"),
        ([[0] * 9], [1, 2], "shape"),
        ([[2] + [0] * 8], [1], "another number"),
        ([[1] + [0] * 8], [1], "impossible"),
        ([[-1, -1, -1, 1, 1, 0, 0, 0, 0]], [8], "finished"),
    ],
)
def test_step_refuses_what_no_game_allows(boards, moves, cause):
    with pytest.raises(InputError, match=cause):
        Game().step(torch.tensor(boards), moves)
    with pytest.raises(InputError, match=cause):
        Game().step(np.array(boards, np.int8), moves)


def test_step_lets_no_stone_float():
    game, empty = Game.parse("3x3k3-gravity"), np.zeros((1, 9), np.int8)
    for board, move in ((empty, 4), (-np.eye(1, 9, 1, np.int8), 6), (-np.eye(1, 9, 4, np.int8), 7)):
        with pytest.raises(InputError, match=r"cannot be played|floating"):
            game.step(board, [move])
    assert game.step(game.step(empty, [7])[0], [4])[0].tolist() == [[0, 0, 0, 0, -1, 0, 0, 1, 0]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("cells: 4\nlines: [[1, 2], [0, 1]]", "lines, entry 2, has the cell 0"),
        ("cells: 4\nx_lines: [[1, 5]]", "x_lines, entry 1, has the cell 5"),
        ("cells: 4\nlines: [[1, 2], []]", "entry 2, is empty"),
        ("cells: 4\nlines: [[1, 1]]", "twice"),
        ("cells: 4\nlines: [1, 2, 3]", "own brackets"),
        ("cells: 4\nlines: []", "no lines"),
        ("cells: 65\nlines: [[1, 2]]", "65 cells"),
        ("cells: 4\nline: [[1, 2]]", "Did you mean lines"),
        ("cells: 4\nlines: [[1, 2]]\nlines: [[3, 4]]", "given twice"),
        ("cells: 4\nlines: [[1, 2]\nname: x", "line 3"),
        ("cells: 4\nrows: 2\ncolumns: 3\nlines: [[1, 2]]", "the grid has 6"),
        ("cells: 2\nlines: [[1, 2]]\nplaces: [[0, 0], [0, nan]]", "places, entry 2"),
        ("cells: 4\nlines: [" + "[1,2]," * 10_001 + "]", "limit is 10,000"),
    ],
    ids=range(13),
)
def test_a_bad_file_gets_its_cause_and_its_place(text, cause, ttt):
    Path("mine.yaml").write_text(text)
    assert re.search(f"mine.yaml.*{cause}", ttt("solve", "--game", "mine.yaml", status=2).err)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_as_people_type_it_is_the_same_game(encoding):
    typed = (
        "# mine\r\ncells: 12\r\nmisere: No\r\nplaces:\r\nlines:\r\n- 08 09 010\r\n- [3, 2, 1,]\r\n"
    )
    Path("mine.yml").write_bytes(typed.encode(encoding))
    assert Game.parse("mine.yml") == Game.from_lines([[0, 1, 2], [7, 8, 9]], cells=12)


def test_a_game_is_its_rules_and_not_its_name(ttt):
    for lines, value in (("[[1, 2], [1, 3]]", 1), ("[[1, 2]]", 0)):
        Path("mine.yaml").write_text(f"name: 3x3k3\nrows: 3\ncolumns: 3\nlines: {lines}")
        assert ttt("solve", "--game", "mine.yaml", "--json").json["value"] == value
    assert "not for" in ttt("certify", "pretrained", "--game", "mine.yaml", status=2).err


def test_what_a_run_stored_opens_when_the_file_is_gone(ttt):
    Path("mine.yaml").write_text(FANO.read_text().replace("name: fano", "name: <b>${it's}"))
    game = Game.parse("mine.yaml")
    ran = ttt("run", "game=mine.yaml", "evaluate.max_drawn=3", *QUICK)
    ttt("learn", "td", "--game", "mine.yaml", "--games", 20, "--out", "td.json")
    assert "cnn" in ran.err and "<b>$" not in Path("reports/report.html").read_text()
    assert "grid" in ttt("run", "game=mine.yaml", "model=resnet", status=2).err
    Path("mine.yaml").write_text("cells: 7\nlines: [[1, 2, 3]]")
    assert "plays <b>" in ttt("certify", "td.json", "--game", "mine.yaml", status=2).err
    Path("mine.yaml").unlink()
    assert ttt("certify", "td.json", "--json").json["positions"] == 617
    ttt("evaluate", "game=data/positions.parquet", "tracking=false", "evaluate.report=false")
    found = api.evaluate("checkpoints/line.safetensors", temperature=1)
    assert found.policy.game == game and found.held_out and found.certificate.positions == 617


def test_a_games_file_may_have_any_path(ttt):
    Path("mon jeu (é).yaml").write_text(FANO.read_text())
    assert "617 positions" in ttt("enumerate", "game=mon jeu (é).yaml").out


def test_x_begins_where_the_sides_have_different_lines():
    for board, to_move in (("O........", None), ("XO.......", "o")):
        with pytest.raises(InputError, match="X always begins"):
            api.analyze(board, game="hex3", to_move=to_move)
    assert api.analyze("XXXOO....", game="hex3").result is None  # a row is O's way across
    assert api.analyze("XO.XO.X..", game="hex3").result == "X"


@pytest.mark.parametrize("kind", ["line", "live"])
def test_a_line_net_knows_whose_line_is_whose(kind):
    game, board = Game.parse("hex3"), torch.zeros(1, 9)
    scores = (
        build_net(game, {"line": WITH_JAVASCRIPT[3], "live": LIVE}[kind]).module(board)[0].detach()
    )
    assert torch.allclose(scores, scores.flip(0), atol=1e-6) and abs(scores[1] - scores[3]) > 1e-4


def test_the_learners_learn_hex():
    assert api.certify("td:games=5000", game="hex3").unbeatable


def test_a_sweep_pairs_the_nets_on_other_games(ttt):
    games = f"evaluate.games=[2x4k3,{FANO}]"
    assert "do not fit" in ttt("run", "model=mlp", games, status=2).err
    ttt(
        "run", "-m", "model=line,live", "seed=0,1", games, "name=s", "evaluate.report=false", *QUICK
    )
    assert "games.fano.optimal" in Path("reports/sweeps/s/paired.csv").read_text()
    job = next(Path("reports/jobs").glob("run-line-seed0-*"))
    found = json.loads((job / "evaluation.json").read_text())["nets"]["line"]["games"]["2x4k3"]
    net = Path("checkpoints/jobs", job.name, "line.safetensors")
    assert found["mistakes"] == api.certify(net, game="2x4k3").mistakes > 0


def test_a_users_class_moves_to_another_game_if_its_weights_fit():
    Path("fully.py").write_text(
        "import torch\n"
        "class Net(torch.nn.Conv2d):\n"
        "    def __init__(self, game):\n"
        "        super().__init__(1, 1, 3, padding=1)\n"
        "        self.shape = (-1, 1, game.rows, game.columns)\n"
        "    def forward(self, boards):\n"
        "        return super().forward(boards.reshape(self.shape)).flatten(1)\n"
    )
    net = api.train("model=custom", "model._target_=fully.Net", "evaluate.report=false", *QUICK)
    moved = api.load("checkpoints/custom.safetensors", target="fully.Net", game="3x4k3")
    assert torch.equal(moved.module.weight, net.module.weight)
    assert api.certify(moved).positions == 79_563


def test_large_games_play_and_label_without_a_table(ttt):
    data = api.dataset(
        "labels=mcts", "labels.iterations=20", "positions.per_length=5", game="4x4x4k4"
    )
    assert not is_finished(data.game, data.boards).any()
    ran = ttt("match", "mcts", "random", "--game", "3x3x3k3", "--games", 6, "--json")
    assert ran.json["a_wins"] == 6
