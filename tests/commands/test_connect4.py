"""Connect Four as a user meets it: the shipped net, the experiment, certify and export."""

from pathlib import Path

import numpy as np
import pyspiel
import pytest

from pipeline import api
from pipeline.api import Game
from pipeline.game.boards import class_keys
from pipeline.game.data_file import DataFile
from pipeline.reading.board_files import read_positions
from tests.support import INPUTS, TOY, needs_inputs, read, write_files

ON = ("--game", "connect4")
SETS = INPUTS / "connect4"


def replayed(line):
    state = pyspiel.load_game("connect_four").new_initial_state()
    for column in line:
        assert not state.is_terminal()
        state.apply_action(column - 1)
    return state


@pytest.mark.slow
@pytest.mark.parametrize("player", ["win-or-block", "pretrained"])
def test_certify_shows_a_game_that_openspiel_confirms(player, ttt):
    flags = ("--sample", 2, "--budget", 40_000, "--require", "unbeatable")
    found = ttt("certify", player, *ON, "--json", *flags, status=1).json
    state = replayed(found["losing_line"])
    assert state.is_terminal() and state.returns()[0] < 1
    assert (found["seat"], found["unbeatable"], found["value"]) == ("first", False, 1)


def test_certify_claims_no_proof_even_of_minimax(ttt):
    flags = ("--budget", 20, "--sample", 1, "--require", "unbeatable")
    said = ttt("certify", "minimax", *ON, *flags, status=1).out
    assert "No game that beats it" in said and "0 mistakes" in said


@pytest.mark.slow
def test_a_kaggle_agent_gets_its_mistakes_by_length_and_a_losing_game(ttt):
    agent = "def agent(obs, config):\n    return obs.board.index(0)\n"
    write_files({"agent.py": agent})
    (found,) = ttt("grade", "agent.py:style=kaggle", *ON, "--sample", 5, "--json").lines
    assert [row["length"] for row in found["by_length"]][:30] == list(range(30))
    assert found["mistakes"] and found["certificate"]["losing_line"][0] == 1


@needs_inputs
@pytest.mark.slow
def test_the_shipped_net_errs_on_ponss_positions_at_most_one_and_a_half_times_in_a_hundred(ttt):
    grades = [
        ttt("grade", "pretrained", *ON, "--positions", file, "--json").json
        for file in sorted(SETS.glob("Test_*"))
    ]
    assert [each["positions"] for each in grades] == [1000] * 6
    assert sum(each["mistakes"] for each in grades) <= 90
    assert api.load("pretrained", game="connect4").policy.traits.parameters <= 400_000


@pytest.mark.slow
def test_the_experiment_runs_the_ordinary_stages(ttt):
    write_files({"held.txt": "4\n44\n"})
    toy = ["positions.per_length=12", "split.train_fraction=0.8", "evaluate.training_rows=100"]
    said = ttt("run", "experiment=connect4_small", *TOY, *toy, "split.exclude=held.txt").out
    said = " ".join(said.split())
    assert "if decisive" in said and "mixed skill" in said
    found = read("reports/connect4_small/evaluation.json")
    line = found["nets"]["line"]
    assert (found["distribution"], found["exact"], found["exhaustive"]) == ("games", True, False)
    assert line["train"]["positions"] == 100 and line["certificate"]["unbeatable"] is False
    assert line["certificate"]["positions"] == line["test"]["positions"]
    assert "Optimal if decisive" in Path("reports/connect4_small/report.html").read_text()

    data = api.dataset("experiment=connect4_small", *toy, "split.exclude=held.txt")
    held = class_keys(data.game, read_positions(DataFile("held.txt"), Game.parse("connect4")))
    assert set(data.split[np.isin(class_keys(data.game, data.boards), held)]) == {"test"}


@pytest.mark.slow
def test_proving_a_net_that_loses_gives_its_lost_game_and_no_long_walk(ttt):
    found = ttt("certify", "pretrained", *ON, "--prove", "--sample", 1, "--json").json
    assert replayed(found["losing_line"]).returns()[0] < 1 and found["walked"] <= 100_000
