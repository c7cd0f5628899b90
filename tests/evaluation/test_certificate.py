import random
from functools import cache

import numpy as np
import pytest

from pipeline import api
from pipeline.api import Game, PolicyPlayer
from pipeline.game.notation import replay
from pipeline.reporting.text import certificate_text
from tests.naive import NAIVE, Naive
from tests.support import Scripted


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("size", [(3, 3, 3), (2, 3, 2), (2, 4, 3), (1, 7, 3), (1, 3, 2)])
def test_the_verdict_and_the_line_equal_a_plain_search(size, seed):
    naive, game = NAIVE if size == (3, 3, 3) else Naive(*size), Game(*size)

    @cache
    def choose(board):
        rng = random.Random(f"{seed}{board}")
        pool = (
            list(naive.children(board)) if rng.random() < 0.005 * seed**2 else naive.optimal(board)
        )
        return rng.sample(pool, min(len(pool), 2))

    empty = "." * game.cells
    value = naive.outcome(empty)[0]
    losses = [
        naive.shortest_loss(choose, empty, "X", value),
        naive.shortest_loss(choose, empty, "O", -value),
    ]
    found = api.certify(PolicyPlayer(Scripted(game, choose)))
    assert found.mistakes == sum(
        bool({*choose(b)} - {*naive.optimal(b)}) for b in naive.positions()
    )
    assert found.unbeatable == (not any(losses))
    if any(losses):
        line, seat = found.losing_line, ["first", "second"].index(found.seat)
        boards = [empty, *replay(game, line)]
        assert len(line) == min(filter(None, losses))
        assert [naive.is_over(board) for board in boards] == [False] * len(line) + [True]
        assert all(line[turn] - 1 in choose(boards[turn]) for turn in range(seat, len(line), 2))
        assert naive.winner(boards[-1]) != "XO"[seat]


def test_a_nearly_tied_mistake_is_followed():
    class Hesitant(Scripted):
        def scores(self, boards):
            scores = super().scores(boards)
            scores[(boards == [0, 0, 0, 0, -1, 0, 0, 0, 0]).all(axis=1), 1] = self.rival
            return scores

    policy = Hesitant(Game(), NAIVE.optimal)
    policy.rival = np.float32(1 - 1e-6)
    assert api.certify(PolicyPlayer(policy)).losing_line[:2] == [5, 2]
    policy.rival = 0.99
    assert api.certify(PolicyPlayer(policy)).perfect


def test_a_symmetric_policy_gets_a_line_that_it_really_plays():
    line = api.certify(api.load("win-or-block")).losing_line
    assert len(line) == 7
    assert NAIVE.winner(replay(Game(), line)[-1]) == "X"


def test_a_sample_is_never_called_a_proof(ttt):
    ran = ttt(
        "certify", "mcts:iterations=3000,playouts=1", "--json", "--require", "unbeatable", status=1
    )
    assert (ran.json["unbeatable"], ran.json["losing_line"], ran.json["uses_chance"]) == (
        None,
        None,
        True,
    )
    sampled = ttt(
        "certify", "minimax", "--sample", 10, "--json", "--require", "perfect", status=1
    ).json
    assert sampled["unbeatable"] and sampled["sampled_positions"] and not sampled["mistakes"]


def test_a_sample_of_everything_is_exhaustive():
    assert api.certify(api.load("minimax"), sample=2000).perfect


def test_a_sampling_player_is_followed_through_every_legal_move():
    found = api.certify(api.load("minimax:temperature=0.001"))
    assert (found.unbeatable, found.mistakes) == (False, 3191)


def test_the_command_draws_the_line_and_sets_the_status(ttt):
    text = ttt("certify", "random", "--require", "unbeatable", status=1).out
    last_board = [row.split()[-3:] for row in text.splitlines()[-3:]]
    assert "Beatable" in text and NAIVE.winner("".join(map("".join, last_board))) == "X"
    found = ttt("certify", "minimax", "--game", "3x4k3", "--require", "perfect", "--json").json
    assert (found["positions"], found["mistakes"], found["parameters"]) == (79_563, 0, None)


@pytest.mark.slow
def test_a_board_of_594_million_positions_is_walked_in_full_and_counted_by_sample(ttt):
    found = ttt("certify", "random", "--game", "4x5k4", "--json").json
    assert found["sampled_positions"] and len(found["losing_line"]) == 7


@pytest.mark.parametrize("player", ["random", "win-or-block", "minimax:depth=3", "minimax:depth=5"])
def test_a_move_that_only_gave_up_the_win_is_not_said_to_lose(player, ttt):
    game = ("--game", "3x4k3")
    found = ttt("certify", player, *game, "--json").json
    after = " ".join(map(str, found["losing_line"][: found["losing_move"]]))
    value = -ttt("analyze", after, *game, "--notation", "moves", "--json").json["value"]
    said = ttt("certify", player, *game).out
    assert found["losing_move_value"] == value
    assert ("gave up the win" in said, "move that lost" in said) == (value == 0, value < 0)


def test_a_drawn_line_is_headed_as_such():
    bot = api.load(lambda board: board.index(".") + 1, game="1x3k2")
    said = certificate_text(api.certify(bot))
    assert said.startswith("Held to a draw.") and "X 1 gave up the win" in said
