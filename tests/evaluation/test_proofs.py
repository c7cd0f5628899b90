"""Certificates from a position, and whole walks on games without a table."""

import json
from functools import partial

import numpy as np
import pytest

from pipeline import api
from pipeline.api import Game
from pipeline.evaluation.certify import checkpoint
from pipeline.game.boards import position_keys
from pipeline.search import walk
from tests.naive import NAIVE, as_boards
from tests.peer import load_peer, open_nodes, state_after
from tests.support import without_tables, write_files

WON = Game.parse("3x4k3-gravity")
ON = ("--game", "connect4")


def first_empty(text):
    return [text.index(".")]


@pytest.mark.parametrize("text", [t for t in NAIVE.positions()[::160] if NAIVE.outcome(t)[0] >= 0])
def test_from_a_position_it_agrees_with_a_naive_search(text):
    found = api.certify(lambda board: board.index(".") + 1, start=text)
    mark, value = "XO"[text.count("X") > text.count("O")], NAIVE.outcome(text)[0]
    marks = NAIVE.shortest_loss(first_empty, text, mark, value)
    assert (found.unbeatable, found.value, found.to_move) == (marks is None, value, mark)
    assert len(found.losing_line or []) == (marks - 9 + text.count(".") if marks else 0)
    assert not found.perfect

    following, layer = set(), {text}
    while layer := {board for board in layer if not NAIVE.is_over(board)}:
        following |= layer
        layer = {child for board in layer for child in NAIVE.children(board).values()}
    wrong = sum(board.index(".") not in NAIVE.optimal(board) for board in following)
    assert (found.positions, found.mistakes) == (len(following), wrong)


def test_a_line_is_drawn_from_its_start_whoever_began(ttt):
    said = ttt("certify", "random", "--start", "OO..X....").out
    assert "from OO..X...." in said and "As X" in said and "O O O" in said
    assert "nothing to prove" in ttt("certify", "minimax", "--start", "XO..X....", status=2).err
    assert "is finished" in ttt("certify", "minimax", "--start", "XXXOO....", status=2).err


def careless_once(nodes, careless, text):
    """Optimal, but on one board."""
    outcomes = nodes[text].outcomes
    return (min if text == careless else max)(outcomes, key=outcomes.get)


@pytest.mark.parametrize("game", [WON, Game.parse("3x4k3-gravity-misere")], ids=str)
def test_the_whole_walk_finds_what_the_search_misses(game):
    nodes = open_nodes(game)
    asked = []
    with without_tables():
        proof = api.certify(
            lambda t: asked.append(t) or careless_once(nodes, "", t),
            game=game,
            prove=True,
            budget=1,
            sample=1,
        )
        assert (proof.unbeatable, proof.budget) == (True, None)
        risky = (
            t for t in asked[: proof.walked] if len({v for v, _ in nodes[t].outcomes.values()}) > 1
        )
        flawed = partial(careless_once, nodes, min(risky, key=lambda t: t.count(".")))
        assert api.certify(flawed, game=game, budget=1, sample=1).unbeatable is None
        found = api.certify(flawed, game=game, budget=1, sample=1, prove=True)
    end = state_after(load_peer(game), found.losing_line)
    assert found.unbeatable is False and end.is_terminal()
    assert end.returns()[found.seat == "second"] < abs(found.value)


@pytest.mark.slow
def test_a_bots_proof_resumes_only_when_asked_and_only_with_the_same_moves(ttt, monkeypatch):
    best = {text: careless_once(open_nodes(WON), "", text) for text in open_nodes(WON)}
    bot = (
        "import json\nMOVES = json.load(open('weights.json'))\nmove = lambda board: MOVES[board]\n"
    )
    write_files({"bot.py": bot, "weights.json": json.dumps(best)})
    command = f"certify py:bot:move --game {WON} --prove --budget 1 --sample 1 --json".split()
    save = checkpoint.WalkCheckpoint.save

    def interrupt():
        def save_and_stop(self, so_far):
            save(self, so_far)
            if len(so_far.trail) == 4:
                raise KeyboardInterrupt

        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(checkpoint, "_SECONDS_BETWEEN_SAVES", 0)
            patch.setattr(checkpoint.WalkCheckpoint, "save", save_and_stop)
            ttt(*command)

    with without_tables():
        interrupt()
        whole = ttt(*command)
        assert "afresh" in whole.err and whole.json["unbeatable"] and not whole.json["resumed"]
        interrupt()
        assert ttt(*command, "--resume").json | {"assumptions": []} == whole.json | {
            "resumed": True,
            "assumptions": [],
        }
        interrupt()
        write_files({"weights.json": json.dumps(best | {"." * 12: best["." * 12] % 4 + 1})})
        changed = ttt(*command, "--resume")
        assert "no longer makes" in changed.err and not changed.json["resumed"]


def test_a_huge_walk_stops_at_its_limit(ttt, monkeypatch):
    monkeypatch.setattr(walk, "MOST_WITHOUT_TABLE", 50)
    monkeypatch.setattr(walk, "_SURE_TO_FIT", 0)
    flags = ("--game", "4x4k4-gravity", "--prove", "--budget", 1)
    with without_tables():
        assert "50 positions" in ttt("certify", "minimax", *flags, status=3).err


def test_a_lead_is_over_moves_that_give_another_game():
    boards = as_boards(["....X....", "X...O....", "XX.XO.OO."])
    scores = np.tile(np.array([5, 1, 4.5, 1, 9, 1, 2, 1, 3], np.float32), (3, 1))
    ends = np.zeros((3, 9), bool)
    ends[2, [2, 8]] = True
    assert walk.top_margins(Game(), boards, scores, ends).tolist() == [4, 1.5, 3.5]


def test_each_position_has_a_key_of_its_own():
    game = Game.parse("connect4")
    texts = [api.analyze(moves, game=game).board for moves in ("4453", "4435", "4454")]
    keys = [position_keys(game, as_boards(texts), symmetric) for symmetric in (True, False)]
    assert keys[0][0] == keys[0][1] != keys[0][2] and len(set(keys[1])) == 3
    nodes = open_nodes(WON)
    assert len(set(position_keys(WON, as_boards(nodes), symmetric=False))) == len(nodes)


def test_an_agent_gets_a_proof_from_connect_fours_middle_game(ttt):
    start = ("--start", "3246117513515211", "--sample", 2, "--json")
    found = ttt("certify", "minimax", *ON, *start, "--require", "unbeatable").json
    assert found["budget"] is None
    found = ttt("certify", "random", *ON, *start).json
    moves = [*map(int, start[1]), *found["losing_line"]]
    end = state_after(load_peer(Game.parse("connect4")), moves)
    assert end.is_terminal() and end.returns()[0] < found["value"]


def test_a_start_implies_a_proof_unless_it_has_a_budget(ttt):
    given = {"game": "connect4", "start": "3246117513515211", "sample": 1}
    assert api.certify("minimax", **given).unbeatable
    searched = api.certify("minimax", **given, budget=1)
    flags = (*ON, "--start", given["start"], "--sample", 1, "--budget", 1, "--json")
    assert (
        searched.unbeatable is None and searched.as_json() == ttt("certify", "minimax", *flags).json
    )
