"""`pipeline.api` on a caller's own arrays and modules."""

import importlib
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

from pipeline import api
from pipeline.runtime.usercode import local_imports
from tests.naive import NAIVE, as_boards
from tests.support import QUIET, TOY, make_dataset, read, without_tables

TEXTS = NAIVE.positions()[::7]
BOARDS = as_boards(TEXTS)


def test_solve_agrees_with_the_naive_solver():
    solved = api.solve(torch.tensor(BOARDS).float(), distances=True)
    for row, text in enumerate(TEXTS):
        moves = [NAIVE.moves(text).get(cell, (-2, 0)) for cell in range(9)]
        assert list(zip(solved.move_values[row], solved.move_distances[row], strict=True)) == moves
        assert np.flatnonzero(solved.optimal[row]).tolist() == NAIVE.optimal(text)
        assert solved.values[row] == NAIVE.outcome(text)[0]
    assert api.solve(BOARDS).move_distances is None and api.solve(BOARDS[:0]).values.shape == (0,)
    with pytest.raises(api.InputError, match="is finished"):
        api.solve(as_boards(["XXXOO...."]))


def test_solve_by_search_agrees_with_the_table():
    game = api.Game.parse("4x4k4-gravity")
    boards = make_dataset(game, "sample").boards[::10]
    by_table = api.solve(boards, game=game, distances=True)
    with without_tables():
        by_search = api.solve(boards, game=game, distances=True)
        assert api.solve(boards[:0], game=game).optimal.shape == (0, 16)
    assert all(np.array_equal(getattr(by_search, k), v) for k, v in vars(by_table).items())


def test_evaluate_takes_any_boards():
    def first_empty(board):
        return board.index(".") + 1

    texts = [*TEXTS, TEXTS[1]]
    mistakes = sum(text.index(".") not in NAIVE.optimal(text) for text in texts)
    for boards in (texts, as_boards(texts)):
        ((part, metrics),) = api.evaluate(first_empty, boards).parts.items()
        assert (part, metrics["positions"], metrics["mistakes"]) == ("all", len(texts), mistakes)


def test_arrays_pool_by_their_weights():
    boards = as_boards(["....X....", ".........", "....X...."])
    data = api.Dataset.from_arrays(boards, [0, 4, 2], weights=[3, 4, 1])
    assert np.array_equal(data.boards, boards[:2]) and data.weights.tolist() == [0.5, 0.5]
    assert data.labels[0, :3].tolist() == [0.75, 0, 0.25] and data.values.tolist() == [0, 0]
    columns = api.Dataset.from_arrays(np.zeros((1, 42)), [3], game="connect4")
    assert columns.labels.argmax() == 38


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"labels": [1, 9]}, "from 0 to 8"),
        ({"labels": [4, 0]}, "zero on every legal move"),
        ({"labels": -np.ones((2, 9))}, "negative"),
        ({"labels": np.ones((3, 9))}, r"shape \(3, 9\)"),
        ({"weights": [1, 0]}, "above 0"),
        ({"split": ["train", "val"]}, "one of train, validation, test"),
        ({"split": ["train", "test"]}, "Rows 0 and 1 have the same board"),
    ],
)
def test_bad_arrays_are_refused(arguments, message):
    with pytest.raises(api.InputError, match=message):
        api.Dataset.from_arrays(as_boards(2 * ["....X...."]), **{"labels": [0, 2]} | arguments)


def test_a_net_learns_the_habit_in_a_callers_arrays():
    data = api.Dataset.from_arrays(BOARDS, (BOARDS == 0).argmax(axis=1))
    net = api.train("model=mlp", "train.epochs=2", "split=holdout", *QUIET, data=data)
    test = read("reports/evaluation.json")["nets"]["mlp"]["test"]
    assert test["agreement"] > 0.9 and api.evaluate(net, data).parts["train"]["agreement"] > 0.95
    with pytest.raises(api.InputError, match="its own game, positions and labels"):
        api.train("labels=mcts", data=data)


def test_a_changed_net_is_saved_as_it_is_and_no_longer_called_held_out(dataset):
    player = api.train("model=mlp", "model.value=true", *TOY, *QUIET)
    scores, values = player.module(torch.tensor(BOARDS).float())[:2]
    assert np.allclose(player.scores(BOARDS), scores.detach(), atol=1e-5)
    assert np.allclose(player.values(BOARDS), values.detach().flatten().clip(-1, 1), atol=1e-5)
    api.save(player, "same.safetensors")
    assert api.evaluate("same.safetensors", dataset).held_out
    next(player.module.parameters()).data.mul_(2)
    api.save(player, "changed.safetensors")
    assert np.array_equal(api.load("changed.safetensors").scores(BOARDS), player.scores(BOARDS))
    assert [api.evaluate(p, dataset).held_out for p in (player, "changed.safetensors")] == [
        None
    ] * 2


def test_a_hook_that_breaks_equivariance_is_seen_by_the_certificate_and_not_saved():
    player = api.load("pretrained")
    player.module.register_forward_hook(lambda module, _, scores: scores + 1e3 * torch.eye(9)[7])
    chosen = player.probabilities(as_boards(NAIVE.positions()))
    pairs = zip(NAIVE.positions(), chosen, strict=True)
    mistakes = sum(not set(np.flatnonzero(p)) <= set(NAIVE.optimal(text)) for text, p in pairs)
    assert api.certify(player).mistakes == mistakes > 0
    with pytest.raises(api.InputError, match="gives other scores"):
        api.save(player, "hooked.safetensors")
    assert not Path("hooked.safetensors").exists()


def test_a_callers_own_module_is_saved_with_its_arguments(mine):
    with local_imports():
        module = importlib.import_module("mine").Plain(api.Game(), width=5)
    for player, arguments in ((module, {}), (nn.Linear(9, 9), {})):
        with pytest.raises(api.InputError, match="must build the whole net"):
            api.save(player, "own.safetensors", **arguments)
    api.save(module, "own.safetensors", width=5)
    loaded = api.load("own.safetensors", target="mine.Plain")
    assert np.array_equal(loaded.scores(BOARDS), api.load(module).scores(BOARDS))
    assert api.load(module).module is module


def test_a_player_without_a_net_says_so():
    player = api.load("random")
    for ask in (
        lambda: player.module,
        lambda: player.values(BOARDS),
        lambda: api.save(player, "a.safetensors"),
    ):
        with pytest.raises(api.InputError):
            ask()
