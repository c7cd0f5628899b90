"""Connect Four's bots and nets, each in a layout of its own."""

import json
import re
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
import onnx
import pyspiel
import pytest
import torch
from onnx import TensorProto, helper, numpy_helper

from pipeline import api
from pipeline.game.boards import random_positions
from pipeline.game.notation import board_texts
from pipeline.players.external.bot_files import candidate
from tests.naive import NAIVE, as_boards
from tests.peer import text_of
from tests.support import CASES, INPUTS, needs_inputs, write_files

ON = ("--game", "connect4")
FOUR = api.Game.parse("connect4")
SHARED = INPUTS / "connect4-cases"
BOARD = "." * 28 + "...X..." + "O.XO..X"  # with O to move

# Takes a win, else blocks. Its row 0 is the bottom, and it counts from 0.
UPWARDS = """
def choose(grid, who):
    heights = [sum(row[column] != 0 for row in grid) for column in range(7)]
    free = [column for column in (3, 2, 4, 1, 5, 0, 6) if heights[column] < 6]
    def run(column, side, up, across):
        row, column = heights[column] + up, column + across
        for count in range(4):
            if not (0 <= row < 6 and 0 <= column < 7 and grid[row][column] == side):
                return count
            row, column = row + up, column + across
        return 4
    for side in (who, 3 - who):
        for column in free:
            for up, across in ((0, 1), (1, 0), (1, 1), (1, -1)):
                if run(column, side, up, across) + run(column, side, -up, -across) >= 3:
                    return column
    return free[0]
"""
GRID = "board=grid,empty=zero,marks=digits,base=0"


@cache
def states():
    """OpenSpiel's own positions, by the columns played."""
    rng, found = np.random.default_rng(0), []
    for length in range(3, 23):
        state = pyspiel.load_game("connect_four").new_initial_state()
        while len(state.history()) < length:
            child = state.child(int(rng.choice(state.legal_actions())))
            state = state if child.is_terminal() else child
        found.append(state)
    return found


def seen_by(function, **options):
    seen = []
    player = api.load(lambda *given: seen.append(given) or function(*given), game=FOUR, **options)
    player.scores(as_boards([BOARD]))
    return seen[-1][0]


@pytest.mark.parametrize(
    ("first_row", "order", "marks"),
    list(product(("top", "bottom"), ("rows", "columns"), ("digits", "signed", "mover"))),
)
def test_every_form_of_board_follows_the_layout(first_row, order, marks):
    x, o = {"digits": (1, 2), "signed": (1, -1), "mover": (-1, 1)}[marks]
    grid = np.array([{"X": x, "O": o, ".": 0}[mark] for mark in BOARD]).reshape(6, 7)
    grid = np.flipud(grid) if first_row == "bottom" else grid
    grid = grid.T if order == "columns" else grid
    layout = {"first_row": first_row, "order": order, "marks": marks, "empty": "zero"}
    assert np.array_equal(seen_by(lambda _: 1, board="matrix", **layout), grid)
    assert seen_by(lambda _: 1, board="grid", **layout) == grid.tolist()
    assert seen_by(lambda _: 1, board="list", **layout) == grid.ravel().tolist()
    assert np.array_equal(seen_by(lambda b: b, board="array", **layout), [grid.ravel()])


def test_moves_count_in_the_order_of_the_board():
    for options, answer in (({}, 1), ({"base": 0}, (0, 0))):
        bot = api.load(lambda board, answer=answer: answer, first_row="bottom", **options)
        assert api.analyze("....X....", player=bot).move == 7
    bot = api.load(lambda board: board.index(".") + 1, order="columns", game="2x3k3")
    assert api.analyze("X.....", player=bot).move == 4
    echo = api.load(torch.nn.Identity(), game=FOUR, first_row="bottom", order="columns")
    assert np.array_equal(echo.scores(as_boards([BOARD])), as_boards([BOARD]))


def save_linear(shape, weights):
    nodes = [helper.make_node("Flatten", ["in"], ["flat"])]
    nodes.append(helper.make_node("MatMul", ["flat", "weights"], ["out"]))
    ends = (("in", ["n", *shape]), ("out", ["n", weights.shape[1]]))
    ends = ([helper.make_tensor_value_info(n, TensorProto.FLOAT, s)] for n, s in ends)
    constants = [numpy_helper.from_array(weights.astype("f"), "weights")]
    graph = helper.make_graph(nodes, "linear", *ends, constants)
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    onnx.save(model, "net.onnx")


@pytest.mark.parametrize("file", ["net.onnx", "net.pth"])
def test_openspiels_egocentric_planes(file):
    weights = np.random.default_rng(0).normal(size=(126, 7)).astype("f")
    save_linear([126], weights)
    torch.save({"weight": torch.tensor(weights.T)}, "net.pth")
    player = api.load(f"{file}:planes=opponent+mover+empty,first_row=bottom", game=FOUR)
    peer = pyspiel.load_game("connect_four(egocentric_obs_tensor=True)")
    for state in states():
        own = peer.deserialize_state(state.serialize())
        scores = player.scores(as_boards([text_of(state)]))[0, :7]
        assert np.allclose(scores, own.observation_tensor() @ weights, atol=1e-4)


