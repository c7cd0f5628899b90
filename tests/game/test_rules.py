import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.api import Game, InputError, PolicyPlayer
from pipeline.game.boards import class_keys, completing_moves, has_line, symmetric_copies
from pipeline.game.policy import top_moves
from pipeline.players.baselines import baselines
from tests.naive import Naive


@st.composite
def games_with_boards(draw):
    rows, columns = draw(st.integers(1, 8)), draw(st.integers(2, 8))
    game = Game(rows, columns, draw(st.integers(2, max(rows, columns))))
    cells = draw(st.lists(st.integers(-1, 1), min_size=game.cells, max_size=game.cells))
    return game, np.array([cells], dtype=np.int8)


@given(games_with_boards())
def test_lines_and_completing_moves_agree_with_a_scan(case):
    game, boards = case
    naive = Naive(game.rows, game.columns, game.k)
    text = "".join("X" if cell > 0 else "." for cell in boards[0])
    assert has_line(game, boards, 1)[0] == bool(naive.winner(text))
    if not naive.winner(text):
        empty = np.flatnonzero(boards[0] == 0)
        wins = [c for c in empty if naive.winner(text[:c] + "X" + text[c + 1 :])]
        assert np.flatnonzero(completing_moves(game, boards)[0]).tolist() == wins


@given(games_with_boards())
def test_symmetries_keep_the_lines_and_the_class(case):
    game, boards = case
    lines = set(map(frozenset, game.lines.tolist()))
    for order in game.symmetries:
        assert set(map(frozenset, order[game.lines].tolist())) == lines
    assert len(set(class_keys(game, symmetric_copies(game, boards)))) == 1


@pytest.mark.parametrize("text", ["3x3", "0x3k3", "3x3k4", "3x3k1", "9x9k5", "-3x3k3", ""])
def test_impossible_games_are_refused(text):
    with pytest.raises(InputError):
        Game.parse(text)


def test_top_moves_are_masked_and_follow_near_ties():
    boards = np.array([[1, 0, 0, 0]], dtype=np.int8)
    scores = np.array([[9, 2, 2 - 1e-5, 1.9]], dtype=np.float32)
    assert top_moves(Game(2, 2, 2), boards, scores).tolist() == [[False, True, True, False]]
    with pytest.raises(InputError, match="finite"):
        top_moves(Game(2, 2, 2), boards, scores * np.nan)


def test_tied_moves_are_drawn_evenly():
    boards = np.array([[1, 0, -1, 0, 0, 1, -1, 0, 0]] * 5000, dtype=np.int8)
    moves = PolicyPlayer(baselines(Game())["random"]).moves(boards, np.random.default_rng(0))
    assert np.bincount(moves) / 5000 == pytest.approx((boards[0] == 0) / 5, abs=0.02)
