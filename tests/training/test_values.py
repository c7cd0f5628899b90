"""Values: in labels, in nets, in other people's nets, and as a target of their own."""

import shutil
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import numpy as np
import onnxruntime
import pandas
import pytest
import torch
from torch import nn

from pipeline import api
from pipeline.api import Game
from pipeline.game.notation import board_texts
from pipeline.nets.file import load_net, save_net
from pipeline.nets.net import build_net
from pipeline.nets.policy import NetPolicy
from pipeline.training.data import Examples
from pipeline.training.fit import Recipe, fit
from pipeline.training.losses import make_loss
from tests.naive import NAIVE, as_boards
from tests.peer import open_nodes, tree
from tests.support import ARCHITECTURES, FIXTURES, GRAPH, LIVE, QUIET, TOY, read, train_config


def test_labels_carry_exact_values_last(ttt):
    ttt("enumerate")
    ttt("label", "labels=mcts", "labels.iterations=5")
    table = pandas.read_parquet("data/labels.parquet")
    assert list(table)[2:] == ["value", "move_values", "move_distances"]
    for row in table[::7].itertuples():
        moves = NAIVE.moves(row.board)
        assert row.value == NAIVE.outcome(row.board)[0]
        pairs = list(zip(row.move_values, row.move_distances, strict=True))
        assert pairs == [moves.get(cell, (-2, 0)) for cell in range(9)]


def test_labels_without_values_still_train_a_value_head(ttt):
    shutil.copytree(FIXTURES / "v1", "root")
    keys = ["root=root", "game=2x3k3", "model=mlp", "model.value=true", *QUIET]
    ttt("train", *keys, "train.epochs=3")
    ttt("evaluate", *keys)
    assert read("root/reports/evaluation.json")["nets"]["mlp"]["train"]["value_accuracy"] > 0.95


def test_values_need_the_solver(ttt):
    for key in ("model.value=true", "train.loss=move_values"):
        assert "solver" in ttt("run", "game=7x7k4", "labels=mcts", "model=mlp", key, status=2).err


@pytest.mark.parametrize(
    "architecture", [*ARCHITECTURES[:4], *ARCHITECTURES[5:], LIVE, GRAPH], ids=lambda a: a.kind
)
def test_any_built_in_net_learns_values(architecture, dataset):
    valued = replace(architecture, options=architecture.options | {"value": True})
    boards, exact = dataset.boards, dataset.values
    plain, start = (
        NetPolicy(build_net(Game(), each)).predict(boards) for each in (architecture, valued)
    )
    assert plain[1] is None and np.array_equal(plain[0], start[0])
    examples = Examples.of(boards, dataset.labelling, np.ones(len(boards)))
    save_net(
        fit(Recipe(Game(), valued, train_config(epochs=4, weight_decay=0)), examples).net,
        Path("net"),
    )
    values = NetPolicy(load_net(Path("net"))).predict(boards)[1]
    assert np.square(values - exact).mean() < 0.97 * exact.var()


@pytest.mark.slow
def test_the_mlp_gets_every_value_right(ttt):
    ttt("run", "model=mlp", "model.value=true", "split=all", "train.epochs=60", "tracking=false")
    found = read("reports/evaluation.json")["nets"]["mlp"]["all"]
    assert (found["positions"], found["wrong_values"]) == (4520, 0)
    assert "Value accuracy," in Path("reports/report.html").read_text()


def test_the_loss_on_move_values():
    scores, illegal = torch.tensor([[0.0, np.log(3), 9]]), torch.tensor([[False, False, True]])
    loss = make_loss("move_values")(scores, illegal, torch.tensor([[0.0, 1, -2]]))
    assert loss.item() == pytest.approx(-(np.log(0.5) + np.log(0.75)) / 2)