@pytest.mark.parametrize(("game", "text"), [(FOUR, BOARD), (api.Game(), "XO..X....")])
@pytest.mark.parametrize("options", ["", ":encoding=planes"])
def test_an_onnx_shape_settles_where_the_planes_are(game, text, options):
    weights = np.random.default_rng(0).normal(size=(2 * game.cells, game.cells))
    save_linear([game.rows, game.columns, 2], weights)
    fed = np.ravel([[mark == "O", mark == "X"] for mark in text])
    scores = api.load(f"net.onnx{options}", game=game).scores(as_boards([text]))
    assert np.allclose(scores, fed @ weights, atol=1e-4)


def hints(ttt, player, game="connect4"):
    """What each of the four commands says of it."""
    on = ("--game", game, "--json")
    texts = board_texts(random_positions(api.Game.parse(game), 1))
    Path("boards.txt").write_text("\n".join(text for text in texts if text.count(".") < 15))
    quick = ("--sample", 1, "--budget", 10)
    yield ttt("grade", player, *on, "--positions", "boards.txt").json["remarks"]
    yield ttt("match", player, "random", *on, "--games", 2, "--no-exact").json["remarks"]["a"]
    yield ttt("tournament", player, "random", *on, "--games", 2).json["players"][0]["remarks"]
    yield ttt("certify", player, *on, *quick).json["assumptions"]


@pytest.mark.slow
def test_every_command_names_the_layout_that_plays_far_better(ttt):
    write_files({"up.py": UPWARDS})
    for said in hints(ttt, f"up.py:{GRID}"):
        assert "first_row=bottom" in said[-1]
    for said in hints(ttt, f"up.py:{GRID},first_row=bottom"):
        assert "far better" not in " ".join(said)


@pytest.mark.parametrize(
    ("source", "options", "hint"),
    [
        (UPWARDS, GRID, "with first_row=bottom it"),
        (UPWARDS, "board=matrix,marks=signed,base=0,first_row=bottom", "with marks=digits it"),
        (
            "import random\ndef move(b):\n"
            "    return 1 + random.choice([c for c in range(7) if b[c] == '.'])",
            "",
            None,
        ),
    ],
)
def test_a_match_hints_at_a_layout_only_where_one_is_better(ttt, source, options, hint):
    write_files({"bot.py": source})
    shown = ttt("match", f"bot.py:{options}", "random", *ON, "--games", 2, "--no-exact").out
    assert hint in shown if hint else "far better" not in shown


def test_a_net_with_other_planes_is_told_so(ttt):
    """Without gravity, stones of its own in a row are all that a linear net can see."""
    game, order = api.Game(1, 9, 2), ("opponent", "empty", "mover")
    weights = np.zeros((3, 9, 9))
    weights[order.index("mover")] = np.eye(9, k=1) + np.eye(9, k=-1)
    weights[order.index("opponent")] = 0.1 * weights[order.index("mover")]
    save_linear([27], weights.reshape(27, 9))
    flags = ("random", "--game", game, "--games", 2, "--no-exact")
    shown = ttt("match", "net.onnx:encoding=planes3", *flags).out
    advised = re.search(r"with (\S+) it plays far better, unbeatably", shown)[1]
    assert api.certify(f"net.onnx:{advised}", game=game).unbeatable
    assert "far better" not in ttt("match", f"net.onnx:planes={'+'.join(order)}", *flags).out


def test_advice_names_every_base_that_fits(monkeypatch):
    def central(grid):
        return next(column for column in (3, 2, 4, 1, 5, 0, 6) if grid[0][column] == 0)

    with pytest.raises(api.InputError, match=r"options board=grid,empty=zero,base=0\. "):
        api.analyze("4453", player=api.load(central, game=FOUR))

    # On these boards no column is full, so nothing tells the bases apart.
    monkeypatch.setattr(
        "pipeline.players.external.function.random_positions", lambda *_: as_boards([BOARD])
    )
    with pytest.raises(api.InputError, match=r"zero,base=0 or with board=grid,empty=zero,base=1"):
        api.analyze("4453", player=api.load(central, game=FOUR))


def test_pettingzoo_as_a_dict_or_as_planes_and_a_mask():
    def check(planes, mask):
        assert planes.shape == (6, 7, 2) and planes.dtype == mask.dtype == np.int8
        assert planes[:, :, 0].ravel().tolist() == [mark == "O" for mark in full]
        assert planes[:, :, 1].ravel().tolist() == [mark == "X" for mark in full]
        return int(mask.argmax())

    def of_dict(observation):
        return check(observation["observation"], observation["action_mask"])

    def with_agent(observation, agent):
        return of_dict(observation) if agent == "player_1" else None

    full = api.analyze("1111112", game=FOUR).board
    for bot in (check, of_dict, with_agent):
        assert api.analyze(full, player=api.load(bot, game=FOUR, style="pettingzoo")).move == 2
    first_free = api.load(lambda planes, mask: mask.argmax(), style="pettingzoo")
    assert api.analyze("XO.......", player=first_free).move == 3


