"""Other people's nets and tables."""

import json
import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import nn

from pipeline import api
from pipeline.game.notation import mover_view
from tests.naive import NAIVE, as_boards
from tests.support import CASES, INPUTS, needs_inputs

POWERS = 3 ** np.arange(9)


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
    scores = api.load(f"net.onnx:{options}").policy.scores(
        mover_view("X...O...X").repeat(5, axis=0)
    )
    assert np.allclose(scores, fed @ weights, atol=1e-5)


def test_an_unfitting_or_broken_onnx_file_names_the_remedy(ttt, tmp_path):
    save_linear(["n", 18], np.zeros((18, 9)))
    assert "encoding=" in ttt("certify", "net.onnx", status=2).err
    (tmp_path / "net.onnx").write_bytes(b"nonsense")
    assert "net.onnx" in ttt("certify", "net.onnx", status=2).err


def save_oracle(*after, right=1.0, wrong=0.0, functions=(), **constants):
    """A perfect player by look-up, whose scores `s` then go through the nodes `after` to `out`."""
    table = np.zeros((3**9, 9), dtype=np.float32)
    for text, board in zip(NAIVE.positions(), as_boards(NAIVE.positions()), strict=True):
        best = NAIVE.optimal(text)
        table[(board + 1) @ POWERS] = wrong
        table[(board + 1) @ POWERS, best] = right / len(best)
    constants |= {"table": table, "powers": POWERS.astype(np.float32), "one": np.float32(1)}
    nodes = [
        node("Add", "in one", "digits"),
        node("MatMul", "digits powers", "key"),
        node("Cast", "key", "row", to=TensorProto.INT64),
        node("Gather", "table row", "s"),
        *(after or [node("Identity", "s", "out")]),
    ]
    ends = ([helper.make_tensor_value_info(n, TensorProto.FLOAT, ["n", 9])] for n in ("in", "out"))
    tensors = [numpy_helper.from_array(np.array(value), name) for name, value in constants.items()]
    graph, sets = (
        helper.make_graph(nodes, "oracle", *ends, tensors),
        [OPSET, helper.make_opsetid("own", 1)],
    )
    onnx.save(
        helper.make_model(graph, ir_version=8, opset_imports=sets, functions=functions), "net.onnx"
    )


def node(kind, inputs, output, **attributes):
    return helper.make_node(kind, inputs.split(), [output], **attributes)


def branch(*nodes):
    result = helper.make_tensor_value_info(nodes[-1].output[0], TensorProto.FLOAT, None)
    return helper.make_graph(nodes, "branch", [], [result])


OPSET = helper.make_opsetid("", 17)
FAINT_NOISE = [node("RandomUniformLike", "s", "noise", high=1e-9), node("Add", "s noise", "noisy")]
UNSTEADY = {
    "at batch size 1": lambda: save_oracle(
        node("Size", "in", "size"),
        node("Equal", "size nine", "alone"),
        node("Neg", "s", "worst"),
        node("Where", "alone worst s", "out"),
        nine=np.int64(9),
        right=5,
    ),
    "dropout": lambda: save_oracle(
        node("Dropout", "s share mode", "out"), share=np.float32(1e-12), mode=True
    ),
    "in a function": lambda: save_oracle(
        node("Noisy", "s", "out", domain="own"),
        functions=[helper.make_function("own", "Noisy", ["s"], ["noisy"], FAINT_NOISE, [OPSET])],
    ),
    "in a branch": lambda: save_oracle(
        node(
            "If",
            "never",
            "out",
            then_branch=branch(*FAINT_NOISE),
            else_branch=branch(node("Identity", "s", "same")),
        ),
        never=False,
    ),
}


@pytest.mark.parametrize("flaw", UNSTEADY)
def test_an_onnx_model_whose_answers_can_vary_gets_no_proof(flaw, ttt):
    UNSTEADY[flaw]()
    assert ttt("certify", "net.onnx", "--require", "perfect", "--json", status=1).json[
        "uses_chance"
    ]


@pytest.mark.slow
def test_a_steady_onnx_model_is_proved_and_says_on_what(ttt):
    save_oracle(node("Dropout", "s share mode", "out"), share=np.float32(0.5), mode=False, right=5)
    said = " ".join(
        ttt("certify", "net.onnx", "--require", "perfect", "--json").json["assumptions"]
    )
    assert "encoding=signed" in said and "from the board alone" in said


@pytest.mark.parametrize("temperature", [0, 1])
@pytest.mark.slow
def test_nan_is_refused_and_minus_infinity_rules_a_move_out(temperature, ttt):
    save_oracle(wrong=np.nan)
    assert "finite" in ttt("certify", f"net.onnx:temperature={temperature}", status=2).err
    save_oracle(wrong=-np.inf)
    ttt("certify", f"net.onnx:temperature={temperature}", "--require", "perfect")


