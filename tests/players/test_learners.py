import json
from random import Random

import numpy as np
import pytest
from mlflow import MlflowClient

from pipeline import api
from pipeline.api import Game
from pipeline.game.notation import mover_view
from pipeline.players.learners.file import new_learner
from pipeline.players.learners.games import play_episode, train_learner


def scripted(*cells):
    moves = iter(cells)
    return lambda episode: next(moves)


def after_games(options, games):
    """With no exploration Q takes the lowest cells, 1, 2 and 3, and wins."""
    learner = new_learner("q", Game(), {"epsilon": 0, "states": "moves", **options}, Random(0))
    for _ in range(games):
        learner.learn(play_episode(Game(), [learner.choose, scripted(3, 4)]), [0], 0)
    rows = learner.knowledge()
    return [rows[""][0], rows["1 4"][1], rows["1 4 2 5"][2]]


def test_the_q_rules_give_the_values_worked_out_by_hand():
    assert after_games({}, 1) == pytest.approx([0, 0, 0.2])
    assert after_games({}, 2) == pytest.approx([0, 0.2 * 0.9 * 0.2, 0.36])
    assert after_games({"rule": "sweep"}, 1) == pytest.approx([0.18**3, 0.18**2, 0.18])


def test_td_gives_the_values_worked_out_by_hand():
    learner = new_learner("td", Game(), {}, Random(0))
    for done in (0.5, 1):
        choose = scripted(0, 3, 1, 4, 2)
        learner.learn(play_episode(Game(), [choose, choose]), [0, 1], done)
        assert learner.epsilon == pytest.approx(0.3 * (1 - done))
    assert learner.knowledge()["XX.OO...."] == pytest.approx([-0.36])
    assert learner.knowledge()["XX.O....."] == pytest.approx([0.04])


@pytest.mark.parametrize(
    ("seat", "expected"),
    [("first", (86.0, 7.0, 7.0)), ("second", (26.4, 58.4, 15.2)), (None, (15.1, 7.9, 77.0))],
)
@pytest.mark.slow
def test_the_sweep_reproduces_the_q_learning_table(seat, expected):
    winners = []
    for rng in map(Random, range(10)):
        learner = new_learner("q", Game(), {"rule": "sweep", "states": "moves"}, rng)
        record = train_learner(learner, seat and api.load("random"), 10_000, seat or "both", rng)
        winners += [winner for winner, _ in record]
    assert [winners.count(w) / 1000 for w in (0, 1, None)] == pytest.approx(expected, abs=4)


@pytest.mark.slow
def test_td_with_enough_exploration_becomes_unbeatable():
    assert api.certify(api.load("td:games=100000,epsilon=1")).unbeatable


def test_the_logistic_learner_copies_winners_alone():
    learner = new_learner("logistic", Game(), {"steps": 200}, Random(0))
    draw = scripted(0, 1, 2, 4, 3, 5, 7, 6, 8)
    learner.learn(play_episode(Game(), [draw, draw]))
    assert not learner.has_learned
    learner.learn(play_episode(Game(), [scripted(0, 1, 8), scripted(4, 2, 6)]))
    policy = learner.policy()
    assert policy.traits.parameters == 90
    assert policy.scores(mover_view("X........")).argmax() == 4
    assert (policy.scores(mover_view("........."))[0, [0, 1, 8]] < -2).all()


@pytest.mark.parametrize("spec", ["td", "q", "q:states=moves", "logistic"])
def test_a_saved_learner_plays_as_the_one_that_trained_itself(spec, ttt, dataset):
    ttt("learn", spec, "--games", 300, "--seed", 4, "--out", "saved.json", "--no-tracking")
    fresh = api.load(f"{spec}{',' if ':' in spec else ':'}games=300", seed=4).policy
    boards = dataset.positions.boards
    assert np.array_equal(api.load("saved.json").policy.scores(boards), fresh.scores(boards))


def test_learning_against_an_opponent_logs_its_curves(ttt, tmp_path):
    counts = ttt(
        "learn", "q", "--opponent", "minimax", "--seat", "second", "--games", 200, "--json"
    ).json
    assert counts["learner_wins"] == counts["second_wins"] == 0
    client = MlflowClient(f"sqlite:///{tmp_path}/mlflow.db")
    (run,) = client.search_runs([client.get_experiment_by_name("tictactoe-policy").experiment_id])
    curve = client.get_metric_history(run.info.run_id, "cumulative/learner_losses")
    assert (len(curve), curve[-1].step, curve[-1].value) == (100, 200, counts["first_wins"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 3}, "Upgrade"),
        ({"format": "x"}, "not a saved learner"),
        ({"knowledge": {".........": [1]}}, "damaged"),
        ({"knowledge": {"zzz": [1] * 9}}, "damaged"),
        ({"knowledge": {".........": [float("nan")] * 9}}, "damaged"),
        ({"kind": []}, "damaged"),
    ],
)
def test_a_bad_learner_file_is_refused(change, message, ttt, tmp_path):
    ttt("learn", "q", "--games", 5, "--out", "q.json", "--no-tracking")
    path = tmp_path / "q.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    assert message in ttt("certify", "q.json", status=2).err
