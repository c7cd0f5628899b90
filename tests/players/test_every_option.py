"""Every kind of player takes each of its options under every kind of rules, and no others."""

import json
from dataclasses import fields
from functools import cache
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest
import torch

from pipeline import api
from pipeline.game.batch_policy import ValueConvention
from pipeline.game.board_layout import BoardLayout
from pipeline.game.notation import board_texts
from pipeline.nets.file import save_net
from pipeline.nets.net import build_net
from pipeline.players import files, searchers
from pipeline.players.external import conventions, dense_file, move_table, onnx_model
from pipeline.players.learners.logistic import LogisticOptions
from pipeline.players.learners.q import QOptions
from pipeline.players.learners.td import TdOptions
from pipeline.players.registry import PLAYERS
from pipeline.tracking.runs import open_run
from tests.support import built_in

GAMES = ["3x3k3", "3x3k3-misere", "4x4k4-gravity", "connect4"]  # the last is searched
COMMON = "temperature=0.5 seed=3 device=cpu value_for=x value_of_loss=0"
LEARNER = "games=3 alpha=0.5 epsilon=0.5"
INPUT = "encoding=xo channels=last first_row=bottom order=columns marks=digits base=0"
DENSE = f"{INPUT} activation=tanh weights=net"
BOT = """
import numpy as np
def move(board):
    if isinstance(board, np.ndarray):
        return np.zeros((len(board), board[0].size // (1 + (board.ndim > 2))))
    cells = np.ravel(list(board) if isinstance(board, str) else board).tolist()
    free = [cell in (".", " ", 0, "0", None) for cell in cells]
    return free.index(True) + 1
def agent(observation, configuration):
    return observation.board.index(0)
"""
# Per entry of the table: a spec, the classes that declare its options, and a value for each.
CASES = {
    "pretrained": ("pretrained", [files.PretrainedOptions], "trained_on={shipped}"),
    "traps": ("traps", [], ""),
    "winner": ("winner", [], ""),
    "generalist": ("generalist", [], ""),
    "minimax": (
        "minimax",
        [searchers.MinimaxOptions],
        "moves=optimal depth=2 moves=optimal,depth=2",
    ),
    "mcts": (
        "mcts",
        [searchers.MctsOptions],
        "iterations=5 playouts=1 exploration=2 playout=semi-random greedy=true start1=0.9",
    ),
    "puct": (
        "puct:net=net.safetensors",
        [searchers.PuctOptions],
        "simulations=3 exploration=2 net=minimax net=win-or-block",
    ),
    "td": ("td:games=5", [TdOptions], f"{LEARNER} final_epsilon=0.1"),
    "q": ("q:games=5", [QOptions], f"{LEARNER} gamma=1 draw=0 rule=sweep states=moves"),
    "logistic": ("logistic:games=5", [LogisticOptions], f"{LEARNER} steps=2 memory=5"),
    "random": ("random", [], ""),
    "win-or-block": ("win-or-block", [], ""),
    "py:MODULE:FUNCTION": (
        "py:bot:move",
        [conventions.FunctionOptions],
        # Together, since each of these starts a process.
        "board=list,empty=zero,marks=digits,mover=is_x,base=1,chance=true,timeout=9,prints=false "
        "board=array,outputs=scores,first_row=bottom,order=columns,planes=x+o,channels=last "
        "style=kaggle",
    ),
    "FILE.py": ("bot.py", [], ""),
    "runs:/RUN_ID": ("runs:/{run}", [], "root=."),
    "FILE.safetensors": ("net.safetensors", [], ""),
    "FILE.json": (
        "table.json",
        [move_table.TableOptions],
        "base=1 notation=marks to_move=o values=x table=first",
    ),
    "FILE.onnx": (
        "net.onnx",
        [onnx_model.OnnxOptions],
        f"{INPUT} output=scores outputs=scores value=value",
    ),
    **{
        f"FILE.{end}": (f"net.{end}", [dense_file.DenseOptions], DENSE)
        for end in ("pth", "pt", "ckpt", "zip")
    },
}


