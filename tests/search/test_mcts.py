import numpy as np
import pytest

from pipeline.api import Game
from pipeline.game.boards import completing_moves
from pipeline.game.notation import mover_view
from pipeline.game.policy import top_moves
from pipeline.search.mcts.uct import UctConfig, root_visits
from pipeline.search.tables.solver import solve
from tests.naive import NAIVE
from tests.support import traced_search


def test_visits_depend_on_the_seed_and_the_board_alone(dataset):
    boards = dataset.positions.boards
    visits = root_visits(Game(), boards, UctConfig(), 7, threads=1)
    assert np.array_equal(visits, root_visits(Game(), boards, UctConfig(), 7, threads=3))
    assert np.array_equal(visits[::-5], root_visits(Game(), boards[::-5], UctConfig(), 7))
    assert not np.array_equal(visits, root_visits(Game(), boards, UctConfig(), 8))
    assert (visits.sum(axis=1) == 200).all()
    assert not visits[boards != 0].any()


def test_a_long_search_finds_only_optimal_moves(dataset):
    boards = dataset.positions.boards[::3]
    visits = root_visits(Game(), boards, UctConfig(iterations=8000, playouts=2), 0)
    chosen = top_moves(Game(), boards, visits.astype(np.float32))
    assert not (chosen & ~solve(Game()).moves(boards).optimal).any()


@pytest.mark.parametrize("semi_random", [False, True])
def test_playouts_average_to_the_exact_expectation(semi_random):
    def expected(board):
        """For the side that has just moved."""
        if NAIVE.is_over(board):
            return 1 if NAIVE.winner(board) else 0
        children = NAIVE.children(board)
        waiter = "X" if board.count("X") > board.count("O") else "O"
        wins = [c for c, after in children.items() if NAIVE.winner(after)]
        blocks = [c for c in children if NAIVE.winner(board[:c] + waiter + board[c + 1 :])]
        choices = (wins or blocks or children) if semi_random else children
        return -np.mean([expected(children[cell]) for cell in choices])

    search = UctConfig(
        iterations=7, playouts=40_000, playout="semi-random" if semi_random else "random"
    )
    trace = traced_search(Game(), mover_view("X...O....")[0], search)[1]
    for cell, after in NAIVE.children("X...O....").items():
        assert trace[-1, cell] == pytest.approx(expected(after), abs=0.02)


def test_a_starting_value_counts_as_one_visit():
    search = UctConfig(iterations=1)
    visits, trace = traced_search(Game(), np.zeros(9, dtype=np.int8), search, start={4: 0.25})
    assert (visits[3], visits.sum(), trace[0, 3]) == (1, 2, 0.25)


def test_it_wins_on_a_board_that_fills_the_whole_word():
    game, board = Game(8, 8, 4), np.zeros((1, 64), dtype=np.int8)
    board[0, [60, 61, 62]], board[0, [59, 0, 20]] = 1, -1
    assert completing_moves(game, board)[0, 63]
    assert root_visits(game, board, UctConfig(iterations=500), 0).argmax() == 63
