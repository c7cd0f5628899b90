"""Monte Carlo tree search. One kernel labels positions and plays; its variants are options."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from pipeline.errors import require
from pipeline.game.boards import Boards
from pipeline.game.lines import lines_through
from pipeline.game.rules import NO_CELL, Game
from pipeline.runtime.validation import Count, between, one_of
from pipeline.search.kernels import in_parallel
from pipeline.search.mcts import uct_kernels

_MAX_TABLE_CELLS = 20
_PLAYOUTS_PER_PIECE = 20_000


@dataclass(frozen=True)
class UctConfig:
    """The settings of a UCT search. The defaults are the article's."""

    iterations: Count = 200
    playouts: Count = 10  # per new leaf; their mean counts as one visit
    exploration: Annotated[float, between(0, 1000)] = 1.4142  # for values in [-1, 1]
    # Semi-random playouts take a win, else block; under misère they avoid lines.
    playout: Annotated[str, one_of("random", "semi-random")] = "random"


def root_visits(
    game: Game,
    boards: Boards,
    search: UctConfig,
    seed: int,
    threads: int | None = None,
    start: Mapping[int, float] = {},
    trace: NDArray[np.float32] | None = None,
) -> NDArray[np.int32]:
    """(n, cells): how often the search of each position tried each move.

    `start` gives moves, from 1, a value that counts as one visit. For one board, a `trace` of NaN
    (iterations, cells) gets each move's value after each iteration, once it has been tried.
    """
    require(
        boards.shape[1] == game.cells and not boards.all(axis=1).any(),
        f"MCTS needs boards of {game.cells} cells with an empty one among them.",
    )
    values = np.array([start.get(move, np.nan) for move in game.move_names], dtype=np.float32)
    trace = np.empty((0, game.cells), dtype=np.float32) if trace is None else trace
    is_semi_random = search.playout == "semi-random"
    options = (search.iterations, search.playouts, float(search.exploration), is_semi_random)
    batch = np.require(boards, np.int8, ["C", "W"])
    visits, cancelled = np.zeros(boards.shape, dtype=np.int32), np.zeros(1, dtype=np.uint8)
    fixed = (np.uint64(seed), *options, values, *_rule_tables(game))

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
