"""What makes training quicker gives the same numbers as the plain way."""

from copy import deepcopy

import numpy as np
import pytest
import torch

from pipeline.game.rules import Game
from pipeline.nets.architecture import Architecture
from pipeline.nets.net import build_net
from pipeline.nets.policy import NetPolicy
from pipeline.training.optimizers import make_optimizer, take_step
from pipeline.training.remembering import RememberingPolicy
from tests.naive import NAIVE, as_boards
from tests.support import train_config

BOARDS = as_boards(sorted(NAIVE.positions())[::9])


def cnn(value):
    options = {"width": 5, "depth": 2, "encoding": "planes", "value": value}
    return build_net(Game(), Architecture("cnn", options))


@pytest.mark.parametrize("name", ["adamw", "sgd", "muon"])
def test_a_step_equals_the_optimizers_own(name):
    ours = cnn(value=True).module
    theirs = deepcopy(ours)
    for net, step in ((ours, take_step), (theirs, lambda optimizer: optimizer.step())):
        optimizer = make_optimizer(net, train_config(optimizer=name))
        for count in range(6):
            optimizer.zero_grad()
            optimizer.param_groups[0]["lr"] = 0.01 * (count + 1)
            scores, values = net(torch.tensor(BOARDS).float())
            is_whole = name == "sgd" or count % 3  # else the value head gets no gradient
            (scores.square().mean() + (values.mean() if is_whole else 0)).backward()
            step(optimizer)
    assert all(map(torch.equal, ours.parameters(), theirs.parameters()))


@pytest.mark.parametrize("value", [False, True])
def test_remembered_answers_are_the_nets_and_are_not_asked_for_again(value):
    net, rng, asked = cnn(value), np.random.default_rng(0), []
    scores, values = NetPolicy(net).predict(BOARDS)
    policy = RememberingPolicy(net)
    net.module.register_forward_pre_hook(lambda _, given: asked.append(len(given[0])))
    for count in (1, 100, 100, len(BOARDS), 50):
        rows = rng.permutation(len(BOARDS))[:count]
        found = policy.predict(BOARDS[rows])
        assert np.allclose(found[0], scores[rows], atol=1e-6)
        assert np.allclose(found[1], values[rows], atol=1e-6) if value else found[1] is None
    assert sum(asked) == len(BOARDS)
