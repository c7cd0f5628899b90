from pathlib import Path

import numpy as np
import pandas
import pytest

from pipeline import api
from pipeline.api import Game
from pipeline.game.boards import class_keys
from pipeline.teaching import sample_miner
from tests.naive import NAIVE, as_boards
from tests.support import read

MINING = ["teach", "teach.sample=40", "teach.steps=60", "train.batch_size=64", "tracking=false"]


def test_the_pool_has_each_decisive_class_once():
    game = Game()
    decisive = [text for text in NAIVE.positions() if len(NAIVE.optimal(text)) < text.count(".")]
    expected = {0, *class_keys(game, as_boards(decisive))}
    assert sorted(class_keys(game, sample_miner.shuffled_pool(game, 0))) == sorted(expected)


def test_full_passes_mend_what_the_samples_missed(ttt, monkeypatch):
    pool = sample_miner.shuffled_pool(Game(), 0)[:10]
    monkeypatch.setattr(sample_miner, "shuffled_pool", lambda *_: pool)
    ttt(*MINING, "model=graph", "model.width=16", "model.depth=3", "train.steps_per_epoch=60")
    passes = pandas.read_csv("reports/teaching_rounds.csv").dropna()
    assert passes.full_mistakes.iloc[0] > 0 == passes.full_mistakes.iloc[-1]
    assert not passes[["sample_mistakes", "watched_mistakes", "deck_mistakes"]].any(axis=None)
    found = read("reports/teaching.json")["certificate"]
    assert found["perfect"] and found["positions"] == 4520
    texts = NAIVE.positions()
    chances = api.load("checkpoints/taught-graph.safetensors").probabilities(as_boards(texts))
    for text, row in zip(texts, chances, strict=True):
        assert set(np.flatnonzero(row)) <= set(NAIVE.optimal(text))
    assert not list(Path("checkpoints").rglob("*.ckpt"))


def test_more_rounds_go_on_to_the_same_net(ttt, monkeypatch):
    monkeypatch.setattr(sample_miner, "_MOST_HARD", 20)
    weak = [*MINING, "model=mlp", "train.steps_per_epoch=2", "teach.steps=2"]
    assert "budget ran out" in ttt(*weak, "teach.rounds=2").out
    assert not read("reports/teaching.json")["certificate"]["perfect"]
    assert ttt(*weak, "teach.rounds=4").resumed_after == 2
    ttt(*weak, "teach.rounds=4", "name=whole")
    resumed, whole = (Path(f"checkpoints/{n}taught-mlp.safetensors") for n in ("", "whole/"))
    assert resumed.read_bytes() == whole.read_bytes()
    assert list(pandas.read_csv("reports/teaching_rounds.csv").watched) == [0, 20, 20, 20]


@pytest.mark.slow
def test_a_given_net_is_evaluated_in_full_and_trained_on(ttt):
    graph = [*MINING, "model=graph", "model.width=16", "model.depth=3", "train.steps_per_epoch=2"]
    ttt(*graph, "model.neighbours=false", "teach.rounds=1", "name=first")
    given = "checkpoints/first/taught-graph.safetensors"
    ttt(*graph, f"teach.net={given}")
    counts = pandas.read_csv("reports/teaching_rounds.csv").full_mistakes
    assert counts.iloc[0] == ttt("certify", given, "--json").json["mistakes"] > 0
    assert read("reports/teaching.json")["certificate"]["perfect"]
    for other in ("model.width=8", "model.depth=2"):
        assert "do not fit" in ttt(*graph, other, f"teach.net={given}", status=2).err
    assert "teach.sample" in ttt("teach", f"teach.net={given}", status=2).err
    assert "no file" in ttt(*MINING, "teach.net=absent", status=2).err


def test_a_sweep_of_mining_runs_is_summed_up(ttt):
    weak = ["train.steps_per_epoch=2", "teach.rounds=1", "seed=0,1"]
    assert "mistakes" in ttt(*MINING, "-m", *weak).out


@pytest.mark.parametrize("key", ["teach.goal=unbeatable", "teach.sample=0"])
def test_keys_that_do_not_go_with_a_sample_are_refused(ttt, key):
    assert "teach.sample" in ttt(*MINING, key, status=2).err


def test_fewer_rounds_do_not_return_the_longer_runs_net(ttt):
    weak = [*MINING, "model=mlp", "train.steps_per_epoch=2", "teach.steps=2"]
    ttt(*weak, "teach.rounds=1")
    short = Path("checkpoints/taught-mlp.safetensors").read_bytes()
    ttt(*weak, "teach.rounds=3")
    assert "after 1 round" in ttt(*weak, "teach.rounds=1").out
    assert Path("checkpoints/taught-mlp.safetensors").read_bytes() == short


def test_a_net_with_no_hard_example_is_saved(ttt):
    keys = ["game=3x3k2", "teach.sample=1000", "train.loss=optimal_set", "train.lr=0.05"]
    ttt("teach", *keys, "tracking=false")
    ttt("certify", "checkpoints/taught-line.safetensors", "--require", "perfect")
