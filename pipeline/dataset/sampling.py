"""Seeded samples of positions, for boards too large to list: uniform within each game length, or
from games of mixed skill, in which few positions are trivial."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from pipeline.errors import require
from pipeline.game.boards import (
    Boards,
    Mask,
    board_count,
    board_keys,
    class_keys,
    fillings,
    first_of_each,
    is_finished,
    play,
)
from pipeline.game.policy import draw_moves, normalised
from pipeline.game.rules import Game
from pipeline.runtime.progress import bar, chunks
from pipeline.search.mcts.uct import UctConfig, root_visits
from pipeline.search.oracle import look_ahead, oracle
from pipeline.search.stone_order import has_an_order
from pipeline.search.tables.layout import position_counts

_DRAW = 1 << 15
_MAX_DRAWS_PER_POSITION = 500  # late in a game with short lines, nearly every board is finished
_STREAM = 4  # keeps these draws apart from others that use the same seed
_EPSILON_RANGE = (0.15, 1.0)  # each game draws its probability of a random move from this
_LOOKAHEAD = 2  # plies; a random move avoids ending the game this soon
_SHORT_SEARCH = UctConfig(iterations=100, playouts=1)
_CHUNK = 1 << 15


def sample_positions(game: Game, per_length: int, seed: int) -> tuple[Boards, NDArray[np.float64]]:
    """Distinct positions, and how many of the game's positions each one stands for."""
    boards, weights = [], []
    for length in (part.start for part in chunks(game.cells, 1, "sample", "length")):
        rng = np.random.default_rng([seed, length])
        drawn, acceptance = _sample_length(game, length, per_length, rng)
        if not len(drawn):
            continue
        population = board_count(game, length) * acceptance
        if oracle(game).has_table:
            population = position_counts(game).positions[length]
        boards.append(drawn)
        weights.append(np.full(len(drawn), population / len(drawn)))
    return np.concatenate(boards), np.concatenate(weights)


def _sample_length(
    game: Game, length: int, wanted: int, rng: np.random.Generator
) -> tuple[Boards, float]:
    """Rejection-sample distinct positions of one length. Also gives the acceptance rate."""
    if board_count(game, length) <= 4 * wanted:
        boards = rng.permutation(_every_board(game, length))
        boards = _positions_among(game, boards)
        return boards[:wanted], len(boards) / board_count(game, length)
    kept = np.empty((0, game.cells), dtype=np.int8)
    tried = accepted = 0
    while len(kept) < wanted and tried < _MAX_DRAWS_PER_POSITION * wanted:
        boards = _draw_boards(game, length, min(4 * wanted, _DRAW), rng)
        tried += len(boards)
        boards = _positions_among(game, boards)
        accepted += len(boards)
        kept = np.concatenate([kept, boards])
        kept = kept[first_of_each(board_keys(kept))]
    return kept[:wanted], accepted / tried


def _positions_among(game: Game, boards: Boards) -> Boards:
    boards = boards[~is_finished(game, boards)]
    return boards[has_an_order(game, boards)]


