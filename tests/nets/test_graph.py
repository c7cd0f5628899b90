import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pipeline.api import Game
from pipeline.game.boards import symmetric_copies
from pipeline.nets.net import build_net
from pipeline.nets.policy import NetPolicy
from pipeline.search.tables.solver import solve
from tests.support import GRAPH


def with_random_embeddings(game, seed):
    net = build_net(game, GRAPH, seed)
    with torch.no_grad():
        for weights in (net.module.embed.weight, net.module.room):
            weights.normal_(generator=torch.Generator().manual_seed(seed))
    return net


def some_boards(game, seed):
    return np.random.default_rng(seed).choice([-1, 0, 0, 1], (12, game.cells)).astype(np.int8)


def one_by_one(net, board):
    """The net as the manual describes it, with no batch and no edge lists."""
    game, module = net.game, net.module
    empty = np.flatnonzero(board == 0)
    lines = [line for line in game.lines if not {1, -1} <= set(board[line])]
    lacks = torch.zeros(len(lines), 4, 2, dtype=torch.float64)
    for row, line in enumerate(lines):
        for column, side in enumerate((1, -1)):
            if -side not in board[line] and 0 in board[line]:
                lacks[row, min(sum(board[line] == 0), 4) - 1, column] = 1
    lacks = lacks.flatten(1)
    on = torch.tensor([[cell in line for cell in empty] for line in lines]).double()
    on = on.reshape(len(lines), len(empty))
    state = module.embed(torch.cat([on.T @ lacks, module.places[empty]], 1))
    spots = [divmod(cell, game.columns) for cell in empty]
    room = [sum(max(abs(r - s), abs(c - d)) == 1 for s, d in spots) / 4 for r, c in spots]
    state = state + torch.tensor(room)[:, None] * module.room
    for each in module.rounds:
        messages = (each.line(on @ state) + module.facts(lacks)).relu()
        received = each.from_lines(on.T @ messages) + each.from_board(messages.sum(0) / 4)
        state = state + each.out((received + each.from_cell(state)).relu())
    return module.head(state)[:, 0]


@pytest.mark.parametrize("name", ["3x3k3", "4x5k4", "2x6k5"])
def test_scores_and_gradients_are_those_of_each_board_alone(name):
    game = Game.parse(name)
    net, boards = with_random_embeddings(game, 1), some_boards(game, 1)
    weights = list(net.module.double().parameters())
    together = net.module(torch.tensor(boards).double())[torch.tensor(boards == 0)]
    alone = torch.cat([one_by_one(net, board) for board in boards])
    assert torch.allclose(together, alone)
    gradients = (torch.autograd.grad(each.sin().sum(), weights) for each in (together, alone))
    assert all(map(torch.allclose, *gradients))


@given(st.integers(1, 6), st.integers(5, 6), st.integers(2, 5), st.integers(0, 999))
def test_it_is_symmetric(rows, columns, k, seed):
    game = Game(rows, columns, k)
    policy, boards = NetPolicy(with_random_embeddings(game, seed)), some_boards(game, seed)
    expected = symmetric_copies(game, policy.scores(boards))
    assert np.allclose(
        policy.scores(symmetric_copies(game, boards)), expected, atol=1e-2, rtol=1e-3
    )


@pytest.mark.slow
def test_only_the_neighbours_tell_some_right_moves_from_wrong_ones():
    game = Game(4, 5, 4)
    board = np.array([[{"X": 1, "O": -1, ".": 0}[c] for c in ".O.XX..O....O..XX.O."]], np.int8)
    right = solve(game).moves(board).optimal
    net = with_random_embeddings(game, 0)

    def gaps():
        scores = NetPolicy(net).in_float64().scores(board)
        return np.abs(scores[right][:, None] - scores[(board == 0) & ~right]).min(axis=1)

    assert gaps().min() > 1e-3
    net.module.room.data.zero_()
    assert gaps().max() < 1e-6


def test_a_batch_may_have_no_live_line():
    net = with_random_embeddings(Game(), 0)
    board = np.array([1, -1, 1, 1, -1, -1, -1, 1, 0], dtype=np.int8)
    scores = net.module.double()(torch.tensor(board[None]).double())
    assert torch.allclose(scores[0, 8:], one_by_one(net, board))
    scores.sum().backward()
    assert not net.module.facts.weight.grad.any()
