"""Agents for Kaggle's ConnectX."""

import re

import numpy as np
import pytest

from pipeline import api
from pipeline.game.boards import random_positions
from pipeline.game.notation import board_texts
from tests.support import write_files

GAME = api.Game.parse("4x5k4-gravity")
HELPER = "def rightmost(obs, config=None):\n    return 4 - obs.board[4::-1].index(0)\n"
TEXTS = board_texts(random_positions(GAME, 3))


def graded(ttt, source):
    write_files({"agent.py": source, "boards.txt": "\n".join(TEXTS)})
    flags = ("--game", GAME, "--positions", "boards.txt", "--json")
    return ttt("grade", "agent.py:style=kaggle", *flags, status=None)


@pytest.mark.parametrize(
    ("source", "taken"),
    [
        ("def agent(obs, cfg):\n    return obs.board.index(0)\nSIZE = 3", "agent"),
        ("class A:\n    def __call__(self, o, c):\n        return o.board.index(0)\na = A()", "a"),
        ("def make():\n    return lambda obs: obs['board'].index(0)\nbot = make()", "bot"),
    ],
)
def test_the_agent_is_the_last_callable(ttt, source, taken):
    write_files({"agent.py": HELPER + source})
    ran = ttt("analyze", "33", "--game", GAME, "--player", "agent.py:style=kaggle", "--json")
    assert ran.json["move"] == 1 and f"played by {taken}, the last callable" in ran.err


def test_the_configuration_is_kaggles(ttt):
    source = """
def agent(obs, config):
    assert (config.episodeSteps, config.runTimeout, config.agentTimeout) == (1000, 1200, 60)
    assert config["__raw_path__"] == "agent.py" and "depth" not in config
    config.depth = obs.mark
    return obs.board.index(0) + config["depth"] - obs["mark"]
"""
    found = graded(ttt, source).json
    assert (found["error"], found["remarks"]) == (None, [])


@pytest.mark.parametrize(
    ("answer", "kind"), [(lambda row, c: np.int64(c), "numpy"), (lambda *p: p, "pair")]
)
def test_an_answer_that_kaggle_refuses_is_graded_with_a_warning(answer, kind):
    def agent(obs):
        column = obs.board.index(0)
        return answer(obs.board[column::5].count(0) - 1, column)

    found = api.certify(agent, game=GAME, style="kaggle", sample=2)
    assert f"with a {kind}" in found.assumptions[-1] and "forfeit every" in found.assumptions[-1]


@pytest.mark.parametrize("needs", ["nothing", "its first turn", "every turn"])
def test_an_agent_is_led_to_a_position(needs):
    memory = {"mark": 1} if needs == "nothing" else {}

    def agent(obs):
        if obs.step < 2:
            memory.update(mark=obs.mark, step=obs.step - 2)
        memory["step"] = memory.get("step", 0) + 2
        assert needs != "every turn" or memory["step"] == obs.step
        free = [column for column in range(5) if not obs.board[column]]
        return free[0] if memory["mark"] == 1 else free[-1]

    player = api.load(agent, game=GAME, style="kaggle")
    for text in TEXTS:
        move = text.index(".") if text.count(".") % 2 == 0 else text[:5].rindex(".")
        assert api.analyze(text, player=player).move == move + 1
    assert bool(player.policy.traits.warnings) == (needs == "every turn")


def test_an_agent_that_follows_its_own_moves_is_told_the_cause(ttt):
    source = """
def agent(obs):
    global mine
    mine = [] if obs.step < 2 else mine
    assert all(obs.board[cell] == obs.mark for cell in mine)
    column = obs.board.index(0)
    mine.append(column + 5 * (obs.board[column::5].count(0) - 1))
    return column
"""
    assert "record of its own moves" in graded(ttt, source).json["error"]


@pytest.mark.slow
def test_no_side_and_no_game_is_left_with_the_state_of_another(ttt):
    source = """
mine = None
def agent(obs):
    global mine, seen
    mine = mine or obs.mark
    seen = [0] * 20 if obs.step < 2 else seen
    seen = [old or new for old, new in zip(seen, obs.board)]
    return obs.board.index(0) if (seen, mine) == (obs.board, obs.mark) else -1
"""
    found = graded(ttt, source).json
    assert (found["error"], found["remarks"]) == (None, [])


@pytest.mark.parametrize(
    "source",
    [
        "HERE = __file__\ndef agent(obs, cfg):\n    return obs.board.index(0)",
        "def agent(*args):\n    return rightmost(*args)",
        "class A:\n    def __call__(self, obs):\n        return obs.board.index(0)\nagent = A()",
    ],
)
def test_an_agent_that_crashes_on_kaggle_crashes_here(ttt, source):
    assert re.search("NameError|TypeError", graded(ttt, HELPER + source).json["error"])
