"""`puct` and `minimax:depth=N`, against plain recursions on OpenSpiel's tree."""

from math import sqrt
from random import Random

import numpy as np
import pytest

from pipeline import api
from pipeline.api import Game
from pipeline.game.notation import board_texts
from pipeline.search.oracle import look_ahead, searched_scores
from tests.naive import as_boards
from tests.peer import open_nodes, tree

GAMES = [Game(), Game(misere=True), Game(3, 4, 3, gravity=True)]
WEIGHTS = np.random.default_rng(0).normal(size=(12, 13))


def net(boards):
    outputs = (boards + 0.3) @ WEIGHTS[: boards.shape[1]]
    return outputs[:, : boards.shape[1]], np.tanh(outputs[:, -1])


def plain_puct(game, root, simulations):
    """One tree, by recursion. Gives the root's visits by move."""
    nodes, edges = tree(game), {}

    def simulate(path, text):
        if not nodes[text].children:
            return nodes[text].outcome[0]
        if path not in edges:
            (scores,), (value,) = net(as_boards([text]))
            cells = np.flatnonzero(game.legal_moves(as_boards([text])))
            priors = np.exp(scores[cells]) / np.exp(scores[cells]).sum()
            names = [game.move_names[cell] for cell in cells]
            edges[path] = {move: [p, 0, 0.0] for move, p in sorted(zip(names, priors, strict=True))}
            return value
        reach = 1.25 * sqrt(1 + sum(visits for _, visits, _ in edges[path].values()))
        bounds = {m: w / max(n, 1) + reach * p / (1 + n) for m, (p, n, w) in edges[path].items()}
        move = max(bounds, key=bounds.get)
        value = -simulate((*path, move), nodes[text].children[move])
        edges[path][move][1:] = edges[path][move][1] + 1, edges[path][move][2] + value
        return value

    for _ in range(simulations + 1):
        simulate((), root)
    return {move: visits for move, (_, visits, _) in edges[()].items()}


@pytest.mark.parametrize("game", GAMES, ids=str)
def test_puct_searches_as_a_single_tree_does(game):
    texts = Random(0).sample(list(open_nodes(game)), 25)
    player = api.load("puct", net=net, board="array", simulations=40, game=game)
    visits = player.scores(as_boards(texts))[:, game.stacks].sum(axis=2).astype(int)
    for text, row in zip(texts, visits, strict=True):
        expected = plain_puct(game, text, 40)
        assert {move: row[move - 1] for move in expected} == expected and row.sum() == 40


def test_search_mends_a_net_without_values_and_is_certified(ttt):
    few, many = (
        ttt("certify", f"puct:net=logistic:games=30,simulations={n}", "--json").json
        for n in (1, 150)
    )
    assert few["mistakes"] == api.certify("logistic:games=30").mistakes > 5 * many["mistakes"]
    assert not many["uses_chance"] and many["exploitability"] is not None


def test_a_nets_search_does_not_change_with_the_batch(dataset):
    player, boards = api.load("puct:simulations=30"), dataset.boards[::40]
    alone = np.concatenate([player.scores(board[None]) for board in boards[:40]])
    assert np.array_equal(player.scores(boards)[:40], alone)
    assert api.certify(player).unbeatable


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("puct:simulations=0", "from 1"),
        ("puct:net=nobody", "no player"),
        ("puct:net=random:temperature=1", "no temperature"),
        ("minimax:depth=0", "1 to"),
    ],
)
def test_bad_options(ttt, spec, message):
    assert message in ttt("certify", spec, status=2).err


@pytest.mark.parametrize("game", GAMES, ids=str)
@pytest.mark.parametrize("depth", [1, 2, 3, 5])
def test_a_shallow_minimax_sees_just_its_depth(game, depth):
    nodes = tree(game)

    def value(text, left):
        if not nodes[text].children:
            return nodes[text].outcome[0]
        return (
            max(-value(child, left - 1) for child in nodes[text].children.values()) if left else 0
        )

    boards = as_boards(Random(0).sample(list(open_nodes(game)), 150))
    seen = look_ahead(game, boards, depth)
    assert np.array_equal(seen.scores, searched_scores(game, boards, depth))
    for text, values, legal in zip(board_texts(boards), seen.values, seen.legal, strict=True):
        found = {game.move_names[cell]: values[cell] for cell in np.flatnonzero(legal)}
        assert found == {m: -value(child, depth - 1) for m, child in nodes[text].children.items()}


def test_a_shallow_minimax_plays_connect_four():
    assert api.match("minimax:depth=2", "random", games=20, game="connect4").a_wins >= 15
