"""Solved positions of many games, a few of each, in the form of `game/live_lines.py`."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pipeline.dataset.family import FamilyConfig
from pipeline.game.boards import Boards, first_of_each, has_threat, is_finished
from pipeline.game.live_lines import LiveLines, live_lines, remaining_game, row_keys
from pipeline.game.rules import Game
from pipeline.runtime.forks import run_in_parallel
from pipeline.runtime.progress import chunks
from pipeline.search.kernels import thread_count
from pipeline.search.tables.layout import all_classes
from pipeline.search.tables.solver import solve_once

_DRAWS_PER_ROW = 8
_OPENINGS = 16  # tried, for a game with more than `most_empty` cells
_KEPT_IF_EASY = 1 / 8  # of the positions with a line to complete or block, or with no wrong move
_GAMES_PER_BLOCK = 250
_ILLEGAL = -2


class Rows(NamedTuple):
    lines: LiveLines
    move_values: NDArray[np.int8]  # (n, most_empty): the empty cells first, and then -2

    def take(self, rows: Any) -> "Rows":
        return Rows(self.lines[rows], self.move_values[rows])


def joined(parts: Sequence[Rows]) -> Rows:
    def stacked(arrays: list[NDArray[Any]], padding: int) -> NDArray[Any]:
        width = max(each.shape[1] for each in arrays)
        whole, start = np.full((sum(map(len, arrays)), width), padding, arrays[0].dtype), 0
        for each in arrays:
            whole[start : (start := start + len(each)), : each.shape[1]] = each
        return whole

    lines, move_values = map(list, zip(*parts, strict=True))
    return Rows(stacked(lines, 0), stacked(move_values, _ILLEGAL))


def position_keys_of(games: Sequence[str]) -> NDArray[np.int64]:
    """The `row_keys` of every position of these games."""
    keys = [row_keys(live_lines(game, all_classes(game)[0])) for game in map(Game.parse, games)]
    return np.unique(np.concatenate([np.empty(0, np.int64), *keys]))


def family_rows(
    game_at: Callable[[int], Game], draws: range, config: FamilyConfig, seed: int
) -> Rows:
    """Distinct rows from the game of each draw, but none like those of `unseen_positions`."""
    blocks = [draws[part] for part in chunks(len(draws), _GAMES_PER_BLOCK)]
    tasks = [partial(_block, game_at, block, config, seed) for block in blocks]
    found, keys = zip(*run_in_parallel(tasks, thread_count()), strict=True)
    distinct = first_of_each(all_keys := np.concatenate(keys))
    is_unseen = np.isin(all_keys[distinct], position_keys_of(config.unseen_positions))
    return joined(found).take(distinct[~is_unseen])


def _block(
    game_at: Callable[[int], Game], draws: range, config: FamilyConfig, seed: int
) -> tuple[Rows, NDArray[np.int64]]:
    rng = np.random.default_rng([seed, draws[0]])
    rows = joined([_rows_of(game_at(draw), config, rng) for draw in draws])
    return rows, row_keys(rows.lines)


def _rows_of(game: Game, config: FamilyConfig, rng: np.random.Generator) -> Rows:
    """Positions that follow one random opening, after which the rest of the game is solved."""
    empty = min(game.cells, config.most_empty)
    opening = np.zeros((1, game.cells), np.int8)
    if empty < game.cells:
        openings = _random_boards(game.cells, np.full(_OPENINGS, game.cells - empty), rng)
        openings = openings[~is_finished(game, openings)]
        opening = openings[np.argsort(has_threat(game, openings), kind="stable")[:1]]
    if not (root := live_lines(game, opening)).any():
        return Rows(root[:0], np.empty((0, config.most_empty), np.int8))
    rest = remaining_game(root[0], empty)
    lengths = rng.integers(max(empty - 2, 1), size=_DRAWS_PER_ROW * config.rows_per_game)
    boards = _random_boards(empty, lengths, rng)
    exact = solve_once(rest, boards)
    chance = np.where(has_threat(rest, boards), _KEPT_IF_EASY, 1) * np.where(
        exact.decisive, 1, _KEPT_IF_EASY
    )
    is_kept = (rng.random(len(boards)) < chance) & ~is_finished(rest, boards)
    kept = np.flatnonzero(is_kept)[: config.rows_per_game]
    whole = opening * (1 - 2 * (lengths[kept, None] % 2)).astype(np.int8)
    whole[:, opening[0] == 0] = boards[kept]
    lines = live_lines(game, whole)
    values = np.full((len(kept), config.most_empty), _ILLEGAL, np.int8)
    empty_first = np.argsort(boards[kept] != 0, axis=1, kind="stable")
    values[:, :empty] = np.take_along_axis(exact.values[kept], empty_first, axis=1)
    return Rows(lines[:, : np.count_nonzero(root)], values)


def _random_boards(cells: int, lengths: NDArray[Any], rng: np.random.Generator) -> Boards:
    order, length = rng.random((len(lengths), cells)).argsort(axis=1), lengths[:, None]
    return np.asarray((order < length) * (1 - 2 * (order >= length // 2)), dtype=np.int8)
