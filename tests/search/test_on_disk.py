"""The table on disk, against the one in memory."""

import shutil
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

from pipeline import api
from pipeline.api import Game, RunError
from pipeline.search import walk
from pipeline.search.oracle import oracle
from pipeline.search.tables import disk_solver, disk_table
from pipeline.search.tables.disk_solver import solve_on_disk
from pipeline.search.tables.disk_table import DiskTable, is_on_disk, layer_path
from pipeline.search.tables.layout import all_classes, layout_of, position_counts
from pipeline.search.tables.solver import solve
from tests.support import without_tables

GAME = Game(3, 4, 4)
SOLVE = ("solve", "--game", GAME, "--on-disk")
slow = partial(pytest.param, marks=pytest.mark.slow)


def forget():
    for remembered in (solve, position_counts, layout_of):
        remembered.cache_clear()


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TTT_CACHE_DIR", str(tmp_path / "cache"))
    forget()
    yield
    forget()


@pytest.mark.parametrize("name", ["3x3k3", "3x4k3-misere", slow("4x4k3-gravity")])
def test_it_gives_what_the_table_in_memory_gives(name):
    game = Game.parse(name)
    boards, counts = all_classes(game)[0], position_counts(game)
    boards = np.random.default_rng(0).permutation(boards)[:, game.symmetries[-1]]
    expected = solve(game).moves(boards).scores
    forget()
    with without_tables():
        assert not oracle(game).has_table
        solve_on_disk(game)
        assert isinstance(solve(game).table, DiskTable)
        assert np.array_equal(solve(game).moves(boards).scores, expected)
        assert position_counts(game) == counts


def test_nothing_starts_it_unasked_and_then_the_commands_use_it(ttt):
    commands = [
        ("solve",),
        ("analyze", "XO..X...O..."),
        ("match", "minimax", "random", "--games", 5),
        ("certify", "win-or-block", "--budget", 10**6),
    ]
    expected = [ttt(*command, "--game", GAME, "--json").out for command in commands]
    forget()
    with without_tables():
        for command in commands:
            assert "--on-disk" in ttt(*command, "--game", GAME, status=2).err
        assert not disk_table.folder_of(GAME).exists()
        assert "GB" in ttt(*SOLVE).err
        assert [ttt(*command, "--game", GAME, "--json").out for command in commands] == expected


def test_a_look_up_checks_only_the_pages_that_it_reads():
    game = Game(4, 4, 4)
    solve_on_disk(game)
    api.analyze("XOX.O.X..O......", game=game)
    (layer,) = solve(game).table.layers.values()
    assert 1 <= layer.is_checked.sum() <= 10 < len(layer.is_checked)


def test_a_stopped_solve_keeps_its_layers(ttt, monkeypatch):
    expected, made = ttt(*SOLVE[:-1]).out, []
    store = disk_table.store_layer

    def stop_once(game, length, size, fill):
        made.append(length)
        store(game, length, size, interrupt if made == [12, 11, 10, 9] else fill)

    def interrupt(entries):
        raise KeyboardInterrupt

    monkeypatch.setattr(disk_table, "store_layer", stop_once)
    with pytest.raises(KeyboardInterrupt):
        solve_on_disk(GAME)
    assert not is_on_disk(GAME)
    forget()
    assert ttt(*SOLVE).out == expected
    assert made == [12, 11, 10, 9, *range(9, -1, -1)]


def flip_a_byte(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize("name", ["08.layer", "counts.json"])
@pytest.mark.parametrize(
    "damage",
    [
        flip_a_byte,
        lambda path: path.write_bytes(b""),
        lambda path: path.write_bytes(path.read_bytes()[:-3]),
        lambda path: path.write_bytes(bytes(path.stat().st_size)),
    ],
)
def test_damage_gives_no_verdict_and_is_mended(ttt, name, damage):
    ttt(*SOLVE)
    path = disk_table.folder_of(GAME) / name
    sound = path.read_bytes()
    forget()
    damage(path)
    refusal = ttt("certify", "minimax", "--game", GAME, status=3).err
    assert "is damaged" in refusal and "--on-disk` mends it" in refusal
    forget()
    ttt(*SOLVE)
    assert path.read_bytes() == sound


def test_the_layer_of_another_game_is_noticed():
    other = Game(3, 4, 3)
    for game in (GAME, other):
        solve_on_disk(game)
    shutil.copy(layer_path(other, 1), layer_path(GAME, 1))
    with pytest.raises(RunError, match="damaged"):
        api.analyze("." * 12, game=GAME)


def test_it_refuses_a_table_that_the_disk_cannot_hold(ttt, monkeypatch):
    monkeypatch.setattr(disk_solver.shutil, "disk_usage", lambda _: SimpleNamespace(free=10**10))
    refusal = ttt("solve", "--game", "5x5k4", "--on-disk", status=2).err
    assert "21.3 GB" in refusal and "10.0 GB" in refusal
    assert not list(disk_table.folder_of(Game(5, 5, 4)).glob("*.layer"))
    assert "even on disk" in ttt("solve", "--game", "connect4", "--on-disk", status=2).err


def test_a_walk_beyond_the_budget_proves_nothing():
    with without_tables():
        solve_on_disk(Game())
        short, whole = (api.certify("minimax", budget=n) for n in (20, 10**6))
        beaten = api.certify("random", budget=20)
    assert (short.unbeatable, short.budget, short.from_games) == (None, 20, False)
    assert (whole.unbeatable, whole.budget) == (True, None)
    assert beaten.unbeatable is False and beaten.budget == 20


def test_a_walk_beyond_the_memory_stops_with_a_message(ttt, monkeypatch):
    monkeypatch.setattr(walk, "_SURE_TO_FIT", 10)
    monkeypatch.setattr(walk, "memory_limit", lambda: 1000)
    assert "memory" in ttt("certify", "minimax", status=3).err