@pytest.mark.parametrize("said", ["", ",outputs=probabilities"])
def test_probabilities_get_no_second_softmax(said):
    save_oracle()
    chances = api.load(f"net.onnx:temperature=1{said}").probabilities(mover_view("....X...."))
    assert chances[0] == pytest.approx([0.25, 0, 0.25, 0, 0, 0, 0.25, 0, 0.25])
    assert (
        api.load("net.onnx:temperature=1,outputs=scores")
        .probabilities(mover_view("....X...."))
        .min()
        == 0
    )
    assert not api.certify("net.onnx:temperature=1,outputs=scores").unbeatable


def test_a_sampled_certificate_uses_its_seed(ttt):
    found = [
        ttt("certify", "win-or-block", "--sample", 20, "--seed", s, "--json").json
        for s in (1, 1, 2)
    ]
    assert found[0] == found[1] != found[2]


def test_dense_layers_of_any_names_in_a_checkpoint(ttt, dataset):
    torch.manual_seed(0)
    body = nn.Sequential(nn.Linear(18, 20), nn.Tanh(), nn.Linear(20, 7, bias=False), nn.Tanh())
    net = nn.ModuleDict({"policy": nn.Linear(7, 9), "body": body, "value": nn.Linear(7, 1)})
    state = dict(reversed(net.state_dict().items()))
    optimizer = torch.optim.Adam(net.parameters()).state_dict()
    torch.save({"epoch": 3, "optimizer": optimizer, "model": state}, "a.pt")
    boards = dataset.boards
    planes = torch.tensor(np.hstack([boards > 0, boards < 0])).float()
    scores = api.load("a.pt:activation=tanh").scores(boards)
    assert np.allclose(scores, net.policy(body(planes)).detach(), atol=1e-6)
    assert "activation=tanh  (" in ttt("match", "a.pt", "random", status=2).err

    torch.save({"online": state, "target": state}, "b.pt")
    assert "weights=online" in ttt("certify", "b.pt", status=2).err
    flat = {f"{net}.{name}": value for net in ("q", "q_target") for name, value in state.items()}
    torch.save(flat, "flat.pth")
    assert "weights=q_target" in ttt("certify", "flat.pth", status=2).err
    with zipfile.ZipFile("sb3.zip", "w") as archive:
        archive.write("flat.pth", "policy.pth")
    for spec in ("b.pt:weights=target", "flat.pth:weights=q", "sb3.zip:weights=q"):
        assert np.array_equal(api.load(spec, activation="tanh").scores(boards), scores)
    torch.save(state | nn.BatchNorm1d(7).state_dict(), "c.pt")
    assert "of no dense layer" in ttt("certify", "c.pt", status=2).err


@pytest.mark.slow
def test_the_articles_kind_of_file_still_exports(ttt):
    sizes = {"fc1": (9, 5), "fc2": (5, 5), "fc3": (5, 9)}
    torch.save(nn.ModuleDict({n: nn.Linear(*s) for n, s in sizes.items()}).state_dict(), "a.pth")
    ttt("export", "a.pth:activation=relu", "--out", "out")
    assert "can be exported" in ttt("export", "a.pth:activation=tanh", "--out", "out", status=2).err


@needs_inputs
def test_a_misread_net_names_the_encoding_that_plays_far_better(ttt):
    net = f"{CASES}/xo-input.pth:activation=relu"
    for command in (["certify", net], ["export", net, "--out", "out"]):
        assert "marks=signed" in ttt(*command, status=2).err
    found = ttt("certify", f"{net},encoding=signed", "--json").json
    assert found["mistakes"] == 808 and "marks=signed" in found["assumptions"][-1]
    found = ttt("certify", f"{net},encoding=xo", "--json").json
    assert (found["unbeatable"], found["mistakes"], len(found["assumptions"])) == (True, 663, 1)


def values_of(text):
    return {cell: value * 1e-7 for cell, (value, _) in NAIVE.moves(text).items()}


@pytest.mark.parametrize(
    "entry",
    [
        lambda t: (t.replace(".", " "), values_of(t)),
        lambda t: (str(tuple(t)), {cell + 1: value for cell, value in values_of(t).items()}),
        lambda t: (t, {str(divmod(cell, 3)): value for cell, value in values_of(t).items()}),
        lambda t: (t.lower(), [values_of(t).get(cell, 9) for cell in range(9)]),
    ],
)
def test_a_table_of_move_values_is_a_player(entry, ttt):
    Path("q.json").write_text(json.dumps({"alpha": 0.1, "q": dict(map(entry, NAIVE.positions()))}))
    assert "covers 4,520 of" in ttt("certify", "q.json", "--require", "perfect").err