@pytest.mark.parametrize("key", ["train.loss=move_values", "model.value=true"])
@pytest.mark.slow
def test_values_are_graded_alike_from_the_net_and_its_export(ttt, key):
    ttt("run", "model=mlp", "model.width=64", key, "train.epochs=5", *QUIET)
    ttt("export", "checkpoints/mlp.safetensors", "--out", "out")
    texts = NAIVE.positions()
    session = onnxruntime.InferenceSession("out/policy.onnx")
    assert [output.name for output in session.get_outputs()] == ["scores", "move", "value"]
    values = session.run(["value"], {"board": as_boards(texts).astype(np.float32)})[0]
    right = np.mean(values.round() == [NAIVE.outcome(text)[0] for text in texts])
    graded = ttt("grade", "checkpoints/mlp.safetensors", "out/policy.onnx:value=value", "--json")
    shares = [line["value_accuracy"] for line in graded.lines]
    shares.append(read("reports/evaluation.json")["nets"]["mlp"]["all"]["value_accuracy"])
    assert shares == pytest.approx([right] * 3, abs=1e-3) and 0.7 < right < 1
    assert "one number" in ttt("certify", "out/policy.onnx:value=scores", status=2).err


class Knowing(nn.Module):
    """Its values are exact up to length 4, as `written`, and then all a draw."""

    def __init__(self, written=lambda value, text: value):
        super().__init__()
        self.written = written

    def forward(self, boards):
        texts = board_texts(boards.numpy().astype(np.int8))
        values = [NAIVE.outcome(text)[0] * (text.count(".") >= 5) for text in texts]
        return boards * 0, torch.tensor(
            [[self.written(*each)] for each in zip(values, texts, strict=True)]
        )


def test_a_modules_values_are_graded_by_length(dataset):
    rows = api.evaluate(Knowing(), dataset).by_length()
    late = [text for text in NAIVE.positions() if text.count(".") == 3]
    assert [row["value_accuracy"] for row in rows[:5]] == [1] * 5
    assert rows[6]["wrong_values"] == sum(NAIVE.outcome(text)[0] != 0 for text in late)
    for_x = Knowing(lambda value, text: (1 + value * (1 if text.count(".") % 2 else -1)) / 2)
    assert api.evaluate(for_x, dataset, value_for="x", value_of_loss=0).by_length() == rows


def test_the_shipped_traps_reach_the_proven_best(ttt):
    ttt("certify", "traps", "--require", "perfect")
    seats = api.match("traps", "random", games=2).by_seat.values()
    assert [seat.exact[0] for seat in seats] == [Fraction(191, 192), Fraction(866, 945)]


@pytest.mark.parametrize(
    ("name", "opponent"),
    [
        ("3x3k3", "random"),
        ("3x3k3-misere", "logistic:games=20,temperature=1"),
        ("3x3k3-gravity", "td:games=30"),
    ],
)
def test_trap_labels_are_the_best_optimal_moves(name, opponent):
    game = Game.parse(name)
    data = api.dataset("labels=traps", f"labels.opponent='{opponent}'", game=game)
    nodes, texts, memo = tree(game), list(open_nodes(game)), {}
    replies = api.load(opponent, game=game).probabilities(as_boards(texts))
    replies = dict(zip(texts, replies[:, game.stacks].sum(axis=2), strict=True))

    def options(text, mark):
        node = nodes[text]
        optimal = [m for m, (value, _) in node.outcomes.items() if value == node.outcome[0]]
        return {move: wins(node.children[move], mark) for move in optimal}

    def wins(text, mark):
        node = nodes[text]
        if not node.children:
            return node.winner == mark
        if (text, mark) not in memo and "XO"[len(node.moves) % 2] == mark:
            memo[text, mark] = max(options(text, mark).values())
        elif (text, mark) not in memo:
            after = node.children.items()
            memo[text, mark] = sum(replies[text][m - 1] * wins(child, mark) for m, child in after)
        return memo[text, mark]

    for text, label in zip(board_texts(data.boards), data.labels, strict=True):
        chances = options(text, "XO"[len(nodes[text].moves) % 2])
        best = [move for move, chance in chances.items() if chance > max(chances.values()) - 1e-12]
        assert sorted(game.move_names[cell] for cell in np.flatnonzero(label)) == best


def test_traps_need_an_opponent_whose_chances_are_known(ttt):
    keys = ["labels=traps", "labels.opponent='mcts:iterations=2'", *TOY, *QUIET]
    assert "uses chance" in ttt("run", "game=2x3k3", *keys, status=2).err
