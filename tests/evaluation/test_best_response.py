"""Exploitability and the chance of failure, against OpenSpiel and a plain recursion."""

from functools import cache
from math import prod

import numpy as np
import pyspiel
import pytest

from pipeline import api
from pipeline.api import Game
from pipeline.reporting.text import certificate_text
from tests.naive import as_boards
from tests.peer import load_peer, open_nodes, state_after, text_of, tree

WEIGHTS = np.random.default_rng(0).normal(size=(12, 12)).astype(np.float32)


def linear(boards):
    return (boards + 0.3) @ WEIGHTS[: boards.shape[1], : boards.shape[1]]


def chances_of(player):
    """By board and by move's name."""
    game = player.policy.game
    rows = player.probabilities(as_boards(open_nodes(game)))[:, game.stacks].sum(axis=2)
    return dict(zip(open_nodes(game), [dict(enumerate(row, 1)) for row in rows], strict=True))


def openspiels_exploitability(player):
    peer, chances, table = load_peer(player.policy.game), chances_of(player), {}

    def visit(state):
        if not state.is_terminal():
            probabilities = chances[text_of(state)]
            table[state.information_state_string()] = [
                (action, probabilities[action + 1]) for action in state.legal_actions()
            ]
            for action in state.legal_actions():
                visit(state.child(action))

    visit(peer.new_initial_state())
    return pyspiel.exploitability(peer, table)


def failure_chance(player, seat):
    game, chances = player.policy.game, chances_of(player)
    nodes = tree(game)
    target = nodes["." * game.cells].outcome[0] * (1 - 2 * seat)

    @cache
    def fails(text):
        node = nodes[text]
        if not node.children:
            return {"XO"[seat]: 1, None: 0}.get(node.winner, -1) < target
        after = {move: fails(child) for move, child in node.children.items()}
        if len(node.moves) % 2 != seat:
            return max(after.values())
        return sum(chances[text][move] * chance for move, chance in after.items())

    return fails("." * game.cells)


PLAYERS = [("random", {}), ("win-or-block", {}), (linear, {"temperature": 0.7, "board": "array"})]


@pytest.mark.parametrize(("player", "options"), PLAYERS)
@pytest.mark.parametrize(
    "game",
    [
        "3x3k3-gravity",
        "2x3k2",
        "2x4k3-gravity-misere",
        pytest.param("3x3k3", marks=pytest.mark.slow),
    ],
)
def test_exploitability_is_openspiels(game, player, options):
    loaded = api.load(player, game=game, **options)
    assert api.certify(loaded).exploitability == pytest.approx(openspiels_exploitability(loaded))


@pytest.mark.parametrize(("player", "options"), PLAYERS)
@pytest.mark.parametrize("game", ["3x3k3", "3x3k3-misere", "3x4k3-gravity"])
def test_failure_chance_and_the_likely_loss(game, player, options):
    loaded = api.load(player, game=game, **options)
    found, chances = api.certify(loaded), chances_of(loaded)
    expected = {"first": failure_chance(loaded, 0), "second": failure_chance(loaded, 1)}
    assert found.failure_chance == pytest.approx(expected)
    loss, peer = found.likely_loss, load_peer(Game.parse(game))
    seat = int(loss.seat == "second")
    assert state_after(peer, loss.line).returns()[seat] < found.value * (1 - 2 * seat)
    turns = range(seat, len(loss.line), 2)
    steps = [chances[text_of(state_after(peer, loss.line[:n]))][loss.line[n]] for n in turns]
    assert loss.chance == pytest.approx(prod(steps)) and len(found.losing_line) <= len(loss.line)


@pytest.mark.parametrize(
    ("player", "first", "second"),
    [("win-or-block", 7 / 15, 89 / 96), ("random", 887 / 945, 191 / 192), ("minimax", 0, 0)],
)
def test_known_chances(ttt, player, first, second):
    found = ttt("certify", player, "--json").json
    assert found["failure_chance"] == pytest.approx({"first": first, "second": second})


def test_a_nearly_greedy_net_is_told_how_small_its_risk_is():
    found = api.certify("minimax:temperature=0.005")
    assert 0 < found.likely_loss.chance <= max(found.failure_chance.values()) < 1e-80
    assert found.unbeatable is False and len(found.losing_line) == 5
    assert f"{found.likely_loss.chance:.1e}" in certificate_text(found)


def test_unknown_chances_are_null(monkeypatch):
    assert api.certify("mcts:iterations=5").exploitability is None
    monkeypatch.setattr("pipeline.evaluation.certify.plan._MAX_MOVES_WHEN_SAMPLING", 50)
    found = api.certify("random", sample=20)
    assert found.failure_chance is None and "--exhaustive" in certificate_text(found)