def test_a_tables_gaps_and_other_readings_are_reported(ttt):
    def for_x(text):
        return {c: v if text.count(".") % 2 else -v for c, v in values_of(text).items()}

    Path("q.json").write_text(json.dumps({text: for_x(text) for text in NAIVE.positions()[:-1]}))
    said = ttt("certify", "q.json", status=2).err
    assert "covers 4,519 of" in said and "with values=x" in said
    for table, message in (
        ({"X........": 0.5}, "no value per move"),
        ({"X...": {"1": 0}}, "no board"),
    ):
        Path("q.json").write_text(json.dumps(table))
        assert message in ttt("certify", "q.json", status=2).err


def test_a_last_layer_named_for_its_values_is_kept(ttt):
    net = nn.ModuleDict({"fc1": nn.Linear(9, 9), "action_values": nn.Linear(9, 9)})
    torch.save(net.state_dict(), "a.pth")
    assert (
        "fc1, action_values" in ttt("analyze", "X........", "--player", "a.pth:activation=relu").err
    )


def test_a_file_of_several_tables_is_merged_or_refused(ttt):
    right = {text: NAIVE.moves(text) for text in NAIVE.positions()}
    right = {
        text: {c: int(c in NAIVE.optimal(text)) for c in moves} for text, moves in right.items()
    }
    sides = {
        side: {text: moves for text, moves in right.items() if text.count(".") % 2 == parity}
        for side, parity in (("X", 1), ("O", 0))
    }
    with open("a.json", "w") as file:
        json.dump(sides | {"settings": {"alpha": 0.1}}, file)
    ttt("certify", "a.json", "--require", "perfect")
    with open("a.json", "w") as file:
        json.dump({"N": {text: [0] * 9 for text in right}, "Q": right}, file)
    assert "table=" in ttt("certify", "a.json", status=2).err
    ttt("certify", "a.json:table=Q", "--require", "perfect")


def test_a_model_that_fails_under_other_encodings_is_certified_and_its_value_named():
    """It looks each cell up among two rows, so the 2 of `digits` is out of bounds."""
    nodes = [
        helper.make_node("Gather", ["table", "in"], ["out"]),
        helper.make_node("ReduceMax", ["out"], ["moves_left"], axes=[1]),
        helper.make_node("Neg", ["moves_left"], ["value"]),
    ]
    graph = helper.make_graph(
        nodes,
        "lookup",
        [helper.make_tensor_value_info("in", TensorProto.INT64, ["n", 9])],
        [helper.make_tensor_value_info(n.output[0], TensorProto.FLOAT, None) for n in nodes],
        [numpy_helper.from_array(np.zeros(2, dtype=np.float32), "table")],
    )
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    onnx.save(model, "net.onnx")
    found = api.certify("net.onnx")
    assert found.mistakes == 3191 and "output value is read" in " ".join(found.assumptions)


def test_a_last_output_for_passing_is_dropped_when_stated(ttt, dataset):
    net = nn.Linear(9, 10)
    torch.save(net.state_dict(), "a.pth")
    assert "pass=last" in ttt("certify", "a.pth", status=2).err
    expected = net(torch.tensor(dataset.boards).float()).detach()[:, :9]
    for player in ("a.pth", net):
        found = api.load(player, **{"pass": "last", "encoding": "signed"}).scores(dataset.boards)
        assert np.allclose(found, expected, atol=1e-6)


@needs_inputs
@pytest.mark.parametrize(
    ("case", "options", "mistakes"),
    [
        ("two-nets.pth", "weights=q_net,activation=relu", 93),
        ("ppo.pth", "activation=tanh", 1502),
        ("tanh.pth", "activation=tanh", 0),
        ("pass.onnx", "pass=last", 76),
    ],
)
def test_the_shared_nets_stop_until_they_are_described(case, options, mistakes, ttt):
    path = INPUTS / "logs-and-nets" / case
    assert options.partition(",")[0] in ttt("certify", path, status=2).err
    assert api.evaluate(f"{path}:{options}").parts["all"]["mistakes"] == mistakes


@pytest.mark.parametrize(("name", "way_in"), [("a.keras", "onnx"), ("a.js", "adapter")])
def test_other_frameworks_are_pointed_to_their_way_in(name, way_in, ttt):
    Path(name).write_text("")
    assert way_in in ttt("certify", name, status=2).err
