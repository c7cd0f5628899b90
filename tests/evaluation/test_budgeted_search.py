"""The budgeted search and the metrics without a table, checked on games that have one."""

from random import Random

import numpy as np
import pytest

from pipeline import api
from pipeline.api import Game
from pipeline.dataset.dataset import make_dataset
from pipeline.evaluation.accuracy import measure_accuracy
from pipeline.evaluation.certify import determinism
from pipeline.game.boards import has_line, is_finished
from pipeline.game.notation import cells_played, mover_view, replay
from pipeline.game.policy import Traits
from pipeline.reporting.text import explain
from pipeline.search.tables.solver import solve
from tests.support import TOLERANCES, label_config, positions_config, split_config, without_tables

DRAWN, WON = Game.parse("4x5k4-gravity"), Game.parse("4x4k3-gravity")
MISERE = Game.parse("4x4k4-gravity-misere")  # which the second player wins


class Flawed:
    """It makes every optimal move, but with `length` stones down, any legal one."""

    traits = Traits()

    def __init__(self, game, length):
        self.game, self.length, self.solution = game, length, solve(game)

    def scores(self, boards):
        is_careless = np.count_nonzero(boards, axis=1, keepdims=True) == self.length
        return (self.solution.moves(boards).optimal | is_careless).astype(np.float32)


@pytest.mark.parametrize(
    ("game", "length"), [(DRAWN, 6), (DRAWN, 13), (DRAWN, 18), (WON, 6), (MISERE, 7)]
)
def test_a_game_that_it_finds_is_real(game, length):
    player = api.PolicyPlayer(Flawed(game, length))
    with without_tables():
        found = api.certify(player, sample=5)
    assert found.unbeatable is False and found.budget and found.failure_chance is None
    assert (found.seat, found.losing_move) == (("first", "second")[length % 2], length + 1)
    boards = np.concatenate(
        [mover_view(b) for b in ["." * game.cells, *replay(game, found.losing_line)]]
    )
    assert is_finished(game, boards).tolist() == [False] * len(found.losing_line) + [True]
    its_turns = slice(length % 2, len(found.losing_line), 2)
    possible = player.possible_moves(boards[its_turns])
    assert possible[
        np.arange(len(possible)), cells_played(game, found.losing_line)[its_turns]
    ].all()
    values = solve(game).moves(boards[: length + 2]).value
    assert -values[-1] < (game != DRAWN) <= values[-2]


@pytest.mark.parametrize("budget", [1, 50, 2000])
def test_finding_nothing_is_no_proof(budget):
    player = api.PolicyPlayer(Flawed(DRAWN, None))
    with without_tables():
        found = api.certify(player, sample=5, budget=budget)
    assert (found.unbeatable, found.perfect, found.exploitability) == (None, False, None)
    assert budget * 0.5 < found.walked <= 2 * budget and found.mistakes == 0
    assert "no proof" in explain(found)[0]


def test_metrics_and_kinds_of_mistake_are_the_tables():
    settings = (positions_config(store="games", per_length=60), label_config(), split_config())
    policy = api.load("random", game=DRAWN).policy
    expected = measure_accuracy(policy, make_dataset(DRAWN, *settings, 0), TOLERANCES)
    with without_tables():
        found = measure_accuracy(policy, make_dataset(DRAWN, *settings, 0), TOLERANCES)
    assert found.kinds == expected.kinds and len(found.kinds) == 6
    shared = found.parts["test"].keys() - {"by_length"}
    assert "fastest" not in shared and "optimal_decisive" in shared
    assert all(found.parts["test"][name] == expected.parts["test"][name] for name in shared)


def test_grading_fewer_training_rows_leaves_the_test_as_it_is():
    settings = (positions_config(store="games", per_length=60), label_config(), split_config())
    data, policy = make_dataset(DRAWN, *settings, 0), api.load("random", game=DRAWN).policy
    whole, thin = (
        measure_accuracy(policy, each, TOLERANCES).parts
        for each in (data, data.with_training_rows(300))
    )
    assert thin["test"] == whole["test"] and thin["train"]["positions"] == 300
    assert thin["all"]["optimal"] == pytest.approx(whole["all"]["optimal"], abs=0.03)


def test_a_sample_from_games_does_not_speak_for_all_positions():
    data = api.dataset("positions.store=games", "positions.per_length=30")
    found = api.evaluate("win-or-block", data)
    assert found.parts["all"]["positions"] < 300
    assert (found.certificate.mistakes, found.certificate.positions) == (467, 4520)


def test_a_secretly_random_bot_is_beaten_although_it_repeats_no_game(monkeypatch):
    monkeypatch.setattr(determinism, "_MAX_REPLAYS", 1)
    hidden = Random(0)

    def bot(board):
        return hidden.choice([column for column in range(5) if board[column] == "."]) + 1

    with without_tables():
        found = api.certify(bot, game=DRAWN, sample=1)
    last = mover_view(replay(DRAWN, found.losing_line)[-1])
    assert found.unbeatable is False and found.uses_chance
    assert has_line(DRAWN, last, -1)[0] and len(found.losing_line) % 2 == (found.seat == "second")
