"""Classes that a net cannot tell apart are asked about once, with the same result."""

from dataclasses import replace

import numpy as np
import pytest

from pipeline.api import Game, PolicyPlayer
from pipeline.evaluation.exact import exact_metrics
from pipeline.game.boards import board_keys, example_boards
from pipeline.nets.net import build_net
from pipeline.nets.policy import NetPolicy
from tests.support import ARCHITECTURES, GRAPH, LIVE, built_in


@pytest.mark.parametrize(
    ("name", "count"),
    [("3x3k3", 8), ("4x4k4", 32), ("5x5k5", 32), ("4x4k3", 8), ("4x5k4", 4), ("4x4k4-gravity", 2)],
)
def test_they_keep_the_lines(name, count):
    game = Game.parse(name)
    lines = set(map(frozenset, game.lines.tolist()))
    assert len(game.line_group[0]) == count
    for order in game.line_group[0]:
        assert set(map(frozenset, order[game.lines].tolist())) == lines


@pytest.mark.parametrize("architecture", [*ARCHITECTURES, LIVE, GRAPH], ids=lambda a: a.kind)
def test_only_nets_that_have_them_say_so(architecture):
    game = Game(4, 4, 4)
    net, boards = build_net(game, architecture), example_boards(game)
    for weights in net.module.parameters():
        weights.data += 0.1 * weights.data.flip(-1).sin()
    policy = NetPolicy(net)
    scores = policy.scores(boards)
    has_them = all(
        np.allclose(policy.scores(boards[:, order]), scores[:, order], atol=1e-4)
        for order in game.line_group[0]
    )
    assert policy.traits.knows_lines_only == has_them


@pytest.mark.slow
@pytest.mark.parametrize("name", ["4x4k4", "4x4k4-misere"])
def test_the_metrics_are_those_of_every_class(name):
    policy = NetPolicy(
        build_net(Game.parse(name), built_in("line", 6, 2, shared=False))
    ).in_float64()
    merged = exact_metrics(PolicyPlayer(policy), None, 0)
    policy.traits = replace(policy.traits, knows_lines_only=False)
    assert merged == exact_metrics(PolicyPlayer(policy), None, 0)
    assert merged["positions"] == 9_062_619 and merged["mistakes"] > 100_000


@pytest.mark.parametrize("architecture", [LIVE, GRAPH], ids=lambda a: a.kind)
@pytest.mark.parametrize("name", ["3x4k3", "3x4k4"])
def test_boards_with_the_same_live_lines_are_asked_about_once(name, architecture, monkeypatch):
    policy, asked = NetPolicy(build_net(Game.parse(name), architecture)).in_float64(), []
    predict = policy.predict
    monkeypatch.setattr(policy, "predict", lambda b: asked.append(len(b)) or predict(b))
    merged, few = exact_metrics(PolicyPlayer(policy), None, 0), sum(asked)
    policy.traits = replace(policy.traits, knows_live_lines_only=False)
    assert merged == exact_metrics(PolicyPlayer(policy), None, 0) and merged["mistakes"]
    assert few < sum(asked) - few


@pytest.mark.parametrize("cells", [9, 33, 34, 40])
def test_keys_are_exact(cells):
    boards = np.random.default_rng(0).integers(-1, 2, (50, cells)).astype(np.int8)
    boards[0], boards[1] = 1, -1
    exact = [sum(int(mark) * 3**place for place, mark in enumerate(board)) for board in boards]
    assert board_keys(boards).tolist() == exact
