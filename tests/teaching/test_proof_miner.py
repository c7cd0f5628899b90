"""Teaching along the walk on a game without a table."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas
import pytest
import torch

from pipeline import api
from pipeline.api import Game
from pipeline.dataset.sampling import sample_positions
from pipeline.game.policy import Traits
from pipeline.search.alphabeta.delays import TOO_SLOW, DelaySearch
from pipeline.search.tables.solver import solve
from pipeline.teaching import mining
from pipeline.teaching.proof_miner import ProofMiner
from pipeline.training.fit import Recipe
from pipeline.training.losses import margin
from tests.naive import as_boards
from tests.peer import load_peer, text_of
from tests.support import DEFAULTS, read, without_tables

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
    assert f"smallest margin of its move is {found['certificate']['smallest_lead']:.2g}." in said
    player = api.load("checkpoints/taught-line.safetensors")
    assert wins_every_game(player, load_peer(player.policy.game).new_initial_state())


@pytest.mark.slow
def test_more_rounds_go_on_to_the_same_net(ttt):
    weak = [*SMALL, "teach.steps=1", "train.batch_size=4"]
    with without_tables():
        assert "budget ran out" in ttt(*weak, "teach.rounds=2").out
        assert ttt(*weak, "teach.rounds=3").resumed_after == 2
        ttt(*weak, "teach.rounds=3", "name=whole")
    last = "taught-line-epochs/round3.safetensors"
    assert Path("checkpoints", last).read_bytes() == Path("checkpoints/whole", last).read_bytes()


@pytest.mark.slow
def test_a_missing_bfloat16_is_mentioned_once_in_all_rounds(ttt, monkeypatch):
    monkeypatch.setattr("pipeline.training.devices._has_bfloat16", lambda on_gpu: False)
    weak = ["teach.steps=1", "train.batch_size=4", "teach.rounds=3", "train.precision=bfloat16"]
    with without_tables():
        said = ttt(*SMALL, *weak).err
    assert "Round 3" in said and said.count("no bfloat16") == 1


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


class Lookup:
    """Scores the table's fastest moves highest, and counts the boards that it is shown."""

    traits = Traits()

    def __init__(self, game, changed=lambda boards, scores: scores):
        self.game, self.changed, self.shown = game, changed, 0

    def scores(self, boards):
        self.shown += len(boards)
        best = solve(self.game).moves(boards).fastest.argmax(axis=1)
        return self.changed(boards, 100 * np.eye(self.game.cells, dtype=np.float32)[best])


def miner_for(game, *schedule):
    recipe = Recipe(game, DEFAULTS.model, replace(DEFAULTS.train, batch_size=32), 0)
    return ProofMiner(recipe, replace(DEFAULTS.teach, steps=5, schedule=schedule), DEFAULTS.labels)


def test_every_position_of_the_walk_is_scored():
    game = Game.parse("3x4k3-gravity")
    right, worst = Lookup(game), Lookup(game, lambda boards, scores: -scores)
    assert miner_for(game).mine(right, 3) == {"walked": right.shown, "failures": 0}
    assert miner_for(game).mine(worst, 3)["failures"] > 0


def test_a_slow_win_fails_until_the_schedule_takes_it():
    game = Game.parse("4x4k3-gravity")

    def slowest(boards, scores):
        exact = solve(game).moves(boards)
        return (exact.optimal * (exact.distances + np.arange(game.cells) / 20)).astype(np.float32)

    def a_loser(boards, scores):
        return scores - 200 * solve(game).moves(boards).optimal.astype(np.float32)

    miner = miner_for(game, {}, {"slow_wins": True})
    for changed, number, fails in ((slowest, 1, True), (slowest, 9, False), (a_loser, 9, True)):
        assert bool(miner.mine(Lookup(game, changed), number)["failures"]) == fails


def test_the_schedule_gives_each_round_its_rate_and_steps(ttt, monkeypatch):
    seen, fit = [], mining.fit

    def spy(recipe, examples, *others):
        config = recipe.config
        seen.append((config.lr, config.steps_per_epoch, float(examples.labels.max()) <= 1.51))
        return fit(recipe, examples, *others)

    monkeypatch.setattr(mining, "fit", spy)
    schedule = "teach.schedule=[{},{lr:1e-5,steps:2,margin:0.5},{lr:1e-6,margin:0.5}]"
    with without_tables():
        ttt(*SMALL, "teach.steps=1", "teach.rounds=4", schedule)
        assert "teach.schedule.rate" in ttt(*SMALL, "teach.schedule=[{rate:1}]", status=2).err
    assert seen == [(1e-5, 2, True), (1e-6, 1, True), (1e-6, 1, True)]
