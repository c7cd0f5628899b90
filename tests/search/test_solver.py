import os
from functools import cache

import numpy as np
import pyspiel
import pytest

from pipeline.api import Game, InputError
from pipeline.game.boards import class_keys, has_line, lengths, play
from pipeline.search.tables import solver
from pipeline.search.tables.layout import all_classes, position_counts
from pipeline.search.tables.solver import compute_table, solve
from tests.naive import Naive, as_boards
from tests.support import child


def test_published_counts_of_3x3():
    counts, (boards, sizes) = position_counts(Game()), all_classes(Game())
    assert counts.positions == (1, 9, 72, 252, 756, 1140, 1372, 696, 222)
    assert counts.classes == (1, 3, 12, 38, 108, 153, 183, 95, 34)
    exact, sizes = solve(Game()).moves(boards), sizes.astype(int)
    assert [sizes[exact.value == value].sum() for value in (1, 0, -1)] == [2836, 1052, 632]
    pairs = [moves.sum(axis=1) @ sizes for moves in (exact.legal, exact.optimal, exact.fastest)]
    assert pairs == [16167, 8863, 7123]


@pytest.mark.parametrize(
    ("game", "value", "positions"),
    [("3x4k3", 1, 79_563), ("4x4k4", 0, 9_062_619), ("4x5k4", 0, 594_310_311)],
)
@pytest.mark.slow
def test_values_and_counts_of_larger_games(game, value, positions):
    ran = child("solve", "--game", game, "--json")
    assert f'"value": {value}, "positions": {positions},' in ran.stdout


@pytest.mark.parametrize("size", [(3, 3, 3), (2, 4, 3), (4, 2, 2), (1, 7, 3), (2, 2, 2), (3, 4, 3)])
def test_every_value_and_distance_agrees_with_the_naive_solver(size):
    naive = Naive(*size)
    naive.children, naive.moves = cache(naive.children), cache(naive.moves)
    texts = naive.positions()
    assert sum(position_counts(Game(*size)).positions) == len(texts)
    exact = solve(Game(*size)).moves(as_boards(texts))
    for text, values, distances in zip(
        texts, exact.values.tolist(), exact.distances.tolist(), strict=True
    ):
        found = {c: (values[c], distances[c]) for c in range(len(text)) if text[c] == "."}
        assert found == naive.moves(text)


@pytest.mark.parametrize("size", [(3, 3, 3), (2, 4, 3), (4, 2, 3), (2, 3, 2)])
def test_values_agree_with_openspiel(size):
    rows, columns, k = size
    values = {}

    def value_for_x(state, text):
        if state.is_terminal():
            return state.returns()[0]
        if text not in values:
            mark = "XO"[state.current_player()]
            after = [
                value_for_x(state.child(a), text[:a] + mark + text[a + 1 :])
                for a in state.legal_actions()
            ]
            values[text] = max(after) if mark == "X" else min(after)
        return values[text]

    peer = pyspiel.load_game("mnk", {"m": columns, "n": rows, "k": k})
    value_for_x(peer.new_initial_state(), "." * (rows * columns))
    boards = as_boards(values)
    ours = solve(Game(*size)).moves(boards).value * (1 - 2 * (lengths(boards) % 2))
    assert ours.tolist() == list(values.values())


def test_won_classes_of_4x4_equal_the_oeis_rows():
    game = Game(4, 4, 4)
    boards = all_classes(game)[0]
    value, length = solve(game).moves(boards).value, lengths(boards)
    won = {"X": [], "O": []}
    for n in range(6, 17):
        parents = boards[length == n - 1]
        rows, cells = np.nonzero(parents == 0)
        children = play(parents[rows], cells)
        finished = len(np.unique(class_keys(game, children[has_line(game, children, -1)])))
        mover, waiter = "OX" if n % 2 else "XO"
        won[mover].append((value[length == n] == 1).sum())
        won[waiter].append((value[length == n] == -1).sum() + finished)
    # A317573 and A317574, by Álvar Ibeas.
    assert won["X"] == [1100, 280, 26771, 11535, 91567, 36362, 78138, 26146, 12900, 3774, 0]
    assert won["O"] == [0, 2476, 642, 31841, 11251, 66364, 21718, 29258, 8496, 1335, 371]


def test_the_table_is_the_same_for_any_thread_count():
    assert np.array_equal(compute_table(Game(4, 4, 3), 1), compute_table(Game(4, 4, 3), 3))


@pytest.mark.parametrize("damage", [lambda b: b[:-5], lambda b: b[:-1] + b"\x07", lambda b: b""])
def test_the_cache_is_used_and_rebuilt_when_damaged(damage, monkeypatch, tmp_path):
    monkeypatch.setenv("TTT_CACHE_DIR", str(tmp_path))
    game, uncached = Game(3, 4, 4), solve.__wrapped__
    table, (path,) = uncached(game).table, tmp_path.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert np.array_equal(uncached(game).table, table)
    monkeypatch.setattr(solver, "compute_table", lambda game: pytest.fail("solved again"))
    assert np.array_equal(uncached(game).table, table)


def test_an_unwritable_cache_is_no_obstacle(monkeypatch):
    monkeypatch.setenv("TTT_CACHE_DIR", os.devnull)
    assert solve.__wrapped__(Game(2, 2, 2)).value == 1


def test_a_game_too_large_is_refused_with_the_estimate():
    with pytest.raises(InputError, match=r"needs about [\d,.e+]+ GB"):
        solve(Game(6, 6, 4))


def test_boards_that_no_game_reaches_are_refused():
    with pytest.raises(InputError, match="taking turns"):
        solve(Game()).moves(np.array([[1, 1, 0, 0, 0, 0, 0, 0, 0]], dtype=np.int8))
