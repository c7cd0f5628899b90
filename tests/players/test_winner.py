"""The shipped net that wins Connect Four. Its whole proof is too long for a test."""

import io

import numpy as np
import pytest
import torch

from pipeline import api
from pipeline.api import Game
from pipeline.evaluation.certify.certificate import stored_certificate
from pipeline.game.boards import random_positions
from pipeline.players.shipped import SHIPPED
from pipeline.runtime.files import file_digest
from tests.naive import as_boards
from tests.peer import load_peer, state_after, text_of

GAME = Game.parse("connect4")
PROVED = "9614d1dfd99d484069da385722f66e3fa31728e328f083c3d9ea192ed16ae76f"


@pytest.fixture(scope="module")
def winner():
    return api.load("winner")


def columns_of(player, states):
    """Per OpenSpiel state, every column that the player might choose."""
    moves = player.probabilities(as_boards([text_of(state) for state in states]))
    return [(np.flatnonzero(row) % 7).tolist() for row in moves]


def games_against_best_play(player, count, length):
    """The opponent draws among the moves that lose latest or nearly so."""
    rng, states = np.random.default_rng(0), [state_after(load_peer(GAME), []) for _ in range(count)]
    for turn in range(length):
        if not (live := [state for state in states if not state.is_terminal()]):
            break
        if turn % 2 == 0:
            options = columns_of(player, live)
        else:
            exact = api.solve(as_boards(list(map(text_of, live))), game=GAME, distances=True)
            longest = exact.move_distances.max(axis=1, keepdims=True)
            options = [np.flatnonzero(row) % 7 for row in exact.move_distances >= 0.9 * longest]
        for state, columns in zip(live, options, strict=True):
            state.apply_action(int(rng.choice(columns)))
    return states


def test_it_is_the_net_that_was_proved(winner):
    """After a change, run the stage `winner_certificate`, and update the docs and the hash."""
    assert file_digest(SHIPPED / "winner" / f"{GAME}.safetensors") == PROVED
    assert winner.policy.game == GAME and winner.policy.traits.parameters <= 400_000


@pytest.mark.slow
def test_it_beats_the_longest_defences(winner):
    games = games_against_best_play(winner, 40, GAME.cells)
    assert len({text_of(state) for state in games}) > 30
    assert {state.returns()[0] for state in games} == {1}


@pytest.mark.slow
def test_openspiel_confirms_its_proof_from_the_middle_game(winner, ttt):
    (start,) = games_against_best_play(winner, 1, 14)
    flags = ("--sample", 1, "--require", "unbeatable", "--json")
    found = ttt("certify", "winner", "--start", text_of(start), *flags).json
    assert found["value"] == 1 and found["smallest_lead"] >= 0.002

    layer, asked = [start], 0
    while layer:
        if layer[0].current_player() == 0:
            options, asked = columns_of(winner, layer), asked + len(layer)
        else:
            options = [state.legal_actions() for state in layer]
        children = [s.child(c) for s, columns in zip(layer, options, strict=True) for c in columns]
        assert all(child.returns()[0] == 1 for child in children if child.is_terminal())
        layer = list({str(each): each for each in children if not each.is_terminal()}.values())
    assert 1000 < found["walked"] <= asked <= 2 * found["walked"]  # mirror images count once


def test_it_starts_against_a_person_unless_told_otherwise(ttt, monkeypatch):
    for flags, starts in (([], True), (["human"], True), (["--first", "x"], False)):
        monkeypatch.setattr("sys.stdin", io.StringIO("q\n"))
        assert ("(winner) plays 4." in ttt("play", "winner", *flags).out) == starts


def test_a_folder_of_its_name_is_not_passed_over_in_silence(ttt, tmp_path):
    (tmp_path / "winner").mkdir()
    (tmp_path / "boards.txt").write_text("3246117513515211\n")
    assert "write ./winner" in ttt("grade", "winner", "--positions", "boards.txt").err


def test_its_stored_proof_is_quoted_for_its_weights_and_moves_alone(winner, ttt):
    found = ttt("certify", "winner", "--sample", 1, "--require", "unbeatable", "--json").json
    assert (found["walked"], found["stored"]) == (7_072_838, "ttt certify winner --prove")
    api.save(winner, "copy.safetensors")
    assert stored_certificate(api.load("copy.safetensors"))
    changed = api.load("winner")
    changed.module.head.weight.data[0, 0] += 1e-6
    api.save(changed, "changed.safetensors")
    others = [
        "winner:noise=0.3",
        "winner:temperature=0.1",
        "puct:net=winner",
        "changed.safetensors",
    ]
    assert not any(stored_certificate(api.load(each)) for each in [changed, *others])


@pytest.mark.parametrize("game", ["connect4", "5x5k4-gravity"])
def test_the_compiled_layers_score_as_torch_does(game):
    player = api.load("pretrained", game=game)
    boards = random_positions(player.policy.game, 10)
    compiled = player.scores(boards)
    plain = player.module.eval()(torch.tensor(boards).float())
    plain = (plain[0] if isinstance(plain, tuple) else plain).detach().numpy()
    assert compiled == pytest.approx(plain, abs=1e-3)
