"""Teaching along the walk on a game without a table."""

from pathlib import Path

import numpy as np
import pandas
import pytest
import torch

from pipeline import api
from pipeline.api import Game
from pipeline.dataset.sampling import sample_positions
from pipeline.search.alphabeta.delays import TOO_SLOW, DelaySearch
from pipeline.search.tables.solver import solve
from pipeline.training.losses import margin
from tests.naive import as_boards
from tests.peer import load_peer, text_of
from tests.support import read, without_tables

SMALL = ["teach", "game=3x4k3-gravity", "teach.goal=unbeatable", "teach.steps=40", "tracking=false"]
SMALL += ["positions.store=sample"]  # as on a game that is really too large


@pytest.mark.parametrize("name", ["4x5k4-gravity", "4x4k3-gravity", "4x4k4-gravity-misere"])
def test_delays_agree_with_the_table_and_are_kept(name, monkeypatch):
    game = Game.parse(name)
    boards = sample_positions(game, 30, 0)[0]
    boards = boards[solve(game).moves(boards).value >= 0]
    by_length = [boards[np.count_nonzero(boards, axis=1) == n] for n in range(game.cells)]
    for _ in range(2):
        search = DelaySearch(game)
        for part in filter(len, by_length):
            exact = solve(game).moves(part)
            fastest = np.where(exact.fastest, exact.distances, 0).max(axis=1, keepdims=True)
            later = np.where(exact.value[:, None] > 0, (exact.distances - fastest) // 2, 0)
            delays, moves_left = search.delays(part)
            allowed = (moves_left[:, None] > 1) * 1 + (moves_left[:, None] > 3)
            assert (delays == np.where(exact.optimal & (later <= allowed), later, TOO_SLOW)).all()
            wins = (exact.value > 0) & (not game.misere)
            assert (moves_left == (fastest[:, 0] + 1) // 2)[wins].all()
        search.save()
        monkeypatch.setattr(DelaySearch, "_search", None)


def test_the_margin_loss():
    scores, illegal = torch.tensor([[2.0, 1.5, 0, 9]]), torch.tensor([[False] * 3 + [True]])
    p = scores[0, :3].softmax(0)
    for wanted, hinge in ((0.4, 0), (2, 0.3 * 1.5)):
        found = margin(scores, illegal, torch.tensor([[1 + wanted, 0.2, 0, 0]]))
        assert found.item() == pytest.approx(hinge - (p[0] + 0.2 * p[1]).log().item())


def wins_every_game(player, state):
    if state.is_terminal():
        return state.returns()[0] == 1
    actions = state.legal_actions()
    if state.current_player() == 0:
        actions = np.flatnonzero(player.probabilities(as_boards([text_of(state)]))) % 4
    return all(wins_every_game(player, state.child(action)) for action in actions)


@pytest.mark.slow
def test_a_taught_net_wins_every_game_that_openspiel_can_play(ttt):
    with without_tables():
        said = ttt(*SMALL).out
    found = read("reports/teaching.json")
    assert found["failures"] == 0 and found["certificate"]["smallest_lead"] >= 0.002
    assert "wins every game in which it moves first" in said
    player = api.load("checkpoints/taught-line.safetensors")
    assert wins_every_game(player, load_peer(player.policy.game).new_initial_state())


@pytest.mark.slow
def test_more_rounds_go_on_to_the_same_net(ttt):
    weak = [*SMALL, "teach.steps=1", "train.batch_size=4"]
    with without_tables():
        assert "budget ran out" in ttt(*weak, "teach.rounds=2").out
        assert "Resuming after round 2" in ttt(*weak, "teach.rounds=3").err
        ttt(*weak, "teach.rounds=3", "name=whole")
    last = "taught-line-epochs/round3.safetensors"
    assert Path("checkpoints", last).read_bytes() == Path("checkpoints/whole", last).read_bytes()


@pytest.mark.slow
def test_the_shipped_net_is_taught_a_position_of_connect_four(ttt):
    position = "teach.position=3246117513515211"
    ttt(
        "teach",
        "experiment=winner_small",
        position,
        "teach.steps=10",
        "teach.rounds=15",
        "tracking=false",
    )
    assert pandas.read_csv("reports/winner_small/teaching_rounds.csv").failures.iloc[-1] == 0
    net = "checkpoints/winner_small/taught-line.safetensors"
    ttt("certify", net, "--start", position[-16:], "--sample", 1, "--require", "unbeatable")
    with pytest.raises(api.InputError, match="no values"):
        api.load(net).values(np.zeros((1, 42)))
