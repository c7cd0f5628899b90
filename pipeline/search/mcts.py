"""Monte Carlo tree search. One kernel labels positions and plays; its variants are options."""

from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np
from numpy.typing import NDArray

from pipeline.errors import require, require_range
from pipeline.game.boards import Boards
from pipeline.game.rules import Game
from pipeline.search import mcts_kernels
from pipeline.search.kernels import in_parallel

MAX_ITERATIONS = 1_000_000

_MAX_TABLE_CELLS = 20
_PLAYOUTS_PER_PIECE = 20_000


@dataclass(frozen=True)
class Search:
    """The defaults are the article's."""

    iterations: int = 200
    playouts: int = 10  # per new leaf; their mean counts as one visit
    exploration: float = 1.4142  # for values in [-1, 1]
    semi_random: bool = False  # playouts take a win, else block, else move at random
    start: tuple[tuple[int, float], ...] = ()  # (cell from 0, value), counted as one visit

    def __post_init__(self) -> None:
        require_range("iterations", self.iterations, 1, MAX_ITERATIONS)
        require_range("playouts", self.playouts, 1, 1_000_000)
        require_range("exploration", self.exploration, 0, 1000)


def root_visits(
    game: Game, boards: Boards, search: Search, seed: int, threads: int | None = None
) -> NDArray[np.int32]:
    """(n, cells): how often the search of each position tried each move."""
    return _run(game, boards, search, seed, np.empty((0, game.cells), dtype=np.float32), threads)


def traced_search(
    game: Game, board: Boards, search: Search, seed: int
) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
    """One board's visits (cells,), and each move's value after each iteration, NaN if untried."""
    trace = np.full((search.iterations, game.cells), np.nan, dtype=np.float32)
    return _run(game, board[None], search, seed, trace)[0], trace


def _run(
    game: Game,
    boards: Boards,
    search: Search,
    seed: int,
    trace: NDArray[np.float32],
    threads: int | None = None,
) -> NDArray[np.int32]:
    require(
        boards.shape[1] == game.cells and not boards.all(axis=1).any(),
        f"MCTS needs boards of {game.cells} cells with an empty one among them.",
    )
    start = np.full(game.cells, np.nan, dtype=np.float32)
    for cell, value in search.start:
        start[cell] = value
    options = (search.iterations, search.playouts, float(search.exploration), search.semi_random)
    batch = np.require(boards, np.int8, ["C", "W"])
    visits, cancelled = np.zeros(boards.shape, dtype=np.int32), np.zeros(1, dtype=np.uint8)
    fixed = (np.uint64(seed), *options, start, *_win_tables(game))

    def work(first: int, stop: int) -> None:
        mcts_kernels.search(batch[first:stop], *fixed, visits[first:stop], trace, cancelled)

    grain = _PLAYOUTS_PER_PIECE // (search.iterations * search.playouts)
    is_long = len(boards) > grain
    in_parallel(work, len(boards), grain, threads, partial(cancelled.fill, 1) if is_long else None)
    return visits


@lru_cache(maxsize=8)
def _win_tables(game: Game) -> tuple[NDArray[np.uint8], NDArray[np.uint64]]:
    """Whether each set of marks holds a line (small boards only), and each cell's lines."""
    masks = (np.uint64(1) << game.lines.astype(np.uint64)).sum(axis=1)
    won = np.zeros(1 << game.cells if game.cells <= _MAX_TABLE_CELLS else 0, dtype=np.uint8)
    mcts_kernels.fill_won_table(masks.view(np.int64), won)
    through = [masks[on_line > 0] for on_line in game.incidence.T]
    most = max(map(len, through))
    # Short rows repeat their own lines, so that every row has the same length.
    return won, np.array([np.resize(lines, most) for lines in through], dtype=np.uint64)
