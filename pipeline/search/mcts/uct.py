"""Monte Carlo tree search. One kernel labels positions and plays; its variants are options."""

from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.errors import require, require_range
from pipeline.game.boards import Boards
from pipeline.game.lines import lines_through
from pipeline.game.rules import NO_CELL, Game
from pipeline.search.kernels import in_parallel
from pipeline.search.mcts import uct_kernels

MAX_ITERATIONS = 1_000_000

_MAX_TABLE_CELLS = 20
_PLAYOUTS_PER_PIECE = 20_000


@dataclass(frozen=True)
class UctConfig:
    """The settings of a UCT search. The defaults are the article's."""

    iterations: int = 200
    playouts: int = 10  # per new leaf; their mean counts as one visit
    exploration: float = 1.4142  # for values in [-1, 1]
    semi_random: bool = False  # playouts take a win, else block; under misère they avoid lines
    start: tuple[tuple[int, float], ...] = ()  # (move from 1, value), counted as one visit

    def __post_init__(self) -> None:
        require_range("iterations", self.iterations, 1, MAX_ITERATIONS)
        require_range("playouts", self.playouts, 1, 1_000_000)
        require_range("exploration", self.exploration, 0, 1000)


def root_visits(
    game: Game, boards: Boards, search: UctConfig, seed: int, threads: int | None = None
) -> NDArray[np.int32]:
    """(n, cells): how often the search of each position tried each move."""
    return _run(game, boards, search, seed, np.empty((0, game.cells), dtype=np.float32), threads)


def traced_search(
    game: Game, board: Boards, search: UctConfig, seed: int
) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
    """One board's visits (cells,), and each move's value after each iteration, NaN if untried."""
    trace = np.full((search.iterations, game.cells), np.nan, dtype=np.float32)
    return _run(game, board[None], search, seed, trace)[0], trace


def _run(
    game: Game,
    boards: Boards,
    search: UctConfig,
    seed: int,
    trace: NDArray[np.float32],
    threads: int | None = None,
) -> NDArray[np.int32]:
    require(
        boards.shape[1] == game.cells and not boards.all(axis=1).any(),
        f"MCTS needs boards of {game.cells} cells with an empty one among them.",
    )
    start = np.full(game.cells, np.nan, dtype=np.float32)
    for move, value in search.start:
        start[game.stacks[move - 1]] = value
    options = (search.iterations, search.playouts, float(search.exploration), search.semi_random)
    batch = np.require(boards, np.int8, ["C", "W"])
    visits, cancelled = np.zeros(boards.shape, dtype=np.int32), np.zeros(1, dtype=np.uint8)
    fixed = (np.uint64(seed), *options, start, *_rule_tables(game))

    def work(first: int, stop: int) -> None:
        uct_kernels.search(batch[first:stop], *fixed, visits[first:stop], trace, cancelled)

    grain = _PLAYOUTS_PER_PIECE // (search.iterations * search.playouts)
    is_long = len(boards) > grain
    in_parallel(work, len(boards), grain, threads, partial(cancelled.fill, 1) if is_long else None)
    return visits


@lru_cache(maxsize=8)
def _rule_tables(game: Game) -> tuple[Any, ...]:
    """The rules, as the kernel's arguments from `line_table` to `above`."""
    line_table = np.zeros(1 << game.cells if game.cells <= _MAX_TABLE_CELLS else 0, dtype=np.uint8)
    # Short rows are padded with a line of all 64 cells, which no side can hold.
    through = np.full((2, game.cells, int(game.incidence.sum(axis=0).max())), ~np.uint64(0))
    for seat, masks in enumerate(game.masks_by_seat):
        uct_kernels.fill_line_table(np.array(masks, np.uint64).view(np.int64), seat, line_table)
        for cell, lines in enumerate(lines_through(masks, game.cells)):
            through[seat, cell, : len(lines)] = lines
    supports = [0 if cell == NO_CELL else 1 << cell for cell in game.below.tolist()]
    above = game.above.astype(np.int8) if game.gravity else None
    return line_table, through, game.line_result, np.array(supports, np.uint64), above
