"""Ways to a proof that does not hold."""

import json
import re
from functools import partial

import numpy as np
import pytest
import torch

from pipeline import api
from tests.naive import NAIVE, as_boards
from tests.support import write_files

BOT = """
import functools, json, random
BEST, private = json.load(open("best.json")), random.Random()
KEYS = [random.getrandbits(64) for _ in range(18)]

def zobrist(board):
    return BEST[board][0] + 1

def set_order(board):
    return int(next(iter({str(cell + 1) for cell in BEST[board]})))

@functools.cache
def remembers(board):
    return private.choice(BEST[board]) + 1

def explores(board):
    return (board.index(".") if private.random() < 0.05 else BEST[board][0]) + 1
"""


@pytest.fixture
def bots():
    best = {board: NAIVE.optimal(board) for board in NAIVE.positions()}
    write_files({"bots.py": BOT, "best.json": json.dumps(best)})


@pytest.mark.parametrize("name", ["set_order", "remembers"])
def test_a_bot_that_differs_between_processes_gets_no_proof(name, bots):
    found = api.certify(f"py:bots:{name}")
    assert (found.unbeatable, found.uses_chance, found.mistakes) == (None, True, 0)


def test_the_certificate_lists_the_checks_that_ran(bots):
    found = api.certify("py:bots:zobrist")
    assert found.perfect and re.search("4,520 boards.* 5 .*processes", found.assumptions[-1])
    found = api.certify(lambda board: NAIVE.optimal(board)[0] + 1)
    assert found.perfect and "processes" not in found.assumptions[-1]


def test_a_walk_that_stopped_at_a_slip_is_no_proof():
    slips = ["X...O...X", "X........"]

    def move(board):
        if board in slips:
            slips.remove(board)
            return min(moves := NAIVE.moves(board), key=moves.get) + 1
        return NAIVE.optimal(board)[0] + 1

    found = api.certify(move, sample=1)
    assert (found.unbeatable, found.uses_chance, found.exploitability) == (None, True, None)


def test_a_bot_that_explores_gets_no_exact_odds(bots):
    seats = api.match("py:bots:explores", "minimax", games=20).by_seat
    assert [seat.exact for seat in seats.values()] == [None, None]


class Rounded(torch.nn.Module):
    """Perfect in bfloat16, which rounds away the larger scores of its wrong moves."""

    def forward(self, boards):
        optimal = torch.tensor(api.solve(boards).optimal)
        lost_in_rounding = torch.tensor([[1.001]]) @ torch.ones(1, 9) - 1
        return optimal + 2000 * lost_in_rounding.float() * ~optimal


def test_a_callers_autocast_does_not_reach_the_net():
    with torch.autocast("cpu", torch.bfloat16):
        board = as_boards(["X........"])
        assert Rounded()(torch.tensor(board)).argmax() == 4
        assert api.certify(Rounded()).unbeatable is False
        assert api.certify(lambda boards: Rounded()(boards), board="tensor").unbeatable is False
        assert torch.is_autocast_enabled("cpu")


@pytest.mark.parametrize("backend", ["mkldnn", "cuda"])
def test_a_callers_precision_does_not_reach_the_net(backend, request):
    flags, seen = getattr(torch.backends, backend).matmul, set()
    request.addfinalizer(partial(setattr, flags, "fp32_precision", flags.fp32_precision))
    flags.fp32_precision = "tf32"
    net = torch.nn.Linear(9, 9)
    net.register_forward_hook(lambda *_: seen.add(flags.fp32_precision))
    api.certify(net)
    assert seen == {"ieee"} and flags.fp32_precision == "tf32"


def test_a_start_claims_only_what_was_walked(ttt, bots):
    found = api.certify("minimax", start="X...O....")
    assert (found.unbeatable, found.failure_chance, found.exploitability) == (True, None, None)
    flags = ("--start", "X...O....", "--to-move", "o")
    assert "O...X...." in ttt("certify", "py:bots:zobrist", *flags, status=2).err
    assert ttt("certify", "minimax", *flags, "--json").json["to_move"] == "O"
    ttt("certify", "minimax", *flags, "--require", "perfect", status=2)


@pytest.mark.slow
def test_a_large_board_with_short_lines_is_proved():
    found = api.certify("minimax", game="6x7k3-gravity", prove=True, sample=2)
    assert (found.unbeatable, found.value, found.walked) == (True, 1, 645)


@pytest.mark.parametrize("search", ["puct:simulations=50", "mcts:iterations=50"])
@pytest.mark.parametrize("temperature", [1, 0.5])
def test_a_search_samples_by_a_power_of_its_visits(search, temperature):
    boards = as_boards([".........", "X...O...X"])
    visits = np.floor(api.load(search).scores(boards)) ** (1 / temperature)
    found = api.load(search, temperature=temperature).probabilities(boards)
    assert found == pytest.approx(visits / visits.sum(axis=1, keepdims=True), abs=1e-6)
