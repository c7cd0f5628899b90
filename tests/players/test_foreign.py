import json
import os
import sys

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from pipeline.game.notation import mover_view
from pipeline.players.spec import load_player
from tests.support import REPO, child

BOT = """
import os, random
from tests.naive import NAIVE

def perfect(board):
    print("thinking")
    return NAIVE.optimal(board)[0] + 1

def from_zero(grid):
    return divmod(NAIVE.optimal("".join(sum(grid, [])))[0], 3)

def rarely_random(board):
    return NAIVE.optimal(board)[-(random.random() < 1e-9)] + 1

def noisy(board):
    os.write(1, b"engine says hello")
    return board.index(".") + 1

def stubborn(board):
    return 5

def crash(board):
    return NAIVE.optimal(board)[0] + 1 if board.count(".") > 7 else 1 / 0
"""


@pytest.fixture(autouse=True)
def bot(tmp_path, monkeypatch):
    (tmp_path / "mybot.py").write_text(BOT)
    monkeypatch.delitem(sys.modules, "mybot", raising=False)
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.mark.parametrize("spec", ["py:mybot:perfect", "py:mybot:from_zero:board=grid,base=0"])
def test_a_function_is_certified_in_one_line(ttt, spec):
    assert ttt("certify", spec, "--require", "perfect", "--json").json["unbeatable"] is True


def test_what_a_bot_writes_stays_out_of_the_json():
    ran = child(
        "analyze",
        "X........",
        "--player",
        "py:mybot:noisy",
        "--json",
        env=os.environ | {"PYTHONPATH": str(REPO)},
    )
    assert json.loads(ran.stdout)["move"] == 2 and "hello" in ran.stderr


def test_a_function_that_uses_chance_is_not_proved(ttt):
    assert ttt("certify", "py:mybot:rarely_random", "--json").json["unbeatable"] is None


@pytest.mark.parametrize(
    ("name", "fault"), [("stubborn", "illegal move 5"), ("crash", "ZeroDivisionError")]
)
def test_a_faulty_function_is_shown_its_board(ttt, name, fault):
    message = ttt("match", f"py:mybot:{name}", "random", status=2).err
    assert fault in message
    assert len([line for line in message.splitlines() if len(line.split()) == 3]) == 3


def save_linear(shape, weights, kind=TensorProto.FLOAT):
    nodes = [
        helper.make_node("Cast", ["in"], ["floats"], to=TensorProto.FLOAT),
        helper.make_node("Reshape", ["floats", "flat"], ["rows"]),
        helper.make_node("MatMul", ["rows", "weights"], ["out"]),
    ]
    constants = [
        numpy_helper.from_array(weights.astype(np.float32), "weights"),
        numpy_helper.from_array(np.array([-1, len(weights)]), "flat"),
    ]
    ends = (
        [helper.make_tensor_value_info("in", kind, shape)],
        [helper.make_tensor_value_info("out", TensorProto.FLOAT, [None, 9])],
    )
    graph = helper.make_graph(nodes, "linear", *ends, constants)
    onnx.save(
        helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]),
        "net.onnx",
    )


X, O, EMPTY = np.eye(9)[0] + np.eye(9)[8], np.eye(9)[4], np.array([0, 1, 1, 1, 0, 1, 1, 1, 0])  # noqa: E741


@pytest.mark.parametrize(
    ("options", "shape", "fed"),
    [
        ("", ["n", 9], O - X),
        ("", [9], O - X),
        ("encoding=xo", [1, 3, 3], X - O),
        ("encoding=digits", [4, 9], X + 2 * O),
        ("encoding=planes", ["n", 2, 3, 3], [O, X]),
        ("encoding=planes,channels=last", ["n", 3, 3, 2], np.transpose([O, X])),
        ("encoding=planes3", ["n", 27], [O, X, EMPTY]),
        ("encoding=xo-planes", ["n", 18], [X, O]),
        ("encoding=openspiel", ["n", 27], [EMPTY, O, X]),
    ],
)
def test_onnx_inputs_are_encoded_as_named(options, shape, fed):
    fed = np.ravel(fed)
    weights = np.random.default_rng(0).normal(size=(len(fed), 9))
    save_linear(shape, weights, TensorProto.INT64 if "digits" in options else TensorProto.FLOAT)
    scores = load_player(f"net.onnx:{options}").policy.scores(
        mover_view("X...O...X").repeat(5, axis=0)
    )
    assert np.allclose(scores, fed @ weights, atol=1e-5)


def test_an_unfitting_or_broken_onnx_file_names_the_remedy(ttt, tmp_path):
    save_linear(["n", 18], np.zeros((18, 9)))
    assert "encoding=" in ttt("certify", "net.onnx", status=2).err
    (tmp_path / "net.onnx").write_bytes(b"nonsense")
    assert "not a usable ONNX model" in ttt("certify", "net.onnx", status=2).err