@pytest.mark.parametrize(
    ("source", "taken"),
    [
        ("def get_move(board, who): return 1\ndef show(board): print(board)", "get_move"),
        ("def full(board): return 0\ndef pick(board, n): return full(board)", "pick"),
        ("def make_move(board, cell): return board\ndef pick(board): return 1", None),
        ("def move(board): return 1\ndef best_move(board): return 2", None),
        ("def minimax(board): return 1\ndef move(board): return minimax(board)", "move"),
        ("def a(board, x): return 1\ndef b(board, y): return 1", None),
        ("def helper(board, mark): return 1\ndef mine(obs, cfg): return 1", None),
        ("class Bot:\n    def move(self, board, me): return 1", "Bot.move"),
    ],
)
def test_a_second_argument_may_have_any_name(source, taken):
    write_files({"bot.py": source})
    assert candidate(Path("bot.py"), None, None).function == taken


def test_a_default_piece_is_replaced_by_the_mover():
    bot = api.load(lambda board, depth=2, piece=2: piece + depth, game=FOUR, board="matrix")
    assert [api.analyze(moves, player=bot).move for moves in ("44", "443")] == [3, 4]
    bot = api.load(lambda board, ai_piece=2: ai_piece, game=FOUR, board="matrix")
    assert api.analyze("44", player=bot).move == 1 and not bot.policy.traits.warnings
    bot = api.load(lambda board, p=2: p, game=FOUR, board="matrix")
    assert "`p` stays 2" in bot.policy.traits.warnings[0]


@pytest.mark.parametrize("source", ["import no_such_lib\n{}pass", "{}import no_such_lib"])
def test_a_missing_import_names_the_package(ttt, source):
    write_files({"bot.py": source.format("def move(board):\n    ")})
    assert "pip install no-such-lib" in ttt("certify", "bot.py", status=2).err
    assert "pip install" not in ttt("certify", "py:absent:move", status=2).err


@pytest.mark.parametrize(
    "key",
    [
        lambda text, cell: str((text.replace(".", " "), cell)),
        lambda text, cell: str((tuple(".XO".index(m) for m in text), np.int64(cell + 1))),
        lambda text, cell: str((text, divmod(cell, 3))),
        lambda text, cell: f"{text}|{cell}",
    ],
)
def test_a_q_table_keyed_by_board_and_move(ttt, key):
    texts = NAIVE.positions()[::20]
    table = {key(t, cell): value for t in texts for cell, (value, _) in NAIVE.moves(t).items()}
    Path("q.json").write_text(json.dumps({"settings": {"alpha": 0.1}, "q": table}))
    assert api.evaluate("q.json", texts).parts["all"]["mistakes"] == 0


def test_a_tables_keys_follow_the_layout():
    grid = np.flipud(np.array(list(BOARD)).reshape(6, 7))
    planes = [int(mark == side) for side in ".OX" for mark in grid.ravel()]
    for key, options in (("".join(grid.T.ravel()), "order=columns"), (planes, "planes=empty+o+x")):
        Path("q.json").write_text(json.dumps({str(key): [0, 0, 0, 0, 0, 1, 0]}))
        player = api.load(f"q.json:first_row=bottom,{options}", game=FOUR)
        assert np.flatnonzero(player.probabilities(as_boards([BOARD]))).tolist() == [40]
    Path("q.json").write_text(json.dumps({"".join(grid.ravel()): [0] * 7}))
    with pytest.raises(api.InputError, match="fits first_row=bottom"):
        api.load("q.json", game=FOUR)


@needs_inputs
@pytest.mark.slow
def test_the_shared_players(ttt, monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    mistakes = {
        f"bottom_up_bot.py:{GRID}": 29,
        f"bottom_up_bot.py:{GRID},first_row=bottom": 5,
        "plane_order.onnx:encoding=planes3": 39,
        "plane_order.onnx:planes=opponent+empty+mover": 5,
        "numpy_bot.py:board=matrix,first_row=bottom,base=0": 5,
        "pettingzoo_bot.py:style=pettingzoo": 5,
        "piece_argument.py": 30,
    }
    players = [f"{SHARED}/{name}" for name in mistakes]
    lines = ttt("grade", *players, *ON, "--positions", SHARED / "boards.txt", "--json").lines
    assert [line["mistakes"] for line in lines] == list(mistakes.values())
    assert [len(line["remarks"]) for line in lines] == [1, 0, 1, 0, 0, 0, 0]
    assert "with planes=opponent+empty+mover it" in lines[2]["remarks"][0]
    assert api.analyze("XX.OO....", player=CASES / "q-pairs.json").move == 3
