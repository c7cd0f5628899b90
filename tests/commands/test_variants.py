"""Gravity and misère, as users meet them in commands, files, bots and nets."""

import io
import json
from functools import cache
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from onnx import TensorProto, helper, numpy_helper

from pipeline import api
from pipeline.api import Game
from pipeline.dataset.sampling import sample_positions
from pipeline.evaluation.mistakes import kinds_of
from pipeline.game.notation import board_texts
from pipeline.nets.file import save_net
from pipeline.nets.net import build_net
from pipeline.nets.policy import NetPolicy
from pipeline.search.tables.solver import solve
from tests.naive import as_boards
from tests.peer import load_peer, open_nodes, state_after, text_of
from tests.support import ARCHITECTURES, QUIET, TOY, built_in, read, write_files

GRAVITY = Game(3, 4, 3, gravity=True)
MISERE = Game(misere=True)
ON = ("--game", GRAVITY)


def optimal(node):
    return [move for move, (value, _) in node.outcomes.items() if value == node.outcome[0]]


@cache
def some_nodes(count=60):
    nodes = list(open_nodes(GRAVITY).items())[1:]
    return dict(nodes[:: len(nodes) // count])


def test_names():
    assert str(Game.parse("Connect4")) == "6x7k4-gravity"
    assert Game.parse("connect4-misere") == Game(6, 7, 4, gravity=True, misere=True)
    for name in ("3x3k3-misere-gravity", "3x3k3-", "connect4-gravity", "3x3k3-wild"):
        with pytest.raises(api.InputError, match="-misere"):
            Game.parse(name)


def test_a_turned_connect_four_gets_a_note(ttt):
    assert (
        "connect4" in ttt("match", "random", "random", "--game", "7x6k4-gravity", "--no-exact").err
    )
    assert "connect4" in ttt("run", "game=7x6k4-gravity", status=2).err
    assert not ttt("match", "random", "random", "--game", "connect4", "--no-exact").err


@pytest.mark.parametrize(
    ("name", "value", "boards", "positions"),
    [
        ("3x3k3", 0, 5478, 4520),
        ("4x4k4", 0, 9_722_011, 9_062_619),
        ("4x4k4-gravity", 0, 161_029, 134_289),
        ("4x4k4-gravity-misere", -1, 161_029, 134_289),
        ("4x5k4-gravity", 0, 3_945_711, 3_100_379),
        ("5x5k4-gravity", 0, 69_763_700, 50_722_290),
        ("4x6k4-gravity", -1, 94_910_577, 69_639_769),
    ],
)
def test_published_counts(ttt, name, value, boards, positions):
    """The totals under gravity are John Tromp's."""
    found = ttt("solve", "--game", name, "--json").json
    assert (found["game"], found["value"], found["positions"]) == (name, value, positions)
    assert found["positions"] + found["finished"] == boards


def test_analyze_speaks_of_columns(ttt):
    nodes = some_nodes()
    games = ["".join(map(str, node.moves)) for node in nodes.values()]
    lines = ttt("analyze", *games, *ON, "--json", "--player", "minimax").lines
    for (text, node), line in zip(nodes.items(), lines, strict=True):
        assert (line["board"], line["optimal"]) == (text, optimal(node))
        assert {m["cell"]: (m["value"], m["distance"]) for m in line["moves"]} == node.outcomes
        assert line["move"] == line["fastest"][0] and len(line["probabilities"]) == 4
        assert list(np.flatnonzero(line["probabilities"]) + 1) == line["fastest"]
    assert "1 2 3 4 optimal: 1 2 4" in " ".join(ttt("analyze", "12", *ON).out.split())


@pytest.mark.parametrize(
    ("board", "reason"),
    [
        ("X.../..../O...", "X in column 1 floats"),
        ("..../X.../O...", "or say that O is to move"),
        ("X.../X.../O...", "no order of moves"),
        ("..../XOO./XXXO", "with X's line as the last move"),
        ("1111", "Column 1 is full"),
        ("125", "off the board"),
        ("112233", "after the game has ended"),
        ("[[1,1]]", "another row"),
    ],
)
def test_an_impossible_board_gets_its_reason(board, reason):
    with pytest.raises(api.InputError, match=reason):
        api.analyze(board, game=GRAVITY)


def test_o_may_have_begun():
    assert api.analyze("..../X.../O...", game=GRAVITY, to_move="o").to_move == "O"
    with pytest.raises(api.InputError, match="floating"):
        api.load("random", game=GRAVITY).scores([[-1] + [0] * 11])


@pytest.mark.parametrize(
    ("header", "row", "flags"),
    [
        ("board,move", lambda text, node, move: f"{text},{move}", []),
        ("board,row,col", lambda text, node, move: f"{text},0,{move - 1}", ["--zero-based"]),
        ("board,answer", lambda text, node, move: f"{text},drop in column {move}", []),
        ("moves,move", lambda text, node, move: f"{''.join(map(str, node.moves))},{move}", []),
        ("board_after,move", lambda text, node, move: f"{node.children[move]},{move}", []),
        (
            "board,m1,m2,m3,m4",
            lambda text, node, move: ",".join([text, *(str(+(n == move)) for n in range(1, 5))]),
            [],
        ),
        (
            "board,move",
            lambda text, node, move: f"{int(text.translate(str.maketrans('.XO', '012')))},{move}",
            [],
        ),
    ],
)
def test_score_reads_columns(ttt, header, row, flags):
    nodes = some_nodes()
    moves = {
        text: list(node.children)[len(node.moves) % len(node.children)]
        for text, node in nodes.items()
    }
    Path("a.csv").write_text("\n".join([header, *(row(t, n, moves[t]) for t, n in nodes.items())]))
    right = sum(moves[text] in optimal(node) for text, node in nodes.items())
    found = ttt("score", "a.csv", *ON, "--json", *flags).json
    assert (found["optimal"], found["mistakes"]) == (right, len(nodes) - right)
    assert found["mistakes"]


def test_score_of_whole_games_and_of_a_full_column(ttt):
    Path("games.txt").write_text("1122\n2233\n12\n")
    found = ttt("score", "games.txt", *ON, "--games", "--json").json
    assert found["rows"] == found["optimal"] + found["mistakes"] == 10
    Path("a.csv").write_text("board,move\nX...O...X...,1\nX...O...X...,2\nX...O...X...,cell 9\n")
    found = ttt("score", "a.csv", *ON, "--one-based", "--json").json
    assert (found["illegal"], found["unreadable"]) == (1, 1)


def test_a_bot_and_a_table_answer_in_columns(ttt):
    best = {text: optimal(node)[0] for text, node in open_nodes(GRAVITY).items()}
    assert api.certify(lambda board: best[board], game=GRAVITY).perfect
    assert api.certify(lambda board: best[board] - 1, game=GRAVITY, base=0).perfect
    as_lists = {text: [float(n == move) for n in range(1, 5)] for text, move in best.items()}
    for table in (as_lists, {text: {move - 1: 1} for text, move in best.items()}):
        Path("table.json").write_text(json.dumps(table))
        ttt("certify", "table.json", *ON, "--require", "perfect")
    write_files({"bot.py": "def move(board):\n    return 1\n"})
    assert "illegal move 1" in ttt("certify", "py:bot:move", *ON, status=2).err


def save_onnx(weights):
    graph = helper.make_graph(
        [helper.make_node("MatMul", ["in", "weights"], ["out"])],
        "linear",
        [helper.make_tensor_value_info("in", TensorProto.FLOAT, ["n", len(weights)])],
        [helper.make_tensor_value_info("out", TensorProto.FLOAT, ["n", weights.shape[1]])],
        [numpy_helper.from_array(weights, "weights")],
    )
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    onnx.save(model, "net.onnx")


@pytest.mark.parametrize("file", ["net.onnx", "net.pth"])
def test_a_net_for_openspiels_connect_four_scores_columns(file):
    weights = np.random.default_rng(0).normal(size=(36, 4)).astype(np.float32)
    save_onnx(weights)
    torch.save({"weight": torch.tensor(weights.T)}, "net.pth")
    player = api.load(f"{file}:encoding=openspiel", game=GRAVITY)
    peer = load_peer(GRAVITY)
    for text, node in some_nodes().items():
        scores = state_after(peer, node.moves).observation_tensor() @ weights
        assert api.analyze(text, player=player).move == max(
            node.children, key=lambda m: scores[m - 1]
        )


def test_scores_per_cell_follow_the_rows_of_the_input():
    save_onnx(np.diag(np.arange(12, dtype=np.float32)))
    board = as_boards(["........X..."])
    top, bottom = (api.load("net.onnx", game=GRAVITY, first_row=row) for row in ("top", "bottom"))
    assert top.scores(board)[0, 8] == -8 and not bottom.scores(board).any()
    assert bottom.scores(as_boards([".........X.."]))[0, 9] == -1


def test_a_users_model_may_score_columns(ttt):
    source = (
        "from torch import nn\ndef net(game):\n    return nn.Linear(game.cells, game.columns)\n"
    )
    write_files({"by_column.py": source})
    ttt("run", f"game={GRAVITY}", "model=custom", "model._target_=by_column.net", *TOY, *QUIET)
    player = api.load("checkpoints/custom.safetensors:target=by_column.net")
    assert np.ptp(player.scores(as_boards(["........X..."])).reshape(3, 4), axis=0).max() == 0


@pytest.mark.parametrize("game", [GRAVITY, MISERE], ids=str)
@pytest.mark.parametrize("learner", ["td", "q", "q:states=moves", "logistic"])
def test_learners_learn_and_are_stored(ttt, game, learner):
    games = 300 if learner == "logistic" else 5000
    ttt("learn", learner, "--game", game, "--games", games, "--out", "l.json", "--no-tracking")
    assert read("l.json")["game"] == str(game)
    odds = api.match("l.json", "random", games=2).by_seat.values()
    assert sum(seat.exact[0] - seat.exact[1] for seat in odds) > 0.15


@pytest.mark.parametrize("player", ["win-or-block", "mcts:playout=semi-random,greedy=true"])
def test_under_misere_a_careful_player_completes_no_line(player):
    nodes = open_nodes(MISERE)
    chances = api.load(player, game=MISERE).probabilities(as_boards(nodes))
    for node, row in zip(nodes.values(), chances, strict=True):
        fatal = [move for move, outcome in node.outcomes.items() if outcome == (-1, 1)]
        if node.outcome[0] >= 0:
            assert not row[np.array(fatal, dtype=int) - 1].any()


@pytest.mark.parametrize(
    ("game", "moves", "move", "kind"),
    [
        (MISERE, [1, 5, 2, 9], 3, "completed_line"),
        (Game(4, 4, 4, gravity=True), [1, 2, 1, 2, 1], 3, "failed_to_block"),
        (Game(4, 4, 4, gravity=True), [1, 2, 1, 3, 2, 1, 3], 4, "opened_win"),
    ],
)
def test_kinds_of_mistake(game, moves, move, kind):
    board = as_boards([text_of(state_after(load_peer(game), moves))])
    exact = solve(game).moves(board)
    wrong = (np.array(game.move_names) == move) & exact.legal & ~exact.optimal
    assert kinds_of(game, exact, wrong).tolist() == [kind]


def test_a_sample_is_uniform_among_the_positions_of_a_length():
    texts = [text for text, node in open_nodes(GRAVITY).items() if len(node.moves) == 7]
    drawn = np.concatenate([sample_positions(GRAVITY, 20, seed)[0] for seed in range(60)])
    drawn = drawn[np.count_nonzero(drawn, axis=1) == 7]
    assert set(board_texts(drawn)) <= set(texts)
    assert np.allclose(np.abs(drawn).mean(0), np.abs(as_boards(texts)).mean(0), atol=0.05)


def test_the_line_net_tells_up_from_down_but_not_left_from_right():
    game = Game(4, 5, 4, gravity=True)
    policy = NetPolicy(build_net(game, built_in("line", 7, 2, shared=False)))
    grids = sample_positions(game, 5, 0)[0].reshape(-1, 4, 5)

    def scores(flip):
        return np.flip(
            policy.scores(np.flip(grids, flip).reshape(-1, 20)).reshape(grids.shape), flip
        )

    assert np.allclose(scores(2), scores(()), atol=1e-5)
    assert not np.allclose(scores(1), scores(()), atol=1e-2)


def test_a_net_changes_boards_but_not_rules(ttt):
    save_net(build_net(GRAVITY, built_in("line", 4, 1, shared=False)), Path("n.safetensors"))
    ttt("match", "n.safetensors", "random", "--game", "connect4", "--games", 4, "--no-exact")
    assert "rules" in ttt("certify", "n.safetensors", "--game", "3x4k3", status=2).err


@pytest.mark.slow
@pytest.mark.parametrize("architecture", ARCHITECTURES, ids=lambda each: each.kind)
def test_exports_play_as_the_net_does(ttt, architecture):
    game = Game(3, 4, 3, gravity=True, misere=True)
    save_net(build_net(game, architecture), Path("n.safetensors"))
    ttt("export", "n.safetensors", "--out", "out")
    nodes, player = open_nodes(game), api.load("n.safetensors")
    boards = as_boards(nodes)
    moves = onnxruntime.InferenceSession("out/policy.onnx").run(
        ["move"], {"board": boards.astype("f")}
    )[0]
    chances = player.probabilities(boards).reshape(-1, 3, 4).sum(axis=1)
    assert chances[np.arange(len(moves)), moves - 1].all()
    stored, own = read("out/certificate.json"), api.certify(player)
    for found in filter(None, (stored, stored["javascript"])):
        assert found["mistakes"] == pytest.approx(own.mistakes, abs=4)


@pytest.mark.parametrize(("game", "labels"), [(GRAVITY, "mcts"), (MISERE, "minimax")], ids=str)
def test_the_pipeline(ttt, game, labels):
    ttt("run", f"game={game}", f"labels={labels}", "model=mlp", *TOY, "tracking=false")
    data = api.dataset(f"labels={labels}", game=game)
    assert sorted(board_texts(data.boards)) == sorted(open_nodes(game))
    assert not data.labels[~game.legal_moves(data.boards)].any()
    page = Path("reports/report.html").read_text()
    assert ("plays column" in page, "in a line loses" in page) == (game.gravity, game.misere)


def test_the_terminal_takes_columns(ttt, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("1\n1\n1\n1\n5\n2\n3\n2\n4\n2\nn\n"))
    shown = ttt("play", "human", "human", "--game", "3x4k3-gravity-misere").out
    assert "Column 1 is full" in shown and "1 to 4" in shown
    assert "X (human) wins" in shown


@pytest.mark.parametrize(
    ("header", "row", "remedy"),
    [
        ("board,move", lambda text, node, move: f"{node.children[move]},{move}", "--after-move"),
        ("board,move", lambda text, node, move: f'{text},"{optimal(node)}"', "lists of right"),
        ("board,best_move,col", lambda text, node, move: f"{text},{move},1", "Pass one of these"),
    ],
)
def test_a_likely_misreading_of_columns_is_refused(ttt, header, row, remedy):
    nodes = [each for each in some_nodes(900).items() if len(each[1].moves) < 7]
    rows = [row(text, node, optimal(node)[-1]) for text, node in nodes]
    Path("a.csv").write_text("\n".join([header, *rows]))
    assert remedy in ttt("score", "a.csv", *ON, status=2).err


def test_columns_that_are_legal_only_from_zero_are_read_so(ttt):
    nodes = [each for each in some_nodes(900).items() if len(each[1].moves) < 7]
    rows = [f"{text},{optimal(node)[-1] - 1}" for text, node in nodes]
    Path("a.csv").write_text("\n".join(["board,move", *rows]))
    ran = ttt("score", "a.csv", *ON, "--json")
    assert "--zero-based" in ran.err and ran.json["optimal"] == len(rows)
    Path("a.csv").write_text("\n".join(["board,move", *(r for r in rows if r[-1] != "0")]))
    ran = ttt("score", "a.csv", *ON, "--json", status=None)
    assert "--zero-based" in ran.err and (ran.status == 2 or not ran.json["mistakes"])


def test_a_move_shows_that_o_began(ttt):
    Path("a.csv").write_text("board,move\n....X...O...,1\n")
    assert ttt("score", "a.csv", "--after-move", *ON, "--json").json["rows"] == 1


def test_games_from_zero_are_not_taken_for_boards(ttt):
    Path("a.txt").write_text("0\n01\n12\n21\n")
    assert "moves0" in ttt("analyze", "--file", "a.txt", *ON, status=2).err


def test_a_bot_that_counts_columns_from_zero_is_told_so():
    with pytest.raises(api.InputError, match="base=0"):
        api.certify(lambda board: board[:5].rindex("."), game="3x5k3-gravity")


def test_an_onnx_head_for_three_results_is_not_taken_for_three_columns():
    save_onnx(np.ones((9, 3), dtype=np.float32))
    model = onnx.load("net.onnx")
    model.graph.node.append(helper.make_node("Neg", ["out"], ["policy"]))
    model.graph.output.append(helper.make_tensor_value_info("policy", TensorProto.FLOAT, ["n", 3]))
    onnx.save(model, "net.onnx")
    with pytest.raises(api.InputError, match="output=NAME"):
        api.load("net.onnx", game="3x3k3-gravity")
    assert api.load("net.onnx:output=policy", game="3x3k3-gravity")


@pytest.mark.parametrize("written", ["4431.0", "4,431", "4.431", "4 431", "1212.0", "1,212"])
def test_a_game_that_was_saved_as_a_number(written):
    plain = "".join(filter(str.isdigit, written.removesuffix(".0")))
    assert api.analyze(written, game=GRAVITY) == api.analyze(" ".join(plain), game=GRAVITY)