@cache
def late_board(game):
    """A position from a random game, late enough for a quick search."""
    rng, board = np.random.default_rng(0), np.zeros((1, game.cells), np.int8)
    while np.count_nonzero(board) < game.cells // 2:
        after = -board
        after[0, rng.choice(np.flatnonzero(game.legal_moves(board)))] = -1
        is_over = (np.abs(after[0, game.lines].sum(axis=1)) == game.k).any()
        board = 0 * board if is_over else after
    return board


def write_onnx(game):
    from onnx import TensorProto, helper, numpy_helper, save

    def tensor(name, width):
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, ["n", width])

    widths = {"scores": game.cells, "value": 1}
    graph = helper.make_graph(
        [helper.make_node("MatMul", ["boards", f"to_{name}"], [name]) for name in widths],
        "net",
        [tensor("boards", game.cells)],
        [tensor(name, width) for name, width in widths.items()],
        [
            numpy_helper.from_array(np.eye(game.cells, width, dtype="f"), f"to_{name}")
            for name, width in widths.items()
        ],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    save(model, "net.onnx")


def write_player(game, board, key):
    """Write the file that this entry's spec names. Returns a run's id, if it needs one."""
    spec = CASES[key][0]
    if key in ("py:MODULE:FUNCTION", "FILE.py"):
        Path("bot.py").write_text(BOT)
    elif key == "FILE.json":
        table = {board_texts(board)[0]: list(range(game.cells))}
        Path(spec).write_text(json.dumps({"first": table}))
    elif key == "FILE.onnx":
        write_onnx(game)
    elif key in ("puct", "runs:/RUN_ID", "FILE.safetensors"):
        save_net(build_net(game, built_in("mlp", 4, 1, value=True)), Path("net.safetensors"))
    elif key.startswith("FILE."):
        torch.save({"net": torch.nn.Linear(game.cells, game.cells).state_dict()}, spec)
        if key == "FILE.zip":
            saved = Path(spec).read_bytes()
            with ZipFile(spec, "w") as archive:
                archive.writestr("policy.pth", saved)
    if key == "runs:/RUN_ID":
        with open_run(Path.cwd(), "net", {}) as run:
            run.log_net(Path("net.safetensors"))
        return run.id
    return None


def test_the_cases_cover_the_table_and_its_options():
    assert CASES.keys() == PLAYERS.keys()
    for _, classes, options in [*CASES.values(), ("", [ValueConvention], COMMON)]:
        for option in (each.name for kind in classes for each in fields(kind)):
            # tests/players/test_layouts.py has those that need a file of their own shape.
            assert f"{option}=" in options or option in vars(BoardLayout())


@pytest.mark.parametrize("key", CASES)
def test_each_option_is_read_and_the_move_follows_the_scores(key):
    spec, _, options = CASES[key]
    for game in map(api.Game.parse, GAMES):
        if key in ("pretrained", "traps", "winner") and not PLAYERS[key].plays(game):
            with pytest.raises(api.InputError, match="Train one"):
                api.load(key, game=game)
            continue
        if key == "generalist" and game.variant:
            continue
        board = late_board(game)
        run = write_player(game, board, key)
        with pytest.raises(api.InputError, match="no_such"):
            api.load(spec.format(run=run), game=game, no_such=1)
        for line in ["", *options.split(), COMMON.replace(" ", ",")]:
            if line == "style=kaggle" and not game.gravity:
                continue
            player = spec.replace(":move", ":agent") if line == "style=kaggle" else spec
            pairs = (each.split("=") for each in line.format(shipped=game).split(",") if each)
            given = {k: v if k in ("net", "trained_on") else _plain(v) for k, v in pairs}
            loaded = api.load(player.format(run=run), game=game, **given)
            chances = loaded.probabilities(board)[0]
            assert (
                chances.sum() == pytest.approx(1) and not chances[~game.legal_moves(board)[0]].any()
            )
            if not loaded.policy.traits.uses_chance:
                scores = np.where(game.legal_moves(board), loaded.scores(board), -np.inf)[0]
                assert chances[scores.argmax()] == chances.max(), (game, line)


def _plain(word):
    return json.loads(word) if word[0].isdigit() or word in ("true", "false") else word
