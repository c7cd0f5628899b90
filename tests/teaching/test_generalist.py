"""One net for many games: its rows, what is kept from it, and the shipped player."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas
import pytest
import torch

from pipeline import api
from pipeline.api import Game, InputError
from pipeline.config.compose import Request
from pipeline.dataset.family import Family
from pipeline.dataset.family_rows import family_rows, position_keys_of
from pipeline.game.identity import game_text, may_be_isomorphic, stored_game
from pipeline.game.lines import cells_of
from pipeline.game.live_lines import live_lines, row_keys
from pipeline.nets.architecture import Architecture
from pipeline.nets.file import read_metadata
from pipeline.nets.net import build_net
from tests.naive import NAIVE, NaiveLines, as_boards
from tests.support import QUIET, REPO, TOY, read

FAMILY = replace(
    Request(["teach=family"], "teaching").settings()[0].teach.family_config, validation_games=10
)
SMALL = [
    "experiment=generalist",
    "model.width=8",
    "model.depth=2",
    "train.steps_per_epoch=4",
    "teach.steps=2",
    "teach.family.games_per_round=12",
    "teach.family.validation_games=5",
    "teach.family.most_empty=9",
    "evaluate.games=[hex3]",
    "tracking=false",
]
ROWS = Game().lines.tolist()


def renumbered(game, cells, seed=0):
    order = np.random.default_rng(seed).permutation(cells)
    return Game.from_lines([order[line] for line in game.lines], cells=cells)


def test_a_row_has_the_naive_solvers_values():
    config = replace(FAMILY, most_empty=7, sided=0.5, rows_per_game=4)
    rows = family_rows(Family(config, 0).training_game, range(40), config, 0)
    assert len(rows.lines) > 40
    for codes, values in zip(rows.lines.tolist(), rows.move_values, strict=True):
        x, o = ([cells_of(code >> 2) for code in codes if code & bit] for bit in (1, 2))
        empty = int((values > -2).sum())
        moves = NaiveLines([], empty, x, o).moves("." * empty)
        assert [moves[cell][0] for cell in range(empty)] == values[:empty].tolist()


@pytest.mark.parametrize("name", ["3x3k3", "hex3"])
def test_the_net_scores_a_row_as_it_scores_the_board(name):
    game, boards = Game.parse(name), api.dataset(game=name).boards[::17]
    net = build_net(game, Architecture("generalist", {"width": 8, "depth": 3})).module
    empty_first = np.argsort(boards != 0, axis=1, kind="stable")
    packed = torch.tensor(np.take_along_axis(boards, empty_first, 1)).float()
    theirs = net(packed, torch.tensor(live_lines(game, boards)))
    ours = net(torch.tensor(boards).float()).gather(1, torch.tensor(empty_first))
    assert torch.allclose(ours[packed == 0], theirs[packed == 0], atol=1e-5)


def test_no_row_looks_like_a_position_of_tic_tac_toe():
    keys = position_keys_of(["3x3k3"])
    assert np.isin(row_keys(live_lines(Game(), as_boards(NAIVE.positions()))), keys).all()
    twice = Game.from_lines([*ROWS, *(np.array(ROWS) + 9)], cells=20)  # which a maximum hides
    assert np.isin(row_keys(live_lines(twice, np.zeros((1, 20), np.int8))), keys).all()
    disguised = renumbered(Game(), 9)
    for unseen, is_left in ((["3x3k3"], False), ([], True)):
        config = replace(FAMILY, unseen_positions=unseen)
        assert bool(len(family_rows(lambda _: disguised, range(5), config, 0).lines)) == is_left
        rows = family_rows(Family(config, 0).training_game, range(30), config, 0)
        assert np.isin(row_keys(rows.lines), keys).any() == is_left


def test_no_training_game_is_a_held_out_one_renumbered():
    config = replace(FAMILY, cells=(5, 6), validation_games=30)  # so few games that they collide
    family = Family(config, 0)
    first = family.training_game(0)
    training = [family.training_game(draw) for draw in range(40)]
    assert not any(may_be_isomorphic(a, b) for a in training for b in family.validation_games)
    twin = renumbered(first, first.cells + 1) if not first.has_sides else first
    Path("twin.json").write_text(game_text(twin))
    without = Family(replace(config, unseen_games=("twin.json",)), 0)
    assert may_be_isomorphic(first, twin) and not may_be_isomorphic(without.training_game(0), twin)


def test_teaching_resumes_to_the_same_net_and_its_file_names_the_games(ttt):
    ttt("teach", *SMALL, "teach.rounds=1", "name=a")
    assert ttt("teach", *SMALL, "teach.rounds=2", "name=a").resumed_after == 1
    ttt("teach", *SMALL, "teach.rounds=2", "name=b")
    a, b = (Path(f"checkpoints/{name}/taught-generalist.safetensors") for name in "ab")
    assert a.read_bytes() == b.read_bytes()
    assert json.loads(read_metadata(a)["games"])["games"] in (12, 24)
    assert read("reports/a/teaching.json")["games"]["hex3"]["positions"] == 4520
    assert api.evaluate(a).held_out and api.evaluate(a, game="hex3").held_out is None


@pytest.mark.slow
def test_the_study_gives_the_mistakes_for_each_number_of_games(ttt):
    ttt("teach", "experiment=study_games", *SMALL[1:], "teach.family.games=2,6")
    jobs = pandas.read_csv("reports/sweeps/study_games/jobs.csv")
    assert list(jobs["teach.family.games"]) == [2, 6] and (jobs["games.hex3.mistakes"] > 0).all()


def test_named_games_train_together(ttt):
    named = f"teach.family.named=[hex3,{REPO}/games/fano.yaml]"
    ttt("teach", *SMALL, "teach.rounds=1", named)
    metadata = read_metadata(Path("checkpoints/generalist/taught-generalist.safetensors"))
    assert [stored_game(text).cells for text in json.loads(metadata["games"])["named"]] == [9, 7]


def test_the_shipped_net_is_perfect_at_tic_tac_toe():
    found = api.certify("generalist")
    assert found.perfect and found.parameters <= 250_000


@pytest.mark.parametrize("game", ["3x3k3-torus", "hex3", "3x4k3"])
def test_the_shipped_net_is_unbeatable_at_games_that_it_never_saw(game):
    assert api.certify("generalist", game=game, sample=20).unbeatable


@pytest.mark.slow
def test_the_shipped_net_on_four_by_four():
    small, large = (api.certify("generalist", game=game) for game in ("4x4k3", "4x4k4"))
    assert small.unbeatable and large.unbeatable and large.optimal >= 0.99995


@pytest.mark.parametrize("game", ["connect4", "3x3k3-misere"])
def test_it_refuses_gravity_and_misere(game):
    with pytest.raises(InputError, match="gravity or misère"):
        api.load("generalist", game=game)


def test_it_is_the_default_opponent_a_guide_for_search_and_a_start(ttt, monkeypatch):
    fano = REPO / "games/fano.yaml"
    monkeypatch.setattr("builtins.input", lambda prompt: "q")
    assert "O: generalist" in ttt("play", "--game", fano).out
    assert "O: pretrained" in ttt("play", "--game", "hex3").out
    assert api.certify("puct:net=generalist,simulations=4", game=fano).unbeatable
    ttt("run", f"game={fano}", "train.init=generalist", "train.lr=1e-6", *TOY, *QUIET)
    assert read("reports/metrics.json")["generalist"]["unbeatable"]


@pytest.mark.slow
@pytest.mark.parametrize("player", ["generalist", "pretrained"])
def test_its_exports_play_hex_as_it_does(player, ttt):
    ttt("export", player, "--game", "hex3", "--out", "net")
    found, own = read("net/certificate.json"), api.certify(player, game="hex3")
    assert found["unbeatable"] and found["mistakes"] == own.mistakes
    assert found["javascript"]["mistakes"] == own.mistakes
    assert api.load("net/policy.onnx").policy.game == Game.parse("hex3")


def test_the_shipped_nets_for_hex():
    assert api.certify("pretrained", game="hex3").perfect
    assert api.certify("pretrained", game="hex4", sample=5).unbeatable
