import numpy as np
import pytest

from pipeline import api
from pipeline.api import Game, InputError
from pipeline.dataset.sampling import sample_positions
from pipeline.evaluation.exact import exact_metrics, exact_metrics_on
from pipeline.game.boards import symmetric_copies
from pipeline.game.notation import mover_view
from pipeline.game.policy import top_moves
from pipeline.search.tables.solver import solve
from tests.support import REPO

SPECS = [
    "random",
    "win-or-block",
    "minimax",
    "minimax:moves=optimal,temperature=0.5",
    "mcts:iterations=20,playout=semi-random,greedy,start1=0.9",
    "td:games=200",
    "q:games=200,rule=sweep,states=moves",
    "logistic:games=20",
]


@pytest.mark.parametrize("game", [Game(), Game(3, 4, 3)], ids=str)
@pytest.mark.parametrize("spec", SPECS)
def test_every_player_keeps_the_contract(spec, game):
    player, boards = api.load(spec, game=game), sample_positions(game, 20, 0)[0]
    policy, before = player.policy, boards.copy()
    scores = policy.scores(boards)
    assert (scores.shape, scores.dtype) == (boards.shape, np.float32)
    assert np.isfinite(scores[boards == 0]).all()
    moves = player.moves(boards, np.random.default_rng(0))
    assert not boards[np.arange(len(boards)), moves].any()
    assert np.array_equal(boards, before)
    assert np.array_equal(api.load(spec, game=game).policy.scores(boards), scores)
    assert np.array_equal(policy.scores(boards), scores) != policy.traits.uses_chance
    if policy.traits.symmetric:
        assert np.array_equal(
            policy.scores(symmetric_copies(game, boards)), symmetric_copies(game, scores)
        )


@pytest.mark.parametrize(("spec", "pairs"), [("minimax", 7123), ("minimax:moves=optimal", 8863)])
def test_minimax_plays_the_fastest_or_any_optimal_move(spec, pairs, dataset):
    assert api.load(spec).possible_moves(dataset.positions.boards).sum() == pairs


def test_pretrained_is_small_and_always_fastest(dataset):
    policy, boards = api.load("pretrained").policy, dataset.positions.boards
    assert policy.traits.parameters <= 2025
    assert not (
        top_moves(Game(), boards, policy.scores(boards)) & ~solve(Game()).moves(boards).fastest
    ).any()


@pytest.mark.slow
def test_pretrained_makes_no_mistake_on_4x4():
    found = api.certify(api.load("pretrained", game=Game(4, 4, 4)))
    assert (found.positions, found.mistakes, found.unbeatable) == (9_062_619, 0, True)
    assert found.parameters <= 20_000


@pytest.mark.slow
def test_pretrained_makes_no_mistake_in_a_sample_of_4x5():
    """The proof takes too long for a test. The rings are what only `neighbours` can get right."""
    player = api.load("pretrained", game=Game(4, 5, 4))
    found = exact_metrics(player, 50_000, seed=1)
    assert found["positions"] > 500_000 and found["mistakes"] == 0
    assert player.policy.traits.parameters <= 50_000
    rings = [".O.XX..O....O..XX.O.", ".OXXX..O....O..XXOO."]
    boards = np.array([["O.X".index(mark) - 1 for mark in ring] for ring in rings], np.int8)
    assert exact_metrics_on(player, boards)["mistakes"] == 0


def test_a_shipped_net_plays_on_another_board():
    game, path = Game(3, 4, 3), REPO / "pipeline/players/pretrained/3x3k3.safetensors"
    named, from_file = (api.load(spec, game=game) for spec in ("pretrained:trained_on=3x3k3", path))
    assert np.array_equal(named.scores([[0] * 12]), from_file.scores([[0] * 12]))


def test_the_committed_teaching_sets_net_is_perfect():
    assert api.certify(api.load(str(REPO / "checkpoints/taught-line.safetensors"))).perfect


def test_the_greedy_switch_wins_then_blocks_without_a_search():
    player = api.load("mcts:iterations=1,greedy=true")
    boards = np.concatenate([mover_view("XX.OO...."), mover_view("XX.O.....")])
    assert player.probabilities(boards)[:, 2].tolist() == [1, 1]
    assert api.load("mcts:iterations=1").probabilities(boards)[:, 2].tolist() != [1, 1]


def test_a_bonus_steers_among_best_moves_and_is_corrected_on_a_bad_one():
    def choices(spec):
        policy = api.load(spec).policy
        return {int(policy.scores(mover_view("....X....")).argmax()) + 1 for _ in range(30)}

    assert choices("mcts") == {1, 3, 7, 9}
    assert choices("mcts:start3=10") == {3}
    assert choices("mcts:start2=10,iterations=20") == {2}
    assert choices("mcts:start2=10,iterations=5000") <= {1, 3, 7, 9}


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("minmax", "Did you mean minimax"),
        ("mcts:iteration=5", "Did you mean iterations"),
        ("mcts:iterations=0", "from 1 to"),
        ("mcts:iterations=1.5", "whole number"),
        ("mcts:exploration=nan", "a number"),
        ("mcts:start10=1", "cells run from 1 to 9"),
        ("random:depth=3", "no option depth"),
        ("random:temperature=-1", "temperature"),
        ("q:rule=sarsa", "textbook"),
        ("missing.safetensors", "no file"),
        ("py:nothing_here:move", "Importing nothing_here failed"),
        ("py:math", "py:MODULE:FUNCTION"),
        ("human", "ttt play"),
    ],
)
def test_a_bad_spec_names_its_cause(spec, message):
    with pytest.raises(InputError, match=message):
        api.load(spec)


def test_pretrained_is_perfect_under_misere():
    assert api.certify(api.load("pretrained", game=Game(misere=True))).perfect


@pytest.mark.slow
@pytest.mark.parametrize("name", ["5x5k4-gravity", "4x6k4-gravity"])
def test_pretrained_is_unbeatable_under_gravity(name):
    found = api.certify(api.load("pretrained", game=Game.parse(name)), sample=50)
    assert found.unbeatable and found.parameters <= 60_000
