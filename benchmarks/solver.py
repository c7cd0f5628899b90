"""The solver against minimax in C, and its cost per position as boards grow."""

import ctypes
import os
import subprocess
import tempfile
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.measure import Finding, side_by_side, ttt
from pipeline import api
from pipeline.dataset.sampling import sample_from_games, sample_positions
from pipeline.game.boards import lengths
from pipeline.game.notation import board_texts
from pipeline.game.rules import Game
from pipeline.runtime.process import environment
from pipeline.search.kernels import thread_count
from pipeline.search.oracle import oracle
from pipeline.search.tables.layout import layout_of, position_counts
from pipeline.search.tables.solver import SolvedGame, compute_table, solve

_TROMPS_COUNT = 2_818_972_642
_MOST_EMPTY_IF_NAIVE = 9


def solve_afresh(game: Game, threads: int | None = None) -> tuple[int, int]:
    """The value and the count, with nothing cached but the compiled kernels."""
    layout_of.cache_clear()
    position_counts.cache_clear()
    return SolvedGame(game, compute_table(game, threads)).value, sum(
        position_counts(game, threads).positions
    )


def against_c() -> Iterator[Finding]:
    with tempfile.TemporaryDirectory() as folder:
        library, source = f"{folder}/minimax.so", Path(__file__).with_name("minimax.c")
        subprocess.run(["cc", "-O3", "-shared", "-fPIC", "-o", library, source], check=True)
        minimax = ctypes.CDLL(library).solve
    for name, rounds in (("4x4k4", 5), ("hex4", 5), ("4x4k4-torus", 5), ("5x5k4-gravity", 3)):
        game = Game.parse(name)
        in_c = partial(_solve_in_c, minimax, game)
        assert in_c() == solve_afresh(game)
        theirs, ours, alone = side_by_side(
            in_c, partial(solve_afresh, game), partial(solve_afresh, game, 1), rounds=rounds
        )
        detail = (
            f"C {theirs:.3f} s; ours {ours:.4f} s on {thread_count()} threads, "
            f"{alone:.4f} s on one ({theirs / alone:.1f} times)"
        )
        yield Finding(f"solve {game}, speed over memoised minimax in C", detail, theirs / ours)


def _solve_in_c(minimax: Any, game: Game) -> tuple[int, int]:
    # A stack is a number in bijective base 2, and a board is a number with a digit per stack.
    moves, depth = game.stacks.shape
    powers, count = np.empty(game.cells, dtype=np.uint32), ctypes.c_long()
    powers[game.stacks] = np.outer(
        (2 ** (depth + 1) - 1) ** np.arange(moves), 2 ** np.arange(depth)
    )
    lowest, masks = int((1 << game.stacks[:, 0]).sum()), np.array(game.line_masks, dtype=np.uint32)
    tables = (powers.ctypes, len(masks), masks.ctypes, game.owners.ctypes)
    return minimax(game.cells, game.columns, lowest, *tables, ctypes.byref(count)), count.value


def largest_under_gravity() -> Iterator[Finding]:
    with tempfile.TemporaryDirectory() as cache:
        command = ("solve", "--game", "5x6k4-gravity", "--json")
        taken, peak = ttt(*command, TTT_CACHE_DIR=cache)
    counts = position_counts(Game.parse(command[2]))
    assert sum(counts.positions) + counts.finished == _TROMPS_COUNT
    detail = f"{taken:.0f} s for {_TROMPS_COUNT:,} boards, as John Tromp counts them"
    yield Finding("ttt solve --game 5x6k4-gravity, peak GB", detail, peak / 1e9)


def on_disk() -> Iterator[Finding]:
    game = Game(5, 5, 4)
    with tempfile.TemporaryDirectory() as cache, environment({}):
        os.environ["TTT_CACHE_DIR"] = cache
        taken, peak = ttt("solve", "--game", str(game), "--on-disk")
        size = sum(path.stat().st_size for path in Path(cache).rglob("*.layer"))
        count, later = (
            sum(position_counts(game).positions),
            ttt("analyze", "13 7", "--game", str(game)),
        )
        assert solve(game).value == 0  # a published draw
        checked = _check_late_positions(game)
    detail = (
        f"{count:,} positions in {taken:.0f} s, {size / 1e9:.1f} GB of disk, and at most "
        f"{peak / 1e9:.1f} GB resident with the mapped layers; {checked:,} late positions agree "
        f"with the naive solver; `ttt analyze` then takes {later[0]:.1f} s and "
        f"{later[1] / 1e9:.1f} GB"
    )
    yield Finding(f"ttt solve --game {game} --on-disk", detail)


def _check_late_positions(game: Game) -> int:
    """Every move's value and distance, against the tests' solver on strings."""
    boards = sample_positions(game, 100, seed=0)[0]
    boards = boards[lengths(boards) >= game.cells - _MOST_EMPTY_IF_NAIVE]
    exact = solve(game).moves(boards)
    for text, values, distances in zip(
        board_texts(boards), exact.values, exact.distances, strict=True
    ):
        naive = import_module("tests.naive").Naive(game.rows, game.columns, game.k)
        ours = {cell: (values[cell], distances[cell]) for cell in np.flatnonzero(distances)}
        assert ours == naive.moves(text), text
    return len(boards)


def scaling() -> Iterator[Finding]:
    games = [Game.parse(name) for name in ("3x4k3", "3x5k3", "4x4k4", "3x6k4", "4x5k4")]
    counts = [solve_afresh(game)[1] for game in games]
    times = side_by_side(*(partial(solve_afresh, game) for game in games))
    cost = {}
    for game, count, taken in zip(games, counts, times, strict=True):
        tracemalloc.start()
        solve_afresh(game)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        cost[str(game)] = taken / count
        detail = (
            f"{count:,} positions, {1e9 * taken / count:.1f} ns and {peak / count:.2f} bytes each"
        )
        yield Finding(f"solve {game}", detail)
    ratio = cost["4x5k4"] / cost["4x4k4"]
    yield Finding("time per position, 4x5k4 over 4x4k4", f"4x5k4 takes {times[-1]:.2f} s", ratio)
    with tempfile.TemporaryDirectory() as cache:
        taken, peak = ttt("solve", "--game", "4x5k4", TTT_CACHE_DIR=cache)
    yield Finding("ttt solve --game 4x5k4, peak GB", f"{taken:.1f} s in all", peak / 1e9)


def compiling() -> Iterator[Finding]:
    with tempfile.TemporaryDirectory() as cache:
        run = partial(
            ttt,
            "analyze",
            "XO..X....",
            "--player",
            "mcts",
            NUMBA_CACHE_DIR=cache,
            TTT_CACHE_DIR=cache,
        )
        first, second = run()[0], run()[0]
    detail = f"{first - second:.1f} s, once; `ttt analyze` then takes {second:.2f} s"
    yield Finding("compiling the solver and MCTS", detail)


def api_against_the_oracle() -> Iterator[Finding]:
    """Each call starts with an empty transposition table."""
    game = Game.parse("connect4")
    boards = sample_from_games(game, [100] * game.cells, seed=0)[0]

    def afresh(solve: Callable[[], Any]) -> None:
        oracle.cache_clear()
        solve()

    inner, public = side_by_side(
        partial(afresh, lambda: oracle(game).moves(boards, distances=False)),
        partial(afresh, lambda: api.solve(boards, game=game)),
        rounds=3,
    )
    detail = f"{len(boards):,} positions: the oracle {inner:.2f} s, api.solve {public:.2f} s"
    yield Finding("api.solve on Connect Four, speed over the oracle", detail, inner / public)