def _draw_boards(game: Game, length: int, count: int, rng: np.random.Generator) -> Boards:
    """Draw uniformly from the boards that `board_count` counts."""
    marks = np.zeros(game.cells, dtype=np.int8)
    marks[:length] = -1
    marks[: length // 2] = 1
    if not game.gravity:
        return rng.permuted(np.tile(marks, (count, 1)), axis=1)
    occupied, left = np.zeros((count, game.cells), dtype=bool), np.full(count, length)
    for done, stack in enumerate(game.stacks, 1):
        # A height is as likely as the number of ways to fill the remaining columns.
        rest, options = game.columns - done, range(game.rows + 1)
        ways = [[fillings(rest, game.rows, n - h) for h in options] for n in range(length + 1)]
        cumulative = np.cumsum(ways, axis=1, dtype=np.float64)[left]
        heights = (cumulative > rng.random((count, 1)) * cumulative[:, -1:]).argmax(axis=1)
        occupied[:, stack], left = np.arange(game.rows) < heights[:, None], left - heights
    boards = np.zeros(occupied.shape, dtype=np.int8)
    boards[occupied] = rng.permuted(np.tile(marks[:length], (count, 1)), axis=1).ravel()
    return boards


def _every_board(game: Game, length: int) -> Boards:
    boards = np.zeros((board_count(game, length), game.cells), dtype=np.int8)
    pairs = (
        (occupied, mine)
        for occupied in _occupied_sets(game.stacks.tolist(), length)
        for mine in combinations(occupied, length // 2)
    )
    for board, (occupied, mine) in zip(boards, pairs, strict=True):
        board[list(occupied)] = -1
        board[list(mine)] = 1
    return boards


def _occupied_sets(stacks: list[list[int]], count: int) -> Iterator[list[int]]:
    if not stacks:
        yield []
        return
    depth, rest = len(stacks[0]), stacks[1:]
    for height in range(min(depth, count), max(count - depth * len(rest), 0) - 1, -1):
        yield from (stacks[0][:height] + cells for cells in _occupied_sets(rest, count - height))


class _Games:
    """A batch of epsilon-greedy self-play games, which advance together."""

    def __init__(self, game: Game, count: int, seed: int, stream: int = _STREAM) -> None:
        oracle(game).require_book("Playing games of mixed skill")
        self.game, self.seed, self.length = game, seed, 0
        self.rng = np.random.default_rng([seed, stream])
        self.boards = np.zeros((count, game.cells), dtype=np.int8)
        self.epsilon = self.rng.uniform(*_EPSILON_RANGE, count)

    def keep(self, rows: NDArray[np.intp] | Mask) -> None:
        self.boards, self.epsilon = self.boards[rows], self.epsilon[rows]

    def advance(self) -> None:
        """Play one move in each game, and drop the games that end."""
        is_random = self.rng.random(len(self.boards)) < self.epsilon
        for part in chunks(len(self.boards), _CHUNK):
            boards, is_skilled = self.boards[part], ~is_random[part]
            near = look_ahead(self.game, boards, _LOOKAHEAD)
            lasting = near.distances > _LOOKAHEAD
            choices = np.where(lasting.any(axis=1, keepdims=True), lasting, near.legal)
            choices[is_skilled] = self._skilled(boards[is_skilled], near.optimal[is_skilled])
            self.boards[part] = play(boards, draw_moves(normalised(choices), self.rng))
        self.keep(~is_finished(self.game, self.boards))
        self.length += 1

    def _skilled(self, boards: Boards, plausible: Mask) -> Mask:
        """The optimal moves where those are quick to find, and else a short search's choice."""
        if oracle(self.game).is_fast_at(self.length):
            return oracle(self.game).moves(boards, distances=False).optimal
        visits = np.where(plausible, root_visits(self.game, boards, _SHORT_SEARCH, self.seed), -1)
        return np.asarray(visits == visits.max(axis=1, keepdims=True))


def played_positions(game: Game, games: int, seed: int) -> Boards:
    """Play `games` games, and keep one position of each class seen, shortest first."""
    batch, seen = _Games(game, games, seed), []
    with bar(game.cells, "play games", "move") as progress:
        while len(batch.boards):
            seen.append(batch.boards[first_of_each(class_keys(game, batch.boards))])
            batch.advance()
            progress.update()
    return np.concatenate(seen)


def sample_from_games(
    game: Game, per_length: Sequence[int], seed: int, stream: int = _STREAM
) -> tuple[Boards, NDArray[np.float64]]:
    """Draw `per_length` positions at each length. Gives one per class, and its count of draws.

    Finished games are replaced by copies of unfinished ones, so late lengths get enough draws.
    """
    batch, boards, weights = _Games(game, max(per_length), seed, stream), [], []
    with bar(game.cells, "play games", "move") as progress:
        while len(batch.boards) and (needed := max(per_length[batch.length :], default=0)):
            batch.keep(np.resize(np.arange(len(batch.boards)), needed))
            drawn = batch.boards[: per_length[batch.length]]
            _, first, counts = np.unique(class_keys(game, drawn), True, return_counts=True)
            boards.append(drawn[np.sort(first)])
            weights.append(counts[np.argsort(first)])
            batch.advance()
            progress.update()
    require(
        any(map(len, boards)),
        "No game lasted to a length that positions.per_length asks for. Ask for shorter ones.",
    )
    return np.concatenate(boards), np.concatenate(weights).astype(np.float64)
